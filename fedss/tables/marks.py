"""A column's decimal mark. `1,234` is read only once the mark is settled, and never by a guess.

In a private table it takes two people's cells to settle it. Two files that differ by one person
then share one of them, so they settle on the same mark, or one of the files is refused.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from fedss.arrays import Integers
from fedss.tables import cells as arrow
from fedss.tables.cells import Cells
from fedss.tables.spelling import NUMBER, folded, is_numeral
from fedss.tables.table import Block, Table

Witnesses = dict[str, set[str]]  # by mark: up to two people whose cells can have no other
_MOST_CHOICES = 30
_CHOICES = re.compile(r"(?:0|[1-9]\d?)(?:,[1-9]\d?)+")


class DecimalMark:
    def __init__(
        self, table: Table, place: int, given: str | None, bare: Callable[[Cells], Cells]
    ) -> None:
        """`bare` takes the unit and the codes for no value from the column's cells."""
        self._table, self._place, self._bare = table, place, bare
        self._heard: Witnesses = defaultdict(set)
        self.value = given  # the mark so far: a cell with the other one is refused
        self.settled = given is not None
        # Among decimal commas, a lone 1.234 may be a slip of the hand.
        self.point_groups = self.settled

    def hear(self, cells: Cells, rows: Integers, block: Block | None = None) -> None:
        cells = self._bare(cells)
        counts = _add_witnesses(self._heard, self._table, cells, rows, block)
        self.value = self.value or max(counts, key=counts.__getitem__, default=None)
        self.settled |= self._enough(self._heard.get(self.value or "", ()))

    def assume_point(self) -> bool:
        """`1.234` has a decimal point, unless the file speaks against it."""
        table, marks = self._table, _file_witnesses(self._table)
        doubted = "." not in marks and (table.semicolons or "," in marks)
        if self.value == "," or doubted or (table.semicolons and table.private):
            return False
        self.value = "."
        return True

    def settle(self, doubtful: list[str]) -> None:
        """For cells that read both ways: by the other columns, and then from further down."""
        table, others = self._table, _file_witnesses(self._table)
        if len(marks := {*others, *self._heard, *(self.value or "")}) == 1:
            mark = marks.pop()
            grouped = sum(mark not in text for text in doubtful)
            # Without semicolons, a private file's points are decimal ones until its column objects.
            may_group = mark == "." or table.semicolons or not table.private
            people = {*others.get(mark, ()), *self._heard.get(mark, ())}
            if self._enough(people) and (
                not grouped or (1 < grouped == len(doubtful) and may_group)
            ):
                self.value, self.settled, self.point_groups = mark, True, bool(grouped)
                return
        for block in table.read():
            if arrow.is_text(cells := block.columns[self._place]):
                self.hear(cells, block.rows, block)
            if self.settled:
                return

    def _enough(self, people: Iterable[str]) -> bool:
        return len(set(people)) > self._table.private


def marks_of(text: str) -> str:
    """The decimal marks under which this is a number: both for 1,234, and none if it has none."""
    if "." not in text and "," not in text:
        return ""
    return "".join(mark for mark, pattern in NUMBER.items() if pattern.fullmatch(text))


def are_choices(table: Table, texts: list[str]) -> bool:
    """Whether `2,4` stands for the choices 2 and 4, as surveys save select-all questions."""
    lists = []
    for text in (text.replace(" ", "") for text in texts if "," in text):
        if not _CHOICES.fullmatch(text) or len(set(codes := text.split(","))) < len(codes):
            return False
        lists.append(list(map(int, codes)))
    later = {str(code) for codes in lists for code in codes[1:]}
    alone = later <= set(texts)  # as a choice may be, and a number's decimals seldom are
    if max(map(len, lists), default=0) > 2 or (len(later) > 1 and alone):
        return True
    halves = later == {"5"} and (len(lists) > 1 or table.separator != ",")
    if not lists or halves or table.semicolons or _shows_decimal_commas(table):
        return False
    rising = all(0 < first < second <= _MOST_CHOICES for first, second in lists)
    return alone or (rising and (table.separator == "," or len(lists) > 2))


def _shows_decimal_commas(table: Table) -> bool:
    return any(
        marks_of(text) == "," and not _CHOICES.fullmatch(text)
        for cells in (table.top.columns if table.top else ())
        if arrow.is_text(cells)
        for text in arrow.distinct(cells)[0]
    )


def _add_witnesses(
    found: Witnesses, table: Table, cells: Cells, rows: Integers, block: Block | None
) -> Counter[str]:
    """Returns how many cells can have only each mark."""
    texts = cells.to_pylist()
    marks = {text: marks_of(text) or marks_of(folded(text)) for text in set(texts) if text}
    counts: Counter[str] = Counter()
    for mark in (mark for mark in ".," if mark in marks.values()):
        own = rows[[at for at, text in enumerate(texts) if marks.get(text) == mark]]
        found[mark] |= table.two_people(own, block)
        counts[mark] = len(own)
    return counts


def _file_witnesses(table: Table) -> Witnesses:
    """Of the columns of numbers, in the first rows."""
    if "marks" not in table.habits and (top := table.top):
        found: Witnesses = table.habits.setdefault("marks", defaultdict(set))
        for cells in filter(arrow.is_text, top.columns):
            content = arrow.joined(cells)
            if any(mark.encode() in content and len(found.get(mark, ())) < 2 for mark in ".,"):
                texts = list(filter(None, arrow.distinct(cells)[0]))
                if 2 * sum(map(is_numeral, texts)) > len(texts):
                    _add_witnesses(found, table, cells, top.rows, top)
    return dict(table.habits.get("marks", {}))
