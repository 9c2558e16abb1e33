"""Synthetic studies, each awkward in its own way, and a study run in one process."""

from contextlib import closing
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fedss.analyses.answers import Results
from fedss.analyses.planning import planned
from fedss.analyses.prediction.model import SummaryModel
from fedss.privacy.budget import Budget
from fedss.queries.variables import Variables
from fedss.simulation import run_plan, snapshot_of
from fedss.study.frozen import ModelSettings, Study, new_terms
from fedss.study.questions import Question
from fedss.tables.rows import Rows
from fedss.tables.schema import Column, Schema

TEST_ROWS = 10_000
SITES = ("north", "south", "west")


class Table(NamedTuple):
    """The outcome is the last column."""

    columns: tuple[Column, ...]
    public: np.ndarray
    rows: np.ndarray
    test: np.ndarray
    persons: np.ndarray | None = None
    weights: str | None = None


def patients(rng, count):
    """Age, sex, weight, a skewed marker, pressure, stage, ward and a score: they are correlated."""
    age = 18 + 72 * rng.beta(2.5, 2, count)
    sex = rng.random(count) < 0.45
    weight = 62 + 11 * sex + 0.1 * age + rng.gamma(6, 5, count) - 25
    frailty = (age - 58) / 16 * 0.6 + 0.8 * rng.standard_normal(count)
    marker = np.exp(0.4 * frailty + 0.6 * rng.standard_normal(count))
    pressure = 110 + 0.3 * age + 0.25 * (weight - 78) + 14 * rng.standard_normal(count)
    stage = np.digitize(frailty + 0.7 * rng.standard_normal(count), [-0.3, 0.8, 1.7])
    ward = rng.choice(5, count, p=[0.4, 0.25, 0.2, 0.1, 0.05])
    score = np.rint(10 - 2 * frailty + 2 * rng.standard_normal(count)).clip(0, 15)
    return np.column_stack([age, sex, weight, marker, pressure, stage, ward, score])


PATIENT_LEVELS = {1: 2, 5: 4, 6: 5}


def risk(x):
    age, sex, weight, marker, pressure, stage, _, score = x.T
    old = (age - 58) / 16
    curves = 0.2 * old**2 + 0.5 * np.log(marker) + 0.15 * ((pressure - 128) / 16) ** 2
    return 0.5 * old + curves + 0.3 * stage + 0.25 * sex * old - 0.06 * score + 0.004 * weight


def normal(width, shared=0.3):
    def draw(rng, count):
        own = rng.standard_normal((count, width))
        return own * np.sqrt(1 - shared) + rng.standard_normal((count, 1)) * np.sqrt(shared)

    return draw


def with_error(signal, sd):
    return lambda rng, x: signal(x) + sd * rng.standard_normal(len(x))


def events(logit):
    return lambda rng, x: 1.0 * (rng.logistic(size=len(x)) < logit(x))


def family(draw, outcome, span=None, *, people=10_000, public=500, levels=None, tilt=None):
    def make(seed):
        rng = np.random.default_rng(seed)
        values, test, pool = (draw(rng, count) for count in (people, TEST_ROWS, 50 * public))
        chances = np.exp(tilt(pool)) if tilt else np.ones(len(pool))
        rows = pool[rng.choice(len(pool), public, replace=False, p=chances / chances.sum())]
        columns = [
            Column(f"x{at}", tuple("abcdefgh"[: levels[at]]))
            if at in (levels or ())
            else Column(f"x{at}", (), cells.min(), cells.max(), cells.mean(), cells.std())
            for at, cells in enumerate(rows.T)
        ]
        target = Column("y", () if span else ("no", "yes"), *span or (0, 1), declared=True)
        own, test = (
            np.column_stack([x, outcome(rng, x).clip(*span or (0, 1))]) for x in (values, test)
        )
        return Table(
            (*columns, target), np.column_stack([rows, np.full(public, np.nan)]), own, test
        )

    return make


def clinic(outcome, span=None, **options):
    return family(patients, outcome, span, levels=PATIENT_LEVELS, **options)


def dollars(rng, x):
    return 400 * np.exp(0.45 * risk(x) + 0.55 * rng.standard_normal(len(x)))


def visits(rng, x):
    return 1.0 * rng.poisson(0.15 * np.exp(0.8 * risk(x).clip(-3, 3)) * rng.gamma(1, 1, len(x)))


def by_site(rng, x):
    """Rows come site by site, and no column says which site a row is from."""
    return risk(x) + 1.2 * (3 * np.arange(len(x)) // len(x)) + rng.standard_normal(len(x))


def five(x):
    return x[:, 0] - x[:, 1] + 0.7 * np.abs(x[:, 2]) + np.tanh(2 * x[:, 3]) + 0.5 * x[:, 4]


def friedman(x):
    wave = 10 * np.sin(np.pi * x[:, 0] * x[:, 1])
    return wave + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]


FAMILIES = {
    "skewed, in dollars": clinic(dollars, (0, 20_000)),
    "counts, mostly zero": clinic(visits, (0, 60)),
    "2% event rate": clinic(events(lambda x: risk(x) - 4.8), people=20_000),
    "100 columns, 5 matter": family(normal(100), with_error(five, 1.2), (-15, 15)),
    "sites with different means": clinic(by_site, (-10, 15)),
    "50 public rows": clinic(with_error(risk, 1), (-10, 15), public=50),
    "strongly tilted public rows": clinic(
        with_error(risk, 1), (-10, 15), tilt=lambda x: x[:, 0] / 8 + 2 * x[:, 1]
    ),
    "1,000 people, two levels": clinic(events(lambda x: 1.3 * risk(x) - 0.5), people=1000),
    "Friedman's first function": family(
        lambda rng, count: rng.random((count, 10)), with_error(friedman, 1), (-5, 35)
    ),
}


def as_dictionary(table):
    """The same study with no public rows, and ranges a little wider than the cohort's."""
    columns = []
    for column, cells in zip(table.columns, table.rows.T, strict=True):
        low, high = np.nanmin(cells), np.nanmax(cells)
        spare = (high - low) / 10
        low = low - spare if low < 0 else max(low - spare, 0)
        wider = Column(column.name, (), low, high + spare, declared=True)
        columns.append(column if column.levels or column.declared else wider)
    return table._replace(columns=tuple(columns), public=table.public[:0])


def study_of(table, rho, rounds=None, question=None, **settings):
    """No `rho`, no noise. The question is a prediction of the last column, unless one is given."""
    schema = Schema(table.columns, None if table.persons is None else "id", table.weights)
    terms = new_terms(Variables(schema), SITES, Budget(rho) if rho else None)
    question = question or Question("prediction", "prediction", outcome=table.columns[-1].name)
    return planned(Study(terms, table.public, ModelSettings(**settings)), [question], rounds=rounds)


def rows_of(table, study):
    """All sites' rows in one snapshot. Only totals are read, so it stands for them all."""
    persons = None if table.persons is None else pa.array(table.persons)
    return closing(snapshot_of(study.terms, SITES[0], [Rows(table.rows, persons)]))


def answer_of(table, rho, seed=0, **options):
    """Of a simulated study: the sites' own sums, with seeded noise."""
    study = study_of(table, rho, **options)
    with rows_of(table, study) as snapshot:
        return Results.from_message(
            run_plan(study, [snapshot], np.random.default_rng(seed))
        ).answers[0]


def predictions(table, answer):
    """For the test rows."""
    model = SummaryModel.parse(answer.model)
    return model.predict(table.test[:, model.features.places])
