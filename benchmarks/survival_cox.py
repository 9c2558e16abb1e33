"""Coverage and width of Cox regression, by resampling cohorts at ε = 1 with three sites.

    python -m benchmarks.survival_cox [RESAMPLES] [COHORT]...

The truth is the whole cohort's fit by Efron's method. "Exact" is the largest error of a fit without
noise, in standard errors. Resamples take turns: public rows or a dictionary alone, and one in three
with --focus on the first term. "Width" is the median term's, over the ordinary robust interval's.
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd

from benchmarks.survival_cohorts import COHORTS, HELD_BACK
from fedss.study.questions import Question


def efron(frame, cohort):
    """Each term's estimate and robust standard error, written apart from fedss's own."""
    design = pd.get_dummies(frame[cohort.terms.split()], prefix_sep="[T.", drop_first=True)
    names, x = [name + "]" * ("[" in name) for name in design], design.to_numpy(float)
    x, d, w = x - x.mean(0), frame.d.to_numpy() == 1, np.asarray(frame.get("w", 1 + 0 * frame.t))
    stratum = pd.factorize(frame[cohort.strata])[0] if cohort.strata else 0
    start, stop = (
        1e7 * stratum + np.asarray(t) for t in (frame.get("entry", frame.t * 0 - 1), frame.t)
    )
    times, at, ties = np.unique(stop[d], return_inverse=True, return_counts=True)
    first, last = (np.searchsorted(times, t, "right") for t in (start, stop))
    each = np.repeat(np.arange(len(times)), ties)  # an entry for each event, in order of time
    gone = ((np.arange(len(each)) - (ties.cumsum() - ties)[each]) / ties[each])[:, None]

    def summed(places, values):
        return np.column_stack([np.bincount(places, v, len(times) + 1) for v in values.T])

    def exposed(values):
        """Summed over the events for which each row is at risk."""
        running = np.vstack([0 * values[:1], summed(each, values).cumsum(0)])
        return running[last] - running[first] - d[:, None] * summed(each, gone * values)[last - 1]

    beta, mass = np.zeros(x.shape[1]), (np.bincount(at, w[d]) / ties)[each, None]
    for _ in range(30):
        risk = np.exp(x @ beta)[:, None]
        rows = w[:, None] * risk * np.c_[np.ones(len(x)), x]
        sums = (summed(first, rows) - summed(last, rows)).cumsum(0)[each]
        sums -= gone * summed(at, rows[d])[each]
        means, hazards = sums[:, 1:] / sums[:, :1], mass / sums[:, :1]
        expected = risk * exposed(hazards)
        scores = risk * exposed(hazards * means) - x * expected
        scores[d] += x[d] - summed(each, means)[at] / ties[at, None]
        bread = np.linalg.inv(x.T @ (w[:, None] * expected * x) - means.T @ (mass * means))
        step = bread @ (w @ scores)
        beta += step / max(1, np.abs(x @ step).max() / 5)
    influence = pd.DataFrame(w[:, None] * scores @ bread)
    if person := cohort.options.get("person"):
        influence = influence.groupby(frame[person]).sum()
    return dict(zip(names, zip(beta, np.linalg.norm(influence, axis=0), strict=True), strict=True))


def question(cohort, focus=False):
    terms = cohort.terms.split() + [f"strata({cohort.strata})"] * bool(cohort.strata)
    formula = f"Surv({'entry, ' * bool(cohort.entry)}t, d) ~ {' + '.join(terms)}"
    return Question("regression", "cox", formula=formula, focus=terms[0] * focus)


def study(cohort, resamples, rng):
    population = cohort.population()
    truth, found, covered = efron(population.frame, cohort), defaultdict(list), defaultdict(list)
    exact = population.run([question(cohort)], rng, resample=False, rho=None)[0].answers[0]
    errors = [
        (row["estimate"] - truth[row["term"]][0]) / truth[row["term"]][1] for row in exact.rows
    ]
    for trial in range(resamples):
        focus, public = trial % 3 == 2, 500 * (trial % 2)
        results, _ = population.run([question(cohort, focus)], rng, public=public)
        for row in results.answers[0].rows:
            (value, se), wanted = (
                truth[row["term"]],
                row["term"].startswith(cohort.terms.split()[0]),
            )
            found["null"] += [row["estimate"] is None] * (not focus or wanted)
            if row["estimate"] is not None:
                covered[row["term"]].append(row["low"] <= value <= row["high"])
                kind = "focus" if focus else "width" if public else "dictionary"
                found[kind] += [row["se"] / se] * (not focus or wanted)
    return population.people, {
        "exact": np.abs(errors).max(),
        "rounds": exact.rounds,
        "cover": np.mean([hit for hits in covered.values() for hit in hits] or [np.nan]),
        "worst term": min((np.mean(h) for h in covered.values() if len(h) >= 20), default=np.nan),
        "null": np.mean(found["null"]),
        **{kind: np.median(found[kind] or [np.nan]) for kind in ("width", "dictionary", "focus")},
    }


def main(resamples=500, *names):
    cohorts = COHORTS | HELD_BACK
    for name in names or [name for name in cohorts if "causes" not in name]:
        people, figures = study(cohorts[name], int(resamples), np.random.default_rng(1))
        text = "  ".join(f"{kind} {value:.3g}" for kind, value in figures.items())
        print(f"{name:17} {people:6}  {text}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
