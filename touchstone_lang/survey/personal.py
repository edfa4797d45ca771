"""Finds personal data by the name of the field that holds it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from touchstone_lang.grading.values import Value
from touchstone_lang.survey.calls import is_scalar, words_of
from touchstone_lang.survey.unmarked import is_a_full_name, is_a_known_name

Sort = Literal["name", "street", "birth", "number", "code", "postcode", "ending", "handle", "version"]

EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]{1,64}+@(?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24}+")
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
_REACHING = frozenset(
    """to from contact recipient caller sender destination callback home work number value query q text message
    note""".split()  # noqa: SIM905
)
_OF_GOODS = re.compile(r"sku|variants|brand|(?:in)?stock|(?:product|item)id|parameters|inputschema|instructions")
_LIKE_A_NAME = re.compile(r"[^\W\d_]++(?:(?:[.,]? |[.'’-])[^\W\d_]++){0,6}\.?")
BIRTH = "birth|geburt|geboren|geboorte|nacimiento|naissance|nascita|nascimento|рождения|生年月日|出生"
_ACCOUNT = re.compile(r"(?:account|acct|bank)(?:id|ref|reference|details)?s?$")
_ACCOUNT_NUMBER = re.compile(r"\D{0,12}(?:[ -]?\d){7,}(?:\.0+)?")
_PART_OF_NAME = r"(?:first|last|middle|given|family|sur)name"
_ACCENT = re.compile(r"(?<=[a-z])[\u0300-\u036f]")
# Field names in Spanish, Portuguese, French, Italian, German, Dutch, Russian, Japanese and Chinese, without accents.
_ABROAD: dict[Sort, str] = {
    "name": "apellidos?|nombrecompleto|sobrenome|nomecompleto|prenom|nomdefamille|nomcomplet|cognome|(?:vor|nach)name"
    "|(?:voor|achter)naam|titular|titulaire|titolare|inhaber|фио|фамилия|имя|氏名|名前|姓名"
    "|(?:nombre|nome?)(?:del?|d[ou])?(?:cliente?|usuario|paciente|patient)",
    "street": "(?:direccion|domicilio|calle|endereco|morada|rua|adresse|rue|indirizzo|anschrift|stra(?:ss|ß)e|adres"
    "|straat|адрес|住所|地址)(?:de)?(?:postal|envio|entrega|facturacion|livraison|facturation)?|(?:liefer|rechnungs)adresse",
    "postcode": "cod(?:igo|e)postal|cep|plz|postleitzahl|郵便番号|邮编",
    "number": "telefo(?:no?|ne|on)(?:nummer)?|movil|celular|cellulare|handy|dni|nif|cpf|телефон|電話番号|电话|手机号?",
}
_FIELDS: list[tuple[Sort, re.Pattern[str]]] = [
    ("name", re.compile(r"(?:first|last|middle|given|family|sur|full|maiden|nick|legal|display)name$")),
    ("version", re.compile(r"version|release|build|firmware|^ver$")),
    ("handle", re.compile(r"(?:username|login|screenname)$")),
    ("birth", re.compile(rf"{BIRTH}|^born|born(?:on|at)?$|(?<!a)dob$|^bda(?:y|te)$")),
    ("ending", re.compile(r"last(?:four|4)(?:digits)?$")),
    ("street", re.compile(r"street|(?<!email)(?<!ip)(?<!mac)address(?:line)?\d?$|^line\d$")),
    ("postcode", re.compile(r"zip(?:code)?$|post(?:al)?code$")),
    (
        "number",
        re.compile(
            r"(?:phone|mobile|whatsapp|msisdn|iban|ssn|sortcode|passport|cv[vc]2?|securitycode)(?:number|num|no|nr)?s?$"
            r"|^(?:tel|cell|fax|pan|csc|mrn|pin|nino|tin|ein|utr|bsb|bankaccount)(?:number|no|code)?$"
            r"|(?:card|routing|account|acct|acc|socialsecurity|insurance|nhs|^ni|medicare|medicalrecord|patient|contact)"
            r"(?:number|num|no|nr)s?$"
            r"|(?:member(?:ship)?|policy|passport|licen[cs]e|tax(?:payer|file)?|vat|national|insur(?:ance|er))"
            r"(?:number|num|no|nr|id|idnumber|ref|reference)s?$|drivers?licen[cs]e$|drivinglicen[cs]e$"
        ),
    ),
    *((sort, re.compile(f"^(?:{names})$")) for sort, names in _ABROAD.items()),
]


class Field(NamedTuple):
    key: str
    text: str
    sort: Sort | None
    is_argument: bool = False


def fields_of(value: Value, key: str = "", is_argument: bool = False) -> Iterator[Field]:
    """Each plain value within. For a tool's arguments and results, `key` is the tool."""
    # A tool that books a room takes its guest's name, so a tool's name says little about a `name`.
    hints = _PEOPLE | {"account"} | (frozenset() if is_argument else _GOODS)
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


def ids_and_amounts(fields: Iterable[Field]) -> set[str]:
    """What records hold as values, whole and in parts, other than in fields that may hold a way to reach someone."""
    plain = (each for each in fields if each.sort is None and " " not in each.text)
    own = (each.text for each in plain if _REACHING.isdisjoint(_nouns(each.key)[-1:]) or _is_of_an_id(each.key))
    parts = (
        (*re.findall(r"\d[\d-]{5,}", text), *re.findall(r"[A-Za-z\d]{8,}", text), re.sub(r"\D", "", text), text)
        for text in set(own)
    )
    return {part for each in parts for part in each}


def says_what_it_holds(key: str) -> bool:
    return _REACHING.isdisjoint(last := _nouns(key)[-1:]) and last not in ([], ["answer"], ["input"], ["verification"])


def _is_of_an_id(key: str) -> bool:
    return _nouns(key)[1:][-1:] == ["number"] and _REACHING.isdisjoint(_nouns(key)[:-1])


@lru_cache(maxsize=4096)
def _flat(key: str) -> str:
    return re.sub(
        r"[\W_]", "", unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", key.lower())))
    )


@lru_cache(maxsize=4096)
def _nouns(key: str) -> list[str]:
    return [word if word in _THINGS else word.removesuffix("s") for word in words_of(key)]


@lru_cache(maxsize=4096)
def sort_by_key(key: str) -> Sort | None:
    return next((sort for sort, pattern in _FIELDS if pattern.search(_flat(key))), None)


def _sort_of(key: str, around: str, text: str) -> Sort | None:
    if sort := sort_by_key(key):
        if sort in ("number", "ending") and re.search(r"[^\W\dA-Z]{4}", text) and not re.search(r"\d{5}", text):
            return None  # a word: a fake changes only the digits, and would keep it
        return None if sort in ("number", "postcode", "ending", "birth") and not re.search(r"\d", text) else sort
    words, is_like = _nouns(key), _LIKE_A_NAME.fullmatch(text) is not None
    is_its_key = _flat(key) in ("id", "number", "no", "ref", "reference")
    if _ACCOUNT.search(_flat(around if is_its_key else key)) and _ACCOUNT_NUMBER.fullmatch(text):
        return "number"
    if words[-1:] == ["pin"] and re.fullmatch(r"\d{4,8}", text):
        return "number"
    if not is_of_a_thing(key) and is_like and is_a_full_name(text):
        return "name"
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
