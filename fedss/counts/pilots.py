"""An earlier fit as the prior of a design: one of `fedss counts fit`, or a study's regression."""

import json
import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fedss.counts.groups import check_groups
from fedss.counts.model import from_message
from fedss.counts.priors import Prior, point_prior
from fedss.errors import InputError
from fedss.models import reading_model
from fedss.tables.spelling import listed
from fedss.v1.model_pb2 import Model


class Pilot(NamedTuple):
    """A study's answer keeps it under "pilot", in the JSON of its model."""

    family: str
    points: Any  # the rows mu, p_zero and share, from `pilot_points`
    alpha: float
    groups: tuple[int, ...] | None  # unless its answers were finer than any one scheme
    lowest: int
    fits_poorly: bool

    @property
    def prior(self) -> Prior:
        mu, p_zero, weights = self.points
        return point_prior(mu, weights, p_zero if self.family == "zip" else None, self.alpha)


def pilot_in(model: Model, question: str | None) -> Pilot:
    if model.HasField("study"):
        return _answered(model, question)
    if not model.HasField("counts"):
        raise InputError(
            "The pilot is another kind of model. Give one from `fedss counts fit`, or a study's."
        )
    if question is not None:
        raise InputError("Only a study's model has questions. Leave out --question.")
    result = from_message(model.counts)
    family, groups = result.equation.family, None if result.finer_answers else result.groups
    alpha = math.exp(result.equation.second[0].estimate) if family == "negbin" else 0.0
    return Pilot(family, result.pilot, alpha, groups, result.groups[0], result.fits_poorly)


def _answered(model: Model, question: str | None) -> Pilot:
    able = {}
    for answer in model.study.answers:
        with suppress(ValueError, LookupError, TypeError, RecursionError):  # another kind's model
            able[answer.question.name] = json.loads(answer.model)["pilot"]
    if not able:
        raise InputError(
            "No answer in this study can be a pilot. It takes a regression of grouped counts, or "
            "with --family zip or negbin, whose intercepts have estimates."
        )
    if question not in able and (question is not None or len(able) > 1):
        cause = f'No answer named "{question}" is a pilot' if question else "Several are pilots"
        raise InputError(f"{cause}. Give --question with one of {listed(able)}.")
    with reading_model():
        return _checked(able[question or next(iter(able))])


def _checked(content: Any) -> Pilot:
    with suppress(ValueError, TypeError, OverflowError):
        pilot = Pilot(**content)
        points = np.array(pilot.points, float).reshape(3, -1)
        groups = None if pilot.groups is None else check_groups(pilot.groups, "its groups")
        if 0 <= pilot.alpha < math.exp(50):
            return pilot._replace(points=points, groups=groups)
    raise InputError("its pilot is not valid")
