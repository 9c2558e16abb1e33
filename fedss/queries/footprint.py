"""How many numbers a query holds for each row, and so how many rows a block can have."""

from collections import Counter
from functools import lru_cache
from itertools import accumulate

from fedss.formulas.expression import Node
from fedss.queries.features import Features
from fedss.queries.query import Query
from fedss.queries.writing import query_nodes, query_roots

BLOCK_NUMBERS = 2**20  # with fewer, Python's own work tells; with more, the caches overflow
LARGE_FEATURES = 2**24  # bytes: twice those of a prediction from 500 columns


@lru_cache(maxsize=1)  # simulated sites are all asked the same query
def node_uses(query: Query) -> Counter[Node]:
    """How often each node is read, by other nodes and by the query itself."""
    readers = [*query_roots(query), *(node.operands for node in query_nodes(query))]
    return Counter(node for read in readers for node in read)


@lru_cache(maxsize=1)
def all_numbers(query: Query) -> int:
    """In its nodes, and in its features with their inputs."""
    return sum(node.width for node in query_nodes(query)) + _feature_numbers(query.features)


def is_large(query: Query) -> bool:
    """Too large for each worker to have a copy, since their number follows the site's size."""
    return query.features is not None and len(query.features.content) > LARGE_FEATURES


def block_height(query: Query, columns: int) -> int:
    """What is stored counts for an eighth, since it is read only once."""
    return 1 + BLOCK_NUMBERS // (_most_held(query) + (columns + len(query.features or ())) // 8)


def feature_height(features: Features, columns: int) -> int:
    return 1 + BLOCK_NUMBERS // (2 * (columns + _feature_numbers(features)))


def _feature_numbers(features: Features | None) -> int:
    return len(features) + len(features.encoding.fill) if features else 0


@lru_cache(maxsize=1)
def _most_held(query: Query) -> int:
    """The numbers held at once, where each node is kept from its first use to its last."""
    nodes, reached = query_nodes(query), 0
    first = {node: place for place, node in enumerate(nodes)}
    last = first | {operand: first[node] for node in nodes for operand in node.operands}
    for roots in query_roots(query):
        reached = max(reached, *(first[node] for node in roots))
        last |= {node: max(last[node], reached) for node in roots}
    changes = [0] * (len(nodes) + 1)
    for node in nodes:
        changes[first[node]] += node.width
        changes[last[node] + 1] -= node.width
    return max(accumulate(changes))
