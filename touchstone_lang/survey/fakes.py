"""Replaces personal data with fakes. One value gets one fake, in prose, in data, in keys and inside ids."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from hashlib import shake_256
from ipaddress import IPv4Address

from touchstone_lang.grading.values import Value
from touchstone_lang.scrub import REDACTED, environment_secrets, is_secret_name, scrub_secrets
from touchstone_lang.survey import credentials, identifiers, personal, prose
from touchstone_lang.survey.birthdays import Birthdays
from touchstone_lang.survey.calls import Call
from touchstone_lang.survey.names import Names
from touchstone_lang.survey.recordings import Recording, Step
from touchstone_lang.survey.scripts import UNSPACED, UNSPACED_RUN, spaced
from touchstone_lang.survey.sources import personal_in, sources_of

_TOKEN = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_ENDING = re.compile(
    r"(?i)((?:end(?:ing|s)(?: in| with)?|last (?:four|4)(?: digits)?(?: are|:)?|[*•x]{2})[ *:-]{0,4})(\d{4})\b"
)
_BESIDE_CARD = re.compile(r"(?i)(?:(?<=card )|(?<=visa ))\d{4}\b|\b\d{4}(?= (?:credit |debit )?card)")
_PUNCTUATION = ".,!?:;)"  # that may end a password, or the sentence that holds one
_CONSONANTS, _VOWELS = "bdfgklmnprstvz", "aeiou"


class Fakes:
    """`key` makes the fakes impossible to work back from. With `personal_data` false, only credentials are removed."""

    def __init__(
        self, recordings: Sequence[Recording], key: str, personal_data: bool = True, records: Iterable[Value] = ()
    ) -> None:
        """`records` are the values in the agent's own code and files."""
        self._key, self._on = key, personal_data
        self._phrases: dict[str, str] = {}
        self._lengths: dict[str, set[int]] = {}  # of the phrases that begin with a token
        self._numbers: set[str] = set()  # the last digits of each, by which it is known however it is spaced
        self._birthdays = Birthdays(partial(self._fake, "birthday"))
        self._endings: dict[str, str] = {}
        self._versions: set[str] = set()
        self._fake_of: dict[str, str] = {}
        self._taken: set[str] = set()
        self._done: dict[tuple[str, str | None], str] = {}
        sources = sources_of(recordings, records)
        texts = dict.fromkeys(text for each in sources for text in sorted(each.texts))
        told = {text[start:end] for text in texts for start, end in credentials.passwords_in(text)}
        told |= {each.text for source in sources for each in source.fields if is_secret_name(each.key)}
        told = {each.rstrip(_PUNCTUATION) for each in told}
        self._secrets = environment_secrets()
        # A password that is also a word or a figure is removed only where it is called a password.
        self._passwords = {each for each in told if len(each) > 5 and not re.fullmatch(r"[A-Z]?[a-z_]+|[\d.]+", each)}
        self._names = Names(sources if personal_data else [])
        for sort, text in dict.fromkeys(personal_in(recordings, sources, texts) if personal_data else ()):
            self._add(sort, text)
        for word in sorted(self._names.known):
            self._fake("name", word)
        ids = personal.ids_and_amounts(each for source in sources[: len(recordings)] for each in source.fields)
        for run in (run for text in texts for run in identifiers.random_in(spaced(text)) if run not in ids):
            self._add("code", run)

    @property
    def count(self) -> int:
        return len(self._fake_of)

    def recording(self, real: Recording) -> Recording:
        steps = [Step(self.text(step.say), [self._call(call) for call in step.calls]) for step in real.steps]
        calls = [call for step in steps for call in step.calls]
        said = [self.text(turn) for turn in real.turns]
        return replace(real, system=self.text(real.system), turns=said, steps=steps, calls=calls)

    def text(self, real: str, key: str | None = None) -> str:
        if (real, key) not in self._done:
            self._done[real, key] = self._replaced(real, self._names.spans(real, key))
        return self._done[real, key]

    def comment(self, real: str) -> str:
        """Nothing depends on a comment, so any part of a name is replaced."""
        return self._replaced(real, self._names.spans(real, is_anyones=True))

    def without_secrets(self, text: str) -> str:
        return scrub_secrets(text, self._secrets)

    def value(self, real: Value, key: str | None = None) -> Value:
        if isinstance(real, dict):
            as_key = "" if _is_record(real) else None
            return {self.text(name, as_key): self._field(name, item) for name, item in real.items()}
        if isinstance(real, list):
            return [self.value(item, key) for item in real]
        if type(real) in (int, float) and (fake := self._phrases.get(str(real).removesuffix(".0"), "")).isdecimal():
            return type(real)(fake)
        return self._endings.get(real) or self.text(real, key) if isinstance(real, str) else real

    def _field(self, key: str, real: Value) -> Value:
        if isinstance(real, str) and credentials.holds_secret(key, real):
            return REDACTED
        is_short = type(real) in (str, int) and re.fullmatch(r"\d{3}", str(real))
        if self._on and is_short and personal.sort_by_key(key) == "number":  # elsewhere, it is just a figure
            return type(real)(self._fake("digits", str(real)))
        return self.value(real, key)

    def _call(self, real: Call) -> Call:
        call, *sent = map(self._data, real.as_data)
        http = [old._replace(request=new.args, body=new.result) for old, new in zip(real.http or (), sent, strict=True)]
        return call if real.http is None else replace(call, http=http)

    def _data(self, real: Call) -> Call:
        args = self.value(real.args)
        if not isinstance(real.value, dict | list):
            return Call(real.tool, args, self.text(real.result, real.tool))
        value = self.value(real.value, real.tool)
        return Call(real.tool, args, real.result if value == real.value else json.dumps(value, ensure_ascii=False))

    def _add(self, sort: personal.Sort, text: str) -> None:
        if sort == "version":
            self._versions.add(text)
        elif sort == "ending":
            self._endings[text] = self._fake("digits", text)
        elif sort == "birth":
            if not self._birthdays.add(text) and re.fullmatch(r"\d{6,8}", text):
                self._add("number", text)
        elif sort == "street" and (" " in text or UNSPACED_RUN.search(text)):
            line = text.partition(",")[0]
            self._add_phrase(line, self._fake("street", line))
            for postcode in re.findall(r"\b\d{5}\b", text[len(line) :]):
                self._add("number", postcode)
        elif sort == "code":
            self._add_phrase(text, self._fake("code", text))
        elif sort == "handle" and len(text) > 2:
            digits = re.sub(r"\D", "", text)  # by which a handle is told from a word
            self._add_phrase(text, self._fake("name", text.casefold()) + self._number(digits))
        elif sort == "postcode" and re.search(r"[A-Za-z]", text):
            fake = self._fake("code", real := text.upper().replace(" ", ""))
            cut = -2 if real[0].isdecimal() else -3
            for gap in ("", " "):
                self._add_phrase(real[:cut] + gap + real[cut:], fake[:cut] + gap + fake[cut:])
        elif sort in ("number", "postcode") and len(text) > 3:
            text = re.sub(r"(?<=\d{6})\.0+$", "", text)  # as a data frame writes a whole number
            digits = re.sub(r"\D", "", text)
            for form in (text, digits) if len(digits) > 5 else (text,):
                self._add_phrase(form, self._number(form))
            self._numbers |= {digits[-10:]} if len(digits) > 5 else set()

    def _add_phrase(self, real: str, fake: str) -> None:
        if first := _TOKEN.search(real):
            # What comes before the first token, such as `+`, is the same in both.
            self._phrases.setdefault(real[first.start() :].lower(), fake[first.start() :])
            self._lengths.setdefault(first[0].lower(), set()).add(len(real) - first.start())

    def _replaced(self, text: str, names: set[tuple[int, int]]) -> str:
        """Each stretch is replaced once, so a fake is never taken for something real."""
        if (scrubbed := self.without_secrets(text)) != text:  # the names have moved, so they are found by their words
            words = {text[start:end] for start, end in names}
            text, names = scrubbed, self._names.places(words, scrubbed)
        spans = [(start, end, REDACTED) for start, end in credentials.passwords_in(text)]
        for word in re.finditer(r"[^\s\"'`=(]+", text) if self._passwords else ():
            if (bare := word[0].rstrip(_PUNCTUATION)) in self._passwords:
                spans.append((word.start(), word.start() + len(bare), REDACTED))
        spans += self._known_phrases(text)
        spans += [*self._birthdays.spans(text), *self._shaped(spaced(text))] if self._on else []
        for start, end in names:
            name, fake = text[start:end], self._fake("name", text[start:end].casefold())
            spans.append((start, end, fake.upper() if name.isupper() else fake if name.islower() else fake.title()))
        parts, position = [], 0
        for start, end, fake in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= position:
                parts += [text[position:start], fake]
                position = end
        return "".join(parts) + text[position:]

    def _known_phrases(self, text: str) -> Iterator[tuple[int, int, str]]:
        for token in _TOKEN.finditer(text) if self._phrases else ():
            for length in sorted(self._lengths.get(token[0].lower(), ()), reverse=True):
                start, end = token.start(), token.start() + length
                if (fake := self._phrases.get(text[start:end].lower())) and not spaced(text[end : end + 1]).isalnum():
                    yield start, end, fake

    def _shaped(self, text: str) -> list[tuple[int, int, str]]:
        spans = [(*each.span(), self._email(each[0])) for each in personal.EMAIL.finditer(text if "@" in text else "")]
        spans += ((*each.span(1), self._fake("digits", each[1])) for each in prose.CARD_CODE.finditer(text))
        for found in prose.DIGIT_GROUPS.finditer(text) if self._numbers else ():
            if re.sub(r"\D", "", found[0])[-10:] in self._numbers and not re.fullmatch(r"\d+\.\d+", found[0]):
                spans.append((*found.span(), self._number(found[0])))
        for found in prose.SHAPED.finditer(text):
            if found["ip"]:
                spans.append((*found.span(), self._address(found[0])))
            elif not found["card"] or prose.is_card(found[0]):
                spans.append((*found.span(), self._number(found[0])))
        spans += ((*each.span(2), self._fake("digits", each[2])) for each in _ENDING.finditer(text))
        for found in _BESIDE_CARD.finditer(text) if self._endings else ():
            if found[0] in self._endings:
                spans.append((*found.span(), self._endings[found[0]]))
        return spans

    def _address(self, real: str) -> str:
        """A version, a network, a mask and an address that every machine has are nobody's."""
        try:
            ip = IPv4Address(real)
        except ValueError:
            return real
        is_nobodys = ip.is_loopback or ip.is_link_local or ip.is_multicast or ip.is_reserved or real.endswith(".0")
        return real if is_nobodys or real in self._versions else self._fake("ip", real)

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
        if sort == "code":  # with letters that suit a postcode, or hexadecimal digits
            letters = "ABDEFGHJLNPRSTUW" if re.search(r"(?i)[g-z]", real) else "ABDEF"
            pools = (
                "123456789" if c.isdecimal() else letters if c.isupper() else letters.lower() if c.islower() else c
                for c in real
            )
            return "".join(pool[byte % len(pool)] for pool, byte in zip(pools, noise, strict=False))
        if sort == "ip":  # in the range that is kept for benchmarks
            return f"198.{18 + noise[0] % 2}.{noise[1]}.{1 + noise[2] % 254}"
        if sort == "email":
            return f"{word}{noise[6] % 100}@example.com"
        if sort == "street":
            numbered = re.sub(r"\d+", str(1 + noise[6] + 256 * (noise[7] % 3)), real)
            is_unit = re.fullmatch(r"(?i)(?:suite|apt\.?|apartment|unit|flat|floor) #?\d+\w?", real)
            return numbered if is_unit else f"{1 + noise[6]} {word.title()} Street"
        if sort == "birthday":  # in the same year, so that an age stays about right
            return (date(int(real[:4]), 1, 1) + timedelta(int.from_bytes(noise[:2]) % 365)).isoformat()
        return word


def _is_record(value: dict[str, Value]) -> bool:
    """Whether its keys name fields. Otherwise they may be data."""
    return any(key[:1].islower() or "name" in key.lower() for key in value)
