"""When two spellings mean the same name, level or number."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

# "None" is not here: it is an answer. SAS and Stata write their missing values as .a to .z.
MISSING = frozenset(
    ["", "na", "n/a", "nan", "null", ".", "?", "#n/a", "#null!", "<na>", "\\n", "._"]
    + [f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
)
TICKS = {"false": 0, "true": 1, "unchecked": 0, "checked": 1}
# By decimal mark: a number, whose thousands may be set apart.
NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:e[-+]?\d+)?",
        re.ASCII,
    )
    for mark, group in [(".", ","), (",", ".")]
}

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\u2060\ufeff\u00ad"))
_PUNCTUATION = str.maketrans("‘’“”–—−", "''\"\"---")
_DECIMAL = re.compile(r"\+?(-?)(?=\.?\d)(\d*)(?:\.(\d*)|,(\d{1,2}))?", re.ASCII)
_WHOLE = re.compile(r"(-?\d+)\.0+", re.ASCII)
_JOINTS = re.compile(r"(?<=[^\W_])[ _.-]+(?=[^\W\d_])|(?<=[^\W\d_])[ _.]+(?=\d)")


def trimmed(text: str) -> str:
    """Without what nobody sees: outer spaces, invisible marks, the way an accent is stored."""
    if text.isascii():
        return text.replace("\0", "").strip()
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip()


def folded(text: str) -> str:
    """Also without case, width, and the number of spaces between words."""
    text = trimmed(text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)
    return " ".join(text.casefold().split())


@lru_cache(2**15)
def name_key(name: str) -> str:
    """`Log Wage`, `log_wage` and `log.wage` agree. `Q1_1` and `Q11` do not."""
    return re.sub(r"(?<=\d)[ _.](?=\d)", "_", _JOINTS.sub("", folded(name)))


def level_key(text: str) -> str:
    """`Non smoker` and `nonsmoker` agree, and so do `1`, `01` and `1.0`."""
    text = folded(text)
    if not (number := _DECIMAL.fullmatch(text)):
        return re.sub(r"(?<!\d) | (?!\d)", "", text) if " " in text else text
    fraction = (number[3] or number[4] or "").rstrip("0")
    return f"{number[1]}{number[2].lstrip('0') or 0}.{fraction}".rstrip(".")


def label(text: str) -> str:
    """A cell as a level or an identifier: `12.0` is `12`, and `007` stays as it is."""
    text = trimmed(text)
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def is_missing(text: str) -> bool:
    return folded(text) in MISSING


def is_numeral(text: str) -> bool:
    """Whether it is a number with either decimal mark."""
    text = folded(text)
    return any(pattern.fullmatch(text) for pattern in NUMBER.values())


def quoted(text: str) -> str:
    text = " ".join(text.split())
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def listed(texts: Iterable[str], most: int = 8) -> str:
    texts = list(texts)
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + rest


def nearest(name: str, others: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    key, keys = name_key(name), {name_key(other)[:200]: other for other in others if other}
    close = get_close_matches(key[:200], keys, 1, 0.7)
    close += [other for other in keys if len(key) > 2 and other.startswith(key)]
    return keys[close[0]] if close else None
