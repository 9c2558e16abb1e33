"""The one routine that evaluates a kernel."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from fedss.kernels import Kernel

Floats = NDArray[np.floating[Any]]

TILE_BYTES = 2**19  # a tile stays in a core's own cache from its product to its use
MIN_TILE_ROWS = 32

# On the grid, coordinates are multiples of 2^-14 within ±2^5. A squared distance over 2^12
# columns is then a multiple of 2^-28 below 2^24, which a double holds exactly.
GRID_STEP = 2.0**-14
GRID_LIMIT = 2.0**5
# exp is slow near underflow and quick at 0, which would let the time taken tell of a row. Held
# within these exponents, it gives the same values once they are rounded to 24 bits.
GRID_EXPONENTS = -64.0, -(2.0**-53)


class Tiles:
    """K(rows, centres), a cache-sized tile at a time, in the centres' precision.

    With `on_grid`, coordinates are first rounded so that every product and sum is exact. A row's
    values then do not depend on its place in a tile, which the privacy guarantee needs.
    """

    def __init__(self, kernel: "Kernel", centres: Floats, *, on_grid: bool = False) -> None:
        self._kernel, self._on_grid = kernel, on_grid
        self._dtype = np.dtype("f4" if centres.dtype == np.float32 and not on_grid else "f8")
        self._scale = kernel.gamma if kernel.name == "laplacian" else math.sqrt(kernel.gamma)
        # Distances are taken from the centres' mean, or large coordinates would cancel.
        self._origin = centres.mean(axis=0) if kernel.bounded and len(centres) else 0.0
        self._centres = self._placed(centres)
        self._right = self._centres.T
        if kernel.name == "gaussian":  # −‖x − u‖² as one product: [x, ‖x‖², 1]·[2u, −1, −‖u‖²]
            self._right = np.vstack([2 * self._right, -_norms_and_ones(self._centres).T[::-1]])
        self.height = max(MIN_TILE_ROWS, TILE_BYTES // self._dtype.itemsize // (len(centres) or 1))

    def each(self, rows: Floats) -> Iterator[tuple[slice, Floats]]:
        """Yield which rows a tile holds, and its values. The next tile overwrites them."""
        left = self._placed(rows)
        if self._kernel.name == "gaussian":
            left = np.hstack([left, _norms_and_ones(left)])
        buffer = np.empty((min(self.height, len(rows)), len(self._centres)), self._dtype)
        for start in range(0, len(rows), self.height):
            stop = min(start + self.height, len(rows))
            self._fill(buffer[: stop - start], left[start:stop])
            yield slice(start, stop), buffer[: stop - start]

    def _placed(self, rows: Floats) -> Floats:
        placed: Floats = ((rows - self._origin) * self._scale).astype(self._dtype, copy=False)
        if self._on_grid:  # unlike clip, these leave no NaN
            held = np.fmin(np.fmax(placed, -GRID_LIMIT), GRID_LIMIT)
            placed = np.rint(held / GRID_STEP) * GRID_STEP
        return placed

    def _fill(self, tile: Floats, left: Floats) -> None:
        if self._kernel.name == "laplacian":
            from scipy.spatial.distance import cdist

            np.negative(cdist(left, self._centres, "cityblock"), out=tile)
        else:
            np.matmul(left, self._right, out=tile)
        if self._kernel.bounded:
            if self._on_grid:
                tile.clip(*GRID_EXPONENTS, out=tile)
            np.exp(tile, out=tile)
        elif self._kernel.name == "polynomial":
            base = tile + 1
            tile[...] = base
            for _ in range(self._kernel.degree - 1):
                tile *= base


def _norms_and_ones(rows: Floats) -> Floats:
    return np.column_stack([np.einsum("ij,ij->i", rows, rows), np.ones(len(rows), rows.dtype)])
