"""Distribution regression: the exact Gram matrix, and fits on many synthetic bags."""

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
# With these, passes over the points are nearly all of the work.
FIXED = ["--inner-gamma", 0.01, "--outer-gamma", 30, "--parts", 40]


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


def fit(data, *settings):
    options = ["--data", data, "--bag", "bag", "--outcome", "spread", *settings]
    return process([*FEDSS, "distributions", "fit", *options, "--out", data.with_suffix(".fedss")])


def fit_rows():
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.parquet"), Path(folder, "large.parquet")
        write_bags(small, 10_000, 250)
        write_bags(large, 10_000, 1000)
        work = "`fedss distributions fit`, 10,000 bags × 1,000 points × 10 columns"
        usage = fit(large)
        result = f"{usage.megabytes:.0f} MB, {usage.seconds:.0f} s"
        yield Row(f"{work}, default search", "the points themselves, 800 MB", result)
        few, many = fit(small, *FIXED), fit(large, *FIXED)
        result = (
            f"{many.seconds / few.seconds:.1f}× the time ({many.seconds:.1f} s against "
            f"{few.seconds:.1f} s), in {many.megabytes:.0f} MB against {few.megabytes:.0f} MB"
        )
        yield Row(f"{work}, given bandwidths", "a quarter of the points", result)


def rows():
    yield gram_row()
    yield from fit_rows()


if __name__ == "__main__":
    print_table(rows())
