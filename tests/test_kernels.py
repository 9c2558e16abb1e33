import numpy as np
import pytest
from sklearn.metrics import pairwise

from fedss.errors import InputError
from fedss.kernels import KERNELS, Kernel, kernel_matrix, kernel_product, map_tiles
from fedss.tiles import Tiles

ORACLES = {
    "gaussian": lambda x, u: pairwise.rbf_kernel(x, u, gamma=0.3),
    "laplacian": lambda x, u: pairwise.laplacian_kernel(x, u, gamma=0.3),
    "polynomial": lambda x, u: pairwise.polynomial_kernel(x, u, gamma=0.3, degree=3, coef0=1),
    "linear": lambda x, u: 0.3 * pairwise.linear_kernel(x, u),
}
rng = np.random.default_rng(0)
ROWS, CENTRES = rng.standard_normal((9001, 7)), rng.standard_normal((400, 7))


@pytest.mark.parametrize("name", KERNELS)
def test_tiles_over_threads_equal_scikit_learn(name):
    kernel, expected = Kernel(name, 0.3), ORACLES[name](ROWS, CENTRES)
    np.testing.assert_allclose(kernel_matrix(kernel, ROWS, CENTRES), expected, 1e-12, 1e-12)
    product = kernel_product(kernel, ROWS, CENTRES, CENTRES)
    np.testing.assert_allclose(product, expected @ CENTRES, 1e-10, 1e-10)


def test_large_coordinates_do_not_cancel():
    shifted = kernel_matrix(Kernel(gamma=0.3), ROWS + 1e7, CENTRES + 1e7)
    np.testing.assert_allclose(shifted, ORACLES["gaussian"](ROWS, CENTRES), atol=1e-7)


@pytest.mark.parametrize("name", KERNELS)
def test_on_the_grid_a_row_does_not_depend_on_its_place(name):
    tiles = Tiles(Kernel(name, 0.3), CENTRES, on_grid=True)

    def whole(rows):
        return np.vstack(list(map_tiles(tiles, rows, lambda _, tile: tile.copy())))

    assert np.array_equal(whole(ROWS)[1:], whole(ROWS[1:]))
    np.testing.assert_allclose(whole(ROWS), ORACLES[name](ROWS, CENTRES), 2e-3, 2e-3)


@pytest.mark.parametrize(
    "bad", [("cubic",), ("gaussian", 0), ("gaussian", np.nan), ("linear", 1, 0)]
)
def test_a_kernel_that_makes_no_sense_is_refused(bad):
    with pytest.raises(InputError):
        Kernel(*bad)


@pytest.mark.parametrize("name", KERNELS)
def test_on_the_grid_no_row_takes_a_slow_path(name):
    """Subnormals, underflow and NaN all take a time of their own."""
    far = np.append(np.linspace(0, 32, 3000), [np.nan, np.inf])[:, None].repeat(30, axis=1)
    with np.errstate(all="raise"):
        [(_, tile)] = Tiles(Kernel(name), np.eye(2, 30), on_grid=True).each(far)
    assert np.isfinite(tile).all()
    assert np.abs(tile[tile != 0]).min() > 1e-100
