"""Finds credentials that have no known shape: by the name that holds one, or by the words before it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from touchstone_lang.scrub import is_secret_name
from touchstone_lang.survey.calls import words_of

_PASSWORD = re.compile(
    r"(?i:(?:(?P<password>pass(?:wor[dt]|wd|code|phrase)|\bpwd?|kennwort|wachtwoord|contraseña|\bsenha|mot de passe"
    r"|\b(?:login|credentials)(?: is| are|:)? [\w.@-]{1,64} ?/)|secret|token|api[ _-]?key)"
    r"(?P<link>=|(?: for \S{1,40}(?: \w{1,20})?)? (?:is|was|ist|est?|é)(?: now)?:? |['’]s | ?[:=] ?| to | ))"
    r"(?:(?P<quote>[\"'“‘`])(?P<quoted>[^\"'”’`\n{$<\[]{1,200})[\"'”’`]|(?P<bare>[^\s\"'`{$<\[(%*\\][^\s;&\"'`\\]{0,200}))"
)
_STATE = re.compile(
    r"\w+(?:ed|ing|ly)|(?:in)?(?:correct|valid)|wrong|weak|strong|lost|stolen|fine|ok|okay|safe|secure|secret|private"
    r"|right|broken|forgotten|reset|old|new|empty|blank|optional|mandatory|gone|bad|good|unknown|the|same|not|no"
)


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
        about_password = found["password"] is not None
        end = found.start("bare") + len(word)
        if found["quote"]:
            yield from [found.span("quoted")] if link != " " and (about_password or link != " to ") else []
            continue
        is_odd = len(word) > 5 and re.search(r"[^\W_].*[\d!@#$%^*]|\d.*[^\W\d]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}", word)
        ends = re.match(r"[.,!;]|\s*$|\n| and ", text[end : end + 5]) and not _STATE.fullmatch(word.lower())
        if about_password:
            is_english = re.match("(?i)p(?!asswort)", found[0])  # as the words for a password's state are
            is_given = link == "=" or is_odd or (ends and link not in (" ", " to ") and is_english)
        else:  # `token` and `secret` have other senses, and a page's token is no credential
            name = re.split(r"[^\w-]", text[max(0, found.start() - 30) : found.start("link")])[-1]
            is_given = is_secret_name(name.replace("key", "api_key")) and (link == "=" or (is_odd and " is" in link))
        if word and is_given:
            yield found.start("bare"), end
