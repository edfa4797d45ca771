import json
import socket
import subprocess
import sys
from pathlib import Path

from tests.conversation import older_server
from tests.conversation.agents import call, calls, outcome, reason, script
from tests.support.server import ModelServer, Response
from touchstone_lang.harnesses import mcp_tools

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
    assert (calls(first)[4]["result"], calls(first)[4]["kind"]) == ("[REDACTED]", "read")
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
            assert [each["result"] for each in calls(trial)] == ["2", "[REDACTED]"]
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


def test_a_short_timeout_does_not_cut_a_start_short_and_the_log_shows_no_secret(stage, monkeypatch):
    monkeypatch.setenv("GIVEN", SECRET)
    command = json.dumps([sys.executable, "-c", "import os, time; time.sleep(0.1); exit('bad ' + os.environ['K'])"])
    spec = f'tool t {{\nmcp = {command}\nenv = {{ K: env("GIVEN") }}\ntimeout = 1ms\n}}\n'
    trial = stage.play(spec + 'case c {\nprompt = "Go."\ntools = [t]\nrequire trace.count() > 0\n}', "Done.")
    assert "bad [REDACTED]" in reason(trial)


def test_a_served_tool_may_write_unless_it_says_that_it_only_reads(stage):
    spec = f'tool t {{\nmcp = {COMMAND}\nenv = {{ GIVEN: "a" }}\n}}\nresponder r {{ deny when call.kind == write }}\n'
    spec += 'case c {\nprompt = "Go."\ntools = [t]\nresponder = r\nrequire trace.denials == 1\n}'
    trial = stage.play(spec, script(call("add", n=1), call("token"), "Done."))
    assert [each["permission"] for each in calls(trial)] == ["denied", "allowed"]


def test_an_older_server_with_pages_of_tools_and_every_kind_of_content(stage, monkeypatch):
    command = json.dumps([sys.executable, older_server.__file__])
    monkeypatch.setenv("DEBUG", "1")  # too short to be a secret, so results keep their 1s
    spec = f'tool t {{\nmcp = {command}\nenv = {{ DEBUG: env("DEBUG") }}\n}}\ncase c {{\nprompt = "Go."\ntools = [t]\n'
    trial = stage.play(
        spec + "require trace.count() == 3\n}", script(*map(call, ["first", "read_file", "last"]), "Done.")
    )
    assert [(each["kind"], each["result"]) for each in calls(trial)] == [
        ("write", "Here.\n[image]\nInside.\n[resource: file:///a.bin]"),
        ("read", '[image]\n{"width":1}'),
        ("write", "Error: needs a city"),
    ]


def test_a_large_result_arrives_and_a_session_whose_end_is_never_confirmed_does_not_hold_the_trial(stage, monkeypatch):
    def serve(request):
        if "id" not in request:
            return Response(status=202, body="")
        event = json.dumps(older_server.reply(request)).replace("AA==", "A" * 2**20)
        headers = {"Mcp-Session-Id": "one", "Content-Type": "text/event-stream"}
        return Response(body=f"data: {event}\n\n", headers=headers)

    ended = []
    monkeypatch.setattr(mcp_tools, "_SECONDS_TO_CLOSE", 0.1)
    with ModelServer(serve) as server:
        stall = lambda handler: ended.append(handler.path) or handler.rfile.read(1)  # noqa: E731
        monkeypatch.setattr(server._http.RequestHandlerClass, "do_DELETE", stall, raising=False)
        spec = (
            f'tool t {{ mcp = "{server.url}" }}\ncase c {{\nprompt = "Go."\ntools = [t]\nrequire output == "Done."\n}}'
        )
        assert outcome(stage.play(spec, script(call("first"), "Done."))) == "passed"
    assert ended


def test_a_server_that_is_started_as_a_module_is_followed_like_one_that_is_a_file(workspace):
    for name in ("server.py", "app/server.py", "app/orders.py"):
        workspace.write("", name)
    for module, files in (("server", {"server.py"}), ("app.server", {"app/server.py", "app/orders.py"})):
        spec = f'tool shop {{ mcp = "python3 -m {module}" }}\n'
        spec += 'case c {\nprompt = "Go."\ntools = [shop]\nrequire output == "x"\n}'
        assert {*workspace.plan(spec).variations[""].tools["shop"].files} == files
