"""An answer's counts of people, with the margins of their noise."""

from collections.abc import Mapping
from typing import Any

from fedss.analyses.answers import Z95
from fedss.phrases import margin, number


def with_margins(people: Mapping[str, Any], **sds: float) -> dict[str, Any]:
    """`sds` are those of the counts' noise. A missing count that may be noise alone becomes 0."""
    margins = {name: Z95 * sd for name, sd in sds.items() if sd > 0 and name in people}
    if not margins:
        return dict(people)
    faint = "missing" in margins and people["missing"] <= margins["missing"]
    return {**people, **({"missing": 0} if faint else {}), "margins": margins}


def count_text(people: Mapping[str, Any], name: str, *, noisy: bool) -> str:
    """Such as "1,637 ±330". An effective size carries noise that has no known margin."""
    if people[name] is None:
        return "not known" if noisy else "hidden"
    if not (known := people.get("margins", {}).get(name)):
        return "about " * (noisy and people[name] > 0) + number(people[name], 10)
    if name == "missing" and not people[name]:
        return f"too few to tell from the noise of {margin(known, 10)}"
    return f"{number(people[name], 10)} {margin(known, 10)}"
