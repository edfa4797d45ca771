"""Finds which of a question's options an answer picks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .faults import Lack
from .typography import as_typed

_MARKUP = r"[*`$]|(?<!\w)_+|(?<!_)_+(?!\w)|\\(?:text|mathrm|mathbf|textbf)\b"
_CUE = r"""(?ix)
    (?P<final> \\boxed | <answer> | \bfinal\ (?:answer|choice|verdict)\b (?:\ is\b)? )
  | (?<!wrong\ ) (?<!incorrect\ ) \b(?: answers? | verdict | (?:correct|best|right|my)\ (?:option|choice)s? )
    "? \ ? (?: [:=] | (?:is|are|(?:would|must|should)\ be)\b )
  | \b(?: label | sentiment | category | classification | intent | decision ) (?: "? \ ? : | > )
  | \b overall ,? \ (?:the\ )? (?: label | sentiment | category ) (?:\ is\b | \n)
  | \bI(?:\ would|\ will|'d|'ll)?\ (?:choose|pick|select|go\ with)\b
"""
_FILLER = r"(?:[\W_]|(?:option|choice|letter|answer|therefore|clearly|definitely|probably|likely|the|either)\b)*"
_JOINER = r"(?:[\W_]|(?:or|and|maybe|perhaps|possibly|else|also|option|choice|it|is|could|might|be)\b)*"
_BETWEEN = "be|an?|option|choice|really|very|quite|exactly|about|think|believe|say|this|that|it|is|it's"
_BETWEEN += "|(?:appear|seem|likely) to|look like"
_DENIAL = (
    rf"(?:\bnot|n't)(?: (?:{_BETWEEN}))*|\b(?:cannot|neither|nor|than|out|unlikely to)(?: (?:be|an?|option|choice))*"
)
_DENIED_BEFORE = rf"(?i)(?:{_DENIAL}) \(?\Z"
_DENIED_AFTER = r"(?i)\)? (?:is|are) (?:not\b|wrong|incorrect)|\)? isn't"
_ABSENT_BEFORE = r"(?i)\b(?:no|without|(?:nothing|unrelated|unlike)(?: (?:on|about|to))?)(?: (?:an?|any|real))? \Z"
# A line or a JSON entry with a name, as in "Team: billing", unless that name sets its value aside.
_FIELD_BEFORE = r"""(?:\A|[\n{,])[^\w\n]*(?P<name>\w[\w ]{0,30})["']? ?: *["']?\Z"""
_FIELD_AFTER = r"""["'][ \t]*[,}]|["'.]?[ \t]*(?:[\r\n]|\Z)"""
_ASIDE = (
    r"(?i)\bnot\b|\bout\b|wrong|incorrect|reject|exclu|altern|second|other|runner|maybe|option|prev|curr|confiden|\d"
)
_SET_TO_NO = r"""(?i)["']? ?[:=] ?["']?(?:false|no)\b(?! [a-z])"""
_GIVING_UP = r"""(?ix) \bI(?:'m|\ am)\ sorry[,.]
  | \b(?:can't|cannot|unable\ to)\ (?:tell|say|decide|determine|classify)\b(?!\ for\b)"""
_PROSE_AFTER = r" (?!(?:or|and|is|because|since|as|seems|it|yes|no|true|false)\b)[a-z]"
_SET_APART = r"[ \t]*(?:[^\w\s]|[\r\n]|\Z)"
_LISTED = r"[ \t]*(?:[).:\]\r\n]|\Z)"
_CONTRAST = r"\),? (?:since|because|as|while|whereas|unlike)\b"
_REACH = 200  # how far after "the answer is" its options are looked for


class _Mention(NamedTuple):
    option: str
    start: int
    end: int


class Reader:
    """`spellings` maps each way of naming an option to that option. A `guarded` word is also everyday English."""

    def __init__(self, spellings: Mapping[str, str], guarded: tuple[str, ...] = ()) -> None:
        ordered = sorted(spellings, key=len, reverse=True)
        self._options = [spellings[spelling] for spelling in ordered]
        self._guarded = guarded
        self._reach = _REACH + 2 * len(ordered[0])
        self._exact = {_plain(spelling).casefold(): option for spelling, option in spellings.items()}
        self._has_labels = all(len(each) > 1 and each[0].isalpha() and each != "no" for each in self._exact)
        gap = r"[\s_]+" if self._has_labels else r"\s+"  # `not_spam` is also written "not spam"
        either = "|".join(f"({gap.join(map(re.escape, re.split(gap, _plain(each))))})" for each in ordered)
        # Not within a word, a contraction, a decimal or an abbreviation. Chinese has no spaces to go by, and
        # Korean joins its endings to a letter.
        edge = r"[^\W\u3040-\u9fff]"
        self._pattern = re.compile(
            rf"(?<!{edge})(?<!\w['.-])(?<!-(?=\d))(?:{either})"
            rf"(?:(?!{edge}|['.-]{edge}|(?<=\d)[,/]\d|\+\+|#)|(?<=[A-Z\d])(?=[\uac00-\ud7a3]))",
            re.IGNORECASE,
        )

    def one(self, answer: str) -> str:
        text = _plain(answer)
        if exact := self._exact.get(text.casefold()):
            return exact
        mentions = self._mentions(text)
        statements = self._statements(text) or [self._opening(text, mentions) or self._unstated(text, mentions)]
        picked = list(dict.fromkeys(mention.option for statement in statements for mention in statement))
        if not picked:
            raise Lack("the answer picks none of the options")
        if len(picked) > 1:
            raise Lack(f"the answer names more than one option: {', '.join(picked)}")
        return picked[0]

    def several(self, answer: str) -> set[str]:
        text = _plain(answer)
        statements = self._statements(text)
        picked = {mention.option for mention in (statements[-1] if statements else self._mentions(text))}
        if not picked:
            raise Lack("the answer picks none of the options")
        return picked

    def _statements(self, text: str) -> list[list[_Mention]]:
        """What follows each "the answer is". Those that say "final" overrule the rest."""
        found: dict[bool, list[list[_Mention]]] = {True: [], False: []}
        cues = list(re.finditer(_CUE, text))
        for cue, stop in zip(cues, [*(cue.start() for cue in cues[1:]), len(text)]):
            rest = text[cue.end() : min(stop, cue.end() + self._reach)]
            mentions = self._mentions(rest)
            if mentions and re.fullmatch(_FILLER, rest[: mentions[0].start].lower()):
                found[bool(cue["final"])].append(list(_chain(rest, mentions)))
        return found[True] or found[False]

    def _opening(self, text: str, mentions: list[_Mention]) -> list[_Mention]:
        """An answer that leads with its option may go on to discuss the others, but not to list them."""
        if not mentions or not re.fullmatch(_FILLER, text[: mentions[0].start].lower()):
            return []
        if not re.compile(_SET_APART).match(text, mentions[0].end):
            return []
        listed = re.compile(_LISTED)
        return [*_chain(text, mentions), *(mention for mention in mentions if listed.match(text, mention.end))]

    def _unstated(self, text: str, mentions: list[_Mention]) -> list[_Mention]:
        """Labels that are a field's whole value, or else all, unless the answer gives up and names them in passing."""
        values = [each for each in mentions if self._has_labels and _is_a_value(text, each)]
        return values or ([] if re.search(_GIVING_UP, text) else mentions)

    def _mentions(self, text: str) -> list[_Mention]:
        return [
            _Mention(self._options[(match.lastindex or 1) - 1], *match.span())
            for match in self._pattern.finditer(text)
            if self._names_option(match)
        ]

    def _names_option(self, match: re.Match[str]) -> bool:
        word, start, end = match[0], match.start(), match.end()
        before, after = match.string[max(0, start - 40) : start], match.string[end : end + 24]
        if re.search(_DENIED_BEFORE, before) or re.match(_DENIED_AFTER, after):
            return False
        if self._has_labels and (re.search(_ABSENT_BEFORE, before) or re.match(_SET_TO_NO, after)):
            return False
        if len(word) == 1 and word.islower():
            return bool(re.match(rf"{_SET_APART}| (?:or|and) ", after))
        article = word == "A" and not re.search(r"[\w,] \Z", before)
        return not ((article or word == "I" or word.lower() in self._guarded) and re.match(_PROSE_AFTER, after))


def _is_a_value(text: str, mention: _Mention) -> bool:
    before = text[max(0, mention.start - 60) : mention.start]
    field = re.compile(_FIELD_AFTER).match(text, mention.end) and re.search(_FIELD_BEFORE, before)
    return bool(field and not re.search(_ASIDE, field["name"]))


def _chain(text: str, mentions: list[_Mention]) -> Iterator[_Mention]:
    """The first mention and those offered with it, as in "A or B" and "A) red B) green"."""
    previous = mentions[0]
    yield previous
    for mention in mentions[1:]:
        gap = text[previous.end : mention.start].lower()
        after = text[mention.end : mention.end + 24]
        new_sentence = re.search(r"[.\n]", gap) and re.match(r"\)? (?!or\b|and\b)[a-z]", after)
        joined = re.fullmatch(_JOINER, gap) and not new_sentence
        next_item = gap.count("\n") == 1 and gap.rstrip("(-* ").endswith("\n")
        alike = gap[:1] in (")", ".", ":") and after[:1] == gap[:1] and (next_item or not ("\n" in gap or new_sentence))
        alike = alike and not re.match(_CONTRAST, gap)
        if not (joined or alike or re.search(r"\bor \(?\Z", gap[-5:])):
            return
        previous = mention
        yield mention


def _plain(text: str) -> str:
    return re.sub(_MARKUP, "", as_typed(text)).strip() or text.strip()
