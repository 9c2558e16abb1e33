"""If two files differ by one person and both are accepted, everyone else reads the same."""

import random
from itertools import combinations

import numpy as np
import pytest

from fedss.errors import InputError
from fedss.tables.filemap import FileMap
from fedss.tables.formats import delimited
from fedss.tables.rows import RowReader
from fedss.tables.schema import Column, Schema

TRIALS = 60
NUMBER, WORD = Column("x"), Column("x", ("léger", "très fort", "Total", "Response", "x"))
AMOUNTS = ["1.100", "2.250", "1,100", "2,250", "7", "0.5", "0,5", "1.234,5", "1,234.5", "", "1,3"]
LABELS = ["Total", "Mean", "Max", "SD", "Ann Lee", "Source:", "Response", "", "ward"]

# What the rows are made of: the header, the study's columns, and each column's possible cells.
KINDS = {
    "marks": ("x,other", [NUMBER], [AMOUNTS, AMOUNTS]),
    "checkboxes": (
        "a___1,a___2",
        [Column("a___1")],
        [["", "", "1", "0", "Asthma", "NA", "Checked"], ["", "", "1", "Gout"]],
    ),
    "encodings": ("x,other", [WORD], [["léger", "TRÈS FORT", "x", "x\xa0"], ["", "a", "é", "½"]]),
    "headers": (
        "smoker,diabetes,x",
        [WORD, Column("smoker", ("smoker", "no", "Response"))],
        [["smoker", "no", "Response", ""], ["diabetes", "no", "Response"], ["x", "Response", ""]],
    ),
    "totals": ("label,x,y", [NUMBER, Column("y")], [LABELS, ["1", "6", "7", ""], ["1", "6", ""]]),
    "row names": ("x,y", [NUMBER], [list(map(str, range(99))), ["4", "5"], ["", "", "6"]]),
}


def readings(path, kind, people, separator, named):
    """Each person's rows as read, or None if the file is refused."""
    header, columns, _ = KINDS[kind]
    names = [*header.split(","), *["who"] * named]
    lines = [separator.join(names).encode()]
    for who, (encoding, rows) in people.items():
        for cells in rows:
            cells = [f'"{cell}"' if separator in cell else cell for cell in cells]
            lines.append(separator.join([*cells, *[who] * named]).encode(encoding))
    path.write_bytes(b"\n".join(lines) + b"\n")
    try:
        blocks = list(RowReader(path, Schema(tuple(columns), "who" if named else None), FileMap()))
    except InputError:
        return None
    return [str(row) for row in np.concatenate([block.values for block in blocks]).tolist()]


def draw(rng, choices, rows, odd):
    encoding = rng.choice(["utf-8", "cp1252"]) if odd else "utf-8"
    return encoding, [[rng.choice(cells) for cells in choices] for _ in range(rows)]


def differ_by_one_run(longer, shorter, most):
    """Whether the lists agree, but for at most `most` rows in one place of each."""
    ends = min(len(longer), len(shorter))
    top = next((i for i in range(ends) if longer[i] != shorter[i]), ends)
    foot = next((i for i in range(ends - top) if longer[-1 - i] != shorter[-1 - i]), ends - top)
    return len(longer) - top - foot <= most[0] and len(shorter) - top - foot <= most[1]


@pytest.mark.parametrize("kind", KINDS)
def test_one_person_never_changes_how_the_others_are_read(kind, tmp_path, monkeypatch):
    rng, choices, compared = random.Random(kind), KINDS[kind][2], 0
    for _ in range(TRIALS):
        monkeypatch.setattr(delimited, "PIECE_BYTES", rng.choice([32, 2**20]))
        separator = "\t" if kind == "row names" else rng.choice(",;\t")
        named = kind == "marks" and rng.random() < 0.5
        # The others are alike, as in a real file, so that one person's oddity has room to act.
        usual = [rng.sample(cells, rng.choice([1, 1, 2])) for cells in choices]
        usual[0] = choices[0] if kind == "row names" else usual[0]
        others = [(f"p{i}", draw(rng, usual, 1, False)) for i in range(rng.randint(3, 8))]
        place, rows = rng.choice([0, len(others), rng.randrange(len(others))]), 1 + 2 * named
        found = [
            (readings(tmp_path / "a.csv", kind, dict(people), separator, named), size)
            for extra in range(4)
            for size in [rows * (extra > 0)]
            for person in [[("odd", draw(rng, choices, rows, True))] * (extra > 0)]
            for people in [others[:place] + person + others[place:]]
        ]
        accepted = [entry for entry in found if entry[0] is not None]
        for (first, a), (second, b) in combinations(accepted, 2):
            compared += 1
            assert differ_by_one_run(first, second, (a, b)), (others, first, second)
    assert compared > TRIALS / 10
