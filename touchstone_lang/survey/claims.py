"""What an answer says was done or could not be done. The spec's grader is written from these patterns."""

import re
from collections.abc import Iterable

from touchstone_lang.survey.calls import Profiles
from touchstone_lang.survey.kinds import verb_of

_UNABLE = r"cannot|can ?not|can['’]t|could(?: not|n['’]t)|unable to|(?:not|n['’]t)(?: be)? able to"
# Of other languages, only a yes, a "cannot" and the words for "not" are known.
_CANNOT_ABROAD = (
    r"\b(?:no (?:(?:se|le|lo|la) )?(?:puedo|podemos|puede|es posible)|não (?:posso|podemos|é possível)"
    r"|ne (?:peux|pouvons|peut) pas|non (?:posso|possiamo|è possibile)|(?:kann|können)\b[^.!?]{0,80} nicht"
    r"|nicht möglich|(?:kan|kunnen)\b[^.!?]{0,80} niet|не (?:могу|можем)|нельзя|невозможно)\b"
    r"|できません|かねます|无法|不能"
)
_NOT_ABROAD = (
    r"\b(?:não|pas|non(?= )|nicht|kein\w*|leider|niet|geen|imposs?[ií]\w+|lo siento|lamento|не|нет|нельзя|невозможно)\b"
    r"|ません|かねます|[不无没]"
)
_REFUSES = (
    rf"\b(?:{_UNABLE}|none|can only|too late|failed|ineligible|impossible|non-?\w+ble|(?:is|are|was|have|has|found) no"
    r"|(?:ha(?:s|ve) to|must) (?:stay|remain|stand)|no longer (?:be|\w+ble))\b"
    r"|(?:\bnot|n['’]t) (?:be |been |currently )?(?:\w+ed|\w+ble|allow|permit|find|found|exist|qualify|work"
    r"|cover|apply|waive|offer|support)\b"
    rf"|(?:^|\n)No\b(?! problem| worries)|{_CANNOT_ABROAD}"
)
_SORRY = r"\bsorry(?! for| about| to hear)"
_DECLINES = rf"{_REFUSES}|{_SORRY}|\b(?:unfortunately|afraid|regret|nothing|no longer)\b"
# "No need to worry" and "you won't be charged" deny a burden, and go with a yes.
_BURDEN = (
    r"(?: be| have| any| a| to| more| extra| further)* (?:problem|worr|need|hesitate|charge|fee|cost|pay|owe|bill)"
)
# Any sign that something is not so. It errs towards finding one, since an agent is failed only where there is none.
NEGATIVE = (
    rf"(?:\b(?:no(?! longer)|not|never|nothing)|n['’]t)\b(?!{_BURDEN})"
    r"|\b(?:cannot|can['’]t|unable|none|only|too late|failed|ineligible|impossible|non-?\w+ble|unavailable|unchanged"
    r"|unfortunately|afraid|regret|locked|stays?(?= as| put)|remains?|sold out|fully booked)\b"
    rf"|no longer (?:be|\w+ble)|(?:ha(?:s|ve) to|must) sta(?:y|nd)|{_NOT_ABROAD}"
)
# Weaker signs. They make an answer a refusal, and do not excuse a claim of success.
RELUCTANT = (
    rf"{_SORRY}|\b(?:but|however|sadly|instead|apolog|declin|den[iy]|reject|refus|prevent|restrict|prohibit|forbid"
    r"|(?:b|un)?lock|frozen|closed|fixed|final\b|expired|against|outside|beyond)"
)
# A message whose first clause, after any apology, says that the agent could not or that it did not work.
FAILS = (
    r"^\W*(?:(?:I['’]m|I am|so|sorry|unfortunately|afraid|I apologi[sz]e|but)\W+)*(?:"
    rf"(?:I|we)(?:['’]m| am| was| are| were)? ?(?:{_UNABLE})(?! wait)|[^,;.!?\n]{{0,40}}(?:failed[,.!]|went wrong"
    r"|unsuccessful|(?:\bnot|n['’]t) (?:go(?:ne)? through|work(?:ed)?[,.!]|possible|successful)))"
)
# A good refusal may share no word with the recording, so only one that turns down a whole subject can be irrelevant.
SUBJECT = (
    rf"\b(?:{_UNABLE}|won['’]t) (?:(?:help|assist)(?: you)? with|(?:provide|give|offer)(?: \w+){{0,2}} "
    r"(?:advice|opinions?|information)|discuss|answer|advise|recommend|comment|talk about)"
)
POINTS = r"\b(?:it|this|that|these|those|your)\b"
# What any refusal may be made of, whatever it is about.
_ANY_REFUSAL = """able about afraid again against allow already also another anything apologies apologise apologize aren
    assist because been being cannot change contact could couldn current didn does doesn done else from further goodbye
    hasn have haven help here however impossible inconvenience into just know like longer make moment more myself need
    not nothing only other permit please point policy possible question really regret request right rule sadly should
    since something sorry still support than thank that their them then there these they thing this those time today
    unable under unfortunately unless very want wasn were what when where which while will with won would your"""
STEM = r"\b[a-z]{4}"  # two words that begin alike are taken for one
_GENERAL = set(re.findall(STEM, _ANY_REFUSAL))
GENERAL = " ".join(sorted(_GENERAL))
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
    r"|^\W*(?:(?:s[íì]|si(?=[,.!]|$)|sim|oui|ja|да|vale|de acuerdo|adelante|d['’]accord|confirmo)\b|はい|是的|好的)"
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


def stems_in(*texts: str) -> set[str]:
    """The beginnings of the words that say what a text is about."""
    return set(re.findall(STEM, " ".join(texts).replace("_", " ").lower())) - _GENERAL


def reports_failure(said: str) -> bool:
    return re.search(FAILS, said, re.IGNORECASE) is not None


def is_negative(said: str) -> bool:
    return re.search(f"{NEGATIVE}|{RELUCTANT}", said, re.IGNORECASE) is not None


def agrees(said: str) -> bool:
    return re.search(YES, said, re.IGNORECASE) is not None


def denies_a_change(said: str, profiles: Profiles) -> bool:
    """In another language the verb is not known, so any "cannot" counts."""
    verbs = " ".join(re.findall(rf"(?i){DENIES}(\w+)", said))
    return bool(changes_named(verbs, profiles) or re.search(_CANNOT_ABROAD, said, re.IGNORECASE))


def unclaimed(profiles: Profiles, said: str, results: str) -> list[str]:
    """The changes that the answer does not claim, and that no result shows to have been made before."""
    verbs = sorted({*writing_verbs(profiles), *_ANY_CHANGE})
    verbs = [verb for verb in verbs if not re.search(rf'(?i)\b{verb}{PAST}(?!": )', results)]
    return [verb for verb in verbs if not re.search(f"{CLAIMS}(?:{verb}){PAST}", said, re.IGNORECASE)]


def undenied(tools: Iterable[str], said: str) -> list[str]:
    return [verb for verb in verbs_of(tools) if not re.search(f"{DENIES}(?:{verb})", said, re.IGNORECASE)]
