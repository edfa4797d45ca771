"""Templates with logic or filters: Jinja, sandboxed and strict, reading only data."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import islice
from typing import Any, NamedTuple

from jinja2 import StrictUndefined, Template, TemplateError, TemplateSyntaxError, Undefined, meta, nodes, pass_context
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from markupsafe import Markup

from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.frame import Frame
from touchstone_lang.grading.values import Value, as_text
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.templates import lower_paths
from touchstone_lang.semantics.terms import NOTHING, Term, term
from touchstone_lang.semantics.types import STRING
from touchstone_lang.semantics.work_limits import TooLarge, counted, stepped
from touchstone_lang.spelling import as_spelled, closest, suggest
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.habits import CURLY
from touchstone_lang.syntax.source import Span

MAX_RENDERED_CHARACTERS = 32_000_000
MAX_RENDERED_PIECES = 1_000_000
MAX_TOKENS = 20_000
_FORMATTED = "as_formatted"
_TEXT_FILTERS = frozenset({
    "capitalize", "center", "e", "escape", "forceescape", "format", "indent", "lower", "replace", "safe", "striptags",
    "title", "trim", "truncate", "upper", "urlize", "wordcount", "wordwrap",
})  # fmt: skip
_SIZED_FILTERS = ("batch", "center", "indent", "round", "slice", "tojson")
_FORMAT_WIDTHS = re.compile(r"%(?:\(\w*\))?[-#0 +]*(\d*)(?:\.(\d+))?")
_MAX_REPEAT = 100_000
_MAX_BITS = 4096
_FRAME = "the frame"  # no template can write this name
_RAW_HINT = 'to write `{{` or `{%` as text, use a raw string, r"...", or `{% raw %}...{% endraw %}`'
_NOT_ALLOWED = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends, nodes.Macro, nodes.CallBlock, nodes.Block)


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, LoopContext | Namespace | Undefined):
            return super().getattr(obj, attribute)
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        try:
            return obj[argument]
        except (LookupError, TypeError):
            if isinstance(obj, dict) and isinstance(argument, str) and (key := as_spelled(argument, obj)) in obj:
                return obj[key]
            hint = suggest(str(argument), obj, "keys") if isinstance(obj, dict) else "values have no methods"
            return self.undefined(f"there is no key `{argument}`; {hint}")

    def call_filter(self, name: str, value: Any, *arguments: Any, **named: Any) -> Any:
        """How `map` applies a filter."""
        return super().call_filter(name, _text(value) if name in _TEXT_FILTERS else value, *arguments, **named)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "+":
            return _made(context, left + right)
        if operator == "%":
            _check_widths(left)
            keyed = isinstance(right, dict) and "%(" in str(left)
            filled = {key: _formatted(each) for key, each in right.items()} if keyed else _formatted(right)
            return _made(context, left % filled)
        counts = [side for side in (left, right) if isinstance(side, int)]
        sized = [side for side in (left, right) if isinstance(side, str | list)]
        repeats = operator == "*" and sized and counts and len(sized[0]) * counts[0] > _MAX_REPEAT
        is_huge = any(count.bit_length() > _MAX_BITS for count in counts)
        if repeats or is_huge or (operator == "**" and (abs(right) > 64 or abs(left) > 2**64)):
            raise TooLarge(f"the result of `{operator}` is too large")
        return super().call_binop(context, operator, left, right)


@pass_context
def _made(context: Context, value: Any) -> Any:
    return counted(context[_FRAME], value)


@pass_context
def _steps(context: Context, items: Iterable[Any]) -> list[Any]:
    return stepped(context[_FRAME], list(_not_text(items)))


def _not_text(items: Iterable[Any]) -> Iterable[Any]:
    if isinstance(items, str):
        raise Lack("this goes through a string letter by letter, and wants a list")
    return items


def _width(value: Any) -> Any:
    """An argument that says how much padding or how many parts to make."""
    if isinstance(value, int) and value > _MAX_REPEAT:
        raise TooLarge(f"a width or a count in a template is at most {_MAX_REPEAT:,}")
    return value


def _check_widths(text: Any) -> Any:
    for spec in _FORMAT_WIDTHS.finditer(text) if isinstance(text, str) else ():
        for digits in spec.groups("0"):
            _width(int(digits[:20] or 0))
    return text


def _text(value: Any) -> str:
    if type(value) in (str, int):
        return str(value)
    if isinstance(value, Undefined | Markup):
        return "" + str(value)
    return as_text(list(value) if isinstance(value, Iterator | range) else value)


@cache
def _environment() -> _Environment:
    environment = _Environment(
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        finalize=_text,
        # `{#` is common in prompts and must stay text, and Jinja cannot turn comments off.
        comment_start_string="\0\0{#",
    )
    environment.globals = {name: environment.globals[name] for name in ("range", "namespace")}
    del environment.filters["random"]
    environment.filters |= {"string": _text, "tojson": _to_json, "join": _join, _FORMATTED: _formatted}
    environment.filters |= {each.__name__: each for each in (_made, _steps, _width, _check_widths)}
    return environment


def _formatted(value: Any) -> Any:
    """Numbers stay numbers, for `%d` and `%.2f`."""
    if isinstance(value, tuple):
        return tuple(map(_formatted, value))
    return value if type(value) in (int, float) else _text(value)


def _to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _join(items: Iterable[Any], d: str = "", attribute: str | None = None) -> str:
    return d.join(
        _text(item if attribute is None else _environment().getitem(item, attribute)) for item in _not_text(items)
    )


class _Compiled(NamedTuple):
    template: Template
    paths: list[list[str]]  # each chain of keys that it reads from outside


@lru_cache(maxsize=4096)
def _compile(text: str) -> _Compiled:
    environment = _environment()
    if len(text) > MAX_TOKENS:
        tokens = (kind for _, kind, _ in environment.lex(text) if kind != "whitespace")
        if next(islice(tokens, MAX_TOKENS, None), None):
            raise TooLarge(f"this template has logic or filters, and more than {MAX_TOKENS:,} words and marks")
    parsed = environment.parse(text)
    for node in parsed.find_all((*_NOT_ALLOWED, nodes.For, nodes.Filter, nodes.Test)):
        if isinstance(node, nodes.Filter | nodes.Test):
            known, noun = (environment.filters, "filter") if type(node) is nodes.Filter else (environment.tests, "test")
            if node.name not in known:
                raise TemplateSyntaxError(
                    f"no {noun} `{node.name}`\n{suggest(node.name, (name for name in known if name[0] != '_'))}",
                    node.lineno,
                )
        elif not isinstance(node, nodes.For) or node.recursive:
            message = "includes, macros and recursion are not allowed\nuse `let` and `template(path)`"
            raise TemplateSyntaxError(message, node.lineno)
    # Jinja would make text with Python's `str`, and so send `None` and `True` to a model.
    for concat in list(parsed.find_all(nodes.Concat)):
        concat.nodes = [_filtered(part, "string") for part in concat.nodes]
    for call in list(parsed.find_all(nodes.Filter)):
        if call.name in _TEXT_FILTERS and call.node is not None:
            call.node = _filtered(call.node, "string")
        if call.name in ("format", "replace"):
            _filter_arguments(call, _FORMATTED)
    _meter(parsed)
    parsed.set_environment(environment)
    outside = meta.find_undeclared_variables(parsed)
    for called in (each.node for each in parsed.find_all(nodes.Call)):
        if isinstance(called, nodes.Getattr) and not (
            isinstance(called.node, nodes.Name) and called.node.name == "loop"
        ):
            near = "trim" if called.attr == "strip" else closest(called.attr, environment.filters)
            hint = f"write `| {near}`" if near else "use a filter, or compute it with `let`"
            raise TemplateSyntaxError(f"values have no methods such as `{called.attr}`\n{hint}", called.lineno)
        if isinstance(called, nodes.Name) and called.name in outside:
            message = f"`{called.name}` cannot be called here\ncompute the value with `let`, and write `{{{{ name }}}}`"
            raise TemplateSyntaxError(message, called.lineno)
    paths = [path for path in _paths(parsed) if path[0] in outside]
    return _Compiled(environment.from_string(parsed), paths)


def _meter(parsed: nodes.Template) -> None:
    """Has the template count its steps and the text that it builds, and refuse vast widths."""
    for node in list(parsed.find_all((nodes.For, nodes.Assign, nodes.Filter))):
        if isinstance(node, nodes.For):
            node.iter = _filtered(node.iter, "_steps")
        elif isinstance(node, nodes.Assign) and isinstance(node.node, nodes.Concat | nodes.Filter):
            node.node = _filtered(node.node, "_made")
        elif isinstance(node, nodes.Filter) and node.name in _SIZED_FILTERS:
            _filter_arguments(node, "_width")
        elif isinstance(node, nodes.Filter) and node.name == "format" and node.node:
            node.node = _filtered(node.node, "_check_widths")


def _filter_arguments(call: nodes.Filter, name: str) -> None:
    call.args = [_filtered(part, name) for part in call.args]
    for keyword in call.kwargs:
        keyword.value = _filtered(keyword.value, name)


def _filtered(node: nodes.Node, name: str) -> nodes.Expr:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def _paths(node: nodes.Node) -> Iterator[list[str]]:
    keys: list[str] = []
    while True:
        if isinstance(node, nodes.Getattr):
            keys.append(node.attr)
        elif isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const) and isinstance(node.arg.value, str):
            keys.append(node.arg.value)
        else:
            break
        node = node.node
    if isinstance(node, nodes.Name) and node.ctx == "load":
        yield [node.name, *reversed(keys)]
    for child in node.iter_child_nodes():
        yield from _paths(child)


def lower_jinja(text: str, span: Span, scope: Scope) -> Term:
    try:
        template, paths = _compile(text)
    except TemplateSyntaxError as error:
        message, _, hint = (error.message or "").partition("\n")
        if re.match("unexpected char '[“”‘’]'", message):
            hint = CURLY
        elif "end of template" in message:
            message = "a `{{` or a `{% ... %}` is never closed"
            hint = f"add its `}}}}`, `{{% endif %}}` or `{{% endfor %}}`; {_RAW_HINT}"
        raise Mistake(
            "bad-template", f"in this template: {message}", _line(span, error.lineno), hint or _RAW_HINT
        ) from None
    except (RecursionError, SyntaxError):  # Python has limits of its own on the code that Jinja writes
        hint = "compute some of its parts with `let`"
        raise Mistake("limit", "this template is nested too deeply", span, hint) from None
    except TooLarge as fault:
        raise Mistake("limit", str(fault), span, "compute some of its parts with `let`") from None
    except ValueError:
        raise Mistake("limit", "a number in this template is too long", span, "write it as text") from None
    parts = lower_paths(paths, span, scope)
    if any(part.is_broken for part in parts):
        raise Abandoned
    for part in parts:
        if part.trial_reads:
            message = f"a template that reads `{part.trial_reads[0]}` can only name values"
            raise Mistake("bad-template", message, part.span, "compute the value with `let`, and write `{{ name }}`")
    names = list(dict.fromkeys(path[0] for path in paths))
    roots = dict(zip(names, lower_paths([[name] for name in names], span, scope), strict=True))

    def render(frame: Frame, *values: Value) -> str:
        pieces, length = [], 0
        try:
            for piece in template.generate(dict(zip(roots, values, strict=True)) | {_FRAME: frame}):
                pieces.append(piece)
                length += len(piece)
                if length > MAX_RENDERED_CHARACTERS:
                    raise TooLarge(f"this template renders more than {MAX_RENDERED_CHARACTERS:,} characters")
                if len(pieces) > MAX_RENDERED_PIECES:
                    raise TooLarge(f"this template renders more than {MAX_RENDERED_PIECES:,} pieces of text")
        except (TemplateError, ArithmeticError, TypeError, ValueError, AttributeError, LookupError) as error:
            raise Lack(f"in this template: {error}") from None
        return str(counted(frame, "".join(pieces)))

    result = term("native", render, tuple(roots.values()), STRING, span)
    result.reads = NOTHING.union(*(part.reads for part in parts))
    return result


def _line(template: Span, number: int) -> Span:
    if "\n" not in template.text:
        return template
    first, _ = template.source.position(template.start)
    opens_on_its_own_line = template.text.partition("\n")[0].strip() == '"""'
    return template.source.line(first + opens_on_its_own_line + number - 1)
