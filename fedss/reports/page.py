"""Answers as HTML. The templates escape all that they are given."""

from collections import Counter
from collections.abc import Callable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from fedss import phrases
from fedss.analyses.answers import Answer, Results
from fedss.progress import printable
from fedss.reports import overview, paging
from fedss.reports.blocks import Drawing, Methods


def study_page(results: Results) -> str:
    sections = [(answer, overview.section(answer, results)) for answer in results.answers]
    return _render("report.html", results=results, sections=sections, numbered=_numbering())


def answer_fragment(answer: Answer, results: Results) -> str:
    """For a notebook, which has none of the page's styles: so no drawings."""
    blocks = [b for b in overview.section(answer, results) if not isinstance(b, Drawing | Methods)]
    return _render("section.html", answer=answer, blocks=blocks, numbered=lambda _: "")


def _numbering() -> Callable[[str], Markup]:
    """`numbered("Figure")` starts a caption. It is real text, so it can be copied and searched."""
    counts = Counter[str]()

    def numbered(kind: str) -> Markup:
        counts[kind] += 1
        return Markup("<b>{} {}.</b> ").format(kind, counts[kind])

    return numbered


@pass_context
def _drawn(context: Context, drawing: Drawing) -> Markup:
    return Markup(_render(drawing.template, **drawing.values, numbered=context["numbered"]))


def _render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fedss.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # A name must not reverse the text around it. Markup is a subclass of str, and is left be.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters.update(
        short=phrases.short,
        quoted=phrases.quoted,
        number=phrases.number,
        counted=phrases.counted,
        kind=lambda block: type(block).__name__,
        drawn=_drawn,
        panels=paging.panels,
        groups=paging.groups,
        pieces=paging.pieces,
        fits=paging.fits,
        crowded=paging.crowded,
    )
    environment.globals.update(overview=overview)
    return environment
