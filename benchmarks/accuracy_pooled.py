"""The baselines: models fitted by scikit-learn on the pooled rows, with no privacy.

Rows are as a study holds them, with the outcome last.
"""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score


def score(columns, rows, predictions):
    """AUC for an outcome with two levels, otherwise R²."""
    return (roc_auc_score if columns[-1].levels else r2_score)(rows[:, -1], predictions)


def share(columns, found, pooled):
    chance = 0.5 if columns[-1].levels else 0
    return (found - chance) / (pooled - chance)


def pooled_scores(columns, rows, test, *, boosting=False):
    """They have every advantage: the centres are private rows, and the test rows pick a penalty."""
    binary = bool(columns[-1].levels)

    def best(models, points, test_points):
        fitted = (model.fit(points, rows[:, -1]) for model in models)
        predict = "decision_function" if binary else "predict"
        return max(score(columns, test, getattr(model, predict)(test_points)) for model in fitted)

    def penalised(*penalties):
        if binary:
            return [LogisticRegression(C=1 / p, solver="newton-cholesky") for p in penalties]
        return [Ridge(penalty) for penalty in (*penalties, 1e-3)]

    points = [encoded(columns, rows, some) for some in (rows, test)]
    capped = [some.clip(-5, 5) for some in points]
    gamma, count = 1 / (4 * capped[0].var(axis=0).sum()), min(300, len(rows))
    basis = Nystroem(gamma=gamma, n_components=count, random_state=0).fit(capped[0])
    scores = {
        "linear": best(penalised(1, 100), *points),
        "kernel": best(penalised(0.03, 0.3, 3), *map(basis.transform, capped)),
    }
    if boosting:
        kind = HistGradientBoostingClassifier if binary else HistGradientBoostingRegressor
        scores["boosting"] = best([kind(early_stopping=True, random_state=0)], *points)
    return scores


def encoded(columns, known_rows, rows):
    parts = []
    for column, known, cells in zip(columns[:-1], known_rows.T, rows.T, strict=False):
        if column.levels:
            parts += [cells == level for level in range(len(column.levels))]
        else:
            filled = np.where(np.isnan(cells), np.nanmedian(known), cells)
            parts.append((filled - np.nanmean(known)) / (np.nanstd(known) or 1))
    return np.column_stack(parts).astype(float)
