"""How often a validation's intervals hold the whole table's figures, at ε = 1.

python -m benchmarks.validation [RUNS]

The score is a linear or logistic model fitted to 300 rows, so it is useful and ill calibrated.
"""

import sys

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression

from benchmarks.accuracy_pooled import encoded
from benchmarks.accuracy_real_tables import TABLES
from benchmarks.accuracy_tables import Table, answer_of
from benchmarks.populations import RHO
from fedss.study.questions import Question
from fedss.tables.schema import Column

FITTED_ROWS, FEWEST_PEOPLE, MOST_PEOPLE = 300, 2000, 10_000
QUESTION = Question("validation", "validation", outcome="y", score="score")


def scored(real, rng):
    """The whole table as a score and an outcome."""
    population = real.population()
    (*_, outcome), whole = population.schema.columns, rng.permutation(population.values)[:40_000]
    points = encoded(population.schema.columns, whole, whole).clip(-5, 5)
    known = points[:FITTED_ROWS], whole[:FITTED_ROWS, -1]
    if outcome.levels:
        score = LogisticRegression().fit(*known).predict_proba(points)[:, 1]
    else:
        score = LinearRegression().fit(*known).predict(points).clip(outcome.low, outcome.high)
    ends = {"low": outcome.low, "high": outcome.high, "declared": True}
    columns = Column("score", **ends), Column("y", outcome.levels, **ends)
    return columns, np.column_stack([score, whole[:, -1]])


def figures(columns, rows, rho, seed=0):
    """A row for each measure: its estimate, low and high."""
    answer = answer_of(Table(columns, rows[:0], rows, rows), rho, seed, question=QUESTION)
    return np.array(
        [[row[key] for key in ("estimate", "low", "high")] for row in answer.rows], float
    )


def line(real, runs):
    columns, whole = scored(real, rng := np.random.default_rng(0))
    truth, people = figures(columns, whole, 0)[:, 0], min(real.people, MOST_PEOPLE)
    samples = [whole[rng.integers(len(whole), size=people)] for _ in range(runs)]
    _, low, high = np.array([figures(columns, x, RHO, seed) for seed, x in enumerate(samples)]).T
    exact = np.median([np.diff(figures(columns, x, 0)[:, 1:]) for x in samples[:5]], axis=0)[:, 0]
    held = ((truth >= low.T) & (truth <= high.T)).sum(axis=0) / np.isfinite(low).sum(axis=1)
    widths = np.nanmedian(high - low, axis=1) / exact
    cells = (
        " ".join(f"{x:.2f}" for x in values) for values in (held, widths, [np.isnan(low).mean()])
    )
    return " | ".join([real.name, f"{people:,}", *cells])


if __name__ == "__main__":
    print("table | people | coverage of each measure | width over that without noise | null")
    for real in TABLES:
        if real.people >= FEWEST_PEOPLE:
            print(line(real, int(sys.argv[1]) if sys.argv[1:] else 100), flush=True)
