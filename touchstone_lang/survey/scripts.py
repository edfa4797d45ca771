"""Letters outside English: which are lower case, and which scripts put no space beside a name or a number."""

import re

# The insides of character classes. The cased letters are the Latin, Greek and Cyrillic ones.
LOWER = "".join(filter(str.islower, map(chr, range(0x530))))
UNSPACED = r"\u0e01-\u0e4e\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"  # Thai, kana, Han and Hangul
UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")


def spaced(text: str) -> str:
    """With spaces in place of those scripts, so that what stands between their letters has edges and does not move."""
    return text if text.isascii() else UNSPACED_RUN.sub(lambda run: " " * len(run[0]), text)
