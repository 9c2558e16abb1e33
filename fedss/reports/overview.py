"""What is said of a study as a whole, and around every answer, whatever its kind."""

from dataclasses import dataclass
from importlib import import_module

from fedss.analyses.answers import SMALL_COUNT, Answer, Results
from fedss.errors import InputError
from fedss.models import reading_model
from fedss.phrases import counted, listed, number, percent, quoted, scientific, short
from fedss.reports.blocks import Block, Facts, Methods
from fedss.reports.people import MARGINS

MOST_NAMES = 12
SIMULATED = (
    "This study is simulated: one process read every row, so nothing here protects anybody. "
    "It shows what a real study with these terms could find."
)
NO_NOISE = (
    "This study added no noise, so it has no guarantee of differential privacy. Anyone who holds "
    "its answers may recover single people by comparing them, and a lying aggregator could "
    "reconstruct single rows."
)
NOT_PLANNED = "This question was not planned: it was asked after the study's terms were fixed."


@dataclass(frozen=True)
class Privacy:
    """Each ε is a pair: with the cohort's noise, and with one site's noise alone."""

    limit: tuple[str, str]
    spent: tuple[str, str]
    delta: str
    honest: int


def privacy(results: Results) -> Privacy | None:
    if (budget := results.terms.budget) is None:
        return None
    from fedss.privacy.accounting import epsilon_of

    def both(*shares: float) -> tuple[str, str]:
        together, alone = (epsilon_of(budget.rho * share, budget.delta) for share in shares)
        return number(together, min(together, 0.1)), number(alone, min(alone, 0.1))

    honest = budget.honest(len(results.sites))
    spent = both(results.spent, results.spent_alone)
    return Privacy(both(1, honest), spent, scientific(budget.delta), honest)


def terms_facts(results: Results) -> Facts:
    terms, variables = results.terms, results.terms.variables
    person, answered = terms.schema.person, {answer.question.name for answer in results.answers}
    absent = [site for site in terms.sites if site not in results.sites]
    items = {
        "Sites": _names(results.sites),
        "Never joined": _names(absent),
        "Dropped": _names(results.dropped),
        "Cohort": variables.where,
        "Derived": "; ".join(f"{one.column.name} = {one.text}" for one in variables.derived),
        "One person": f"all rows with the same {quoted(person)}" if person else "one row",
        "Weights": terms.schema.weights or "",
        "By site": "each site's own aggregates can be learnt" * bool(variables.sites),
        "Reserve": f"{percent(terms.reserve, 10)} of the budget" * (terms.reserve > 0),
        "Not answered": _names([one.name for one in terms.plan if one.name not in answered]),
        "Rounds": f"{results.rounds} of at most {terms.rounds}",
    }
    return Facts({label: text for label, text in items.items() if text})


def section(answer: Answer, results: Results) -> list[Block]:
    """An answer's own blocks, led by what was asked. Its notes are the caller's to show."""
    question = answer.question
    asked = {"Question": str(question)}
    if results.terms.budget and question.share < 1:
        asked["Budget"] = f"{percent(question.share, 10)} of the study's"
    if answer.sites != results.sites:
        asked["Sites"] = _names(answer.sites)
    if not (answer.rows or answer.model):
        return [Facts(asked)]
    with reading_model():
        try:
            own = import_module(f"fedss.reports.{question.kind}").blocks(answer, results)
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f'the answer "{question.name}" is incomplete') from error
    shared = " ".join(_methods(answer, results))
    own = [Methods(f"{b.text} {shared}") if isinstance(b, Methods) else b for b in own]
    return [Facts(asked), *own]


def _methods(answer: Answer, results: Results) -> list[str]:
    terms, question, found = results.terms, answer.question, privacy(results)
    rounds = counted(answer.rounds, "round")
    conditions = " and ".join(map(repr, filter(None, (terms.variables.where, question.where))))
    sentences = [f"The analysis was limited to rows that met {conditions}."] * bool(conditions)
    sentences += ["It was not part of the study's plan."] * (not answer.planned)
    if terms.schema.weights:
        sentences.append(
            f"Rows were weighted by {quoted(terms.schema.weights)}; strata and sampling units were "
            "not modelled."
        )
    masks = (
        "which were masked; but the study allowed figures by site, from which a site's own could "
        "be learnt"
        if terms.variables.sites
        else "masked so that the aggregator learnt only their total"
    )
    sentences.append(
        f"It was simulated in one process, in {rounds}, and gave no privacy protection."
        if results.simulated
        else f"No row left its site: in {rounds}, each of {counted(len(answer.sites), 'site')} "
        f"sent sums over its people, {masks}."
    )
    if found is None:
        return [
            *sentences,
            "No noise was added, so the results are not differentially private. Counts below "
            f"{SMALL_COUNT}, and figures that would reveal them, were suppressed.",
        ]
    budget = f"ε = {found.limit[0]} at δ = {found.delta}"
    share = f"This analysis took {percent(answer.spent, 10)} of that budget, counted in ρ."
    share += f" {MARGINS}" * ("margins" in answer.people)
    if results.simulated:
        return [*sentences, f"Gaussian noise was added as it would be for {budget}.", share]
    return [
        *sentences,
        "Each site bounded every person's contribution and added discrete Gaussian noise (OpenDP), "
        "accounted for by zero-concentrated differential privacy.",
        "All of the study's results together are differentially private for adding or removing "
        f"one person, with {budget}; against an aggregator that swaps keys or controls all other "
        f"sites, ε = {found.limit[1]}.",
        share,
    ]


def _names(names: "list[str] | tuple[str, ...]") -> str:
    return listed([short(name) for name in names], MOST_NAMES)
