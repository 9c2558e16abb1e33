"""Without public rows, one round measures how the columns go together, for the reference rows."""

import math

import numpy as np

from fedss.analyses.prediction.problem import Problem
from fedss.analyses.seam import Reading, Request
from fedss.arrays import Matrix
from fedss.formulas import building
from fedss.queries.statistics import Products

Z_CAP = 2.5  # in sd
ROOM = 1.3  # a row's squared length is clipped at this many times its mean
NOISIEST = 0.25  # the sd of one correlation: with more noise, the round is not worth its budget
LEAST_EIGENVALUE = 0.01


def worth_asking(problem: Problem, people: float, noise: float) -> bool:
    """`noise` is that of a count which took the round's budget."""
    columns = len(problem.places)
    return columns > 1 and not len(problem.public) and noise * ROOM * columns < NOISIEST * people


def request(problem: Problem, reference: Matrix, share: float) -> Request:
    """A level counts as its number."""
    known = np.ma.masked_invalid(reference)
    centre, sd = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
    z = (building.columns(*problem.places) - centre) / np.where(sd > 0, sd, 1)
    z = z.fill(0).clip(-Z_CAP, Z_CAP) + 0 * problem.y
    products = Products(z * building.once_per_person(1 + 0 * problem.y), z)
    return Request("correlations", products, ROOM * len(centre), share)


def correlated(reference: Matrix, reading: Reading) -> Matrix:
    """Each column reordered to follow the ranks of correlated normal rows (Iman and Conover)."""
    sums = (reading.sums + reading.sums.T) / 2
    scales = np.sqrt(np.maximum(sums.diagonal(), 3 * reading.noise + 1e-9))
    scales = np.outer(scales, scales)
    found, noise = (sums / scales).clip(-1, 1), reading.noise / math.sqrt(2) / scales
    found *= np.maximum(1 - 2 * noise**2 / (found**2 + 1e-300), 0)  # a garrote on what is noise
    np.fill_diagonal(found, 1)
    values, vectors = np.linalg.eigh(found)
    normal = np.random.default_rng(0).standard_normal(reference.shape)
    normal = normal * np.sqrt(values.clip(LEAST_EIGENVALUE)) @ vectors.T
    rows = reference.copy()
    for cells, latent in zip(rows.T, normal.T, strict=True):
        present = np.flatnonzero(~np.isnan(cells))
        cells[present[latent[present].argsort()]] = np.sort(cells[present])
    return rows
