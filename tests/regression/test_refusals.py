import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from benchmarks.populations import Population
from fedss.analyses.distributions import chi_square_p
from fedss.errors import InputError
from fedss.study.questions import Question
from tests.regression.asking import table


def ask(formula, **options):
    population = Population(table("AER/NMES1988")[["visits", "age", "health", "gender"]][:50])
    question = Question("regression", "fit", formula=formula, **options)
    return population.study([question], np.random.default_rng(0), public=0)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("visits ~ age + helth", {}, r'nearest is "health".*\n  visits ~ age \+ helth\n {17}\^'),
        ("vists ~ age", {}, 'nearest is "visits"'),
        ("age + gender", {}, "needs an outcome"),
        ("health ~ age", {}, "3 levels"),
        ("visits ~ age", {"family": "logistic"}, "two values"),
        ("visits ~ age", {"family": "gamma"}, "Give one of linear"),
        ("visits ~ gender + offset(log(age))", {}, "Give --family"),
        ("visits ~ age", {"focus": "gender"}, "no term of the formula"),
        ("visits ~ ns(age)", {}, "degrees of freedom"),
        ("visits ~ log(health)", {}, "log.health"),
        ("visits ~ age + strata(gender)", {}, "goes with Surv"),
        ("visits ~ age + (1 | health)", {}, "not allowed"),
        ("visits ~ I(open('made', 'w'))", {}, "there is no open"),
        ("visits ~ ns(age, 10):ns(I(age), 10)", {}, "In the formula"),
        ("visits ~ ns(age, 10) * ns(visits, 10)", {}, "at most 100"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(formula, options, message):
    with pytest.raises(InputError, match=message):
        ask(formula, **options)


WORDS = [
    *"+-*:().,^~`'012 ",
    "age",
    "health",
    "C(",
    "I(",
    "ns(",
    "cut(",
    "offset(",
    "strata(",
    "log(",
]


@given(st.sampled_from(["", "visits ~", "Surv("]), st.lists(st.sampled_from(WORDS)).map("".join))
def test_any_text_is_a_formula_or_an_input_error(start, rest):
    with contextlib.suppress(InputError):
        assert ask(start + rest or " ").terms.plan


@pytest.mark.parametrize("df", [1, 2, 7, 100])
def test_the_chi_square_tail_equals_scipys(df):
    points = [0.01, 3.0, 90.0, 600.0]
    assert [chi_square_p(x, df) for x in points] == pytest.approx(chi2.sf(points, df), rel=1e-10)
