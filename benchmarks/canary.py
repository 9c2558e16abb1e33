"""A canary audit: can an attacker tell whether one worst-case person took part?

    python -m benchmarks.canary [RUNS]

A site's own clipping and OpenDP noise answer a hostile query that spends the whole budget on one
direction, thousands of times with the canary and without. The attacker knows all other rows and
sees the noise of h sites, as an aggregator with all other sites would. Half of the runs choose a
threshold; on the rest, Clopper-Pearson limits on the two error rates give a 95% lower bound on ε.
"""

import io
import sys

import numpy as np
from scipy.stats import beta

from fedss.kernels import Kernel
from fedss.privacy.accounting import epsilon_of, rho_for
from fedss.privacy.noise import add_noise, query_cost
from fedss.queries.encoding import Encoding
from fedss.queries.features import Features
from fedss.queries.query import Part, Query
from fedss.queries.snapshot import Snapshot, write_snapshot
from fedss.queries.statistics import Models, Residuals
from fedss.study.terms import DELTA
from fedss.tables.rows import RowReader
from fedss.tables.schema import Column, Schema

SCHEMA = Schema((Column("x"),), Column("y", (), -1, 1), person="id")
HONEST = 2  # of three sites


def hostile_query(noise_multiplier):
    """A huge coefficient, so that the canary's rows pull as hard as the clipping lets them."""
    one = np.ones(1)
    encoding = Encoding(SCHEMA.predictors, 0 * one, -99 * one, 99 * one, 0 * one, one)
    features = Features(encoding, Kernel(), np.array([[9.0]]), np.ones((1, 1)), 0 * one)
    models = Models("identity", 0 * one, np.array([[-1e30]]))
    return Query((Part(Residuals(models), 1, noise_multiplier),), features)


def released(query, with_canary, runs):
    import pyarrow as pa

    rng, extra = np.random.default_rng(0), 50 * with_canary  # the canary has 50 rows
    rows = {
        "x": np.append(rng.normal(size=200), [9] * extra),
        "y": np.append(rng.uniform(-1, 1, 200), [1] * extra),
        "id": [f"p{number}" for number in range(200)] + ["canary"] * extra,
    }
    write_snapshot(file := io.BytesIO(), SCHEMA, RowReader(pa.table(rows), SCHEMA))
    sums = Snapshot(file, SCHEMA).sums(query)
    shares = [sums] + [0 * sums] * (HONEST - 1)
    return np.array([sum(add_noise(s, query, HONEST)[0] for s in shares) for _ in range(runs)])


def lower_bound(absent, present, threshold):
    """Each limit holds at 97.5%, so both do at 95%."""
    false, true = np.sum(absent > threshold), np.sum(present > threshold)
    false_rate = beta.ppf(0.975, false + 1, len(absent) - false) if false < len(absent) else 1
    true_rate = beta.ppf(0.025, true, len(present) - true + 1) if true else 0
    return np.log(max((true_rate - DELTA) / false_rate, 1))


def audit(noise_multiplier, runs):
    query = hostile_query(noise_multiplier)
    absent, present = (released(query, case, runs).reshape(2, -1) for case in (False, True))
    candidates = np.quantile(absent[0], 1 - np.geomspace(0.5, 2 / runs, 40))
    threshold = max(candidates, key=lambda at: lower_bound(absent[0], present[0], at))
    return lower_bound(absent[1], present[1], threshold)


def main(runs=20_000):
    multiplier = (2 * rho_for(1)) ** -0.5
    stated = epsilon_of(query_cost(hostile_query(multiplier), HONEST))
    honest, faulty = audit(multiplier, runs), audit(multiplier / 10, runs)
    print(f"stated ε {stated:.2f}; {runs:,} runs with the canary and as many without")
    print(f"95% lower bound on ε: {honest:.2f} as built, {faulty:.2f} with a tenth of the noise")
    assert honest < stated < faulty


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
