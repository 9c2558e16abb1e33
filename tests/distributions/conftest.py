import numpy as np
import pytest


@pytest.fixture(scope="session")
def synthetic():
    """Make bags whose label is their spread, which their means do not show."""

    def make(count=40, seed=0, sizes=(15, 40)):
        random = np.random.default_rng(seed)
        spreads = random.uniform(0.5, 3, count)
        bags = [random.normal(0, s, (random.integers(*sizes), 2)) for s in spreads]
        return bags, spreads

    return make


@pytest.fixture(scope="session")
def write_bags():
    """Write bags as a CSV file with a row per point. A label of None is an empty cell."""

    def write(path, bags, labels, first=0):
        lines = [
            f"b{place},{x!r},{z!r},{'' if label is None else label}"
            for place, (bag, label) in enumerate(zip(bags, labels, strict=True), first)
            for x, z in bag.tolist()
        ]
        path.write_text("\n".join(["clinic,x,z,score", *lines, ""]))
        return path

    return write
