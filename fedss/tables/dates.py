"""A column's cells as days since 1970-01-01. Whether day or month leads is never guessed."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedss.arrays import Integers, Vector
from fedss.errors import InputError
from fedss.tables import cells as arrow
from fedss.tables.cells import Cells
from fedss.tables.cures import for_no_value
from fedss.tables.filemap import MapNeeded, advice, line
from fedss.tables.spelling import MISSING, folded, is_numeral, quoted
from fedss.tables.table import Table

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)
_MONTHS = "january february march april may june july august september october november december"
_MONTH = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_TIME = (
    r"(?:(?:t|,? |:)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d{1,6})?)\d{0,3})?"
    r" ?(?P<half>am|pm)? ?(?:z|utc|(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?"
)
_YEAR_FIRST = [
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
]
_NAMED_MONTH = [
    r"(?P<day>\d\d?)\.?[-/ ]?(?P<month>[a-z]+)\.?[-/ ]?(?P<year>\d{4})",
    r"(?P<month>[a-z]+)\.? (?P<day>\d\d?),? (?P<year>\d{4})",
]
_BY_ORDER = {
    "day-first": r"(?P<day>\d\d?)[-/.] ?(?P<month>\d\d?)[-/.] ?(?P<year>\d{4})",
    "month-first": r"(?P<month>\d\d?)[-/.] ?(?P<day>\d\d?)[-/.] ?(?P<year>\d{4})",
}


class DateReader:
    def __init__(self, table: Table, place: int, name: str) -> None:
        self._table, self._place, self._name = table, place, name
        own = table.file_map.column(name)
        self._order = own.dates or table.file_map.dates
        forms = [*_YEAR_FIRST, *_NAMED_MONTH, *([_BY_ORDER[self._order]] if self._order else [])]
        self._forms = [re.compile(form + _TIME, re.ASCII) for form in forms]
        codes = set(map(folded, (*table.file_map.missing, *own.missing)))
        self._missing = MISSING | codes | {"nat"}
        self._missing_days = [days for code in codes if (days := self._days(code)) is not None]

    def __call__(self, cells: Cells, rows: Integers) -> Vector:
        cells = arrow.as_text(cells)
        cells = pc.if_else(arrow.among(cells, ["NA"]), pa.nulls(1, pa.string())[0], cells)
        values = _quickly(cells)
        values = self._one_by_one(cells, rows) if values is None else values
        return np.where(np.isin(values, self._missing_days), np.nan, values)

    def _one_by_one(self, cells: Cells, rows: Integers) -> Vector:
        texts, codes = arrow.distinct(cells)
        days = [math.nan if t in self._missing else self._days(t) for t in map(folded, texts)]
        if None in days:
            first = int(np.argmax(np.array([value is None for value in days])[codes]))
            raise self._refusal(texts[codes[first]], rows[first])
        return np.array(days, np.float64)[codes]

    def _days(self, text: str) -> float | None:
        for form in self._forms:
            if found := form.fullmatch(text):
                with suppress(ValueError, KeyError):
                    return _since_epoch(found.groupdict()) / _DAY
        return None

    def _refusal(self, cell: str, row: int) -> InputError:
        column = quoted(self._table.header[self._place])
        start, text = f"{self._table.place(row)}: {column} is {quoted(cell)}", folded(cell)
        if re.match(_BY_ORDER["day-first"], text):
            if self._order:
                return InputError(f"{start}, which is no {self._order} date.\nMend it, or the map.")
            return MapNeeded(
                f"{start}, and fedss does not guess whether the day or the month comes first.\nIf "
                f"the day does, {advice('dates', 'day-first')}; if the month, "
                f"{line('dates', 'month-first')}."
            )
        if is_numeral(text):
            cure = "Give the column a date's format, or write its dates as 2024-01-31."
        else:
            cure = "Write it as 2024-01-31, with all four digits of the year."
        unknown = re.fullmatch(r"\D*|[-09/.: ]+", text)
        cure += f" {for_no_value(self._table.file_map, self._name, [cell])}" if unknown else ""
        return MapNeeded(f"{start}, which is not a date.\n{cure}")


def _quickly(cells: Cells) -> Vector | None:
    """Whole columns at once, where they are all ISO, with an offset or all without."""
    for unit, zone in product(("us", "ns"), (None, "UTC")):
        with suppress(pa.ArrowInvalid):
            kind = pa.timestamp(unit, zone)
            cells[:100].cast(kind)  # a failure is slow in proportion to its cells
            moments = cells.cast(kind).cast(pa.timestamp("us", zone), safe=False)
            return arrow.to_floats(moments.cast(pa.int64())) / (_DAY / timedelta(microseconds=1))
    return None


def date_text(days: float) -> str:
    return str(np.datetime64(math.floor(days), "D")) if math.isfinite(days) else "any date"


def _since_epoch(parts: dict[str, str | None]) -> timedelta:
    """A time with an offset is taken in UTC."""

    def number(name: str) -> int:
        return int(parts[name] or 0)

    month, hour = parts["month"] or "", number("hour")
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    day = number("year"), int(month) if month.isdigit() else _MONTH[month], number("day")
    moment = datetime(*day, hour, number("minute"), tzinfo=UTC) - _EPOCH
    offset = timedelta(hours=number("hours"), minutes=number("minutes"))
    seconds = timedelta(seconds=float((parts["second"] or "0").replace(",", ".")))
    return moment + seconds + (offset if parts["sign"] == "-" else -offset)
