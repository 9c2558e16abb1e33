"""Reading and writing tables, beside pandas. All tables are synthetic."""

import io
import sys
import tempfile
import threading
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
from pyarrow import csv

import fedss
from benchmarks.measure import FEDSS, Row, faster, print_table, process
from tests.federation import free_address

COPY = """
import sys
from fedss.tables.schema import Column, Schema
path, width = sys.argv[1], int(sys.argv[2])
columns = tuple(
    Column(f"x{i}", ("low", "middle", "high")) if i % 5 == 4 else Column(f"x{i}", (), -5, 5, 0, 1)
    for i in range(width - 1)
)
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


def check(path, width, reach=5):
    """The whole command, with the invite of a study of all the columns."""
    folder = Path(tempfile.mkdtemp(dir=path.parent))
    names, levels = [*(f"x{i}" for i in range(width - 1)), "y"], {"levels": "low|middle|high"}
    entries = [
        {"name": name} | (levels if i % 5 == 4 and name != "y" else {"min": -reach, "max": reach})
        for i, name in enumerate(names)
    ]
    options = {"outcome": "y", "sites": ["a", "b", "c"], "address": free_address()}
    (stop := threading.Event()).set()
    with redirect_stderr(io.StringIO()):
        fedss.init(folder, dictionary=pd.DataFrame(entries), **options)
        fedss.serve(folder, stop=stop)
    return [*FEDSS, "check", "--data", path, "--invite", folder / "invites" / "a.invite"]


def compare(work, ours, path, theirs, repeats=5):
    baseline = [sys.executable, "-c", f"import sys, pandas; path = sys.argv[1]; pandas.{theirs}"]
    runs = [[process(ours), process([*baseline, path])] for _ in range(repeats)]
    us, them = (min(each) for each in zip(*runs, strict=True))
    memory = f"{us.megabytes:.0f} MB against {them.megabytes:.0f} MB"
    return Row(
        work, f"pandas.{theirs.split('(')[0]}", f"{faster(us.seconds, them.seconds)}, {memory}"
    )


def text_rows(folder):
    path = save_csv(synthetic(1000, 20), folder / "t.csv")
    yield compare("check 1,000 rows of 20 columns", check(path, 20), path, "read_csv(path)")
    save_csv(synthetic(40_000, 500), path)
    yield compare("check 40,000 rows of 500 columns", check(path, 500), path, "read_csv(path)")
    save_csv(synthetic(1_000_000, 20), path)
    yield compare("check a million rows of 20 columns", check(path, 20), path, "read_csv(path)")
    copy = [sys.executable, "-c", COPY, path, 20]
    yield compare("the same, written back with a new column", copy, path, PANDAS_COPY, 1)

    header, body = path.read_bytes().split(b"\n", 1)
    one = process(check(path, 20))
    with path.open("ab") as file:
        for _ in range(9):
            file.write(body)
    ten = process(check(path, 20))
    yield Row(
        "check ten million rows",
        "our own million",
        f"{ten.seconds / one.seconds:.1f}× the time, "
        f"{ten.megabytes:.0f} MB against {one.megabytes:.0f} MB",
    )

    path.write_bytes((header + b"\n" + body).translate(bytes.maketrans(b",.", b";,")))
    theirs = "read_csv(path, sep=';', decimal=',')"
    yield compare("check a million rows with decimal commas", check(path, 20), path, theirs)

    frame = synthetic(200_000, 20).to_pandas()
    for name in "x0", "x1", "x2", "x5":
        frame[name] = (1000 * frame[name]).map("{:,.1f}".format)
    frame.to_csv(path, index=False)
    wide, theirs = check(path, 20, 5e3), "read_csv(path, thousands=',')"
    yield compare("check 200,000 rows with thousands separators", wide, path, theirs)


def other_rows(folder):
    frame = synthetic(1_000_000, 20).to_pandas()
    frame.to_parquet(path := folder / "t.parquet")
    yield compare("check a million rows of Parquet", check(path, 20), path, "read_parquet(path)")
    pyreadstat.write_sav(frame[:200_000], path := folder / "t.sav")
    yield compare("check 200,000 rows of SPSS", check(path, 20), path, "read_spss(path)")
    frame[:20_000].to_excel(path := folder / "t.xlsx", index=False)
    theirs = "read_excel(path, engine='calamine')"
    yield compare("check 20,000 rows of Excel", check(path, 20), path, theirs)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from text_rows(Path(folder))
        yield from other_rows(Path(folder))


if __name__ == "__main__":
    print_table(rows())
