"""`fedss predict`, `fedss show` and `fedss report`."""

import json

import click

from fedss.progress import printable


@click.command()
@click.argument("model")
@click.option(
    "--data", required=True, multiple=True, metavar="FILE", help="The rows. Repeat to stack."
)
@click.option("--map", "file_map", metavar="FILE", help="This file's own names, codes and units.")
@click.option("--out", metavar="FILE", help="Write the CSV here, not to standard output.")
@click.option("--question", metavar="NAME", help="The answer to predict by, where several can.")
def predict(
    model: str, data: tuple[str, ...], file_map: str | None, out: str | None, question: str | None
) -> None:
    """Write a CSV of the input's columns, then `prediction`.

    For an outcome with two levels, that is the probability of the second. A regression takes "yes"
    or "true" wherever it stands. `fedss show` names the level.

    \b
    Example:
      fedss predict study/model.fedss --data new.csv --out predicted.csv
    """
    from fedss.files import check_output
    from fedss.prediction import predicted_rows
    from fedss.tables.writing import write_csv

    check_output(out, model, file_map)
    write_csv(predicted_rows(model, data, file_map, question), out)


@click.command()
@click.argument("model")
@click.option("--json", "as_json", is_flag=True, help="Print a study's answers as JSON.")
def show(model: str, as_json: bool) -> None:
    """Print a study's answers; or say what a module's model predicts, and how well.

    \b
    Example:
      fedss show study/model.fedss
    """
    from fedss import prediction

    found = prediction.show(model, json=as_json)
    click.echo(json.dumps(found, indent=2) if as_json else printable(found))


@click.command()
@click.argument("model")
@click.option("--out", required=True, metavar="FILE", help="The HTML file to write.")
def report(model: str, out: str) -> None:
    """Write a study's report from its model file, as `serve` does after each answer.

    \b
    Example:
      fedss report model.fedss --out report.html
    """
    from fedss.reports.outputs import report as write_report

    click.echo(write_report(model, out))
