"""Coverage and width of `ask regression`, by resampling real tables.

Each table is a population, and its ordinary fit is the truth. A run draws as many people from it,
and fits at ε = 1 with the noise of three sites. Width is over that of the pooled sandwich interval
on the same rows.

    python -m benchmarks.regression [--runs 500] [--dictionary] [--focus] [--shuffle] [TABLE ...]
"""

import argparse
import re
import time

import numpy as np
import pandas as pd
from formulaic import model_matrix

from benchmarks.populations import Population
from benchmarks.regression_tables import TABLES, load
from fedss.analyses.answers import Z95
from fedss.study.questions import Question

MEANS = {
    "linear": lambda eta: eta,
    "logistic": lambda eta: 1 / (1 + np.exp(-eta)),
    "poisson": np.exp,
}
SLOPES = {"linear": np.ones_like, "logistic": lambda mean: mean * (1 - mean), "poisson": np.abs}


class Pooled:
    """The ordinary analysis, written apart from fedss: Newton's method and the sandwich."""

    def __init__(self, table, population):
        frame = population.frame.copy()
        for column in population.schema.columns:
            if column.levels:
                frame[column.name] = pd.Categorical(frame[column.name].astype(str), column.levels)
        outcome, terms = table.formula.replace("^", "**").split(" ~ ")
        design, y = model_matrix(terms, frame), frame[outcome]
        self.names = [name.replace(" ** ", "^") for name in design.columns]
        self.x, self.family = design.to_numpy(float), table.family
        self.y = (y.cat.codes if y.dtype == "category" else y).to_numpy(float)
        self.weights = frame[table.weights].to_numpy(float) if table.weights else np.ones(len(y))
        self.people = pd.factorize(frame[table.person])[0] if table.person else None
        start = np.zeros(len(self.names))
        start[0] = np.log(self.y.mean()) if self.family == "poisson" else 0
        self.truth = self.fit(np.arange(len(y)), start, 30)[0]

    def fit(self, rows, theta, steps=5):
        x, y, weights = self.x[rows], self.y[rows], self.weights[rows]
        for _ in range(2 if self.family == "linear" else steps):
            mean = MEANS[self.family](x @ theta)
            bread = np.linalg.pinv((x.T * (weights * SLOPES[self.family](mean))) @ x, 1e-15)
            theta = theta + bread @ (weights * (y - mean) @ x)
        scores = x * (weights * (y - mean))[:, None]
        if self.people is not None:
            scores = np.add.reduceat(scores, np.flatnonzero(np.diff(self.people[rows], prepend=-1)))
        return theta, np.sqrt(np.diag(bread @ (scores.T @ scores) @ bread))


def exposure_of(table):
    return re.search(r"~ (\w+)", table.formula)[1]


def asked(table, dictionary, focus):
    """The question, and what is public: 500 rows without the outcome and the site, or none."""
    options = {
        "formula": table.formula,
        "family": table.family,
        "focus": exposure_of(table) * focus,
    }
    public = {"public": 0 if dictionary else 500, "unlabeled": (table.formula.split()[0], "site")}
    return [Question("regression", "fit", **options)], public


def rejections(table, frame, runs, *, seed=0, dictionary=False, focus=False):
    """How often the exposure has p < .05, when its column is shuffled afresh in each run."""
    rng, exposure, found = np.random.default_rng(seed), exposure_of(table), []
    population = Population(frame, person=table.person, weights=table.weights)
    (plan, public), at = asked(table, dictionary, focus), list(frame).index(exposure)
    at -= table.person in list(frame)[:at]
    for _ in range(runs):
        rng.shuffle(population.values[:, at])
        tests = population.run(plan, rng, resample=False, **public)[0].answers[0].tests
        found += [test["p"] for test in tests if test["term"] == exposure and test["p"] is not None]
    return f"p < .05 in {sum(p < 0.05 for p in found)} of {len(found)} runs"


def trials(table, frame, runs, *, seed=0, dictionary=False, focus=False, **options):
    """A row for each run and term."""
    rng, found = np.random.default_rng(seed), []
    population = Population(frame, person=table.person, weights=table.weights)
    pooled, (plan, public) = Pooled(table, population), asked(table, dictionary, focus)
    for run in range(runs):
        results, rows = population.run(plan, rng, **public, **options)
        answer = results.answers[0]
        own = pd.DataFrame(answer.rows).set_index("term").loc[pooled.names]
        estimates, errors = pooled.fit(rows, pooled.truth)
        z = (own.estimate.astype(float) - pooled.truth) / own.se.astype(float)
        columns = {
            "run": run,
            "z": z,
            "bias": (own.estimate.astype(float) - estimates) / own.se.astype(float),
            "covered": (z.abs() <= Z95).astype(float).where(z.notna()),
            "pooled": np.abs(estimates - pooled.truth) <= Z95 * errors,
            "width": own.se.astype(float) / errors,
            "stated": own.widening.astype(float),
            "rounds": answer.rounds,
        }
        found.append(pd.DataFrame(columns))
    return pd.concat(found).reset_index()


def summary(name, table, people, found, focus):
    terms = found.groupby("term", sort=False)
    cover, widths = terms.covered.mean(), terms.width.median()
    reported = cover[terms.covered.count() >= found.run.nunique() / 5]
    worst = reported.idxmin() if len(reported) else found.term[0]
    if focus:
        widths = widths[widths.index.str.contains(exposure_of(table))]
    return (
        f"{name:10} {people:7,} {len(cover):3} terms  cover {found.covered.mean():.3f} "
        f"(pooled {found.pooled.mean():.3f})  null {found.z.isna().mean():.3f}  "
        f"width {widths.median():.2f}  rounds {found.rounds.mean():4.1f}  "
        f"sd z {found.z.std():.2f}  bias {terms.bias.mean()[reported.index].abs().max():.2f}  "
        f"worst {cover[worst]:.2f} (pooled {terms.pooled.mean()[worst]:.2f}) {worst}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--people", type=int, help="to draw, in place of as many as the table has")
    parser.add_argument("--studies", help="a folder with stroke, icu, wages and pressure")
    parser.add_argument("--dictionary", action="store_true", help="use no public rows")
    parser.add_argument(
        "--focus", action="store_true", help="on the first term; its width is shown"
    )
    parser.add_argument("--shuffle", action="store_true", help="the first term's column, to test p")
    parser.add_argument("--terms", action="store_true", help="show each term")
    given = parser.parse_args()
    for name in given.tables:
        table, start = TABLES[name], time.process_time()
        if (frame := load(table, given.studies)) is None:
            continue
        options = {"dictionary": given.dictionary, "focus": given.focus, "seed": given.seed}
        if given.shuffle:
            print(f"{name:10} {rejections(table, frame, given.runs, **options)}", flush=True)
            continue
        found = trials(table, frame, given.runs, people=given.people, **options)
        people = given.people or (frame[table.person].nunique() if table.person else len(frame))
        line = summary(name, table, people, found, given.focus)
        print(f"{line}  [{time.process_time() - start:.0f} s]", flush=True)
        if given.terms:
            figures = {
                "covered": "mean",
                "bias": "mean",
                "z": ["std", "count"],
                "width": "median",
                "stated": "median",
            }
            print(found.groupby("term", sort=False).agg(figures).round(2).to_string(header=False))


if __name__ == "__main__":
    main()
