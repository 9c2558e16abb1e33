"""The baseline: a kernel model fitted by scikit-learn on the pooled rows, with no privacy."""

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score


def score(table, predictions):
    """AUC for an outcome with two levels, otherwise R²."""
    measure = roc_auc_score if table.schema.outcome.levels else r2_score
    return measure(table.test_outcome, predictions)


def share(table, found, pooled):
    chance = 0.5 if table.schema.outcome.levels else 0
    return (found - chance) / (pooled - chance)


def pooled_score(table):
    """It has every advantage: its centres are private rows, and the test rows pick its penalty."""
    points, test_points = (_points(table, values) for values in (table.values, table.test_values))
    gamma = 1 / (4 * points.var(axis=0).sum())
    basis = Nystroem(gamma=gamma, n_components=min(300, len(points)), random_state=0).fit(points)
    features, test_features = basis.transform(points), basis.transform(test_points)
    if table.schema.outcome.levels:
        models = [LogisticRegression(C=c, solver="newton-cholesky") for c in (0.3, 1, 3, 10, 30)]
        fitted = (model.fit(features, table.outcome) for model in models)
        return max(score(table, model.decision_function(test_features)) for model in fitted)
    fitted = (Ridge(penalty).fit(features, table.outcome) for penalty in np.logspace(-4, 2, 7))
    return max(score(table, model.predict(test_features)) for model in fitted)


def _points(table, values):
    parts = []
    for column, known, cells in zip(table.schema.predictors, table.values.T, values.T, strict=True):
        if column.levels:
            parts += [cells == level for level in range(len(column.levels))]
        else:
            filled = np.where(np.isnan(cells), np.nanmedian(known), cells)
            parts.append(((filled - np.nanmean(known)) / (np.nanstd(known) or 1)).clip(-5, 5))
    return np.column_stack(parts).astype(float)
