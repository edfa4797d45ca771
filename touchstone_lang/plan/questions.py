"""What a case asks, for telling whether learning from one case gives away another."""

from typing import Any, NamedTuple

from touchstone_lang.plan.base import digest
from touchstone_lang.plan.case import Case, Message
from touchstone_lang.plan.plan import Plan, Variation


class Questions(NamedTuple):
    """As hashes. A case gives away every case whose `whole` is its own `whole` or one of its `parts`.

    Sharing a part is not enough, or one greeting or one "Summarise this." would join every case to every other.
    """

    whole: str
    parts: frozenset[str]  # its opening question alone, and the conversation up to each earlier turn


def questions(plan: Plan, variation: Variation, case: Case) -> Questions:
    """Tools, limits, spacing and letter case change how a thing is asked, and not what."""
    talk = case.conversation
    said = [_plain(message) for message in case.messages]
    opening = len(said)
    setting: list[Any] = [variation.environments[case.environment].given()] if case.environment else []
    if talk:
        said += (_plain({"role": "user", "content": turn}) for turn in talk.turns)
        own = [talk.responder and plan.responders[talk.responder].identity, talk.state, talk.facts]
        setting += own if any(own) else ()
    whole = digest([said, setting])
    if len(said) == 1 and not setting:
        return Questions(whole, frozenset())
    earlier = (digest([said[:end], setting]) for end in range(opening, len(said)))
    return Questions(whole, frozenset([digest([said[opening - 1 : opening], []]), *earlier]))


def _plain(message: Message) -> Message:
    content = message.get("content")
    text = " ".join(content.casefold().split()) if isinstance(content, str) else content
    return dict(sorted({**message, "content": text}.items()))
