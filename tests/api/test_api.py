"""The public Python API."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import touchstone_lang as ts
from tests.execute.specs import asked, right, sums
from tests.harbor.stock import heed_ctrl_c
from tests.support.server import ModelServer, Response

GATE = "gate good {\ncandidate = m\nrequire pass_rate >= 90%\n}"


@pytest.fixture
def server():
    with ModelServer(right) as running:
        yield running


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, timeout=120)


def test_it_gives_what_the_commands_give(workspace, server):
    server.reply = lambda body: "no" if asked(body).startswith("2 ") else right(body)
    sums(workspace, server.url, 4, extra=GATE)
    spec = ts.load(workspace.root)
    assert (len(spec.cases), spec.candidates, spec.gates, server.requests) == (4, ["m"], ["good"], [])
    seen = []
    results = spec.run(on_trial=seen.append)
    assert sorted(seen) == sorted(results.trials)
    assert (results.exit_code, results.candidates["m"].pass_rate, results.gates["good"].verdict) == (1, 0.75, "fail")
    assert json.loads(json.dumps(results.to_dict())) == workspace.touchstone("show", "--json").json
    assert ts.load_results(workspace.spec, run=results.id[-4:]).to_dict() == results.to_dict()
    assert [detail.attempt["output"] for detail in results.details(failed=True)] == ["no"]
    assert "Gate good: FAIL" in str(results)
    results.report(workspace.root / "api.md")
    workspace.touchstone("report", "-o", "command.md")
    assert (workspace.root / "api.md").read_text() == (workspace.root / "command.md").read_text()
    assert len(spec.compile(workspace.root / "dataset").tasks) == 4
    assert workspace.touchstone("compile", "-o", "dataset", "--json").json["written"] == 0


def test_require_passes_only_a_gate_that_passed(workspace, server):
    sums(workspace, server.url, 4, extra=GATE)
    spec = ts.load(workspace.spec)
    spec.run().require()
    with pytest.raises(ts.GateFailed, match="SKIPPED"):
        spec.run(only=spec.cases[0]).require()
    with pytest.raises(ts.UserError, match="no gate `god`"):
        spec.run().require("god")
    sums(workspace, server.url, 4)
    with pytest.raises(ts.UserError, match="no gate"):
        ts.load(workspace.spec).run().require()


def test_params_are_python_values(workspace, server):
    extra = 'param words = ["x"]\nparam tone = ""\nparam least = 1'
    lines = 'system = "{{ tone }} {{ words[1] }} {{ least }}"\nrequire len(output) > 0'
    sums(workspace, server.url, extra=extra, lines=lines)
    ts.load(workspace.spec, params={"words": ["a", "{{ b }}"], "tone": 'say "hi"', "least": 3}, trials=2).run()
    assert [body["messages"][0]["content"] for body in server.requests] == ['say "hi" {{ b }} 3'] * 2


def test_mistakes_raise_before_any_call(workspace, server):
    sums(workspace, server.url, model="temprature = 0")
    with pytest.raises(ts.SpecError) as caught:
        ts.load(workspace.spec)
    assert "temperature" in caught.value.diagnostics[0].hint
    sums(workspace, server.url)
    with pytest.raises(TypeError, match="did you mean `budget`"):
        ts.load(workspace.spec).run(budgit=1)
    for wrong in ({"budget": float("nan")}, {"budget": 1}, {"via": "docker"}, {"max_calls": 1}, {"only": "nothing"}):
        with pytest.raises(ts.UserError):
            ts.load(workspace.spec).run(**wrong)
    with pytest.raises(ts.UserError, match="trials"):
        ts.load(workspace.spec, trials=0)
    assert server.requests == []


def test_it_runs_inside_a_loop_and_on_threads(workspace, server):
    sums(workspace, server.url, 5)
    spec = ts.load(workspace.spec)

    async def notebook():
        return [spec.run(fresh=True), *await asyncio.gather(spec.run_async(fresh=True), spec.run_async())]

    with ThreadPoolExecutor() as threads:
        everything = [*asyncio.run(notebook()), *threads.map(lambda _: spec.run(fresh=True), range(2))]
    assert [results.candidates["m"].passed for results in everything] == [5] * 5
    assert len({results.id for results in everything}) == 5


def test_cancelling_keeps_what_has_arrived(workspace, server):
    stuck = threading.Event()

    def reply(body):
        if len(server.requests) == 4:
            stuck.set()
            return Response("late", delay=60)
        return right(body)

    server.reply = reply
    sums(workspace, server.url, 10, model="concurrency = 1")
    spec = ts.load(workspace.spec)

    async def application():
        task = asyncio.create_task(spec.run_async())
        assert await asyncio.to_thread(stuck.wait, 30)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(application())
    assert ts.load_results(workspace.spec).status == "interrupted"
    assert (spec.run().calls.cached, len(server.requests)) == (3, 11)


@pytest.mark.parametrize("call", ["go()", "asyncio.new_event_loop().run_until_complete(cell())"])
def test_ctrl_c_reaches_the_caller(workspace, server, call):
    def reply(body):
        process.send_signal(signal.SIGINT)
        return Response("late", delay=60)

    server.reply = reply
    sums(workspace, server.url)
    code = "import asyncio, touchstone_lang as ts\ngo = ts.load().run\nasync def cell(): go()\n"
    code += f"try: {call}\nexcept KeyboardInterrupt: print('stopped')"
    process = subprocess.Popen(
        [sys.executable, "-c", code], cwd=workspace.root, stdout=subprocess.PIPE, preexec_fn=heed_ctrl_c
    )
    assert process.communicate(timeout=30)[0] == b"stopped\n"


def test_runs_leave_nothing_open(workspace, server):
    workspace.write("def ok(text):\n    return True", "checks.py")
    sums(workspace, server.url, lines='require python("checks.py:ok", output)')
    spec = ts.load(workspace.spec)
    spec.run()
    before, handler = len(os.listdir("/dev/fd")), signal.getsignal(signal.SIGVTALRM)  # noqa: PTH208
    kept = [spec.run() for _ in range(3)]
    assert [len(list(results.details())) for results in kept] == [1, 1, 1]
    assert len(os.listdir("/dev/fd")) <= before  # noqa: PTH208
    assert signal.getsignal(signal.SIGVTALRM) == handler


def test_importing_the_package_or_the_plug_in_loads_nothing_else(tmp_path):
    code = "import sys, pytest; before = {*sys.modules}; import touchstone_lang.pytest_plugin; "
    loaded = python(code + "print(*sorted({*sys.modules} - before))", tmp_path).stdout.split()
    assert loaded == ["touchstone_lang", "touchstone_lang.errors", "touchstone_lang.pytest_plugin"]
    assert all(getattr(ts, name).__name__ == name for name in ts.__all__)


def test_each_spec_runs_with_the_keys_of_its_own_folder(workspace, server, monkeypatch):
    monkeypatch.chdir(workspace.root)
    specs = {}
    for name in "ab":
        own = type(workspace)(workspace.root / name)
        own.write(f"PROJECT_KEY=key-of-project-{name}\n", ".env")
        sums(own, server.url, model='api_key = env("PROJECT_KEY")')
        specs[name] = ts.load(name)

    def start_the_other(_):
        with pytest.raises(ts.UserError, match="cannot run at once"):
            specs["b"].run()

    specs["a"].run(on_trial=start_the_other)
    specs["b"].run()
    assert [each["authorization"] for each in server.headers] == ["Bearer key-of-project-a", "Bearer key-of-project-b"]


def test_a_spec_is_loaded_again_when_one_of_its_files_has_changed(workspace, server):
    workspace.write("def check(text):\n    return True", "checks.py")
    sums(workspace, server.url, 2, lines='require python("checks.py:check", output)')
    spec = ts.load(workspace.spec)
    assert len(spec.run().trials) == 2
    sums(workspace, server.url, 3, lines='require python("checks.py:check", output)')
    assert len(spec.run().trials) == len(spec.cases) == 3
    workspace.write("def renamed(text):\n    return True", "checks.py")
    with pytest.raises(ts.SpecError, match="check"):
        spec.run()


def test_a_refusal_by_a_server_that_was_sent_no_key_says_so(workspace, server):
    server.reply = lambda body: Response(status=401)
    sums(workspace, server.url, 1)
    with pytest.raises(ts.UserError) as refusal:
        ts.load(workspace.spec).run()
    assert "no key is sent" in refusal.value.hint
