"""Finds personal data: by the name of the field that holds it, and by its shape in any text."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from touchstone_lang.grading.values import Value
from touchstone_lang.scrub import is_secret_name
from touchstone_lang.survey.calls import is_scalar, words_of
from touchstone_lang.survey.unmarked import is_a_known_name

Sort = Literal["name", "street", "birth", "number", "ending", "handle", "version"]

EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]{1,64}+@(?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24}+")
# Cards, bank accounts, national ids, telephones and IP addresses. Bare runs of digits are left to `is_card`.
SHAPED = re.compile(
    r"(?<![\w.+-])(?:(?P<card>\d(?:[ -]?\d){12,18})"
    r"|[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?\d{1,3})?"
    r"|\d{3}-\d\d-\d{4}"
    r"|\+\d{1,3}(?:[ .-]?\(?\d\)?){7,12}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
    r"|0\d{2,4} \d{3,4} ?\d{3,4}"
    r"|(?P<ip>(?:\d{1,3}\.){3}\d{1,3}))(?![\w-]|\.\d)"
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
    ("number", re.compile(r"(?i)\bpin(?: number| code)?(?: is|:) (\d{4,8})\b")),
    ("version", re.compile(r"(?i)\b(?:version|release|build|firmware|v)(?: is)?\W{1,4}(\d+(?:\.\d+){3})")),
]
_PASSWORD = re.compile(
    r"(?i:(?:pass(?:word|wd|code|phrase)|\bpwd?|secret|token|api[ _-]?key)"
    r"(?P<link>=|(?: for \S{1,40}(?: \w{1,20})?)? (?:is|was)(?: now)?:? |['’]s | ?[:=] ?| to | ))"
    r"(?:(?P<quote>[\"'“‘`])(?P<quoted>[^\"'”’`\n{$<\[]{1,200})[\"'”’`]|(?P<bare>[^\s\"'`{$<\[(%*\\][^\s;&\"'`\\]{0,200}))"
)
_STATE = re.compile(
    r"\w+(?:ed|ing|ly)|(?:in)?(?:correct|valid)|wrong|weak|strong|lost|stolen|fine|ok|okay|safe|secure|secret|private"
    r"|right|broken|forgotten|reset|old|new|empty|blank|optional|mandatory|gone|bad|good|unknown|the|same|not|no"
)
_PEOPLE = frozenset(
    """agent applicant assignee attendee author beneficiary borrower brother buyer caller cardholder caregiver carer
    child children client colleague companion contact customer daughter dependant dependent doctor driver employee
    father friend guarantor guardian guest holder husband kin landlord manager member mother nurse occupant owner parent
    participant partner passenger patient payee payer people person physician profile recipient referee referrer
    relative reporter requester resident reviewer seller sender sibling sister son spouse staff student subscriber
    supervisor teacher technician tenant traveler traveller user visitor wife witness""".split()  # noqa: SIM905
)
_GOODS = frozenset({"product", "item", "variant", "sku", "catalog", "catalogue", "inventory", "file", "tool", "model"})
_THINGS = _GOODS | frozenset(
    """app brand business category city column company country course department event field folder function host
    hotel location organisation organization package place plan project region room server service shop state store
    street table tag team type venue""".split()  # noqa: SIM905
)
_OF_GOODS = re.compile(r"sku|variants|brand|(?:in)?stock|(?:product|item)id|parameters|inputschema|instructions")
_LIKE_A_NAME = re.compile(r"[^\W\d_]++(?:(?:[.,]? |[.'’-])[^\W\d_]++){0,6}\.?")
_PART_OF_NAME = r"(?:first|last|middle|given|family|sur)name"
_FIELDS: list[tuple[Sort, re.Pattern[str]]] = [
    ("name", re.compile(r"(?:first|last|middle|given|family|sur|full|maiden|nick|legal|display)name$")),
    ("version", re.compile(r"version|release|build|firmware|^ver$")),
    ("handle", re.compile(r"(?:username|login|screenname)$")),
    ("birth", re.compile(r"^dob$|birth")),
    ("ending", re.compile(r"last(?:four|4)(?:digits)?$")),
    ("street", re.compile(r"street|(?<!email)(?<!ip)(?<!mac)address(?:line)?\d?$|^line\d$")),
    (
        "number",
        re.compile(
            r"phone(?:number|no)?$|^(?:tel|mobile|cell|fax|ssn|iban|pan|cvv|cvc|mrn|pin)$|zip(?:code)?$|post(?:al)?code$"
            r"|(?:card|passport|licen[cs]e|routing|bankaccount|socialsecurity|insurance)(?:number|no)$|^passport$"
            r"|(?:tax|national)id$"
        ),
    ),
]


class Field(NamedTuple):
    key: str
    text: str
    sort: Sort | None
    is_argument: bool = False


def fields_of(value: Value, key: str = "", is_argument: bool = False) -> Iterator[Field]:
    """Each plain value within. For a tool's arguments and results, `key` is the tool."""
    # A tool that books a room takes its guest's name, so a tool's name says little about a `name`.
    hints = _PEOPLE if is_argument else _PEOPLE | _GOODS
    return _fields(value, key, " ".join(hints.intersection(_nouns(key))), is_argument, is_top=True)


