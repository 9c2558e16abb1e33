"""A whole study and one round, beside real Flower federations on loopback.

FLOWER_PYTHON names a Python with flwr 1.42 and pandas; without it only fedss is timed.
BENCH_STUDY names a study's folder, as `Run` reads it; without it the study is synthetic.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from time import time

import numpy as np

from benchmarks.measure import Row, faster, print_table
from benchmarks.studies import Run
from tests.federation import Processes, eventually, finished, free_address, write_table

HERE = Path(__file__).resolve().parent
REPEATS = 5
APP = """
project = {name = "secagg", version = "1.0.0"}
[tool.flwr.app]
publisher = "fedss"
components = {serverapp = "flower_secagg:server", clientapp = "flower_secagg:client"}
"""


def synthetic_study(folder):
    """Four sites of 3,500 rows, with three numbers, ten categories and a binary outcome."""
    rng, sites = np.random.default_rng(0), ["north", "south", "east", "west"]
    folder.mkdir()
    for name, count in {"public": 500, **{f"site-{site}": 3500 for site in sites}}.items():
        x = rng.normal(size=(13, count)).round(2)
        cells = [*x[:3], *np.array(["a", "b", "c"])[np.digitize(x[3:], [0, 1])]]
        columns = {f"x{index}": column for index, column in enumerate(cells)}
        if name != "public":
            columns["y"] = np.where(rng.logistic(x[::2].sum(axis=0) / 2) > 0, "yes", "no")
        write_table(folder / f"{name}.csv", columns)
    task = {"outcome": "y", "levels": ["no", "yes"], "sites": sites}
    (folder / "task.json").write_text(json.dumps(task))
    return folder


def fedss_study(data, folder):
    """Seconds for the whole study, and for its median round."""
    with Run(data, folder) as run:
        whole = run.whole()
    with closing(sqlite3.connect(folder / "aggregator.db")) as database:
        asked = [at for (at,) in database.execute("SELECT asked_at FROM rounds ORDER BY number")]
    return whole, np.median(np.diff(asked))


def flower_programs(python):
    """Where Flower's commands are. Other versions open other ports, and are refused."""
    ask = (
        "import importlib.metadata as m, sysconfig as s;"
        "print(m.version('flwr'), s.get_path('scripts'))"
    )
    version, folder = subprocess.check_output([python, "-c", ask], text=True).split(maxsplit=1)
    if not version.startswith("1.42."):
        raise SystemExit(f"FLOWER_PYTHON has flwr {version}. Install flwr==1.42.0 there.")
    return folder.strip()


class Flower(Processes):
    """One federation, with `folder` as its home."""

    def __init__(self, python, data, folder):
        folder.mkdir()
        super().__init__(folder)
        self.python, self.data, self.address = python, data, free_address()
        self.sites = json.loads((data / "task.json").read_text())["sites"]
        settings = {
            "PATH": flower_programs(python) + os.pathsep + os.defpath,
            "HOME": folder,
            "FLWR_HOME": folder,
            "FLWR_TELEMETRY_ENABLED": 0,
            "FLWR_DISABLE_UPDATE_CHECK": 1,
            "OPENBLAS_NUM_THREADS": 1,
            "BENCH_STUDY": data,
        }
        # Nothing is inherited: a variable could name a proxy, or open ports on every interface.
        self.launcher = ["env", "-i", *(f"{name}={value}" for name, value in settings.items())]

    def launch(self, *command):
        return self.start(*command, launcher=self.launcher)

    def launch_until(self, text, *command):
        process = self.launch(*command)
        eventually(lambda: text in process.output() or process.poll() is not None)
        assert process.poll() is None, process.output()
        return process

    def round_ends(self, last):
        """When each round ended, once `last` has. Flower only logs a round that fails."""
        log, path = finished(last), self.folder / "history.json"
        assert path.exists(), log
        history = json.loads(path.read_text())
        assert all(a["beta"] != b["beta"] for a, b in pairwise(history)), log
        return [entry["at"] for entry in history]

    def whole(self):
        """Seconds from the first process to the last model. A site needs a listening server."""
        command, start = [self.python, HERE / "flower_fedavg.py", self.data, self.address], time()
        server = self.launch_until("gRPC server running", *command)
        for site in self.sites:
            self.launch(*command, site)
        return self.round_ends(server)[-1] - start

    def masked_round(self):
        """Seconds for the second round: the first also waits for the nodes and ships the app."""
        app = self.folder / "secagg"
        app.mkdir()
        (app / "pyproject.toml").write_text(APP)
        for name in ("flower_fedavg.py", "flower_secagg.py"):
            shutil.copy(HERE / name, app)
        connection = f'superlink.bench = {{address = "{self.address}", insecure = true}}'
        (self.folder / "config.toml").write_text(connection)

        # Left to itself, the SuperLink would detach its SuperExec, where we could not end it.
        link = "--isolation", "process", "--disable-runtime-dependency-installation"
        self.launch_until("Uvicorn running", "flower-superlink", *_bound(self.address), *link)
        self.launch("flower-superexec", "--insecure", "--runtime-api-address", self.address)
        for site in self.sites:
            node = "--superlink", self.address, "--node-config", f'site="{site}"'
            self.launch("flower-supernode", *_bound(free_address()), *node)
        first, second = self.round_ends(self.launch("flwr", "run", app, "bench", "--stream"))
        return second - first


def _bound(address):
    host, port = address.split(":")
    return "--insecure", "--host", host, "--port", port


def rows():
    python, given = os.environ.get("FLOWER_PYTHON"), os.environ.get("BENCH_STUDY")
    with tempfile.TemporaryDirectory() as name:
        scratch, ours, theirs = Path(name), [], []
        data = Path(given).resolve() if given else synthetic_study(scratch / "synthetic")
        for turn in range(REPEATS):  # in turns, so that the machine's noise hits both alike
            ours.append(fedss_study(data, scratch / f"fedss-{turn}"))
            if python:
                with Flower(python, data, scratch / f"flower-{turn}") as flower:
                    theirs.append(flower.whole())
        whole, one_round = np.min(ours, axis=0)
        absent = "{:.3g} s; the baseline was not run (set FLOWER_PYTHON)"
        yield Row(
            f"a whole default study ({data.name}), first process to model.fedss",
            "Flower 1.42, linear FedAvg, with no TLS, masks or noise",
            faster(whole, min(theirs)) if python else absent.format(whole),
        )
        result = absent.format(one_round)
        if python:
            with Flower(python, data, scratch / "superlink") as flower:
                result = faster(one_round, flower.masked_round())
        sites = len(json.loads((data / "task.json").read_text())["sites"])
        yield Row(f"one round, {sites} sites", "Flower 1.42, SecAgg+ on its SuperLink", result)


if __name__ == "__main__":
    print_table(rows())
