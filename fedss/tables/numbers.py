"""A column's cells as numbers."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedss.arrays import Integers, Vector
from fedss.errors import InputError
from fedss.tables import cells as arrow
from fedss.tables import cures
from fedss.tables.cells import Cells
from fedss.tables.codes import non_answers, states_its_number
from fedss.tables.filemap import NotANumber, advice, line
from fedss.tables.levels import Spellings
from fedss.tables.marks import DecimalMark, are_choices, marks_of
from fedss.tables.redcap import ticks
from fedss.tables.spelling import MISSING, NUMBER, TICKS, folded, level_key, quoted
from fedss.tables.table import TOP_ROWS, Table

_COMMA_TO_POINT = bytes.maketrans(b",.", b".x")  # a point must not pass for a decimal mark there
_NULL = pa.nulls(1, pa.string())[0]
_SPACE = r"[\s\x{a0}\x{202f}]*"


class SelectAll(NotANumber):
    pass


class NumberReader:
    def __init__(self, table: Table, place: int, name: str, fractions: bool = True) -> None:
        """`fractions`: whether a spreadsheet's column of percentages may be read as 0 to 1."""
        self._table, self._place, self._name = table, place, name
        self._map = table.file_map.column(name)
        codes = (*table.file_map.missing, *self._map.missing)
        self._missing = MISSING | set(map(folded, codes))
        self._codes = [float(key) for key in map(level_key, codes) if _is_plain(key)]
        self._spellings = Spellings(table, place, name)
        self._non_answers = non_answers(self._spellings.labels)
        given = self._map.decimal or table.file_map.decimal
        self._mark = DecimalMark(table, place, given, self._only_numbers)
        self._bare = True  # so far, no padding and no word for "missing"
        self._fractions = fractions
        self._percent: bool | None = None  # in a spreadsheet, once a number has been seen
        self.labelled: dict[float, tuple[str, str]] = {}  # by value: the codes read, with labels

    def __call__(self, cells: Cells, rows: Integers) -> Vector:
        cells = ticks(self._table, self._place, cells, rows)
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
        if readings == [cell] and not self._spellings.renamed:
            return None
        key, code = level_key(readings[0]), level_key(cell)
        if _is_plain(key) and (key != code or code in self._spellings.renamed):
            return float(key)
        if len(readings) > 1 and code in self._non_answers:
            name, text = quoted(self._table.header[self._place]), quoted(readings[0])
            self._table.note(f"In {name}, {cell} is labelled {text}, and was read as missing.")
            return np.nan
        if len(readings) > 1 and _is_plain(code) and not states_its_number(code, readings[0]):
            self.labelled[float(code) * self._map.factor + self._map.offset] = cell, readings[0]
        return None

    def _read(self, cells: Cells, rows: Integers) -> Vector:
        if self._table.spreadsheet and not self._map.unit:
            self._check_percentages(cells, rows)
        cells = self._without_unit(cells) if arrow.is_text(cells) else cells
        values = self._quickly(cells, rows) if arrow.is_text(cells) else arrow.to_floats(cells)
        if values is None or np.isinf(values).any():
            values = self._one_by_one(cells, rows)
        if self._codes:
            values = np.where(np.isin(values, self._codes), np.nan, values)
        values = values / 100 if self._percent else values
        if (self._map.factor, self._map.offset) != (1, 0):
            values = values * self._map.factor + self._map.offset
        return values

    def _check_percentages(self, cells: Cells, rows: Integers) -> None:
        """A cell shown as 24% holds 0.24. Beside a plain 50 that can hardly be meant."""
        if not self._percent and not (arrow.is_text(cells) and b"%" in arrow.joined(cells)):
            if self._percent is None and arrow.where(cells, self._is_value).any():
                self._percent = False
            return
        percent = arrow.where(cells, lambda text: text.rstrip().endswith("%"))
        plain = arrow.where(cells, self._is_value) & ~percent
        odd = plain if self._percent else percent
        if odd.any() and (plain.any() or self._percent is False or not self._fractions):
            at = int(odd.argmax())
            about = self._about(arrow.spelled(cells[at].as_py()), rows[at])
            beside = "others without it" if self._fractions else "the study expects no fractions"
            raise NotANumber(
                f"{about}: the column has cells in the percent format, and {beside}.\n"
                f"To read each number as the sheet shows it, {advice('unit', '%', self._name)}."
            )
        self._percent = True

    def _is_value(self, text: str) -> bool:
        return folded(text) not in self._missing

    def _without_unit(self, cells: Cells) -> Cells:
        if not (unit := "%" if self._percent else self._map.unit):
            return cells
        literal = "".join(rf"\x{{{ord(letter):x}}}" for letter in unit.strip())
        before = pc.replace_substring_regex(
            cells, rf"(?i)^{_SPACE}(-?){literal}{_SPACE}([-\d.,])", r"\1\2"
        )
        return pc.replace_substring_regex(before, rf"(?i)(\d){_SPACE}{literal}{_SPACE}$", r"\1")

    def _only_numbers(self, cells: Cells) -> Cells:
        cells = self._without_unit(cells)
        if len(self._missing) == len(MISSING) and not self._spellings.renamed:
            return cells
        own = arrow.where(cells, lambda text: self._is_value(text) and self._meant(text) is None)
        return pc.if_else(arrow.from_flags(own), cells, _NULL)

    def _quickly(self, cells: Cells, rows: Integers) -> Vector | None:
        """Whole columns at once, where they hold nothing unusual."""
        mark = self._mark
        if not mark.settled and any(sign in (content := arrow.joined(cells)) for sign in b".,"):
            if b"," in content:
                self._refuse_choices(cells, rows)
            for count in (4, TOP_ROWS):
                if not mark.settled:
                    mark.hear(cells[:count], rows[:count])
            if not mark.settled and (b"," in content or not mark.assume_point()):
                return None
        if self._bare:
            with suppress(pa.ArrowInvalid):
                return self._cast(cells)
            self._bare = False
        cells = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
        cells = pc.if_else(arrow.among(cells, self._missing), _NULL, cells)
        with suppress(pa.ArrowInvalid):
            return self._cast(cells)
        return self._ungrouped(cells)

    def _refuse_choices(self, cells: Cells, rows: Integers) -> None:
        texts, codes = arrow.distinct(cells[: 50 * TOP_ROWS])
        if are_choices(self._table, texts):
            at = int(np.array(["," in text for text in texts])[codes].argmax())
            raise SelectAll(
                f"{self._about(texts[codes[at]], rows[at])}, which looks like the choices of a "
                "select-all question.\nExport a column for each choice. If it is a decimal number, "
                f"{advice('decimal', ',', self._name)}."
            )

    def _ungrouped(self, cells: Cells) -> Vector | None:
        """Numbers whose thousands are set apart."""
        mark = self._mark.value or "."
        for space in "\u00a0\u202f":
            if space.encode() in arrow.joined(cells):
                cells = pc.replace_substring(cells, space, " ")
        fits = pc.match_substring_regex(cells, f"^(?:{NUMBER[mark].pattern})$")
        if not arrow.to_flags(fits, null=True).all():
            return None
        for group in " '" + ("," if mark == "." else "." * self._points_group()):
            if group.encode() in arrow.joined(cells):
                cells = pc.replace_substring(cells, group, "")
        with suppress(pa.ArrowInvalid):
            return self._cast(cells)
        return None

    def _points_group(self) -> bool:
        return self._mark.point_groups and not self._table.spreadsheet

    def _cast(self, cells: Cells) -> Vector:
        return arrow.to_floats(
            arrow.translated(cells, _COMMA_TO_POINT) if self._mark.value == "," else cells
        )

    def _one_by_one(self, cells: Cells, rows: Integers) -> Vector:
        originals, codes = arrow.distinct(cells)
        texts = [folded(text) for text in originals]
        texts = ["" if text in self._missing else text for text in texts]
        if set(texts) <= {"", "0", "1", *TICKS}:
            texts = [str(TICKS.get(text, text)) for text in texts]
        mark, sure = self._mark, True
        if not mark.settled and arrow.is_text(cells):
            mark.hear(cells, rows)
        doubtful = [] if mark.settled else [text for text in texts if marks_of(text) == ".,"]
        if doubtful and (any("," in text for text in doubtful) or not mark.assume_point()):
            mark.settle(doubtful)
            sure = mark.settled
        if mark.value == "," and not mark.point_groups:
            mark.point_groups = any("." in text and marks_of(text) == "," for text in texts)
        values = [self._number(text, sure) for text in texts]
        if None in values:
            wrong = np.array([value is None for value in values])
            others = [cell for cell, value in zip(originals, values, strict=True) if value is None]
            raise self._refusal(others, rows[np.argmax(wrong[codes])])
        return np.array(values, np.float64)[codes]

    def _number(self, text: str, sure: bool) -> float | None:
        if not text:
            return np.nan
        mark = self._mark.value or "."
        unsure = not sure or (mark == "," and "." in text and not self._points_group())
        if not NUMBER[mark].fullmatch(text) or (unsure and marks_of(text) == ".,"):
            return None
        value = float(re.sub(f"[^-+e0-9{mark}]", "", text).replace(",", "."))
        return value if abs(value) < np.inf else None

    def _about(self, cell: str, row: int) -> str:
        column = quoted(self._table.header[self._place])
        return f"{self._table.place(row)}: {column} is {quoted(cell)}"

    def _refusal(self, cells: list[str], row: int) -> InputError:
        """`cells` are in order of first appearance."""
        text = folded(cells[0])
        if marks_of(text) == ".,":
            cause = "which may have a decimal mark or a thousands separator"
            cure = (
                f"Save it without separators. Or, for a decimal point, "
                f"{advice('decimal', '.', self._name)}; for a comma, "
                f"{line('decimal', ',', self._name)}."
            )
        elif marks_of(text):
            cause = f"but the column's decimal mark is {quoted(self._mark.value or '.')}"
            cure = "Write all its numbers with one mark."
        else:
            finite = "finite " * (text.lstrip("+-") in ("inf", "infinity"))
            cause = f"which is not a {finite}number"
            cure = cures.for_text_among_numbers(self._table.file_map, self._name, cells)
        return NotANumber(f"{self._about(cells[0], row)}, {cause}.\n{cure}")


def _is_plain(text: str) -> bool:
    return re.fullmatch(r"-?\d+(\.\d+)?", text, re.ASCII) is not None
