"""Accuracy on synthetic tables, as a share of a pooled kernel model's.

python -m benchmarks.accuracy
"""

import numpy as np

from benchmarks.accuracy_pooled import pooled_score, score, share
from benchmarks.accuracy_tables import FAMILIES, as_dictionary, fit
from benchmarks.measure import Row, print_table
from fedss.privacy.accounting import rho_for

RUNS = 9  # each with a new table and new noise


def rows():
    rho = rho_for(1)
    for name, family in FAMILIES.items():
        pooled, shares = [], []
        for seed in range(RUNS):
            table = family(seed)
            models = fit(table, 0), fit(table, rho, seed), fit(as_dictionary(table), rho, seed)
            scores = np.array([score(table, model.predict(table.test_values)) for model in models])
            pooled.append(pooled_score(table))
            shares.append(share(table, scores, pooled[-1]))
        exact, noisy, listed = np.median(shares, axis=0)
        measure = "AUC" if table.schema.outcome.levels else "R²"
        yield Row(
            f"{name} ({len(table.outcome):,} people)",
            f"pooled {measure} {np.median(pooled):.3f}",
            f"share {exact:.3f} without noise, {noisy:.3f} at ε = 1, {listed:.3f} by dictionary",
        )


if __name__ == "__main__":
    print_table(rows())
