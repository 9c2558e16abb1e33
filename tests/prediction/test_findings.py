"""Table 1 and the accuracy estimates are right, and give no small count away."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.accuracy_pooled import score
from benchmarks.accuracy_tables import clinic, events, fit, risk, with_error
from fedss.analyses.prediction.disclosure import disclosed
from fedss.analyses.prediction.findings import ColumnSummary, Figure
from fedss.analyses.prediction.model import SummaryModel
from fedss.errors import InputError
from fedss.privacy.accounting import rho_for
from fedss.tables.schema import Column

NUMERIC = clinic(with_error(risk, 1), (-10, 15), people=3000)
BINARY = clinic(events(risk), people=3000)


def stored(model):
    return SummaryModel.from_message(model.to_message())


def figures(table, findings):
    """Each figure of Table 1, with its true value."""
    yield findings.people, len(table.outcome)
    yield findings.outcome.mean, table.outcome.mean()
    for summary, cells in zip(findings.columns, table.values.T, strict=True):
        yield summary.missing, np.isnan(cells).sum()
        yield from ((figure, np.sum(cells == at)) for at, figure in enumerate(summary.levels))
        if not summary.levels:
            yield from [(summary.mean, np.nanmean(cells)), (summary.sd, np.nanstd(cells))]


def test_table_one_is_exact_without_noise():
    table = NUMERIC(0)
    table.values[:400, 0] = table.values[:30, 5] = np.nan
    findings = stored(fit(table, 0)).findings
    for figure, truth in figures(table, findings):
        assert figure.value == pytest.approx(truth, rel=1e-4)
        assert figure.margin == 0
    assert findings.columns[0].mean.public == pytest.approx(table.public[:, 0].mean())
    assert findings.columns[1].levels[1].public == table.public[:, 1].sum()
    assert (findings.people.public, findings.sites, findings.rho) == (500, 3, 0)


@pytest.mark.parametrize("family", [NUMERIC, BINARY], ids=["numeric", "binary"])
def test_margins_and_intervals_hold_the_truth(family):
    within, covered = [], []
    for seed in range(12):
        table = family(seed)
        model = fit(table, rho_for(1), seed)
        within += [abs(f.value - truth) <= f.margin for f, truth in figures(table, model.findings)]
        estimate = model.findings.accuracy[-1]
        assert estimate.high - estimate.low < 0.3
        covered.append(
            estimate.low <= score(table, model.predict(table.test_values)) <= estimate.high
        )
    assert 0.9 < np.mean(within) < 0.995
    assert sum(covered) >= 10


def test_accuracy_and_calibration_without_noise_match_new_people():
    table = BINARY(0)
    model = stored(fit(table, 0))
    predicted, (brier, area) = model.predict(table.test_values), model.findings.accuracy
    assert brier.value == pytest.approx(np.mean((table.test_outcome - predicted) ** 2), abs=0.01)
    assert area.value == pytest.approx(score(table, predicted), abs=0.02)
    sizes = [part.people for part in model.findings.calibration]
    assert sum(sizes) == 3000
    rates = [part.observed for part in model.findings.calibration]
    assert np.average(rates, weights=sizes) == pytest.approx(table.outcome.mean(), abs=0.005)


def test_the_model_file_holds_no_private_row_and_no_rare_count():
    table = BINARY(0)
    table.values[table.values[:, 6] == 4, 6] = 3
    table.values[:3, 6], table.outcome[:] = 4, np.arange(3000) < 2
    findings = stored(fit(table, 0)).findings
    ward = findings.columns[6].levels
    assert [figure.hidden for figure in ward] == [False, False, False, True, True]
    assert np.isnan([ward[3].value, ward[4].value, findings.outcome.mean.value]).all()
    assert all(level.hidden for level in findings.outcome.levels)
    assert findings.calibration == ()
    assert not np.isin(findings.reference[:, 0], table.values[:, 0]).any()


@given(st.lists(st.integers(0, 9), min_size=3, max_size=7).filter(lambda cells: sum(cells) > 4))
def test_a_hidden_count_does_not_follow_from_the_others(counts):
    *levels, missing = (Figure(count) for count in counts)
    column = Column("c", tuple(map(str, range(len(levels)))))
    shown = disclosed(
        column, ColumnSummary("c", missing=missing, levels=tuple(levels)), sum(counts)
    )
    cells = [*shown.levels, shown.missing]
    assert not any(1 <= cell.value <= 4 for cell in cells)
    hidden = [count for count, cell in zip(counts, cells, strict=True) if cell.hidden]
    assert not hidden or (len(hidden) > 1 and sum(hidden) >= 5)
    assert bool(hidden) == any(1 <= count <= 4 for count in counts)


@pytest.mark.parametrize("codes", [(0, 1), (2, 1), (0, 10)])
@pytest.mark.parametrize("few", [1, 4, 5])
def test_a_mean_does_not_count_the_few_who_differ(codes, few):
    cells = np.where(np.arange(500) < few, codes[1], codes[0])
    summary = ColumnSummary("x", Figure(cells.mean()), Figure(cells.std()), Figure(0))
    shown = disclosed(Column("x", (), min(codes), max(codes)), summary, 500)
    assert shown.mean.hidden == shown.sd.hidden == (few < 5)


def test_findings_that_do_not_fit_their_model_are_refused():
    message = fit(NUMERIC(0), 0, rounds=1).to_message()
    del message.findings.columns[1].levels[0]
    with pytest.raises(InputError, match="findings"):
        SummaryModel.from_message(message)
