"""What a prediction says of itself is right, and gives no small count away."""

import numpy as np
import pytest

from benchmarks.accuracy_pooled import score
from benchmarks.accuracy_tables import answer_of, clinic, events, predictions, risk, with_error
from fedss.analyses.prediction.model import SummaryModel
from fedss.errors import InputError
from fedss.study.epsilon import rho_for

NUMERIC = clinic(with_error(risk, 1), (-10, 15), people=3000)
BINARY = clinic(events(risk), people=3000)


def table_one(answer):
    rows = answer.details["table"]["rows"]
    return {(row["column"], row["level"], row["measure"]): row["estimate"] for row in rows}


def test_table_one_is_of_the_rows_with_an_outcome_and_is_exact_without_noise():
    table = NUMERIC(0)
    table.rows[:400, 0] = table.rows[-100:, -1] = np.nan
    answer, rows = answer_of(table, 0), table.rows[:-100]
    found = table_one(answer)
    assert answer.people == {"analysed": 2900, "missing": 100}
    assert found["x0", None, "missing"] == pytest.approx(400)
    assert found["x0", None, "mean"] == pytest.approx(np.nanmean(rows[:, 0]), rel=1e-4)
    assert found["y", None, "sd"] == pytest.approx(rows[:, -1].std(ddof=1), rel=1e-3)
    assert found["x1", "b", "count"] == pytest.approx(rows[:, 1].sum())


@pytest.mark.parametrize("family", [NUMERIC, BINARY], ids=["numeric", "binary"])
def test_intervals_hold_the_score_among_new_people(family):
    covered, widths = [], []
    for seed in range(10):
        answer = answer_of(table := family(seed), rho_for(1), seed)
        row, truth = answer.rows[0], score(table.columns, table.test, predictions(table, answer))
        widths.append(row["high"] - row["low"])
        covered.append(row["low"] <= truth <= row["high"])
    assert sum(covered) >= 8 and np.median(widths) < 0.35


def test_accuracy_and_calibration_without_noise_match_new_people():
    answer = answer_of(table := BINARY(0), 0)
    predicted, (area, brier, *_) = predictions(table, answer), answer.rows
    assert brier["estimate"] == pytest.approx(
        np.mean((table.test[:, -1] - predicted) ** 2), abs=0.01
    )
    assert area["estimate"] == pytest.approx(score(table.columns, table.test, predicted), abs=0.02)
    bins = answer.details["calibration"]
    assert sum(one["share"] * one["observed"] for one in bins) == pytest.approx(
        table.rows[:, -1].mean()
    )


def test_the_answer_holds_no_private_row_and_no_rare_count():
    table = BINARY(0)
    table.rows[:, -1] = np.arange(3000) < 2
    answer = answer_of(table, 0)
    assert answer.people["events"] is table_one(answer)["y", "yes", "count"] is None
    assert all(row["estimate"] is None for row in answer.rows)
    assert answer.details["calibration"] == []
    reference = SummaryModel.parse(answer.model).findings.reference
    assert not np.isin(reference[:, 0], table.rows[:, 0]).any()


def test_findings_that_do_not_fit_their_model_are_refused():
    message = SummaryModel.parse(answer_of(NUMERIC(0), 0, rounds=1).model).to_message()
    message.findings.reference.columns += 1
    with pytest.raises(InputError, match="findings"):
        SummaryModel.from_message(message)
