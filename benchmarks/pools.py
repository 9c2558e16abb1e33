"""Pools beside the same work on local files, and what an upload costs the aggregator's other calls.

python -m benchmarks.pools
"""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from grpc_health.v1 import health_pb2, health_pb2_grpc
from pyarrow import csv

from benchmarks.measure import FEDSS, Row, faster, print_table, process, side_by_side
from tests.pools.hub import Hub, note_memory

PANDAS_TO_SQLITE = """
import sqlite3, sys, pandas
with sqlite3.connect(sys.argv[2]) as database:
    pandas.read_csv(sys.argv[1]).to_sql("pool", database, if_exists="replace")
"""


def write_survey(path, size):
    """Synthetic, with 20 columns."""
    rng = np.random.default_rng(size)
    columns = {f"x{i}": rng.standard_normal(size).round(3) for i in range(19)}
    drawn = rng.poisson(np.exp(0.3 * columns["x0"])).clip(0, 3)
    csv.write_csv(pa.table(columns | {"answer": np.array(["0", "1-2", "1-2", "3+"])[drawn]}), path)
    return path


def watching(hub, work):
    """The work's result, the peak megabytes of the server and of a worker, and calls' delays."""
    check = health_pb2_grpc.HealthStub(hub.caller().connection.channel).Check
    server, most, delays = psutil.Process(hub.server.pid), {}, []
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        while not running.done():
            note_memory(server, most)
            start = time.perf_counter()
            check(health_pb2.HealthCheckRequest())
            delays.append(1000 * (time.perf_counter() - start))
            time.sleep(0.02)
    return running.result(), most.pop(server.pid), max(most.values(), default=0), delays


def uploads(hub, run, files):
    seen = [
        watching(hub, partial(run, "pool", "add", name, "--data", path, "--not-private"))
        for name, path in files.items()
    ]
    usage, _, _, delays = seen[-1]
    peer = process([FEDSS[0], "-c", PANDAS_TO_SQLITE, files["large"], hub.folder / "peer.db"])
    work = "`pool add`, 1,000,000 × 20"
    yield Row(work, "pandas into a local SQLite file", faster(usage.seconds, peer.seconds))
    peaks = [(usage.megabytes, server, worker) for usage, server, worker, _ in seen[-2:]]
    yield Row(
        f"{work}: peak memory",
        "250,000 rows",
        ", ".join(
            f"{name} {large / small:.2f}× ({large:.0f} MB)"
            for name, small, large in zip(("client", "server", "worker"), *peaks, strict=True)
        ),
    )
    idle = np.median(watching(hub, partial(time.sleep, 1))[-1])
    found = f"median {np.median(delays):.1f} ms against {idle:.1f} ms; longest {max(delays):.0f} ms"
    yield Row(f"{work}: another call's delay", "an idle aggregator", found)


def fits(run, files):
    spaces = count()  # each spelling is a new job, so that no stored result is timed

    def fit(*place):
        run("counts", "fit", *place, "--formula", "answer ~ x0 + x1" + " " * next(spaces))

    for name, size in ("small", "1,000"), ("large", "1,000,000"):
        times = side_by_side(partial(fit, "--pool", name), partial(fit, "--data", files[name]))
        yield Row(f"`counts fit --pool`, {size} rows", "the same fit on the file", faster(*times))


def rows():
    with tempfile.TemporaryDirectory() as name, Hub(Path(name)) as hub:
        own = {"FEDSS_INVITE": str(hub.serve().invite()), "FEDSS_HOME": str(hub.home)}
        sizes = {"small": 1000, "medium": 250_000, "large": 1_000_000}
        files = {key: write_survey(hub.folder / f"{key}.csv", size) for key, size in sizes.items()}

        def run(*arguments):
            return process([*FEDSS, *arguments], env=os.environ | own)

        yield from uploads(hub, run, files)
        yield from fits(run, files)


if __name__ == "__main__":
    print_table(rows())
