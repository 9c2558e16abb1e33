import math
from types import SimpleNamespace

import pytest

from fedss.distributions.grid import LogGrid


@pytest.mark.parametrize(
    ("target", "chosen", "count"), [(1, 1, 3), (1e3, 1e3, 6), (1e-2, 1e-2, 5), (1e9, 1e5, 7)]
)
def test_the_grid_widens_only_while_the_best_is_on_its_edge(target, chosen, count):
    seen = []

    def tried(values):
        seen.extend(values)
        return [SimpleNamespace(value=v, error=abs(math.log(v / target))) for v in values]

    assert LogGrid(1, (-1, 1), (-5, 5), decades=1).best(tried).value == pytest.approx(chosen)
    assert len(seen) == count
