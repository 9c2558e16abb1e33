"""The top partners of an object, from a model file."""

from typing import Any

import numpy as np

from fedss.arrays import Integers, Vector
from fedss.errors import InputError
from fedss.files import PathLike
from fedss.models import load_model
from fedss.pairwise.ranking import ScoreFunction
from fedss.pairwise.stored import StoredModel

UNKNOWN_CURE = "Correct it, or add it to the table of features or similarities and fit again."


def rank(
    model: PathLike,
    left: str | None = None,
    right: str | None = None,
    top: int = 10,
    lowest: bool = False,
) -> Any:
    """An Arrow table of ranks, ids and predictions. Ties keep the order of the objects' table."""
    message = load_model(model)
    if (kind := message.WhichOneof("kind")) != "pairwise":
        raise InputError(f"{model} is a {kind} model. Give one from `fedss pairwise fit`.")
    stored = StoredModel(message.pairwise)
    if left is None and right is None and isinstance(stored.function, ScoreFunction):
        names, listed = ["id", "score"], stored.left
        places, values = np.arange(len(listed.ids)), stored.scores
    elif (left is None) == (right is None):
        raise InputError("Name one object whose partners to rank: give --left ID or --right ID.")
    else:
        listed = stored.left if left is None else stored.right
        names = [listed.column, "prediction"]
        places, values = _partners(stored, str(right if left is None else left), left is not None)
    order = np.argsort(values if lowest else -values, kind="stable")[:top]
    ids = [listed.ids.names[place] for place in places[order]]

    import pyarrow as pa

    return pa.table([np.arange(1, len(order) + 1), ids, values[order]], ["rank", *names])


def _partners(stored: StoredModel, name: str, on_left: bool) -> tuple[Integers, Vector]:
    own, other = (stored.left, stored.right) if on_left else (stored.right, stored.left)
    asked, opposite = ("--left", "--right") if on_left else ("--right", "--left")
    cure = f"It is on the other side: give {opposite}." if name in other.ids.names else UNKNOWN_CURE
    (place,) = own.ids.places([name], asked, cure)
    partners = np.arange(len(other.ids))
    if stored.one_set:  # an object is not its own partner
        partners = partners[partners != place]
    fixed = np.full(len(partners), place)
    return partners, stored.at(fixed, partners) if on_left else stored.at(partners, fixed)
