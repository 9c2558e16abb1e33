"""The rounds that fit: Newton's method on the totals d(c), knowing their noise."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fedss.analyses.accuracy.census import Census
from fedss.analyses.prediction.basis import Basis
from fedss.analyses.prediction.curvature import pooled
from fedss.analyses.prediction.model import LINKS, linked
from fedss.analyses.prediction.posterior import Evidence, Posterior, posterior
from fedss.analyses.prediction.problem import Problem
from fedss.analyses.prediction.residuals import Huber, design_effect
from fedss.analyses.seam import Readings, Request
from fedss.arrays import Matrix, Vector
from fedss.formulas import building
from fedss.formulas.building import ONE, apply
from fedss.queries.statistics import Products

LOSS_SHARE = 0.05  # of a round's budget, to follow the residuals' size
EASING = 0.25  # of the damping in a round; its inverse is the most that it rises
OVERSHOOT = 1.5  # a step overshot if d fell by this many times what was expected
EXACT_ROOM = 2  # without noise, bounds are this much wider than they need be
EXACT_PASSES = 3  # without noise: of the step and the loss after it, in turn
STEEPENING = 1.05  # a step ends where the link's mean slope along it has grown this much
LONGEST_STEP = 1.5  # in logits, as a root mean square
PLAUSIBLE = 2.0  # the variance of logits at an AUC of 0.82. Noise on few events suggests far more.
LEAST_SLOPE = 1e-4  # of the logistic function, so that the curvature stays invertible


class Total(NamedTuple):
    point: Vector
    gradient: Vector  # d there, for one unit of weight
    noise: float


@dataclass(frozen=True, eq=False)
class FitState:
    basis: Basis
    point: Vector  # the coefficients to ask at next
    huber: Huber
    reach: float  # a row with longer features than this is weighted down to it
    totals: tuple[Total, ...] = ()
    damping: float = 0  # of the spectrum's sum: a step trusts no smaller eigenvalue
    log_bayes_factor: float = 0  # for any signal, smoothed: a noisy curvature makes it jump
    bend: float = math.inf  # how far d was expected to fall along the last step


class Step(NamedTuple):
    state: FitState
    posterior: Posterior
    gain: float  # the step's fall in loss, as a share of what is at stake
    noise_loss: float  # likewise
    optimism: float  # the covariance of score and outcome that comes from fitting to these people


def slopes(link: str, scores: Vector) -> Vector:
    mean = LINKS[link](scores)
    return mean * (1 - mean) + LEAST_SLOPE if link == "logistic" else np.ones(len(scores))


@dataclass(frozen=True, eq=False)
class Fitting:
    problem: Problem
    census: Census
    reference: Matrix
    state: FitState

    @cached_property
    def rows(self) -> Matrix:
        return self.state.basis.rows(self.problem, self.reference)

    def requests(self, share: float) -> list[Request]:
        """m × d(c). At c = 0 that is the thesis's summary statistic (Wang 2021, equation 3.1)."""
        problem, state, census = self.problem, self.state, self.census
        phi = building.features(len(state.point))
        # Sites round coefficients relative to the largest, so the intercept travels apart.
        mean = linked(problem.link, phi @ np.append(0, state.point[1:]) + state.point[0])
        weight, term = problem.weight(census.unit), state.huber.term(problem.y - mean)
        largest = apply("max", mean, 1 - mean) if self._evened else ONE
        kept = weight * (state.reach / apply("max", phi.length() * largest, state.reach))
        sizes = {"loss": term} if problem.link == "identity" or not census.uniform else {}
        sizes |= {} if census.uniform else {"meat": (weight * term).person_sum()}
        room = 1 if census.noise else EXACT_ROOM**2
        requests = [
            Request(name, Products(weight * term, size), room, LOSS_SHARE * share)
            for name, size in sizes.items()
        ]
        # Midway from the usual weight to the heaviest, who is clipped only for a large term.
        usual = min(census.square / max(census.people, census.mass), 1) ** (1 / 4)
        bound = state.reach * (usual if census.noise else room)
        share -= LOSS_SHARE * share * len(sizes)
        requests.append(Request("d", Products(kept * term, phi), bound, share))
        if census.noise:
            return requests
        slope = mean * (1 - mean) + LEAST_SLOPE if problem.link == "logistic" else ONE
        curvature = Products(kept * slope * phi, phi)
        return [*requests, Request("curvature", curvature, room * state.reach**2, 0)]

    def stepped(self, readings: Readings) -> Step:
        state, mass, linear = self.state, self.census.mass, self.problem.link == "identity"
        huber = state.huber
        if linear and "loss" in readings:
            huber = huber.measured(readings["loss"], mass)
        sums, noise = readings["d"]
        total = Total(state.point, sums[0] * huber.clip / mass, noise * huber.clip / mass)
        if noise:
            state = replace(state, damping=_damping(state, total), totals=(*state.totals, total))
            seen = self._guessed(replace(state, huber=huber))
        else:
            seen = Evidence(
                state.point, total.gradient, _positive(readings["curvature"].sums / mass), 1, 0
            )
        # So far, `sampling` is a row's mean weight.
        kept, sampling = seen.sampling, design_effect(self.census, readings) / mass
        dispersion = huber.loss / huber.within
        for _ in range(EXACT_PASSES if linear and not noise else 1):
            seen = replace(seen, sampling=kept * sampling * dispersion)
            found = posterior(seen, state.basis, PLAUSIBLE if self._evened else math.inf)
            step = found.mean - state.point
            gain = float(step @ seen.curvature @ step)
            if linear and not noise:
                dispersion = max(
                    huber.loss - 2 * float(seen.gradient @ step) + gain, 1e-9 * huber.loss
                )
        length = self._length(step, gain / dispersion)
        point = state.point + step * length
        explained = float(point[1:] @ seen.curvature[1:, 1:] @ point[1:])
        stake = max(min(dispersion * kept, 2 * explained), 1e-9 * dispersion)
        if linear:
            huber = huber.following(state.huber) if noise else replace(huber, loss=dispersion)
        state = replace(state, point=point, huber=huber, bend=gain * length**2)
        earlier = state.log_bayes_factor if len(state.totals) > 1 else found.log_bayes_factor
        state = replace(state, log_bayes_factor=(earlier + found.log_bayes_factor) / 2)
        optimism = found.effective_df * sampling * dispersion
        return Step(state, found, gain / stake, found.noise_loss / stake, optimism)

    @property
    def _evened(self) -> bool:
        """Whether rows are weighted so that neither outcome is clipped, which would bias them."""
        return self.problem.link == "logistic" and self.census.noise > 0

    def _guessed(self, state: FitState) -> Evidence:
        """From the totals and the reference rows. Its `sampling` is the mean weight of a row."""
        rows, link = self.rows, self.problem.link
        points, gradients, noises = map(np.array, zip(*state.totals, strict=True))
        then = LINKS[link](points @ rows.T)
        largest = np.maximum(then, 1 - then) if self._evened else np.ones(then.shape)
        kept = state.reach / np.maximum(np.linalg.norm(rows, axis=1) * largest, state.reach)
        share = state.huber.within / len(rows)
        carried = gradients - ((then[-1] - then) * kept * share) @ rows
        weights = kept[-1] * slopes(link, rows @ state.point) * share
        guess = (rows.T * weights) @ rows + 1e-9 * np.eye(len(state.point))
        gradient, privacy, curvature = pooled(guess, state.point - points, carried, noises)
        damping = state.damping * state.basis.eigenvalues.sum() * guess[0, 0]
        curvature = curvature + np.diag(np.append(0, damping * state.basis.scales**2))
        return Evidence(
            state.point, gradient, curvature, weights @ kept[-1] / weights.sum(), privacy
        )

    def _length(self, step: Vector, explained: float) -> float:
        """Newton's step overshoots where the curvature is guessed too low, or the link steepens."""
        if self.problem.link == "identity":  # no step can explain more than is left
            return 1 / max(explained, 1) if self.census.noise else 1
        scores, moves = self.rows @ self.state.point, self.rows @ step
        longest = min(1, LONGEST_STEP / max(float(np.sqrt(np.mean(moves**2))), 1e-9))
        lengths = longest * np.linspace(0.05, 1, 20)
        rise = LINKS["logistic"](scores + lengths[:, None] * moves) - LINKS["logistic"](scores)
        short = rise @ moves <= slopes("logistic", scores) @ moves**2 * STEEPENING
        return float(lengths[short].max(initial=lengths[0]))


def _positive(curvature: Matrix) -> Matrix:
    """Rounding may leave a measured curvature not quite positive definite."""
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    positive: Matrix = (vectors * np.maximum(np.abs(values), 1e-9)) @ vectors.T
    return positive


def _damping(state: FitState, total: Total) -> float:
    """Levenberg and Marquardt's rule: more after a step that overshot, and less after any other."""
    if not state.totals:
        return state.damping
    last = state.totals[-1]
    step = total.point - last.point
    doubt = math.hypot(last.noise, total.noise) * float(np.linalg.norm(step))
    ratio = (float(step @ (last.gradient - total.gradient)) - doubt) / (state.bend + 1e-300)
    return state.damping * (min(ratio, 1 / EASING) if ratio > OVERSHOOT else EASING)
