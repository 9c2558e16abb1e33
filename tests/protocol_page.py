"""docs/protocol.md written out in plain Python, with nothing from fedss, numpy or cryptography."""

import hmac
import json
import math
import operator
import struct
from base64 import b32encode
from fractions import Fraction
from hashlib import sha256
from pathlib import Path

VECTORS = json.loads((Path(__file__).parents[1] / "docs/protocol-vectors.json").read_text("utf-8"))
COLUMNS, ROWS, ENCODING = VECTORS["columns"], VECTORS["rows"], VECTORS["encoding"]
FEATURES, NODES = VECTORS["features"][0], VECTORS["nodes"]
UNIT = 2**36

LINKS = {
    "identity": lambda score: score,
    "logistic": lambda score: 1 / (1 + math.exp(-score)),
    "log": lambda score: math.exp(held(score, -200, 200)),
}
ENTRYWISE = {
    "abs": abs,
    "floor": math.floor,
    "sqrt": lambda x: math.sqrt(x) if x >= 0 else None,
    "log": lambda x: math.log(max(x, 2**-250)) if x > 0 else None,
    "exp": lambda x: tame(math.exp(held(x, -200, 200))),
    "+": operator.add,
    "-": operator.sub,
    "*": lambda a, b: tame(a * b),
    "/": lambda a, b: tame(a / b) if b else None,
    "min": min,
    "max": max,
    "<": lambda a, b: int(a < b),
    "==": lambda a, b: int(a == b),
}
WITH_MISSING = {
    "missing": lambda x: int(x is None),
    "and": lambda a, b: logic(min, a, b),
    "or": lambda a, b: logic(max, a, b),
    "fill": lambda a, b: b if a is None else a,
}


def held(value, low, high):
    return min(max(value, low), high)


def g(x, bits):
    return Fraction(2) ** (max(math.frexp(x)[1], -300) - bits)


def dot(left, right):
    return sum(Fraction(a) * Fraction(b) for a, b in zip(left, right, strict=True))


def encode(values, columns, encoding):
    entries = []
    for value, column in zip(values, columns, strict=True):
        hot = [None if value is None else int(value == at) for at in range(len(column["levels"]))]
        entries += hot or [value]
    vectors = (encoding[name][0] for name in ("fill", "low", "high", "centre", "weight"))
    return [
        (held(fill if v is None else v, low, high) - centre) * weight
        for v, fill, low, high, centre, weight in zip(entries, *vectors, strict=True)
    ]


def features_of(point, features, round_kernel=True):
    name, gamma, degree = (features["kernel"][key] for key in ("name", "gamma", "degree"))
    bounded, s = name in ("gaussian", "laplacian"), gamma if name == "laplacian" else gamma**0.5
    origin = [sum(c) / len(c) if bounded else 0 for c in zip(*features["centres"], strict=True)]
    p, *centres = (
        [
            Fraction(round(held((a - b) * s, -32, 32) * 2**14), 2**14)
            for a, b in zip(x, origin, strict=True)
        ]
        for x in [point, *features["centres"]]
    )
    kernel = {
        "gaussian": lambda u: math.exp(-sum((a - b) ** 2 for a, b in zip(p, u, strict=True))),
        "laplacian": lambda u: math.exp(-sum(abs(a - b) for a, b in zip(p, u, strict=True))),
        "polynomial": lambda u: (dot(p, u) + 1) ** degree,
        "linear": lambda u: dot(p, u),
    }[name]
    values = [Fraction(kernel(u)) for u in centres]
    if round_kernel:
        step = g(1 if bounded else max(map(abs, values)), 24)
        values = [round(value / step) * step for value in values]
    found = []
    for offset, *column in zip(features["offset"][0], *features["projection"], strict=True):
        step = g(sum(map(abs, column)), 29)
        found.append(float(dot(values, [int(Fraction(a) / step) * step for a in column])) - offset)
    return found


def tame(x):
    return held(x, -(2.0**300), 2.0**300) + 2.0**-250 - 2.0**-250


def logic(pick, *operands):
    found = pick(1 / 2 if one is None else one for one in operands)
    return None if found == 1 / 2 else found


def added(vectors):
    return [sum(column) for column in zip(*vectors, strict=True)]


def direction(vector):
    if None in vector:
        return None
    step = g(max(map(abs, vector)), 14)
    steps = [round(Fraction(value) / step) for value in vector]
    return steps, float(step), math.ceil(math.sqrt(dot(steps, steps)))


def person_sum(vectors, width):
    whole = [vector for vector in vectors if None not in vector] + [[0] * width]
    step = g(max(abs(value) for vector in whole for value in vector), 32)
    sums = added([round(Fraction(x) / step) for x in v] for v in whole)
    return [tame(float(n * step)) for n in sums]


