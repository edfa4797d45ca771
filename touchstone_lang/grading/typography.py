"""Characters that models and word processors write in place of a keyboard's."""

from __future__ import annotations

import re
import unicodedata

# An en dash is a minus or a range only before a digit. Elsewhere it is punctuation of its own, like the em dash.
_STYLED = r"[\xa0\xad\u02bc\u2000-\u200b\u2010-\u2012‘’“”„\u202f\u2060\u2212\u3000\ufeff\uff01-\uff5e]|\u2013(?=\d)"
_TYPED = {
    **dict.fromkeys("‘’\u02bc", "'"),
    **dict.fromkeys("“”„", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("\xad\u200b\u2060\ufeff", ""),
}


def as_typed(text: str) -> str:
    if text.isascii():
        return text
    # NFKC of the whole text would also turn 4² into 42.
    typed = re.sub(_STYLED, lambda found: _TYPED.get(found[0], unicodedata.normalize("NFKC", found[0])), text)
    return unicodedata.normalize("NFC", typed)
