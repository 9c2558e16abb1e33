"""`demo`: a whole study on this machine, through the same commands that people type."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from fedss import synthetic
from fedss.arrays import Vector
from fedss.errors import FedssError, InputError
from fedss.files import PathLike
from fedss.progress import say

PORTS = range(17433, 17533)
PATIENCE = 300  # seconds


def demo(folder: PathLike | None = None) -> dict[str, float]:
    """Return the test R² of the study's model, as "together", and of each site alone."""
    place = Path(folder or tempfile.mkdtemp(prefix="fedss-demo-"))
    if place.exists() and (not place.is_dir() or any(place.iterdir())):
        raise InputError(f"{place} is not an empty folder. Name a new one, so nothing is lost.")
    place.mkdir(parents=True, exist_ok=True)
    say(f"1. Three synthetic hospitals with different patients, in {place}")
    synthetic.write_tables(place)
    for site, (count, age, _) in synthetic.SITES.items():
        say(f"   {site}.csv: {count:,} private rows, of people aged around {age}")
    with ExitStack() as stack:
        _run_study(_Terminal(place, stack))
    scores = _scores(place)
    print(f"\nR² on {synthetic.TEST_ROWS:,} synthetic test rows of all ages (1 is perfect):")
    for name, score in scores.items():
        label = "all three together, at ε = 1" if name == "together" else f"{name} alone, no noise"
        print(f"  {label:30}{score:6.3f}")
    say(f"\nNo row left its site. The report is {place / 'study' / 'report.html'}")
    return scores


class _Terminal:
    """Shows each command, and runs it as a process of its own, with its output in a log."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self._stack = folder, stack
        self._started: dict[str, subprocess.Popen[bytes]] = {}
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("FEDSS_")}
        self._environment = inherited | {"no_proxy": "*", "PYTHONUTF8": "1"}

    def start(self, name: str, command: str, **environment: str) -> subprocess.Popen[bytes]:
        settings = "".join(f"{key}={value} " for key, value in environment.items())
        say(f"   $ {settings}fedss {command}")
        with self.log(name).open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "fedss", *shlex.split(command)],
                cwd=self.folder,
                env=self._environment | environment,
                stdout=log,
                stderr=log,
            )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        self._started[name] = process
        return process

    def log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def wait(self, until: Callable[[], bool] = lambda: False) -> None:
        """Until that holds, or all processes have ended. One that fails ends the demo."""
        deadline = time.monotonic() + PATIENCE
        while not until():
            codes = {name: process.poll() for name, process in self._started.items()}
            for name, code in codes.items():
                if code or (code is None and time.monotonic() > deadline):
                    raise FedssError(f"The demo failed:\n{self.log(name).read_text('utf-8')}")
            if None not in codes.values():
                return
            time.sleep(0.02)


def _run_study(terminal: _Terminal) -> None:
    low, high = synthetic.RANGE
    say("\n2. The coordinator describes the study, and starts the aggregator")
    terminal.start(
        "init",
        f"init study --public public.csv --outcome {synthetic.OUTCOME} --range {low}:{high} "
        f"--sites {','.join(synthetic.SITES)} --title 'Blood pressure, in synthetic data'",
    )
    terminal.wait()
    _serve(terminal)
    say("\n3. Each site, with its own invite and ledger, sends masked, noised sums over TLS")
    for site in synthetic.SITES:
        command = f"contribute --data {site}.csv --invite study/invites/{site}.invite"
        terminal.start(site, command, FEDSS_HOME=f"homes/{site}")
    terminal.wait()
    lines = terminal.log(site).read_text("utf-8").splitlines()
    rounds = [line for line in lines if line.startswith("Round ")]
    shown = [line for line in lines if line not in rounds[1:-1] and "Waiting." not in line]
    say(f"\n   What {site} saw, with the middle rounds left out:")
    say("\n".join(f"   | {line}" for line in shown))
    say("\n4. Anyone with the model can predict")
    terminal.start("predict", "predict study/model.fedss --data test.csv --out predicted.csv")
    terminal.wait()


def _serve(terminal: _Terminal) -> None:
    """On some other port than the default, which the user's own study may be using."""
    for tries_left in (2, 1, 0):
        address = f"127.0.0.1:{np.random.default_rng().choice(PORTS)}"
        terminal.start("serve", f"serve study --exit-when-done --address {address}")
        try:
            return terminal.wait(lambda: "Listening" in terminal.log("serve").read_text("utf-8"))
        except FedssError:
            if not tries_left:
                raise
    return None


def _scores(folder: Path) -> dict[str, float]:
    """A site alone runs the same method on its own rows, where it needs no noise."""
    import fedss
    from fedss.tables.columns import read_columns

    def column(name: str, file: str) -> Vector:
        return np.asarray(read_columns([folder / file], [name], numbers=[name])[name])

    def score(predicted: Vector) -> float:
        return float(1 - np.mean((truth - predicted) ** 2) / truth.var())

    truth = column(synthetic.OUTCOME, "test.csv")
    scores = {"together": score(column("prediction", "predicted.csv"))}
    given: dict[str, Any] = {
        "outcome": synthetic.OUTCOME,
        "range": synthetic.RANGE,
        "no_noise": True,
    }
    fedss.init(folder / "alone", public=folder / "public.csv", sites=[*synthetic.SITES], **given)
    for site in synthetic.SITES:
        model = fedss.simulate(folder / "alone", data=[folder / f"{site}.csv"])
        scores[site] = score(fedss.predict(model, folder / "test.csv"))
    return scores
