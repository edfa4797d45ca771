"""A case as the instruction that a Harbor agent reads."""

import json
import re

from touchstone_lang.grading.chat import content_text
from touchstone_lang.harbor.verifier import ANSWER
from touchstone_lang.plan.case import Case, Message

_HAND_IN = f"Write your final answer, and nothing else, to the file {ANSWER}\n"
_WORK = f"Work in {{}}. If you are asked for an answer, write it, and nothing else, to the file {ANSWER}\n"
_CONTINUE = "Here is a conversation. Your answer is the assistant's next message."
_GO_ON = "The user's earlier messages have been dealt with. Act on the last one."


def instruction(case: Case, turn: int = 0, workdir: str | None = None) -> str:
    """The prompt as it was written, then how to hand in the answer. The system prompt belongs to the job.

    An agent starts afresh at each step, so a later turn's instruction has those before it.
    """
    messages = case.messages[case.system is not None :]
    if turn and case.conversation:
        messages = [*messages, *({"role": "user", "content": each} for each in case.conversation.turns[:turn])]
    if len(messages) == 1 and messages[0].get("role") == "user":
        text = content_text(messages[0].get("content"))
    else:
        text = "\n\n".join([_GO_ON if turn else _CONTINUE, *map(_turn, messages)])
    # Harbor drops leading comments and headings that mention a canary, unless a blank line comes first.
    guard = "\n" if "canary" in text.partition("\n")[0].lower() else ""
    return f"{guard}{text}\n\n---\n{_WORK.format(workdir) if workdir else _HAND_IN}"


def _turn(message: Message) -> str:
    parts = [content_text(message.get("content"))]
    parts += [json.dumps(call, ensure_ascii=False) for call in message.get("tool_calls") or ()]
    text = "\n".join(filter(None, parts))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{message.get('role')}:\n{fence}\n{text}\n{fence}"
