"""As JavaScript reads a value

An imported script calls these where the language's own operators would reach another verdict. Whatever JavaScript
would throw on fails the line.
"""

from __future__ import annotations

import math
import operator
from typing import Literal

from ..faults import GradingError, Lack
from ..javascript import conversion
from ..javascript.conversion import UNDEFINED, is_object, joined, primitive, to_number, to_text, units
from ..javascript.patterns import read_literal
from ..operators import OPERATORS
from ..table import builtin, refinement
from ..values import Value, described, equal, kind_of

PatternLiteral = str

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@refinement("PatternLiteral", "str")
def _check_literal(pattern: str) -> None:
    read_literal(pattern)


def _is_absent(value: Value) -> bool:
    return value is None or value == UNDEFINED


def _present(value: Value) -> Value:
    if _is_absent(value):
        raise Lack(f"{to_text(value)} has no keys")
    return value


@builtin("js.undefined", attribute=True)
def undefined() -> Value:
    """What `js.get` gives for a key that is not there."""
    return UNDEFINED


@builtin("js.get")
def get(value: Value, key: str) -> Value:
    """`value[key]`, which is `js.undefined` for a missing key and for a key of a number. Null fails the line."""
    if type(_present(value)) is dict:
        return value.get(key, UNDEFINED)
    if key == "length" and type(value) in (str, list):
        return length(value)
    return conversion.properties(value).get(key, UNDEFINED) if conversion.is_position(key) else UNDEFINED


@builtin("js.has")
def has(value: Value, key: str) -> bool:
    """`key in value`, of a map or a list."""
    if not is_object(value):
        raise Lack(f"`in` cannot look for a key in {to_text(value)[:60]}")
    return bool(get(value, key) != UNDEFINED)


@builtin("js.object")
def as_object(value: Value) -> dict[str, Value]:
    """The map that `Object.keys` goes through. A list's keys are its positions, and a number has none."""
    return conversion.properties(_present(value))


@builtin("js.length")
def length(value: Value) -> float:
    """The length of a list, or of a text in which an emoji counts as two."""
    if type(value) in (str, list):
        return len(units(value) if type(value) is str else value)
    return number(get(value, "length"))


@builtin("js.slice")
def sliced(value: Value, start: int, stop: int | None = None) -> Value:
    """Part of a list, or of a text in which an emoji counts as two."""
    if type(value) is str:
        return joined(OPERATORS["slice"](units(value), start, stop))
    return OPERATORS["slice"](value, start, stop)


@builtin("js.trim")
def trim(text: str) -> str:
    """`text` without white space at either end, which includes a byte order mark."""
    return text.strip(conversion.SPACE)


@builtin("js.includes")
def includes(whole: Value, part: Value) -> bool:
    """Whether a list has `part` as an item, or a text has it written out."""
    if type(whole) is list:
        return not is_object(part) and any(equal(part, each) for each in whole)
    if type(whole) is not str:
        raise Lack(f"{described(whole)} is neither a list nor a text")
    return to_text(part) in whole


@builtin("js.starts_with")
def starts_with(text: str, part: Value) -> bool:
    """Whether `text` begins with `part` written out, as it does when that is empty."""
    return text.startswith(to_text(part))


@builtin("js.ends_with")
def ends_with(text: str, part: Value) -> bool:
    """Whether `text` ends with `part` written out, as it does when that is empty."""
    return text.endswith(to_text(part))


@builtin("js.truthy")
def truthy(value: Value) -> bool:
    """Whether `if` would take `value` for true, as it does an empty list or map."""
    return is_object(value) or (value != UNDEFINED and bool(value))


@builtin("js.string")
def string(value: Value) -> str:
    """`String(value)`."""
    return to_text(value)


@builtin("js.number")
def number(value: Value) -> float:
    """`Number(value)`: `"8"` is 8, `true` is 1 and null is 0. What gives no number fails the line."""
    if not math.isfinite(found := to_number(value)):
        raise Lack(f"{described(value)} is not a number")
    return found


@builtin("js.compare")
def compare(left: Value, sign: Literal["<", "<=", ">", ">=", "==", "==="], right: Value) -> bool:
    """A comparison of any two values. All but `===` convert between types, and no two lists or maps are equal."""
    if sign in ("==", "===") and is_object(left) and is_object(right):
        return False
    if sign == "===":
        return equal(left, right)
    one, other = primitive(left), primitive(right)
    if sign == "==" and (_is_absent(one) or _is_absent(other)):
        return _is_absent(one) and _is_absent(other)
    holds = _ORDERS.get(sign, operator.eq)
    if kind_of(one) == kind_of(other) == "string":
        return bool(holds(units(one), units(other)))
    return bool(holds(to_number(one), to_number(other)))


@builtin("js.add")
def add(left: Value, right: Value) -> Value:
    """`left + right`, which joins texts if either is a text, a list or a map."""
    if str in (type(primitive(left)), type(primitive(right))):
        return OPERATORS["+"](to_text(left), to_text(right))
    return OPERATORS["+"](number(left), number(right))


@builtin("js.divide")
def divide(left: float, right: float) -> float:
    """`left / right`. Where that is infinite, the trial is an error."""
    if left and not right:
        raise GradingError("the script divides by zero, and the language has no infinity")
    return float(OPERATORS["/"](left, right))


@builtin("js.evaluates")
def evaluates(value: Value) -> bool:
    """True, if `value` can be computed. It stands for a `const` that may throw although nothing reads it."""
    return True


@builtin("js.matches")
def matches(text: str, pattern: PatternLiteral) -> bool:
    """Whether a pattern such as `r"/^\\d+$/m"` is found in `text`, with JavaScript's meaning of `\\d`, `$` and `.`."""
    expression, flags = read_literal(pattern)
    return expression.search(text if "u" in flags else units(text)) is not None


@builtin("js.replace")
def replace(text: str, pattern: PatternLiteral, new: str) -> str:
    """`text` with `new`, taken literally, in place of the first match, or with the flag `g` of every match."""
    expression, flags = read_literal(pattern)
    return joined(expression.sub(lambda _: new, text if "u" in flags else units(text), count="g" not in flags))


@builtin("js.split")
def split(text: str, pattern: PatternLiteral) -> list[str]:
    """The parts of `text` between the matches of a pattern that has no group and cannot match nothing."""
    expression, flags = read_literal(pattern)
    return [joined(part) for part in expression.split(text if "u" in flags else units(text))]
