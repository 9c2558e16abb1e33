import contextlib

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import given
from hypothesis import strategies as st

from fedss.counts.cells import Cells
from fedss.errors import InputError
from fedss.formulas.formula import parse_terms, split_formula
from fedss.formulas.terms import expand
from fedss.tables.schema import Column


def parse(text):
    return parse_terms(text, str, lambda: ["x", "z"])


@pytest.mark.parametrize(
    "text",
    [
        "x + a",
        "a * b",
        "x * a - x",
        "x + x:a",
        "a + a:b",
        "0 + a + b",
        "a - 1",
        "(x + z):a + log(z)",
    ],
)
def test_terms_give_the_columns_that_formulaic_gives(text):
    random = np.random.default_rng(0)
    values = [*random.random((2, 30)), *random.integers(3, size=(2, 30)).astype(float)]
    columns = [Column("x"), Column("z"), Column("a", tuple("pqr")), Column("b", tuple("uvw"))]
    frame = pd.DataFrame(
        {
            column.name: np.array(column.levels)[cells.astype(int)] if column.levels else cells
            for column, cells in zip(columns, values, strict=True)
        }
    )
    expected = model_matrix(text, frame)
    found = Cells(columns, values, 30).predictors(expand(parse(text), columns))
    assert sorted(found.terms) == sorted(expected.columns)
    for name, column in zip(found.names, found.columns, strict=True):
        assert column == pytest.approx(expected[name].to_numpy())


@pytest.mark.parametrize(
    "text",
    [
        "open('made', 'w')",
        "I(open('made', 'w'))",
        "{open('made', 'w')}",
        "log(__import__('os').mkdir('made'))",
        "C(x, open('made', 'w'))",
        "x; open('made', 'w')",
        "x[0]",
        "x +",
        "x ~ z",
        "(" * 500 + "x" + ")" * 500,
        "*".join(f"x{i}" for i in range(40)),
        "x + " * 5000,
    ],
    ids=lambda text: text[:30],
)
def test_anything_outside_the_grammar_is_refused_and_not_run(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="In the formula"):
        parse(text)
    assert not (tmp_path / "made").exists()


def test_names_may_hold_spaces_and_in_backticks_anything():
    answer, terms = split_formula("`Q1 (~days)` ~ Intact Family + `a+b` + . - z")
    assert answer == "Q1 (~days)"
    assert [each.column for each in parse(terms).variables] == ["Intact Family", "a+b", "x"]


@given(
    st.lists(st.sampled_from([*"xz+-*:().,^`'012 =", "C(", "I(", "offset(", "ref"])).map("".join)
)
def test_any_text_is_terms_or_an_input_error(text):
    with contextlib.suppress(InputError):
        part = parse(text)
        assert part.terms or part.intercept


@pytest.mark.parametrize("text", ['C(a, Treatment("q"))', "C(a, Treatment(reference='q'))"])
def test_a_reference_level_may_be_given_as_in_statsmodels(text):
    assert parse(text) == parse('C(a, ref="q")')
