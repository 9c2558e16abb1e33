"""A study's terms in plain words. The site works out each figure itself."""

from fedss.privacy.accounting import epsilon_of
from fedss.study.terms import Terms

_NO_NOISE = """\
  Privacy     NO NOISE. Masks hide this site's sums from an honest aggregator, but a lying
              aggregator could reconstruct single rows. The site's ceiling does not apply."""
_NOISE = """\
  Privacy     About one person, at δ = {delta:g}:
              ε = {together:.2f}  for whoever holds the model, and for an aggregator that relays
                        keys honestly (--roster verifies this), even with all but {honest} sites;
              ε = {alone:.2f}  for an aggregator that swaps keys, or controls all other sites.
              Not hidden: that this site joined, and how long it takes to answer."""


def epsilons(terms: Terms) -> tuple[float, float] | None:
    """ε with the cohort's noise, and with this site's noise alone."""
    if (budget := terms.budget) is None:
        return None
    alone = budget.rho_alone(len(terms.sites))
    return epsilon_of(budget.rho, budget.delta), epsilon_of(alone, budget.delta)


def terms_text(terms: Terms, site: str) -> str:
    schema, outcome = terms.schema, terms.schema.outcome
    values = " or ".join(outcome.levels) or f"{outcome.low:g} to {outcome.high:g}"
    person = f'all rows with the same "{schema.person}"' if schema.person else "one row"
    privacy = _NO_NOISE
    if terms.budget and (both := epsilons(terms)):
        honest, delta = terms.budget.honest(len(terms.sites)), terms.budget.delta
        privacy = _NOISE.format(together=both[0], alone=both[1], honest=honest, delta=delta)
    sums = "masked, noised sums" if terms.budget else "masked sums"
    rows = {
        "This site": site,
        "Sites": ", ".join(terms.sites[:20])
        + (f", … ({len(terms.sites)})" * (len(terms.sites) > 20)),
        "Outcome": f"{outcome.name} ({values})",
        "Predictors": ", ".join(column.name for column in schema.predictors),
        "One person": person,
        "Sent": f"{sums} over all people, in at most {terms.rounds} rounds; never a row",
    }
    # Each on one line, so that a name cannot pose as another term.
    lines = [f"  {label:12}{' '.join(text.split())}" for label, text in rows.items()]
    return "\n".join([f"Study {terms.id}: {terms.title}", *lines, privacy])
