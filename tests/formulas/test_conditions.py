"""Conditions and derived columns mean what they would in pandas, and are never run as code."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedss.errors import InputError
from fedss.formulas.building import columns, evaluate
from fedss.formulas.conditions import criteria, derived_value, parse_condition, parse_value
from fedss.tables.schema import Column

NAN = np.nan
COLUMNS = [
    Column("age", (), 0, 110, declared=True),
    Column("body weight", (), 30, 200, declared=True),
    Column("sex", ("female", "male"), 0, 1, declared=True),
    Column("grade", ("1", "2", "4"), 0, 2, declared=True),
    Column("consent", ("yes", "no"), 0, 1, declared=True),
    Column("admitted", (), 18000, 19000, declared=True, date=True),
    Column("left", (), 18000, 19100, declared=True, date=True),
]
SCOPE = [(column, columns(at)) for at, column in enumerate(COLUMNS)]
ROWS = np.array(
    [
        [17, 60, 0, 0, 0, 18262, 18272],  # admitted on 2020-01-01
        [40, 90, 1, 2, 1, 18300, 18290],
        [NAN, 70, 0, 1, 0, 18000, 18730.5],
        [0, NAN, NAN, NAN, NAN, NAN, 18500],
    ]
)


def values(text, rows=ROWS):
    return evaluate([parse_value(text, SCOPE, "the test").expression], rows)[0][:, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("age >= 18 and sex == 'female'", [0, 0, NAN, 0]),
        ('age >= 18 or Sex != "Male"', [1, 1, 1, NAN]),
        ("not age < 18", [0, 1, NAN, 0]),
        ("18 <= age < 65", [0, 1, NAN, 0]),
        ("missing(age) or not missing(sex) and age > 20", [0, 1, 1, 0]),
        ("grade in (1, '4')", [1, 1, 0, NAN]),
        ("grade not in [2]", [1, 1, 0, NAN]),
        ("grade * 2 + (grade > 1)", [2, 9, 5, NAN]),
        ("consent and age < 200", [1, 0, NAN, NAN]),
        ("body weight / (age / 10)^2", [60 / 1.7**2, 90 / 16, NAN, NAN]),
        ("-2^2 + 2**-1 + `body_weight` - 1e+1", [46.5, 76.5, 56.5, NAN]),
        ("1 / age", [1 / 17, 1 / 40, NAN, NAN]),
        ("log(age) + sqrt(age - 20)", [NAN, np.log(40) + 20**0.5, NAN, NAN]),
        ("age^1.5", [17**1.5, 40**1.5, NAN, 0]),
        ("min(age, 30, body weight) + abs(-age)", [34, 70, NAN, NAN]),
        ("coalesce(age, body weight)", [17, 40, 70, 0]),
        ("cut(age, 17, 40.5)", [1, 1, NAN, 0]),
        ("days(admitted, left)", [10, -10, 730.5, NAN]),
        ("years(admitted, max(left, '2020-01-11'))", [10 / 365.25, -10 / 365.25, 2, NAN]),
        ("admitted >= '2020-01-01' and left < admitted + 10", [0, 1, 0, NAN]),
    ],
)
def test_an_expression_has_its_usual_meaning(text, expected):
    np.testing.assert_allclose(values(text), expected, rtol=1e-12)


def arithmetic(inner):
    pairs = st.tuples(inner, st.sampled_from("+-*/"), inner).map(" ".join)
    calls = st.tuples(st.sampled_from(["abs", "sqrt", "log", "-", ""]), inner)
    return pairs | calls.map(lambda call: "{}({})".format(*call))


SUMS = st.recursive(st.sampled_from(["age", "`body weight`", "3", "0.5"]), arithmetic, max_leaves=8)


@settings(max_examples=150)
@given(SUMS)
def test_arithmetic_agrees_with_pandas_and_stays_in_the_range_worked_out(text):
    rows = np.random.default_rng(0).uniform([0, 30], [110, 200], (200, 2))
    frame = pd.DataFrame(rows, columns=["age", "body weight"])
    with np.errstate(all="ignore"):
        expected = np.asarray(frame.eval(f"{text} + 0 * age".replace("3", "(3 + 0 * age)")))
    found, kind = values(text, rows), parse_value(text, SCOPE, "the test").kind
    known = ~np.isnan(found)
    np.testing.assert_allclose(found[known], expected[known], rtol=1e-9, atol=1e-12)
    if "/" not in text and "log" not in text:  # pandas can come back from an infinity
        assert np.array_equal(known, np.isfinite(expected))
    slack = 1e-9 * (1 + np.abs(found[known]))
    assert (kind.low - slack <= found[known]).all() and (found[known] <= kind.high + slack).all()


WORDS = """age sex grade left 'male' '2020-01-01' 0 1e400 9 ( ) ( ) [ ] , + - * / ^ == < and or not
in cut( days( min( missing( log( coalesce( ` ' . __import__("""


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=9))
def test_any_text_is_refused_with_its_place_or_gives_a_number_for_each_row(words):
    try:
        found = values(" ".join(words))
    except InputError as error:
        assert str(error).startswith("In the test: ") and str(error).endswith("^")
    else:
        assert found.shape == (4,) and not np.isinf(found).any()


@pytest.mark.parametrize(
    ("text", "cause", "marked"),
    [
        ("age > 1 and weigth < 3", 'no column "weigth"', "weigth"),
        ("aeg > 1 or agee > 1", 'no column "aeg"', "aeg"),
        ("agee > 1", 'The nearest is "age"', "agee"),
        ("sex == 'femal'", 'The nearest is "female"', "'femal'"),
        ("sex == female", "in quotes: 'female'", "female"),
        ("age > 1 AND age < 3", "small letters", "1 AND"),
        ("age is not null", "missing()", "age is"),
        ("age <> 3", 'Write "!="', "<>"),
        ("left > 2020-01-31", "a date in quotes", "31"),
        ("sex > '2020-01-31'", "the type date", "'2020"),
        ("sex = 'male'", 'Write "=="', "="),
        ("age > 1 & age < 3", 'Write "and"', "&"),
        ("site == 'a'", "--by-site", "site"),
        ("left > '31/12/2020'", "is no date", "'31"),
        ("left * 2 > 1", "days(FROM, TO)", "2"),
        ("open('x')", "there is no open()", "open"),
        ("age", "is no condition", "age"),
        ("(" * 30 + "age" + ")" * 30, "nested over", "("),
        ("age" + " + 1" * 300 + " > 1", "past the limits", "1"),
    ],
)
def test_a_mistake_is_shown_with_its_place_and_its_cure(text, cause, marked):
    with pytest.raises(InputError) as raised:
        parse_condition(text, SCOPE, "--where")
    message, line, mark = str(raised.value).splitlines()
    assert cause in message
    assert line[mark.index("^") :].startswith(marked)


def test_a_long_list_of_values_is_within_the_limits():
    text = f"age in ({', '.join(map(str, range(40, 900)))})"
    np.testing.assert_array_equal(values(text), [0, 1, NAN, 0])


def test_a_long_expression_on_many_rows_stays_in_flat_memory(monkeypatch):
    monkeypatch.setattr("fedss.formulas.building.MAX_NUMBERS", 2**18)
    among = parse_condition(f"age in ({', '.join(map(str, range(40, 140)))})", SCOPE, "")
    rows = np.tile(ROWS, (5000, 1))
    tracemalloc.start()
    [found] = evaluate([among], rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found[:, 0], [0, 1, NAN, 0] * 5000)
    assert peak < 8 * len(rows) * 200 / 4


def test_criteria_are_what_the_outermost_and_joins():
    def texts(text):
        return [own for own, _ in criteria(text, SCOPE, "--where")]

    assert texts("age > 1 and (consent or age < 9)") == ["age > 1", "(consent or age < 9)"]
    assert texts("age > 1 and consent or age < 9") == ["age > 1 and consent or age < 9"]


@pytest.mark.parametrize(
    ("text", "column", "expected"),
    [
        ("days(admitted, left)", Column("t", (), 0, 365, declared=True), [10, NAN, 365, NAN]),
        ("days(admitted, left)", Column("t", (), 0, 50), [10, NAN, 730.5, NAN]),
        ("days(admitted, left)", Column("t", (), -5, 5, declared=True), [5, -5, 5, NAN]),
        ("age - 20", Column("t", (), 1, 9), [-3, 20, NAN, -20]),
        ("age > 20", Column("t", ("yes", "no")), [1, 0, NAN, 1]),
        ("age > 20", Column("t", ("1", "0")), [1, 0, NAN, 1]),
        ("age > 20", Column("t", ("True", "False")), [1, 0, NAN, 1]),
        ("age > 20", Column("t", ("yes", "not yet")), [1, 0, NAN, 1]),
        ("cut(age, 20)", Column("t", (">=20", "young")), [1, 0, NAN, 1]),
        ("cut(age, 20)", Column("t", ("young", "old")), [0, 1, NAN, 0]),
    ],
)
def test_a_derived_value_keeps_to_its_declaration(text, column, expected):
    found = evaluate([derived_value(column, text, SCOPE)], ROWS)[0]
    np.testing.assert_array_equal(found[:, 0], expected)
