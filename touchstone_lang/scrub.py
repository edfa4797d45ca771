"""Removes credentials from text that is about to be written or shown."""

import heapq
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

REDACTED = "[REDACTED]"

_DECLARED: set[str] = set()
_SHORTEST = 8  # a shorter value is as likely to be an ordinary word
_SECRET_ENDING = r"(?<=[A-Z0-9])_(?:PASS|PWD)|(?<=[A-Z])_KEY"  # in capitals only: a `boarding_pass` is no credential
_SECRET_WORD = (
    r"(?:(?:api|access|secret|private|account|master)[_-]?key|secret|token|pass(?:word|wd|phrase)|credentials?)"
)
_SECRET_ABROAD = (
    r"contrase[nñ]a|(?<![a-z])senha|passwort|kennwort|wachtwoord|mot[_-]?de[_-]?passe|пароль|パスワード|密码"
    r"|(?<![a-z])(?:clave|chave|cle)[_-]?(?:de[_-]?)?(?:api|acc?ess?o|secreta)"
)
_SECRET_NAME = re.compile(
    rf"(?i:{_SECRET_WORD}|{_SECRET_ABROAD}|authorization|^(?:set-)?cookie)$|(?:{_SECRET_ENDING})$"
)
# Tokens and keys that are not credentials.
_HARMLESS = r"(?:page|next|continuation|eos|bos|pad|unk|stop|start|end|public|primary|foreign|sort|cache|gpg)"
_HARMLESS_NAME = re.compile(rf"(?i)(?:^|[_.-]|next){_HARMLESS}[_-]?(?:token|key)$")
# A token of these names is as often a piece of text, so its value has to look like a credential.
_TEXT_TOKEN = re.compile(r"(?:(?:cur|current|first|last|prev|previous|input|output|target|mask|sep|cls)_?)?[Tt]oken")
_WORD = re.compile(r"(?:[A-Z]?[a-z]++(?:[A-Z][a-z]{2,}+)*+|[A-Z]++)\d{0,2}|\d{1,4}")
_NAME_SO_FAR = re.compile(r"[\w-]*\Z")
_END_OF_LINE = re.compile(r"[ \t]{0,8}(?:[\r\n]|\\[rn]|\"?\Z)")

_START = r"(?:(?<![\w-])|(?<=\\[nrt]))"  # the start of a word, also after an escape in JSON text

# Each rule lists, in lower case, all that a match can begin with. Finding those is far quicker than a search.
# Only the `secret` group is replaced. No pattern can retry a long stretch of text, so time stays linear.
_RULES = [
    (
        "-----begin",
        r"(?P<secret>-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[^-]|-(?!----))*+-?-----END [A-Z ]{0,40}-----|[\w+/=\s\\]*+))",
    ),
    (
        "sk- sk_ rk_ whsec_ gsk_ xai- hf_ r8_ pplx- nvapi- npm_ pypi-",
        _START + r"(?P<secret>(?:sk-|[sr]k_(?:live|test)_|whsec_|gsk_|xai-|hf_|r8_|pplx-|nvapi-|npm_|pypi-)"
        r"(?=[\w-]{0,80}?[A-Z0-9])[\w-]{20,}+)",
    ),
    (
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox aiza ya29.",
        _START + r"(?P<secret>(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|AIza|ya29\.)[\w-]{20,}+)",
    ),
    ("akia asia", _START + r"(?P<secret>A[KS]IA[A-Z0-9]{16})\b"),
    ("eyj", _START + r"(?P<secret>eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*+)"),
    ("hooks.slack.com", r"hooks\.slack\.com/services/(?P<secret>[\w/]{20,}+)"),
    ("://", r"://[^\s:/@\"'\\]{0,200}+:(?P<secret>(?![$<{\[])[^\s/@\"'\\]{1,200}+)@"),
    ("bearer", r"(?i:bearer) (?P<secret>(?=[\w.~+/-]{0,80}?\d)[\w.~+/-]{12,}+=*)"),
    ("authorization", r"(?i:authorization)[\\\"']{0,3}: ?[\\\"']{0,3}(?i:basic|token) (?P<secret>[\w+/-]{8,}+=*)"),
]

_ASSIGNING = "api access private account master secret token pass credential _pass _pwd _key"
# The value is only looked ahead at, since one that is let through may hold the next name.
_ASSIGNMENT = (
    rf"(?P<name>(?i:{_SECRET_WORD})|{_SECRET_ENDING})(?:\\?[\"'])?(?P<link>[ ]?[:=][ ]?)(?P<quote>\\?[\"'])?"
    r"(?=(?P<secret>(?(quote)(?![$<{\[])[^\s\"'\\]{6,500}+(?=\\?[\"'])"
    r"|(?![\d.]++(?!\w))[\w+/.!@#%^*~-]{6,500}+=*+(?![(\[]))))"
)
_COMPILED = [(words.split(), re.compile(pattern)) for words, pattern in (*_RULES, (_ASSIGNING, _ASSIGNMENT))]
# By their rarest character, since one character is ruled out far sooner than a word is.
_BEGINNINGS: dict[str, list[str]] = {}
for _word in (word for words, _ in _COMPILED for word in words):
    _BEGINNINGS.setdefault(next(each for each in f"_-/9zjxkbvpc{_word}" if each in _word), []).append(_word)


@lru_cache(1024)
def is_secret_name(name: str) -> bool:
    """Whether a variable, header or JSON key of this name holds a credential."""
    return _SECRET_NAME.search(name) is not None and _HARMLESS_NAME.search(name) is None


