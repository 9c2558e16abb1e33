"""From study.toml to a study: its columns, and each question's share of the budget and rounds."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fedss import limits
from fedss.analyses.runner import LEAST_SHARE, SLACK, count_noise
from fedss.analyses.seam import Context, Subject, prepare
from fedss.arrays import Matrix
from fedss.errors import InputError
from fedss.files import read_file
from fedss.phrases import percent, short
from fedss.progress import say
from fedss.study.columns import read_columns, variables_of
from fedss.study.config import Config, QuestionConfig, parse_config, read_config_text
from fedss.study.frozen import ModelSettings, Study, new_terms
from fedss.study.questions import MAX_MODEL_BYTES, Question
from fedss.tables.schema import Column
from fedss.text import aligned

# For some twenty later questions. It is the budget that limits what they tell.
RESERVE_ROUNDS = 400


def load_study(path: Path) -> Study:
    return study_from(parse_config(read_config_text(path), path), path)


def study_from(config: Config, path: Path) -> Study:
    """A study that can be run."""
    if not (config.questions or config.reserve):
        raise InputError(f"{path} has no question. Add one with `fedss ask`, then try again.")
    return drafted(config, path)


def drafted(
    config: Config,
    path: Path,
    own: tuple[list[Column], Matrix] | None = None,
    questions: Sequence[Question] = (),
) -> Study:
    """Its plan may be empty yet. The columns with their public rows, and the plan, may be given."""
    variables, public = variables_of(config, *(own or read_columns(config, path)))
    terms = new_terms(variables, config.sites, config.privacy.budget(), title=config.title)
    study = Study(terms, public, ModelSettings(**config.model.model_dump()))
    questions = questions or [question_from(one, path.parent) for one in config.questions]
    return planned(study, questions, config.reserve, config.rounds)


def question_from(config: QuestionConfig, folder: Path) -> Question:
    model = read_file(folder / config.model, "a model", MAX_MODEL_BYTES) if config.model else b""
    given: dict[str, Any] = dict(config) | {"share": config.share or 0, "model": model}
    return Question(**given)


def planned(
    study: Study, questions: Sequence[Question], reserve: float = 0, rounds: int | None = None
) -> Study:
    """The study with this plan. Questions without a share divide the rest by what each needs."""
    for question in questions:
        if 0 < question.share < LEAST_SHARE:
            raise InputError(f'The share of "{question.name}" is tiny. Give {LEAST_SHARE} or more.')
    analyses = [prepare(Subject(study, question)) for question in questions]
    reserve = reserve if questions else math.ceil(reserve)
    rest = 1 - reserve - math.fsum(question.share for question in questions)
    needs = [0 if q.share else one.need for q, one in zip(questions, analyses, strict=True)]
    if rest < (LEAST_SHARE * sum(needs) / min(filter(None, needs)) if any(needs) else -SLACK / 4):
        raise InputError(
            f"The shares that are given and the reserve add up to {100 * (1 - rest):.6g}% of the "
            "budget, which leaves too little for the plan. Lower one, here or in study.toml."
        )
    plan = [
        replace(question, share=question.share or rest * need / sum(needs))
        for question, need in zip(questions, needs, strict=True)
    ]
    if rounds and rounds < len(plan):
        raise InputError(f"{len(plan)} questions need more than rounds = {rounds}. Leave it out.")
    if rounds and plan[1:] and rounds < (needed := sum(one.rounds for one in analyses)):
        say(
            f"Warning: these questions would use {needed} rounds, and study.toml has rounds = "
            f"{rounds}, so the answers will be rougher. Delete that line."
        )
    attempts = 2 if study.terms.allows_drops else 1  # a question starts again after a drop
    wanted = attempts * sum(one.rounds for one in analyses) + RESERVE_ROUNDS * (reserve > 0)
    old = study.terms
    terms = new_terms(
        *(old.variables, old.sites, old.budget, plan),
        title=old.title,
        rounds=rounds or min(max(wanted, 1), limits.MAX_ROUNDS),
        reserve=reserve,
        nonce=os.urandom(16),
    )
    return replace(study, terms=terms)


def plan_text(study: Study, people: int | None) -> str:
    """Each question with its share; and, for so many people, what the noise will cost it."""
    terms = study.terms
    rows = [(short(one.name), percent(one.share, 10), str(one)) for one in terms.plan]
    rows += [("reserve", percent(terms.reserve, 10), "for later questions")] * (terms.reserve > 0)
    if (unused := 1 - terms.reserve - math.fsum(q.share for q in terms.plan)) >= LEAST_SHARE:
        rows.append(("unused", percent(unused, 10), "unless more is asked before `fedss serve`"))
    lines = ["The plan, with each share of the budget:", *aligned(rows, "<><")]
    for question in terms.plan if people and terms.budget else ():
        analysis = prepare(Subject(study, question))
        noise = count_noise(terms.budget, len(terms.sites), 0, question.share)
        context = Context(noise, min(analysis.rounds, terms.rounds), terms.sites)
        lines.append(f"{question.name}: {analysis.forecast(context, people or 0)}")
    return "\n".join(lines)