def node_value(op, operands, constant, row):
    """For one row."""
    if op in ENTRYWISE | WITH_MISSING:
        width = max(map(len, operands))
        entries = zip(*(one * (width // len(one)) for one in operands), strict=True)
        if op in WITH_MISSING:
            return [WITH_MISSING[op](*entry) for entry in entries]
        return [None if None in entry else ENTRYWISE[op](*entry) for entry in entries]
    first = operands[0] if operands else row["values"]
    match op:
        case "constant":
            return constant[0]
        case "columns" | "take":
            return [first[at] for at in constant[0]]
        case "features":
            point = encode(first[:3], COLUMNS[:3], ENCODING)
            steps, step, _ = direction(features_of(point, FEATURES))
            return [one * step for one in steps]
        case "stack":
            return [entry for operand in operands for entry in operand]
        case "bin":
            return [None if first[0] is None else sum(edge <= first[0] for edge in constant[0])]
        case "lookup":
            inside = first[0] in range(len(constant))
            return constant[int(first[0])] if inside else [None] * len(constant[0])
    if (found := direction(first)) is None:
        return [None] * (len(constant[0]) if op == "product" else 1)
    steps, step, length = found
    if op == "length":
        return [tame(length * step)]
    columns = [(column, g(max(map(abs, column)), 26)) for column in zip(*constant, strict=True)]
    sums = [dot(steps, [round(Fraction(c) / q) for c in column]) * q for column, q in columns]
    return [tame(float(one) * step) for one in sums]


def evaluated(rows, where=None):
    """Each node's value in each of one person's rows; and those of the rows that are kept."""
    values = [[] for _ in rows]
    for node in NODES:
        operands = [[own[at] for at in node.get("operands", [])] for own in values]
        kept = [own for own in values if where is None or where >= len(own) or own[where] == [1]]
        for own, given, row in zip(values, operands, rows, strict=True):
            if node["op"] == "person_sum":
                own.append(person_sum([one[node["operands"][0]] for one in kept], len(given[0])))
            else:
                own.append(node_value(node["op"], given, node.get("constant"), row))
    return values, kept


def clipped(pairs, bound, grouped=False):
    """One person's matrices, from a left and a right direction for each row."""
    pairs = [pair for pair in pairs if None not in pair and pair[0][2] * pair[1][2]]
    sizes = [left[2] * right[2] for left, right in pairs]
    scales = [
        min(left[1] * right[1] * (UNIT / bound), (UNIT - 1) / size)
        for (left, right), size in zip(pairs, sizes, strict=True)
    ]
    taken = sum(math.ceil(scale * size) for scale, size in zip(scales, sizes, strict=True))
    shrink = min(1, (UNIT - 1) / max(taken, 1)) if grouped else 1
    return [
        [int(a * (scale * shrink)) * b for a in left[0] for b in right[0]]
        for (left, right), scale in zip(pairs, scales, strict=True)
    ]


def score(pairs):
    """One person's rows as one."""
    ways = [(a, direction(right)) for [a], right in pairs if None not in (a, *right)]
    rows = [(tame(a * step), steps, length) for a, (steps, step, length) in ways]
    q = g(max((abs(f) * length for f, _, length in rows), default=0), 32)
    sums = [[round(float(f / q) * s) for s in steps] for f, steps, _ in rows]
    return [float(n * q) for n in added([*sums, [0] * len(pairs[0][1])])]


def products(asked, rows, grouped):
    """Also whether the person still has several rows."""
    pairs = [(row[asked["left"]], row[asked["right"]]) for row in rows]
    if grouped and pairs and len(pairs[0][0]) == 1:
        pairs, grouped = [([1], score(pairs))], False
    return [(direction(left), direction(right)) for left, right in pairs], grouped


def cells(asked, rows):
    count, groups, matrix = asked["cells"], asked["groups"], asked.get("matrix")
    for row in rows:
        if (index := row[asked["index"]][0]) in range(count * groups):
            group, cell = divmod(int(index), count)
            marks = [at == cell for at in range(count)], 1, 1
            steps, step, length = direction(matrix[cell]) if matrix else marks
            placed = [one * (at == group) for at in range(groups) for one in steps]
            yield direction(row[asked["value"]]), (placed, step, length)


def people(grouped):
    names = dict.fromkeys(row["person"] for row in ROWS)
    persons = [[row for row in ROWS if row["person"] == name] for name in names]
    return persons if grouped else [[row] for row in ROWS]


def x25519(secret, point=b"\x09"):
    """The ladder of RFC 7748, section 5."""
    k = int.from_bytes(secret, "little") % 2**254 // 8 * 8 + 2**254
    u, prime = int.from_bytes(point, "little") % 2**255, 2**255 - 19
    pair = [(1, 0), (u, 1)]
    for bit in f"{k:b}":
        order = -1 if bit == "1" else 1
        (x, z), (other_x, other_z) = pair[::order]
        plus, minus = (x + z) ** 2, (x - z) ** 2
        doubled = plus * minus, (plus - minus) * (plus + 121665 * (plus - minus))
        summed = 4 * (x * other_x - z * other_z) ** 2, 4 * u * (x * other_z - z * other_x) ** 2
        pair = [(a % prime, b % prime) for a, b in (doubled, summed)][::order]
    return (pair[0][0] * pow(pair[0][1], -1, prime) % prime).to_bytes(32, "little")


def chacha20_words(key, count):
    stream = b""
    columns = [(i, 4 + i, 8 + i, 12 + i) for i in range(4)]
    diagonals = [(i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4) for i in range(4)]
    for block in range(count // 8 + 1):
        start = [*struct.unpack("<12I", b"expand 32-byte k" + key), block, 0, 0, 0]
        x = list(start)
        for a, b, c, d in (columns + diagonals) * 10:
            for i, j, k, turn in [(a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)]:
                x[i] = (x[i] + x[j]) % 2**32
                x[k] = sum(divmod((x[k] ^ x[i]) << turn, 2**32))
        stream += struct.pack("<16I", *(word % 2**32 for word in added([x, start])))
    return struct.unpack_from(f"<{count}Q", stream)


def cohort_hash(study, cohort):
    members = b"".join(sha256(name).digest() + cohort[name] for name in sorted(cohort))
    return sha256(b"fedss/v1/cohort" + study + members).digest()


def masked(sums, name, private, cohort, dropped, study, number, query):
    lost = sha256(b"".join(sha256(one).digest() for one in sorted(dropped))).digest()
    info = b"fedss/v1/mask" + study + cohort_hash(study, cohort) + (lost if dropped else b"")
    info += number.to_bytes(4, "big") + query
    words = [*sums, 0]
    for other in cohort.keys() - {name, *dropped}:
        extracted = hmac.digest(bytes(32), x25519(private, cohort[other]), "sha256")
        pair = b"".join(sha256(one).digest() for one in sorted([name, other]))
        mask = chacha20_words(hmac.digest(extracted, info + pair + b"\x01", "sha256"), len(words))
        words = added([words, [word if name < other else -word for word in mask]])
    return struct.pack(f"<{len(words)}Q", *(word % 2**64 for word in words))


class Page:
    def points(self, case):
        return [encode(row["values"][:3], COLUMNS[:3], ENCODING) for row in ROWS]

    def features(self, case):
        return [features_of(point, case) for point in self.points(case)]

    def nodes(self, case):
        return [row[NODES.index(case)] for rows in people(True) for row in evaluated(rows)[0]]

    def parts(self, case):
        part, matrices = case["part"], []
        for rows in people(case["person"]):
            kept = evaluated(rows, case["where"])[1]
            if "cells" in part:
                matrices += clipped(cells(part["cells"], kept), part["bound"], case["person"])
            else:
                pairs, grouped = products(part["products"], kept, case["person"])
                matrices += clipped(pairs, part["bound"], grouped)
        return added(matrices)

    def models(self, case):
        rows = (features_of(point, FEATURES, round_kernel=False) for point in self.points(case))
        scores = (case["intercept"] + dot(case["coefficients"][0], row) for row in rows)
        return [held(LINKS[case["link"]](s), case["low"], case["high"]) for s in scores]

    def clipping(self, case):
        left, right = direction([case["scalar"]]), direction(case["vector"])
        [sums] = clipped([(left, right)], case["bound"]) or [[0] * len(case["vector"])]
        return {"steps": right[0], "length": right[2], "sums": sums}

    def accounting(self, case):
        z = case["noise_multiplier"]
        h = max(1, min(case["honest_sites"], case["sites"] - 1) - case["dropped"])
        cost = 1 / (2 * z**2)
        epsilon = min(
            a * cost * h + math.log(1 - 1 / a) - math.log(case["delta"] * a) / (a - 1)
            for a in (1 + 1.001**power for power in range(7000))
        )
        return {"scale": z * UNIT / math.sqrt(h), "cost": cost, "epsilon_alone": epsilon}

    def masks(self, case):
        study, query = bytes.fromhex(case["study_hash"]), bytes.fromhex(case["query_hash"])
        keys = {site["name"].encode(): bytes.fromhex(site["private_key"]) for site in case["sites"]}
        cohort = {name: x25519(key) for name, key in keys.items()}
        dropped = [name.encode() for name in case["dropped"]]
        words = [
            masked(site["sums"], name, key, cohort, dropped, study, case["round"], query)
            for site, (name, key) in zip(case["sites"], keys.items(), strict=True)
            if name not in dropped
        ]
        *total, check = added(struct.unpack(f"<{len(one) // 8}Q", one) for one in words)
        letters = b32encode(cohort_hash(study, cohort)[:20]).decode()
        assert check % 2**64 == 0
        return {
            "public_keys": [key.hex() for key in cohort.values()],
            "cohort_hash": cohort_hash(study, cohort).hex(),
            "fingerprint": "-".join(letters[at : at + 4] for at in range(0, 32, 4)),
            "words": [one.hex() for one in words],
            "total": [(word + 2**63) % 2**64 - 2**63 for word in total],
        }
