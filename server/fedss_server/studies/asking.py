"""`ask` and `close`. A question joins the plan or, after the freeze, draws on the reserve."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from fedss.analyses.answers import Results
from fedss.analyses.runner import Run
from fedss.asking import Plan, add_to_plan, new_question
from fedss.errors import Cancelled, InputError, StillWaiting
from fedss.files import PathLike
from fedss.phrases import percent
from fedss.progress import say
from fedss.published import Published
from fedss.storage import PATIENCE, Database, exclusive, is_held
from fedss.study.folder import StudyFolder
from fedss.study.questions import Question
from fedss_server.database import changing, open_database
from fedss_server.studies.coordination import frozen_study, running_study, status
from fedss_server.studies.records import Records
from fedss_server.studies.status import headline, standing, troubles

SHORTEST_PAUSE, LONGEST_PAUSE = 0.01, 1.0  # seconds between looks for the answer
QUIET_SECONDS = 3  # after which it says what it waits for


def ask(
    kind: str,
    folder: PathLike = ".",
    *,
    name: str | None = None,
    where: str | None = None,
    share: float | None = None,
    wait: float | None = None,
    columns: str | Sequence[str] | None = None,
    by: str | None = None,
    formula: str | None = None,
    family: str | None = None,
    focus: str | None = None,
    time: str | None = None,
    event: str | None = None,
    times: str | Sequence[float] | None = None,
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
    wait: the most seconds to wait. The question stands, and the same call goes on waiting.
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
    options = {key: x for key, x in locals().items() if key not in ("kind", "folder", "wait")}
    place = StudyFolder(Path(folder))
    if not place.config.exists():
        return add_to_plan(place, kind, options)  # which says so, and leaves no lock behind
    with exclusive(place.plan_lock, PATIENCE):
        if status(folder)["phase"] in ("draft", "none"):
            return add_to_plan(place, kind, options)
    with closing(open_database(place)) as database:
        asked = _ask_later(database, kind, options)
        return _answer(place, database, asked, math.inf if wait is None else wait)


def close(folder: PathLike = ".") -> list[str]:
    """Give up the rest of the reserve. Return the questions that must be answered before the end.

    folder: the study's folder.
    """
    with changing(StudyFolder(Path(folder))) as database:
        if frozen_study(database).model() is not None:
            return []
        records = running_study(database)
        if not records.terms.reserve:
            raise InputError(
                "The study has no reserve, so it ends by itself when its plan is answered. "
                "`fedss cancel` ends it sooner."
            )
        run = records.run()
        run.close()
        records.save(run)
    return [one.question.name for one in run.state.waiting]


def _ask_later(database: Database, kind: str, options: Mapping[str, Any]) -> str:
    """Return the question's name. One that was asked before is not paid for again."""
    with database.transaction():
        run = Records(database).run()
        question = new_question(kind, options, run.names)
        if earlier := _asked_before(run, question, named=options["name"] is not None):
            say(f'This was asked already, as "{earlier}". To ask afresh, give another --name.')
            return earlier
        records = running_study(database)
        question = run.add(question)
        records.save(run)
    say(
        f'Asked "{question.name}" with {percent(question.share, 10)} of the budget, '
        f"which leaves {percent(run.reserve_left, 10)}."
    )
    return question.name


def _asked_before(run: Run, question: Question, *, named: bool) -> str | None:
    for other in reversed(run.questions):
        if (
            replace(question, name=question.name if named else other.name, share=other.share)
            == other
        ):
            return other.name
    return None


def _answer(place: StudyFolder, database: Database, name: str, patience: float) -> Published:
    """It comes once `serve` has put it in the folder's files, or has stopped short of that."""
    records, began, shown = Records(database), time.monotonic(), ""
    position = records.run().names.index(name)
    while records.published() <= position:
        waited, ending = time.monotonic() - began, records.ending()
        if ending and len(records.run().results.answers) <= position:
            raise Cancelled(f'The study ended before "{name}" was answered. {ending.reason}')
        if not is_held(place.lock) and len(records.run().results.answers) > position:
            break
        if waited > min(QUIET_SECONDS, patience):
            state = " ".join(troubles(place) or [headline(standing(database, records), brief=True)])
            if waited > patience:
                raise StillWaiting(f"{state} The question stands: run the same command later.")
            if state != shown:
                say(shown := state)
        time.sleep(min(SHORTEST_PAUSE + waited / 50, LONGEST_PAUSE))
    results = Results.from_message(records.run().results)
    return Published(results.answers[position], results)
