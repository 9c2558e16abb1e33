"""Features and their encoding as messages. A site only reads them."""

from typing import TYPE_CHECKING

from fedss.arrays import pack
from fedss.v1 import query_pb2

if TYPE_CHECKING:
    from fedss.queries.encoding import Encoding
    from fedss.queries.features import Features

VECTORS = ("fill", "low", "high", "centre", "weight")


def encoding_message(encoding: "Encoding") -> query_pb2.Encoding:
    return query_pb2.Encoding(**{name: pack(getattr(encoding, name)) for name in VECTORS})


def features_message(features: "Features") -> query_pb2.Features:
    return query_pb2.Features(
        encoding=encoding_message(features.encoding),
        kernel=features.kernel.to_message(),
        centres=pack(features.centres),
        projection=pack(features.projection),
        offset=pack(features.offset),
        unrounded=features.unrounded,
        columns=features.places,
    )
