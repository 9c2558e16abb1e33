"""What each operator of the grammar means: the expression that it makes, and the result's range."""

import math
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import reduce
from itertools import pairwise

import numpy as np

from fedss.errors import InputError
from fedss.formulas.building import Expression, apply, constant
from fedss.tables.schema import Column
from fedss.tables.spelling import level_key, listed, name_key, nearest, quoted

NO_YES = ("no", "yes")
MAX_POWER = 9
DAYS_IN_YEAR = 365.25
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TRUTHS = {NO_YES, ("0", "1"), ("false", "true"), ("n", "y")}


@dataclass(frozen=True)
class Value:
    """`kind` says what the expression's numbers stand for. A literal also keeps its `text`."""

    expression: Expression
    kind: Column
    text: str | None = None

    @property
    def is_text(self) -> bool:
        return self.text is not None and math.isnan(self.kind.low)


def number_literal(text: str) -> Value:
    value = float(text)
    return Value(constant(value), Column(text, (), value, value, declared=True), text)


def text_literal(text: str) -> Value:
    return Value(constant(0), Column(text, low=math.nan), text)


def truth(expression: Expression) -> Value:
    return Value(expression, Column("a condition", NO_YES, 0, 1, declared=True))


def condition(value: Value) -> Expression:
    if (keys := meanings(value.kind.levels)) in (NO_YES, NO_YES[::-1]):
        return value.expression if keys == NO_YES else ~value.expression
    example = f"== '{value.kind.levels[0]}'" if keys else "> 0"
    raise InputError(f"{quoted(value.kind.name)} is no condition. Compare it, as with {example}.")


def event_order(levels: tuple[str, ...]) -> tuple[str, ...]:
    """The levels, with the event second: "yes" or "true" wherever it stands, or else the second."""
    keys = meanings(levels)
    at = next((at for at, key in enumerate(keys) if key in ("yes", "true")), 1)
    others = levels[:at] + levels[at + 1 :]
    return others[:1] + levels[at : at + 1] + others[1:]


def event_coded(value: Value) -> Expression:
    """A level's place in `event_order`, so that 1 is the event. A number stays as it is."""
    return relabelled(value, event_order(value.kind.levels))


def relabelled(value: Value, levels: tuple[str, ...]) -> Expression:
    """A level that keeps its name or its truth keeps its meaning. The others pair up in order."""
    if levels == value.kind.levels:
        return value.expression
    old, new = meanings(value.kind.levels), meanings(levels)
    spare = (at for at, key in enumerate(new) if key not in old)
    order = [new.index(key) if key in new else next(spare, math.nan) for key in old]
    return value.expression.lookup(np.array(order, float))


def meanings(levels: tuple[str, ...]) -> tuple[str, ...]:
    """Keys by which the levels of two columns are matched."""
    keys = tuple(map(level_key, levels))
    if keys in _TRUTHS or keys[::-1] in _TRUTHS:
        return NO_YES if keys in _TRUTHS else NO_YES[::-1]
    keys = tuple(map(name_key, levels))
    return keys if len(set(keys)) == len(keys) else levels


def number(value: Value) -> Value:
    """A condition counts as 0 or 1, and levels that are numbers count as those."""
    kind = value.kind
    if value.is_text:
        raise InputError(f"{quoted(kind.name)} is text. Write a column or a number without quotes.")
    if kind.date:
        raise InputError(
            f"{quoted(kind.name)} is a date. Use days(FROM, TO) or years(FROM, TO), or compare it "
            "with a date in quotes, such as '2020-12-31'."
        )
    if not kind.levels:
        return value
    try:
        numbers = np.array([float(level_key(level)) for level in kind.levels])
    except ValueError:
        return Value(condition(value), Column(kind.name, (), 0, 1, declared=True))
    span = Column(kind.name, (), numbers.min(), numbers.max(), declared=True)
    return Value(value.expression.lookup(numbers), span)


def compared(op: str, a: Value, b: Value) -> Value:
    a, b = _alike(_like(a, b.kind), _like(b, a.kind))
    x, y = a.expression, b.expression
    if op in ("==", "!="):
        return truth(x.equals(y) if op == "==" else ~x.equals(y))
    return truth({"<": x.__lt__, "<=": x.__le__, ">": x.__gt__, ">=": x.__ge__}[op](y))


def arithmetic(op: str, a: Value, b: Value) -> Value:
    dated = a.kind.date and op in "+-"  # a date and some days give a date; two dates, the days
    if dated and op == "-" and (b.kind.date or b.is_text):
        b, dated = _undated(_like(b, a.kind)), False
        a = _undated(a)
    a, b = number(_undated(a) if dated else a), number(b)
    left, right = np.array([[a.kind.low], [a.kind.high]]), np.array([b.kind.low, b.kind.high])
    with np.errstate(all="ignore"):
        ends = {"+": left + right, "-": left - right, "*": left * right, "/": left / right}[op]
    if op == "/" and b.kind.low < 0 <= b.kind.high:
        ends = np.array([-np.inf, np.inf])
    return _made(apply(op, a.expression, b.expression), ends, a, b, date=dated)


