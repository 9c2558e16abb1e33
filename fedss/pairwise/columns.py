"""Which columns of a list of pairs hold the ids and the labels."""

import re
from collections.abc import Sequence

from fedss.errors import InputError
from fedss.models import Tables
from fedss.tables import identifiers
from fedss.tables.columns import column_names
from fedss.tables.filemap import FileMap
from fedss.tables.spelling import name_key
from fedss.v1.pairwise_pb2 import PairwiseOptions

_WINNER, _LOSER = (
    re.compile(rf"({words})(team|player|item)?(id|name)?")
    for words in ("winner|winning|won", "loser|losing|lost")
)


def with_wins(given: PairwiseOptions, tables: Tables, file_map: FileMap | None) -> PairwiseOptions:
    """Add --wins where the table can only be of wins, and put a column named for winners left."""
    options = PairwiseOptions()
    options.CopyFrom(given)
    skew = options.symmetry == "skew" or (not options.symmetry and options.method in ("", "scores"))
    roles = _roles(tables)
    right_table = roles & {"right_features", "right_similarity"}
    if not skew or options.matrix or options.outcome or right_table or "data" not in roles:
        return options
    named = [column for column in (options.left, options.right) if column]
    header = [column for column in column_names(tables["data"][0], named, file_map) if column]
    options.wins = options.wins or len(header) == 2
    winners, losers = ([c for c in header if w.fullmatch(name_key(c))] for w in (_WINNER, _LOSER))
    if named or not len(winners) == len(losers) == 1 or winners == losers:
        return options
    # With a method or a table of objects, a third column is the label, such as a margin.
    if options.wins or (roles == {"data"} and not options.method and not options.symmetry):
        options.wins, options.left, options.right = True, winners[0], losers[0]
    return options


def list_columns(
    options: PairwiseOptions, tables: Tables, name: str, file_map: FileMap | None
) -> list[str]:
    """The left ids, the right ids and the outcome, which is "" for a table of wins."""
    given = [options.left, options.right, options.outcome]
    taken = [name_key(column) for column in given if column]
    if len(set(taken)) < len(taken):
        raise InputError(f'--outcome "{options.outcome}" is a column of ids. Name the labels.')
    header = column_names(tables["data"][0], [column for column in given if column], file_map)
    # Names go before positions: numeric ids in swapped columns might otherwise join in silence.
    swappable = options.wins or options.symmetry or options.method in ("scores", "bilinear")
    own = [_id_column(tables, side, header) for side in ("left", "right")]
    for place, column in enumerate(own if own[0] != own[1] and not swappable else ()):
        if column and not given[place] and name_key(column) not in taken:
            given[place] = column
            taken.append(name_key(column))
    free = [column for column in header if column and name_key(column) not in taken]
    wanted = given.count("") - options.wins
    # With no side's table, nothing else would show that the columns stand in another order.
    by_place = free and not (options.outcome or options.wins) and _roles(tables) == {"data"}
    unlikely = by_place and identifiers.by_name(free[-1])
    if unlikely or len(free) < wanted or (len(free) > wanted > 0 and not options.outcome):
        listed = ", ".join(header[:8]) + (", ..." if len(header) > 8 else "")
        raise InputError(
            f"{name} has the columns {listed}. Say which hold the ids and the labels with "
            "--left, --right and --outcome, or add --matrix if the table is a matrix. "
            "If it has no labels, add --wins."
        )
    free = [*free[:wanted], ""]
    return [column or free.pop(0) for column in given]


def _roles(tables: Tables) -> set[str]:
    return {role for role, sources in tables.items() if sources}


def _id_column(tables: Tables, side: str, header: Sequence[str]) -> str:
    """The name in `header` that also heads the side's table, or ""."""
    sources = tables.get(f"{side}_features") or tables.get(f"{side}_similarity")
    named = {name_key(column): column for column in header if column}
    try:
        return (
            named.get(name_key(column_names(sources[0], list(named.values()))[0]), "")
            if sources
            else ""
        )
    except InputError:  # reading the table itself will say why, or find its header by the ids
        return ""
