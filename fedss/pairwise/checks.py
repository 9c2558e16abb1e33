"""The arrays and settings that a caller passes in, and the limits on them."""

from typing import Any

import numpy as np

from fedss.arrays import Integers, Matrix, dense
from fedss.errors import InputError
from fedss.options import number

CASES = ("pair", "left", "right", "both")
METHODS = ("kronecker", "scores", "bilinear")
SIGNS = {None: 0, "symmetric": 1, "skew": -1}  # F(u, x) = sign · F(x, u)
MAX_OBJECTS = 20_000  # a side's Gram matrix is then 3.2 GB
MAX_MAGNITUDE = 1e30  # products of a few such numbers cannot overflow
MAX_TOLERANCE = 0.99  # at 1, no coefficient at all would do


class ConvergenceError(InputError):
    """The system could not be solved accurately at this penalty, so there is no model."""


def numbers(values: Any, name: str, dimensions: int, hint: str) -> Matrix:
    try:
        array = np.asarray(dense(values), np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} is not an array of numbers. {hint}") from None
    if array.ndim != dimensions:
        raise InputError(f"{name} has shape {array.shape}. {hint}")
    if array.size and not -MAX_MAGNITUDE <= array.min() <= array.max() <= MAX_MAGNITUDE:
        place = np.argwhere(~(np.abs(array) <= MAX_MAGNITUDE))[0]
        raise InputError(
            f"{name}{place.tolist()} is {array[tuple(place)]}. Give finite numbers within "
            f"±{MAX_MAGNITUDE:g}, and leave out what is unknown."
        )
    return array


def object_rows(values: Any, name: str) -> Matrix:
    hint = "Give a matrix with one object a row."
    array = numbers(values, name, 2, hint)
    if not array.size:
        raise InputError(f"{name} is empty. {hint}")
    return array


def pair_indices(pairs: Any, shape: tuple[int, int]) -> tuple[Integers, Integers]:
    hint = "Give an n × 2 array of row numbers in left and in right."
    array = numbers(pairs, "pairs", 2, hint)
    if array.shape[1] != 2:
        raise InputError(f"pairs has shape {array.shape}. {hint}")
    wrong = (array < 0) | (array >= shape) | (array != np.floor(array))
    if wrong.any():
        row, side = np.argwhere(wrong)[0]
        raise InputError(
            f"pairs[{row}, {side}] is {array[row, side]:g}. Give a row number in "
            f"{('left', 'right')[side]}, from 0 to {shape[side] - 1}."
        )
    return array[:, 0].astype(np.int64), array[:, 1].astype(np.int64)


def positive(value: Any, name: str) -> float:
    return number(value, name, MAX_MAGNITUDE**-3, MAX_MAGNITUDE**3)


def tolerance(value: Any) -> float:
    return number(value, "tolerance", MAX_MAGNITUDE**-3, MAX_TOLERANCE)


def each_side(setting: Any, name: str) -> tuple[Any, Any]:
    if not isinstance(setting, tuple | list):
        return setting, setting
    if len(setting) != 2:
        raise InputError(f"The {name} is {setting!r}. Give one, or a pair: (left, right).")
    return setting[0], setting[1]
