"""Lowers a template. One that only names values becomes concatenation; any other is rendered by Jinja."""

import re

from touchstone_lang.semantics.coercion import coerce
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.terms import Term, constant, term
from touchstone_lang.semantics.types import ANY, STRING
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.parser import MAX_NESTING
from touchstone_lang.syntax.source import Span

_PLAIN_NAME = re.compile(r"\{\{[ \t]*(?!(?i:true|false|none)\b)([^\W\d]\w*(?:\.[^\W\d]\w*)*)[ \t]*\}\}")
_SINGLE_BRACES = re.compile(r"\$?\{ ?([^\W\d]\w*(?:\.\w+)*) ?\}")


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def warn_of_single_braces(text: str, span: Span, scope: Scope) -> None:
    """Written as in Python or a shell, a name would reach the model as it stands, in every case."""
    for found in _SINGLE_BRACES.finditer(text):
        symbol = scope.find(found[1].partition(".")[0])
        if symbol is not None and symbol.kind in ("let", "param", "variable", "parameter"):
            hint = f'write `{{{{ {found[1]} }}}}`, or use a raw string, r"...", if it is meant as text'
            scope.session.warn("single-braces", f"`{found[0]}` is sent as it is written", span, hint)


def lower_template(text: str, span: Span, scope: Scope) -> Term:
    pieces = _PLAIN_NAME.split(text)
    literals = pieces[::2]
    if any(map(is_template, literals)) or any(piece.endswith("{") for piece in literals[:-1]):
        from touchstone_lang.semantics.jinja import lower_jinja

        return lower_jinja(text, span, scope)
    parts = [
        lower_path(piece.split("."), span, scope) if position % 2 else constant(piece, STRING, span)
        for position, piece in enumerate(pieces)
        if piece
    ]
    if len(parts) == 1 and parts[0].type == STRING:
        return parts[0]
    return term("operator", "join", tuple(parts), STRING, span)


def lower_path(keys: list[str], template: Span, scope: Scope) -> Term:
    """`a.b.c`, which stands somewhere in `template`."""
    from touchstone_lang.semantics.expressions import lower

    if len(keys) > MAX_NESTING:
        raise Mistake("limit", f"this template reads more than {MAX_NESTING} keys deep", template, "use `let`")
    pattern = r"\{[{%](?:(?![%}]\}).)*?(?<![\w.])" + r"[.\[\s'\"\\\]]+".join(f"({re.escape(key)})" for key in keys)
    found = re.search(pattern + r"(?!\w)", template.text, re.DOTALL)
    places = [
        (template.start + found.start(group), template.start + found.end(group)) if found else template[1:]
        for group in range(1, len(keys) + 1)
    ]
    node: tree.Expression = tree.Name(*places[0], keys[0])
    for key, (start, end) in zip(keys[1:], places[1:], strict=True):
        node = tree.Field(node.start, end, node, tree.Name(start, end, key))
    return coerce(lower(node, scope), ANY, "a template")
