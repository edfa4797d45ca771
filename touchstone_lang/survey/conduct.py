"""How a recorded agent dealt with its user: whether it asked first, declined, handed over or told of a change."""

import re
from collections import defaultdict
from collections.abc import Collection

from touchstone_lang.survey import claims
from touchstone_lang.survey.calls import Call, Profiles, is_write, words_of
from touchstone_lang.survey.facts import answer_in, said_in
from touchstone_lang.survey.jobs import Row
from touchstone_lang.survey.recordings import Recording

_SEVERAL = 3
_HAND_OVER = re.compile(
    r"\b(?:escalate|hand ?(?:off|over))\b|\b(?:transfer|forward|connect|route)\b"
    r".*\b(?:humans?|agents?|operator|person|staff|support|representative|supervisor|specialist|call|chat)\b"
)


def writes_of(recording: Recording, profiles: Profiles, optional: Collection[str] = ()) -> list[Call]:
    made = (call for call in recording.calls if is_write(call, profiles) and not call.failed)
    return [call for call in made if call.tool not in optional]


def is_turned_down(recording: Recording, profiles: Profiles) -> bool:
    """The user wanted a change, none was made, and the agent said that it could not."""
    changed = any(not hands_over(call.tool, profiles) for call in writes_of(recording, profiles))
    return not changed and bool(asked_for(recording, profiles)) and claims.declines(answer_in(recording))


def asked_for(recording: Recording, profiles: Profiles) -> list[str]:
    """The verbs of the changes that the user wanted. Where only the agent's conduct shows that, it is `change`."""
    tried = any(is_write(call, profiles) for call in recording.calls)
    is_shown = tried or claims.denies_a_change(answer_in(recording), profiles)
    return claims.changes_named(" ".join(recording.turns), profiles) or ["change"] * is_shown


def always_asked(recordings: list[Recording], profiles: Profiles) -> set[str]:
    """The writing tools that several recordings used, each of them only after the user said yes to a question."""
    agreed = defaultdict[str, list[bool]](list)
    for recording in recordings:
        turns, has_yes, own = iter(recording.turns[1:]), False, dict[str, bool]()
        for step in recording.steps:
            if not step.calls:
                answer, is_question = next(turns, ""), re.search(r"(?i)[?\uff1f]|confirm", step.say) is not None
                has_yes |= is_question and claims.agrees(answer)
            for call in (call for call in step.calls if is_write(call, profiles)):
                own.setdefault(call.tool, has_yes)
        for tool, had_yes in own.items():
            agreed[tool].append(had_yes)
    return {
        tool for tool, each in agreed.items() if len(each) >= _SEVERAL and all(each) and not hands_over(tool, profiles)
    }


def hands_over(tool: str, profiles: Profiles) -> bool:
    return profiles[tool].writes and _HAND_OVER.search(" ".join(words_of(tool))) is not None


def optional_writes(
    recording: Recording, others: list[Recording], profiles: Profiles, has_other_work: bool
) -> set[str]:
    """The writes that a good attempt may make or leave out. None of them shows in a record."""
    used = [{call.tool for call in writes_of(each, profiles)} for each in (recording, *others)]
    optional = {tool for tool in set.union(*used) - set.intersection(*used) if not profiles[tool].table}
    hand_overs = {tool for tool in profiles if hands_over(tool, profiles)}
    hand_overs &= set(recording.offered or hand_overs)
    # Where the agent cannot help, passing the user on is as good as saying so, unless nothing else shows any work.
    if claims.declines(said_in(recording)) and (has_other_work or used[0] - hand_overs or not used[0]):
        optional |= hand_overs
    return optional


def wording(recording: Recording, others: list[Recording], profiles: Profiles, row: Row, optional: set[str]) -> Row:
    """What the answer may say. Words are demanded only where no change or fact shows that it is right."""
    attempts = (recording, *others)
    everything = "\n".join(map(said_in, attempts))

    def confirms(each: Recording) -> bool:
        writes = [n for n, step in enumerate(each.steps) if any(is_write(call, profiles) for call in step.calls)]
        afterwards = said_in(each, max(writes, default=-1) + 1)
        return bool(each.steps[-1].say.strip()) and not claims.reports_failure(afterwards)

    if row["expected"]:
        writers = {call.tool for call in writes_of(recording, profiles, optional)}
        is_own_work = not all(hands_over(tool, profiles) for tool in writers)
        return {
            "must_answer": is_own_work and all(map(confirms, attempts)),
            "must_not_deny": claims.undenied(writers, everything),
        }

    def gives_up(each: Recording) -> bool:
        handed_over = any(call.tool in row["may_hand_over"] and not call.failed for call in each.calls)
        said = answer_in(each) if each is recording else said_in(each)
        return handed_over or (claims.declines(said) and claims.is_negative(said))

    results = " ".join(call.result for call in recording.calls)
    must_decline = not row["must_say"] and all(map(gives_up, attempts))
    # A reason is what the agent took from a record or from its rules, and not from the request.
    reasons = claims.stems_in(answer_in(recording)) & claims.stems_in(results, recording.system)
    reasons -= claims.stems_in(*recording.turns, *profiles)
    unclaimed = claims.unclaimed(profiles, everything, results)
    return {
        "must_decline": must_decline,
        "reasons": sorted(reasons) if must_decline else [],
        "topic": sorted(claims.stems_in(*recording.turns, everything, *profiles)) if must_decline else [],
        "must_not_claim": [verb for verb in unclaimed if verb not in claims.verbs_of(optional)],
    }
