"""The top partners of an object, from a model file."""

from typing import Any

import numpy as np

from fedss.arrays import Integers, Vector
from fedss.errors import InputError
from fedss.models import AnyModel, model_of
from fedss.options import whole_number
from fedss.pairwise.stored import NEW, StoredModel
from fedss.progress import say
from fedss.tables.spelling import quoted

MAX_TOP = 10**12  # far more than any model lists
AS_NEW = "An unknown id gets the prediction for a new object."


def rank(
    model: AnyModel,
    left: str | None = None,
    right: str | None = None,
    top: int = 10,
    lowest: bool = False,
    exclude_known: bool = False,
) -> Any:
    """An Arrow table of ranks, ids and predictions. Ties keep the order of the objects' table."""
    message = model_of(model)
    if (kind := message.WhichOneof("kind")) != "pairwise":
        raise InputError(f"This is a {kind} model. Give one from `fedss pairwise fit`.")
    stored, top = StoredModel(message.pairwise), whole_number(top, "top", 1, MAX_TOP)
    if left is None and right is None and message.pairwise.method == "scores":
        names, listed = ["id", "score"], stored.left
        places, values = np.arange(len(listed.ids)), stored.scores[:NEW]
    elif (left is None) == (right is None):
        raise InputError("Name one object whose partners to rank: give --left ID or --right ID.")
    else:
        listed = stored.left if left is None else stored.right
        names = [listed.column, "prediction"]
        places, values = _partners(
            stored, str(right if left is None else left), left is not None, exclude_known
        )
    order = np.argsort(values if lowest else -values, kind="stable")[:top]
    ids = [listed.ids.names[place] for place in places[order]]

    import pyarrow as pa

    return pa.table(
        [np.arange(1, len(order) + 1), pa.array(ids, pa.string()), values[order]], ["rank", *names]
    )


def _partners(
    stored: StoredModel, name: str, on_left: bool, exclude_known: bool
) -> tuple[Integers, Vector]:
    own, other = (stored.left, stored.right) if on_left else (stored.right, stored.left)
    asked, opposite = ("--left", "--right") if on_left else ("--right", "--left")
    (place,) = own.ids.find([name])
    if place == NEW and name in other.ids.names:
        raise InputError(f"{asked}: {quoted(name)} is an id of the other side. Give {opposite}.")
    if place == NEW:
        say(f"{asked}: {own.ids.absence([name])} {AS_NEW}")
    partners = np.arange(len(other.ids))
    if stored.message.one_set:  # an object is not its own partner
        partners = partners[partners != place]
    if exclude_known:
        partners = np.setdiff1d(partners, stored.known_partners(place, on_left))
    fixed = np.full(len(partners), place)
    return partners, stored.at(fixed, partners) if on_left else stored.at(partners, fixed)
