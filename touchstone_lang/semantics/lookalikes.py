"""Strings that mean something else in other languages, and here would be sent or compared just as they are written."""

import os
import re
from itertools import islice

from touchstone_lang.semantics.arguments import Argument
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.terms import Term
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.source import Span

_MOST_LOOKED_AT = 1000
_OR_RAW = 'or a raw string, r"...", if it is meant as text'
_NAME = r"[^\W\d]\w*"
_SINGLE_BRACES = re.compile(
    r"\\\\?(?:boxed|text\w*|math\w+)\{|\\.|\{%-? *raw.*?(?:endraw|\Z)|\{[{%].*?(?:[%}]\}|\Z)|"
    rf"""\$?\{{ ?(?P<path>(?P<name>{_NAME})(?:\.(?P<key>\w+)[\w.]*|\['(?P<quoted>[^'\n]{{1,99}})'\])?) ?\}}""",
    re.DOTALL,
)
_COLUMN = re.compile(rf"({_NAME})\.(\w+)")
_TAG = re.compile(rf"\{{\{{ *({_NAME})\.(\w+)")
_FILE = re.compile(r"(file://(?!/))?([\w./-]{1,200}\.\w{1,8})")
_SLASHED = re.compile(r"/(\^.*)/()|/(.+)/([gims]{1,4})")


def check_text(span: Span, scope: Scope) -> None:
    """For a string that is not raw, or a template's file."""
    text = span.text
    whole = _COLUMN.fullmatch(text, 1, len(text) - 1)
    if whole and text[0] == '"' and _is_column(whole[1], whole[2], scope):
        message = f"in quotes, `{whole[0]}` is that text and not the column"
        raise Mistake("meant-as-text", message, span, f"write `{whole[0]}` with no quotes, {_OR_RAW}")
    for found in islice(_SINGLE_BRACES.finditer(text), _MOST_LOOKED_AT) if "{" in text else ():
        if found["path"]:
            _check_braces(found, Span(span.source, span.start + found.start(), span.start + found.end()), scope)


def _check_braces(found: re.Match[str], span: Span, scope: Scope) -> None:
    name, path = found["name"], found["path"]
    if symbol := scope.find(name):
        if symbol.kind not in ("let", "param", "variable", "parameter"):
            return
    elif owner := next((row for row in scope.loop_variables() if _is_column(row, name, scope)), None):
        path = f"{owner}.{path}"
    else:
        return
    message = f"`{found[0]}` is sent as it is written"
    brace = "`\\{`" if span.source is scope.module.source else "`{{ '{' }}`"
    hint = f"write `{{{{ {path} }}}}`, or {brace} for a brace that is meant as text"
    # A bare name may well be part of some code or JSON that the prompt quotes.
    report = scope.session.error if _is_column(name, found["key"] or found["quoted"], scope) else scope.session.warn
    report("single-braces", message, span, hint)


def _is_column(name: str, key: str | None, scope: Scope) -> bool:
    symbol = scope.find(name)
    row = symbol and symbol.kind == "variable" and symbol.resolved
    return bool(row and key in (row.type.fields or ()))


def _as_written(found: Term) -> Term:
    return found.children[0] if found.form == "ensure" else found


def check_prompt(prompt: Term, scope: Scope) -> None:
    span = prompt.span
    if prompt.form != "const" or type(prompt.data) is not str or not span.text.startswith('"'):
        return
    named = _FILE.fullmatch(prompt.data)
    if named and (named[1] or os.path.isfile(scope.path(named[2]))):  # noqa: PTH113  (False for an overlong name)
        hint = f'write `template("{named[2]}")`, {_OR_RAW}'
        raise Mistake("meant-as-text", "this sends the name of a file, not what is in it", span, hint)


def check_unrendered(text: str, span: Span, scope: Scope, instead: str) -> None:
    """For a raw string or a `file(...)`."""
    for tag in islice(_TAG.finditer(text), _MOST_LOOKED_AT) if "{{" in text else ():
        if _is_column(tag[1], tag[2], scope):
            message = f"this is no template, so `{tag[0]} }}}}` is sent as it is written"
            scope.session.warn("meant-as-text", message, span, f"to fill it in, {instead}")
            return


def check_search(function: str, arguments: list[Argument], call: Span, scope: Scope) -> None:
    """For a function that takes a text, then what to look for in it."""
    if arguments[1].keyword:
        return
    text, sought = _as_written(arguments[0].term), _as_written(arguments[1].term)
    is_literal = text.form == "const" and text.span.source is call.source and call.start < text.span.start < call.end
    if is_literal and sought.trial_reads:
        hint = f"swap them, or if this is meant, name them: `{function}(text: ..., {arguments[1].parameter.name}: ...)`"
        raise Mistake("bad-arguments", f"`{function}` takes the text first, then what to look for", call, hint)
    is_pattern = arguments[1].parameter.name == "pattern" and sought.form == "const"
    if is_pattern and (slashed := _SLASHED.fullmatch(sought.data[:1000])):
        flag = ", ignore_case: true" if "i" in (slashed[4] or "") else ""
        hint = f'write `r"{slashed[1] or slashed[3]}"{flag}`, or `[/]` for a slash that is meant as text'
        scope.session.warn("meant-as-text", "the answer would have to hold these slashes", sought.span, hint)
