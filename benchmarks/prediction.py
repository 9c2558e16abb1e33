"""Predictions on real tables at ε = 1: the share of a pooled model's score, and honest intervals.

python -m benchmarks.prediction [RUNS] [--held-back | --developed] [NAME...]

Each run draws people from a table with replacement, and its truth is its model's score on the whole
table. Half of the runs have 500 public rows, and half a dictionary alone.
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.accuracy_pooled import pooled_scores, score, share
from benchmarks.accuracy_real_tables import TABLES
from benchmarks.accuracy_tables import Table, answer_of, predictions
from benchmarks.populations import RHO
from fedss.analyses.prediction.model import SummaryModel

PUBLIC_ROWS = 500
MOST_TEST_ROWS = 40_000  # a larger table is cut to these at random, and they are the whole table


def drawn(columns, whole, people, rng, *, dictionary):
    """Public rows lack the outcome, and they alone give the predictors' ranges."""
    rows, public = (whole[rng.integers(len(whole), size=n)] for n in (people, PUBLIC_ROWS))
    if dictionary:
        return Table(columns, public[:0], rows, whole)
    public[:, -1], columns = np.nan, list(columns)
    for at, cells in enumerate(public.T[:-1]):
        if not columns[at].levels:
            found = np.nanmin(cells), np.nanmax(cells), np.nanmean(cells), np.nanstd(cells)
            named = dict(zip(("low", "high", "mean", "sd"), found, strict=True))
            columns[at] = replace(columns[at], **named, declared=False)
    return Table(tuple(columns), public, rows, whole)


def one_run(table, seed):
    """Score, skill over the true mean, mean prediction over mean outcome, interval, share kept."""
    answer, outcome = answer_of(table, RHO, seed), table.test[:, -1]
    predicted, model = predictions(table, answer), SummaryModel.parse(answer.model)
    skill = 1 - np.mean((outcome - predicted) ** 2) / outcome.var()
    ends = [answer.rows[0][end] if answer.rows else None for end in ("low", "high")]
    kept = len(model.coefficients) / (len(model.findings.eigenvalues) or 1)
    found = score(table.columns, table.test, predicted)
    return found, skill, predicted.mean() / outcome.mean(), *ends, kept


def line(real, runs):
    population, rng = real.population(), np.random.default_rng(0)
    columns, whole = population.schema.columns, rng.permutation(population.values)[:MOST_TEST_ROWS]
    tables = [drawn(columns, whole, real.people, rng, dictionary=run % 2) for run in range(runs)]
    pooled = pooled_scores(columns, tables[0].rows, whole, boosting=True)
    results = np.array([one_run(table, seed) for seed, table in enumerate(tables)], float)
    found, skill, ratio, low, high, kept = results.T
    shares = share(columns, found, max(pooled["linear"], pooled["kernel"]))
    stated = ~np.isnan(low)
    cells = [
        f"{real.name}{' *' * real.held_back}",
        f"{real.people:,}",
        ("AUC " if columns[-1].levels else "R² ") + ", ".join(f"{x:.3f}" for x in pooled.values()),
        f"{np.median(shares[::2]):.2f}, {np.median(shares[1::2]):.2f}, {shares.min():.2f}",
        f"{skill.min():.2f}",
        f"{np.median(ratio):.2f}",
        f"{np.sum((low <= found) & (found <= high))} of {stated.sum()}",
        f"{np.median((high - low)[stated]):.3f}" if stated.any() else "",
        f"{np.median(kept):.0%}",
    ]
    return "| " + " | ".join(cells) + " |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="?", type=int, default=20)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--held-back", action="store_true", default=None)
    parser.add_argument("--developed", action="store_false", dest="held_back", default=None)
    given = parser.parse_intermixed_args()
    print(
        "| table and outcome | people | pooled: linear, kernel, boosting | share: public rows, "
        "dictionary, worst run | worst skill | mean | held | width | kept |"
    )
    for real in TABLES:
        named = any(name in real.name for name in given.names or [""])
        if named and given.held_back in (None, real.held_back):
            print(line(real, given.runs), flush=True)
