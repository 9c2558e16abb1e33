import contextlib
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedss.counts.groups import group_answers, labels
from fedss.counts.wording import read_answer
from fedss.errors import InputError

WORDINGS = {
    (0, 1): [
        "0",
        "never",
        " Never ",
        "None",
        "0 times",
        "0.0",
        "0 days",
        "Not at all",
        "(-0.001, 0.0]",
    ],
    (1, 2): ["once", "1 time", "1 day", "Once a week"],
    (1, 3): ["1-2", "1 – 2", "1 to 2 times", "1 or 2 times", "Once or twice", "1-2 occasions"],
    (6, 10): ["[6,9]", "(5, 9]", "[6, 10)", "(5.0, 10.0)", "(5.5,9.5]"],
    (0, 6): ["(-inf, 5.0]", "(-Inf,6)", "[0,5]"],
    (3, 6): ["3-5 times", "three to five", "between 3 and 5", "3-5 times per month", "3-5times"],
    (0, 3): ["<3", "less than 3 times", "2 or fewer", "≤ 2", "up to 2"],
    (30, 31): ["All 30 days"],
    (40, math.inf): [
        *["40+", "40 +", "40 or more", "40 or more times", "40 times or more", "40+ times"],
        *[">=40", "≥40", "more than 39", "at least 40", "40 plus", "40 and over"],
        *["(39.0, inf]", "[40,Inf)"],
    ],
    (1000, math.inf): ["1,000+", "[1e+03,Inf]"],
}


def grouped(texts, groups=None):
    return group_answers(texts, np.arange(len(texts)), groups)


@pytest.mark.parametrize("bounds", WORDINGS)
def test_usual_wordings_give_their_range(bounds):
    assert {text: read_answer(text)[:2] for text in WORDINGS[bounds]} == dict.fromkeys(
        WORDINGS[bounds], bounds
    )


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["0", "2-Jan"], "date"),
        (["0", "Oct-19"], "date"),
        (["0", "2024-01-02"], "date"),
        (["0", "45293", "40+"], "date"),
        (["0", "1-3", "3-5", "6+"], "overlap"),
        (["0", "1-2", "2", "3+"], "overlap"),
        (["0", "1-2", "6-9", "10+"], "gap.*3-5.*--groups 0,1,3,6,10"),
        (["0", "(2, 2.5]"], "not a range"),
        (["0", "40+"], "gap"),
        (["0", "-9"], "missing"),
        (["0", "2.5"], "whole"),
        (["0", "1.000"], "whole"),
        (["0", "5-3"], "not a range"),
        (["0", "2 or 5"], "not a range"),
        (["0", "Don't know"], "not a count"),
        (["0", "5 thousands"], "not a count"),
        (["1-2 days", "3-5 weeks"], "one unit"),
        (["once a week", "twice a month"], "one unit"),
        (["0", "9" * 30], "largest"),
    ],
)
def test_unusable_answers_name_their_cause(texts, cause):
    with pytest.raises(InputError, match=cause):
        grouped(texts)


def test_plain_integers_are_exact_unless_groups_are_given():
    assert grouped(["7", "0", "2"]).groups is None
    assert grouped(["7", "0", "2"], [0, 1, 3]).codes.tolist() == [2, 0, 1]


def test_counts_may_be_written_with_decimals():
    assert (
        grouped(["0.000", "2.000"]).low.tolist() == grouped(["0,0", "2,0"]).low.tolist() == [0, 2]
    )


def test_exact_counts_may_have_an_open_top():
    assert grouped(["0", "1", "3", "5+"]).groups == (0, 1, 2, 3, 4, 5)


def test_given_groups_must_hold_each_answer_whole():
    with pytest.raises(InputError, match='"1-4" overlaps'):
        grouped(["0", "1-4"], [0, 1, 3])


@given(st.sets(st.integers(1, 500), min_size=1, max_size=10))
def test_a_scheme_is_read_back_from_its_labels(cuts):
    scheme = (0, *sorted(cuts))
    answers = grouped(labels(scheme)[::-1])
    assert answers.groups == scheme
    assert answers.codes.tolist() == list(range(len(scheme)))[::-1]


@given(
    st.lists(st.sampled_from([*"0123-+.,<>e ²٣", " or ", "more", " times", "once"])).map("".join)
)
def test_any_text_is_a_range_or_an_input_error(text):
    with contextlib.suppress(InputError):
        answer = read_answer(text)
        assert 0 <= answer.low < answer.high


@pytest.mark.parametrize(
    "texts",
    [
        ["A. 0 days", "B. 1 or 2 days", "C. 3 or more days"],
        ["(1) never", "(2) 1-2", "(3) 3+"],
        ["1: never", "2: 1-2", "3: 3+"],
        ["Never (0)", "Rarely (1-2)", "Often (3+ times)"],
        ["0 (never)", "'1-2", '="3+"'],
        ["Never.", "1-2 times.", "3+ times."],
        ["no times", "1-2x/week", "3+ times / week"],
    ],
)
def test_labels_are_read_as_codebooks_and_spreadsheets_write_them(texts):
    assert grouped(texts).groups == (0, 1, 3)


@pytest.mark.parametrize("text", ["Never (1)", "Rarely (2)", "1-2 times (2)", "1. 5", "No answer"])
def test_a_code_beside_a_label_is_not_taken_for_a_count(text):
    with pytest.raises(InputError, match="not a count"):
        grouped(["0", text])
