"""The counts of people, as every kind of section shows them."""

from fedss.analyses.answers import SMALL_COUNT, Answer
from fedss.analyses.people import count_text

LABELS = {
    "analysed": "People",
    "events": "Events",
    "missing": "Left out",
    "effective": "Effective size",
}
MARGINS = "A ± after a count is the 95% margin of its noise."


def people_text(answer: Answer, *, noisy: bool) -> str:
    """Such as "11,066 ±40 people"."""
    if "analysed" not in answer.people:
        return "the people"
    if answer.people["analysed"] is None:
        return f"fewer than {SMALL_COUNT} people"
    return f"{count_text(answer.people, 'analysed', noisy=noisy)} people"


def people_facts(answer: Answer, *, noisy: bool) -> dict[str, str]:
    people = answer.people
    facts = {LABELS[x]: count_text(people, x, noisy=noisy) for x in LABELS if x in people}
    if "margins" in people:
        facts["People"] += " (the 95% margin of the noise)"
    return facts
