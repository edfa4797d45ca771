"""Finds personal data in free text: by its shape, or by the words that introduce it."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache

from phonenumbers import Leniency, PhoneNumberMatcher

from touchstone_lang.grading.dates import dates_in
from touchstone_lang.survey.birthdays import ABOUT_BIRTH, birthdays_in
from touchstone_lang.survey.personal import Sort

# Cards, bank accounts, national ids, telephones and IP addresses. Bare runs of digits are left to `is_card`.
SHAPED = re.compile(
    r"(?<![\w.+-])(?:(?P<card>\d(?:[ -]?\d){12,18})"
    r"|[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?\d{1,3})?"
    r"|\d{3}-\d\d-\d{4}"
    r"|[A-Z]{2}(?: ?\d\d){3} ?[A-D]"
    r"|\+\d{1,3}(?:[ .-]?\(?\d\)?){7,12}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
    r"|0\d{2,4} \d{3,4} ?\d{3,4}"
    r"|(?P<ip>(?:\d{1,3}\.){3}\d{1,3}))(?![\w-]|\.\d)"
)
DIGIT_GROUPS = re.compile(r"(?<![\w£$€₹#])(?<!\d[.,:])\+?\(?\d(?:(?:[ .-]|\) ?| ?\(| - )?\d){5,24}+(?![^\Wx]|[:,]\d)")
_IS = r"(?:['’]s| is| was| it['’]s|[ :#=*,(-]|(?<=no)\.){1,6}"
# Too short to be told from a figure anywhere else.
CARD_CODE = re.compile(
    rf"(?i)\b(?:cv[vc]2?|csc|(?:security|verification) (?:code|number)|digits on the back(?: are)?){_IS}(\d{{3,4}})\b"
)
_NAME = r"[^\W\d_a-z][^\W\d_A-Z][^\W\d_]*(?:['’-][^\W\d_]+)*"
_ROADS = (
    "Street|St|Avenue|Ave|Road|Rd|Drive|Lane|Ln|Boulevard|Blvd|Way|Court|Ct|Place|Terrace|Close|Crescent|Gardens|Grove"
    "|Square|Mews|Parade|Circle|Parkway|Pkwy|Highway|Hwy|Trail|Hill|Row|Walk"
)
_HOUSE = r"\d{1,5}[A-Za-z]?"
_STREET = re.compile(
    rf"\b({_HOUSE},? (?:(?:[NSEW]\.?|\d+(?:st|nd|rd|th)|[A-Z][A-Za-z'’]+\.?) ){{1,3}}"
    rf"(?:{_ROADS}|{_ROADS.upper()}|Dr(?! [A-Z]))"
    r"|P\.? ?O\.? Box \d{1,6}"
    rf"|[A-ZÄÖÜ][^\W\d_]{{1,30}}(?:stra(?:ß|ss)e|str\.|weg|platz|gasse|straat) {_HOUSE}"
    r"|(?:[Cc]alle|[Aa]venida|Avda\.|[Pp]aseo|Plaza(?= de)|Carrer|[Rr][uú]a|Viale|Via(?= \w+[aeio],? \d)|Piazza|ul\.) "
    rf"(?:(?:d[aeio]s?|del(?:la)?|l[ao]s?|{_NAME}) ){{0,4}}{_NAME},? (?:n[.º°o]{{1,2}} ?)?{_HOUSE}"
    rf"|{_HOUSE},? (?:[Rr]ue|avenue|boulevard) (?:d[eu]s? |l[ae] ){{0,2}}{_NAME}(?: {_NAME})?)\b"
    rf"|(?i:\b(?:live at|address|(?:moved|send it|ship it|deliver it) to|I['’]?m at){_IS}"
    rf"({_HOUSE} (?:[a-z'’]+ ){{1,3}}(?:{_ROADS}))\b)"
)
_LETTERED_POSTCODE = r"[A-Z]{1,2}\d[A-Z\d]? ?\d[ABD-HJLNP-UW-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d"  # British, Canadian
_POSTCODE = rf"(?i:{_LETTERED_POSTCODE})|\d{{4}} ?[A-Z]{{2}}|\d{{4,6}}(?:-\d{{4}})?"
# With nothing to mark it, `M1 8GB` and `B2 3rd` are something else.
_LONE_POSTCODE = re.compile(rf"(?i)\b(?:{_LETTERED_POSTCODE})\b(?<![GT]B|[NR]D|ST|TH|HR|HZ|LB|FT)")
_AFTER_STREET = re.compile(
    rf"\.?(?:,? (?i:apt|suite|unit|flat)\.? #?\w+)?(?:(?:,? |,?\n)(?:in )?[A-Z][^\W\d]*){{0,4}},?\s({_POSTCODE})\b"
    rf"|[^.!?\d]{{1,40}}\b((?i:{_LETTERED_POSTCODE}))\b"
)
_NUMBER = r"(?: ?(?:number|num|no\b\.?|nr\b\.?|id\b|ref(?:erence)?\b|code\b|#))"
_CODE = r"((?:(?-i:[A-Z]{2,4}) |[A-Z]{1,6}-?)?\d[A-Z\d]{0,24}(?:[ /-](?:\d{2,8}|(?-i:[A-Z]\d*))\b(?![:/]\d\d\b)){0,5})"
_ONE_TIME = r"otp|(?:one[ -]time|2fa|verification|sms|login) code|code (?:you|I) (?:sent|texted|e?mailed|got)(?: me)?"
_CLOSINGS = "regards|sincerely|cheers|best|thanks|yours"
_NETWORKS = "twitter|insta(?:gram)?|telegram|tiktok|discord|github|reddit|snapchat"
_HANDLE = r"[a-z]{2,30}[\d_]\w{0,30}"  # a plain word could be replaced where it is no handle
_INTRODUCED: list[tuple[Sort, re.Pattern[str]]] = [
    (
        "name",
        re.compile(rf"(?i:\b(?:maiden |(?:my|his|her) (?:last |family |first |sur))name(?: is| was)?:?) ({_NAME})"),
    ),
    (
        "name",
        re.compile(rf"(?i:\b(?:{_CLOSINGS}),) ?\n+({_NAME} (?!Team|Support|Service){_NAME})[ \t]*(?:\n|$)"),
    ),
    # Beside an address, as in a mail's header, or before a day of the last century.
    ("name", re.compile(rf"(?<!\w)({_NAME} {_NAME})(?: <[^\s<>@]{{1,64}}@|(?:, | \()\d\d?\W(?:\w{{1,9}}\W)19\d\d\b)")),
    ("name", re.compile(rf"(?:(?i:my name is|my name's|name:)|\b(?:Mr|Mrs|Ms|Dr)\.?) ({_NAME}(?: {_NAME}){{0,2}})")),
    ("name", re.compile(rf"(?:\bI am|\bI['’]m|\b[Tt]his is) ({_NAME} {_NAME}|{_NAME}(?=[,.!]| and ))")),
    ("number", re.compile(rf"(?i)\bpin{_NUMBER}?{_IS}(\d{{4,8}})\b")),
    ("number", re.compile(rf"(?i)\b(?:{_ONE_TIME}){_IS}(\d{{5,8}})\b")),
    ("handle", re.compile(rf"(?i)(?<![\w.])@({_HANDLE}) on (?:{_NETWORKS})\b")),
    ("handle", re.compile(rf"(?i)\b(?:{_NETWORKS}|handle|user ?name){_IS}@?({_HANDLE})(?![\w@]|\.\w)")),
    ("postcode", re.compile(rf"(?i:\b(?:zip(?: ?code)?|post(?:al)? ?code)){_IS}({_POSTCODE})\b")),
    (
        "handle",
        re.compile(r"(?i)\b([\w.+-]{1,64} ?(?:[(\[]at[)\]]| at ) ?[\w-]{1,63}(?: ?[(\[]dot[)\]] ?\w+| dot \w+)+)"),
    ),
    ("version", re.compile(r"(?i)\b(?:version|release|build|firmware|v)(?: is)?\W{1,4}(\d+(?:\.\d+){3})")),
]
_KINDS = (
    rf"(?:tax|insurance|patient|card|social security|national){_NUMBER}"
    r"|(?:account|acct?|a/c|member(?:ship)?|policy|passport|licen[cs]e|sort ?code|routing|bsb|iban|ssn|social|nhs|ni"
    rf"|nino|tin|ein|utr|medicare|mrn|(?:tele)?phone|tel|mobile|cell|(?:call|ring|text) me(?: on| at)?){_NUMBER}?"
)
_IDENTIFIER = re.compile(rf"(?i)\b(?:{_KINDS}){_IS}{_CODE}")
_LABEL = re.compile(rf"(?i)\b(?:{_KINDS}|pin|zip|post(?:al)? ?code)(?!\w)")
_BARE = re.compile(r"(?i)(?:(?:sure|yes|ok|it['’]?s|it is|that['’]s)\W{1,3}){0,3}([\w /-]{4,30})\W*")
_SHORTEST_IDENTIFIER = 5  # digits, so that a year or a small amount is none
# A number that begins with 0 or + is known by its length. Any other must be valid, or every figure would do.
_WITH_ZERO, _WITHOUT_ZERO = ("GB", "FR", "AU"), ("US", "IN", "ES", "BR", "CN")


def in_text(text: str, held: Container[str]) -> Iterator[tuple[Sort, str]]:
    """`held` has the ids and amounts of records, which are not personal for their shape alone."""
    yield from _introduced(text)
    if not re.search(r"\d", text):
        return
    yield from (("birth", each) for each in birthdays_in(text))
    for street in _STREET.finditer(text) if " " in text else ():
        yield "street", street[1] or street[2]
        if after := _AFTER_STREET.match(text, street.end()):
            yield "postcode", after[1] or after[2]
    yield from (("postcode", each) for each in _LONE_POSTCODE.findall(text) if " " in each)
    for groups in DIGIT_GROUPS.findall(text):
        shape = SHAPED.fullmatch(groups)
        if groups not in held and (shape is None or shape["card"]):
            yield from (("number", each) for each in _telephones(groups) if each not in held)


def names_in(text: str) -> list[str]:
    return [found for sort, pattern in _INTRODUCED if sort == "name" and " " in text for found in pattern.findall(text)]


def in_answer(question: str, answer: str) -> Iterator[tuple[Sort, str]]:
    """A bare value is introduced by the question that it answers."""
    if ABOUT_BIRTH.search(question) and (dated := [each for each in dates_in(answer) if each.year]):
        # Beside it may be the day that they want something for, which is later.
        yield "birth", min(dated, key=lambda each: (len(each.year) == 4, each.year)).match[0]
    if bare := _BARE.fullmatch(answer):
        for label in _LABEL.findall(question):
            yield from _introduced(f"{label}: {bare[1]}")


def _introduced(text: str) -> Iterator[tuple[Sort, str]]:
    for sort, pattern in _INTRODUCED if " " in text else ():
        yield from ((sort, found) for found in pattern.findall(text))
    for code in _IDENTIFIER.findall(text):
        if sum(map(str.isdecimal, code)) >= _SHORTEST_IDENTIFIER and not re.match(r"(?:19|20)\d\d-\d\d-\d\d\b", code):
            yield "number", code


@lru_cache(maxsize=4096)
def _telephones(groups: str) -> list[str]:
    digits = re.sub(r"\D", "", groups)
    is_decimal = re.fullmatch(r"\d+\.\d+", groups)
    if len(digits) < 9 or is_decimal or any(len(each.year) == 4 for each in dates_in(groups)):
        return []
    if groups[0] == "+" or digits[0] == "0":
        matchers = [PhoneNumberMatcher(groups, region, Leniency.POSSIBLE) for region in _WITH_ZERO]
    else:
        matchers = [PhoneNumberMatcher(groups, region) for region in _WITHOUT_ZERO]
        matchers += [PhoneNumberMatcher(f"+{groups}", None)] if len(digits) > 10 else []  # typed without its plus
    return next(filter(None, ([each.raw_string.lstrip("+") for each in found] for found in matchers)), [])


def is_card(text: str) -> bool:
    digits = [int(each) for each in text if each.isdecimal()][::-1]
    return digits[-1] in (2, 3, 4, 5, 6) and _luhn(digits) == 0


def _luhn(reversed_digits: list[int]) -> int:
    return sum(sum(divmod(digit * (1 + index % 2), 10)) for index, digit in enumerate(reversed_digits)) % 10
