"""Without noise, small counts neither show nor follow."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linprog

from fedss.analyses.suppression import hidden_cells, hidden_sizes, is_small
from fedss.reports.terminal import answer_text
from tests.table.asking import estimate, row, table

COUNTS = st.sampled_from([0, 1, 2, 4, 5, 6, 40])


@given(arrays(float, st.tuples(st.integers(2, 4), st.integers(2, 4)), elements=COUNTS))
def test_no_small_cell_can_be_worked_out(inner):
    """A linear program finds each small cell's range, given all that a reader knows."""
    full = np.vstack([inner, inner.sum(axis=0)])
    sizes = hidden_sizes(inner.sum(axis=1), is_small(inner.sum(axis=1))) | is_small(inner.sum())
    hidden = hidden_cells(full, is_small(full), sizes)
    assert hidden[is_small(full)].all() and sizes[is_small(full.sum(axis=1))].all()

    cells = np.eye(inner.size).reshape(*inner.shape, -1)
    cells = np.concatenate([cells, cells.sum(axis=0, keepdims=True)])
    known = np.vstack([cells[~hidden], cells.sum(axis=1)[~sizes]])
    labelled = hidden & ~sizes[:, None] & (not hidden.all())
    small, large = cells[labelled & is_small(full)], cells[labelled & (full >= 5)]
    limits = np.vstack([small, -small, -large])
    most = np.repeat([4, -1, -5], [len(small), len(small), len(large)])
    for cell in cells[is_small(full)]:
        ends = [linprog(s * cell, limits, most, known, known @ inner.ravel()) for s in (1, -1)]
        assert ends[1].status == 3 or -ends[1].fun - ends[0].fun > 0.99


def people(**counts):
    return [name for name, count in counts.items() for _ in range(count)]


def test_a_rare_level_is_hidden_with_its_share_its_complement_and_the_test():
    frame = pd.DataFrame(
        {"g": people(a=100, b=100), "x": people(p=3, q=37, r=60) + people(p=20, q=30, r=50)}
    )
    answer, results = table(frame, by="g")
    hidden = {(x["level"], x["group"]) for x in answer.rows if x["estimate"] is None}
    assert {("p", "a"), ("q", "a"), ("p", "b"), ("q", "b")} == hidden
    assert estimate(answer, "x", "share", "p", "a") is None
    assert estimate(answer, "x", "count", "r", "a") == 60
    assert answer.tests[0]["statistic"] is None
    assert "<5" in answer_text(answer, results)


def test_a_tiny_group_is_hidden_with_everyone():
    frame = pd.DataFrame({"g": people(a=50, b=50, c=2), "x": np.arange(102.0)})
    answer, results = table(frame, by="g")
    shown = {x["group"] for x in answer.rows if x["column"] != "g" and x["estimate"] is not None}
    assert shown == {"a", "b"}
    assert answer.people["analysed"] is None
    assert "102" not in json.dumps(answer.people) + answer_text(answer, results)


def test_a_few_missing_values_follow_neither_from_shares_nor_from_a_margin():
    values = np.random.default_rng(0).normal(size=400)
    frame = pd.DataFrame({"x": values, "y": people(no=300, yes=100)})
    frame.iloc[:2] = None
    answer, results = table(frame)
    assert [estimate(answer, "y", "share", level) for level in ("no", "yes")] == [None, None]
    assert "98–101 (≈25%)" in answer_text(answer, results)
    mean = row(answer.rows, "x", "mean")
    assert mean["estimate"] == pytest.approx(values[2:].mean())
    implied = (1.966 * estimate(answer, "x", "sd") / (mean["high"] - mean["estimate"])) ** 2
    assert 320 < implied < 395


def test_a_mean_that_would_count_a_few_people_is_hidden():
    answer, _ = table(pd.DataFrame({"x": [0.0] * 98 + [7.0] * 2}))
    assert [estimate(answer, "x", measure) for measure in ("mean", "sd", "median")] == [
        None,
        None,
        0,
    ]


def test_many_rows_of_few_people_are_a_small_count():
    frame = pd.DataFrame({"id": np.arange(600) // 10, "x": people(p=20, q=280, r=300)})
    answer, _ = table(frame, person="id")
    assert [estimate(answer, "x", "count", level) for level in "pqr"] == [None, None, 300]
