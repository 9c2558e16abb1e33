"""Numbers and names as people read them."""

import math
from collections.abc import Sequence

UNKNOWN = "–"
LONGEST_NAME = 60
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: float, scale: float) -> str:
    """To the decimal place that would give `scale` two digits, or as a whole number."""
    if not math.isfinite(value):
        return UNKNOWN
    places = _places(scale)
    plain = abs(value) < 1e12 and places < 8
    text = f"{round(value, places) + 0.0:,.{places}f}" if plain else f"{value:.4g}"
    return text.replace("-", "−")


def margin(value: float, scale: float) -> str:
    """Never rounded to zero, which would pass for exact."""
    return "±" + number(max(value, 10.0 ** -_places(scale)), scale)


def declared(value: float) -> str:
    """A number that somebody chose, such as the end of a range."""
    return f"{value + 0.0:{',' * (abs(value) >= 1e4)}.12g}".replace("-", "−")


def tidy(value: float) -> float:
    """The end of a range as it was typed; or to four digits, if a calculation left it over ten."""
    if float(f"{value:.10g}") == float(f"{value:.13g}"):
        return value
    return round(value, _places(abs(value) / 100))


def power_of_ten(exponent: float) -> str:
    return "10" + str(round(exponent)).translate(_RAISED) if round(exponent) else "1"


def scientific(value: float) -> str:
    digits, exponent = f"{value:.3e}".split("e")
    return f"{float(digits):g}×".removeprefix("1×") + power_of_ten(int(exponent))


def percent(share: float, scale: float = 1) -> str:
    return number(100 * share, scale) + "%" if math.isfinite(share) else UNKNOWN


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def short(name: str) -> str:
    """On one line. Long names tend to differ at their ends, so the middle goes."""
    name, half = " ".join(name.split()), LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"


def quoted(name: str) -> str:
    return f"“{short(name)}”"


def listed(items: Sequence[str], most: int) -> str:
    items = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most + 1 else items
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _places(scale: float) -> int:
    return min(max(1 - math.floor(math.log10(scale)), 0), 300) if 0 < scale < math.inf else 0
