"""A fitted regression as a model: what `fedss predict` and `ask validation` use."""

import json
from collections.abc import Callable

import numpy as np

from fedss.analyses.answers import Answer
from fedss.analyses.regression.cox.likelihood import Cox
from fedss.analyses.regression.families import FAMILIES, formula_in
from fedss.analyses.regression.fit import Fit
from fedss.analyses.regression.frame import Frame
from fedss.analyses.regression.survey import predicting as survey
from fedss.analyses.stored import Predictor
from fedss.errors import InputError
from fedss.formulas.building import ONE, Expression, columns, columns_of, constant, evaluate
from fedss.study.terms import Terms

FORMAT_VERSION = 1


def model_of(frame: Frame, fit: Fit) -> bytes:
    """Nothing, if no row could be predicted. A term with no estimate stays out of it."""
    size, likelihood = frame.design.width, frame.likelihood
    known = np.array([not reason for reason in fit.reasons[:size]])
    everyone = frame.rows.round(9).all(axis=0)
    reported = any(extra.part for extra in likelihood.extras)
    if reported or likelihood.mean(ONE) is None or (everyone & ~known).any():
        return b""
    beta = (frame.to_reported @ fit.theta)[:size]
    content = {
        "format": FORMAT_VERSION,
        "family": likelihood.family,
        "coefficients": [x if own else None for x, own in zip(beta.tolist(), known, strict=True)],
        "centre": frame.centre.tolist(),
        "scale": frame.scale.tolist(),
        "knots": {name: knots.tolist() for name, knots in frame.knots.items()},
    }
    return json.dumps(content).encode()


def predictor(answer: Answer, terms: Terms) -> Predictor:
    if _is_survey(answer):
        formula = formula_in(terms, answer.question.formula, sites=answer.sites)
        return survey.predictor(answer, formula, len(terms.columns))
    places = sorted(columns_of(_mean(answer, terms, columns)))
    mean = _mean(answer, terms, lambda at: columns(places.index(at)) if at in places else ONE)
    return places, lambda values: evaluate([mean], values)[0][:, 0]


def prediction(
    answer: Answer, terms: Terms, column: Callable[[int], Expression]
) -> tuple[str, Expression]:
    """The outcome and its fitted mean. `column` stands for each column that the model reads."""
    if _is_survey(answer):
        raise InputError("a model of ordered answers or grouped counts cannot be validated")
    places = predictor(answer, terms)[0]
    mean = _mean(answer, terms, lambda at: column(at) if at in places else ONE)
    if (formula := formula_in(terms, answer.question.formula)).is_survival:
        raise InputError("a Cox model predicts no outcome, so it cannot be validated")
    return formula.outcome.strip("`"), mean


def _is_survey(answer: Answer) -> bool:
    return bool({"levels", "groups"} & answer.details.keys())


def _mean(answer: Answer, terms: Terms, column: Callable[[int], Expression]) -> Expression:
    """It is missing for a row that needs a term with no estimate."""
    formula = formula_in(terms, answer.question.formula, column, answer.sites)
    formula = formula.without_intercept() if formula.is_survival else formula
    try:
        content = json.loads(answer.model)
        if content["format"] != FORMAT_VERSION:
            raise InputError("its regression is from a newer fedss")
        beta, centre, scale = (
            np.array(content[key], float).reshape(len(formula.products))
            for key in ("coefficients", "centre", "scale")
        )
        design = formula.design({name: np.array(x, float) for name, x in content["knots"].items()})
        mean_of = Cox.mean if formula.is_survival else FAMILIES[content["family"]](formula).mean
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise InputError("its regression cannot be read") from None
    lost, beta = np.flatnonzero(np.isnan(beta)), np.nan_to_num(beta)
    eta = ((design - centre) / scale) @ (beta * scale) + float(beta @ centre)
    eta += formula.offset or constant(0)
    mean = mean_of(eta.only_if(design.take(lost).length().equals(0)) if len(lost) else eta)
    if mean is None:
        raise InputError("its regression does not predict")
    return mean
