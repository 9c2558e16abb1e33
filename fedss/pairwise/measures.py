"""The concordance index, and the effective dimension."""

import math
from typing import Any

import numpy as np

from fedss.arrays import Integers, Vector
from fedss.errors import InputError
from fedss.pairwise import checks
from fedss.pairwise.products import blocks


def concordance_index(y: Any, predicted: Any) -> float:
    """Of any two entries with different labels, the share predicted in the right order.

    Tied predictions count a half. NaN if all labels are equal. Takes n log n steps.
    """
    if np.shape(y) != np.shape(predicted):
        raise InputError(
            f"y has shape {np.shape(y)} and predicted has {np.shape(predicted)}. Make them agree."
        )
    labels, label_counts = _ranks(y, "y")
    guesses, guess_counts = _ranks(predicted, "predicted")
    comparable = math.comb(len(labels), 2) - _ties(label_counts)
    if not comparable:
        return math.nan
    both = np.sort(guesses * len(label_counts) + labels)
    tied = _ties(guess_counts) - _ties(np.unique(both, return_counts=True)[1])
    return 1 - (_inversions(both % len(label_counts)) + tied / 2) / comparable


def effective_dimension(left: Vector, right: Vector, penalty: float, sign: int = 0) -> float:
    """Equation (2.23), from the eigenvalues of each Gram matrix over its number of objects.

    A symmetric kernel keeps the terms with i ≤ j, and a skew one those with i < j.
    """

    def total(products: Vector) -> float:
        return float((products / (products + penalty)).sum())

    whole = sum(total(np.outer(left[part], right)) for part in blocks(len(left), 64))
    return (whole + sign * total(left * right)) / 2 if sign else whole


def _ranks(values: Any, name: str) -> tuple[Integers, Integers]:
    flat = checks.numbers(np.ravel(values), name, 1, "Give a vector or a matrix.")
    return np.unique(flat, return_inverse=True, return_counts=True)[1:]


def _ties(counts: Integers) -> int:
    return int((counts * (counts - 1) // 2).sum())


def _inversions(ranks: Integers) -> int:
    """How many i < j have ranks[i] > ranks[j], by a merge sort that numpy does level by level."""
    size = 1 << (len(ranks) - 1).bit_length()
    keys = np.full(size, 2 * ranks.max(), np.min_scalar_type(max(2 * ranks.max() + 1, 2**16)))
    keys[: len(ranks)] = 2 * ranks
    count, half = 0, 1
    while half < size:
        runs = keys.reshape(-1, 2 * half)
        runs[:, half:] += 1  # the low bit marks the later half, and keeps ties in their order
        runs.sort(axis=1)
        later = runs & 1
        # Each later entry has moved forward by the number of larger entries before it.
        places = int(later.sum(axis=0, dtype=np.int64) @ np.arange(2 * half))
        count += len(runs) * (half * (3 * half - 1) // 2) - places
        runs -= later
        half *= 2
    return count
