"""`demo`: a whole study on this machine, through the same commands that people type."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

import fedss
from fedss import synthetic
from fedss.analyses.planning import load_study, planned
from fedss.arrays import Vector
from fedss.errors import FedssError, InputError
from fedss.files import PathLike
from fedss.models import load_model, new_model
from fedss.progress import say
from fedss.simulation import run_plan, snapshot_of
from fedss.study.frozen import new_terms
from fedss.tables.columns import read_columns
from fedss.tables.rows import RowReader
from fedss.text import aligned
from fedss.v1.model_pb2 import Model

PORTS = range(17433, 17533)
PATIENCE = 300  # seconds
QUESTIONS = (
    "table study --by treatment --columns age,sex,bmi,smoker",
    "survival study --time years --event stroke --by treatment --times 1,3,5",
    'regression study --formula "Surv(years, stroke) ~ treatment + age + smoker" --focus treatment',
    "prediction study --outcome systolic --columns treatment,age,sex,bmi,smoker",
)


def demo(folder: PathLike | None = None) -> dict[str, float]:
    """Run a synthetic trial at three hospitals, as real processes, and print its answers.

    Return the prediction's test R², as "together", and that of each site alone.

    folder: an empty folder for its files. By default, a new temporary one.
    """
    place = Path(folder or tempfile.mkdtemp(prefix="fedss-demo-"))
    if place.exists() and (not place.is_dir() or any(place.iterdir())):
        raise InputError(f"{place} is not an empty folder. Name a new one, so nothing is lost.")
    place.mkdir(parents=True, exist_ok=True)
    say(f"1. A synthetic trial at three hospitals with different patients, in {place}")
    synthetic.write_tables(place)
    for site, (count, age, _) in synthetic.SITES.items():
        say(f"   {site}.csv: {count:,} private rows, of people aged around {age}")
    with ExitStack() as stack:
        _run_study(_Terminal(place, stack))
    say("\n4. The answers, all of them within ε = 1")
    model = load_model(place / "study" / "model.fedss")
    found = fedss.answers(model)
    print(f"\n{found['table']}\n\n{found['survival']}\n")
    models = {"together": model} | _without_noise(place)
    truth = np.asarray(read_columns([place / "test.csv"], numbers=["systolic"])["systolic"])
    scores = {name: _r_squared(one, place / "test.csv", truth) for name, one in models.items()}
    labels = {"together": "fedss, with noise", "pooled": "all rows pooled, unprotected"}
    rows = [
        (labels.get(name, f"{name} alone"), _hazard_ratio(one), f"{scores[name]:.3f}")
        for name, one in models.items()
    ]
    print(
        f"The drug's hazard ratio for a stroke, truly {synthetic.HAZARD_RATIO}; and the R² "
        "of the model of\nsystolic pressure, on synthetic test rows of all ages:"
    )
    print("\n".join(aligned([("", "hazard ratio (95% interval)", "R²"), *rows])))
    say(f"\nNo row left its site. The curves and the rest are in {place / 'study' / 'report.html'}")
    return {name: score for name, score in scores.items() if name != "pooled"}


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
    say("\n2. The coordinator plans the questions, and starts the aggregator")
    first = (
        f"init study --dictionary columns.csv --sites {','.join(synthetic.SITES)} "
        '--derive "years = years(enrolled, last_seen)" --title "A synthetic trial"'
    )
    for command in (first, *(f"ask {question}" for question in QUESTIONS)):
        terminal.start("plan", command)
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


def _without_noise(folder: Path) -> dict[str, Model]:
    """The regression and the prediction on all rows pooled, and on each site's own."""
    study = load_study(folder / "study" / "study.toml")
    terms = new_terms(study.terms.variables, study.terms.sites, None)
    plan = [replace(question, share=0) for question in study.terms.plan[2:]]
    study = planned(replace(study, terms=terms), plan)
    with ExitStack() as stack:
        alone = {}
        for site in terms.sites:
            rows = RowReader(folder / f"{site}.csv", terms.schema)
            alone[site] = [stack.enter_context(closing(snapshot_of(terms, site, rows)))]
        each = {"pooled": [snapshot for (snapshot,) in alone.values()]} | alone
        rng = np.random.default_rng(0)
        return {name: new_model(study=run_plan(study, one, rng)) for name, one in each.items()}


def _hazard_ratio(model: Model) -> str:
    rows = fedss.answers(model)["regression"].rows
    row = next(row for row in rows if row["term"].startswith("treatment"))
    if row["ratio"] is None:
        return "lost in the noise"
    return "{ratio:.2f} ({ratio_low:.2f} to {ratio_high:.2f})".format(**row)


def _r_squared(model: Model, test: Path, truth: Vector) -> float:
    predicted = fedss.predict(model, test, question="prediction")
    return float(1 - np.mean((truth - predicted) ** 2) / truth.var())
