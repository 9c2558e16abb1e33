"""The names and sizes that terms may have. The guarantee rests on none of these."""

import re
from typing import TYPE_CHECKING

from fedss import limits
from fedss.errors import InputError
from fedss.formulas.building import nodes_of
from fedss.phrases import counted
from fedss.queries.variables import Variables
from fedss.study.names import check_distinct, check_name

if TYPE_CHECKING:
    from fedss.study.terms import Terms


def check_terms(terms: "Terms") -> None:
    if not terms.fewest_sites <= len(terms.sites) <= limits.MAX_SITES:
        raise InputError(
            f"The study names {counted(len(terms.sites), 'site')}. Name {limits.MIN_NOISY_SITES} "
            f"to {limits.MAX_SITES}, and {limits.MIN_SITES} or more without noise: with fewer, a "
            "site could work out another's sums from the total."
        )
    for name in terms.sites:
        check_name(name, devices=terms.format_version == 1)
    check_distinct(terms.sites, "among the sites")
    check_distinct((question.name for question in terms.plan), "among the questions")
    if not 1 <= terms.rounds <= limits.MAX_ROUNDS:
        raise InputError(f"rounds is {terms.rounds}. Give 1 to {limits.MAX_ROUNDS}.")
    if not re.fullmatch(r".{0,200}", terms.title):
        raise InputError("The title is too long. Give one line of at most 200 characters.")
    if len(terms.plan) > limits.MAX_QUESTIONS or not 0 <= terms.reserve <= 1:
        raise InputError(f"Give at most {limits.MAX_QUESTIONS} questions, and a reserve of 0 to 1.")
    check_variables(terms.variables)


def check_variables(variables: Variables) -> None:
    schema = variables.schema
    columns = [*variables.inputs, *(one.column for one in variables.derived)]
    if not schema.columns or len(columns) > limits.MAX_COLUMNS + 1:  # one for an outcome
        raise InputError(f"The study has {len(columns)} columns. Give 1 to {limits.MAX_COLUMNS}.")
    names = [column.name for column in columns] + ([schema.person] if schema.person else [])
    check_distinct(names, "among the columns, the person column and --by-site's own")
    for column in columns:
        if len(column.levels) > limits.MAX_LEVELS:
            raise InputError(f'"{column.name}" has over {limits.MAX_LEVELS} levels. Merge some.')
        check_distinct(column.levels, f'among the levels of "{column.name}"')
    numbers = [c.name for c in schema.columns if c.declared and not (c.levels or c.date)]
    if schema.weights and schema.weights not in numbers:
        raise InputError(
            f'The weights "{schema.weights}" must be a column of the file, with a declared range. '
            "Give it a row in the dictionary, with min and max."
        )
    if not variables.columns:
        raise InputError("The study has only dates. Use them in --derive, as days(FROM, TO).")
    if len(nodes_of(variables.blanked)) > limits.MAX_NODES:  # all are built before any row is read
        raise InputError("The derived columns and the cohort are too long together. Shorten them.")
