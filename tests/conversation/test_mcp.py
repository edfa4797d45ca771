import json
import socket
import subprocess
import sys
from pathlib import Path

from tests.conversation.agents import call, calls, outcome, reason, script

SERVER = str(Path(__file__).with_name("counter_server.py"))
COMMAND = json.dumps([sys.executable, SERVER])
SECRET = "hunter2-hunter2"


def test_each_trial_gets_its_own_server_with_all_its_tools(stage, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    works = script(call("add", n=2), call("add", n=3), call("add", n=-1), call("add", n="x"), call("token"), "Done.")
    crashes = script(call("add", n=1), call("crash"))
    stage.server.reply = lambda body: (works if body["messages"][0]["content"] == "works" else crashes)(body)
    stage.write(
        f'tool counter {{\nmcp = {COMMAND}\nenv = {{ GIVEN: env("TOKEN") }}\n}}\n'
        'case c for name in ["works", "crashes"] {\nprompt = name\ntools = [counter]\nrequire trace.called("add")\n}'
    )
    first, second = stage.run()
    assert [each["result"] for each in calls(first)[:2]] == ["2", "5"]
    assert [each.get("failed") for each in calls(first)] == [None, None, True, True, None]
    assert "no negatives" in calls(first)[2]["result"]
    assert (calls(first)[4]["result"], calls(first)[4]["kind"]) == ("<TOKEN>", "read")
    assert first["attempt"]["tools"][0]["function"]["description"] == "Add to the total."
    assert [body["messages"][2]["content"] for body in stage.server.requests if len(body["messages"]) == 3] in (
        ["1", "2"],
        ["2", "1"],
    )
    assert outcome(second) == "error" and "out of fuel" in reason(second)


def test_a_dotted_name_is_graded_as_served_and_a_link_keeps_its_address(stage):
    spec = (
        f'tool t {{ mcp = {COMMAND} }}\ncase c {{\nprompt = "Go."\ntools = [t]\nrequire trace.called("total.link")\n}}'
    )
    trial = stage.play(spec, script(call("total_link"), "Done."))
    assert (outcome(trial), calls(trial)[0]["result"]) == ("passed", "[resource_link: counter://total]")


def test_declared_tools_over_http(stage, monkeypatch):
    monkeypatch.setenv("TOKEN", f"Bearer {SECRET}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = subprocess.Popen([sys.executable, SERVER, str(listener.fileno())], pass_fds=[listener.fileno()])
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            served = f'{{\nmcp = "{url}"\nheaders = {{ Authorization: env("TOKEN") }}\n}}\n'
            spec = f"tool add(n: integer) {served}tool token() {served}"
            spec += 'case c {\nprompt = "Go."\ntools = [add, token]\nrequire trace.succeeded(add)\n}'
            trial = stage.play(spec, script(call("add", n=2), call("token"), "Done."))
            assert [each["result"] for each in calls(trial)] == ["2", "Bearer <TOKEN>"]
            assert len(stage.server.requests[0]["tools"]) == 2
            stage.write(spec.replace("token", "tokn"))
            result = stage.workspace.run()
            assert result.code == 2 and "did you mean `token`?" in result.err
        finally:
            server.kill()
            server.wait()


def test_a_server_that_does_not_start_costs_no_call(stage):
    spec = 'tool t { mcp = "./no-such-program" }\ncase c {\nprompt = "Go."\ntools = [t]\nrequire trace.count() > 0\n}'
    trial = stage.play(spec, "Done.")
    assert outcome(trial) == "error" and "did not start" in reason(trial)
    assert stage.server.requests == []


def test_a_served_tool_may_write_unless_it_says_that_it_only_reads(stage):
    spec = f'tool t {{\nmcp = {COMMAND}\nenv = {{ GIVEN: "a" }}\n}}\nresponder r {{ deny when call.kind == write }}\n'
    spec += 'case c {\nprompt = "Go."\ntools = [t]\nresponder = r\nrequire trace.denials == 1\n}'
    trial = stage.play(spec, script(call("add", n=1), call("token"), "Done."))
    assert [each["permission"] for each in calls(trial)] == ["denied", "allowed"]
