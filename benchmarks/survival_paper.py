"""A whole paper's widths: a table, curves and a Cox model with --focus, at ε = 1 in total.

Run `python -m benchmarks.survival_paper [TRIALS]`. The trial is synthetic, with 10,000 people.
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd

from benchmarks.populations import Population
from benchmarks.survival import Ordinary
from benchmarks.survival_cohorts import Cohort
from benchmarks.survival_cox import efron, question
from fedss.study.questions import Question

TRIAL = Cohort("", "t", "d", "arm", "arm age male smoker diabetes bmi pressure marker score visits")


def trial(people, rng):
    """About a third have the event. A hidden frailty keeps the model from being true."""
    health, normal = rng.normal(size=people), rng.normal(size=(6, people))
    rows = pd.DataFrame(
        {
            "arm": rng.choice(["control", "treated"], people),
            "age": (62 + 5 * health + 9 * normal[0]).round(),
            "male": rng.integers(2, size=people),
            "smoker": (health + 2 * normal[1] > 1.7) * 1,
            "diabetes": (health + normal[2] > 1.5) * 1,
            "bmi": np.exp(3.3 + 0.05 * health + 0.15 * normal[3]).round(1),
            "pressure": (135 + 6 * health + 16 * normal[4]).round(),
            "marker": np.exp(0.2 * health + 0.4 * normal[5]).round(2),
            "score": rng.integers(11, size=people),
            "visits": rng.poisson(np.exp(0.5 + 0.3 * health)),
        }
    )
    risk = 0.035 * (rows.age - 62) + 0.3 * (rows.smoker + health) - 0.3 * (rows.arm == "treated")
    event, end = 3000 * rng.weibull(1.2, people) / np.exp(risk), rng.uniform(700, 2200, people)
    return rows.assign(t=np.ceil(np.minimum(event, end)), d=(event < end) * 1)


def widths(trials=200):
    rng, found, term = np.random.default_rng(1), defaultdict(list), "arm[T.treated]"
    population = Population(trial(10_000, rng))
    frame, curves = population.frame, {"time": "t", "event": "d", "by": "arm", "times": (1000,)}
    (truth, se), treated = efron(frame, TRIAL)[term], Ordinary(frame[frame.arm == "treated"])
    plan = [Question("table", "table", by="arm"), Question("survival", "curves", **curves)]
    for at in range(trials):
        results, _ = population.run([*plan, question(TRIAL, True)], rng, public=500 * (at % 2))
        table, curve, cox = (answer.rows for answer in results.answers)
        if cox[0]["estimate"] is not None:
            found["treatment effect, " + ("dictionary", "public rows")[at % 2]].append(
                cox[0]["se"] / se
            )
            found["its coverage"].append(cox[0]["low"] <= truth <= cox[0]["high"])
        found["its nulls"].append(cox[0]["estimate"] is None)
        for row in curve:
            if (row["group"], row["measure"], row["time"]) == ("treated", "survival", 1000):
                found["a curve"].append((row["high"] - row["low"]) / treated.width(1000, None))
        for row in table:
            if (row["group"], row["column"], row["measure"]) == ("treated", "male", "share"):
                found["a share"].append((row["high"] - row["low"]) / (1.96 / 5000**0.5))
    for name, values in sorted(found.items()):
        print(f"{name}: {(np.mean if name.startswith('its') else np.median)(values):.2f}")


if __name__ == "__main__":
    widths(*map(int, sys.argv[1:]))
