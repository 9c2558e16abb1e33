"""Grouped counts: speed and memory beside statsmodels, and the coverage of the intervals.

All rows are synthetic, drawn from the coefficients of Table 4.2 in Wang (2021).
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import FEDSS, Row, faster, print_table, process, side_by_side
from fedss.counts import GroupedCountRegressor

NAMES = ["grade10", "grade12", "male", "black", "intact", "college", "metro"]
COUNT = np.array([2.108, 0.456, 0.732, 0.187, -0.055, -0.325, -0.111, -0.080])
ZERO = np.array([2.411, -1.042, -1.450, -0.296, -0.121, 0.580, 0.428, -0.260])
GROUPS = [0, 1, 3, 6, 10, 20, 40]
LABELS = np.array(["never", "1-2", "3-5", "6-9", "10-19", "20-39", "40+"], object)
SURVEY_ROWS = 8478

_STATSMODELS = """
import sys, pandas, statsmodels.api as sm
table = pandas.read_csv(sys.argv[1])
X = sm.add_constant(table[sys.argv[2:]])
print(sm.ZeroInflatedPoisson(table["exact"], X, X).fit(maxiter=500, disp=0).summary())
"""


def survey(rows, seed):
    """Covariates, exact counts and answers. The covariates' shares are our own choice."""
    random = np.random.default_rng(seed)
    grade = random.integers(3, size=rows)
    others = random.random((rows, 5)) < [0.48, 0.13, 0.72, 0.65, 0.78]
    X = np.column_stack([grade == 1, grade == 2, others]).astype(float)
    counted = random.logistic(size=rows) > ZERO[0] + X @ ZERO[1:]
    exact = random.poisson(np.exp(COUNT[0] + X @ COUNT[1:])) * counted
    return X, exact, LABELS[np.searchsorted(GROUPS, exact, side="right") - 1]


def coverage(surveys, rows=SURVEY_ROWS):
    """For each coefficient, the share of 95% intervals that hold the truth."""
    hits = np.zeros(len(COUNT) + len(ZERO))
    for seed in range(surveys):
        X, _, answers = survey(rows, seed)
        fit = GroupedCountRegressor("zip", GROUPS).fit(X, answers)
        found = np.r_[fit.intercept_, fit.coef_, fit.zero_intercept_, fit.zero_coef_]
        hits += np.abs(found - np.r_[COUNT, ZERO]) < 1.959964 * fit.standard_errors_
    return hits / surveys


def ours(X, y, family="zip"):
    return GroupedCountRegressor(family).fit(X, y).standard_errors_


def theirs(X, y, family="zip"):
    import statsmodels.api as sm

    X = sm.add_constant(X)
    model = sm.ZeroInflatedPoisson(y, X, X) if family == "zip" else sm.NegativeBinomial(y, X)
    return model.fit(maxiter=500, disp=0).bse  # its default of 35 steps stops short


def in_python(size):
    X, exact, answers = survey(size, 0)
    calls = partial(ours, X, answers), partial(ours, X, exact), partial(theirs, X, exact)
    grouped, ungrouped, peer = side_by_side(*calls, repeats=7 if size == SURVEY_ROWS else 1)
    baseline = "statsmodels ZeroInflatedPoisson, exact counts"
    yield Row(f"ZIP with errors, {size:,} grouped rows", baseline, faster(grouped, peer))
    yield Row(f"ZIP with errors, {size:,} exact counts", baseline, faster(ungrouped, peer))


def negative_binomial(size=100_000):
    X = survey(size, 0)[0]
    y = np.random.default_rng(1).negative_binomial(2, 2 / (2 + np.exp(COUNT[0] + X @ COUNT[1:])))
    times = side_by_side(partial(ours, X, y, "negbin"), partial(theirs, X, y, "negbin"))
    work = f"Negative binomial with errors, {size:,} exact counts"
    yield Row(work, "statsmodels NegativeBinomial", faster(*times))


def as_a_command(size, folder):
    import pandas

    X, exact, answers = survey(size, 0)
    path = Path(folder) / "survey.csv"
    table = pandas.DataFrame(X.astype(int), columns=NAMES).assign(answer=answers, exact=exact)
    table.to_csv(path, index=False)
    options = ["--data", path, "--formula", "answer ~ " + " + ".join(NAMES), "--family", "zip"]
    mine = process([*FEDSS, "counts", "fit", *options])
    peer = process([sys.executable, "-c", _STATSMODELS, path, *NAMES])
    memory = f"{mine.megabytes:.0f} MB against {peer.megabytes:.0f} MB"
    result = f"{faster(mine.seconds, peer.seconds)}; {memory}"
    yield Row(f"`fedss counts fit`, ZIP, CSV of {size:,} rows", "pandas and statsmodels", result)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        for size in (SURVEY_ROWS, 1_000_000):
            yield from in_python(size)
            yield from as_a_command(size, folder)
    yield from negative_binomial()
    shares = coverage(surveys := 4000)
    yield Row(
        f"95% intervals in {surveys:,} surveys of {SURVEY_ROWS:,} rows",
        "the true coefficients",
        f"cover {shares.mean():.1%}; each of the 16 from {shares.min():.1%} to {shares.max():.1%}",
    )


if __name__ == "__main__":
    print_table(rows())
