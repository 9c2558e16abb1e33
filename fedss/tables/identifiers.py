"""Columns of a public file that are no predictors, and should not be sent to every site."""

import math
import re
from collections.abc import Sequence

import numpy as np

from fedss.arrays import Vector
from fedss.tables.levels import PAIRS, Labels
from fedss.tables.schema import Column
from fedss.tables.spelling import folded, level_key, name_key

MAX_LEVELS = 100

_ID_WORDS = {"id", "uid", "uuid", "guid", "mrn", "ssn", "identifier", "pseudonym", "passport"}
_PEOPLE = "patient|pat|subject|subj|participant|person|record|case|respondent|response|study|user"
_ID_NAMES = re.compile(
    rf"({_PEOPLE}|row|serial|sample|hospital|nhs|account|encounter|admission|medicalrecord)"
    r"(id|no|nr|nbr|num|number|key|code)|patient|subject|participant|person|respondent|record"
    r"|[pseh]id|usubjid|seqn|index|row|rownames?|unnamed:\d+|\.\.\.\d+|externalreference"
)
_PERSONAL = re.compile(
    rf"(recipient|{_PEOPLE}|home|mobile|contact)?"
    r"((first|last|full|given|family|middle|maiden|sur|fore)?name(first|last)?|initials"
    r"|email(address)?|(tele)?phone(number|\d)?|(street|ip)?address|(zip|post|postal)code|zip"
    r"|dob|dateofbirth|birthdate|birthday)|location(latitude|longitude)"
)
_DATES = {"date", "datetime", "timestamp"}
_SPANS = {"age", "days", "weeks", "months", "years"}  # as in age_at_index_date
_REMARKS = {"comment", "comments", "note", "notes", "remark", "remarks"}
_WEIGHT = "weights?|wei?ght|wgt|wght|wt|gewicht|poids|peso"
_DESIGN = (
    "sampl(?:e|ing)|samp|survey|svy|design|post(?:strat[a-z]*)?|ps|raked|raking|calibrat[a-z]+|fnl"
    "|probability|prob|expansion|population|pop|person|per|household|hh|replicate|rep|analysis|case"
    "|frequency|freq|nonresponse|interview|exam|panel|ipw?|iptw|psp|an|llcp|asec"
)
_SURVEY_WEIGHT = re.compile(
    rf"(?:final|base)?(?:{_DESIGN})+(?:{_WEIGHT})p?\d*|(?:{_WEIGHT})(?:{_DESIGN})+"
    r"|[dp]w(?:eight|ght|gtp?)|finalw(?:gh?)?t|wt(?:mec|int|saf|ss|fa|fin)\w*|ipt?w|ponderation|hochrechnungsfaktor"
    r"|expansionfactor|factor(?:de)?expansi[oó]n"
)
_ANY_WEIGHT = re.compile(rf"(?:final|base)?(?:{_WEIGHT})\d*|w")
HEAVIEST = 7000  # a newborn's grams, the largest number that a person's weight can be
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CONTENTS = {
    "e-mail addresses": re.compile(r"\S+@\S+\.\w+"),
    "network addresses": re.compile(r"https?://.*|\d+\.\d+\.\d+\.\d+"),
    "dates or times": re.compile(
        r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
        rf"|\d\d?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ t:].*)?|\d\d?:\d\d.*"
    ),
    "phone numbers": re.compile(r"\+\d[\d ()-]{8,}|\(?\d{3}\)?[ -]\d{3}-\d{4}"),
}


def by_name(name: str) -> str | None:
    """Why a column of this name is left out, if it is."""
    words = re.findall(r"[^\W_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))) or [""]
    key = name_key(name)
    if {words[0], words[-1]} & _ID_WORDS or _ID_NAMES.fullmatch(key):
        return "its name is that of an identifier"
    if _PERSONAL.fullmatch(key) or words[0] == "street":
        return "its name is that of a personal detail"
    if {words[0], words[-1]} & _DATES and not _SPANS.intersection(words[:-1]):
        return "its name is that of a date"
    if key in _REMARKS:
        return "its name is that of free text"
    return "it is REDCap's own" if words[0] == "redcap" or key == "complete?" else None


def is_survey_weight(column: Column) -> bool:
    """By its name; or, where that may be a body's weight too, by its values or declared range."""
    key = re.sub(r"[\W_]", "", folded(column.name))
    if column.levels or column.date or column.low < 0:
        return False
    if _SURVEY_WEIGHT.fullmatch(key) or not _ANY_WEIGHT.fullmatch(key):
        return bool(_SURVEY_WEIGHT.fullmatch(key))
    if math.isnan(column.mean):
        return column.high > HEAVIEST or (column.low < 0.3 and 1 < column.high <= 25)
    normalised = abs(column.mean - 1) < 0.15 and column.low > 0
    return normalised or column.sd > (0.4 if column.high > HEAVIEST else 0.9) * column.mean


def is_yes_or_no(labels: Labels) -> bool:
    """Such a column names nobody, even if it is called `telephone` or `up_to_date`."""
    return sorted(map(level_key, labels.levels)) in [sorted(pair) for pair in PAIRS]


def by_pattern(labels: Labels) -> str | None:
    sample = [folded(level)[:200] for level in labels.levels[:200]]
    for what, pattern in _CONTENTS.items():
        if 2 * sum(pattern.fullmatch(text) is not None for text in sample) > len(sample):
            return f"it holds {what}"
    return None


def by_text(labels: Labels) -> str | None:
    filled, levels = int((labels.codes >= 0).sum()), labels.levels
    if not filled:
        return "it is empty"
    if reason := by_pattern(labels):
        return reason
    single = int((np.bincount(labels.codes + 1)[1:] == 1).sum())
    if (len(levels) > 3 and 2 * single > filled) or (
        single == filled and filled < len(labels.codes)
    ):
        return "most of its values occur once, as identifiers and free text do"
    if len(levels) > MAX_LEVELS:
        return f"it has over {MAX_LEVELS} different values"
    if len(levels) >= 20 and _are_serial(levels):
        return "it holds serial codes, as identifiers are"
    return "it holds free text" if max(map(len, levels)) > 200 else None


def by_numbers(values: Vector) -> str | None:
    known = values[~np.isnan(values)]
    if not len(known):
        return "it is empty"
    if len(known) < 10 or (known != np.rint(known)).any():
        return None
    ordered = np.unique(known)
    span = ordered[-1] - ordered[0]
    dense = span == len(known) - 1 or (len(known) >= 30 and span < 1.2 * len(known))
    # A run of ages starts between 1 and 100, and a numbering does not.
    if dense and len(ordered) == len(known) and not 1 < ordered[0] < 100:
        return "it numbers the rows"
    # Amounts this large vary in length, or are rounded. A person may have several rows.
    one_length = ordered[0] >= 1e6 and len(f"{ordered[0]:.0f}") == len(f"{ordered[-1]:.0f}")
    if one_length and len(ordered) >= 10 and (ordered % 100).any():
        return "it holds long whole numbers of one length, as identifiers and dates are"
    return None


def _are_serial(levels: Sequence[str]) -> bool:
    """P001, P002, P003, and so on, with few gaps."""
    found = [match for level in levels if (match := re.fullmatch(r"(\D*)(\d{3,18})", level))]
    if len(found) < len(levels) or len({match[1] for match in found}) > 1:
        return False
    numbers = [int(match[2]) for match in found]
    return max(numbers) - min(numbers) < 2 * len(numbers)
