"""What is to be validated, as an expression over this study's columns."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fedss.analyses.accuracy.histogram import possible_range
from fedss.analyses.answers import Answer, Results
from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.seam import Subject
from fedss.analyses.stored import results_of
from fedss.analyses.validation.matching import Matching
from fedss.errors import InputError
from fedss.formulas.building import Expression, columns, columns_of, evaluate
from fedss.formulas.conditions import find_column, parse_condition
from fedss.formulas.values import Value, event_coded, event_order, meanings
from fedss.models import is_study, parse_model, reading_model
from fedss.phrases import listed, quoted
from fedss.queries.features import Features
from fedss.tables.schema import Column

BEYOND = 1  # widths of the outcome's range: a regression's prediction is followed this far past it


@dataclass(frozen=True, eq=False)
class Candidate:
    prediction: Expression  # missing in a row that it cannot predict
    span: tuple[float, float]
    name: str  # for a sentence
    features: Features | None = None
    notes: tuple[str, ...] = ()


def candidate_of(subject: Subject, outcome: Column) -> Candidate:
    question = subject.question
    if bool(question.model) == bool(question.score):
        raise InputError("Give either --model FILE or --score COLUMN.")
    if question.score:
        return _score(subject, outcome)
    try:
        return _model(subject, outcome)
    except InputError as error:
        raise InputError(f"In --model: {error}") from None


def sides(outcome: Column) -> tuple[str, ...]:
    """Of an outcome with two values: the other one, and then the event."""
    return event_order(outcome.levels) or ("0", "1")


def _matched(
    chance: Expression, theirs: tuple[str, ...], outcome: Column
) -> tuple[Expression, list[str]]:
    """The chance of our event, from that of the second of `theirs`; and a note if it is a guess."""
    ours = sides(outcome)
    (other, event), (our_other, our_event) = meanings(theirs), meanings(ours)
    crossed = event == our_other or other == our_event
    taken = theirs[not crossed]
    note = f"A prediction of {quoted(taken)} was taken as one of {quoted(ours[1])}."
    return 1 - chance if crossed else chance, [note] * (our_event not in (other, event))


def _score(subject: Subject, outcome: Column) -> Candidate:
    place = subject.find(subject.question.score, "--score")
    column = subject.columns[place]
    if column.name == outcome.name:
        raise InputError("--score and --outcome are the same column. Give the score's own column.")
    low, high = possible_range(column)
    if not column.declared and 0 <= column.low <= column.high <= 1:
        high = 1
    if not 0 < high - low < math.inf:
        raise InputError(
            f'In --score: "{column.name}" has no range. Give it one in the dictionary.'
        )
    name = f"the score {quoted(column.name)}"
    if column.levels:  # points, in the levels' order; from 1, so that two are no probability
        if not outcome.levels:
            raise InputError(f'In --score: "{column.name}" has levels. A number needs a number.')
        points, notes = columns(place), list[str]()
        if len(column.levels) == 2:
            points, notes = _matched(event_coded(Value(points, column)), sides(column), outcome)
        return Candidate(points + 1, (1, high + 1), name, notes=tuple(notes))
    return Candidate(columns(place).clip(low, high), (low, high), name)


def _model(subject: Subject, outcome: Column) -> Candidate:
    file = parse_model(subject.question.model, "The file")
    if not is_study(file):
        raise InputError(
            f"it is a {file.WhichOneof('kind')} model, and only a study's prediction or regression "
            "can be validated. Add its predictions to the sites' files, and give --score."
        )
    results = results_of(file)
    answer, matching = _chosen(results, outcome), Matching(subject, results.terms)
    theirs, (low, high), features = _outcome(answer, results), possible_range(outcome), None
    if answer.question.kind == "prediction":
        with reading_model():
            model = SummaryModel.parse(answer.model)
        model = matching.kernel_model(model)
        prediction, features, levels = model.prediction(), model.features, model.outcome.levels
    else:
        from fedss.analyses import regression

        prediction = regression.prediction(answer, results.terms, matching.column)[1]
        levels = event_order(theirs.levels) or _condition_sides(subject, answer, outcome)
    probability = bool(answer.details.get("event") or theirs.levels)
    if outcome.levels and not (probability or (theirs.low, theirs.high) == (0, 1)):
        raise InputError(f'it predicts a number, and "{outcome.name}" has levels.')
    if probability and (low, high) != (0, 1) and (outcome.low, outcome.high) != (0, 1):
        raise InputError(f'it predicts a probability, and "{outcome.name}" is not 0 or 1.')
    notes = matching.notes()
    if len(levels) == 2 and probability:
        prediction, guessed = _matched(prediction, levels, outcome)
        notes += guessed
    room = BEYOND * (high - low)
    span = (0.0, 1.0) if probability or outcome.levels else (low - room, high + room)
    name = f"the model {quoted(answer.question.name)} of study {results.terms.id}"
    if theirs.name != outcome.name:
        notes.append(f"The model was made to predict {quoted(theirs.name)}.")
    if results.terms.id == subject.study.terms.id:
        notes.append("The model was fitted to these same people, so its figures are optimistic.")
    return Candidate(
        prediction.clip(*span) + matching.unknown(), span, name, features, tuple(notes)
    )


def _condition_sides(subject: Subject, answer: Answer, outcome: Column) -> tuple[str, ...]:
    """For a model of a condition on this very outcome: the value that fails it, then the other."""
    with suppress(InputError):
        text = answer.question.formula.partition("~")[0]
        condition = parse_condition(text, subject.scope, "the model")
        if columns_of(condition) == {subject.find(outcome.name, "--outcome")}:
            rows = np.tile([[0.0], [1.0]], len(subject.columns))
            first, second = evaluate([condition], rows)[0][:, 0]
            levels = outcome.levels or sides(outcome)
            return levels if first < second else levels[::-1] if first > second else ()
    return ()


def _chosen(results: Results, outcome: Column) -> Answer:
    """The only answer that predicts, or else the only one that predicts this outcome."""
    kinds = "prediction", "regression"
    able = [one for one in results.answers if one.model and one.question.kind in kinds]
    if not able:
        raise InputError(
            "no answer in it predicts. Give a study with a prediction or a regression."
        )
    same = [one for one in able if _outcome(one, results).name == outcome.name]
    if len(able) > 1 and len(same) != 1:
        names = listed([quoted(one.question.name) for one in same or able], 5)
        raise InputError(
            f"{'each' if same else 'none'} of its answers {names} predicts {quoted(outcome.name)}, "
            "so it is unclear which to validate. Add the predictions of one to the sites' files "
            "with `fedss predict --question`, and give --score."
        )
    return (same or able)[0]


def _outcome(answer: Answer, results: Results) -> Column:
    """The column that an answer predicts. One that is no plain column has only a name."""
    name = answer.question.outcome or answer.question.formula.partition("~")[0].strip(" `")
    with suppress(InputError):
        return results.terms.columns[find_column(name, results.terms.columns)]
    return Column(name)
