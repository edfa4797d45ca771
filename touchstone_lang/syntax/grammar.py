"""Loads the grammar. Importing Lark takes longer than parsing a spec, so its stand-alone parser is cached."""

import marshal
import os
import sys
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any

from touchstone_lang.bundled import GRAMMAR
from touchstone_lang.syntax.builder import Builder
from touchstone_lang.syntax.tokens import Lexer

if TYPE_CHECKING:
    from lark import Lark
    from lark.parsers.lalr_parser_state import ParserState


class Grammar:
    def __init__(self, code: CodeType) -> None:
        module = sys.modules[f"{__name__}.generated"] = ModuleType(f"{__name__}.generated")
        exec(code, vars(module))
        module.Rule.__hash__ = object.__hash__  # each rule is loaded once, and is hashed at every reduction
        self._lark: Lark = module.Lark_StandAlone(transformer=Builder())
        self.unexpected_token: type[Exception] = module.UnexpectedToken
        terminals = self._lark.terminals
        patterns = {terminal.name: terminal.pattern.value for terminal in terminals if terminal.pattern.type == "re"}
        fixed = {terminal.pattern.value: terminal.name for terminal in terminals if terminal.pattern.type == "str"}
        self.lexer = Lexer(patterns, fixed)

    def start(self) -> "ParserState[int]":
        state: ParserState[int] = self._lark.parse_interactive("").parser_state
        return state


def compile_grammar(**options: Any) -> "Lark":
    from lark import Lark

    return Lark(_text(), parser="lalr", lexer="basic", keep_all_tokens=True, maybe_placeholders=False, **options)


@cache
def grammar() -> Grammar:
    name = f"parser-{zlib.crc32(_text().encode()):08x}.{sys.implementation.cache_tag}"
    with suppress(OSError, RuntimeError, EOFError, ValueError, TypeError):
        return Grammar(marshal.loads((_cache_folder() / name).read_bytes()))
    code = _generate()
    with suppress(OSError, RuntimeError):
        _cache_folder().mkdir(parents=True, exist_ok=True)
        partial = _cache_folder() / f"{name}.{os.getpid()}"
        partial.write_bytes(marshal.dumps(code))
        partial.replace(partial.with_name(name))
    return Grammar(code)


def _text() -> str:
    return (GRAMMAR / "touchstone.lark").read_text(encoding="utf-8")


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "touchstone"


def _generate() -> CodeType:
    from io import StringIO

    from lark.tools.standalone import gen_standalone

    source = StringIO()
    gen_standalone(compile_grammar(), out=source)  # type: ignore[no-untyped-call]
    # The optional `regex` package is slow to import, and the grammar does not use it.
    text = source.getvalue().replace("import regex\n", "raise ImportError\n")
    return compile(text, "<touchstone.lark>", "exec", optimize=1)  # its asserts cost a tenth of the parse
