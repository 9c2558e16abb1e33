"""The measures of a table of counts: a row for each outcome, and a column for each prediction."""

import numpy as np

from fedss.arrays import Matrix, Vector

MEASURES = {  # and what each can be
    "auc": (0.0, 1.0),
    "brier": (0.0, 1.0),
    "observed_over_expected": (0.0, np.inf),
    "slope": (-np.inf, np.inf),
}
NEWTON_STEPS, HALVINGS = 50, 40
FARTHEST = 30  # logit
OUTCOMES = np.array([[0.0], [1.0]])


def expit(logits: Matrix) -> Matrix:
    probabilities: Matrix = 1 / (1 + np.exp(-logits.clip(-FARTHEST, FARTHEST)))
    return probabilities


def logit(probabilities: Matrix) -> Matrix:
    return np.log(probabilities / (1 - probabilities))


def levels(logits: Matrix, people: Vector, events: float) -> Vector:
    """What to add to each row of logits, for these people to expect so many events."""
    shifts, step = np.zeros(len(logits)), np.abs(logits).max() + FARTHEST
    for _ in range(HALVINGS):
        step /= 2
        shifts += step * np.sign(events - expit(logits + shifts[:, None]) @ people)
    return shifts


def measures(table: Matrix, predicted: Vector) -> tuple[Vector, Matrix]:
    """Each of MEASURES, or NaN; and its influence, which is its derivative in each count."""
    with np.errstate(all="ignore"):
        found = (
            _auc(table),
            _brier(table, predicted),
            _ratio(table, predicted),
            _slope(table, predicted),
        )
    influences = np.nan_to_num([influence for _, influence in found], posinf=0, neginf=0)
    return np.array([value for value, _ in found]), influences


def _auc(table: Matrix) -> tuple[float, Matrix]:
    """Ties count a half. The influences are DeLong's placement values."""
    totals = table.sum(axis=1, keepdims=True)
    below = (table.cumsum(axis=1) - table / 2) / totals
    area = table[1] @ below[0] / totals[1, 0]
    return area, (np.array([1 - below[1], below[0]]) - area) / totals


def _brier(table: Matrix, predicted: Vector) -> tuple[float, Matrix]:
    errors = (OUTCOMES - predicted) ** 2
    mean = np.sum(table * errors) / table.sum()
    return mean, (errors - mean) / table.sum()


def _ratio(table: Matrix, predicted: Vector) -> tuple[float, Matrix]:
    expected = table.sum(axis=0) @ predicted
    ratio = table[1].sum() / expected
    return ratio, (OUTCOMES - ratio * predicted) / expected


def _slope(table: Matrix, predicted: Vector) -> tuple[float, Matrix]:
    """Of the logistic regression of the outcome on the prediction's logit."""
    people, logits = table.sum(axis=0), logit(predicted)
    design = np.array([np.ones(len(logits)), logits - people @ logits / people.sum()])
    point = np.array([logit(table[1].sum() / people.sum()), 0])
    for _ in range(NEWTON_STEPS):
        fitted = expit(point @ design)
        curvature = design * (people * fitted * (1 - fitted)) @ design.T
        if not (curvature[0, 0] > 0 and np.linalg.det(curvature) > 1e-9 * curvature[0, 0] ** 2):
            break
        directions = np.linalg.solve(curvature, design)
        step = directions @ (table[1] - people * fitted)
        if np.abs(step).max() < 1e-9:
            return point[1], (OUTCOMES - fitted) * directions[1]
        point += step / max(1, np.abs(step).max())
    return np.nan, np.zeros(table.shape)
