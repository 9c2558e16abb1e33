"""The baselines: a site's work and a prediction in pandas and scikit-learn, with no protection.

python -m benchmarks.plain site DIR          16 gradient rounds on 200 features of site-big.csv
python -m benchmarks.plain predict DIR OUT   a kernel expansion for each of its rows, to a CSV
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler

FEATURES, ROUNDS, BLOCK = 200, 16, 50_000


def expansion(folder, weights_for):
    """The private table, and K(its rows, public rows) @ weights."""
    public, table = (pd.read_csv(folder / name) for name in ("public.csv", "site-big.csv"))
    scaler, gamma = StandardScaler().fit(public), 0.25 / public.shape[1]
    centres, points = scaler.transform(public), scaler.transform(table[public.columns])
    weights = weights_for(rbf_kernel(centres, gamma=gamma))
    blocks = np.array_split(points, 1 + len(points) // BLOCK)
    return table, np.concatenate([rbf_kernel(block, centres, gamma) @ weights for block in blocks])


def site(folder):
    def whitening(gram):
        values, vectors = np.linalg.eigh(gram)
        return (vectors * len(gram) ** 0.5 / values)[:, -FEATURES:]

    table, features = expansion(Path(folder), whitening)
    outcome, coefficients = table.y.to_numpy(), np.zeros(FEATURES)
    for _ in range(ROUNDS):
        coefficients += (outcome - features @ coefficients) @ features / (10 * len(outcome))


def predict(folder, out):
    table, predictions = expansion(Path(folder), lambda gram: gram[0] / len(gram))
    table.assign(prediction=predictions).to_csv(out, index=False)


if __name__ == "__main__":
    {"site": site, "predict": predict}[sys.argv[1]](*sys.argv[2:])
