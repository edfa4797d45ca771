"""Tells where a word stands for a person. A full name does so anywhere, and a part of one only in their episodes."""

import re
from calendar import month_name
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise, permutations

from touchstone_lang.survey import personal, prose
from touchstone_lang.survey.calls import words_of
from touchstone_lang.survey.scripts import UNSPACED, UNSPACED_RUN
from touchstone_lang.survey.unmarked import family_first, names_in

WORD = re.compile(rf"[{UNSPACED}]{{2,}}|[^\W\d_{UNSPACED}]{{2,}}")
_LONGEST_UNSPACED = 16
_ID = re.compile(r"(?<!\w)(?=[^\W\d]*+\d)\w++")
_BETWEEN = re.compile(r"(?:[ _.+-]|, )(?:\w(?:[.'’] ?| ))?")
_ADDRESSED = re.compile(
    r"(?i)\b(?:hi|hello|hey|dear|thanks|thank you|regards|mrs?|ms|miss|dr|(?:name|this|customer|user) is|name:|i am"
    r"|i['’]m|(?:talking|speaking) (?:to|with))[,.]? $"
)
_SPOKEN_TO = re.compile(r", (?:you|I|we|the|it|that)| here\b|['’]s\b")
_LOWER_CASE = re.compile(r"(?<= )[a-z]+(?=[ ,]|\.(?!\w))")
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "prof", "jr", "sr", "and", "the", "of"})
_ALSO_WORDS = frozenset({*(name.lower() for name in month_name), "will", "bill", "mark", "do", "an", "so", "he", "can"})
_ATTRIBUTE = re.compile(r"(?i)(?:city|town|country|state|region|colou?r|tier|level|status|type|category|brand|month)$")


@dataclass
class Source:
    """What belongs together: an episode, a row of a file or a literal in code."""

    fields: list[personal.Field]
    system: str = ""
    said: Sequence[str] = ()  # by the agent
    typed: Sequence[str] = ()  # by the user
    keys: Sequence[str] = ()  # that may be data, and not the names of fields
    texts: set[str] = field(init=False)

    def __post_init__(self) -> None:
        self.texts = {self.system, *self.said, *self.typed, *self.keys, *(each.text for each in self.fields)}


class Names:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.known: set[str] = set()
        self._pairs: set[tuple[str, str]] = set()
        self._shouted: set[str] = set()
        self._fields: set[tuple[str, str]] = set()  # a key, and a name under it
        self._ids: set[str] = set()  # such as `ada_77`
        self._ordinary = set(_ALSO_WORDS)  # names that are also words
        self._owners: dict[str, set[str]] = {}  # for a text, the names that every source with that text has
        self._systems = {each.system for each in sources}
        texts = {text for each in sources for text in each.texts}
        things, labels = _things(sources)
        unmarked = {text: [*names_in(text, things)] for text in texts - labels}
        self._introduced = {text: self._learn([*prose.names_in(text), *unmarked.get(text, ())]) for text in texts}
        owned = [self._own(each) for each in sources]
        full = {text: {text[start:end].casefold() for start, end in self._paired(text)} for text in texts}
        for source, own in zip(sources, owned, strict=True):
            own.update(*(full[text] | self._introduced[text] for text in source.texts))
            for text in source.texts:
                self._owners[text] = self._owners[text] & own if text in self._owners else own
        self._everywhere = set.intersection(
            *[own for s, own in zip(sources, owned, strict=True) if s.system] or [set()]
        )
        self._attributes = _attributes(sources, owned)
        self._find_ordinary(sources)
        for source, own in zip(sources, owned, strict=True):
            ids = (id_.casefold() for text in source.texts for id_ in _ID.findall(text)) if own else ()
            self._ids.update(id_ for id_ in ids if own.intersection(WORD.findall(id_)) - self._ordinary)

    def spans(self, text: str, key: str | None = None, is_anyones: bool = False) -> set[tuple[int, int]]:
        """`key` holds the text, and is empty for a field's own name. With `is_anyones`, any known name counts."""
        return self._as_words(text, key, is_anyones) | set(_within_runs(self.known, text) if key != "" else ())

    @staticmethod
    def places(names: Container[str], text: str) -> set[tuple[int, int]]:
        return {*(each.span() for each in WORD.finditer(text) if each[0] in names), *_within_runs(names, text)}

    def _as_words(self, text: str, key: str | None, is_anyones: bool) -> set[tuple[int, int]]:
        found = [each for each in WORD.finditer(text) if each[0].casefold() in self.known] if self.known else []
        if not found or (key, text) in self._fields:
            return {each.span() for each in found}
        spans = set(self._paired(text))
        for id_ in (each for each in _ID.finditer(text) if each[0].casefold() in self._ids):
            inside = WORD.finditer(text, *id_.span())
            spans.update(each.span() for each in inside if each[0].casefold() in self.known)
        if key == "" or (key in self._attributes and _is_label(text)):
            return spans
        introduced = {word.casefold() for name in prose.names_in(text) for word in WORD.findall(name)}
        owners = self.known if is_anyones else self._owners.get(text, introduced)
        for each in (each for each in found if each[0].casefold() in owners):
            word = each[0].casefold()
            is_fixed = text in self._systems and word in self._everywhere and word not in introduced
            if each[0].isupper():  # it may as well be a code
                is_name = each[0] in self._shouted
            else:
                is_name = not (is_fixed or word in self._ordinary) or _is_addressed(each)
            spans.update([each.span()] if is_name else [])
        return spans

    def _own(self, source: Source) -> set[str]:
        named = [each for each in source.fields if each.sort == "name"]
        self._fields.update((each.key, each.text) for each in named)
        return self._learn(each.text for each in named)

    def _learn(self, names: Iterable[str]) -> set[str]:
        learned: set[str] = set()
        for name in names:
            words = [word for word in WORD.findall(name) if word.casefold() not in _TITLES]
            words += [part for word in words for part in family_first(word) if len(part) > 1]
            self._shouted.update(word for word in words if word.isupper())
            self._pairs.update(permutations([word.casefold() for word in words[:8]], 2))
            learned.update(word.casefold() for word in words)
        self.known |= learned
        return learned

    def _paired(self, text: str) -> Iterator[tuple[int, int]]:
        for first, second in pairwise(WORD.finditer(text)) if self._pairs else ():
            is_known = (first[0].casefold(), second[0].casefold()) in self._pairs
            if is_known and _BETWEEN.fullmatch(text, first.end(), second.start()):
                yield from (first.span(), second.span())

    def _find_ordinary(self, sources: Sequence[Source]) -> None:
        # Users type their own names in lower case, so their words are no evidence.
        for text in {text for each in sources for text in (each.system, *each.said)}:
            self._ordinary.update(_LOWER_CASE.findall(text))
        for text in self._systems:
            self._ordinary.update({word.casefold() for word in WORD.findall(text)} - self._owners[text])
        fields = {each for source in sources for each in source.fields}
        for key in {each.key for each in fields}:
            self._ordinary.update([] if re.search(r"[\d@ ]|^[A-Z]", key) else words_of(key))
        for each in (each for each in fields if each.sort is None and each.key in self._attributes):
            if _is_label(each.text) and not any(self._paired(each.text)):
                self._ordinary.update(WORD.findall(each.text.casefold()))


