"""Finds personal data: by the name of the field that holds it, and by its shape in any text."""

import re
from collections.abc import Iterator
from typing import Literal

from touchstone_lang.grading.values import Value
from touchstone_lang.survey.calls import is_scalar, words_of

Sort = Literal["name", "street", "birth", "number", "ending", "handle"]

EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]{1,64}+@(?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24}+")
# Cards, bank accounts, national ids, telephones and IP addresses. Bare runs of digits are left to `is_card`.
SHAPED = re.compile(
    r"(?<![\w.+-])(?:(?P<card>\d(?:[ -]?\d){12,18})"
    r"|[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?\d{1,3})?"
    r"|\d{3}-\d\d-\d{4}"
    r"|\+\d{1,3}(?:[ .-]?\(?\d\)?){7,12}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
    r"|0\d{2,4} \d{3,4} ?\d{3,4}"
    r"|(?:\d{1,3}\.){3}\d{1,3})(?![\w-]|\.\d)"
)
_NAME = r"[^\W\d_a-z][^\W\d_A-Z][^\W\d_]*(?:['’-][^\W\d_]+)*"
_IN_PROSE: list[tuple[Sort, re.Pattern[str]]] = [
    ("name", re.compile(rf"(?:(?i:my name is|my name's|name:)|\b(?:Mr|Mrs|Ms|Dr)\.?) ({_NAME}(?: {_NAME}){{0,2}})")),
    ("name", re.compile(rf"(?:\bI am|\bI['’]m|\b[Tt]his is) ({_NAME} {_NAME}|{_NAME}(?=[,.!]| and ))")),
    (
        "street",
        re.compile(
            r"\b(\d{1,5} (?:[A-Z][a-z]+ ){1,3}"
            r"(?:Street|St|Avenue|Ave|Road|Rd|Drive|Lane|Ln|Boulevard|Blvd|Way|Court|Place|Terrace))\b"
        ),
    ),
    ("birth", re.compile(r"(?i:born(?: on)?|birth(?: is)?|\bdob(?: is)?)[:* ]{1,5}(\d{1,4}[-/.]\d\d?[-/.]\d{1,4})")),
    (
        "number",
        re.compile(
            r"(?i:phone|mobile|passport|ssn|call me|zip)(?: number| code)?(?: is| on| at)?:? ([A-Z]{0,2}\d{5,15})\b"
        ),
    ),
]
_PEOPLE = frozenset(
    """applicant assignee attendee author beneficiary borrower buyer caller cardholder client contact
    customer doctor driver employee guest holder manager member owner passenger patient payee person profile recipient
    sender student subscriber tenant traveler traveller user""".split()  # noqa: SIM905
)
_FIELDS: list[tuple[Sort, re.Pattern[str]]] = [
    ("name", re.compile(r"(?:first|last|middle|given|family|sur|full|maiden|nick|legal|display)name$")),
    ("handle", re.compile(r"(?:username|login|screenname)$")),
    ("birth", re.compile(r"^dob$|birth")),
    ("ending", re.compile(r"last(?:four|4)(?:digits)?$")),
    ("street", re.compile(r"street|(?<!email)(?<!ip)(?<!mac)address(?:line)?\d?$|^line\d$")),
    (
        "number",
        re.compile(
            r"phone(?:number|no)?$|^(?:tel|mobile|cell|fax|ssn|iban|pan|cvv|cvc|mrn)$|zip(?:code)?$|post(?:al)?code$"
            r"|(?:card|passport|licen[cs]e|routing|bankaccount|socialsecurity|insurance)(?:number|no)$|^passport$"
            r"|(?:tax|national)id$"
        ),
    ),
]


def in_value(value: Value, key: str = "", around: str = "") -> Iterator[tuple[Sort, str]]:
    """`key` holds the value, and `around` holds that. For a tool's arguments and results, `key` is the tool."""
    if isinstance(value, dict):
        # A `name` beside an email address is a person's, whatever holds them.
        is_person = any(re.search(r"mail|phone|birth|^dob$", name.lower()) for name in value)
        for name, item in value.items():
            yield from in_value(item, name, "person" if is_person else key)
    elif isinstance(value, list):
        for item in value:
            yield from in_value(item, key, around)
    elif is_scalar(value):
        text = str(value).strip()
        if (sort := _sort_of(key, around, text)) and text and len(text) < 200 and not EMAIL.fullmatch(text):
            yield sort, text
        yield from in_text(text)


def in_text(text: str) -> Iterator[tuple[Sort, str]]:
    for sort, pattern in _IN_PROSE if " " in text else ():
        yield from ((sort, found) for found in pattern.findall(text))


def _sort_of(key: str, around: str, text: str) -> Sort | None:
    flat = re.sub(r"[\W_]", "", key.lower())
    if sort := next((sort for sort, pattern in _FIELDS if pattern.search(flat)), None):
        if sort in ("number", "ending") and re.search(r"[^\W\dA-Z]{4}", text):
            return None  # a word: a fake changes only the digits, and would keep it
        return None if sort in ("number", "ending", "birth") and not re.search(r"\d", text) else sort
    words = [word.removesuffix("s") for word in words_of(key)]
    if words[-1:] == ["name"]:
        owner = words[:-1] or [word.removesuffix("s") for word in words_of(around)]
        return None if _PEOPLE.isdisjoint(owner) else "name"
    is_role = bool(words) and words[-1] in _PEOPLE
    return "name" if is_role and re.fullmatch(rf"{_NAME}(?: {_NAME}){{0,3}}", text) else None


def is_card(text: str) -> bool:
    digits = [int(each) for each in text if each.isdecimal()][::-1]
    return digits[-1] in (2, 3, 4, 5, 6) and _luhn(digits) == 0


def _luhn(reversed_digits: list[int]) -> int:
    return sum(sum(divmod(digit * (1 + index % 2), 10)) for index, digit in enumerate(reversed_digits)) % 10