def declare_secret(name: str) -> None:
    """From now on, this variable counts as a credential whatever it is called."""
    _DECLARED.add(name)


def environment_secrets(names: Iterable[str] = (), variables: Mapping[str, str] = os.environ) -> list[str]:
    """The values of the variables in `names` and of those named like credentials, longest first."""
    named = {*names, *_DECLARED}
    values = {value.strip() for name, value in variables.items() if name in named or is_secret_name(name)}
    values |= {re.sub(r"(?i)^(?:bearer|basic) +", "", value) for value in values}  # a header's key, by itself
    return sorted((value for value in values if len(value) >= _SHORTEST), key=len, reverse=True)


def scrub_secrets(text: str, known: Sequence[str] | None = None) -> str:
    """Replace what looks like a credential, and each `known` value, which defaults to `environment_secrets()`."""
    if len(text) < _SHORTEST:
        return text
    for value in environment_secrets() if known is None else known:
        text = text.replace(value, REDACTED)
    lowered = _lowered(text)
    present = {word for rare, words in _BEGINNINGS.items() if rare in lowered for word in words if word in lowered}
    if not present:
        return text
    for words, pattern in _COMPILED:
        if found := present.intersection(words):
            starts = heapq.merge(*(_places(word, lowered) for word in found))
            if (scrubbed := _without(pattern, text, starts)) != text:
                text, lowered = scrubbed, _lowered(scrubbed)
    return text


def _lowered(text: str) -> str:
    """With every character in its place, which `lower` does not promise outside ASCII."""
    return (text if text.isascii() else text.encode("ascii", "replace").decode()).lower()


def _places(word: str, text: str) -> Iterator[int]:
    at = -1
    while (at := text.find(word, at + 1)) >= 0:
        yield at


def _without(pattern: re.Pattern[str], text: str, starts: Iterable[int]) -> str:
    kept, done, read = [], 0, 0
    for start in starts:
        if start >= read and (match := pattern.match(text, start)):
            read = match.end()
            if start >= done and ("name" not in pattern.groupindex or _assigns_a_secret(match)):
                kept.append(text[done : match.start("secret")])
                done = match.end("secret")
    return REDACTED.join([*kept, text[done:]])


def _assigns_a_secret(match: re.Match[str]) -> bool:
    text, value, end = match.string, match["secret"], match.end("name")
    before = re.sub(r"\\[nrt]", " ", text[max(0, end - 40) : end])
    name = _NAME_SO_FAR.findall(before)[0]
    if _HARMLESS_NAME.search(name):
        return False
    if _TEXT_TOKEN.fullmatch(name):
        return _is_opaque(value) if match["quote"] else len(value) >= _SHORTEST and not _is_words(value)
    if match["quote"]:
        return True
    # With no quotes it is a setting's value, or else a variable in code or the next word of a sentence.
    is_tight, after = match["link"] == "=", match.end("secret")
    if _is_words(value) and re.search(r"\w[_.]\w", value) and not (is_tight and name.isupper()):
        return False
    if re.search(r"\d", value):
        return True
    if value.lower() == name.lower() or value.lower().startswith(("your", "/", "./", "~/", "*", "...", "%")):
        return False
    if is_tight:
        return not text.startswith((",", ")"), after)
    is_likely = (name.isupper() and ":" in match["link"]) or (value.islower() and len(value) >= 12)
    return is_likely and _END_OF_LINE.match(text, after) is not None


def _is_words(value: str) -> bool:
    """Such as `Washington`, `COVID-19` and `self.next_token1`."""
    return all(map(_WORD.fullmatch, re.findall(r"[A-Za-z0-9]+", value)))


def _is_opaque(value: str) -> bool:
    """Whether a token is more likely a credential than a piece of text."""
    return (
        value.isascii() and len(value) >= 6 and (len(value) > 20 or "secret" in value.lower() or not _is_words(value))
    )


def scrub_value(value: Any, known: Sequence[str] | None = None) -> Any:
    """A copy of a JSON value with every string scrubbed, and those under keys named like credentials replaced."""
    return _scrubbed(value, environment_secrets() if known is None else known, {})


def _scrubbed(value: Any, known: Sequence[str], seen: dict[str, str]) -> Any:
    """A text that is repeated, as an answer is in its trace, is searched once."""
    if isinstance(value, str):
        if value not in seen:
            seen[value] = scrub_secrets(value, known)
        return seen[value]
    if isinstance(value, list | tuple):
        return [_scrubbed(item, known, seen) for item in value]
    if isinstance(value, dict):
        return {
            key: REDACTED if _is_credential(str(key), item) else _scrubbed(item, known, seen)
            for key, item in value.items()
        }
    return value


def holds_secret(value: Any, known: Sequence[str]) -> bool:
    """Whether `scrub_value` would replace any part of it."""
    if isinstance(value, dict):
        return any(
            (_is_credential(str(key), item) and item != REDACTED) or holds_secret(item, known)
            for key, item in value.items()
        )
    if isinstance(value, list | tuple):
        return any(holds_secret(item, known) for item in value)
    return isinstance(value, str) and scrub_secrets(value, known) != value


def _is_credential(name: str, value: object) -> bool:
    if not (isinstance(value, str) and value and is_secret_name(name)):
        return False
    return not _TEXT_TOKEN.fullmatch(name) or _is_opaque(value)
