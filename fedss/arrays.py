"""The array types, and their form in protobuf messages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedss.errors import InputError
from fedss.v1 import common_pb2

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]
Integers = NDArray[np.int64]
Words = NDArray[np.uint64]


def dense(values: Any) -> Any:
    """A sparse matrix, as a pipeline's encoder gives, filled in. Anything else stays as it is."""
    return values.toarray() if hasattr(values, "toarray") else values


def run_sums(rows: Matrix, starts: Integers) -> Matrix:
    """As `np.add.reduceat`, which is ten times slower on short runs of wide rows."""
    from scipy.sparse import csr_array

    count = len(rows)
    sums: Matrix = csr_array((np.ones(count), np.arange(count), np.append(starts, count))) @ rows
    return sums


def pack(array: Matrix) -> common_pb2.Matrix:
    rows, columns = np.atleast_2d(array).shape
    return common_pb2.Matrix(rows=rows, columns=columns, values=np.asarray(array, "<f8").tobytes())


def unpack(
    message: common_pb2.Matrix,
    what: str,
    rows: int | None = None,
    columns: int | None = None,
    *,
    finite: bool = True,
) -> Matrix:
    """Read a matrix from anyone, with the shape given where one is. `what` names it in errors."""
    values = message.values
    shape = (
        message.rows if rows is None else rows,
        message.columns if columns is None else columns,
    )
    if (message.rows, message.columns) != shape or len(values) != 8 * shape[0] * shape[1]:
        raise InputError(f"the size of {what} is wrong")
    matrix = np.frombuffer(values, "<f8").reshape(shape)
    if finite and not np.isfinite(matrix).all():
        raise InputError(f"a value in {what} is NaN or infinite")
    return matrix


def unpack_vector(message: common_pb2.Matrix, what: str, size: int | None = None) -> Vector:
    return unpack(message, what, 1, size).ravel()
