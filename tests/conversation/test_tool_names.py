"""An MCP server may name and describe its tools in ways that providers refuse."""

import asyncio
import re

from tests.models.asking import in_turn, question, served_by, using
from tests.support.server import ModelServer, Response
from touchstone_lang.harnesses.loop import converse
from touchstone_lang.harnesses.toolbox import LiveTool


def as_strict_as_openai(*replies):
    following = in_turn(*replies)

    def reply(body):
        offered = [tool["function"] for tool in body["tools"]]
        made = [call["function"] for message in body["messages"] for call in message.get("tool_calls", ())]
        if not all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", each["name"]) for each in offered + made):
            return Response("Invalid 'function.name': string does not match pattern", status=400)
        if not all("properties" in each["parameters"] for each in offered):
            return Response("Invalid schema for function: object schema missing properties", status=400)
        response = following(body)
        return response([each["name"] for each in offered]) if callable(response) else response

    return reply


def play(names, parameters, first):
    tools = [LiveTool(name, "", parameters, lambda args, name=name: asyncio.sleep(0, name)) for name in names]
    with ModelServer(as_strict_as_openai(first, "Done.")) as server:
        model = served_by(server)
        return using(lambda clients: converse(lambda request: clients.ask(model, request), question().messages, tools))


def call_each(names):
    return Response(tool_calls=[(name, {}) for name in names])


def test_a_tool_is_offered_by_a_name_that_providers_take_and_traced_by_its_own():
    names = ["files.read", "files_read", "files/read", "x" * 100, "x" * 101]
    attempt = play(names, {"type": "object", "properties": {}}, call_each)
    assert [(call["name"], call["result"]) for call in attempt["steps"][0]["calls"]] == [(name, name) for name in names]
    assert [tool["function"]["name"] for tool in attempt["tools"]] == names


def test_a_tool_without_parameters_is_offered_with_none():
    assert play(["now"], {"type": "object"}, call_each)["output"] == "Done."


def test_a_made_up_name_fails_the_call_and_not_the_conversation():
    attempt = play(["a.b"], {"type": "object", "properties": {}}, call_each(["multi_tool_use.parallel", ""]))
    assert attempt["output"] == "Done."
    assert all(call["failed"] and call["result"].endswith("are: a_b") for call in attempt["steps"][0]["calls"])
