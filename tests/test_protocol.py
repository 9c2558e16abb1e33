"""The published vectors hold for fedss, and for docs/protocol.md written out in plain Python."""

import hmac
import io
import json
import math
import struct
from base64 import b32encode
from collections import Counter
from fractions import Fraction
from hashlib import sha256
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from fedss.analyses.prediction.model import SummaryModel
from fedss.arrays import pack
from fedss.kernels import KERNELS
from fedss.privacy import accounting, clipping, masks, noise
from fedss.queries.encoding import Encoding
from fedss.queries.features import Features
from fedss.queries.query import Query
from fedss.queries.snapshot import Snapshot, write_snapshot
from fedss.queries.statistics import LINKS, STATISTICS
from fedss.study.terms import Budget, Terms
from fedss.tables.rows import Rows
from fedss.tables.schema import Column, Schema
from fedss.v1 import query_pb2, summary_pb2

VECTORS = json.loads((Path(__file__).parents[1] / "docs/protocol-vectors.json").read_text("utf-8"))
COLUMNS, ROWS, ENCODING = VECTORS["columns"], VECTORS["rows"], VECTORS["encoding"]
FEATURES = VECTORS["features"][0]
UNIT = 2**36

# The page, with nothing from fedss, numpy or cryptography.

PAGE_LINKS = {
    "identity": lambda score: score,
    "logistic": lambda score: 1 / 2 + math.tanh(score / 2) / 2,
    "log": lambda score: math.exp(held(score, -200, 200)),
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


def marks(steps):
    return steps, 1, Fraction(math.ceil(64 * math.sqrt(sum(steps))), 64)


def rounded(vector):
    if not all(map(math.isfinite, vector)):
        return [0] * len(vector), 1, 0
    step = g(max(map(abs, vector)), 14)
    steps = [round(Fraction(value) / step) for value in vector]
    return steps, float(step), math.ceil(math.sqrt(dot(steps, steps)))


def predictions(models, features):
    steps, step, _ = features
    for intercept, c in zip(models["intercepts"][0], models["coefficients"], strict=True):
        q = g(max(map(abs, c), default=0), 26)
        score = float(dot(steps, [round(Fraction(a) / q) for a in c]) * q) * step if c else 0
        yield PAGE_LINKS[models["link"]](intercept + score)


def statistic(part, values, y, columns, features):
    """A row's scalars and its direction."""
    if "count" in part:
        return [1], marks([1])
    if "tallies" in part:
        cells = zip(values, columns, strict=True)
        return [1], marks([v == at for v, c in cells for at in [*range(len(c["levels"])), None]])
    if asked := part.get("numbers"):
        cells = zip(values, asked["centre"][0], asked["weight"][0], strict=True)
        zs = [None if v is None or not weight else (v - c) * weight for v, c, weight in cells]
        return [1], rounded([0 if z is None else z * z - 1 if asked["squared"] else z for z in zs])
    if asked := part.get("moment"):
        [p], (a, b), edges = predictions(asked["model"], features), asked["powers"], asked["edges"]
        bins = [at == sum(edge <= p for edge in edges) for at in range(len(edges) + 1)]
        return [(y - p) ** a * (p - asked["centre"]) ** b], marks(bins)
    models, reach = part["residuals"]["models"], part["residuals"]["reach"]
    _, step, length = features
    return [
        ((y - p) / math.sqrt(p) if models["link"] == "log" else y - p)
        * (min(1, reach / (length * step * max(p, 1 - p))) if reach else 1)
        for p in predictions(models, features)
    ], features


def clipped(scalar, direction, n, bound):
    steps, step, length = direction
    wanted = scalar * (step * (UNIT / bound) / n)
    most = UNIT // (length * n) if length else 0
    return [0 if math.isnan(wanted) else round(held(wanted, -most, most)) * one for one in steps]


def added(vectors):
    return [sum(column) for column in zip(*vectors, strict=True)]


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


def masked(sums, name, private, cohort, study, number, query):
    info = b"fedss/v1/mask" + study + cohort_hash(study, cohort) + number.to_bytes(4, "big") + query
    words = [*sums, 0]
    for other in cohort.keys() - {name}:
        extracted = hmac.digest(bytes(32), x25519(private, cohort[other]), "sha256")
        pair = b"".join(sha256(one).digest() for one in sorted([name, other]))
        mask = chacha20_words(hmac.digest(extracted, info + pair + b"\x01", "sha256"), len(words))
        words = added([words, [word if name < other else -word for word in mask]])
    return struct.pack(f"<{len(words)}Q", *(word % 2**64 for word in words))


class Page:
    def points(self, case):
        return [encode(row["values"], COLUMNS, ENCODING) for row in ROWS]

    def features(self, case):
        return [features_of(point, case) for point in self.points(case)]

    def parts(self, case):
        rows, shares = [], Counter(row["person"] for row in ROWS)
        for row, features in zip(ROWS, self.features(FEATURES), strict=True):
            scalars, way = statistic(case, row["values"], row["y"], COLUMNS, rounded(features))
            n = shares[row["person"]]
            rows.append([one for s in scalars for one in clipped(s, way, n, case["bound"])])
        return added(rows)

    def models(self, case):
        rows = (features_of(point, FEATURES, round_kernel=False) for point in self.points(case))
        scores = (case["intercept"] + dot(case["coefficients"][0], row) for row in rows)
        return [held(PAGE_LINKS[case["link"]](s), case["low"], case["high"]) for s in scores]

    def clipping(self, case):
        way = rounded([float(value) for value in case["vector"]])
        sums = clipped(float(case["scalar"]), way, case["n"], case["bound"])
        return {"steps": way[0], "length": way[2], "sums": sums}

    def accounting(self, case):
        z, h = case["noise_multiplier"], min(case["honest_sites"], case["sites"] - 1)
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
        words = [
            masked(site["sums"], name, key, cohort, study, case["round"], query)
            for site, (name, key) in zip(case["sites"], keys.items(), strict=True)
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


def fields(case):
    """A case as the arguments of its protobuf message."""
    if isinstance(case, dict):
        return {name: fields(value) for name, value in case.items() if name != "expected"}
    return pack(np.array(case, float)) if np.ndim(case) == 2 else case


class Product:
    columns = tuple(Column(column["name"], tuple(column["levels"])) for column in COLUMNS)
    schema = Schema(columns, Column("y", low=0, high=3), "person")
    values = np.array([row["values"] for row in ROWS], float)

    def points(self, case):
        encoding = Encoding.from_message(query_pb2.Encoding(**fields(ENCODING)), self.columns)
        return encoding(self.values).tolist()

    def features(self, case):
        return self._features(case)(self.values).tolist()

    def parts(self, case):
        outcome, persons = np.array([row["y"] for row in ROWS]), [row["person"] for row in ROWS]
        write_snapshot(
            file := io.BytesIO(), self.schema, [Rows(self.values, outcome, pa.array(persons))]
        )
        return Snapshot(file, self.schema).sums(self._query(case)).tolist()

    def models(self, case):
        terms = Terms.new("", self.schema, "abc", 1, None, b"").content
        features = self._features(FEATURES).to_message()
        message = summary_pb2.SummaryModel(terms=terms, features=features, **fields(case))
        return SummaryModel.from_message(message).predict(self.values).tolist()

    @np.errstate(all="ignore")
    def clipping(self, case):
        way = clipping.Directions.rounded(np.array([case["vector"]], float))
        scalars, shares = np.array([[case["scalar"]]], float), np.array([case["n"]], float)
        sums = clipping.clipped_sum(scalars, way, shares, case["bound"])
        return {"steps": way.steps[0].tolist(), "length": way.length[0], "sums": sums.tolist()}

    def accounting(self, case):
        query = self._query({"bound": 1, "noise_multiplier": case["noise_multiplier"], "count": {}})
        h = Budget(1, case["delta"], case["honest_sites"]).honest(case["sites"])
        scale, cost = noise.share_scale(query.parts[0], h), noise.query_cost(query, h)
        epsilon = accounting.epsilon_of(cost * h, case["delta"])
        return {"scale": scale, "cost": cost, "epsilon_alone": epsilon}

    def masks(self, case):
        study, query = bytes.fromhex(case["study_hash"]), bytes.fromhex(case["query_hash"])
        keys = {site["name"]: bytes.fromhex(site["private_key"]) for site in case["sites"]}
        cohort = {name: masks.public_key_of(key) for name, key in keys.items()}
        words = [
            masks.Masks(study, cohort, *own).apply(case["round"], query, np.array(site["sums"]))
            for site, own in zip(case["sites"], keys.items(), strict=True)
        ]
        return {
            "public_keys": [key.hex() for key in cohort.values()],
            "cohort_hash": masks.cohort_hash(study, cohort).hex(),
            "fingerprint": masks.fingerprint(study, cohort),
            "words": [one.hex() for one in words],
            "total": masks.unmasked_total(words).tolist(),
        }

    def _features(self, case):
        message = query_pb2.Features(encoding=fields(ENCODING), **fields(case))
        return Features.from_message(message, self.columns)

    def _query(self, part):
        message = query_pb2.Query(parts=[fields(part)])
        return Query.from_message(message, self.columns, self._features(FEATURES))


@pytest.mark.parametrize("implementation", [Product, Page])
@pytest.mark.parametrize("topic", ["points", "features", "parts", "clipping", "masks"])
def test_the_exact_vectors_hold(implementation, topic):
    found = [getattr(implementation(), topic)(case) for case in VECTORS[topic]]
    assert found and found == [case["expected"] for case in VECTORS[topic]]


@pytest.mark.parametrize("implementation", [Product, Page])
@pytest.mark.parametrize(("topic", "digits"), [("models", 9), ("accounting", 6)])
def test_the_other_vectors_hold_to_their_stated_digits(implementation, topic, digits):
    found = [getattr(implementation(), topic)(case) for case in VECTORS[topic]]
    assert found and found == [pytest.approx(c["expected"], 10**-digits) for c in VECTORS[topic]]


def test_every_kernel_statistic_and_link_has_a_vector():
    residuals = [case["residuals"] for case in VECTORS["parts"] if "residuals" in case]
    assert {case["kernel"]["name"] for case in VECTORS["features"]} == set(KERNELS)
    assert {name for case in VECTORS["parts"] for name in case} >= set(STATISTICS)
    assert {case["models"]["link"] for case in residuals} == set(LINKS)
