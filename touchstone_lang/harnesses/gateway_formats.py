"""The three APIs that the gateway speaks, whichever provider has the model. A stream carries the reply in one piece."""

import json
from collections.abc import Callable, Iterator
from secrets import token_hex
from typing import Any, NamedTuple

from touchstone_lang.models.exchange import Reply, Request
from touchstone_lang.plan.case import Message
from touchstone_lang.results.messages import chat_messages, chat_tools

Json = dict[str, Any]


class Format(NamedTuple):
    request: Callable[[Json], Request]  # raises ValueError
    response: Callable[[Reply, str], Json]  # the second is the model's name
    events: Callable[[Json], Iterator[Json]]  # that response as a stream


def message_of(reply: Reply) -> Message:
    return reply.get("message") or {"role": "assistant", "content": reply["text"]}


def _listed(body: Json, key: str) -> list[Json]:
    items = body.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ValueError(f"`{key}` is not a list of objects")
    return items


def _translated(system: Any, items: list[Json], body: Json, response_format: Json | None = None) -> Request:
    """Only text survives translation, so anything else is refused where it would otherwise be lost."""
    parts = (part for item in items if isinstance(item.get("content"), list) for part in item["content"])
    if any(isinstance(part, dict) and part.get("type") in _NOT_TEXT for part in parts):
        raise ValueError("the gateway passes on images and files only in chat completions; set `direct = true`")
    tools = chat_tools(_listed(body, "tools"))
    if any(tool.get("type") != "function" for tool in tools):
        raise ValueError("the gateway has none of a provider's own tools; set `direct = true`")
    opening = [{"role": "system", "content": system}] if system else []
    return Request([dict(each) for each in chat_messages(opening + items)], tools or None, response_format)


_NOT_TEXT = ("image", "document", "input_image", "input_file", "input_audio")


def _chat_request(body: Json) -> Request:
    messages = _listed(body, "messages")
    if not messages or not all("role" in message for message in messages):
        raise ValueError("`messages` is not a list of messages")
    return Request(messages, _listed(body, "tools") or None, body.get("response_format"))


def _chat_response(reply: Reply, model: str) -> Json:
    reasons = {"token_limit": "length", "blocked": "content_filter"}
    finish = reasons.get(reply["stop"], "tool_calls" if reply.get("calls") else "stop")
    whole: Json = {"id": f"chatcmpl-{token_hex(8)}", "object": "chat.completion", "created": 0, "model": model}
    if "input_tokens" in reply and "output_tokens" in reply:
        read, written = reply["input_tokens"], reply["output_tokens"]
        whole["usage"] = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return whole | {"choices": [{"index": 0, "finish_reason": finish, "message": message_of(reply)}]}


def _chat_events(whole: Json) -> Iterator[Json]:
    (choice,) = whole["choices"]
    delta = choice.pop("message")
    if calls := delta.get("tool_calls"):
        delta = delta | {"tool_calls": [call | {"index": index} for index, call in enumerate(calls)]}
    yield whole | {"object": "chat.completion.chunk", "choices": [choice | {"delta": delta}]}


def _messages_request(body: Json) -> Request:
    return _translated(body.get("system"), _listed(body, "messages"), body)


def _messages_response(reply: Reply, model: str) -> Json:
    content: list[Json] = [{"type": "text", "text": reply["text"]}] if reply["text"] else []
    for call in reply.get("calls", ()):
        try:
            arguments = json.loads(call["arguments"])
        except ValueError:
            arguments = {}
        content.append({"type": "tool_use", "id": call["id"], "name": call["name"], "input": arguments})
    reasons = {"token_limit": "max_tokens", "blocked": "refusal"}
    return {
        "id": f"msg_{token_hex(8)}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": reasons.get(reply["stop"], "tool_use" if reply.get("calls") else "end_turn"),
        "usage": _usage(reply),
    }


def _usage(reply: Reply) -> Json:
    """These two APIs cannot say that a count is unknown. The trial's own figures do not come from here."""
    return {"input_tokens": reply.get("input_tokens", 0), "output_tokens": reply.get("output_tokens", 0)}


def _messages_events(whole: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start, delta = (
                block | {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]}
    yield {"type": "message_stop"}


def _responses_request(body: Json) -> Request:
    if body.get("previous_response_id") or body.get("conversation"):
        raise ValueError("the gateway keeps no conversation; send the whole `input`, or set `direct = true`")
    given = body.get("input")
    items = [{"role": "user", "content": given}] if isinstance(given, str) else _listed(body, "input")
    shape = dict(dict(body.get("text") or {}).get("format") or {})
    kind = shape.pop("type", "text")
    wish = None if kind == "text" else {"type": kind, **({kind: shape} if shape else {})}
    return _translated(body.get("instructions"), items, body, wish)


def _responses_response(reply: Reply, model: str) -> Json:
    said: Json = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": reply["text"], "annotations": []}],
    }
    output: list[Json] = [said] if reply["text"] else []
    for call in reply.get("calls", ()):
        output.append(
            {"type": "function_call", "call_id": call["id"], "name": call["name"], "arguments": call["arguments"]}
        )
    cut = {"token_limit": "max_output_tokens", "blocked": "content_filter"}.get(reply["stop"])
    return {
        "id": f"resp_{token_hex(8)}",
        "object": "response",
        "created_at": 0,
        "model": model,
        "status": "incomplete" if cut else "completed",
        "incomplete_details": cut and {"reason": cut},
        "output": [item | {"id": f"item_{token_hex(8)}", "status": "completed"} for item in output],
        "usage": _usage(reply) | {"total_tokens": sum(_usage(reply).values())},
    }


def _responses_events(whole: Json) -> Iterator[Json]:
    yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": []}}
    for index, item in enumerate(whole["output"]):
        where, is_text = {"output_index": index, "item_id": item["id"]}, item["type"] == "message"
        empty = item | {"content": []} if is_text else item | {"arguments": ""}
        yield {"type": "response.output_item.added", "output_index": index, "item": empty}
        if is_text:
            (part,), where = item["content"], where | {"content_index": 0}
            yield {"type": "response.content_part.added", "part": part | {"text": ""}, **where}
            yield {"type": "response.output_text.delta", "delta": part["text"], "logprobs": [], **where}
        else:
            yield {"type": "response.function_call_arguments.delta", "delta": item["arguments"], **where}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{whole['status']}", "response": whole}


def stream_text(events: Iterator[Json]) -> str:
    """Chat completions name no event and end with a marker; the other two name each, and have none."""
    listed = list(events)
    if "type" not in listed[0]:
        return "".join(f"data: {json.dumps(event)}\n\n" for event in listed) + "data: [DONE]\n\n"
    numbered = (event | {"sequence_number": number} for number, event in enumerate(listed))
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in numbered)


FORMATS = {
    "/v1/chat/completions": Format(_chat_request, _chat_response, _chat_events),
    "/v1/messages": Format(_messages_request, _messages_response, _messages_events),
    "/v1/responses": Format(_responses_request, _responses_response, _responses_events),
}
