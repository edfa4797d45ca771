"""One record for every mistake that the compiler can find. docs/diagnostics.md lists the codes."""

from dataclasses import dataclass
from typing import Literal

from touchstone_lang.syntax.source import Span


@dataclass(frozen=True, slots=True)
class Diagnostic:
    code: str  # stable, such as "unknown-key"
    message: str
    span: Span
    hint: str
    level: Literal["error", "warning"] = "error"
    related: tuple[tuple[Span, str], ...] = ()


class Mistake(Exception):
    """Abandons one statement. Whoever catches it records the diagnostic and goes on to the next."""

    def __init__(self, code: str, message: str, span: Span, hint: str, *related: tuple[Span, str]) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(code, message, span, hint, related=related)
