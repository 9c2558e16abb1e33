"""A column's cells as numbers. The decimal mark is settled for each column, never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedss.arrays import Integers, Vector
from fedss.errors import InputError
from fedss.tables import cells as arrow
from fedss.tables.cells import Cells
from fedss.tables.filemap import advice
from fedss.tables.levels import Spellings
from fedss.tables.redcap import ticks
from fedss.tables.spelling import MISSING, NUMBER, TICKS, folded, is_numeral, level_key, quoted
from fedss.tables.table import Table

_COMMA_TO_POINT = bytes.maketrans(b",.", b".x")  # a point must not pass for a decimal mark there
_DECIMAL = 'decimal = "."` or `decimal = ","'
# Stata cannot declare a code as missing, and people forget to in SPSS. Its label still says so.
_CODE = re.compile(r"-\d+|[789][6-9]+")
_NO_ANSWER = re.compile(
    r"missing|refus|unknown|(don'?t|do not) know|no (answer|response)|(in|not )applicable"
    r"|not (known|asked|answered|recorded|stated)"
)
_DATE = re.compile(r"\d+[-/. ][a-z]{3}|[a-z]{3}[-/. ]\d|\d+[-/.]\d+[-/.]\d+")


class NumberReader:
    def __init__(self, table: Table, place: int, name: str) -> None:
        self._table, self._place, self._name = table, place, name
        self._map = table.file_map.column(name)
        self._mark = self._map.decimal or table.file_map.decimal
        # Among decimal commas, a lone 1.234 may be a slip of the hand.
        self._point_groups = self._mark is not None
        codes = (*table.file_map.missing, *self._map.missing)
        self._missing = MISSING | set(map(folded, codes))
        self._codes = [float(key) for key in map(level_key, codes) if _is_plain(key)]
        self._spellings = Spellings(table, place, name)
        self._bare = True  # so far, no padding and no word for "missing"

    def __call__(self, cells: Cells, rows: Integers) -> Vector:
        cells = ticks(self._table, self._place, cells)
        if not (self._spellings.labels or self._spellings.renamed):
            return self._read(cells, rows)
        texts, codes = arrow.distinct(cells)
        meant = [self._meant(text) for text in texts]
        values = np.array([np.nan if value is None else value for value in meant])[codes]
        rest = np.flatnonzero(np.array([value is None for value in meant])[codes])
        if len(rest):
            values[rest] = self._read(arrow.take(cells, rest), rows[rest])
        return values

    def _meant(self, cell: str) -> float | None:
        """The number that the map or a value label gives this cell, if either does."""
        readings = self._spellings.readings(cell)
        if self._spellings.is_missing(readings):
            return np.nan
        if len(readings) > 1 and _NO_ANSWER.match(folded(readings[0])) and _CODE.fullmatch(cell):
            name, text = quoted(self._table.header[self._place]), quoted(readings[0])
            note = f"In {name}, {cell} is labelled {text}, and was read as missing."
            self._table.notes += [note] * (note not in self._table.notes)
            return np.nan
        key = level_key(readings[0])
        return float(key) if _is_plain(key) and key != level_key(cell) else None

    def _read(self, cells: Cells, rows: Integers) -> Vector:
        values = self._quickly(cells) if arrow.is_text(cells) else arrow.to_floats(cells)
        if values is None or np.isinf(values).any():
            values = self._one_by_one(cells, rows)
        if self._codes:
            values = np.where(np.isin(values, self._codes), np.nan, values)
        if (self._map.factor, self._map.offset) != (1, 0):
            values = values * self._map.factor + self._map.offset
        return values

    def _quickly(self, cells: Cells) -> Vector | None:
        """Whole columns at once, where they hold nothing unusual."""
        if self._mark is None and any(mark in arrow.joined(cells) for mark in b".,"):
            marks = _evidence(cells[:10].to_pylist()) or _evidence(cells[:200].to_pylist())
            if len(marks) == 1:
                self._mark = marks.pop()
            elif marks or b"," in arrow.joined(cells) or _doubts_points(self._table):
                return None
            else:
                self._mark = "."
        if self._bare:
            with suppress(pa.ArrowInvalid):
                return self._cast(cells)
            self._bare = False
        cells = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
        absent = arrow.among(cells, self._missing)
        cells = pc.if_else(absent, pa.nulls(1, pa.string())[0], cells)
        with suppress(pa.ArrowInvalid):
            return self._cast(cells)
        return self._ungrouped(cells)

    def _ungrouped(self, cells: Cells) -> Vector | None:
        """Numbers whose thousands are set apart, once the column's mark is settled."""
        mark = self._mark or "."
        for space in "\u00a0\u202f":
            if space.encode() in arrow.joined(cells):
                cells = pc.replace_substring(cells, space, " ")
        fits = pc.match_substring_regex(cells, f"^(?:{NUMBER[mark].pattern})$")
        if not arrow.to_flags(fits, null=True).all():
            return None
        for group in " '" + ("," if mark == "." else "." * self._point_groups):
            if group.encode() in arrow.joined(cells):
                cells = pc.replace_substring(cells, group, "")
        with suppress(pa.ArrowInvalid):
            return self._cast(cells)
        return None

    def _cast(self, cells: Cells) -> Vector:
        return arrow.to_floats(
            arrow.translated(cells, _COMMA_TO_POINT) if self._mark == "," else cells
        )

    def _one_by_one(self, cells: Cells, rows: Integers) -> Vector:
        originals, codes = arrow.distinct(cells)
        texts = [folded(text) for text in originals]
        texts = ["" if text in self._missing else text for text in texts]
        if set(texts) <= {"", "0", "1", *TICKS}:
            texts = [str(TICKS.get(text, text)) for text in texts]
        self._mark = self._mark or self._settle(texts)
        if self._mark == "," and not self._point_groups:
            self._point_groups = any("." in text and _marks(text) == "," for text in texts)
        values = [self._number(text) for text in texts]
        if None in values:
            wrong = np.array([value is None for value in values])
            first = int(np.argmax(wrong[codes]))
            raise self._refusal(originals[codes[first]], rows[first])
        return np.array(values, np.float64)[codes]

    def _number(self, text: str) -> float | None:
        if not text:
            return np.nan
        mark = self._mark or "."
        unsettled = self._mark is None or (mark == "," and "." in text and not self._point_groups)
        if not NUMBER[mark].fullmatch(text) or (unsettled and _marks(text) == ".,"):
            return None
        value = float(re.sub(f"[^-+e0-9{mark}]", "", text).replace(",", "."))
        return value if abs(value) < np.inf else None

    def _settle(self, texts: list[str]) -> str | None:
        """By the column's own cells if they can; then by the other columns; then further down."""
        marks = [_marks(text) for text in texts]
        if sure := [mark for mark in marks if len(mark) == 1]:
            return max(".,", key=sure.count)
        doubtful = [text for text, mark in zip(texts, marks, strict=True) if mark]
        if not doubtful:
            return None
        others, commas = _file_marks(self._table), sum("," in text for text in doubtful)
        if not commas and not _doubts_points(self._table):
            return "."
        if not commas and others == {","} and len(doubtful) > 1:
            self._point_groups = True
            return ","
        if commas == len(doubtful) and (others == {","} or (others == {"."} and commas > 1)):
            return next(iter(others))
        for block in self._table.read():
            if found := _evidence(arrow.distinct(block.columns[self._place])[0]):
                return max(found)
        return None

    def _refusal(self, cell: str, row: int) -> InputError:
        text = folded(cell)
        if _marks(text) == ".,":
            cause = "which may have a decimal mark or a thousands separator"
            cure = f"Save it without separators, or {advice(self._name, _DECIMAL)}."
        elif _marks(text):
            cause = f"but the column's decimal mark is {quoted(self._mark or '.')}"
            cure = "Write all its numbers with one mark."
        else:
            cause = (
                "which is not a finite number"
                if text.lstrip("+-") in ("inf", "infinity")
                else "which is not a number"
            )
            cure = self._cure(cell, text)
        column = quoted(self._table.header[self._place])
        return InputError(f"{self._table.place(row)}: {column} is {quoted(cell)}, {cause}.\n{cure}")

    def _cure(self, cell: str, text: str) -> str:
        if _DATE.match(text):
            return "A spreadsheet may have turned the value into a date. Put the number back."
        if text[:1] in "<>≤≥":
            setting = f"levels = {{ {quoted(cell)} = ... }}"
            return f"Agree on a number for such values. Write it, or {advice(self._name, setting)}."
        return (
            "Write the number alone, or delete the row if it is not data. If it means no value, "
            f"empty the cell or {advice(self._name, f'missing = [{quoted(cell)}]')}."
        )


def _is_plain(text: str) -> bool:
    return re.fullmatch(r"-?\d+(\.\d+)?", text, re.ASCII) is not None


def _marks(text: str) -> str:
    """The decimal marks under which this is a number: both for 1,234, and none if it has none."""
    if "." not in text and "," not in text:
        return ""
    return "".join(mark for mark, pattern in NUMBER.items() if pattern.fullmatch(text))


def _evidence(texts: Iterable[str | None]) -> set[str]:
    return {_marks(text.strip().lower()) for text in set(texts) if text} & {".", ","}


def _file_marks(table: Table) -> set[str]:
    """The decimal marks of the columns of numbers, in the first rows."""
    if "marks" not in table.habits:
        columns = (set(top.to_pylist()) - {None} for top in table.top if arrow.is_text(top))
        table.habits["marks"] = {
            mark
            for texts in columns
            if (marks := _evidence(texts)) and 2 * sum(map(is_numeral, texts)) > len(texts)
            for mark in marks
        }
    return table.habits["marks"]


def _doubts_points(table: Table) -> bool:
    marks = _file_marks(table)
    return "." not in marks and (table.semicolons or "," in marks)
