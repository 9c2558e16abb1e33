"""Accuracy on synthetic tables, as a share of a pooled kernel model's.

python -m benchmarks.accuracy
"""

import numpy as np

from benchmarks.accuracy_pooled import pooled_scores, score, share
from benchmarks.accuracy_tables import FAMILIES, answer_of, as_dictionary, predictions
from benchmarks.measure import Row, print_table
from fedss.study.epsilon import rho_for

RUNS = 9  # each with a new table and new noise


def rows():
    rho = rho_for(1)
    for name, family in FAMILIES.items():
        pooled, shares = [], []
        for seed in range(RUNS):
            table = family(seed)
            runs = (table, 0), (table, rho), (as_dictionary(table), rho)
            found = (predictions(table, answer_of(*run, seed)) for run in runs)
            scores = np.array([score(table.columns, table.test, one) for one in found])
            pooled.append(pooled_scores(table.columns, table.rows, table.test)["kernel"])
            shares.append(share(table.columns, scores, pooled[-1]))
        exact, noisy, listed = np.median(shares, axis=0)
        measure = "AUC" if table.columns[-1].levels else "R²"
        yield Row(
            f"{name} ({len(table.rows):,} people)",
            f"pooled {measure} {np.median(pooled):.3f}",
            f"share {exact:.3f} without noise, {noisy:.3f} at ε = 1, {listed:.3f} by dictionary",
        )


if __name__ == "__main__":
    print_table(rows())
