"""What is to be validated, as an expression over this study's columns."""

import math
from dataclasses import dataclass

from fedss.analyses.accuracy.histogram import possible_range
from fedss.analyses.answers import Answer, Results
from fedss.analyses.prediction.model import SummaryModel
from fedss.analyses.seam import Subject
from fedss.analyses.stored import results_of
from fedss.analyses.validation.matching import Matching
from fedss.errors import InputError
from fedss.formulas.building import Expression, columns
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
    if column.levels:  # points, in the levels' order; from 1, so that two are no probability
        if not outcome.levels:
            raise InputError(f'In --score: "{column.name}" has levels. A number needs a number.')
        return Candidate(columns(place) + 1, (1, high + 1), f"the score {quoted(column.name)}")
    return Candidate(
        columns(place).clip(low, high), (low, high), f"the score {quoted(column.name)}"
    )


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
        prediction, features = model.prediction(), model.features
    else:
        from fedss.analyses import regression

        prediction = regression.prediction(answer, results.terms, matching.column)[1]
    probability = theirs.levels or answer.details.get("family") == "logistic"
    if outcome.levels and not (probability or (theirs.low, theirs.high) == (0, 1)):
        raise InputError(f'it predicts a number, and "{outcome.name}" has levels.')
    if probability and (low, high) != (0, 1) and (outcome.low, outcome.high) != (0, 1):
        raise InputError(f'it predicts a probability, and "{outcome.name}" is not 0 or 1.')
    if theirs.levels and theirs.levels[::-1] == outcome.levels:
        prediction = 1 - prediction
    room = BEYOND * (high - low)
    span = (0.0, 1.0) if probability or outcome.levels else (low - room, high + room)
    name = f"the model {quoted(answer.question.name)} of study {results.terms.id}"
    notes = matching.notes()
    if theirs.name != outcome.name:
        notes.append(f"The model was made to predict {quoted(theirs.name)}.")
    if results.terms.id == subject.study.terms.id:
        notes.append("The model was fitted to these same people, so its figures are optimistic.")
    return Candidate(
        prediction.clip(*span) + matching.unknown(), span, name, features, tuple(notes)
    )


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
    found = [one for one in results.terms.columns if one.name.casefold() == name.casefold()]
    return found[0] if found else Column(name)
