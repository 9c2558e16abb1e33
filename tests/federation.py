"""Real studies on loopback, on small synthetic tables, for tests and benchmarks."""

import csv
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

import fedss
from fedss.errors import StillWaiting

FEDSS = [sys.executable, "-m", "fedss"]
CRASHING = Path(__file__).with_name("crashing.py")
DICTIONARY = {
    "name": ["x", "z", "group", "y"],
    "min": [-5, -5, "", -5],
    "max": [5, 5, "", 5],
    "levels": ["", "", "a|b|c", ""],
}


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def table(count, rng):
    x, z = rng.standard_normal((2, count)).round(4)
    group = rng.choice(["a", "b", "c"], count)
    y = np.sin(2 * x) + z / 2 + (group == "b") + 0.2 * rng.standard_normal(count)
    return {"x": x, "z": z, "group": group, "y": y.clip(-5, 5).round(4)}


def write_table(path, columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


class Processes:
    """Starts `fedss` commands with their output in logs, and ends what is left of them."""

    def __init__(self, folder):
        self.folder, self._started = folder, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)  # with any children of its own
            process.wait()

    def start(self, *arguments, launcher=FEDSS, **environment):
        path = self.folder / f"process-{len(self._started)}.log"
        with path.open("wb") as log:
            process = subprocess.Popen(
                [*launcher, *map(str, arguments)],
                cwd=self.folder,
                env=os.environ | {name: str(value) for name, value in environment.items()},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        process.output = lambda: path.read_text("utf-8")
        self._started.append(process)
        return process

    def listening(self, *arguments, **options):
        server = self.start("serve", *arguments, **options)
        eventually(lambda: "Listening" in server.output() or server.poll() is not None)
        assert server.poll() is None, server.output()
        return server


def killed(process):
    process.kill()
    process.wait()


def finished(process, code=0):
    process.wait(120)
    assert process.returncode == code, process.output()
    assert "Traceback" not in process.output(), process.output()
    return process.output()


class Federation(Processes):
    """A study in FOLDER/study, with FOLDER/SITE.csv and FOLDER/homes/SITE for each site."""

    def init(self, **options):
        """A study of one prediction."""
        return self.plan(**{"outcome": "y", "range": (-5, 5), "rounds": 3} | options)

    def plan(self, sites=("north", "south", "west"), rows=200, edit=None, **options):
        """A study with no question yet. `rows` is each site's number, or a dictionary of them."""
        rng = np.random.default_rng(0)
        self.sites, self.study, self.address = list(sites), self.folder / "study", free_address()
        self.model = self.study / "model.fedss"
        self.no_noise = options.get("no_noise", False)
        rows = rows if isinstance(rows, dict) else dict.fromkeys(sites, rows)
        self.public = table(60, rng)
        self.tables = {site: table(rows[site], rng) for site in sites}
        for site, columns in self.tables.items():
            write_table(self.data(site), columns)
        public = write_table(self.folder / "public.csv", self.public)
        given = {"public": public} | options
        if "outcome" not in given:
            given["dictionary"] = write_table(self.folder / "columns.csv", DICTIONARY)
        config = fedss.init(self.study, sites=self.sites, address=self.address, **given)
        for old, new in (edit or {}).items():
            assert old in config.read_text("utf-8")
            config.write_text(config.read_text("utf-8").replace(old, new), "utf-8")
        return self

    def data(self, site):
        return self.folder / f"{site}.csv"

    def home(self, site):
        return self.folder / "homes" / site

    def invite(self, site):
        return self.study / "invites" / f"{site}.invite"

    def serve(self, *arguments, **options):
        return self.listening(self.study, *arguments, **options)

    def contribute(self, site, *arguments, **options):
        """As a process."""
        given = ["--data", self.data(site), "--invite", self.invite(site), *arguments]
        given += ["--allow-no-noise"] * self.no_noise
        return self.start("contribute", *given, **{"FEDSS_HOME": self.home(site)} | options)

    def take_part(self, site, **options):
        """In this process."""
        given = {"home": self.home(site), "allow_no_noise": self.no_noise, "wait": 90} | options
        return fedss.contribute(self.data(site), self.invite(site), **given)

    def step(self, site):
        """Join, and answer what is asked already."""
        with suppress(StillWaiting):
            self.take_part(site, wait=0)

    def all_take_part(self, sites=None, **options):
        sites = sites or self.sites
        with ThreadPoolExecutor(len(sites)) as threads:
            return list(threads.map(lambda site: self.take_part(site, **options), sites))

    def ledger(self, site):
        return fedss.ledger(home=self.home(site))
