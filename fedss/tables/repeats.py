"""Stops at a person's second row, where it would be taken for another person's."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from fedss.arrays import Integers, Words
from fedss.tables import cells as arrow
from fedss.tables.cells import Cells
from fedss.tables.filemap import MapNeeded, advice, line
from fedss.tables.people import is_nobody
from fedss.tables.redcap import record_column
from fedss.tables.spelling import folded, quoted
from fedss.tables.table import Block, Table

_CORE = "patient|subject|participant|respondent"
_WHO = (
    f"{_CORE}|pat|pt|subj|ppt|person|pers|individual|indiv|record|rec|interviewee|client|member"
    "|customer|user|child|infant|baby|woman|student|pupil|employee|worker|resident|beneficiary"
    "|enrollee|donor|volunteer|medicalrecord|nhs|chart|socialsecurity|patienten|proband(?:en)?"
    "|teilnehmer|personen|paciente|paziente|participante"
)
_ID = "id|uid|uuid|guid|identifier|mrn"
_NUMBER = f"{_ID}|no|nr|nbr|num|number|nummer|key|code"
_AROUND = (
    "(?:unique|anon(?:ymi[sz]ed|ymous)?|pseudo|hash(?:ed)?|deid|study|trial|local|national|redcap)*"
)
_SURE = re.compile(
    rf"{_AROUND}(?:(?:{_WHO}){_AROUND}(?:{_NUMBER}|hash)+|(?:{_ID})(?:of|de|du)?(?:{_WHO})"
    rf"|.*(?:{_CORE})(?:{_ID}|ref|serial|token|label)|.*mrn|case(?:{_ID}|no|nr|num|number)"
    r"|(?:[up]|sub|resp|response|research|ehr|emr)?id|id(?:no|nr|num|number|code)|uuid|guid"
    rf"|identifier|ssn|usubjid|seqn|pseudonym|eid|empi|pidp){_AROUND}"
)
# These may also hold a kind, as `patient` holds in or out, and `study_id` the study's own name.
_LIKELY = re.compile(rf"{_CORE}|subj|person|individual|record|study(?:id|no|number)")
_HASHED_BYTES = 256


@dataclass(frozen=True)
class _Seen:
    table: str
    column: str
    rows: Integers
    hashes: Words  # eight bytes for a row, however long its identifier
    persons: Words | None
    digits: frozenset[int]


class Repeats:
    def __init__(self) -> None:
        self._seen: dict[str, list[_Seen]] = defaultdict(list)
        self._places: dict[int, str] = {}

    def begin(self, table: Table, categorical: Collection[int]) -> None:
        self._table, record = table, record_column(table)
        keys = {at: _key(name) for at, name in enumerate(table.header) if at not in categorical}
        self._places = {
            at: key
            for at, key in keys.items()
            if _SURE.fullmatch(key) or _LIKELY.fullmatch(key) or at == record
            if at != table.person and not table.file_map.one_row_per_person
        }
        table.used.update(self._places)

    def add(self, block: Block) -> None:
        for place, key in self._places.items():
            cells, person = arrow.as_text(block.columns[place]), self._table.person
            named = np.flatnonzero(~is_nobody(pc.utf8_trim_whitespace(cells)))
            persons = None if person is None else _hashes(block.columns[person])[named]
            content = arrow.joined(cells)
            digits = frozenset(digit for digit in b"0123456789" if digit in content)
            origin = self._table.name, self._table.header[place], block.rows[named]
            self._seen[key].append(_Seen(*origin, _hashes(cells)[named], persons, digits))

    def check(self) -> None:
        """Once all rows are read."""
        for key, seen in self._seen.items():
            hashes = np.concatenate([part.hashes for part in seen])
            different = 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))
            if different >= len(hashes) or _is_kind(key, seen, different):
                continue
            order = np.argsort(hashes, kind="stable")
            again = np.diff(hashes[order]) == 0
            if persons := [part.persons for part in seen if part.persons is not None]:
                again &= np.diff(np.concatenate(persons)[order]) != 0
            if len(pairs := np.flatnonzero(again)):
                first = pairs[np.argmin(order[pairs + 1])]
                raise _repeated(seen, order[first], order[first + 1], bool(persons))


def _is_kind(key: str, seen: list[_Seen], different: int) -> bool:
    """Two words or a flag, or the study's own name, all down a column."""
    if not _LIKELY.fullmatch(key) or different > 2 or sum(len(part.rows) for part in seen) <= 10:
        return False
    digits = {digit for part in seen for digit in part.digits}
    return digits in (set(), set(b"01")) or (key.startswith("study") and different == 1)


def _repeated(seen: list[_Seen], earlier: int, later: int, grouped: bool) -> MapNeeded:
    ends = np.cumsum([len(part.rows) for part in seen])
    (first, above), (second, row) = (
        (seen[part := int(np.searchsorted(ends, at, "right"))], seen[part].rows[at - ends[part]])
        for at in (earlier, later)
    )
    where = f"row {above}" if first.table == second.table else f"{first.table}, row {above}"
    taken = "the study's person column has them as two people" if grouped else None
    return MapNeeded(
        f"{second.table}, row {row}: {quoted(second.column)} repeats, as in {where}, and "
        f"{taken or 'the study takes each row as one person'}. Such a person is not protected.\n"
        f"If these rows are one person's, {advice('person', second.column)}. If they are different "
        f"people's, put {line('one_row_per_person', True)}. If a row is there twice, delete it."
    )


def _key(name: str) -> str:
    name = re.sub(r"\(.*\)", "", folded(name)).rpartition("/")[2]
    name = re.sub(r"(?<=id)(\.x|_x)$", "", name)  # as joins in R and pandas leave it
    return re.sub(r"[\W_]", "", name.replace("#", "no"))


def _hashes(cells: Cells) -> Words:
    """Alike for cells that differ only in case, outer spaces, leading zeros or a final .0."""
    cells = pc.ascii_ltrim(pc.ascii_lower(pc.utf8_trim_whitespace(arrow.as_text(cells))), "0")
    if b".0" in arrow.joined(cells):
        cells = pc.replace_substring_regex(cells, r"^(\d*)\.0+$", r"\1")
    ends, content = arrow.offsets(cells), arrow.joined(cells)
    starts, lengths = ends[:-1] - ends[0], np.diff(ends)
    words = np.ndarray(len(content) + 1, "<u8", content + bytes(8), strides=(1,))
    masks = np.array([256**count - 1 for count in range(9)], np.uint64)
    found = lengths.astype(np.uint64)
    for done in range(0, min(int(lengths.max(initial=0)), _HASHED_BYTES), 8):
        word = words[np.minimum(starts + done, len(content))] & masks[np.clip(lengths - done, 0, 8)]
        found = np.where(lengths > done, _mixed(_mixed(found) ^ word), found)
    return found


def _mixed(words: Words) -> Words:
    """One to one, with every bit felt in the others. It need not withstand an attack."""
    words = words * np.uint64(0x9E3779B97F4A7C15)
    return words ^ (words >> np.uint64(32))
