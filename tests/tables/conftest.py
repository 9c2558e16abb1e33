import numpy as np
import pytest

from fedss.tables.filemap import load_map
from fedss.tables.rows import RowReader
from fedss.tables.schema import Column, Schema


def predicting(predictors, outcome, person=None):
    return Schema((*predictors, outcome), person, outcome=outcome.name)


SCHEMA = predicting(
    (
        Column("age", (), 20, 90, 55, 15),
        Column("body_weight", (), 45, 120, 75, 14),
        Column("pain", ("Mild", "None", "Très fort")),
    ),
    Column("died", ("0", "1")),
)


@pytest.fixture
def save(tmp_path):
    def write(content, name="site.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def read(save):
    """Read text, bytes, a path or a frame as a site does: its rows, outcome last, and findings."""

    def run(source, schema=SCHEMA, map=None):
        source = save(source) if isinstance(source, str | bytes) else source
        reader = RowReader(source, schema, load_map(map and save(map, "map.toml")))
        return np.concatenate([rows.values for rows in reader]), reader.findings

    return run
