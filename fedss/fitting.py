"""A module's fit on this machine: what its command and its Python function both call."""

from collections.abc import Mapping
from typing import Any

from fedss.files import PathLike, check_output
from fedss.models import Fitted, adapter, save_model
from fedss.progress import say
from fedss.tables.filemap import load_map
from fedss.tables.parts import file_of, parts


def fit_here(
    kind: str,
    options: Any,
    tables: Mapping[str, Any],
    file_map: PathLike | None,
    out: PathLike | None,
    **cluster: Any,
) -> Fitted:
    """Each role has a path or a data frame, a list of them, or None."""
    sources = {
        role: [part for one in given for part in parts(one)]
        if isinstance(given, list | tuple)
        else parts(given)
        for role, given in tables.items()
        if given is not None
    }
    check_output(out, file_map, *(file_of(source) for own in sources.values() for source in own))
    fitted = adapter(kind).fit(options, sources, say, load_map(file_map), **cluster)
    if out is not None:
        save_model(fitted.model, out)
    return fitted
