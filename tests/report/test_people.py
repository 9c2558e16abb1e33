"""Every kind of answer gives the margins of its noisy counts of people."""

from functools import cache

import numpy as np
import pytest

from benchmarks.populations import Population
from fedss.analyses.answers import Z95
from fedss.reports.page import study_page
from fedss.reports.terminal import study_text
from fedss.study.questions import Question
from tests.report.studies import people

ROWS = people(3000, binary=True).assign(t=np.linspace(1, 100, 3000))
TRUE = {"analysed": len(ROWS), "events": (ROWS.y == "yes").sum()}
OPTIONS = {
    "table": {"columns": ("age", "y"), "by": "ward"},
    "regression": {"formula": "y ~ age"},
    "survival": {"time": "t", "event": "y", "by": "ward"},
    "validation": {"outcome": "y", "score": "age"},
    "prediction": {"outcome": "y", "columns": ("age",)},
}


@cache
def population(missing=0):
    return Population(ROWS.assign(age=ROWS.age[missing:]))


def results(kind, seed=0, missing=0):
    question, rng = Question(kind, kind, **OPTIONS[kind]), np.random.default_rng(seed)
    return population(missing).run([question], rng, resample=False)[0]


@pytest.mark.parametrize("kind", OPTIONS)
def test_the_text_the_page_and_the_json_have_the_same_margins(kind):
    found = results(kind)
    counts = found.as_json()["questions"][kind]["people"]
    for name in TRUE.keys() & counts.keys():
        text = f"{counts[name]:,} ±{counts['margins'][name]:.0f}"
        assert text in study_text(found) and text in study_page(found)
    assert "A ± after a count is" in study_page(found)
    if kind in ("table", "prediction", "survival"):  # they have more counts, in a table or a figure
        assert "a 95% margin of up to ±" in study_page(found)


@pytest.mark.parametrize("kind", ["table", "regression", "survival", "validation"])
def test_a_margin_is_as_large_as_the_noise_and_hides_a_missing_count_of_nobody(kind):
    runs = [results(kind, seed).answers[0].people for seed in range(60)]
    for name in TRUE.keys() & runs[0].keys():
        errors = [(one[name] - TRUE[name]) / one["margins"][name] * Z95 for one in runs]
        assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(1, abs=0.22)
    assert sum(one["missing"] > 0 for one in runs) <= 6


def test_a_missing_count_is_given_only_if_it_can_be_told_from_none():
    assert "too few to tell from the noise" in study_text(results("regression"))
    counts = (found := results("regression", missing=600)).answers[0].people
    assert counts["missing"] == pytest.approx(600, abs=200)
    assert f"{counts['missing']} ±" in study_text(found)
