"""Parse "answer ~ age + sex". The text is matched against a small grammar and never evaluated."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

from fedss.errors import InputError

MAX_LENGTH = 10_000
MAX_TERMS = 500
MAX_DEPTH = 10
MAX_POWER = 9
FUNCTIONS = ("log", "log2", "log10", "log1p", "sqrt")

_TOKEN = re.compile(
    r"""\s*(`[^`]+`|"[^"]*"|'[^']*'|\*\*|[\w.]+(?: +[\w.]+)*|\S)"""  # names may hold spaces
)
_GRAMMAR = (
    "A formula is not code. It holds column names (in `backticks` if they have punctuation), "
    '+ - : * and brackets, C(x), C(x, ref="a"), I(x^2), offset(log(x)), and '
    f"{', '.join(FUNCTIONS)}."
    " Make anything else a column of the table."
)


@dataclass(frozen=True)
class Variable:
    column: str
    function: str = ""  # one of FUNCTIONS, or "C" for a factor
    power: int = 1
    reference: str | None = None  # the level of a factor that the others are compared with

    @property
    def name(self) -> str:
        if self.power != 1:
            return f"I({self.column}^{self.power})"
        return f"{self.function}({self.column})" if self.function else self.column


Term = tuple[Variable, ...]  # a product
Spell = Callable[[str], str]  # gives one spelling to all names of a column
Others = Callable[[], Sequence[str]]  # gives the columns that "." stands for


@dataclass(frozen=True)
class Part:
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Variable, ...]

    @property
    def variables(self) -> list[Variable]:
        return [*(variable for term in self.terms for variable in term), *self.offsets]


def split_formula(text: str) -> tuple[str, str]:
    """The answer's column, and the text of the terms."""
    found = re.fullmatch(r"(`[^`]+`|[^~`]+)\s*~(.*)", text.strip()[: MAX_LENGTH + 1], re.DOTALL)
    if len(text) > MAX_LENGTH:
        raise InputError(f"The formula is over {MAX_LENGTH:,} characters long. Shorten it.")
    if not found:
        raise InputError(
            'The formula needs the answer\'s column, "~" and the terms, as in "answer ~ age + sex".'
        )
    return found[1].strip().strip("`"), found[2]


def parse_terms(text: str, spell: Spell, others: Others, place: str = "the formula") -> Part:
    if len(text) > MAX_LENGTH:
        raise InputError(f"In {place}: it is over {MAX_LENGTH:,} characters long. Shorten it.")
    parser = _Parser(text, spell, others, place)
    terms = parser.sum(0)
    if parser.tokens:
        raise parser.unexpected(parser.tokens[-1])
    if not terms and not parser.intercept:
        raise InputError(f'In {place}: no term is left. Give "1" for an intercept alone.')
    return Part(tuple(sorted(terms, key=len)), parser.intercept, tuple(parser.offsets))


class _Parser:
    """Recursive descent. From loosest to tightest: + and -, then *, then :."""

    def __init__(self, text: str, spell: Spell, others: Others, place: str) -> None:
        self.tokens: list[str] = _TOKEN.findall(text.strip())[::-1]
        self.spell, self.others, self.place = spell, cache(others), place
        self.intercept = True
        self.offsets: list[Variable] = []

    def sum(self, depth: int) -> list[Term]:
        terms: list[Term] = []
        sign = self.accept("+", "-") or "+"
        while sign:
            if depth == 0 and (constant := self.accept("0", "1")):
                self.intercept = (constant == "1") == (sign == "+")
            elif depth == 0 and sign == "+" and self.accept_call("offset"):
                self.offsets.append(self.offset())
            elif sign == "+":
                terms = self.distinct(terms + self.crossed(depth))
            else:
                terms = self.without(terms, self.crossed(depth))
            sign = self.accept("+", "-")
        return terms

    def crossed(self, depth: int) -> list[Term]:
        terms = self.joined(depth)
        while self.accept("*"):
            more = self.joined(depth)
            terms = self.distinct(terms + more + self.products(terms, more))
        return terms

    def joined(self, depth: int) -> list[Term]:
        terms = self.atom(depth)
        while self.accept(":"):
            terms = self.distinct(self.products(terms, self.atom(depth)))
        return terms

    def atom(self, depth: int) -> list[Term]:
        if self.accept("("):
            if depth == MAX_DEPTH:
                raise self.fault(f"brackets are nested over {MAX_DEPTH} deep. Simplify it.")
            terms = self.sum(depth + 1)
            self.expect(")")
            return terms
        if self.accept("."):
            return self.distinct([(Variable(name),) for name in self.others()])
        return [(self.variable(),)]

    def variable(self) -> Variable:
        if self.accept_call("I"):
            column = self.name()
            self.expect("^", "**")
            found = Variable(column, power=int(self.expect(*map(str, range(2, MAX_POWER + 1)))))
        elif self.accept_call("C", "factor", "as.factor"):
            found = Variable(self.name(), "C")
            if self.accept(","):
                found = replace(found, reference=self.reference())
        elif function := self.accept_call(*FUNCTIONS, *(f"np.{name}" for name in FUNCTIONS)):
            found = Variable(self.name(), function.removeprefix("np."))
        else:
            return Variable(self.name())
        self.expect(")")
        return found

    def offset(self) -> Variable:
        found = self.variable()
        if found.function == "C":
            raise self.fault("an offset must be a number, not a factor.")
        self.expect(")")
        return found

    def reference(self) -> str:
        """As `ref="male"`, or as statsmodels has it, `Treatment("male")`."""
        called = self.accept_call("Treatment")
        if not called or self.tokens[-2:-1] == ["="]:
            self.expect("ref", "reference")
            self.expect("=")
        token = self.take()
        if called:
            self.expect(")")
        return token[1:-1] if token[0] in "\"'`" else token

    def name(self) -> str:
        token = self.take()
        if token[0] == "`" and len(token) > 2:
            return self.spell(token[1:-1])
        if not re.match(r"[\w.]", token) or re.fullmatch(r"[\d.]+", token):
            raise self.unexpected(token)
        if self.tokens[-1:] == ["("]:
            raise self.fault(f'"{token}(...)" is not allowed. {_GRAMMAR}')
        return self.spell(token)

    def products(self, left: list[Term], right: list[Term]) -> list[Term]:
        self.limit(len(left) * len(right))
        terms = [tuple(dict.fromkeys(a + b)) for a, b in product(left, right)]
        if any(len(term) > MAX_DEPTH for term in terms):
            raise self.fault(f"an interaction has over {MAX_DEPTH} columns. Simplify it.")
        return terms

    def distinct(self, terms: list[Term]) -> list[Term]:
        found: dict[frozenset[Variable], Term] = {}
        for term in terms:
            found.setdefault(frozenset(term), term)
        self.limit(len(found))
        return list(found.values())

    def without(self, terms: list[Term], dropped: list[Term]) -> list[Term]:
        kept = {frozenset(term): term for term in terms}
        for term in dropped:
            if not kept.pop(frozenset(term), None):
                raise self.fault(
                    f'"- {":".join(variable.name for variable in term)}" removes a term that is '
                    "not there. Put a column whose name has a hyphen in `backticks`."
                )
        return list(kept.values())

    def limit(self, terms: int) -> None:
        if terms > MAX_TERMS:
            raise self.fault(f"it expands to over {MAX_TERMS} terms. Use fewer.")

    def take(self) -> str:
        if not self.tokens:
            raise self.fault('it ends too soon. Finish it, as in "age + sex", or give "1".')
        return self.tokens.pop()

    def accept(self, *tokens: str) -> str:
        return self.take() if self.tokens and self.tokens[-1] in tokens else ""

    def accept_call(self, *functions: str) -> str:
        function = self.accept(*functions) if self.tokens[-2:-1] == ["("] else ""
        if function:
            self.take()
        return function

    def expect(self, *tokens: str) -> str:
        if (token := self.take()) not in tokens:
            raise self.unexpected(token)
        return token

    def unexpected(self, token: str) -> InputError:
        if token == "|":
            return self.fault('"|" is not allowed. Give the terms of the zero part with --zero.')
        return self.fault(f'"{token}" is not allowed where it stands. {_GRAMMAR}')

    def fault(self, cause: str) -> InputError:
        return InputError(f"In {self.place}: {cause}")
