"""Accuracy on real studies. Each is a folder: public.csv, site-NAME.csv, test.csv and task.json.

python -m benchmarks.accuracy_studies STUDY...                  through the commands, over gRPC
python -m benchmarks.accuracy_studies --plot FILE STUDY...      against ε, by `fedss.simulate`
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

import fedss
from benchmarks.measure import Row, print_table
from benchmarks.studies import Run
from fedss.models import load_model
from tests.federation import finished

RUNS = 9
EPSILONS = (0.1, 0.25, 0.5, 1, 2, 4, 8)
# A Gaussian kernel model on the pooled rows, with its penalty chosen on the test rows.
POOLED = {
    "heart": 0.873,
    "height": 0.935,
    "icu": 0.817,
    "pressure": 0.376,
    "stroke": 0.796,
    "wages": 0.486,
}


def task_of(data):
    return json.loads((data / "task.json").read_text())


def score(data, model):
    task, predictions = task_of(data), fedss.predict(model, data / "test.csv")
    outcome = pd.read_csv(data / "test.csv")[task["outcome"]]
    if "levels" in task:
        return roc_auc_score(outcome.astype(str) == task["levels"][1], predictions)
    return r2_score(outcome, predictions)


def share(data, found):
    chance = 0.5 if "levels" in task_of(data) else 0
    return (found - chance) / (POOLED[data.name] - chance)


def served(data, noisy):
    """The score and the rounds of one whole study, with a process for each site."""
    options = ([], []) if noisy else (["--no-noise"], ["--allow-no-noise"])
    with TemporaryDirectory() as folder, Run(data, Path(folder) / "study", *options[0]) as run:
        server = run.listening("--exit-when-done")
        for site in run.task["sites"]:
            run.contribute(site, *options[1])
        finished(server)
        return score(data, run.model), load_model(run.model).study.rounds


def simulated(data, epsilon, **source):
    """The median score of seeded runs in one process."""
    task, sites = task_of(data), sorted(data.glob("site-*.csv"))
    with TemporaryDirectory() as folder:
        fedss.init(folder, epsilon=epsilon, **task, **source)
        models = (fedss.simulate(folder, data=sites, seed=seed) for seed in range(RUNS))
        return np.median([score(data, model) for model in models])


def dictionary_of(data):
    """All that a coordinator could write down without rows: each column's range or levels."""
    entries = []
    for name, cells in pd.read_csv(data / "public.csv").items():
        if pd.api.types.is_numeric_dtype(cells):
            spare = (cells.max() - cells.min()) / 4
            low = cells.min() - spare if cells.min() < 0 else max(cells.min() - spare, 0)
            entries.append({"name": name, "min": low, "max": cells.max() + spare})
        else:
            entries.append({"name": name, "levels": ",".join(sorted(cells.dropna().unique()))})
    return pd.DataFrame(entries)


def rows(studies):
    for data in studies:
        exact, rounds = served(data, noisy=False)
        noisy = np.median([served(data, noisy=True)[0] for _ in range(RUNS)])
        dictionary = simulated(data, 1, dictionary=dictionary_of(data))
        yield Row(
            data.name,
            f"pooled {POOLED[data.name]}",
            f"{exact:.3f} in {rounds} rounds without noise, {noisy:.3f} at ε = 1 (share "
            f"{share(data, noisy):.3f}), share {share(data, dictionary):.3f} by dictionary",
        )


def plot(studies, path):
    from matplotlib.figure import Figure

    figure = Figure((7, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="ε", ylabel="share of the pooled model's score")
    for data, marker in zip(studies, "os^vDP" * len(studies), strict=False):
        shares = [share(data, simulated(data, e, public=data / "public.csv")) for e in EPSILONS]
        people = sum(len(pd.read_csv(site)) for site in data.glob("site-*.csv"))
        axes.plot(EPSILONS, shares, marker=marker, label=f"{data.name} ({people:,} people)")
        print(data.name, np.round(shares, 3), flush=True)
    axes.set_xticks(EPSILONS, map(str, EPSILONS))
    axes.set_ylim(0.8, 1.02)
    axes.minorticks_off()
    axes.grid(color="0.9")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", type=lambda name: Path(name).resolve())
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    if given.plot:
        plot(given.studies, given.plot)
    else:
        print_table(rows(given.studies))
