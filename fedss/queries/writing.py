"""A query as its message."""

from fedss.arrays import pack
from fedss.formulas.building import nodes_of
from fedss.formulas.expression import Node
from fedss.queries.query import Part, Query
from fedss.queries.statistics import Products
from fedss.v1 import query_pb2


def query_message(query: Query, round_number: int) -> query_pb2.Query:
    """Nodes that are alike become one, so that a site computes each once."""
    message = query_pb2.Query(round=round_number)
    message.features_hash = b"" if query.features is None else query.features.hash
    places: dict[Node, int] = {}
    written: dict[bytes, int] = {}
    for node in query_nodes(query):
        one = query_pb2.Node(op=node.op, operands=[places[operand] for operand in node.operands])
        if node.constant.shape[0]:
            one.constant.CopyFrom(pack(node.constant))
        places[node] = written.setdefault(one.SerializeToString(), len(written))
        if places[node] == len(message.nodes):
            message.nodes.append(one)
    message.where = places[query.where]
    message.parts.extend(_part(part, places) for part in query.parts)
    return message


def query_roots(query: Query) -> list[tuple[Node, ...]]:
    """What its condition reads, and then what each statistic does."""
    return [(query.where,), *(_nodes(part) for part in query.parts)]


def query_nodes(query: Query) -> list[Node]:
    """In the order in which a site computes them."""
    return nodes_of([node for roots in query_roots(query) for node in roots])


def _nodes(part: Part) -> tuple[Node, ...]:
    return tuple(one for one in vars(part.statistic).values() if isinstance(one, Node))


def _part(part: Part, places: dict[Node, int]) -> query_pb2.Part:
    message = query_pb2.Part(bound=part.bound, noise_multiplier=part.noise_multiplier)
    asked = part.statistic
    if isinstance(asked, Products):
        both = query_pb2.Products(left=places[asked.left], right=places[asked.right])
        message.products.CopyFrom(both)
    else:
        cells = query_pb2.Cells(
            index=places[asked.index],
            cells=asked.cells,
            groups=asked.groups,
            value=places[asked.value],
            matrix=None if asked.matrix is None else pack(asked.matrix),
        )
        message.cells.CopyFrom(cells)
    return message