def _fields(value: Value, key: str, owner: str, is_argument: bool, is_top: bool = False) -> Iterator[Field]:
    if isinstance(value, dict):
        flat = [_flat(name) for name in value]
        ids = [name for name in value if _nouns(name)[1:][-1:] == ["id"] and not _OF_GOODS.fullmatch(_flat(name))]
        if any(re.search(r"mail|phone|birth|^dob$", name) for name in flat):
            owner = "person"
        elif not is_argument and not ids and any(map(_OF_GOODS.fullmatch, flat)):
            owner = "product"
        elif not is_top and not re.search(r"\d", key):  # a key with a digit is an id within the same owner
            owner = key
        for name, item in value.items():
            yield from _fields(item, name, owner, is_argument)
        parts = [item for name, item in value.items() if re.fullmatch(_PART_OF_NAME, _flat(name))]
        parts = [each for item in parts for each in (item if isinstance(item, list) else [item]) if type(each) is str]
        if len(parts) > 1:
            yield Field("", " ".join(parts), "name")
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, key, owner, is_argument, is_top)
    elif is_scalar(value):
        text = str(value)
        is_short = 0 < len(text.strip()) < 200 and not EMAIL.fullmatch(text.strip())
        yield Field(key, text, _sort_of(key, owner, text.strip()) if is_short else None, is_argument)


def is_of_a_thing(key: str) -> bool:
    """For a field that was not found to be personal."""
    return not {*_THINGS, "name", "title", "origin", "destination"}.isdisjoint(_nouns(key)[-1:])


def in_text(text: str) -> Iterator[tuple[Sort, str]]:
    for sort, pattern in _IN_PROSE if " " in text else ():
        yield from ((sort, found) for found in pattern.findall(text))


@lru_cache(maxsize=4096)
def is_secret(key: str) -> bool:
    short = ("pw", "pwd", "auth", "creds", "passcode", "passwords", "secrets")
    return is_secret_name(key) or key.lower() == "pass" or any(word in short for word in words_of(key)[-1:])


def holds_secret(key: str, text: str) -> bool:
    """In data, a word under a short name such as `pass` or `auth` is a kind of ticket or a status."""
    return (
        bool(text)
        and is_secret(key)
        and not (re.search(r"(?i)(?:pass|auth)$", key) and re.fullmatch(r"[A-Z]?[a-z _]+|[A-Z_]+", text))
    )


def passwords_in(text: str) -> Iterator[tuple[int, int]]:
    """After words such as "my password is", and in connection strings."""
    for found in _PASSWORD.finditer(text):
        link, word = found["link"], (found["bare"] or "").rstrip(".,!?:)")
        about_password = found[0][0] in "pP"
        end = found.start("bare") + len(word)
        if found["quote"]:
            yield from [found.span("quoted")] if link != " " and (about_password or link != " to ") else []
            continue
        is_odd = len(word) > 5 and re.search(r"[^\W_].*[\d!@#$%^*]|\d.*[^\W\d]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}", word)
        ends = re.match(r"[.,!;]|\s*$|\n| and ", text[end : end + 5]) and not _STATE.fullmatch(word.lower())
        if about_password:
            is_given = link == "=" or is_odd or (ends and link not in (" ", " to "))
        else:  # `token` and `secret` have other senses, and a page's token is no credential
            name = re.split(r"[^\w-]", text[max(0, found.start() - 30) : found.start("link")])[-1]
            is_given = is_secret_name(name.replace("key", "api_key")) and (link == "=" or (is_odd and " is" in link))
        if word and is_given:
            yield found.start("bare"), end


@lru_cache(maxsize=4096)
def _flat(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


@lru_cache(maxsize=4096)
def _nouns(key: str) -> list[str]:
    return [word if word in _THINGS else word.removesuffix("s") for word in words_of(key)]


@lru_cache(maxsize=4096)
def _sort_by_key(key: str) -> Sort | None:
    return next((sort for sort, pattern in _FIELDS if pattern.search(_flat(key))), None)


def _sort_of(key: str, around: str, text: str) -> Sort | None:
    if sort := _sort_by_key(key):
        if sort in ("number", "ending") and re.search(r"[^\W\dA-Z]{4}", text):
            return None  # a word: a fake changes only the digits, and would keep it
        return None if sort in ("number", "ending", "birth") and not re.search(r"\d", text) else sort
    words, is_like = _nouns(key), _LIKE_A_NAME.fullmatch(text) is not None
    if words[-1:] == ["name"]:
        owner = words[:-1] or _nouns(around)
        if not _THINGS.isdisjoint(owner[-1:]):
            return None
        # What cannot be told from a person's name is taken for one.
        return "name" if not _PEOPLE.isdisjoint(owner) or (is_like and (" " in text or not text.islower())) else None
    if not words or not is_like or text[0].islower() or text.split()[-1].islower():
        return None
    if words[-1] in _PEOPLE:
        # `transfer_to_agent` answers "Transferred", and `assign_agent` may answer "Mildred".
        is_status = re.fullmatch(r"\w+ed|Success\w*|Done|Ok", text) and not is_a_known_name(text)
        return "name" if " " in text or not (text.isupper() or is_status) else None
    is_by = words[-1] == "by" and words[0] not in ("sort", "order", "group", "filter")
    is_for = words[-1] in ("to", "for") and words[0] in ("assigned", "booked", "issued", "reserved", "billed")
    return "name" if (is_by or is_for) and " " in text else None


def is_card(text: str) -> bool:
    digits = [int(each) for each in text if each.isdecimal()][::-1]
    return digits[-1] in (2, 3, 4, 5, 6) and _luhn(digits) == 0


def _luhn(reversed_digits: list[int]) -> int:
    return sum(sum(divmod(digit * (1 + index % 2), 10)) for index, digit in enumerate(reversed_digits)) % 10
