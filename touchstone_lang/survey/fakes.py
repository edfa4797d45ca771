"""Replaces personal data with fakes. One value gets one fake, in prose, in data, in keys and inside ids."""

import json
import re
from calendar import month_name
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from hashlib import shake_256

from touchstone_lang.grading.values import Value
from touchstone_lang.scrub import environment_secrets, scrub_secrets, scrub_value
from touchstone_lang.survey import personal
from touchstone_lang.survey.calls import Call, leaves, words_of
from touchstone_lang.survey.recordings import Recording, Step

_WORD = re.compile(r"[^\W\d_]+")
_TOKEN = re.compile(r"[^\W_]+")
_ADDRESSED = re.compile(r"(?i)\b(?:hi|hello|dear|thanks|thank you|mrs?|ms|dr|is|am|i['’]m)[,.]? $")
_ENDING = re.compile(
    r"(?i)((?:end(?:ing|s)(?: in| with)?|last (?:four|4)(?: digits)?(?: are|:)?|[*•x]{2})[ *:-]{0,4})(\d{4})\b"
)
_BESIDE_CARD = re.compile(r"(?i)(?:(?<=card )|(?<=visa ))\d{4}\b|\b\d{4}(?= (?:credit |debit )?card)")
_ALSO_WORDS = frozenset({*(name.lower() for name in month_name), "will", "bill", "mark", "do", "an", "so", "he", "can"})
_CONSONANTS, _VOWELS = "bdfgklmnprstvz", "aeiou"


