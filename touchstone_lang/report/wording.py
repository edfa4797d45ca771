"""Figures and users' text as every report shows them."""

import re

from touchstone_lang.decide import wording
from touchstone_lang.decide.wording import counted as counted

UNKNOWN = "unknown"
# Escape sequences, direction overrides and lone surrogates: text from a model must not drive the terminal.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SAFE_ASCII = bytes(code for code in range(128) if not _UNSAFE.match(chr(code)))


def printable(text: str) -> str:
    if text.isascii() and not text.encode().translate(None, _SAFE_ASCII):  # several times quicker than a search
        return text
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def percent(share: float | None) -> str:
    """One place, for columns. Never rounds a share that is not all or nothing to 100% or 0%."""
    if share is None:
        return "-"
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def dollars(amount: float | None) -> str:
    return UNKNOWN if amount is None else wording.dollars(amount)


def seconds(duration: float | None) -> str:
    if duration is None:
        return UNKNOWN
    return wording.seconds(duration) if duration < 120 else f"{duration / 60:.0f} min"
