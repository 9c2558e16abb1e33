"""The half of `ask` that comes before `serve`: adding a question to study.toml."""

from collections.abc import Iterable, Mapping
from typing import Any

from fedss.errors import InputError
from fedss.files import read_file, write_file
from fedss.results import Row, Tabular
from fedss.study.folder import StudyFolder
from fedss.study.names import check_distinct, split_names
from fedss.study.questions import MAX_MODEL_BYTES, Question, default_name
from fedss.study.terms import Terms


class Plan(Tabular):
    """A study's questions, each with its share of the budget."""

    def __init__(self, terms: Terms, text: str) -> None:
        self._terms, self.text = terms, text

    @property
    def rows(self) -> list[Row]:
        plan = self._terms.plan
        return [{"name": q.name, "kind": q.kind, "share": q.share, **q.options} for q in plan]

    def as_json(self) -> dict[str, Any]:
        questions = {row["name"]: row for row in self.rows}
        return {
            "questions": questions,
            "reserve": self._terms.reserve,
            "rounds": self._terms.rounds,
        }


def new_question(kind: str, options: Mapping[str, Any], taken: Iterable[str]) -> Question:
    """From the options of `ask`, of which None means not given."""
    given = {name: value for name, value in options.items() if value is not None}
    if "share" in given and not 0 < given["share"] <= 1:
        raise InputError(f"--share is {given['share']:g}. Give a number above 0, and at most 1.")
    try:
        times = tuple(map(float, split_names(given.get("times"))))
    except ValueError:
        raise InputError(f"--times is {given['times']!r}. Give numbers, as in 365,730.") from None
    given |= {"columns": split_names(given.get("columns")), "times": times}
    if "model" in given:
        given["model"] = read_file(given["model"], "a model", MAX_MODEL_BYTES)
    given.setdefault("name", default_name(kind, taken))
    return Question(kind, **given)


def add_to_plan(place: StudyFolder, kind: str, options: Mapping[str, Any]) -> Plan:
    # Here, since a later question needs none of these, and they double its start-up.
    from fedss.analyses.planning import drafted, plan_text, question_from
    from fedss.study.config import parse_config, read_config_text
    from fedss.study.template import entry_text

    text = read_config_text(place.config)
    config = parse_config(text, place.config)
    question = new_question(kind, options, (one.name for one in config.questions))
    questions = [*(question_from(one, place.path) for one in config.questions), question]
    check_distinct((one.name for one in questions), "among the questions")
    study = drafted(config, place.config, questions=questions)
    entry = {name: value for name, value in vars(question).items() if value}
    if question.model:  # a copy, so that the folder holds all that is broadcast
        entry["model"] = f"{question.name}.validated.fedss"
        write_file(place.path / entry["model"], question.model)
    text = text.rstrip("\n") + "\n" + entry_text("questions", entry)
    parse_config(text, place.config)
    write_file(place.config, text.encode())
    return Plan(study.terms, plan_text(study, config.expected_rows))
