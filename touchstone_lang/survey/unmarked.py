"""Finds names that nothing marks as names, with Faker's lists of people, places and common words."""

import re
from calendar import day_name, month_name
from collections.abc import Container, Iterator
from functools import cache
from importlib import import_module
from itertools import permutations
from typing import Any, NamedTuple

from touchstone_lang.survey.scripts import LOWER, UNSPACED_RUN

_ENGLISH = ("en_US", "en_GB", "en_IE", "en_NZ", "en_IN")
_OTHERS = "de_DE es_ES es_MX fr_FR it_IT ja_JP nl_NL no_NO pl_PL pt_BR sv_SE tr_TR zh_CN".split()  # noqa: SIM905
_OTHER_SCRIPTS = ("ar_AA", "el_GR", "he_IL", "ko_KR", "ru_RU", "uk_UA")
_CAPITAL = rf"[^\W\d_{LOWER}\u0590-\u06ff]"  # Hebrew and Arabic have none, and their names are also words
_PART = rf"(?:[OD]['’]|Ma?c)?{_CAPITAL}[^\W\d_A-Z]+(?:-{_CAPITAL}[^\W\d_A-Z]+)?"
_CAPITALISED = re.compile(
    rf"(?<![\w/@#&.-]){_PART}(?: (?:[A-Z]\.? |(?:van|von|de|da|di|al) )?{_PART}){{0,5}}(?![\w@/-])"
)
_BEFORE_A_PLACE = re.compile(r"(?i)\b(?:in|at|near|via|into|the|an?|\d+) \W{0,2}$")
_TOWARDS = re.compile(r"(?i)\b(?:to|from|of|on|between) \W{0,2}$")
_BEFORE_A_PERSON = re.compile(
    r"(?i)\b(?:named|called|wife|husband|partner|son|daughter|mother|father|mom|mum|dad|sister|brother|friend|colleague"
    r"|boss|cousin|aunt|uncle|(?:speak|spoke|talk)\w* (?:to|with)),? $"
)
_IN_LOWER_CASE = re.compile(r"\b(?i:my name is|my name['’]s|this is|i am|i['’]?m) ([a-z]{3,20}) ([a-z]{3,30})\b")
_ACTS = re.compile(r"['’]s\b|,| (?:and|will|can|had|[a-z]+s|[a-z]+ed|said|went|got|made|told|sent|took|bought)\b")
_OF_A_THING = frozenset(
    """academy air airlines airport airways avenue award bank bay beach boulevard bridge card center centre church city
    college company corp county day edition foundation group hall hospital hotel house inc institute international
    island lake library llc ltd motors museum park plaza prize pro resort river road school springs square station
    store street university valley fort las los mount new north port saint san santa south east west""".split()  # noqa: SIM905
)


class _Lists(NamedTuple):
    given: set[str]
    family: set[str]
    words: set[str]
    places: set[str]


def names_in(text: str, things: Container[str]) -> Iterator[str]:
    """`things` has the words, in lower case, that the recordings use for something else."""
    for first, last in _IN_LOWER_CASE.findall(text):
        is_word = any(word in _lists().words or word in things for word in (first, last))
        yield from [f"{first} {last}"] if first in _lists().given and not is_word else []
    for run in _CAPITALISED.finditer(text):
        known, words = _lists(), re.findall(_PART, run[0])
        lowered = [word.casefold() for word in words]
        if not _OF_A_THING.isdisjoint(lowered) or (" ".join(lowered) in known.places and len(words) > 1):
            continue
        before = text[max(0, run.start() - 24) : run.start()]
        is_plain = [word not in known.words and word not in things for word in lowered]
        for index in (index for index, word in enumerate(lowered) if word.partition("-")[0] in known.given):
            rest = range(index + 1, min(index + 3, len(words)))
            family = [words[n] for n in rest if is_plain[n] or (is_plain[index] and lowered[n] in known.family)]
            if family and family[0] == words[index + 1] and (is_plain[index] or lowered[index + 1] in known.family):
                if index or not _BEFORE_A_PLACE.search(before):
                    yield " ".join([words[index], *family])
                break
            is_alone = index == len(words) - 1 and not any(is_plain[:index])
            if is_alone and _is_a_person(lowered[index], is_plain[index], "" if index else before, text, run.end()):
                yield words[index]


def is_a_known_name(word: str) -> bool:
    return word.casefold() in _lists().given or word.casefold() in _lists().family


def is_a_full_name(text: str) -> bool:
    """Of a whole value in another script than the Latin: a given name and a family name, in either order."""
    if re.search(r"[A-Za-z\d]", text) or len(words := family_first(text) or text.casefold().split()) not in (2, 3):
        return False
    known = _lists()
    return any(one in known.given and other in known.family for one, other in permutations(words, 2))


def family_first(word: str) -> list[str]:
    """The two parts of a name that is written with no space, if it begins with a known family name."""
    cuts = (3, 2, 1) if len(word) < 7 and UNSPACED_RUN.fullmatch(word) else ()
    return next(([word[:cut], word[cut:]] for cut in cuts if word[cut:] and word[:cut] in _lists().family), [])


def _is_a_person(word: str, is_plain: bool, before: str, text: str, end: int) -> bool:
    """Of a given name that stands alone. Many are also towns, brands and words."""
    if _BEFORE_A_PERSON.search(before):
        return True
    if not is_plain or len(word) < 3 or word in _lists().places or _BEFORE_A_PLACE.search(before):
        return False
    is_mid_sentence = re.search(r"[a-z],? $", before) is not None and not _TOWARDS.search(before)
    return is_mid_sentence or _ACTS.match(text, end) is not None


@cache
def _lists() -> _Lists:
    def provider(name: str) -> Any:
        return import_module(f"faker.providers.{name}").Provider

    def gathered(*attributes: str) -> set[str]:
        people = [provider(f"person.{locale}") for locale in (*_ENGLISH, *_OTHERS, *_OTHER_SCRIPTS)]
        return {name.casefold() for each in people for own in attributes for name in getattr(each, own, ())}

    lorem, address = provider("lorem.en_US"), provider("address.en_US")
    words = {*lorem.word_list, *(word for each in lorem.parts_of_speech.values() for word in each)}
    places = {*address.states, *address.countries, *(each[2] for each in provider("geo").land_coords)}
    return _Lists(
        gathered("first_names", "first_romanized_names"),
        gathered("last_names", "last_romanized_names"),
        {word.casefold() for word in (*words, *month_name, *day_name)},
        {place.casefold() for place in places},
    )
