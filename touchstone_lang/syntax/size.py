"""How large a spec's text may be. It is measured before it is parsed, which takes ten times as long."""

from touchstone_lang.syntax.diagnostic import Diagnostic
from touchstone_lang.syntax.grammar import grammar
from touchstone_lang.syntax.source import Source, Span

MAX_CHARACTERS = 10_000_000
MAX_LINES = 500_000
MAX_TOKENS = 550_000  # also of a spec and its imports together
MAX_STATEMENT_TOKENS = 200_000
USE_A_DATA_FILE = "move its data to a file and `load` it"


def oversized(source: Source) -> Diagnostic | None:
    text = source.text
    if len(text) > MAX_CHARACTERS:
        limit = f"{MAX_CHARACTERS:,} characters"
    elif text.count("\n") > MAX_LINES:
        limit = f"{MAX_LINES:,} lines"
    elif grammar().lexer.has_more_than(MAX_TOKENS, text):
        limit = f"{MAX_TOKENS:,} words and marks"
    else:
        return None
    head = Source(source.name, text[:200])  # enough to point at, without counting its lines
    return Diagnostic("limit", f"this spec is longer than {limit}", head.line(1), USE_A_DATA_FILE)


def too_long(span: Span) -> Diagnostic:
    message = f"this statement is longer than {MAX_STATEMENT_TOKENS:,} words and marks"
    return Diagnostic("limit", message, span, USE_A_DATA_FILE)
