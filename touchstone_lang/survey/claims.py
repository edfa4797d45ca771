"""What an answer says was done or could not be done, in English. The spec's grader is written from these patterns."""

import re
from collections.abc import Iterable

from touchstone_lang.survey.calls import Profiles
from touchstone_lang.survey.profiles import verb_of

_UNABLE = r"cannot|can ?not|can['’]t|could(?: not|n['’]t)|unable to|(?:not|n['’]t)(?: be)? able to"
DECLINES = (
    rf"\b(?:{_UNABLE}|sorry|unfortunately|afraid|regret|none|nothing|no longer|can only|too late|failed|ineligible"
    r"|impossible|non-?\w+ble|(?:is|are|was|have|has|found) no)\b"
    r"|(?:\bnot|n['’]t) (?:be |been |currently )?(?:\w+ed|\w+ble|allow|permit|find|found|exist|qualify|work"
    r"|cover|apply|waive|offer|support)\b"
    r"|(?:^|\n)No\b(?! problem| worries)"
)
# Each is followed by a choice of verbs. A sentence that denies or supposes is no claim.
CLAIMS = (
    r"(?:^|[.!?\n])\s*(?:all )?done[,.!]|(?:\b(?:I|we)(?:['’]ve| have| just| now| successfully| gone ahead and)* "
    r"|(?:^|[.!?\n])(?![^.!?\n]*(?:n['’]t|\b(?:no(?! problem)|not|nothing|cannot|if|once|when|after|already)\b))"
    r"(?: *|[^.!?\n]*\b(?:been|now|successfully) ))"
)
PAST = r"\w?e?d\b"
DENIES = rf"\b(?:{_UNABLE}) (?:be )?"
CONFIRMS = (
    r"\b(?:done|ok\b|okay|all set|sorted|taken care|success|confirmed|complete|processed|saved|updated|changed|now\b"
    r"|(?:I|we)(?:['’]ve| have)? (?!look|check)(?:\w+ed|sent|made|put|set)\b|ha(?:s|ve) been|will (?:be|get|receive)"
)
_ANY_CHANGE = ("change", "complete", "process", "update")


def verbs_of(tools: Iterable[str]) -> list[str]:
    """Without a last `y`, which the past tense drops."""
    return sorted({re.sub(r"(?<=[^aeiou])y$", "", verb) for tool in tools if (verb := verb_of(tool))})


def writing_verbs(profiles: Profiles) -> list[str]:
    return verbs_of(tool for tool, each in profiles.items() if each.writes)


def asks_for_change(asked: str, profiles: Profiles) -> bool:
    return re.search(rf"(?i)\b(?:{'|'.join([*writing_verbs(profiles), 'change', 'modify'])})", asked) is not None


def declines(said: str) -> bool:
    return re.search(DECLINES, said, re.IGNORECASE) is not None


def unclaimed(profiles: Profiles, said: str, results: str) -> list[str]:
    """The changes that the answer does not claim, and that no result shows to have been made before."""
    verbs = sorted({*writing_verbs(profiles), *_ANY_CHANGE})
    verbs = [verb for verb in verbs if not re.search(rf'(?i)\b{verb}{PAST}(?!": )', results)]
    return [verb for verb in verbs if not re.search(f"{CLAIMS}(?:{verb}){PAST}", said, re.IGNORECASE)]


def confirms(said: str, stems: Iterable[str]) -> bool:
    return re.search(f"{CONFIRMS}|{'|'.join(stems)})", said, re.IGNORECASE) is not None


def undenied(tools: Iterable[str], said: str) -> list[str]:
    return [verb for verb in verbs_of(tools) if not re.search(f"{DENIES}(?:{verb})", said, re.IGNORECASE)]