class Fakes:
    """`key` makes the fakes impossible to work back from. With `personal_data` false, only credentials are removed."""

    def __init__(self, recordings: Sequence[Recording], key: str, personal_data: bool = True) -> None:
        self._key, self._on, self._secrets = key, personal_data, environment_secrets()
        self._names: dict[str, str] = {}
        self._phrases: dict[str, str] = {}
        self._lengths: dict[str, set[int]] = {}  # of the phrases that begin with a token
        self._endings: dict[str, str] = {}
        self._ordinary = set(_ALSO_WORDS)  # names that are also words, and are replaced only where they are names
        self._shouted: set[str] = set()
        self._fake_of: dict[str, str] = {}
        self._taken: set[str] = set()
        self._done: dict[str, str] = {}
        for sort, text in dict.fromkeys(self._found(recordings)) if personal_data else ():
            self._add(sort, text)

    @property
    def count(self) -> int:
        return len(self._fake_of)

    def recording(self, real: Recording) -> Recording:
        steps = [Step(self.text(step.say), [self._call(call) for call in step.calls]) for step in real.steps]
        calls = [call for step in steps for call in step.calls]
        said = [self.text(turn) for turn in real.turns]
        return replace(real, system=self.text(real.system), turns=said, steps=steps, calls=calls)

    def text(self, real: str) -> str:
        if real not in self._done:
            text = self.without_secrets(real)
            self._done[real] = self._replaced(text) if self._on else text
        return self._done[real]

    def without_secrets(self, text: str) -> str:
        return scrub_secrets(text, self._secrets)

    def value(self, real: Value) -> Value:
        if isinstance(real, dict):
            return {self.text(key): self.value(item) for key, item in real.items()}
        if isinstance(real, list):
            return [self.value(item) for item in real]
        if type(real) is int and str(real) in self._phrases:
            return int(self._phrases[str(real)])
        return self._endings.get(real) or self.text(real) if isinstance(real, str) else real

    def _call(self, real: Call) -> Call:
        args = self.value(scrub_value(real.args, self._secrets))
        if not isinstance(real.value, dict | list):
            return Call(real.tool, args, self.text(real.result))
        value = self.value(scrub_value(real.value, self._secrets))
        return Call(real.tool, args, real.result if value == real.value else json.dumps(value, ensure_ascii=False))

    def _found(self, recordings: Sequence[Recording]) -> Iterator[tuple[personal.Sort, str]]:
        prose: set[str] = set()
        names: set[str] = set()
        for each in recordings:
            for text in (each.system, *each.turns, *(step.say for step in each.steps)):
                yield from () if text in prose else personal.in_text(text)
                prose.add(text)
            for call in each.calls:
                yield from personal.in_value([call.args, call.value], call.tool)
                names.update([call.tool], *(path for path, _ in leaves([call.args, call.value])))
        # Users type their own names in lower case, so their words are no evidence.
        for text in prose - {turn for each in recordings for turn in each.turns}:
            self._ordinary.update(re.findall(r"(?<= )[a-z]+(?=[ ,]|\.(?!\w))", text))
        self._ordinary.update(
            word for name in names if not re.search(r"[\d@ ]|^[A-Z]", name) for word in words_of(name)
        )

    def _add(self, sort: personal.Sort, text: str) -> None:
        if sort == "name":
            for word in (word for word in _WORD.findall(text) if len(word) > 1):
                self._names[word.casefold()] = self._fake("name", word.casefold())
                self._shouted.update([word] if word.isupper() else [])
        elif sort == "ending":
            self._endings[text] = self._fake("digits", text)
        elif sort == "birth":
            self._add_birthday(text)
        elif sort == "street" and " " in text:
            line = text.partition(",")[0]
            self._add_phrase(line, self._fake("street", line))
            for postcode in re.findall(r"\b\d{5}\b", text[len(line) :]):
                self._add("number", postcode)
        elif sort == "handle" and len(text) > 2:
            self._add_phrase(text, self._fake("name", text.casefold()))
        elif sort == "number" and len(text) > 3:
            for form in (text, re.sub(r"\D", "", text)) if personal.SHAPED.fullmatch(text) else (text,):
                self._add_phrase(form, self._number(form))

    def _add_birthday(self, text: str) -> None:
        try:
            real = date.fromisoformat(text[:10])
            fake = date.fromisoformat(self._fake("birthday", real.isoformat()))
        except (ValueError, OverflowError):
            self._add_phrase(
                text, re.sub(r"\b\d\d?\b", lambda part: f"{1 + self._bytes(text + part[0])[0] % 12:02}", text)
            )
            return
        self._add_phrase(text[:10], fake.isoformat())
        for form in ("{0:%B} {0.day}, {0.year}", "{0.day} {0:%B} {0.year}", "{0:%m/%d/%Y}", "{0:%d.%m.%Y}"):
            self._add_phrase(form.format(real), form.format(fake))

    def _add_phrase(self, real: str, fake: str) -> None:
        if first := _TOKEN.search(real):
            # What comes before the first token, such as `+`, is the same in both.
            self._phrases.setdefault(real[first.start() :].lower(), fake[first.start() :])
            self._lengths.setdefault(first[0].lower(), set()).add(len(real) - first.start())

    def _replaced(self, text: str) -> str:
        """Each stretch is replaced once, so a fake is never taken for something real."""
        spans = [(*each.span(), self._email(each[0])) for each in personal.EMAIL.finditer(text if "@" in text else "")]
        for token in _TOKEN.finditer(text) if self._phrases else ():
            for length in sorted(self._lengths.get(token[0].lower(), ()), reverse=True):
                start, end = token.start(), token.start() + length
                if (fake := self._phrases.get(text[start:end].lower())) and not text[end : end + 1].isalnum():
                    spans.append((start, end, fake))
        for found in personal.SHAPED.finditer(text):
            if not found["card"] or personal.is_card(found[0]):
                spans.append((*found.span(), self._number(found[0])))
        spans += ((*each.span(2), self._fake("digits", each[2])) for each in _ENDING.finditer(text))
        for found in _BESIDE_CARD.finditer(text) if self._endings else ():
            if found[0] in self._endings:
                spans.append((*found.span(), self._endings[found[0]]))
        spans += self._names_in(text)
        parts, position = [], 0
        for start, end, fake in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= position:
                parts += [text[position:start], fake]
                position = end
        return "".join(parts) + text[position:]

    def _names_in(self, text: str) -> Iterator[tuple[int, int, str]]:
        found = [each for each in _WORD.finditer(text) if each[0].casefold() in self._names] if self._names else []
        for index, match in enumerate(found):
            word, (start, end) = match[0], match.span()
            others = found[max(index - 1, 0) : index + 2]
            is_paired = any(each.end() + 1 == start or each.start() == end + 1 for each in others)
            if word.isupper():  # it may as well be a code
                is_name = is_paired or word in self._shouted
            elif word.casefold() in self._ordinary:
                addressed = _ADDRESSED.search(text[max(0, start - 12) : start])
                is_name = is_paired or (word.istitle() and (word == text or addressed is not None))
            else:
                is_name = True
            if is_name:
                fake = self._names[word.casefold()]
                yield start, end, fake.upper() if word.isupper() else fake if word.islower() else fake.title()

    def _email(self, real: str) -> str:
        return self._fake("email", real.lower())

    def _number(self, real: str) -> str:
        """The same digits get the same fake, however they are spaced. The last four do so on their own too."""
        digits = re.sub(r"\D", "", real)
        pieces = [digits[:-10], digits[-10:-4], digits[-4:]] if len(digits) > 7 else [digits]
        country = pieces.pop(0) if 10 < len(digits) < 13 else ""
        fake = iter(country + "".join(self._fake("digits", piece) for piece in pieces if piece))
        return re.sub(r"\d", lambda _: next(fake), real)

    def _fake(self, sort: str, real: str) -> str:
        """No two values share a fake, or two customers would become one."""
        if (name := f"{sort} {real}") not in self._fake_of:
            for attempt in range(50):  # a short number may have no fake left to itself
                fake = self._made(sort, real, self._bytes(f"{name} {attempt}"))
                if fake not in self._taken and fake != real:
                    break
            self._taken.add(fake)
            self._fake_of[name] = fake
        return self._fake_of[name]

    def _bytes(self, text: str) -> bytes:
        return shake_256(f"{self._key} {text}".encode(errors="replace")).digest(256)

    @staticmethod
    def _made(sort: str, real: str, noise: bytes) -> str:
        word = "".join(
            letters[byte % len(letters)] for letters, byte in zip([_CONSONANTS, _VOWELS] * 3, noise, strict=False)
        )
        if sort == "digits":
            return str(1 + noise[0] % 9) + "".join(str(byte % 10) for byte in noise[1 : len(real)])
        if sort == "email":
            return f"{word}{noise[6] % 100}@example.com"
        if sort == "street":
            numbered = re.sub(r"\d+", str(1 + noise[6] + 256 * (noise[7] % 3)), real)
            is_unit = re.fullmatch(r"(?i)(?:suite|apt\.?|apartment|unit|flat|floor) #?\d+\w?", real)
            return numbered if is_unit else f"{1 + noise[6]} {word.title()} Street"
        if sort == "birthday":  # in the same year, so that an age stays about right
            return (date(int(real[:4]), 1, 1) + timedelta(int.from_bytes(noise[:2]) % 365)).isoformat()
        return word
