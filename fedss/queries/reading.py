"""A query's bytes, from an aggregator that is not trusted, as a query that is checked."""

from collections.abc import Sequence

from fedss import limits
from fedss.errors import InputError
from fedss.messages import parse_strictly
from fedss.queries import format1
from fedss.tables.schema import Column
from fedss.v1 import query_pb2


def parse_query(content: bytes, columns: Sequence[Column], terms_format: int) -> query_pb2.Query:
    """Then find the features that it names, and call `Query.from_message`."""
    if len(content) > limits.MAX_REQUEST_BYTES:
        raise InputError("it is too large")
    if terms_format == 1 and format1.is_format1(content):
        return format1.upgrade_query(content, columns)
    return parse_strictly(query_pb2.Query, content)
