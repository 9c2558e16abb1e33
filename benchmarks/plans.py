"""Every kind of question, on small and large tables, through each interface."""

import io
import subprocess
import tempfile
import time
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import fedss
from benchmarks.measure import FEDSS, Row, print_table
from tests.federation import Federation, eventually, finished, free_address

SHAPES = [(1000, 5, 3), (1000, 200, 3), (1_000_000, 5, 3), (100_000, 200, 3), (10_000, 5, 100)]
MOST_TERMS = 30


def questions(columns):
    terms = " + ".join(["arm", *(f"x{at}" for at in range(min(columns, MOST_TERMS)))])
    others = [f"x{at}" for at in range(columns)]
    return {
        "table": ("table", {"by": "arm"}),
        "survival": ("survival", {"time": "time", "event": "died", "by": "arm"}),
        "logistic": ("regression", {"formula": f"died ~ {terms}"}),
        "Cox": ("regression", {"formula": f"Surv(time, died) ~ {terms}", "focus": "arm"}),
        "prediction": ("prediction", {"outcome": "died", "columns": others}),
        "validation": ("validation", {"outcome": "died", "score": "x0"}),
    }


def write_sites(folder, rows, columns, sites):
    """A synthetic trial, dealt evenly. Return the sites' names."""
    rng, names = np.random.default_rng(0), [f"s{number}" for number in range(sites)]
    folder.mkdir()
    for name in names:
        x, arm = rng.normal(size=(columns, rows // sites)).round(2), rng.random(rows // sites) < 0.5
        times = rng.exponential(8 * np.exp(0.3 * arm - 0.5 * x[0] + 0.2 * x[1]))
        ends = rng.uniform(1, 10, len(arm))
        cells = {"arm": np.where(arm, "new", "old"), "died": np.where(times < ends, "yes", "no")}
        cells |= {"time": np.minimum(times, ends).round(3)} | {f"x{i}": c for i, c in enumerate(x)}
        pyarrow.csv.write_csv(pa.table(cells), folder / f"{name}.csv")
    lines = ["name,min,max,levels", "arm,,,old|new", "died,,,no|yes", "time,0,10,"]
    (folder / "columns.csv").write_text("\n".join(lines + [f"x{i},-7,7," for i in range(columns)]))
    return names


def planned(data, folder, sites, asked, **options):
    with redirect_stderr(io.StringIO()):
        given = {"dictionary": data / "columns.csv", "sites": sites, "address": free_address()}
        fedss.init(folder / "study", **given, **options)
    for kind, own in asked:
        fedss.ask(kind, folder / "study", **own)
    study = Federation(folder)
    study.study, study.sites, study.no_noise = folder / "study", sites, False
    study.data = lambda site: data / f"{site}.csv"
    return study


def seconds(work):
    start = time.perf_counter()
    with redirect_stderr(io.StringIO()):
        work()
    return time.perf_counter() - start


def start_all(study):
    """Past ten, the sites are threads of this process, or starting them would be all the work."""
    server = study.start("serve", study.study, "--exit-when-done")
    eventually(lambda: all(study.invite(site).exists() for site in study.sites))
    if len(study.sites) > 10:
        study.all_take_part(wait=600)
    else:
        for site in study.sites:
            study.contribute(site)
    return server


def shape_row(scratch, shape):
    sites, cells = write_sites(data := scratch / "data", *shape), []
    files = [data / f"{site}.csv" for site in sites]
    for name, question in questions(shape[1]).items():
        with planned(data, scratch / name, sites, [question]) as study:
            command = [*FEDSS, "simulate", study.study, *(f"--data={file}" for file in files)]
            times = [
                seconds(lambda s=study: fedss.simulate(s.study, data=files)),
                seconds(lambda c=command: subprocess.run(c, check=True, capture_output=True)),
                seconds(lambda s=study: finished(start_all(s))),
            ]
        cells.append(f"{name} " + " / ".join(f"{one:.1f}" for one in times))
    work = "{:,} rows × {} columns, {} sites".format(*shape)
    return Row(work, "seconds: Python / `simulate` / real processes", "; ".join(cells))


def paper_rows(scratch):
    sites, asked = write_sites(data := scratch / "data", 10_000, 9, 3), questions(9)
    plan, whole, later = [asked[name] for name in ("table", "survival", "Cox")], [], []
    for trial in range(5):
        with planned(data, scratch / f"run-{trial}", sites, plan, reserve=0.2) as study:
            start = time.time()
            start_all(study)
            eventually((last := study.study / "answers" / "regression.csv").exists)
            whole.append(last.stat().st_mtime - start)
            ask = [*FEDSS, "ask", "regression", study.study, "--formula", "died ~ arm + x0 + x1"]
            later.append(seconds(lambda c=ask: subprocess.run(c, check=True, capture_output=True)))
    work = "a table, a curve and a Cox model: 10,000 people, 12 columns, three sites"
    yield Row(work, "4 s from the first process", f"{np.median(whole):.2f} s (median of 5)")
    yield Row("then a later logistic regression", "1.5 s from `ask`", f"{np.median(later):.2f} s")


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        yield from paper_rows(Path(scratch))
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            yield shape_row(Path(scratch), shape)


if __name__ == "__main__":
    print_table(rows())
