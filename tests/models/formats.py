"""Requests, replies and comparisons for the routes that speak a provider's own format."""

import re
from copy import deepcopy

from tests.models.asking import FORMAT, PICTURE, SCHEMA, TOOLS, question, using
from tests.support.server import Response
from touchstone_lang.grading.judging.prompt import prompts_for
from touchstone_lang.grading.judging.question import YES_NO, Material
from touchstone_lang.models.connection import Connection
from touchstone_lang.models.exchange import Request
from touchstone_lang.models.through_litellm import ThroughLiteLLM

OPENING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Rain in Köln?"}]


def claude_says(*content, stop="end_turn", **usage):
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    usage = {"input_tokens": 10, "output_tokens": 5, **usage}
    return Response(body={**message, "content": content, "stop_reason": stop, "usage": usage})


def gemini_says(*parts, stop="STOP", **usage):
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": stop}
    counts = {"promptTokenCount": 10, "candidatesTokenCount": 5, "thoughtsTokenCount": 20, "totalTokenCount": 35}
    return Response(body={"candidates": [candidate], "usageMetadata": counts | usage})


def camel(value):
    """Gemini takes a field's name in either spelling."""
    if isinstance(value, dict):
        return {re.sub(r"_(.)", lambda found: found[1].upper(), name): camel(part) for name, part in value.items()}
    return [camel(part) for part in value] if isinstance(value, list) else value


def judging(**more):
    asked = {"rubric": "Kind?", "criteria": {}, "form": "yes_no", "verdicts": YES_NO, "against": None, **more}
    prompt = prompts_for(asked, Material(OPENING, "Dry.", {}))[0]
    return Request(prompt.messages, response_format=prompt.response_format)


def call(number, arguments='{"city": "Oslo"}'):
    return {"id": f"call_{number}", "type": "function", "function": {"name": "weather", "arguments": arguments}}


def result(number, content="dry"):
    return {"role": "tool", "tool_call_id": f"call_{number}", "content": content}


def calling(*calls, **more):
    return {"role": "assistant", "content": None, "tool_calls": list(calls), **more}


def user(content):
    return {"role": "user", "content": content}


def later(*messages, tools=TOOLS):
    return Request([*OPENING, *messages], tools)


def offering(parameters, **more):
    return later(tools=[{"type": "function", "function": {"name": "weather", "parameters": parameters, **more}}])


JUDGING = [judging(), judging(form="scale", verdicts={"1": 0, "2": 1}, criteria={"tone of voice": "Kind?"})]
# What runs, conversations and judges ask, which must all go direct.
USUAL = [
    question(" Hello \n"),
    question(PICTURE),
    *JUDGING,
    later(),
    later({"role": "assistant", "content": "No.", "refusal": None}, user("Sure?"), tools=None),
    later(calling(call(1)), result(1)),
    later(calling(call(1, "{}")), result(1, "")),
    later(calling(call(1), call(2), content="Looking."), result(1, '{"mm": 0}'), result(2, "[1]"), user(PICTURE)),
    later(calling(call(1)), result(1, '{"$ref": "a"}'), calling(call(2)), result(2, "{half")),
    offering(SCHEMA | {"$schema": "http://json-schema.org/draft-07/schema#", "title": "T"}, strict=True),
]
# What LiteLLM mends, or refuses.
UNUSUAL = [
    question(" "),
    question([{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]),
    question([{"type": "file", "file": {"file_id": "f"}}]),
    question([7]),
    Request([{"role": "assistant", "content": "Hello."}, user("Hi")]),
    Request([user("Hi") | {"name": "ann"}]),
    Request(OPENING[:1]),
    later({"role": "assistant", "content": "It is"}),
    later({"role": "assistant", "content": ""}, user("Well?")),
    later({"role": "assistant", "content": "a"}, {"role": "assistant", "content": "b"}, user("Well?")),
    later({"role": "system", "content": "Be kind."}, user("Well?")),
    later(calling(call(1), call(2)), result(1)),
    later(calling(call(1), call(2)), result(2), result(1)),
    later(calling(call(1)), user("Well?")),
    later(calling(call(1)), user("Well?"), result(1)),
    later(calling(call(1)), result(1, PICTURE)),
    later(result(1)),
    later(tools=[{"type": "web_search_20250305", "name": "web_search"}]),
    offering({"anyOf": [SCHEMA]}),
]
UNFIT_FOR_OPENAI = [
    offering({"type": "object", "properties": {"a": {"type": "string", "pattern": r"^\p{L}+$"}}}),
    offering(SCHEMA | {"anyOf": [{"required": ["city"]}, {"required": []}]}),
]
OPEN_FORMAT = question(response_format=FORMAT)


def body_of(request):
    return {name: deepcopy(value) for name, value in request._asdict().items() if value}


def goes_direct(model, request):
    return any(route.direct(body_of(request)) for route in Connection(model)._routes)


def sent_both_ways(server, calls, headers):
    """For each model and request, what we send and what LiteLLM does: the path, these headers and the body."""

    def sent():
        return server.paths[-1], [server.headers[-1].get(name) for name in headers], server.requests[-1]

    async def send(clients):
        pairs, transports = [], []
        for model, request in calls:
            await clients.ask(model, request)
            assert "aiohttp" in server.headers[-1]["user-agent"]
            ours, litellm = sent(), ThroughLiteLLM(model, None, model.headers, {}, 30)
            await litellm.chat(body_of(request))
            pairs.append((ours, sent()))
            transports.append(litellm)
        for each in transports:
            await each.close()
        return pairs

    return using(send)
