"""Renames a declaration, and compiles the result to prove that every name still means what it did."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path

from touchstone_lang.bundled import STDLIB
from touchstone_lang.editor.analysis import Analysis
from touchstone_lang.editor.buffers import Buffers
from touchstone_lang.editor.navigation import uses
from touchstone_lang.errors import UserError
from touchstone_lang.semantics.files import Files
from touchstone_lang.semantics.scope import Symbol
from touchstone_lang.syntax.diagnostic import Diagnostic
from touchstone_lang.syntax.keywords import KEYWORDS
from touchstone_lang.syntax.source import Source, Span

_WORD = re.compile(r"\w+")

Place = tuple[str, int]  # a file, and how many words come before; renaming changes neither


class _Compiled:
    def __init__(self, analyses: list[Analysis]) -> None:
        self.errors = [each for analysis in analyses for each in analysis.diagnostics if each.level == "error"]
        self._starts: dict[str, list[int]] = {}
        references = [each for analysis in analyses for each in analysis.references]
        self.meanings = {(self.place(each.span), each.symbol and self.place(each.symbol.span)) for each in references}
        self.sources = {each.span.source.name: each.span.source for each in references}
        self.sources |= {analysis.source.name: analysis.source for analysis in analyses}

    def starts(self, source: Source) -> list[int]:
        if source.name not in self._starts:
            self._starts[source.name] = [word.start() for word in _WORD.finditer(source.text)]
        return self._starts[source.name]

    def place(self, span: Span) -> Place:
        return span.source.name, bisect_left(self.starts(span.source), span.start)


def rename(symbol: Symbol, new: str, specs: Iterable[Path], buffers: Buffers) -> list[Span]:
    """Each place to write `new`, in those of `specs` that can see the symbol. Raises `UserError` if that is unsafe."""
    old, home = symbol.name, buffers.path_of(symbol.span.source)
    if not (new.isidentifier() and _WORD.fullmatch(new)) or new in KEYWORDS:
        raise UserError(f"`{new}` cannot be a name", "use letters, digits and `_`, and no keyword")
    if home.is_relative_to(STDLIB):
        raise UserError(f"`{old}` belongs to the standard library", "copy it into your spec to change it")
    if symbol.kind == "tool":
        raise UserError("models, traces and code know a tool by its name", "search for it and replace it")
    analyses = {spec: each for spec in {home, *specs} if home in (each := buffers.analysis(spec)).session.read}
    before = _Compiled(list(analyses.values()))
    if before.errors:
        raise UserError(f"a mistake could hide a use of `{old}`", f"first correct {_told(before.errors[0])}")

    spans = {symbol.span, *(span for each in analyses.values() for span in uses(each, symbol.span))}
    spans = {span for span in spans if span.text == old}
    while True:
        texts = {buffers.path_of(source): _renamed(source, spans, new) for source in {span.source for span in spans}}
        files = Files({**buffers.files.unsaved, **texts})
        after = _Compiled([Analysis(spec, files) for spec in analyses])
        missed = {span for error in after.errors for span in _left_behind(error, old, before, after)}
        if missed <= spans:
            break
        spans |= missed
    if after.errors:
        raise UserError(
            f"renaming `{old}` would cause {_told(after.errors[0])}", "choose another name, or edit by hand"
        )
    in_jinja = re.compile(rf"\{{%[^}}]*\b{new}\b")  # a template's own variables are not in the index
    if after.meanings != before.meanings or any(in_jinja.search(span.source.text) for span in spans):
        raise UserError(f"`{new}` already means something where `{old}` is seen", "choose another name")
    return sorted(spans, key=lambda span: (span.source.name, span.start))


def _left_behind(error: Diagnostic, old: str, before: _Compiled, after: _Compiled) -> list[Span]:
    """The index lacks labels, and some repeats in templates. Once the rest is renamed, each is an error."""
    span, source = error.span, before.sources.get(error.span.source.name)
    found = [word for word in _WORD.finditer(span.source.text, span.start, span.end) if word[0] == old]
    if source is None or len(found) != 1:
        return []
    start = before.starts(source)[after.place(Span(span.source, *found[0].span()))[1]]
    return [Span(source, start, start + len(old))]


def _renamed(source: Source, spans: set[Span], new: str) -> str:
    starts = {span.start for span in spans if span.source is source}
    return _WORD.sub(lambda word: new if word.start() in starts else word[0], source.text)


def _told(error: Diagnostic) -> str:
    return f"the mistake at {error.span} ({error.message})"
