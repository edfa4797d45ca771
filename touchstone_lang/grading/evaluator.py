"""Turns an expression tree into a function of a frame.

A tree is plain JSON, `[form, data, *children]`, so nothing that a user wrote ever becomes code.
"""

from __future__ import annotations

from typing import Any, Callable

from . import builtins as _builtins  # noqa: F401  (fills the table)
from .faults import Fault, GradingError, Lack, Unfinished
from .frame import Evaluate, Frame
from .operators import OPERATORS
from .scoring import Line, score_lines
from .shapes import Shape, checker
from .table import BUILTINS
from .turns import turn_of
from .values import Value

Tree = list[Any]


def prepare(tree: Tree) -> Evaluate:
    form, data, *children = tree
    return FORMS[form](data, *map(prepare, children))


def _const(value: Value) -> Evaluate:
    return lambda frame: value


def _slot(index: int) -> Evaluate:
    return lambda frame: frame.slots[index]


def _name(name: str) -> Evaluate:
    return lambda frame: frame.names[name]


def _list(_: None, *items: Evaluate) -> Evaluate:
    return lambda frame: [item(frame) for item in items]


def _map(_: None, *parts: Evaluate) -> Evaluate:
    entries = list(zip(parts[::2], parts[1::2]))
    return lambda frame: {key(frame): value(frame) for key, value in entries}


def _not(_: None, operand: Evaluate) -> Evaluate:
    def evaluate(frame: Frame) -> bool:
        earlier, frame.lack = frame.lack, None
        value = operand(frame)
        # A grader that could not read the answer has not shown the opposite either.
        if frame.lack is not None and not value:
            raise frame.lack
        frame.lack = earlier
        return not value

    return evaluate


def _and(_: None, left: Evaluate, right: Evaluate) -> Evaluate:
    return lambda frame: left(frame) and right(frame)


def _or(_: None, left: Evaluate, right: Evaluate) -> Evaluate:
    return lambda frame: left(frame) or right(frame)


def _if(_: None, condition: Evaluate, then: Evaluate, otherwise: Evaluate) -> Evaluate:
    return lambda frame: then(frame) if condition(frame) else otherwise(frame)


def _for(name: str, items: Evaluate, condition: Evaluate, body: Evaluate) -> Evaluate:
    def evaluate(frame: Frame) -> list[Value]:
        results = []
        for item in items(frame):
            frame.names[name] = item
            if condition(frame):
                results.append(body(frame))
        return results

    return evaluate


def _operator(symbol: str, *operands: Evaluate) -> Evaluate:
    return _applied(OPERATORS[symbol], operands)


def _call(data: list[str], *arguments: Evaluate) -> Evaluate:
    """`data` is the function's name, then the names of the last arguments."""
    name, *keywords = data
    entry = BUILTINS[name]
    if entry.takes_trial:
        arguments = (lambda frame: frame.trial, *arguments)
    if not keywords:
        return _applied(entry.function, arguments)
    positional, named = arguments[: -len(keywords)], list(zip(keywords, arguments[-len(keywords) :]))
    return lambda frame: entry.function(
        *[argument(frame) for argument in positional], **{key: argument(frame) for key, argument in named}
    )


def _applied(function: Callable[..., Value], arguments: tuple[Evaluate, ...]) -> Evaluate:
    if len(arguments) == 1:
        (only,) = arguments
        return lambda frame: function(only(frame))
    if len(arguments) == 2:
        first, second = arguments
        return lambda frame: function(first(frame), second(frame))
    return lambda frame: function(*[argument(frame) for argument in arguments])


def _ensure(shape: Shape, operand: Evaluate) -> Evaluate:
    check = checker(shape)

    def evaluate(frame: Frame) -> Value:
        value = operand(frame)
        check(value)
        return value

    return evaluate


def _trusted(source: str, operand: Evaluate, checked: Evaluate) -> Evaluate:
    """A wrong type from the user's own code is that code's fault, not the answer's."""

    def evaluate(frame: Frame) -> Value:
        operand(frame)
        try:
            return checked(frame)
        except Lack as lack:
            raise GradingError(f"{source} returned the wrong type: {lack}") from None

    return evaluate


def _once(key: int, operand: Evaluate) -> Evaluate:
    def evaluate(frame: Frame) -> Value:
        if key not in frame.memo:
            earlier, frame.lack = frame.lack, None
            frame.memo[key] = (operand(frame), frame.lack)
            frame.lack = earlier
        value, lack = frame.memo[key]
        frame.lack = frame.lack or lack
        return value

    return evaluate


def _show(text: str, operand: Evaluate) -> Evaluate:
    def evaluate(frame: Frame) -> Value:
        value = frame.seen[text] = operand(frame)
        return value

    return evaluate


def _todo(reason: str) -> Evaluate:
    def evaluate(frame: Frame) -> Value:
        raise Unfinished(f"todo: {reason}")

    return evaluate


def _scored(kinds: list[Any], threshold: Evaluate, *parts: Evaluate) -> Evaluate:
    """`parts` holds a test, a weight and a label for each of `kinds`."""
    lines = [Line(kind, *parts[3 * index : 3 * index + 3]) for index, kind in enumerate(kinds)]
    lines.sort(key=lambda line: line.kind != "require")
    return lambda frame: score_lines(frame, lines, threshold(frame))


def _turn(index: int, operand: Evaluate) -> Evaluate:
    """`operand` sees one turn of the conversation as if it were the whole trial."""

    def evaluate(frame: Frame) -> Value:
        trial, memo = frame.trial, frame.memo
        assert trial is not None
        if ("turn", index) not in memo:
            memo["turn", index] = (turn_of(trial, index), {})
        turn, frame.memo = memo["turn", index]
        frame.trial, turn.notes = turn, trial.notes
        try:
            return operand(frame)
        finally:
            frame.trial, frame.memo = trial, memo

    return evaluate


def _at(place: object, operand: Evaluate) -> Evaluate:
    def evaluate(frame: Frame) -> Value:
        try:
            return operand(frame)
        except Fault as fault:
            fault.place = fault.place or place
            raise

    return evaluate


def _native(function: Callable[..., Value], *arguments: Evaluate) -> Evaluate:
    return lambda frame: function(frame, *[argument(frame) for argument in arguments])


FORMS: dict[str, Callable[..., Evaluate]] = {
    "const": _const,
    "slot": _slot,
    "name": _name,
    "list": _list,
    "map": _map,
    "not": _not,
    "and": _and,
    "or": _or,
    "if": _if,
    "for": _for,
    "operator": _operator,
    "call": _call,
    "ensure": _ensure,
    "trusted": _trusted,
    "once": _once,
    "show": _show,
    "todo": _todo,
    "scored": _scored,
    "turn": _turn,
    # These two hold Python objects. They occur only while compiling, never in a plan.
    "at": _at,
    "native": _native,
}
