"""Running a table on a data frame, and finding its rows."""

import numpy as np

from benchmarks.populations import RHO, Population
from fedss.study.questions import Question


def table(frame, *, noise=False, seed=0, public=0, rounds=None, declared=(), **options):
    """Of exactly these rows. Return the answer, and the study's results."""
    design = {name: options.pop(name, None) for name in ("person", "weights")}
    results, _ = Population(frame, columns=declared, **design).run(
        [Question("table", "table", **options)],
        np.random.default_rng(seed),
        resample=False,
        public=public,
        rho=RHO if noise else None,
        rounds=rounds,
    )
    return results.answers[0], results


def row(rows, column, measure, level=None, group=None):
    key = column, measure, level, group
    [found] = (x for x in rows if (x["column"], x["measure"], x["level"], x["group"]) == key)
    return found


def estimate(answer, *key, **more):
    return row(answer.rows, *key, **more)["estimate"]
