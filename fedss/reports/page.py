"""Answers as HTML. The templates escape all that they are given."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from fedss import phrases
from fedss.analyses.answers import Answer, Results
from fedss.progress import printable
from fedss.reports import overview
from fedss.reports.blocks import Drawing, Methods


def study_page(results: Results) -> str:
    sections = [(answer, overview.section(answer, results)) for answer in results.answers]
    return _render("report.html", results=results, sections=sections)


def answer_fragment(answer: Answer, results: Results) -> str:
    """For a notebook, which has none of the page's styles: so no drawings."""
    blocks = [b for b in overview.section(answer, results) if not isinstance(b, Drawing | Methods)]
    return _render("section.html", answer=answer, blocks=blocks)


def _render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    from markupsafe import Markup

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
        drawn=lambda drawing: Markup(_render(drawing.template, **drawing.values)),
    )
    environment.globals.update(overview=overview)
    return environment
