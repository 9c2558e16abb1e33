"""Reading and writing tables, beside pandas. All tables are synthetic."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyreadstat
from pyarrow import csv

from benchmarks.measure import Row, faster, print_table, process

SCHEMA = """
import sys
from fedss.tables.schema import Column, Schema
path, width = sys.argv[1], int(sys.argv[2])
columns = tuple(
    Column(f"x{i}", ("low", "middle", "high")) if i % 5 == 4 else Column(f"x{i}", (), -5, 5, 0, 1)
    for i in range(width - 1)
)
"""
CHECK = f"""{SCHEMA}
from fedss.tables.rows import RowReader
for _ in RowReader(path, Schema((*columns, Column("y", (), -5, 5)), outcome="y")): pass
"""
COPY = f"""{SCHEMA}
from fedss.tables.writing import with_predictions, write_csv
write_csv(with_predictions(path, columns, lambda x, _: dict(prediction=x[:, 0] / 3)), path + ".out")
"""
PANDAS_COPY = (
    "read_csv(path).assign(prediction=lambda t: t.x0 / 3).to_csv(path + '.out', index=False)"
)


def synthetic(rows, width):
    """A fifth of the columns are categorical, and a fifth have empty cells."""
    random = np.random.default_rng(0)
    columns = {}
    for i in range(width - 1):
        if i % 5 == 4:
            columns[f"x{i}"] = pa.array(["low", "middle", "high"]).take(
                random.integers(3, size=rows)
            )
        else:
            empty = random.random(rows) < (0.05 if i % 5 == 3 else 0)
            columns[f"x{i}"] = pa.array(random.normal(size=rows).round(4), mask=empty)
    return pa.table(columns | {"y": random.normal(size=rows).round(4)})


def save_csv(table, path):
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))
    return path


def compare(work, ours, path, width, theirs, repeats=2):
    baseline = f"import sys, pandas; path = sys.argv[1]; pandas.{theirs}"
    runs = [
        [process([sys.executable, "-c", code, path, width]) for code in (ours, baseline)]
        for _ in range(repeats)
    ]
    us, them = (min(each) for each in zip(*runs, strict=True))
    memory = f"{us.megabytes:.0f} MB against {them.megabytes:.0f} MB"
    return Row(
        work, f"pandas.{theirs.split('(')[0]}", f"{faster(us.seconds, them.seconds)}, {memory}"
    )


def text_rows(folder):
    path = save_csv(synthetic(1000, 20), folder / "t.csv")
    yield compare("check 1,000 rows of 20 columns", CHECK, path, 20, "read_csv(path)")
    save_csv(synthetic(40_000, 500), path)
    yield compare("check 40,000 rows of 500 columns", CHECK, path, 500, "read_csv(path)")
    save_csv(synthetic(1_000_000, 20), path)
    yield compare("check a million rows of 20 columns", CHECK, path, 20, "read_csv(path)")
    yield compare("the same, written back with a new column", COPY, path, 20, PANDAS_COPY, 1)

    header, body = path.read_bytes().split(b"\n", 1)
    one = process([sys.executable, "-c", CHECK, path, 20])
    with path.open("ab") as file:
        for _ in range(9):
            file.write(body)
    ten = process([sys.executable, "-c", CHECK, path, 20])
    yield Row(
        "check ten million rows",
        "our own million",
        f"{ten.seconds / one.seconds:.1f}× the time, "
        f"{ten.megabytes:.0f} MB against {one.megabytes:.0f} MB",
    )

    path.write_bytes((header + b"\n" + body).translate(bytes.maketrans(b",.", b";,")))
    theirs = "read_csv(path, sep=';', decimal=',')"
    yield compare("check a million rows with decimal commas", CHECK, path, 20, theirs)

    frame = synthetic(200_000, 20).to_pandas()
    for name in "x0", "x1", "x2", "x5":
        frame[name] = (1000 * frame[name]).map("{:,.1f}".format)
    frame.to_csv(path, index=False)
    wide, theirs = CHECK.replace("-5, 5, 0, 1", "-5e3, 5e3"), "read_csv(path, thousands=',')"
    yield compare("check 200,000 rows with thousands separators", wide, path, 20, theirs)


def other_rows(folder):
    frame = synthetic(1_000_000, 20).to_pandas()
    frame.to_parquet(path := folder / "t.parquet")
    yield compare("check a million rows of Parquet", CHECK, path, 20, "read_parquet(path)")
    pyreadstat.write_sav(frame[:200_000], path := folder / "t.sav")
    yield compare("check 200,000 rows of SPSS", CHECK, path, 20, "read_spss(path)")
    frame[:20_000].to_excel(path := folder / "t.xlsx", index=False)
    theirs = "read_excel(path, engine='calamine')"
    yield compare("check 20,000 rows of Excel", CHECK, path, 20, theirs)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from text_rows(Path(folder))
        yield from other_rows(Path(folder))


if __name__ == "__main__":
    print_table(rows())
