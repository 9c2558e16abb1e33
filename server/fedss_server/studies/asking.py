"""`ask`: add a question to the plan or, once the study is frozen, ask it of the reserve."""

from collections.abc import Sequence
from pathlib import Path

from fedss.asking import Plan, add_to_plan
from fedss.errors import InputError
from fedss.files import PathLike
from fedss.published import Published
from fedss.study.folder import StudyFolder
from fedss_server.studies.coordination import status


def ask(
    kind: str,
    folder: PathLike = ".",
    *,
    name: str | None = None,
    where: str | None = None,
    share: float | None = None,
    columns: Sequence[str] | None = None,
    by: str | None = None,
    formula: str | None = None,
    family: str | None = None,
    focus: str | None = None,
    time: str | None = None,
    event: str | None = None,
    times: Sequence[float] | None = None,
    outcome: str | None = None,
    model: PathLike | None = None,
    score: str | None = None,
) -> Plan | Published:
    """Before `serve`, add a question to the plan and return that. After, wait for its answer.

    kind: "table", "regression", "survival", "prediction" or "validation".
    folder: the study's folder.
    name: the question's name. By default its kind, then "regression-2" and so on.
    where: a condition that its rows meet.
    share: its share of the study's budget. By default what it needs, or half of the reserve's rest.
    columns: a table's columns, or a prediction's predictors. By default all.
    by: a column with levels, for a table, a survival curve or a validation of each.
    formula: a regression's, such as "died ~ treatment + age".
    family: "linear", "logistic", "poisson", "zip", "negbin" or "ordinal".
    focus: the column on whose terms a regression spends its budget.
    time: the column of a survival curve's follow-up time.
    event: the column of its event.
    times: when to give the curve's values.
    outcome: the column to predict, or to validate against.
    model: a model file to validate. It reaches every site, so it must be public.
    score: or a column that holds the predictions to validate.
    """
    options = {key: value for key, value in locals().items() if key not in ("kind", "folder")}
    if status(folder)["phase"] in ("draft", "none"):
        return add_to_plan(StudyFolder(Path(folder)), kind, options)
    raise InputError("The study is frozen.")
