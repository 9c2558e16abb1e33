"""Parse "answer ~ age + sex". The text is matched against a small grammar and never evaluated."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

from fedss.errors import InputError
from fedss.formulas.tokens import KEYWORDS, MAX_LENGTH, Tokens

MAX_TERMS = 500
MAX_DEPTH = 10
MAX_POWER = 9
FUNCTIONS = ("log", "log2", "log10", "log1p", "sqrt")
MAX_SPLINE_DF = 10
_CALCULATIONS = ("cut", "abs", "exp", "min", "max", "coalesce", "missing")

_GRAMMAR = (
    "A formula is not code. It holds column names (in `backticks` if they have punctuation), "
    '+ - : * and brackets, C(x), C(x, ref="a"), I(x^2), offset(log(x)), and '
    f"{', '.join(FUNCTIONS)}."
)
_BEYOND = {
    False: "Make anything else a column of the table.",
    True: "There are also ns(x, 3) and strata(x). Write any other calculation inside I().",
}


@dataclass(frozen=True)
class Variable:
    column: str  # or, if it is `calculated`, the text of an expression
    function: str = ""  # one of FUNCTIONS, "I", "ns", or "C" for a factor
    power: int = 1
    reference: str | None = None  # the level of a factor that the others are compared with
    df: int = 0  # the columns of a spline
    calculated: bool = False

    @property
    def name(self) -> str:
        if self.function == "ns":
            return f"ns({self.column}, {self.df})"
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
    strata: tuple[Variable, ...] = ()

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
    """Those of `fedss counts`, where every function takes one column."""
    return read_terms(Tokens(text, place), spell, others, calculations=False)


def read_terms(tokens: Tokens, spell: Spell, others: Others, *, calculations: bool) -> Part:
    """From the tokens that are left. With `calculations`, also expressions, splines and strata."""
    parser = _Parser(tokens, spell, others, calculations)
    terms = parser.sum(0)
    if tokens:
        raise parser.unexpected(tokens.take())
    if not terms and not parser.intercept:
        raise tokens.fault('no term is left. Give "1" for an intercept alone.')
    special = tuple(parser.offsets), tuple(parser.strata)
    return Part(tuple(sorted(terms, key=len)), parser.intercept, *special)


def argument(tokens: Tokens) -> str:
    """The text up to the next comma or closing bracket that is not inside brackets of its own."""
    start, depth = tokens.at, 0
    while depth or tokens.peek() not in (",", ")"):
        token = tokens.take()
        depth += (token in ("(", "[")) - (token in (")", "]"))
    if tokens.at == start:
        raise tokens.fault("an argument is missing. Give a column.", start)
    return tokens.since(start)


class _Parser:
    """Recursive descent. From loosest to tightest: + and -, then *, then :."""

    def __init__(self, tokens: Tokens, spell: Spell, others: Others, calculations: bool) -> None:
        self.tokens, self.spell, self.others = tokens, spell, cache(others)
        self.accept, self.accept_call, self.fault = tokens.accept, tokens.accept_call, tokens.fault
        self.calculations, self.intercept = calculations, True
        self.offsets: list[Variable] = []
        self.strata: list[Variable] = []

    def sum(self, depth: int) -> list[Term]:
        terms: list[Term] = []
        sign = self.accept("+", "-") or "+"
        while sign:
            if depth == 0 and (constant := self.accept("0", "1")):
                self.intercept = (constant == "1") == (sign == "+")
            elif depth == 0 and sign == "+" and self.accept_call("offset"):
                self.offsets.append(self.offset())
            elif depth == 0 and sign == "+" and self.calculations and self.accept_call("strata"):
                self.strata.append(self.operand(""))
                while self.expect(",", ")") == ",":
                    self.strata.append(self.operand(""))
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
        start = self.tokens.at
        if self.accept_call("I"):
            found = self.power()
        elif self.accept_call("C", "factor", "as.factor"):
            found = self.operand("C")
            if self.accept(","):
                found = replace(found, reference=self.reference())
        elif function := self.accept_call(*FUNCTIONS, *(f"np.{name}" for name in FUNCTIONS)):
            found = self.operand(function.removeprefix("np."))
        elif self.calculations and self.accept_call("ns"):
            found = replace(self.operand("ns"), df=self.degrees_of_freedom())
        elif self.calculations and self.accept_call(*_CALCULATIONS):
            while argument(self.tokens) and self.expect(",", ")") == ",":
                pass
            return Variable(self.tokens.since(start), calculated=True)
        else:
            return Variable(self.name())
        self.expect(")")
        return found

    def power(self) -> Variable:
        powers, peek = [str(power) for power in range(2, MAX_POWER + 1)], self.tokens.peek
        if self.calculations and not (
            peek(1) in ("^", "**") and peek(2) in powers and peek(3) == ")"
        ):
            return self.operand("I")
        column = self.name()
        self.expect("^", "**")
        return Variable(column, power=int(self.expect(*powers)))

    def operand(self, function: str) -> Variable:
        lone = self.tokens.peek(1) in (",", ")") and not set(self.tokens.peek().split()) & {
            *KEYWORDS
        }
        if lone or not self.calculations:
            return Variable(self.name(), function)
        return Variable(" ".join(argument(self.tokens).split()), function, calculated=True)

    def degrees_of_freedom(self) -> int:
        if self.accept(",") and self.accept("df"):
            self.expect("=")
        if not (df := self.accept(*map(str, range(1, MAX_SPLINE_DF + 1)))):
            cause = f"a spline has 1 to {MAX_SPLINE_DF} degrees of freedom, as in ns(age, 3)."
            raise self.fault(cause, self.tokens.at)
        return int(df)

    def offset(self) -> Variable:
        named = self.tokens.peek().removeprefix("np.") in FUNCTIONS
        start = self.tokens.at
        found = self.variable() if named or not self.calculations else None
        if found is None or (self.calculations and self.tokens.peek() != ")"):
            self.tokens.at = start
            found = self.operand("")
        if found.function == "C":
            raise self.fault("an offset must be a number, not a factor.")
        self.expect(")")
        return found

    def reference(self) -> str:
        """As `ref="male"`, or as statsmodels has it, `Treatment("male")`."""
        called = self.accept_call("Treatment")
        if not called or self.tokens.peek(1) == "=":
            self.expect("ref", "reference")
            self.expect("=")
        token = self.take()
        if called:
            self.expect(")")
        return token[1:-1] if token[0] in "\"'`" else token

    def name(self) -> str:
        token = self.take()
        if token[0] == "`" and len(token) > 2:
            token = token[1:-1]
        elif not re.match(r"[\w.]", token) or re.fullmatch(r"[\d.]+", token):
            raise self.unexpected(token)
        elif self.tokens.peek() == "(":
            raise self.unexpected(f"{token}(...)")
        try:
            return self.spell(token)
        except InputError as error:
            raise self.fault(str(error)) from None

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
            cause = 'it ends too soon. Finish it, as in "age + sex", or give "1".'
            raise self.fault(cause, self.tokens.at)
        return self.tokens.take()

    def expect(self, *tokens: str) -> str:
        if (token := self.take()) not in tokens:
            raise self.unexpected(token)
        return token

    def unexpected(self, token: str) -> InputError:
        if token == "|" and not self.calculations:
            return self.fault('"|" is not allowed. Give the terms of the zero part with --zero.')
        cure = f"{_GRAMMAR} {_BEYOND[self.calculations]}"
        return self.fault(f'"{token}" is not allowed where it stands. {cure}')
