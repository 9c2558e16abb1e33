"""The arrays and settings that a caller passes in, and the limits on them."""

import math
from numbers import Real
from typing import Any

import numpy as np

from fedss.arrays import Integers, Matrix
from fedss.errors import InputError

CASES = ("pair", "left", "right", "both")
SIGNS = {None: 0, "symmetric": 1, "skew": -1}  # F(u, x) = sign · F(x, u)
MAX_OBJECTS = 20_000  # a side's Gram matrix is then 3.2 GB
MAX_MAGNITUDE = 1e30  # products of a few such numbers cannot overflow


class ConvergenceError(InputError):
    """The system could not be solved accurately at this penalty, so there is no model."""


def numbers(values: Any, name: str, dimensions: int, hint: str) -> Matrix:
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values, np.float64)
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
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"The {name} is {value!r}. Give a positive number.")
    if not MAX_MAGNITUDE**-3 <= float(value) <= MAX_MAGNITUDE**3:
        raise InputError(f"The {name} is {value!r}. Give a number from 1e-90 to 1e90.")
    return float(value)


def tolerance(value: Any) -> float:
    if positive(value, "tolerance") >= 1:
        raise InputError(f"The tolerance is {value}. Give a number below 1, such as 1e-8.")
    return float(value)


def one_of(value: Any, choices: Any, name: str) -> None:
    if value not in list(choices):
        listed = ", ".join(str(choice) for choice in choices)
        raise InputError(f"The {name} is {value!r}. Choose from {listed}.")


def each_side(setting: Any, name: str) -> tuple[Any, Any]:
    if not isinstance(setting, tuple | list):
        return setting, setting
    if len(setting) != 2:
        raise InputError(f"The {name} is {setting!r}. Give one, or a pair: (left, right).")
    return setting[0], setting[1]
