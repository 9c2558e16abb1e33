"""From a study's model to the page. The template escapes all that it is given."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from fedss.progress import printable
from fedss.summary import phrases, wording
from fedss.summary.effects import effects
from fedss.summary.findings import SMALL_COUNT
from fedss.summary.model import SummaryModel
from fedss_server.report import charts, cohort
from fedss_server.report.methods import methods, reference_kind

MOST_BARS = 20
MOST_PANELS = 24  # the rest are folded away
MOST_TABLE_ROWS = 120  # a longer Table 1 goes to the end, or it would bury the results


def page(model: SummaryModel) -> str:
    found, schema, ranked = model.findings, model.terms.schema, effects(model)
    groups = cohort.table_one(schema, found) if found else []
    differences = cohort.differences(schema, found) if found else []
    return _template().render(
        model=model,
        found=found,
        outcome=schema.outcome,
        headline=wording.headline(model, ranked),
        privacy=wording.privacy(model),
        public_rows=wording.public_rows(model),
        groups=groups,
        long_table=sum(1 + len(group.counts) for group in groups) > MOST_TABLE_ROWS,
        differences=differences,
        difference_axis=charts.difference_axis(differences[:MOST_BARS]),
        calibration=charts.calibration(model),
        panels=charts.panels(model, ranked),
        prediction_axis=charts.prediction_axis(model, ranked),
        reference_kind=reference_kind(model),
        spectrum=charts.spectrum(model),
        methods=methods(model, has_effects=bool(ranked)),
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("fedss_server.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # A name must not reverse the text around it. Markup is a subclass of str, and is left be.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters.update(
        short=phrases.short, quoted=phrases.quoted, number=phrases.number, counted=phrases.counted
    )
    environment.globals.update(
        wording=wording,
        MOST_BARS=MOST_BARS,
        MOST_PANELS=MOST_PANELS,
        NOTABLE=cohort.NOTABLE,
        SMALL_COUNT=SMALL_COUNT,
    )
    return environment.get_template("report.html")
