"""A study's terms in plain words. The site works out each figure itself."""

from collections.abc import Iterator, Sequence
from textwrap import wrap

import numpy as np

from fedss.phrases import tidy
from fedss.privacy.accounting import epsilon_of, epsilons
from fedss.privacy.budget import Budget
from fedss.study.terms import Terms
from fedss.tables.schema import Column
from fedss_client.site.account import Account
from fedss_client.site.ledger_format import Answer

LABEL, WIDTH = 12, 84  # of the two columns
FARTHEST_DAY = 1e7  # from 1970: past any year of four digits
_NOT_HIDDEN = "Not hidden: whether this site joins, and how long it takes to answer."


def terms_text(terms: Terms, site: str) -> str:
    schema, variables = terms.schema, terms.variables
    person = f'all rows with the same "{schema.person}"' if schema.person else "one row"
    sums = "masked, noised sums" if terms.budget else "masked sums"
    rows = {
        "This site": [site],
        "Sites": [", ".join(terms.sites)],
        "Columns": [f"{column.name} ({_values(column)})" for column in schema.columns],
        "Derived": [
            f"{one.column.name} = {one.text} ({_values(one.column)})" for one in variables.derived
        ],
        "Cohort": [f"rows where {variables.where}" if variables.where else "all rows"],
        "Weights": [schema.weights] if schema.weights else [],
        "One person": [person],
        "By site": ['yes: questions may use the column "site"'] if variables.sites else [],
        "Plan": list(_plan(terms)),
        "Sent": [f"{sums} over all people, in at most {terms.rounds} rounds; never a row"],
        "Privacy": [line for text in _privacy(terms) for line in wrap(text, WIDTH)],
    }
    lines = [f"Study {terms.id}: {terms.title}"]
    for label, texts in rows.items():
        for at, text in enumerate(texts):  # each on one line, so that no name can pose as a term
            lines.append(f"  {'' if at else label:{LABEL}}{' '.join(text.split())}")
    return "\n".join(lines)


def charge_text(account: Account) -> str:
    if not (charge := account.entry.charge):
        return ""
    return (
        f"Charged to this site: ε = {epsilon_of(charge):.2f}. All its studies together: "
        f"ε = {epsilon_of(account.ledger.charged):.2f}, of a ceiling of {account.ledger.ceiling:g}."
    )


def round_text(answer: Answer, dropped: Sequence[str]) -> str:
    without = f", without {', '.join(sorted(set(dropped)))}" if dropped else ""
    return f"Round {answer.round}{without}: sending {len(answer.words) // 8:,} masked numbers."


def _values(column: Column) -> str:
    if column.date:
        known = abs(column.low) + abs(column.high) < FARTHEST_DAY
        ends = [np.datetime64(int(end // 1), "D") for end in (column.low, column.high) if known]
        span = " {} to {},".format(*ends) if known else ""
        return f"a date,{span} used only by the terms' own expressions"
    if column.levels:
        return " | ".join(column.levels)
    if column.declared:
        return f"{tidy(column.low):.12g} to {tidy(column.high):.12g}"
    seen = f", expected from {column.low:g} to {column.high:g}"
    return "a number" + seen * (column.high - column.low < float("inf"))


def _plan(terms: Terms) -> Iterator[str]:
    for question in terms.plan:
        named = "" if question.name == question.kind else f"{question.name}: "
        yield f"{named}{question} ({question.share:.0%} of the budget)"
    if terms.reserve:
        yield f"a reserve of {terms.reserve:.0%} for later questions, until the study is closed"
    yield "The plan is only a statement. This site enforces the other terms, whatever is asked."


def _privacy(terms: Terms) -> Iterator[str]:
    by_site = bool(terms.variables.sites)
    if terms.budget is None:
        yield "NO NOISE, so no guarantee, and the site's ceiling does not apply."
        yield "Anyone who holds the model may recover single people by comparing its answers."
        yield "A lying aggregator could reconstruct single rows."
        yield (
            "The masks hide nothing: this site's own exact sums can be asked for."
            if by_site
            else "Masks hide this site's own sums from an honest aggregator."
        )
    else:
        yield from _guarantee(terms.budget, len(terms.sites))
        if cases := list(_own_aggregates(terms)):
            yield f"This site's own noised aggregates can be learnt: {'; '.join(cases)}."
    if terms.schema.weights:
        yield "Not covered: a person's effect on others' calibrated weights or imputed values."
    if any(question.model for question in terms.plan):
        yield "A model sent for validation reaches every site, so it must be public."
    yield _NOT_HIDDEN


def _guarantee(budget: Budget, sites: int) -> Iterator[str]:
    (together, alone), honest = epsilons(budget, sites), budget.honest(sites)
    yield f"About one person, at δ = {budget.delta:g}:"
    if honest == 1:
        yield f"ε = {together:.2f} for anyone: this site adds all of the noise itself."
        return
    yield (
        f"ε = {together:.2f} for whoever holds the answers, and for an aggregator that relays keys "
        f"honestly (--roster verifies this) and colludes with at most {sites - honest} of the "
        f"other {sites - 1} sites"
        + (f", so that {honest} who start do not." if sites - honest > 1 else ".")
    )
    yield f"ε = {alone:.2f} at worst: for an aggregator that swaps keys, or colludes with all."


def _own_aggregates(terms: Terms) -> Iterator[str]:
    if terms.variables.sites:
        yield "by anyone who holds answers by site"
    if len(terms.sites) == 2:
        yield "by the other site, which can take its own from the totals"
    elif terms.allows_drops:
        yield "by the other site, if only two are left"
        yield "from the totals before and after, if it is dropped"
