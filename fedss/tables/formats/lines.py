"""Delimited text, cut into pieces of whole rows. A line break inside quotes ends no row."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fedss.arrays import Integers
from fedss.errors import InputError

MAX_ROW_BYTES = 2**23
_LF, _CR, _QUOTE = b'\n\r"'


@dataclass(frozen=True)
class Lines:
    content: memoryview
    rows: Integers  # the numbers of the rows that are not empty, counted from 1
    quoted_breaks: bool  # whether a cell may hold a line break
    formulas: bool  # whether a cell may be written as ="..."


def whole_rows(pieces: Iterable[bytes], separator: str, skip: int, name: str) -> Iterator[Lines]:
    """Leave out the first `skip` rows. This follows the quoting rules of the parser it feeds."""
    rest, done = b"", 0
    for piece in _terminated(pieces):
        content = rest + piece
        codes = np.frombuffer(content, np.uint8)
        every = np.flatnonzero(
            (codes == _LF) | (codes == _CR) if b"\r" in content else codes == _LF
        )
        quotes = b'"' in content
        breaks, runaway = _row_breaks(codes, every, ord(separator)) if quotes else (every, None)
        quoted_breaks = len(breaks) < len(every)
        if content.endswith(b"\r"):  # its \n may be in the next piece
            breaks = breaks[breaks < len(content) - 1]
        second_half = (codes[breaks] == _LF) & (codes[breaks - 1] == _CR) & (breaks > 0)
        rows = done + np.cumsum(~second_half)
        if runaway is not None:
            raise _open_quote(name, done + 1 + int((breaks[~second_half] < runaway).sum()))
        starts = np.append(0, breaks + 1)
        kept = np.flatnonzero((breaks > starts[:-1]) & (rows > skip))
        if len(kept):
            whole = memoryview(content)[starts[kept[0]] : starts[-1]]
            yield Lines(whole, rows[kept], quoted_breaks, quotes and b"=" in content)
        rest, done = content[starts[-1] :], int(rows[-1]) if len(rows) else done
        if len(rest) > MAX_ROW_BYTES:
            raise too_long(name, done + 1)
    if rest:
        raise _open_quote(name, done + 1)


def too_long(name: str, row: int) -> InputError:
    return InputError(
        f"{name}, row {row} is longer than {MAX_ROW_BYTES >> 20} MB. "
        "Check that the file is a table, and that each quote in that row is closed."
    )


def _terminated(pieces: Iterable[bytes]) -> Iterator[bytes]:
    held = b""
    for piece in pieces:
        if held:
            yield held
        held = piece
    yield held + b"\n"


def _row_breaks(codes: np.ndarray, breaks: Integers, separator: int) -> tuple[Integers, int | None]:
    """Which of the line breaks are outside quotes, and the first quote that is never closed."""
    first, last = _odd_quote_runs(codes)
    if not len(first):
        return breaks, None
    # At a cell's start such a run opens or closes. Anywhere else it closes, or is plain text.
    edges = [separator, _LF, _CR]
    before = codes[first - 1]
    toggles = (before == separator) | (before == _LF) | (before == _CR) | (first == 0)
    closed = np.append(-1, np.flatnonzero(~toggles))
    run = np.searchsorted(first, breaks) - 1
    quoted = (run - closed[np.searchsorted(closed, run, "right") - 1]) % 2 == 1
    # A cell that spans lines must end with its closing quote.
    closers = run[quoted & (run + 1 < len(first))] + 1
    closers = closers[last[closers] + 1 < len(codes)]
    wrong = closers[~np.isin(codes[last[closers] + 1], [*edges, ord(" ")], kind="table")]
    return breaks[~quoted], int(first[wrong[0] - 1]) if len(wrong) else None


def _odd_quote_runs(codes: np.ndarray) -> tuple[Integers, Integers]:
    """The first and last place of each odd run of quotes. An even run changes nothing."""
    quotes = np.flatnonzero(codes == _QUOTE)
    touching = np.flatnonzero(np.diff(quotes) == 1)
    if not len(touching):
        return quotes, quotes
    first, last = np.delete(quotes, touching + 1), np.delete(quotes, touching)
    odd = (last - first) & 1 == 0
    return first[odd], last[odd]


def _open_quote(name: str, row: int) -> InputError:
    return InputError(
        f"{name}, row {row}: a cell starts with a double quote that is not closed. "
        "Close or remove the quote, or export the file again."
    )
