"""One trial as a conversation that a trainer can read."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from touchstone_lang.grading.chat import Message, to_messages, to_steps
from touchstone_lang.grading.trace import Attempt, Step, own_calls, own_steps
from touchstone_lang.scrub import REDACTED, scrub_value
from touchstone_lang.train.reasons import LeftOut
from touchstone_lang.train.sources import Posed


class Example(NamedTuple):
    """It holds no secret and no copied context."""

    prompt: list[Message]
    completion: list[Message]  # from the model's first turn to its last
    tools: list[dict[str, Any]]
    attempt: Attempt
    copied_steps: int
    scrubbed: bool

    def sft_row(self) -> dict[str, Any]:
        # Turns that the case put in the model's mouth are context. A weight of 0 keeps them out of the loss.
        context = [{**message, "weight": 0} if message["role"] == "assistant" else message for message in self.prompt]
        return {"messages": context + self.completion, **self.tools_column()}

    def tools_column(self) -> dict[str, Any]:
        return {"tools": self.tools} if self.tools else {}

    @property
    def plain(self) -> bool:
        """Whether every message is only a role and text, and every turn of the model's is its own."""
        return (
            not self.tools
            and all(len(message) == 2 for message in self.prompt + self.completion)
            and all(message["role"] != "assistant" for message in self.prompt)
        )


def to_example(posed: Posed, attempt: Attempt | None, reasoning: bool, secrets: Sequence[str]) -> Example | LeftOut:
    if attempt is None:
        return LeftOut.NO_TRACE
    if not is_text(posed.case.messages):
        return LeftOut.NOT_TEXT
    answer: Step = {"source": "agent", "text": attempt["output"]}
    recorded = attempt.get("steps", [answer])
    steps = own_steps(recorded)
    if any("unparsed" in call for call in own_calls(steps)):
        return LeftOut.MALFORMED_CALL
    raw: Attempt = {
        **attempt,
        "steps": steps,
        "opening": _without_events(attempt["opening"]) if "opening" in attempt else posed.case.messages,
        "tools": attempt.get("tools", []),
    }
    clean: Attempt = scrub_value(raw, secrets)
    written = _written(raw)
    # A model's own key is hidden as its reply arrives, so the stored answer has been changed already.
    if _written(clean) != written or (REDACTED in str(written) and REDACTED not in str(raw["opening"])):
        return LeftOut.SECRET
    given = to_steps(clean["opening"])
    # A system step in mid-conversation is the harness noting an event, which the model was not sent.
    taken = [step for step in clean["steps"] if step["source"] != "system"]
    prompt = _for_templates(to_messages(_numbered(given, 0)))
    completion = _for_templates(to_messages(_numbered(taken, len(own_calls(given))), reasoning=reasoning))
    while completion and completion[0]["role"] != "assistant":
        prompt.append(completion.pop(0))
    while completion and not _is_answer(completion[-1]):
        completion.pop()
    if not completion or not any(message["content"] for message in prompt):
        return LeftOut.NO_TRACE
    return Example(prompt, completion, clean["tools"], clean, len(recorded) - len(steps), clean != raw)


def _written(attempt: Attempt) -> list[object]:
    """All that the model wrote, which is what it would be taught."""
    own = (step for step in attempt["steps"] if step["source"] == "agent")
    return [[step["text"], step.get("reasoning"), [call["args"] for call in step.get("calls", ())]] for step in own]


def is_text(messages: Sequence[Message]) -> bool:
    contents = (message.get("content") for message in messages)
    return all(part.get("type") == "text" for content in contents if isinstance(content, list) for part in content)


def _is_answer(message: Message) -> bool:
    return message["role"] == "assistant" and bool(message["content"].strip() or message.get("tool_calls"))


def _without_events(opening: list[Message]) -> list[Message]:
    system = list(takewhile(lambda message: message["role"] == "system", opening))
    return system + [message for message in opening if message["role"] != "system"]


def _numbered(steps: list[Step], count: int) -> list[Step]:
    """Providers' call ids are random and can repeat. These are neither, and have the nine characters Mistral wants."""
    numbered = []
    for step in steps:
        calls = step.get("calls", [])
        renamed = step.copy()
        renamed["calls"] = [{**call, "id": f"call{number:05}"} for number, call in enumerate(calls, count + 1)]
        numbered.append(renamed)
        count += len(calls)
    return numbered


def _for_templates(messages: list[Message]) -> list[Message]:
    """Chat templates fail on null content, and many on two turns of the model's in a row."""
    fitted: list[Message] = []
    for message in messages:
        message["content"] = message["content"] or ""
        if fitted and fitted[-1]["role"] == message["role"] == "assistant":
            earlier = fitted.pop()
            for key in ("content", "reasoning_content"):
                if earlier.get(key):
                    message[key] = "\n\n".join(filter(None, (earlier[key], message.get(key))))
        fitted.append(message)
    return fitted
