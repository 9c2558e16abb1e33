"""Distribution regression: the exact Gram matrix, and fits on many synthetic bags."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.measure import FEDSS, Row, faster, print_table, process, side_by_side
from fedss.distributions import embedding_gram

COLUMNS = 10
GAMMA = 0.1

IN_PYTHON = f"""
import sys
import numpy as np
from fedss.distributions import DistributionRidge
random = np.random.default_rng(0)
spreads = random.uniform(1, 2, int(sys.argv[1]))
bags = [random.normal(0, spread, (int(sys.argv[2]), {COLUMNS})) for spread in spreads]
model = DistributionRidge().fit(bags, spreads)
assert model.loo_rmse_ < model.baseline_loo_rmse_ / 2
"""


def pair_by_pair(bags):
    """The usual way. It too computes only one triangle."""
    gram = np.empty((len(bags), len(bags)))
    for i, bag in enumerate(bags):
        for j in range(i + 1):
            gram[i, j] = gram[j, i] = rbf_kernel(bag, bags[j], gamma=GAMMA).mean()
    return gram


def gram_row():
    bags = list(np.random.default_rng(0).normal(size=(500, 100, COLUMNS)))
    found = {}
    (ours,) = side_by_side(lambda: found.update(ours=embedding_gram(bags, GAMMA)))
    (theirs,) = side_by_side(lambda: found.update(theirs=pair_by_pair(bags)), repeats=1)
    np.testing.assert_allclose(found["ours"], found["theirs"], rtol=1e-12)
    return Row(
        "Exact Gram matrix, 500 bags × 100 points × 10 columns",
        "scikit-learn `rbf_kernel` for each pair of bags",
        faster(ours, theirs),
    )


def write_bags(path, bags, points):
    """Each bag's label is the spread of its points."""
    random = np.random.default_rng(0)
    names = ["bag", "spread", *(f"x{column}" for column in range(COLUMNS))]
    schema = pa.schema([(name, pa.int64() if name == "bag" else pa.float64()) for name in names])
    with parquet.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        for some in np.split(np.arange(bags), bags // 100):
            spreads = np.repeat(random.uniform(1, 2, len(some)), points)
            values = random.normal(size=(COLUMNS, len(spreads))) * spreads
            writer.write_table(pa.table([np.repeat(some, points), spreads, *values], schema=schema))


def command_usage(points):
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "bags.parquet"), Path(folder, "model.fedss")
        write_bags(data, 10_000, points)
        options = ["--data", data, "--bag", "bag", "--outcome", "spread", "--out", model]
        return process([*FEDSS, "distributions", "fit", *options])


def command_row():
    small, large = command_usage(250), command_usage(1000)
    return Row(
        "`fedss distributions fit`, 10,000 bags × 1,000 points × 10 columns, with the search",
        "a quarter of the points",
        f"{large.seconds / small.seconds:.1f}× the time ({large.seconds:.0f} s against "
        f"{small.seconds:.0f} s), in {large.megabytes:.0f} MB against {small.megabytes:.0f} MB",
    )


def python_row():
    usage = process([sys.executable, "-c", IN_PYTHON, 10_000, 1000])
    return Row(
        "`DistributionRidge().fit`, 10,000 bags × 1,000 points × 10 columns, with the search",
        "the bags themselves, 800 MB",
        f"{usage.megabytes:.0f} MB in all, {usage.seconds:.0f} s",
    )


def rows():
    yield gram_row()
    yield command_row()
    yield python_row()


if __name__ == "__main__":
    print_table(rows())
