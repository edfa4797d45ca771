"""Finds identifiers and credentials that nothing marks: by a checksum, by randomness, or by having no other use."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cache
from importlib import import_module
from typing import Any

from touchstone_lang.survey.personal import Field, Sort
from touchstone_lang.survey.prose import DIGIT_GROUPS

# The modules of python-stdnum for numbers that belong to a person, by their count of letters and digits.
_SCHEMES = {
    8: "ie.pps cl.rut",
    9: "es.dni es.nie ie.pps cl.rut ca.sin nl.bsn us.rtn",
    10: "gb.nhs se.personnummer fi.hetu in_.pan",
    11: "br.cpf pl.pesel be.nn no.fodselsnummer de.idnr tr.tckimlik fi.hetu",
    12: "in_.aadhaar se.personnummer",
    13: "ch.ssn za.idnr kr.rrn",
    15: "fr.nir imei",
    16: "it.codicefiscale",
    18: "cn.ric mx.curp",
}
_TOKEN = re.compile(r"(?<![\w.-])(?=[A-Za-z.-]{0,8}\d)[A-Za-z\d][A-Za-z\d.-]{6,22}[A-Za-z\d](?![\w-])")
_IBAN = re.compile(r"(?i)\b[a-z]{2}\d\d(?:[ -]?[a-z\d]{4}){2,7}(?:[ -]?[a-z\d]{1,3})?\b")
_SORT_CODE_AND_ACCOUNT = re.compile(r"(?<![\w-])(\d\d-\d\d-\d\d)[ ,/]{1,3}(\d{8})\b")
_DEVICE = re.compile(r"(?i)(?<![\w:])(?=[\d:]{0,16}[a-f])[\da-f]{2}(?::[\da-f]{2}){5}(?![\w:])")
_LONG = re.compile(
    r"(?<![\w£$€₹¥])(?<!\d[.,])(?:\d{4}(?: \d{4}){2,4}|\d{2,10}(?:-\d{2,10}){2,4}|[A-Za-z\d]{8,40})(?!\w|[.,]\d)"
)
_FIGURE = re.compile(
    r"\d+000|0x\w+|\d+x\d+"  # a round amount, an error's code, a size
    r"|1[5-9]\d{8}(?:\d{3})?|20[2-9]\d[01]\d[0-3]\d(?:\d{4}|\d{6})?"  # a time in seconds, a day of these years
    r"|(?:(?:19|20)\d\d[ -]?){3,}|(?:19|20)\d\d-\d\d-[\d-]+|\d\d-\d\d-\d{4}"  # years, and other days
)
_SUM = re.compile(r"\d ?[*×÷^] ?\d|\d [+x] \d")
_RUN = re.compile(r"(?<![^\s\"'=:])[A-Za-z\d+][A-Za-z\d+/]{31,199}(?![^\s\"'=,.])|(?<![A-Za-z\d])[A-Za-z\d]{20,200}")
_SHORTEST = 8  # digits
_FEWEST_IN_A_COLUMN = 5  # values, since one run of digits in ten passes a checksum by chance


def checked_in(text: str) -> Iterator[tuple[Sort, str]]:
    """Those whose form shows what they are. Bare digits have no form."""
    if not re.search(r"\d", text):
        return
    for found in dict.fromkeys([*_TOKEN.findall(text), *DIGIT_GROUPS.findall(text)]):
        has_letters = re.search(r"[A-Za-z]", found) is not None
        for scheme in () if found.isdecimal() else _valid_as(found):
            if has_letters or (hasattr(scheme, "format") and scheme.format(found) == found):
                yield _sort_of(found), found
    for found in _IBAN.findall(text):
        # A short word may follow it.
        yield from (("number", each) for each in (found, found.rpartition(" ")[0]) if _scheme("iban").is_valid(each))
    yield from (("number", each) for pair in _SORT_CODE_AND_ACCOUNT.findall(text) for each in pair)
    yield from (("code", each) for each in _DEVICE.findall(text))


def checked_columns(fields: Iterable[Field]) -> Iterator[tuple[Sort, str]]:
    """The values of each field, whatever its name, in which every value passes one checksum."""
    columns = defaultdict[str, dict[str, None]](dict)
    for each in fields:
        if each.sort is None and each.text.isdecimal():
            columns[each.key][each.text] = None
    for values in (each for each in columns.values() if len(each) >= _FEWEST_IN_A_COLUMN):
        if any(all(map(scheme.is_valid, values)) for scheme in _valid_as(next(iter(values)))):
            yield from (("number", each) for each in values)


def typed_in(turn: str, held: Container[str]) -> Iterator[tuple[Sort, str]]:
    """A long number that a user gives, and that no record holds as an id or an amount, is taken for their own."""
    for found in () if _SUM.search(turn) else _LONG.findall(turn):
        digits = re.sub(r"\D", "", found)
        if len(digits) >= _SHORTEST and not (found in held or digits in held or _FIGURE.fullmatch(found)):
            yield _sort_of(found), found


def random_in(text: str) -> Iterator[str]:
    """Runs of letters and digits that look drawn at random, as a key or the token in a link does."""
    for run in _RUN.findall(text):
        switches = len(re.findall(r"(?=[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z])", run))
        in_words = sum(len(word) for word in re.findall(r"[A-Z]?[a-z]{2,}", run) if re.search("(?i)[aeiouy]", word))
        is_path = re.search(r"(?:^|/)(?:[a-z]{3,}|v\d)/", run)
        if is_path:
            yield from (found for part in run.split("/") for found in random_in(part))
        elif switches >= len(run) / 5 and in_words < len(run) * 0.6:
            yield run


def _sort_of(found: str) -> Sort:
    """A few letters are a prefix, and stay. Many may spell a name."""
    return "code" if 2 * sum(map(str.isalpha, found)) > sum(map(str.isdecimal, found)) else "number"


def _valid_as(found: str) -> list[Any]:
    schemes = map(_scheme, _SCHEMES.get(sum(map(str.isalnum, found)), "").split())
    return [scheme for scheme in schemes if scheme.is_valid(found)]


@cache
def _scheme(name: str) -> Any:
    return import_module(f"stdnum.{name}")
