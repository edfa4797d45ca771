"""XML and HTML."""

from __future__ import annotations

import re
from collections.abc import Iterator
from xml.parsers import expat

from .faults import Lack
from .json_text import MAX_DEPTH

_TAG = r"""<(/?)([A-Za-z][\w:.-]*)(?:\s(?:[^<>"']|"[^"<]*"|'[^'<]*')*|/)?>"""
VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_END_OPTIONAL = re.compile("html|head|body|p|li|dt|dd|option|optgroup|thead|tbody|tfoot|tr|td|th|caption|colgroup")
_PAIRED = re.compile(
    "a|article|aside|audio|b|blockquote|button|canvas|code|details|div|dl|em|fieldset|figure|footer|form|h[1-6]|header"
    "|i|iframe|label|main|nav|ol|pre|script|section|select|small|span|strong|style|sub|sup|svg|table|textarea|title"
    "|u|ul|video|abbr|address|bdi|bdo|cite|data|datalist|del|dfn|dialog|figcaption|ins|kbd|legend|map|mark|math|menu"
    "|meter|noscript|object|output|picture|progress|q|rp|rt|ruby|s|samp|slot|summary|template|time|var"
)


def xml_paths(text: str) -> list[str]:
    """The dotted path of each kind of element in a well-formed document."""
    paths: dict[str, None] = {}
    stack: list[str] = []

    def enter(name: str, _: object) -> None:
        if len(stack) == MAX_DEPTH:
            raise Lack(f"the XML is nested more than {MAX_DEPTH} deep")
        stack.append(f"{stack[-1]}.{name}" if stack else name)
        paths[stack[-1]] = None

    def refuse_entity(*_: object) -> None:
        raise Lack("the XML declares entities, which could expand without bound")

    parser = expat.ParserCreate()
    parser.StartElementHandler = enter
    parser.EndElementHandler = lambda _: stack.pop()
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(text.strip(), True)
    except (expat.ExpatError, ValueError) as error:
        raise Lack(f"the text is not XML: {error}") from None
    return list(paths)


def elements(text: str) -> Iterator[str]:
    """The outermost stretches of prose that run from a tag to its closing tag."""
    opened: dict[str, list[int]] = {}
    spans: list[tuple[int, int]] = []
    for tag in re.finditer(_TAG, text):
        if tag[0].endswith("/>"):
            spans.append(tag.span())
        elif not tag[1]:
            opened.setdefault(tag[2], []).append(tag.start())
        elif opened.get(tag[2]):
            start = opened[tag[2]].pop()
            while spans and spans[-1][1] > start:
                spans.pop()
            spans.append((start, tag.end()))
    return (text[start:end] for start, end in spans)


def is_html(text: str) -> bool:
    text = text.strip()
    if not (text.startswith("<") and text.endswith(">")) or text.startswith("<?xml"):
        return False
    stack: list[str] = []
    known = False
    for name, closing, empty in _html_tags(text):
        known = known or is_element(name)
        if empty or VOID.fullmatch(name):
            continue
        if not closing:
            stack.append(name)
            continue
        while stack and stack[-1] != name and _END_OPTIONAL.fullmatch(stack[-1]):
            stack.pop()
        if not stack or stack.pop() != name:
            return False
    return known and all(map(_END_OPTIONAL.fullmatch, stack))


def contains_html(text: str) -> bool:
    opened = set()
    for name, closing, _ in _html_tags(text):
        if VOID.fullmatch(name) or (closing and name in opened):
            return True
        if not closing and is_element(name):
            opened.add(name)
    return False


def is_element(name: str) -> bool:
    return any(names.fullmatch(name) for names in (VOID, _END_OPTIONAL, _PAIRED))


def _html_tags(text: str) -> Iterator[tuple[str, bool, bool]]:
    """Each tag's name, whether it closes, and whether it is empty. Comments, scripts and styles hold no tags."""
    text, position = text.lower(), 0
    tags = re.compile(f"<!--|{_TAG}")
    while position >= 0 and (tag := tags.search(text, position)):
        position = tag.end()
        if tag[0] == "<!--":
            position = text.find("-->", position)
            continue
        yield tag[2], bool(tag[1]), tag[0].endswith("/>")
        if not tag[1] and tag[2] in ("script", "style", "textarea"):
            position = text.find(f"</{tag[2]}", position)
