"""Lowers a template. One that only names values becomes concatenation; any other is rendered by Jinja."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from touchstone_lang.semantics.coercion import coerce
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.terms import Term, constant, term
from touchstone_lang.semantics.types import ANY, STRING
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.parser import MAX_NESTING
from touchstone_lang.syntax.source import Span

MAX_TAGS = 10_000
_TAG = re.compile(r"\{[{%](?:(?![%}]\}).)*+", re.DOTALL)
_PATH = re.compile(r"""(?<![\w.])\w++(?:\s*\.\s*\w+|\[\s*\\?["'][^"'\\]+\\?["']\s*\])*+""")
_KEY = re.compile(r"""(?<=["'])[^"'\\\]]+(?=\\?["'])|\w+""")
_PLAIN_NAME = re.compile(r"\{\{[ \t]*(?!(?i:true|false|none)\b)([^\W\d]\w*(?:\.[^\W\d]\w*)*)[ \t]*\}\}")


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def lower_template(text: str, span: Span, scope: Scope) -> Term:
    if text.count("{{") + text.count("{%") > MAX_TAGS:
        hint = "repeat its parts with `{% for %}`, or read text that is no template with `file(path)`"
        raise Mistake("limit", f"this template has more than {MAX_TAGS:,} tags", span, hint)
    pieces = _PLAIN_NAME.split(text)
    literals = pieces[::2]
    if any(map(is_template, literals)) or any(piece.endswith("{") for piece in literals[:-1]):
        from touchstone_lang.semantics.jinja import lower_jinja

        return lower_jinja(text, span, scope)
    named = lower_paths([piece.split(".") for piece in pieces[1::2]], span, scope)
    parts = [
        named[position // 2] if position % 2 else constant(piece, STRING, span)
        for position, piece in enumerate(pieces)
        if piece
    ]
    if len(parts) == 1 and parts[0].type == STRING:
        return parts[0]
    return term("operator", "join", tuple(parts), STRING, span)


def lower_paths(paths: list[list[str]], template: Span, scope: Scope) -> list[Term]:
    """Each is like `a.b.c`, and stands somewhere in `template`."""
    from touchstone_lang.semantics.expressions import lower

    if any(len(keys) > MAX_NESTING for keys in paths):
        raise Mistake("limit", f"this template reads more than {MAX_NESTING} keys deep", template, "use `let`")
    terms = []
    for keys, places in zip(paths, _places([*map(tuple, paths)], template), strict=True):
        node: tree.Expression = tree.Name(*places[0], keys[0])
        for key, (start, end) in zip(keys[1:], places[1:], strict=True):
            node = tree.Field(node.start, end, node, tree.Name(start, end, key))
        terms.append(coerce(lower(node, scope), ANY, "a template"))
    return terms


def _places(paths: list[tuple[str, ...]], template: Span) -> Iterator[list[tuple[int, int]]]:
    """Where each key of each path stands. A path that is written more often than it is read, as when a string or a
    loop's variable is spelled like it, is given the first place of itself or a longer one."""
    text, written = template.source.text, defaultdict(list)
    first: dict[tuple[str, ...], list[tuple[int, int]]] = {}
    for tag in _TAG.finditer(text, template.start, template.end):
        for path in _PATH.finditer(text, *tag.span()):
            keys = [*islice(_KEY.finditer(text, *path.span()), MAX_NESTING)]
            names, places = tuple(key[0] for key in keys), [key.span() for key in keys]
            written[names].append(places)
            for length in range(1, len(keys) + 1):
                first.setdefault(names[:length], places[:length])
    in_turn = {names: iter(written[names]) for names, count in Counter(paths).items() if len(written[names]) == count}
    for names in paths:
        yield next(in_turn[names]) if names in in_turn else first.get(names) or [template[1:]] * len(names)
