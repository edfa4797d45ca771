"""Checks a conversation that a spec gives as `messages`."""

from touchstone_lang.grading.faults import Lack
from touchstone_lang.plan.case import Message
from touchstone_lang.spelling import suggest

_ROLES = ("system", "developer", "user", "assistant", "tool")
_KEYS = ("role", "content", "name", "tool_calls", "tool_call_id")


def checked_messages(messages: list[Message]) -> list[Message]:
    for number, message in enumerate(messages, 1):
        for key in message.keys() - _KEYS:
            raise Lack(f"message {number} has a key `{key}`; {suggest(key, _KEYS, 'keys')}")
        role, content = message.get("role"), message.get("content")
        if role not in _ROLES:
            raise Lack(f"message {number} has the role `{role}`; {suggest(str(role), _ROLES, 'roles')}")
        is_parts = isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)
        if not (isinstance(content, str) or is_parts or (content is None and message.get("tool_calls"))):
            raise Lack(f"the `content` of message {number} is not a string or a list of parts")
    if all(message["role"] != "user" for message in messages):
        raise Lack("there is no message from the user")
    return messages
