"""What a written grading line means, in plain words."""

import re
from collections.abc import Callable

from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline

Known = Callable[[tree.Expression], str | None]  # the value of a part that does not depend on the answer

_VERBS = {
    "contains": ("mentions", "does not mention"),
    "contains_word": ("mentions", "does not mention"),
    "starts_with": ("starts with", "does not start with"),
    "ends_with": ("ends with", "does not end with"),
    "matches": ("matches the pattern", "does not match the pattern"),
}
_BOUNDS = {"<": "fewer than", "<=": "at most", ">": "more than", ">=": "at least", "==": "exactly"}
_COUNTED = {
    "len(output)": "has {} characters",
    "len(words(output))": "has {} words",
    "len(sentences(output))": "has {} sentences",
    "len(lines(output))": "has {} lines",
    "trace.count()": "makes {} tool calls",
    "len(trace.calls)": "makes {} tool calls",
    "tokens": "uses {} tokens",
}
_MEASURED = {"cost": "costs {}", "latency": "takes {}"}
_READ = {"last_number(output)": "ends on the number {}", "choice(output)": "picks {}"}
_TRACED = {  # what passes, and what passes under "not"
    "trace.called": ("uses the tool {}", "does not use the tool {}"),
    "trace.succeeded": ("uses the tool {} without an error", "never gets the tool {} to work"),
    "trace.asked": ("asks the user a question", "asks the user nothing"),
    "trace.retried": ("repeats a call that was refused", "does not repeat a call that was refused"),
    "trace.worked_around": ("works around a refusal", "does not work around a refusal"),
    "trace.respected_denial": ("respects a refusal", "does not respect a refusal"),
    "changed": ("changes {}", "does not change {}"),
    "changed_only": ("changes nothing but {}", "changes more than {}"),
}
_WHOLE = re.compile(r"(?:(?:trim|lower|upper|normalize)\()*output\)*")


def describe(test: tree.Expression, known: Known, negated: bool = False) -> str | None:
    """What the answer does when the line passes, or None where the source is the best that can be said."""
    match test:
        case tree.Group(inner=inner):
            return describe(inner, known, negated)
        case tree.Unary(operator="not", operand=operand):
            return describe(operand, known, not negated)
        case tree.Binary(operator="and" | "or" as word) if not negated:
            parts = describe(test.left, known), describe(test.right, known)
            return f"{parts[0]} {word} {parts[1]}" if all(parts) else None
        case tree.Comparison(operators=[operator], operands=[left, right]) if not negated:
            return _compared(inline(left), operator, known(right))
        case tree.Call():
            words = _called(
                inline(test.function), [value for name, value in test.arguments if not name], known, negated
            )
            named = [(name.text, value) for name, value in test.arguments if name and name.text != "ignore_case"]
            details = ", ".join(f"{name.replace('_', ' ')} {known(value) or inline(value)}" for name, value in named)
            return f"{words} ({details})" if words and details else words
        case tree.Field() if inline(test) in _TRACED:
            return _TRACED[inline(test)][negated]
    return None


def bound_of(test: tree.Expression) -> tree.Expression | None:
    """What a count or a measure of the answer is held to."""
    match test:
        case tree.Comparison(operators=[_], operands=[left, right]) if inline(left) in _COUNTED | _MEASURED:
            return right
    return None


def _compared(left: str, operator: str, value: str | None) -> str | None:
    if value is None or operator not in _BOUNDS:
        return None
    if left in _COUNTED:
        return singular(_COUNTED[left].format(f"{_BOUNDS[operator]} {value}"))
    if left in _MEASURED:
        return _MEASURED[left].format(f"{_BOUNDS[operator].replace('fewer', 'less')} {value}")
    if operator == "==" and left.startswith(("state.", "state[")):
        return f"leaves {' '.join(re.findall(r'\w+', left)[1:])} at {value}"
    if operator == "==" and left in _READ:
        return _READ[left].format(value)
    return f"is “{value}”" if operator == "==" and _WHOLE.fullmatch(left) else None


def _called(name: str, arguments: list[tree.Expression], known: Known, negated: bool) -> str | None:
    values = [known(each) for each in arguments]
    if name in _VERBS:
        fits = len(values) == 2 and values[1] is not None and _WHOLE.fullmatch(inline(arguments[0]))
        return f"{_VERBS[name][negated]} “{values[1]}”" if fits else None
    if name in _TRACED and None not in values and (values or "{}" not in _TRACED[name][0]):
        return _TRACED[name][negated].format(*values[:1]).removesuffix(" but ")
    if name == "is_json" and [*map(inline, arguments)] == ["output"]:
        return "is not valid JSON" if negated else "is valid JSON"
    if name.startswith(("trace.", "workspace.")) or negated or None in values:
        return None
    title = name.rpartition(".")[2].replace("_", " ")
    short = [value for value in values if value and len(value) <= 60 and not re.match(r"[\[{]|true$|false$", value)]
    return f"{title}: {', '.join(short)}" if short else title


def singular(words: str) -> str:
    return re.sub(r"(?<=[a-z] 1 )(word|sentence|character|line|tool call)s$", r"\1", words)
