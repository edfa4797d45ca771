"""Markup as promptfoo accepts it: XML as a tree of names, and HTML as a browser nests it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from xml.parsers import expat

from .markup import VOID, is_element

Tree = dict[str, list["Tree"]]  # an element's children, by name

_TAG = r"""<(/?)((?:[^\W\d]|:)[\w:.-]*)(?![\w:.-])(?:[^<>"']|"[^"<]*"|'[^'<]*')*>"""
_ASIDES = {"<!--": "-->", "<![CDATA[": "]]>", "<?": "?>"}
_ENDS_PARAGRAPH = re.compile("p|div|h[1-6]|[oud]l|table|pre|hr|form|section|article|header|footer|nav|main|blockquote")


def has_paths(tree: Tree, paths: list[str]) -> bool:
    return all(_has_path(tree, path.split(".")) for path in paths)


def _has_path(tree: Tree, steps: list[str]) -> bool:
    """Where an element repeats, the next step is its position."""
    found = [tree]
    for step in steps:
        if len(found) == 1:
            found = found[0].get(step, [])
        else:
            found = [each for position, each in enumerate(found) if str(position) == step]
    return bool(found)


def strict_tree(text: str) -> Tree | None:
    stack: list[Tree] = [{}]

    def enter(name: str, _: object) -> None:
        _, local, *prefix = name.split(" ") if " " in name else ("", name)
        child: Tree = {}
        stack[-1].setdefault(":".join([*prefix, local]), []).append(child)
        stack.append(child)

    def refuse_subset(_name: str, _system: str | None, _public: str | None, has_subset: bool) -> None:
        if has_subset:
            raise ValueError("the document has a DTD of its own")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.namespace_prefixes = True
    parser.StartElementHandler = enter
    parser.EndElementHandler = lambda _: stack.pop()
    parser.StartDoctypeDeclHandler = refuse_subset
    try:
        parser.Parse(text, True)
    except (expat.ExpatError, ValueError):
        return None
    return stack[0]


def loose_trees(text: str) -> Iterator[Tree]:
    """The elements that are closed in turn, grouped by the unclosed tag that holds them: together, and each alone."""
    top: Tree = {}
    stack: list[tuple[str, Tree]] = []
    groups = [top]
    for name, closing, empty in _tags(text):
        if not closing and not empty:
            stack.append((name, {}))
        elif closing and (not stack or stack[-1][0] != name):
            groups += [children for _, children in stack]
            stack.clear()
        else:
            element = stack.pop()[1] if closing else {}
            (stack[-1][1] if stack else top).setdefault(name, []).append(element)
    for group in filter(None, [*groups, *(children for _, children in stack)]):
        yield group
        yield from ({name: [element]} for name, elements in group.items() for element in elements)


def _tags(text: str) -> Iterator[tuple[str, bool, bool]]:
    tags, position = re.compile("|".join([*map(re.escape, _ASIDES), _TAG])), 0
    while position >= 0 and (tag := tags.search(text, position)):
        position = text.find(_ASIDES[tag[0]], tag.end()) if tag[0] in _ASIDES else tag.end()
        if tag[2]:
            yield tag[2], bool(tag[1]), tag[0][:-1].rstrip().endswith("/")


class _Nesting(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open: list[str] = []
        self.depths: dict[str, int] = {}
        self.has_element = self.has_body = self.has_loose_text = self._in_body = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in ("html", "head", "body"):
            self.has_element |= not self._in_body
            self.has_body |= tag == "body" and not self._in_body
            return
        if re.fullmatch("t[rdh]|thead|tbody|tfoot|caption|col|colgroup", tag) and not self.depths.get("table"):
            return  # a browser drops the parts of a table that has not begun
        self._in_body |= not re.fullmatch("title|meta|link|base|style|script|noscript|template", tag)
        self.has_element |= is_element(tag) or "-" in tag
        if _ENDS_PARAGRAPH.fullmatch(tag):
            self.handle_endtag("p")
        if not VOID.fullmatch(tag):
            self.open.append(tag)
            self.depths[tag] = self.depths.get(tag, 0) + 1

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self.handle_starttag(tag, attrs)
        if self.depths.get("svg") or self.depths.get("math"):  # elsewhere `/>` closes nothing
            self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        self._in_body |= tag in ("body", "html")
        while self.depths.get(tag):
            closed = self.open.pop()
            self.depths[closed] -= 1
            if closed == tag:
                return

    def handle_data(self, data: str) -> None:
        if data.strip() and not self.open:
            self.has_loose_text = self._in_body = True


def is_wrapped_in_html(text: str) -> bool:
    text = text.strip()
    if not text.startswith("<") or text[:5].lower() == "<?xml":
        return False
    nesting = _Nesting()
    # The parser takes time that grows with the square of an unfinished ending, and rejects `<![`.
    whole, _, rest = text.replace("<![", "<!").rpartition(">")
    nesting.feed(f"{whole}>")
    nesting.handle_data(re.split("<[A-Za-z/!]", rest, maxsplit=1)[0])
    return nesting.has_element and (nesting.has_body or not nesting.has_loose_text)