def power(base: Value, exponent: Value) -> Value:
    base, by = number(base), number(exponent).kind
    if by.low != by.high or abs(by.low) > MAX_POWER:
        raise InputError(f"a power must be a number from -{MAX_POWER} to {MAX_POWER}.")
    if by.low < 0:
        return arithmetic("/", number_literal("1"), power(base, number_literal(repr(-by.low))))
    x, whole = base.expression, by.low == int(by.low)
    # Zero has no logarithm, but it has these powers.
    rooted = apply("exp", by.low * apply("log", x)).fill(0 * apply("sqrt", x))
    ends = np.array([base.kind.low, base.kind.high, np.clip(0, base.kind.low, base.kind.high)])
    with np.errstate(all="ignore"):
        return _made(x ** int(by.low) if whole else rooted, ends**by.low, base)


def elementary(name: str, value: Value) -> Value:
    """log, exp, sqrt or abs."""
    value = number(value)
    ends = np.array([value.kind.low, value.kind.high, np.clip(0, value.kind.low, value.kind.high)])
    with np.errstate(all="ignore"):
        return _made(apply(name, value.expression), getattr(np, name)(ends), value)


def among(name: str, values: list[Value]) -> Value:
    """min, max or coalesce: each gives one of its arguments."""

    def of_two(a: Value, b: Value) -> Value:
        a, b = _alike(_like(a, b.kind), _like(b, a.kind))
        spans = np.array([[a.kind.low, a.kind.high], [b.kind.low, b.kind.high]])
        ends = spans if name == "coalesce" else getattr(spans, name)(axis=0)
        expression = apply("fill" if name == "coalesce" else name, a.expression, b.expression)
        if a.kind.levels:
            return Value(expression, a.kind)
        return _made(expression, ends, a, b, date=a.kind.date)

    return reduce(of_two, values)


def cut(value: Value, edges: list[Value]) -> Value:
    """Each interval holds its lower edge."""
    kinds = [_like(edge, value.kind).kind if value.kind.date else edge.kind for edge in edges]
    at, names = [kind.low for kind in kinds], [edge.text or f"{edge.kind.low:g}" for edge in edges]
    if any(k.low != k.high for k in kinds) or not all(a < b for a, b in pairwise(at)):
        raise InputError("cut needs a column and rising numbers, as in cut(age, 40, 65).")
    levels = (f"<{names[0]}", *(f"{a} to <{b}" for a, b in pairwise(names)), f">={names[-1]}")
    expression = number(_undated(value)).expression.bin(at)
    return Value(expression, Column("a cut", levels, 0, len(at), declared=True))


def elapsed(unit: str, start: Value, end: Value) -> Value:
    """Its range starts at 0, so that a derived time is missing where it is negative."""
    dates = [_like(value, Column("", date=True)) for value in (end, start)]
    for value in dates:
        if not value.kind.date:
            raise InputError(
                f"{quoted(value.kind.name)} is no date. Give it the type date in the dictionary."
            )
    days = arithmetic("-", *dates)
    if unit == "years":
        days = arithmetic("/", days, number_literal(repr(DAYS_IN_YEAR)))
    return replace(days, kind=replace(days.kind, low=max(days.kind.low, 0)))


def _like(value: Value, other: Column) -> Value:
    """A literal as a level of the other side, or as a date."""
    if value.text is None or not (other.levels or (other.date and value.is_text)):
        return value
    if other.date:
        try:
            day = (datetime.fromisoformat(value.text) - datetime(1970, 1, 1)) / timedelta(days=1)
        except (ValueError, TypeError):
            raise InputError(f"{quoted(value.text)} is no date. Write '2020-12-31'.") from None
        return Value(constant(day), Column(value.text, (), day, day, declared=True, date=True))
    keys = [level_key(level) for level in other.levels]
    if (key := level_key(value.text)) in keys:
        return Value(constant(keys.index(key)), other) if value.is_text else value
    if not value.is_text:
        return value
    if _ISO_DATE.match(value.text):
        raise InputError(f"{quoted(other.name)} is no date. Give it the type date in a dictionary.")
    near = nearest(value.text, other.levels)
    raise InputError(
        f"{quoted(other.name)} has no level {quoted(value.text)}. "
        + (f"The nearest is {quoted(near)}." if near else f"It has {listed(other.levels)}.")
    )


def _alike(a: Value, b: Value) -> tuple[Value, Value]:
    if (a.kind.levels and a.kind.levels == b.kind.levels) or (a.kind.date and b.kind.date):
        return a, b
    return number(a), number(b)


def _undated(value: Value) -> Value:
    return replace(value, kind=replace(value.kind, date=False))


def _made(expression: Expression, ends: np.ndarray, *inputs: Value, date: bool = False) -> Value:
    known = ends[~np.isnan(ends)]
    low, high = (known.min(), known.max()) if known.size else (-math.inf, math.inf)
    declared = all(value.kind.declared for value in inputs)
    kind = Column("a calculation", (), float(low), float(high), declared=declared, date=date)
    return Value(expression, kind)
