"""A site's snapshot of given rows, which is asked as a real site is: through the query's bytes."""

import io

import numpy as np
import pyarrow as pa

from fedss.queries.query import Query
from fedss.queries.reading import parse_query
from fedss.queries.records import write_snapshot
from fedss.queries.snapshot import Snapshot
from fedss.queries.writing import query_message
from fedss.tables.rows import Rows


def written(variables, values, persons=None, site="north"):
    """In three pieces, as if from three files."""
    pieces = [piece for piece in np.array_split(np.arange(len(values)), 3) if len(piece)]
    names = [None if persons is None else pa.array(persons[p].astype(str)) for p in pieces]
    write_snapshot(
        file := io.BytesIO(), variables, site, map(Rows, (values[p] for p in pieces), names)
    )
    return file


def snapshot(variables, values, persons=None, noisy=True):
    return Snapshot(written(variables, values, persons), len(variables.columns), noisy=noisy)


def received(query, variables):
    message = parse_query(query_message(query, 1).SerializeToString(), variables.columns, 2)
    return Query.from_message(message, len(variables.columns), query.features)
