"""`fedss counts fit` and `fedss counts design`."""

import json
from typing import Any

import click

from fedss.cli.fitting import fit_options, run_fit


def _bounds(context: click.Context, option: click.Parameter, text: str | None) -> list[int] | None:
    if text is None:
        return None
    pieces = [piece.strip() for piece in text.removesuffix("+").split(",")]
    if not all(piece.isdecimal() and len(piece) < 10 for piece in pieces):
        raise click.BadParameter(
            'give each group\'s lowest count. For "0", "1-2", "3-5" and "6+", that is 0,1,3,6.'
        )
    return [int(piece) for piece in pieces]


def _span(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else tuple(float(end) for end in text.split(":", 1))
    except ValueError:
        raise click.BadParameter("give LOW:HIGH, such as 0.1:0.5, or one number.") from None


@click.group()
def counts() -> None:
    """Regression and questionnaire design for answers such as "never", "1-2" and "40+".

    \b
    Example:
      fedss counts fit --data survey.csv --formula "answer ~ age + sex" --family zip
      fedss counts design --answers 5 --mu 1:10
    """


@counts.command()
@fit_options
@click.option("--formula", required=True, help='The answer and its terms: "answer ~ age + sex".')
@click.option(
    "--family",
    type=click.Choice(["poisson", "zip", "negbin"], case_sensitive=False),
    default="poisson",
    show_default=True,
    help="Poisson, zero-inflated Poisson or negative binomial.",
)
@click.option(
    "--zero",
    metavar="TERMS",
    help='For zip, the terms of logit P(structural zero); "1" for none. Default: the formula\'s.',
)
@click.option(
    "--groups",
    metavar="0,1,3,6",
    callback=_bounds,
    help="Each group's lowest count; the last is open. Default: read from the answers.",
)
@click.option("--weights", metavar="COLUMN", help="Sampling weights. Gives sandwich errors.")
@click.option(
    "--sampling-weights", metavar="COLUMN", help="As --weights, where they look like frequencies."
)
@click.option("--frequencies", metavar="COLUMN", help="How many people gave each row.")
@click.option("--cluster", metavar="COLUMN", help="Allow for dependence within these, as schools.")
@click.option(
    "--wave", metavar="COLUMN", help="Questionnaires whose groups differ. Default: files."
)
@click.option(
    "--lowest",
    type=click.IntRange(0, 10**9),
    metavar="COUNT",
    help="The least count that the sample could hold: 1 for users only. Default: judged.",
)
@click.option("--exposure", metavar="COLUMN", help="Time at risk: the mean is proportional to it.")
def fit(**shared: Any) -> None:
    """Fit a regression to grouped or exact counts, by maximum likelihood.

    Answers may read "0", "never", "1-2", "1 to 2 times", "40+" or "40 or more". Plain integers are
    exact counts. Text columns become factors. A formula may hold + - : * and brackets, C(x),
    log(x), sqrt(x), I(x^2) and offset(log(x)); it never runs code.

    \b
    Example:
      fedss counts fit --data survey.csv --formula "answer ~ age + sex" \\
          --family zip --zero "age" --out survey.fedss
    """
    from fedss.v1.counts_pb2 import CountsOptions

    own = {name: shared.pop(name) for name in CountsOptions.DESCRIPTOR.fields_by_name}
    run_fit("counts", CountsOptions(**own), **shared)


@counts.command()
@click.option("--answers", type=int, required=True, metavar="N", help="How many answers to offer.")
@click.option("--mu", metavar="LOW:HIGH", callback=_span, help="A uniform prior on the mean.")
@click.option(
    "--p-zero",
    metavar="LOW:HIGH",
    callback=_span,
    help="With --mu, a uniform prior on P(structural zero). Designs for a zero-inflated Poisson.",
)
@click.option(
    "--prior", metavar="FILE", help="A table of points: mu and, if wanted, p_zero, weight."
)
@click.option("--pilot", metavar="MODEL", help="Take the prior from `fit`'s model, or a study's.")
@click.option("--question", metavar="NAME", help="The pilot, where a study has several.")
@click.option(
    "--criterion",
    type=click.Choice(["A", "D", "E"], case_sensitive=False),
    metavar="[A|D|E]",
    default="D",
    show_default=True,
    help="Minimise the sum of the variances (A), their determinant (D) or the largest (E).",
)
@click.option("--zero-alone", is_flag=True, help='Keep "0" as an answer of its own.')
@click.option(
    "--compare",
    metavar="0,1,3,6",
    callback=_bounds,
    help="A scheme to set beside the best, by its lowest counts. Default: the pilot's.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def design(as_json: bool, **options: Any) -> None:
    """Find the grouping into N answers that loses the least information.

    Say what you expect of the respondents with one of --mu, --prior and --pilot.

    \b
    Example:
      fedss counts design --answers 5 --mu 1:10 --p-zero 0.6:0.9 --compare 0,1,3,6,10
      fedss counts design --answers 7 --pilot survey.fedss --zero-alone
    """
    from fedss.counts import designing

    found = designing.design(**options)
    click.echo(json.dumps(found.summary, indent=2) if as_json else found.text)
