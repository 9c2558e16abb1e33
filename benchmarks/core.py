"""Speed of a study: the kernel routine, a site, a round, `predict` and start-up."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

from benchmarks.measure import FEDSS, Row, faster, print_table, process, side_by_side
from benchmarks.studies import Run, write_study
from fedss.kernels import Kernel, kernel_product
from tests.federation import eventually, finished

PLAIN = [sys.executable, "-m", "benchmarks.plain"]


def kernel_rows():
    rng = np.random.default_rng(0)
    x, u, w = rng.normal(size=(100_000, 20)), rng.normal(size=(1000, 20)), rng.normal(size=1000)

    def ours(threads):
        with mock.patch.dict(os.environ, FEDSS_THREADS=str(threads)):
            kernel_product(Kernel(gamma=0.02), x, u, w)

    with threadpool_limits(1):
        one, two, theirs = side_by_side(
            lambda: ours(1), lambda: ours(2), lambda: rbf_kernel(x, u, 0.02) @ w, repeats=5
        )
    work = "kernel routine, 100,000 × 1,000 × 20, doubles"
    yield Row(f"{work}, one thread", "scikit-learn's `rbf_kernel`", faster(one, theirs))
    yield Row(f"{work}, two threads", "our one thread", faster(two, one))


def help_row():
    quietly = {"check": True, "stdout": subprocess.DEVNULL}
    ours, theirs = side_by_side(
        lambda: subprocess.run([Path(sys.executable).with_name("fedss"), "--help"], **quietly),
        lambda: subprocess.run([sys.executable, "-c", "import click"], **quietly),
        repeats=20,
    )
    return Row("`fedss --help`", '`python -c "import click"`', f"{ours / theirs:.1f}× its time")


def big_site(data, folder, *options):
    """The large site's whole process, started once the others are waiting; and the test R²."""
    with Run(data, folder, *options) as run:
        server = run.listening("--exit-when-done")
        others = [run.contribute(site) for site in ("b", "c")]
        eventually(lambda: all("Joined" in other.output() for other in others))
        home = {"FEDSS_HOME": str(folder / "homes" / "big")}
        usage = process([*FEDSS, *run.arguments("big")], env=os.environ | home)
        finished(server)
        return usage, run.r_squared(), run.model


def site_rows(scratch):
    data = write_study(scratch / "million", 1_000_000)
    trials = [
        (big_site(data, scratch / f"run-{n}"), process([*PLAIN, "site", data])) for n in range(3)
    ]
    (ours, score, model), theirs = map(min, zip(*trials, strict=True))
    yield Row(
        "`contribute`, 1,000,000 × 20",
        "pandas and scikit-learn, unprotected",
        f"{faster(ours.seconds, theirs.seconds)}; {ours.megabytes:.0f} MB against "
        f"{theirs.megabytes:,.0f}; test R² {score:.3f}",
    )

    def predicting(tables):
        return process([*FEDSS, "predict", model, "--data", tables / "site-big.csv", "--out", out])

    out = scratch / "out.csv"
    predicted, theirs = predicting(data), process([*PLAIN, "predict", data, out])
    yield Row(
        "`predict`, 1,000,000 × 20, file to file",
        "pandas and scikit-learn",
        f"{faster(predicted.seconds, theirs.seconds)}; {predicted.megabytes:.0f} MB against "
        f"{theirs.megabytes:,.0f}",
    )
    data = write_study(scratch / "million", 10_000_000)
    yield Row(
        "`contribute`, 10,000,000 × 20",
        "our own million",
        _grown(big_site(data, scratch / "ten")[0], ours),
    )
    yield Row("`predict`, 10,000,000 × 20", "our own million", _grown(predicting(data), predicted))


def shape_rows(scratch):
    shapes = {
        "500 columns": (10_000, {"columns": 500}, ()),
        "5,000 public rows": (100_000, {"public": 5000}, ()),
        "`--person`": (100_000, {"person": True}, ("--person", "id")),
    }
    for index, (name, (count, shape, options)) in enumerate(shapes.items()):
        small, large = (
            big_site(
                write_study(scratch / "shape", n, **shape), scratch / f"{index}-{n}", *options
            )[0]
            for n in (count, 10 * count)
        )
        yield Row(
            f"`contribute`, {name}, {10 * count:,} rows",
            "a tenth of the rows",
            _grown(large, small),
        )


def _grown(large, small):
    return (
        f"{large.seconds / small.seconds:.1f}× the time ({large.seconds:.3g} s); "
        f"{large.megabytes:.0f} MB against {small.megabytes:.0f}"
    )


def rows():
    yield help_row()
    yield from kernel_rows()
    with tempfile.TemporaryDirectory() as scratch:
        yield from site_rows(Path(scratch))
        yield from shape_rows(Path(scratch))


if __name__ == "__main__":
    print_table(rows())
