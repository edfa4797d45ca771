"""Markup as promptfoo accepts it: XML as a tree of names, and HTML as a browser nests it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from html.parser import HTMLParser
from xml.parsers import expat

from .markup import VOID, is_element

Tree = dict[str, list["Tree"]]  # an element's children, by name

_TAG = r"""<(/?)((?:[^\W\d]|:)[\w:.-]*)(?![\w:.-])(?:[^<>"']|"[^"<]*"|'[^'<]*')*>"""
_NAME = "[A-Za-z][A-Za-z0-9-]*"
_COMMON_TAGS = (
    "a|body|br|button|div|form|h[1-6]|head|hr|html|img|input|li|link|meta|[ou]l|p|script|span|style|table|t[dhr]"
)
_ASIDES = {"<!--": "-->", "<![CDATA[": "]]>", "<?": "?>"}
_ENDS_PARAGRAPH = re.compile(
    "p|div|h[1-6]|[oud]l|li|d[dt]|table|pre|hr|form|section|article|header|footer|nav|main|blockquote|aside|address"
    "|details|summary|dialog|fieldset|figure|figcaption|menu"
)
_TABLE_PARTS = "t[rdh]|thead|tbody|tfoot|caption|col|colgroup"
_STYLE_TAGS = ("a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u")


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
    """Follows a browser's repairs as far as they decide whether text lands directly in the body."""

    def __init__(self) -> None:
        super().__init__()
        self.open: list[str] = []
        self.places: defaultdict[str, list[int]] = defaultdict(list)  # where in `open` each tag is
        self.blocks: list[int] = []
        self.styles: Counter[str] = Counter()  # such as `b`, which a browser opens again until its own end tag
        self.has_element = self.has_body = self.has_loose_text = self._in_body = self._has_doctype = False

    def handle_decl(self, decl: str) -> None:
        self._has_doctype |= not self._in_body

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in ("html", "head", "body"):
            self.has_element |= not self._in_body
            self.has_body |= tag == "body" and not self._in_body
            return
        self._in_body |= not re.fullmatch("title|meta|link|base|style|script|noscript|template", tag)
        if re.fullmatch(_TABLE_PARTS, tag) and not self.places["table"]:
            return  # a browser drops the parts of a table that has not begun
        self.has_element |= is_element(tag) or "-" in tag
        if _ENDS_PARAGRAPH.fullmatch(tag) and (tag != "table" or self._has_doctype):
            self._close("p")
        if tag in ("li", "h1", "h2", "h3", "h4", "h5", "h6") and self.open[-1:] == [_any_heading(tag)]:
            self._close(_any_heading(tag))
        if tag in _STYLE_TAGS:
            self.styles[tag] = 1 if tag == "a" else self.styles[tag] + 1
        elif not VOID.fullmatch(tag):
            if _ENDS_PARAGRAPH.fullmatch(tag) or re.fullmatch(_TABLE_PARTS, tag):
                self.blocks.append(len(self.open))
            self.places[_any_heading(tag)].append(len(self.open))
            self.open.append(_any_heading(tag))

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self.handle_starttag(tag, attrs)
        if self.places["svg"] or self.places["math"]:  # elsewhere `/>` closes nothing
            self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        self._in_body |= tag in ("body", "html", "br")
        self.has_element |= tag == "br" or (tag == "p" and self._in_body)  # each stands for a whole element
        self.styles[tag] = max(0, self.styles[tag] - 1)
        self._close(_any_heading(tag))

    def _close(self, tag: str) -> None:
        """No end tag reaches out of a table, and an inline one does not reach out of a block."""
        is_block = _ENDS_PARAGRAPH.fullmatch(tag) or re.fullmatch(f"{_TABLE_PARTS}|button|select|template", tag)
        walls = self.places["table"] if is_block else self.blocks
        if self.places[tag] and (place := self.places[tag][-1]) >= (walls[-1] if walls else 0):
            while len(self.open) > place:
                self.places[self.open.pop()].pop()
            while self.blocks and self.blocks[-1] >= place:
                self.blocks.pop()

    def handle_data(self, data: str) -> None:
        if not data.strip(" \t\r\n\f"):
            return
        # Text in a table, but in none of its cells, is moved to before the table.
        outside = len(self.open) < 4 and re.fullmatch("(table( t(body|head|foot))?( tr)?)?", " ".join(self.open))
        self._in_body |= not self.open
        self.has_loose_text |= bool(outside and data.strip()) and not any(self.styles[each] for each in _STYLE_TAGS)


def _any_heading(tag: str) -> str:
    return "h1" if re.fullmatch("h[1-6]", tag) else tag


def looks_like_html(text: str) -> bool:
    if re.search(rf"(?ai)<!doctype\s+html|<(?:{_COMMON_TAGS})\b", text):
        return True
    # Each piece runs to the next `>`, so that no search goes over the same text twice.
    pieces = text.split(">")[:-1]
    comments = text.split("<!--")[1:]
    signs = [
        any(re.search(rf"<{_NAME}(?:\s|\Z)", piece) for piece in pieces),
        any(piece.endswith("/") and re.search(rf"<{_NAME}(?:\s|/\Z)", piece) for piece in pieces),
        re.search(rf"</{_NAME}\s*>", text),
        re.search(r"&(?:[A-Za-z]+|#[0-9]+|#x[0-9A-Fa-f]+);", text),
        any(rest[max(rest.find("--"), 0) :].startswith("-->") for rest in comments),
        re.search(r"""\s[A-Za-z-]+=\s*["'][^"']*["']""", text),
    ]
    return sum(map(bool, signs)) >= 2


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
