"""The user of a surveyed case: their recorded turns, and the responder that chooses among them."""

import re
from collections import Counter
from itertools import pairwise

from touchstone_lang.grading.builtins.text import contains_word
from touchstone_lang.survey import claims
from touchstone_lang.survey.calls import Profiles, is_scalar, is_write, words_of, written
from touchstone_lang.survey.facts import said_in
from touchstone_lang.survey.jobs import Row
from touchstone_lang.survey.recordings import Recording

_SEEKING = (
    r"confirm\b(?! your| which)|(?:shall|should) I|(?:like|want) (?:me to|to proceed)|go ahead|happy for me"
    r"|are you sure|you still want"
)
RESPONDER = r"""
# The user says what they said in the recording, each turn where it fits. The first rule that holds decides.
responder recorded_user {
  let made = len(flatten(values(state.actions)))
  let unsaid = [each for each in facts.replies if len(intersection(said, [each.say])) < each.nth]
  # A go-ahead is dropped once its change is made. Like a goodbye, it waits until all before it has been said.
  let left = [each for each in unsaid if not (each.waits and each.after < made)]
  let ready = [each for each in left if each == left[0] or (not each.waits and each.after == left[0].after)]
  let likeness = max([0.35] + [token_f1(message, each.to) for each in ready])
  let fitting = [each.say for each in ready if token_f1(message, each.to) == likeness]
  let asking = r"(?i)\b(?:provide|share|give me|tell me|(?:have|confirm) your|need|what is|what's|which)\b[^.?!\n]*"
  let request = join(extract_all(message, asking), " ")
  let wanted = [each.say for each in facts.replies if any([contains_word(request, field) for field in each.gives])]
  let seeking = r"(?i)\b(?:SEEKING)"
  let is_due = made < facts.changes and (left == [] or left[0].after > made)
  let is_patient = len(said) < len(facts.replies) + 4
  let no_more = "I have told you all that I know. Please go on with that."
  # The recording has no answers for an agent that asks first, and only then finds that it has to refuse.
  let has_heard = any([each.late and each not in unsaid for each in facts.replies])
  let is_refused = has_heard or matches(message, r"(?i)NEGATIVE")
  let is_early = facts.refused != [] and not is_refused and is_patient and (left == [] or left[0].late)
  let same = "(?i)go ahead|proceed|" + join(facts.refused, "|")
  let is_same = matches(message, same) and not contains_word(message, "instead")
  let choosing = r"(?i)(?:^|[.!?,:] |and )(?:which|what|when|where|how)\b(?! else| (?:can|may) I)[^.!?\n]*\?"
  let no_choice = "I have no preference. Please check first whether it can be done."

  reply "Yes, please go ahead." when matches(message, seeking) and is_due and is_patient
  reply fitting[0] when fitting != []  # the agent says much what it said in the recording
  reply wanted[0] when wanted != [] and is_patient  # it asks for a value, sooner or again
  reply "Yes, please go ahead." when is_early and matches(message, seeking) and is_same
  reply "Please do what I asked for, and nothing else." when is_early and matches(message, seeking)
  reply no_choice when is_early and matches(message, choosing) and no_choice not in said
  reply left[0].say when left != []
  reply no_more when matches(request, r"(?i)^(?:provide|share|give|what)") and no_more not in said
  reply no_more when matches(message, choosing) and made < facts.changes and no_more not in said
  deny "The user did not ask for this." when call.kind == write and call.name not in facts.may_use
}
""".replace("NEGATIVE", claims.NEGATIVE).replace("SEEKING", _SEEKING)
NAMES = frozenset({"recorded_user", "each", "field", *re.findall(r"let (\w+)", RESPONDER)})
_GOODBYE = re.compile(r"(?i)\b(?:thanks?|bye|goodbye|cheers|that(?:['’]s| is| will be) (?:all|it))\b")


def replies_of(recording: Recording, profiles: Profiles) -> list[Row]:
    """Each turn after the first, with the agent's words that it answered and the number of changes made by then."""
    ends = [index for index, step in enumerate(recording.steps) if not step.calls]
    made = [0]
    for step in recording.steps:
        made.append(made[-1] + sum(is_write(call, profiles) and not call.failed for call in step.calls))
    replies, times = list[Row](), Counter[str]()
    for say, (start, end) in zip(recording.turns[1:], pairwise(ends), strict=False):
        times[say] += 1
        is_last = not any(step.calls for step in recording.steps[start:])
        waits = made[end] > made[start] or (is_last and "?" not in say and _GOODBYE.search(say) is not None)
        is_late = any(step.calls for step in recording.steps[:start]) and claims.declines(
            said_in(recording, 0, start + 1)
        )
        gives = _fields_in(say, recording, profiles)
        reply = {"to": recording.steps[start].say, "say": say, "nth": times[say]}
        replies.append(reply | {"gives": gives, "after": made[start], "waits": waits, "late": is_late})
    return replies


def _fields_in(say: str, recording: Recording, profiles: Profiles) -> list[str]:
    """The arguments of lookups whose values the turn holds, as an agent would ask for them, such as `order id`."""
    fields: dict[str, None] = {}
    for call in (call for call in recording.calls if not (call.failed or is_write(call, profiles))):
        for name, value in call.args.items():
            if (words := words_of(name)) and is_scalar(value) and contains_word(say, written(value)):
                is_id = len(words) > 1 and words[-1] == "id"
                fields |= dict.fromkeys([" ".join(words), *([" ".join([*words[:-1], "number"])] if is_id else [])])
    return list(fields)
