"""Cox's model as a Poisson likelihood in θ = (β, γ), where γ shapes the baseline hazard.

A row's score is ∫ (x, b(t)) dM(t), where b is the baseline's basis, and M is the row's events less
those expected. Once γ is eliminated, that is Cox's own, with each risk set's mean of x smoothed.
"""

import math
from functools import cached_property

import numpy as np

from fedss.analyses.regression.cox.baseline import Baseline
from fedss.analyses.regression.cox.spells import Spells
from fedss.analyses.regression.likelihood import Derivatives, Extra, Likelihood, Reference
from fedss.analyses.survival.lifetable import TINY
from fedss.arrays import Matrix, Vector
from fedss.formulas.building import Expression, apply, stack
from fedss.formulas.design import Formula

OUTLIVING = 30  # times the mean cumulative hazard: some 8 times the follow-up, at 4 times the risk
FRAILTY = 0.2  # the variance of what the terms miss of a hazard
FOLLOW_UPS = np.geomspace(1e-4, 1e4, 97)  # tried: the cumulative hazard by the end of follow-up
RISKS = (np.arange(64) + 0.5) / 64  # quantiles
NODES = 8  # times at which a guess of the curvature looks at who is left


class Cox(Likelihood):
    family, title, ratio = "cox", "Cox regression", "hazard ratio"
    tolerance = 3e-3  # the grid of times costs the standard errors as much

    def __init__(self, formula: Formula, spells: Spells, baseline: Baseline) -> None:
        self.event = spells.event
        super().__init__(formula, self.event)
        self.spells, self.baseline, self.size = spells, baseline, len(formula.products)
        self.extras = [Extra("baseline", level=not degree) for degree in baseline.degrees]
        self._levels = np.array([float(extra.level) for extra in self.extras])
        self._exit = 2 * spells.place(baseline.grid, spells.follow.time) + self.event
        self._entry = spells.place(baseline.grid, spells.entry) if spells.entry else None

    @property
    def levels(self) -> list[int]:
        """The places in θ of the strata's constants."""
        return [self.size + int(at) for at in np.flatnonzero(self._levels)]

    def start(self, reference: Reference) -> Vector:
        return np.append(np.zeros(self.size), -reference.log_exposure * self._levels)

    def largest_residual(self, reference: Reference) -> float:
        """The events expected of someone at high risk who outlives nearly everyone."""
        return max(-OUTLIVING * math.log1p(-reference.event_share), 1)

    def overdue(self, theta: Vector, reference: Reference, sizes: Vector) -> Vector:
        """Up to its event, a row's cumulative hazard is exponential (Cox and Snell, 1968); with a
        gamma frailty, Lomax. Censoring is taken as uniform, and gives the share of events."""
        risk = self._reference_risks(theta, reference)
        reaches = np.outer(FOLLOW_UPS, np.quantile(risk, RISKS) / np.median(risk))
        shares = np.mean(1 + np.expm1(-reaches) / reaches, axis=1)
        reach = reaches[np.argmin(np.abs(shares - reference.event_share))]
        uncensored = (1 - sizes[:, None] / reach).clip(0).mean(axis=1)
        return np.asarray((1 + FRAILTY * sizes) ** (-1 / FRAILTY) * uncensored)

    def guess(self, theta: Vector, reference: Reference) -> Matrix:
        """Rows at higher risk leave sooner, and censoring is taken to be alike for all."""
        x, (weights, basis) = reference.x, self._nodes
        risk = self._reference_risks(theta, reference)
        hazards = -np.log1p(-reference.event_share * (np.arange(NODES) + 0.5) / NODES)
        left = np.exp(-np.outer(risk / risk.mean(), hazards))
        rows = risk[:, None] * left / left.sum(axis=0)
        weights = weights * np.exp((basis @ theta[self.size :]).clip(-30, 30))
        own = (x.T * (rows @ weights.sum(axis=0))) @ x
        mixed = x.T @ rows @ np.einsum("sk,skj->kj", weights, basis)
        others = np.einsum("sk,ski,skj->ij", weights * rows.sum(axis=0), basis, basis)
        return np.asarray(reference.event_share * np.block([[own, mixed], [mixed.T, others]]))

    def derivatives(self, theta: Vector, x: Expression) -> Derivatives:
        """The curvature that a row sends has its mean b in place of b(t). See `completed`."""
        basis = self.baseline.basis
        risk, exposure = self._risk(theta, x), self._integral(theta, basis @ self._levels[:, None])
        integral, expected = self._integral(theta, basis), risk * exposure
        score = stack([x * (self.observed - expected), self._jump(basis) - risk * integral])
        row = stack([x, integral / exposure])
        return Derivatives(score, [(expected, row, row)])

    def completed(self, theta: Vector, curvature: Matrix) -> Matrix:
        """Σ ∫ b bᵀ dΛ, from its first row in each stratum, and the spread of b among the events."""
        whole, size = curvature.copy(), self.size
        for stratum in np.flatnonzero(self.baseline.terms):
            own = np.flatnonzero(self.baseline.members[stratum])
            basis, events = self.baseline.basis[stratum][:, own], self.baseline.events[stratum]
            moments = (basis.T * events) @ basis / events.sum()
            first = curvature[size + own[0], size + own]
            shift = np.outer(first - first[0] * moments[0], moments[0])
            whole[np.ix_(size + own, size + own)] = first[0] * moments + shift + shift.T
        return whole

    def expected(self, curvature: Matrix) -> float:
        """The weighted events that the model expects. At the estimate, they are those observed."""
        return float(curvature.diagonal()[self.levels].sum())

    def residuals(self, theta: Vector, x: Expression, functions: Matrix) -> Expression:
        """∫ f dM, for `functions` by stratum, cell and function."""
        return self._jump(functions) - self._risk(theta, x) * self._integral(theta, functions)

    @staticmethod
    def mean(eta: Expression) -> Expression:
        """The logarithm of the hazard, relative to that of someone for whom every term is 0."""
        return eta

    def _reference_risks(self, theta: Vector, reference: Reference) -> Vector:
        eta = reference.x @ theta[: self.size] + reference.offset
        return np.asarray(np.exp(eta.clip(-30, 30)))

    def _risk(self, theta: Vector, x: Expression) -> Expression:
        eta, offset = x @ theta[: self.size], self.formula.offset
        return apply("exp", eta + offset if offset else eta)

    def _jump(self, functions: Matrix) -> Expression:
        """Their value at a row's event, or 0 if it has none."""
        return self._at_exit(0 * functions, functions)

    def _integral(self, theta: Vector, functions: Matrix) -> Expression:
        """∫ f dΛ over a row's spell, with the baseline hazard."""
        baseline = self.baseline
        steps = functions * (baseline.hazards * baseline.factor(theta[self.size :]))[..., None]
        sums = steps.cumsum(axis=1)
        found = self._at_exit(sums, sums - steps * baseline.unspent[..., None])
        return found - self._entry.lookup(np.concatenate(sums)) if self._entry else found

    def _at_exit(self, censored: Matrix, events: Matrix) -> Expression:
        return self._exit.lookup(np.stack([censored, events], 2).reshape(-1, events.shape[2]))

    @cached_property
    def _nodes(self) -> tuple[Matrix, Matrix]:
        """In each stratum, cells that part its events equally: their shares, and their basis."""
        events, middles = self.baseline.events, (np.arange(NODES) + 0.5) / NODES
        cells = np.array([np.searchsorted(row.cumsum(), middles * row.sum()) for row in events])
        shares = np.outer(events.sum(axis=1) / (events.sum() + TINY), np.full(NODES, 1 / NODES))
        return shares, np.take_along_axis(self.baseline.basis, cells[..., None], axis=1)
