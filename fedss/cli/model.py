"""`fedss predict` and `fedss show`."""

import click

from fedss.progress import printable


@click.command()
@click.argument("model")
@click.option("--data", required=True, metavar="FILE", help="The rows to predict for.")
@click.option("--map", "file_map", metavar="FILE", help="This file's own names, codes and units.")
@click.option("--out", metavar="FILE", help="Write the CSV here, not to standard output.")
def predict(model: str, data: str, file_map: str | None, out: str | None) -> None:
    """Write a CSV of the input's columns, then `prediction`.

    For an outcome with two levels, that is the probability of the second.

    \b
    Example:
      fedss predict study/model.fedss --data new.csv --out predicted.csv
    """
    from fedss.files import check_output
    from fedss.prediction import predicted_rows
    from fedss.tables.writing import write_csv

    check_output(out, model, file_map)
    write_csv(predicted_rows(model, data, file_map), out)


@click.command()
@click.argument("model")
def show(model: str) -> None:
    """Summarise a model: what it predicts, from what, and how well.

    \b
    Example:
      fedss show study/model.fedss
    """
    from fedss import prediction

    click.echo(printable(prediction.show(model)))
