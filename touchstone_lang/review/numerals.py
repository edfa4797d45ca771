"""Numbers as they are typed or spoken."""

import re

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_NUMBERS = {word: n for n, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split())}
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_NUMBERS |= {word: 10 * n for n, word in enumerate(_TENS, 2)}
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5}
_MISHEARD = {"won": 1, "to": 2, "too": 2, "for": 4}  # only ever after the word "check" or "turn"
_WORD = "|".join([*sorted(_NUMBERS, key=len, reverse=True), "hundred", "thousand"])
NUMBER = rf"(?P<number>\d[\d,]*(?:\.\d+)?|(?:a )?(?:{_WORD})(?:[ -](?:and )?(?:{_WORD}))*)"


def numbered(word: str | None) -> int | str | None:
    if word is None:
        return None
    return (
        int(word) if re.fullmatch(r"[0-9]{1,6}", word) else (_NUMBERS | _ORDINALS | _MISHEARD).get(word.lower(), word)
    )


def number_in(text: str) -> float:
    if text[0].isdigit():
        return min(float(text.replace(",", "")), 1e12)
    total = part = 0
    for word in re.split(r"[ -]", text.lower()):
        if word == "thousand":
            total, part = total + (part or 1) * 1000, 0
        else:
            part = min((part or 1) * 100, 10**9) if word == "hundred" else part + _NUMBERS.get(word, 0)
    return total + part