def _within_runs(names: Container[str], text: str) -> Iterator[tuple[int, int]]:
    """In a script with no spaces, a name is any stretch of a sentence."""
    for run in () if text.isascii() else UNSPACED_RUN.finditer(text):
        for start in range(*run.span()):
            ends = range(start + 2, min(start + _LONGEST_UNSPACED, run.end()) + 1)
            yield from ((start, end) for end in ends if text[start:end] in names)


def _things(sources: Sequence[Source]) -> tuple[set[str], set[str]]:
    """The words that the recordings use for things, and the texts that are known to name one."""
    labels = {
        each.text for source in sources for each in source.fields if each.sort is None and _names_a_thing(each.key)
    }
    things = {word.casefold() for text in labels for word in WORD.findall(text)}
    for text in {text for each in sources for text in (each.system, *each.said)}:
        things.update(_LOWER_CASE.findall(text))
    # A system prompt names the agent, the firm and its products.
    return things | {
        word.casefold() for each in {each.system for each in sources} for word in WORD.findall(each)
    }, labels


@lru_cache(maxsize=4096)
def _names_a_thing(key: str) -> bool:
    return _ATTRIBUTE.search(key) is not None or personal.is_of_a_thing(key)


def _is_label(text: str) -> bool:
    return text.count(" ") < 3


def _attributes(sources: Sequence[Source], owned: Sequence[set[str]]) -> set[str]:
    """Fields of records that describe things, such as a colour: their values seldom hold their episode's names."""
    votes: Counter[str] = Counter()
    for source, own in zip(sources, owned, strict=True):
        for each in (each for each in source.fields if each.sort is None and not each.is_argument):
            is_unrelated = _is_label(each.text) and own.isdisjoint(WORD.findall(each.text.casefold()))
            votes[each.key] += 1 if is_unrelated else -1
    return {key for key, count in votes.items() if count > 0 or _ATTRIBUTE.search(key)}


def _is_addressed(word: re.Match[str]) -> bool:
    text, (start, end) = word.string, word.span()
    before = text[max(0, start - 20) : start]
    opens = re.search(r"(?:^|[.!?,] |\n)$", before) is not None and _SPOKEN_TO.match(text, end) is not None
    closes = re.search(r"\b[a-z]+, $|^\w+, $", before) is not None and text[end : end + 1] in ("", ".", "!", "?")
    return word[0].istitle() and (word[0] == text or opens or closes or _ADDRESSED.search(before) is not None)
