"""A score's measures, against scikit-learn's and statsmodels' on the pooled rows."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.metrics import brier_score_loss, r2_score, roc_auc_score

from benchmarks.accuracy_tables import Table, answer_of
from fedss.study.epsilon import rho_for
from fedss.study.questions import Question
from fedss.tables.schema import Column

RHO = rho_for(1)
GROUP, WEIGHT = Column("g", ("a", "b", "c"), 0, 2), Column("w", (), 0, 100, declared=True)
RISK, POINTS = (Column("s", (), *ends, declared=True) for ends in ((0, 1), (0, 40)))
EVENT, COST = Column("y", ("no", "yes"), 0, 1), Column("y", (), 0, 500, declared=True)


def drawn(binary, count=3000, seed=0):
    """Rows of a group, a weight, a score that is too extreme, and the outcome."""
    rng = np.random.default_rng(seed)
    x, group, weight = rng.normal(size=count), rng.integers(3, size=count), 100 ** rng.random(count)
    if binary:
        score, y = 1 / (1 + np.exp(1 - 1.5 * x)), rng.logistic(size=count) < x - 0.5
    else:
        score, y = (10 + 3 * x).clip(0, 40), rng.gamma(2, (6 + x).clip(1))
    return np.column_stack([group, weight, score, y])


def validated(rows, score, outcome, rho=0, seed=0, by="", **table):
    question = Question("validation", "v", outcome="y", score="s", by=by)
    table = Table((GROUP, WEIGHT, score, outcome), rows[:0], rows, rows, **table)
    return answer_of(table, rho, seed, question=question)


def pooled(rows, binary, weighted=False):
    (_, w, s, y), options = rows.T, {"sample_weight": rows[:, 1] if weighted else None}
    w = w if weighted else np.ones(len(y))
    if not binary:
        return [r2_score(y, s, **options), w @ y / (w @ s), np.polyfit(s, y, 1, w=w**0.5)[0]]
    design = sm.add_constant(np.log(s / (1 - s)))
    slope = sm.GLM(y, design, sm.families.Binomial(), var_weights=w).fit().params[1]
    return [
        roc_auc_score(y, s, **options),
        brier_score_loss(y, s, **options),
        w @ y / (w @ s),
        slope,
    ]


def figures(answer, key="estimate", group=None):
    return np.array([row[key] for row in answer.rows if row["group"] == group], float)


def columns_for(binary):
    return (RISK, EVENT) if binary else (POINTS, COST)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("binary", [False, True])
def test_without_noise_each_group_has_the_pooled_figures(binary, weighted):
    rows = drawn(binary)
    answer = validated(rows, *columns_for(binary), by="g", weights="w" if weighted else None)
    assert figures(answer) == pytest.approx(pooled(rows, binary, weighted), abs=5e-4)
    for at, level in enumerate(GROUP.levels):
        own = rows[rows[:, 0] == at]
        assert figures(answer, group=level) == pytest.approx(
            pooled(own, binary, weighted), abs=5e-4
        )


@pytest.mark.parametrize("binary", [False, True])
def test_widths_are_the_bootstraps_with_weights_and_repeated_rows(binary):
    rows, rng = drawn(binary, 1500), np.random.default_rng(0)
    persons = np.arange(1500).repeat(3)
    answer = validated(rows[persons], *columns_for(binary), by="g", weights="w", persons=persons)
    own = rows[rows[:, 0] == 1]
    again = [pooled(own[rng.integers(len(own), size=len(own))], binary, True) for _ in range(100)]
    widths = figures(answer, "high", "b") - figures(answer, "low", "b")
    assert widths == pytest.approx(3.92 * np.std(again, axis=0), rel=0.25)
    assert answer.people["analysed"] == 1500


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("binary", [False, True])
def test_noisy_intervals_hold_the_populations_figures(binary, weights):
    truth, held = pooled(drawn(binary, 100_000, seed=99), binary), []
    for seed in range(10):
        answer = validated(
            drawn(binary, 20_000 if weights else 5000, seed),
            *columns_for(binary),
            RHO,
            seed,
            weights=weights,
        )
        low, high = figures(answer, "low"), figures(answer, "high")
        assert (high - low)[:-1].max() < 0.35 and (high - low)[-1] < 1.2
        held.append((low <= truth) & (truth <= high))
    assert np.mean(held) > 0.85


@pytest.mark.parametrize("rho", [0, RHO])
def test_a_reversed_score_comes_out_below_a_half(rho):
    rows = drawn(True)
    rows[:, 2] = 1 - rows[:, 2]
    area, *_, slope = figures(validated(rows, RISK, EVENT, rho), "high")
    assert area < 0.35 and slope < 0


@pytest.mark.parametrize("outcome", [EVENT, Column("y", (), 0, 1)], ids=["levels", "number"])
def test_points_have_an_auc_and_no_other_measure(outcome):
    rows = drawn(True)
    rows[:, 2] = np.rint(12 * rows[:, 2])
    answer = validated(rows, POINTS, outcome)
    assert answer.rows[0]["estimate"] == pytest.approx(roc_auc_score(rows[:, 3], rows[:, 2]))
    assert all(row["estimate"] is None and "probability" in row["note"] for row in answer.rows[1:])


@pytest.mark.parametrize("rho", [0, RHO])
def test_points_that_fill_little_of_their_range_are_not_taken_as_tied(rho):
    rows = drawn(True, 10_000)
    rows[:, 2] += 500
    area = figures(validated(rows, Column("s", (), 0, 1000, declared=True), EVENT, rho))[0]
    assert area == pytest.approx(roc_auc_score(rows[:, 3], rows[:, 2]), abs=0.015 if rho else 1e-4)


def test_without_noise_a_group_with_few_events_is_hidden_with_another():
    rows = drawn(True, 600)
    rows[rows[:, 0] == 0, 3] = np.arange(np.sum(rows[:, 0] == 0)) < 3
    answer = validated(rows, RISK, EVENT, by="g")
    hidden = {row["group"] for row in answer.rows if row["estimate"] is None}
    assert "a" in hidden and len(hidden) == 2 and None not in hidden
    assert not hidden & {row["group"] for row in answer.details["calibration"]}


@pytest.mark.parametrize("count", [0, 1, 20])
@pytest.mark.parametrize("rho", [0, RHO])
@pytest.mark.parametrize("binary", [False, True])
def test_too_few_people_give_a_reason_and_no_figure(binary, rho, count):
    answer = validated(drawn(binary, count), *columns_for(binary), rho, by="g")
    if rho or count < 5:
        assert all(row["estimate"] is None and row["note"] for row in answer.rows)
    assert len(answer.rows) == (16 if binary else 12)
