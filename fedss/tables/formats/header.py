"""Which of the first rows of a text file or a sheet holds the names, and where the data starts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest
from statistics import median_high

from fedss.phrases import counted
from fedss.tables.filemap import NoHeader, advice
from fedss.tables.spelling import folded, is_missing, is_numeral, name_key, trimmed

HEAD_ROWS = 100
Grid = list[list[str]]
_SURVEYMONKEY = {"Response", "Open-Ended Response"}


@dataclass
class Header:
    names: list[str]
    row: int  # counted from 0
    data_row: int
    rows: Grid  # its cells as the file has them, with those of further header rows
    guessed: bool = False  # nothing but its looks says that the second row is no data
    aliases: dict[int, list[str]] = field(default_factory=dict)
    score: int = 0  # how many of the expected names it holds
    recurs: bool = False  # one of its names comes again and again below, as a level does

    def notes(self) -> list[str]:
        notes = [f"Skipped {counted(self.row, 'row')} above the header."] * (self.row > 0)
        if (extra := self.data_row - self.row - 1) > 0:
            notes.append(f"Skipped {counted(extra, 'more header row')}.")
        return notes


def find_header(grid: Grid, expected: Sequence[str], given: Sequence[str]) -> Header:
    """The row that holds most of the expected names; failing that, the one that looks the part.

    `given` is the header of a map. The grid has at least one filled cell.
    """
    if given:
        start = next(row for row, cells in enumerate(grid) if _filled(cells))
        repeated = list(map(name_key, grid[start])) == list(map(name_key, given))
        return Header(list(given), 0, start + repeated, [list(given)], score=len(expected))
    keys = set(map(name_key, expected))
    best = _header_at(grid, _likeliest(grid), keys)
    for row, cells in enumerate(grid):
        if best.score == len(keys):
            break
        if not best.row <= row < best.data_row and len(keys & _keys(cells)) > best.score:
            best = _header_at(grid, row, keys)
    best.recurs = not best.score and best.data_row == best.row + 1 and _recurs(grid, best.row)
    return best


def require_names(header: Header, place: str, expected: Sequence[str]) -> None:
    """Refuse a first row that is data, since taking it for names would lose it."""
    if header.score:
        return
    names = [name for name in header.names if name]
    numerals = [name for name in names if is_numeral(name)]
    if _is_axis(numerals):
        return
    if 2 * (len(numerals) + sum(map(is_missing, names))) >= len(names) or (
        numerals and header.recurs
    ):
        example = [*expected, *(f"column{n + 1}" for n in range(len(expected), len(header.names)))]
        raise NoHeader(
            f"{place} has no header: row {header.row + 1} holds values, not column names.\n"
            f"Add a row of names. Or, with all {len(header.names)} in the file's own order, "
            f"{advice('header', example[: min(len(header.names), 50)])}."
        )


def _is_axis(numerals: list[str]) -> bool:
    """Positions, years and wavelengths serve as names: they are too orderly for a row of data."""
    if not all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", name) for name in numerals):
        return False
    values = list(map(float, numerals))
    steps = {round(second - first, 6) for first, second in pairwise(values)}
    if len(values) < 2 or min(steps) <= 0 <= max(steps):
        return not values
    years = all(value in range(1900, 2100) for value in values)
    return steps == {1} or years or len(values) >= (3 if len(steps) == 1 else 10)


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _keys(cells: Sequence[str]) -> set[str]:
    """With the names that follow Kobo's groups."""
    return {name_key(name) for cell in cells if cell for name in {cell, cell.rpartition("/")[2]}}


