"""The command's whole model: effects, the kernel's fit to what they leave, and its accuracy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from fedss.arrays import Vector
from fedss.pairwise.checks import ConvergenceError
from fedss.pairwise.effects import Effects, effects_with_features, fit_effects
from fedss.pairwise.gram import Identity
from fedss.pairwise.kronecker import KroneckerFit
from fedss.pairwise.labels import PairList, as_list
from fedss.pairwise.options import PairwiseSettings
from fedss.pairwise.problem import KernelFit, Problem
from fedss.pairwise.ranking import ScoreFit
from fedss.pairwise.report import GAIN
from fedss.pairwise.validation import CrossValidation, Learner, TooFewLabels, Validation
from fedss.progress import Progress

MAX_IDS = 10_000  # of a side with no table, in a kernel's fit: its Gram matrix is then 0.8 GB

Fitter = Callable[[PairList], Effects]


@dataclass(frozen=True)
class Trained:
    effects: Effects | None
    kernel: KernelFit | None
    held_out: Validation | None
    baseline: Validation | None  # of effects by id alone


def train(problem: Problem, settings: PairwiseSettings, progress: Progress) -> Trained:
    pairs, sign, (left, right) = as_list(problem.labels), problem.sign, problem.grams
    by_id = partial(fit_effects, shape=(len(left), len(right)), sign=sign)
    by_features = partial(effects_with_features, grams=problem.grams, sign=sign)

    def held_out(fitter: Fitter) -> Validation | None:
        alone = partial(_effects_alone, fitter)
        return _measured(lambda: CrossValidation(alone, pairs, settings.case, sign).at(0), progress)

    def effects_alone() -> tuple[Fitter, Validation | None]:
        """One odd object can make features seem to predict the others' effects."""
        found = held_out(by_features)
        if found and baseline and baseline.mse < (1 - GAIN) * found.mse:
            return by_id, baseline
        return by_features, found

    baseline = held_out(by_id)
    ids = [len(gram) for gram in problem.grams if isinstance(gram, Identity)]
    if len(ids) == 2 and settings.penalty:  # a swapped pair has the same effects again
        given = partial(by_id, ridge=settings.penalty * len(pairs) * (1 + abs(sign)))
        return Trained(given(pairs), None, held_out(given), baseline)
    if len(ids) == 2:
        return Trained(by_id(pairs), None, baseline, baseline)
    if ids and ids[0] > MAX_IDS:
        progress(f"A side with no table has over {MAX_IDS:,} ids, so effects alone are fitted.")
        fitter, alone = effects_alone()
        return Trained(fitter(pairs), None, alone, baseline)
    if settings.penalty is None:
        progress("Choosing the penalty. --penalty skips that.")
    if not settings.effects:
        kernel = _kernel_fit(problem, settings)
        kernel.fit(settings.penalty, settings.case, settings.tolerance)
        found = _measured(partial(kernel.validate, settings.case), progress)
        if settings.effects is False or not _needs_effects(found, baseline):
            return Trained(None, kernel, found, baseline)
        progress("The kernel alone loses to row and column effects, so they are added.")
    fitter, alone = effects_alone()
    effects = fitter(pairs)
    kernel, found = _on_residuals(problem, settings, effects, fitter, progress)
    if settings.penalty is None and alone and found and not found.beats(alone):
        return Trained(effects, None, alone, baseline)
    return Trained(fitter(pairs.less(kernel.fitted(pairs))), kernel, found, baseline)


def _needs_effects(kernel: Validation | None, effects: Validation | None) -> bool:
    """Whether effects alone predict better than both the kernel alone and the labels' mean."""
    if not (kernel and effects):
        return False
    return effects.mse < (1 - GAIN) * min(kernel.mse, effects.variance)


def _kernel_fit(problem: Problem, settings: PairwiseSettings) -> KernelFit:
    if settings.method == "scores":
        return ScoreFit(problem)
    return KroneckerFit(problem, settings.center)


def _on_residuals(
    problem: Problem,
    settings: PairwiseSettings,
    effects: Effects,
    fitter: Fitter,
    progress: Progress,
) -> tuple[KernelFit, Validation | None]:
    """The kernel's fit to what the effects leave, and the whole model's held-out predictions."""
    pairs, labels = as_list(problem.labels), problem.labels
    rest, listed = pairs.less(effects.at(pairs)), isinstance(labels, PairList)
    matrix_or_list = rest if isinstance(labels, PairList) else rest.values.reshape(labels.shape)
    kernel = _kernel_fit(replace(problem, labels=matrix_or_list), settings)
    learner = partial(_backfitted, fitter, kernel.fold)
    folds = cache(partial(CrossValidation, learner, pairs, settings.case, problem.sign))
    # A complete matrix has shortcuts, which are far quicker. They choose, but do not report,
    # since each label had its small share in the effects that were taken off.
    searched = folds() if listed and settings.penalty is None else None
    kernel.fit(settings.penalty, settings.case, settings.tolerance, searched)
    return kernel, _measured(lambda: folds().at(kernel.ridge), progress)


def _effects_alone(fitter: Fitter, train: PairList, test: PairList) -> Callable[[float], Vector]:
    return lambda _: fitter(train).at(test)


def _backfitted(
    fitter: Fitter, kernel: Learner, train: PairList, test: PairList
) -> Callable[[float], Vector]:
    """Effects, then the kernel on what they leave, then effects anew on what the kernel leaves."""
    predict = kernel(train.less(fitter(train).at(train)), train.joined(test))

    def at(ridge: float) -> Vector:
        seen, unseen = np.split(predict(ridge), [len(train)])
        return unseen + fitter(train.less(seen)).at(test)

    return at


def _measured(validate: Callable[[], Validation], progress: Progress) -> Validation | None:
    try:
        return validate()
    except TooFewLabels:
        return None
    except ConvergenceError:
        progress("A fold did not converge, so accuracy is not measured. Try a larger penalty.")
        return None
