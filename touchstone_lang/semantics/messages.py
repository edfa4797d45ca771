"""Checks what a spec gives as a `prompt` or as `messages`, and reads the images in them."""

from __future__ import annotations

import sys
from base64 import b64encode
from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.values import Value, described
from touchstone_lang.plan.case import Message
from touchstone_lang.semantics import types
from touchstone_lang.semantics.bounds import TEXT
from touchstone_lang.semantics.calls import Place
from touchstone_lang.semantics.signatures import compile_time
from touchstone_lang.spelling import suggest

PROMPT = types.either(TEXT, types.LIST)
MAX_IMAGE_BYTES = 20_000_000
_ROLES = ("system", "developer", "user", "assistant", "tool")
_KEYS = ("role", "content", "name", "tool_calls", "tool_call_id")
_IMAGE_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}


@compile_time
def image(place: Place, path: str) -> dict[str, Value]:
    """A PNG, JPEG, GIF or WebP file, or a URL, as a part of a prompt: `prompt = ["What is this?", image("a.png")]`."""
    is_url = path.startswith(("http://", "https://"))
    url = path if is_url else place.scope.session.open(place.scope.path(path), place.span, _data_url)
    return {"type": "image_url", "image_url": {"url": url}}


def _data_url(path: Path) -> str:
    if path.suffix.lower() not in _IMAGE_TYPES:
        raise UserError(f"{path.name} is not a kind of image that models read", "use a PNG, JPEG, GIF or WebP file")
    if not 0 < path.stat().st_size <= MAX_IMAGE_BYTES:
        raise UserError(f"{path.name} is empty or larger than {MAX_IMAGE_BYTES // 10**6} MB", "save it smaller")
    # Interned, so that the cases which show one image hold one copy of it.
    return sys.intern(f"data:image/{_IMAGE_TYPES[path.suffix.lower()]};base64,{b64encode(path.read_bytes()).decode()}")


def content_of(prompt: Value) -> Value:
    """A message's content: text, or a list of parts in which a string stands for a text part."""
    if not isinstance(prompt, list):
        return prompt
    if not prompt:
        raise Lack("this prompt is an empty list")
    for part in prompt:
        if not isinstance(part, str) and not (isinstance(part, dict) and "type" in part):
            raise Lack(f"a part of a prompt is a string or an `image(...)`, not {described(part)}")
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in prompt]


def checked_messages(messages: list[Message]) -> list[Message]:
    for number, message in enumerate(messages, 1):
        for key in message.keys() - _KEYS:
            raise Lack(f"message {number} has a key `{key}`; {suggest(key, _KEYS, 'keys')}")
        role, content = message.get("role"), message.get("content")
        if role not in _ROLES:
            raise Lack(f"message {number} has the role `{role}`; {suggest(str(role), _ROLES, 'roles')}")
        if not (isinstance(content, str | list) or (content is None and message.get("tool_calls"))):
            raise Lack(f"the `content` of message {number} is not a string or a list of parts")
    if all(message["role"] != "user" for message in messages):
        raise Lack("there is no message from the user")
    return [
        each | {"content": content_of(each["content"])} if isinstance(each.get("content"), list) else each
        for each in messages
    ]