def _likeliest(grid: Grid) -> int:
    """The fullest row above the first that is plainly data."""
    counts = [_filled(cells) for cells in grid]
    rows = [row for row, count in enumerate(counts) if count]
    usual = median_high(counts[row] for row in rows[len(rows) // 2 :])
    # R and pandas leave the first name empty.
    fullness = [
        count + (0 < count == len(cells) - 1 and not cells[0].strip())
        for count, cells in zip(counts, grid, strict=True)
    ]
    above: list[int] = []
    for row in rows:
        if _is_surveymonkey(grid, row):
            return row
        numbers = any(map(is_numeral, grid[row]))
        if counts[row] >= usual and (numbers or _recurs(grid, row)):
            # A header may hold a number too. Then only titles stand above it.
            if not above or 2 * max(fullness[earlier] for earlier in above) <= counts[row]:
                return row
            break
        if not (numbers and above):
            above.append(row)
    return max(above, key=lambda row: fullness[row])


def _recurs(grid: Grid, row: int) -> bool:
    """Levels come again and again in their column, and names do not."""
    columns = zip_longest(*grid[row + 1 :])
    return any(
        cell.strip() and below.count(cell) > 2
        for cell, below in zip(grid[row], columns, strict=False)
    )


def _header_at(grid: Grid, row: int, keys: set[str]) -> Header:
    header = Header([trimmed(cell) for cell in grid[row]], row, row + 1, [])
    second, third = ([trimmed(cell) for cell in cells] for cells in [*grid, [], []][row + 1 :][:2])
    if _is_surveymonkey(grid, row):
        header.guessed = name_key(header.names[0]) != "respondentid"
        _join_choices(header, second)
    elif _is_import_ids(second) or _is_rule(second):
        header.data_row += 1
    elif _is_import_ids(third) or _is_questions(header.names, second):
        header.data_row += 1 + _is_import_ids(third)
        header.guessed = not _is_import_ids(third) and second[:1] != ["ResponseID"]
        for place, (name, question) in enumerate(zip(header.names, second, strict=False)):
            if place < 10 and name == f"V{place + 1}" and folded(second[0]) == "responseid":
                header.names[place], question = question, name
            header.aliases[place] = [question]
    header.rows = grid[row : header.data_row]
    others = [alias for aliases in header.aliases.values() for alias in aliases]
    header.score = len(keys & _keys(header.names + others))
    return header


def _is_rule(cells: list[str]) -> bool:
    """Database shells underline the names."""
    return all(re.fullmatch("[-+]+", cell) for cell in cells) and any("--" in c for c in cells)


def _is_import_ids(cells: list[str]) -> bool:
    return any(re.match(r"""\{\s*["']ImportId["']""", cell) for cell in cells)


def _is_questions(names: list[str], cells: list[str]) -> bool:
    """Qualtrics' second row has the questions, and says its own columns' names again."""
    if names[:1] == ["V1"] and cells[:1] == ["ResponseID"]:
        return True
    pairs = zip(names, cells, strict=False)
    again = (len(a) > 3 and name_key(a) == name_key(b) for a, b in pairs)
    return not any(map(is_numeral, cells)) and sum(again) >= 2


def _is_surveymonkey(grid: Grid, row: int) -> bool:
    first, second = [*grid[row : row + 2], []][:2]
    if _filled(first) < 2 or not _filled(second):
        return False
    if name_key(first[0]) == "respondentid":
        return not second[0].strip()
    # In a trial, "Response" is a value: then it comes again further down.
    marked = [place for place, cell in enumerate(second) if cell.strip() in _SURVEYMONKEY]
    below = (cells[i] for cells in grid[row + 2 :] for i in marked if i < len(cells))
    return (
        (len(marked) > 1 or (bool(marked) and not second[0].strip()))
        and not any(map(is_numeral, second))
        and not any("response" in cell.lower() for cell in below)
    )


def _join_choices(header: Header, choices: list[str]) -> None:
    """A question spans several columns, and the second row names the choice in each."""
    header.data_row += 1
    question = ""
    for place, (name, choice) in enumerate(zip(header.names, choices, strict=False)):
        question = name or question
        if choice and choice not in _SURVEYMONKEY:
            header.names[place] = f"{question} - {choice}"
            header.aliases[place] = [choice, name]
