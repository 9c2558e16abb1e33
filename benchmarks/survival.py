"""Coverage and width of survival curves, by resampling cohorts at ε = 1 with three sites.

    python -m benchmarks.survival [RESAMPLES] [COHORT]...

The truth is the whole cohort's ordinary estimate. Every other resample has a dictionary alone.
"Width" is the interval's at mid follow-up, over Greenwood's: for everyone in a question without
groups, and for the median group in one with them. "Alarms" are p < .05 between shuffled groups.
"""

import sys
from collections import defaultdict

import numpy as np

from benchmarks.populations import Population
from benchmarks.survival_cohorts import COHORTS, HELD_BACK
from fedss.study.questions import Question


class Ordinary:
    """Aalen-Johansen on the exact times, written apart from fedss's own."""

    def __init__(self, frame):
        self.times, at = np.unique(frame.t, return_inverse=True)
        weights = frame["w"] if "w" in frame else np.ones(len(frame))
        self.exits = np.array([np.bincount(at, weights * (frame.d == code)) for code in range(3)])
        self.at_risk = self.exits.sum(0)[::-1].cumsum()[::-1]
        self.survival = np.cumprod(1 - self.exits[1:].sum(0) / self.at_risk)
        self.frame, self.at, self.weights = frame, at, weights

    def value(self, row):
        time, measure = row["time"], row["measure"]
        before = np.r_[1, self.survival]
        if measure == "median":
            return np.r_[self.times, np.inf][np.sum(self.survival > 0.5)]
        if measure == "restricted_mean":
            return np.diff(np.r_[0, self.times, np.inf].clip(0, time)) @ before
        if measure == "at_risk":
            return self.exits[:, self.times >= time].sum()
        if measure == "survival":
            return before[np.sum(self.times <= time)]
        steps = before[:-1] * self.exits[int(row["cause"])] / self.at_risk
        return steps[self.times <= time].sum()

    def width(self, time, person):
        """Greenwood's, by the infinitesimal jackknife where there are weights or people."""
        died = self.exits[1:].sum(0)
        inverse = (self.times <= time) / np.maximum(self.at_risk - died, 1e-9)
        expected = np.cumsum(inverse * died / self.at_risk)
        each = self.weights * ((self.frame.d > 0) * inverse[self.at] - expected[self.at])
        each = each.groupby(self.frame[person]).sum() if person else each
        return 2 * 1.96 * self.value({"time": time, "measure": "survival"}) * np.linalg.norm(each)


def ordinaries(frame):
    return {None: Ordinary(frame)} | {
        name: Ordinary(rows) for name, rows in frame.groupby("g", observed=True)
    }


def study(cohort, resamples, rng):
    population = cohort.population()
    frame, person = population.frame, population.schema.person
    truths = ordinaries(frame)
    times = tuple(frame.t.quantile([0.25, 0.5, 0.75], interpolation="lower"))
    found = defaultdict(list)
    for trial in range(resamples):
        by, asked = "g" * (trial % 3 > 0), times * (trial % 5 > 0)
        question = Question("survival", "curve", time="t", event="d", by=by, times=asked)
        results, rows = population.run([question], rng, public=500 * (trial % 2))
        drawn = ordinaries(frame.iloc[rows])
        for row in results.answers[0].rows:
            measure, group = row["measure"], row["group"]
            if measure == "events" or row["note"] == "not reached":
                continue
            if row["time"] in (None, *asked) or measure == "restricted_mean":
                found["null"].append(row["estimate"] is None)
            if row["estimate"] is not None:
                truth = (drawn if measure == "at_risk" else truths)[group].value(row)
                high = np.inf if row["high"] is None else row["high"]
                kind = "set times" if row["time"] in asked and measure == "survival" else measure
                found[kind].append(row["low"] - 1e-9 <= truth <= high + 1e-9)
                if (kind, row["time"]) == ("set times", times[1]) and bool(by) == bool(group):
                    width = (row["high"] - row["low"]) / truths[group].width(times[1], person)
                    found["width, groups" if by else "width"].append(width)
        if trial % 2:
            shuffled = frame.assign(g=rng.choice(frame.g, len(frame)))
            alike = Population(shuffled, columns=population.schema.columns, **cohort.options)
            question = Question("survival", "curve", time="t", event="d", by="g")
            test = alike.run([question], rng, public=0, resample=False)[0].answers[0].tests[0]
            found["alarms"].append(test["p"] is not None and test["p"] < 0.05)
    return population.people, {
        name: (np.median if "width" in name else np.mean)(found[name]) for name in sorted(found)
    }


def main(resamples=500, *names):
    cohorts = COHORTS | HELD_BACK
    for name in names or [name for name, cohort in cohorts.items() if not cohort.entry]:
        people, figures = study(cohorts[name], int(resamples), np.random.default_rng(1))
        text = "  ".join(f"{kind} {value:.3f}" for kind, value in figures.items())
        print(f"{name:17} {people:6}  {text}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
