"""Answers as plain text."""

from textwrap import fill

from fedss.analyses.answers import Answer, Results
from fedss.reports import overview
from fedss.reports.blocks import Block, Facts, Paragraph, Result, Table
from fedss.text import aligned

WIDTH = 100
LABEL_WIDTH = 16


def study_text(results: Results) -> str:
    terms = results.terms
    facts = Facts({**overview.terms_facts(results).items, "Privacy": _privacy(results)})
    parts = [
        _wrapped(f"Study {terms.id}: {terms.title}"),
        _wrapped(overview.SIMULATED) * results.simulated,
        _text(facts),
        *(answer_text(answer, results) for answer in results.answers),
    ]
    return "\n\n".join(filter(None, parts))


def answer_text(answer: Answer, results: Results) -> str:
    title = answer.question.name + " (not planned)" * (not answer.planned)
    parts = [f"{title}\n{'=' * len(title)}", *map(_text, overview.section(answer, results))]
    parts.append("\n".join(_wrapped(str(note), "Note: ") for note in answer.notes))
    return "\n\n".join(filter(None, parts))


def _text(block: Block) -> str:
    if isinstance(block, Result | Paragraph):
        return _wrapped(block.text)
    if isinstance(block, Facts):
        items, width = block.items.items(), max([LABEL_WIDTH, *(len(x) + 4 for x in block.items)])
        return "\n".join(_wrapped(text, f"  {label}".ljust(width)) for label, text in items)
    if isinstance(block, Table):
        rows = [[_cell(cell) for cell in row] for row in (block.header, *block.rows)]
        return "\n".join(
            filter(None, [_wrapped(block.caption), *aligned(rows), _wrapped(block.legend)])
        )
    return ""


def _cell(text: str) -> str:
    return "  " * text.startswith(" ") + " ".join(text.split())


def _privacy(results: Results) -> str:
    if (terms := overview.privacy(results)) is None:
        return overview.NO_NOISE
    # Without spaces, so that no line breaks inside a figure.
    return (
        f"{'A real study would reveal' if results.simulated else 'Revealed'} about one person, at "
        f"δ={terms.delta}: at most ε={terms.limit[0]} to whoever holds the answers, and to an "
        f"aggregator that relays keys honestly; at most ε={terms.limit[1]} to one that swaps keys "
        f"or controls all other sites. Spent: ε={terms.spent[0]} and ε={terms.spent[1]}."
    )


def _wrapped(text: str, label: str = "") -> str:
    """Later lines are indented, so that a name cannot pose as another row."""
    return fill(
        " ".join(text.split()),
        WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_on_hyphens=False,
    )
