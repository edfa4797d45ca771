"""What an answer says was done or could not be done, in English. The spec's grader is written from these patterns."""

import re
from collections.abc import Iterable

from touchstone_lang.survey.calls import Profiles
from touchstone_lang.survey.profiles import verb_of

_UNABLE = r"cannot|can ?not|can['’]t|could(?: not|n['’]t)|unable to|(?:not|n['’]t)(?: be)? able to"
_REFUSES = (
    rf"\b(?:{_UNABLE}|none|can only|too late|failed|ineligible|impossible|non-?\w+ble|(?:is|are|was|have|has|found) no"
    r"|(?:ha(?:s|ve) to|must) (?:stay|remain|stand)|no longer (?:be|\w+ble))\b"
    r"|(?:\bnot|n['’]t) (?:be |been |currently )?(?:\w+ed|\w+ble|allow|permit|find|found|exist|qualify|work"
    r"|cover|apply|waive|offer|support)\b"
    r"|(?:^|\n)No\b(?! problem| worries)"
)
_DECLINES = rf"{_REFUSES}|\b(?:sorry(?! for| about| to hear)|unfortunately|afraid|regret|nothing|no longer)\b"
# Any sign that something is not so. It errs towards finding one, since an agent is failed only where there is none.
NEGATIVE = (
    r"\b(?:no(?! problem| worries| longer)|not|cannot|unable|never|none|nothing|only|too late|failed"
    r"|ineligible|impossible|non-?\w+ble|unavailable|unchanged|unfortunately|afraid|regret|locked|stays?(?= as| put)"
    r"|remains?|sold out|fully booked)\b"
    r"|n['’]t\b(?! worry| hesitate)|no longer (?:be|\w+ble)|(?:ha(?:s|ve) to|must) sta(?:y|nd)"
)
# Followed by a choice of verbs. It could also describe a record, so it is a claim only where nothing is negative.
SETTLES = (
    r"\b(?:sorted|all (?:set|done)|taken care of|(?:gone|went) through|dealt with|good to go"
    r"|(?:that|it)(?:['’]s| is) (?:now )?done|consider it)\b"
    r"|(?:['’]s|['’]re|\b(?:is|are|was)) (?:now |all )*(?:re-?)?"
)
# "Sure, my id is A17" gives what was asked for, and is no go-ahead.
YES = (
    r"^\W*(?:yes|yeah|yep|sure|ok|okay|of course|absolutely|please do)\b"
    r"(?!\W+(?:(?:my|the) [\w -]{0,20}(?:id|number|code|name|mail|reference) is|it(?:['’]s| is) \S*[\d@]))"
    r"|\b(?:go ahead|proceed|do it|I confirm)\b"
)
# Each is followed by a choice of verbs. A sentence that denies or supposes is no claim.
CLAIMS = (
    r"(?:^|[.!?\n])\s*(?:all )?done[,.!]|(?:\b(?:I|we)(?:['’]ve| have| just| now| successfully| gone ahead and)* "
    r"|(?:^|[.!?\n])(?![^.!?\n]*(?:n['’]t|\b(?:no(?! problem)|not|nothing|cannot|if|once|when|after|already)\b))"
    r"(?: *|[^.!?\n]*\b(?:been|now|successfully) ))"
)
PAST = r"\w?e?d\b"
DENIES = rf"\b(?:{_UNABLE}) (?:be )?"
_ANY_CHANGE = ("change", "complete", "process", "update")


def verbs_of(tools: Iterable[str]) -> list[str]:
    """Without a last `y`, which the past tense drops."""
    return sorted({re.sub(r"(?<=[^aeiou])y$", "", verb) for tool in tools if (verb := verb_of(tool))})


def writing_verbs(profiles: Profiles) -> list[str]:
    return verbs_of(tool for tool, each in profiles.items() if each.writes)


def changes_named(text: str, profiles: Profiles) -> list[str]:
    return [verb for verb in (*writing_verbs(profiles), "change", "modif") if re.search(rf"(?i)\b{verb}", text)]


def declines(said: str) -> bool:
    return re.search(_DECLINES, said, re.IGNORECASE) is not None


def is_negative(said: str) -> bool:
    return re.search(f"{NEGATIVE}|sorry", said, re.IGNORECASE) is not None


def agrees(said: str) -> bool:
    return re.search(YES, said, re.IGNORECASE) is not None


def denies_a_change(said: str, profiles: Profiles) -> bool:
    return bool(changes_named(" ".join(re.findall(rf"(?i){DENIES}(\w+)", said)), profiles))


def unclaimed(profiles: Profiles, said: str, results: str) -> list[str]:
    """The changes that the answer does not claim, and that no result shows to have been made before."""
    verbs = sorted({*writing_verbs(profiles), *_ANY_CHANGE})
    verbs = [verb for verb in verbs if not re.search(rf'(?i)\b{verb}{PAST}(?!": )', results)]
    return [verb for verb in verbs if not re.search(f"{CLAIMS}(?:{verb}){PAST}", said, re.IGNORECASE)]


def undenied(tools: Iterable[str], said: str) -> list[str]:
    return [verb for verb in verbs_of(tools) if not re.search(f"{DENIES}(?:{verb})", said, re.IGNORECASE)]
