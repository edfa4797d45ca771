"""`touchstone compile` and `touchstone run --via harbor`, from a spec."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.harbor.stock import heed_ctrl_c, results, reward
from tests.support.needs import program
from tests.support.server import ModelServer, Response
from touchstone_lang.cli import invoke

pytestmark = pytest.mark.filterwarnings("ignore:Task.checksum:DeprecationWarning")  # Harbor's own use of it
SPEC = """
model local {
  id = "m"
  endpoint = "URL"
  concurrency = 1
  price = { input: $100000, output: $0 }
}
grader thrifty(expected: string) {
  require contains(output, expected)
  require cost < $5
}
case q for name in NAMES {
  id = name
  prompt = name
  solution = "42 because"
  require thrifty("42")
  score contains(output, "because")
  score len(output) < 50
  threshold = 60%
}
"""
REPLIES = {"right": "42 because", "partly": "<think>because</think>42", "wrong": "41", "down": Response(status=400)}


@pytest.fixture
def server():
    with ModelServer(lambda body: REPLIES[body["messages"][-1]["content"]]) as server:
        yield server


def write_spec(folder, url, names=REPLIES):
    (folder / "quiz.tstone").write_text(SPEC.replace("URL", url).replace("NAMES", json.dumps(list(names))))
    return str(folder / "quiz.tstone")


def command(capsys, *arguments):
    code = invoke([*map(str, arguments), "--json"])
    return code, json.loads(capsys.readouterr().out)


def test_compile_reports_what_it_wrote(tmp_path, capsys):
    spec = write_spec(tmp_path, "http://127.0.0.1:1/v1")
    code, document = command(capsys, "compile", spec, "-o", tmp_path / "out")
    assert (code, document["tasks"], document["written"]) == (0, 4, 4)
    oracle = json.loads(next((tmp_path / "out/tasks").glob("*/tests/case.json")).read_text())["oracle"]["tree"]
    assert json.dumps(oracle).count('["contains"]') == 2 and '["cost"]' not in json.dumps(oracle)
    assert invoke(["compile", spec, "-o", str(tmp_path / "out")]) == 0
    assert "0 written" in capsys.readouterr().out
    assert command(capsys, "compile", spec, "-o", tmp_path)[0] == 2


@program("bwrap")
def test_scores_equal_those_in_process_and_nothing_is_paid_for_twice(tmp_path, server, capsys):
    spec = write_spec(tmp_path, server.url)
    code, stopped = command(capsys, "run", spec, "--via", "harbor", "--budget", 1)
    assert (code, stopped["calls"]["made"], stopped["candidates"][0]["passed"]) == (4, 1, 1)

    code, via = command(capsys, "run", spec, "--via", "harbor")
    (figures,) = via["candidates"]
    assert (code, via["calls"]["made"], via["calls"]["cached"]) == (4, 2, 1)
    assert (figures["passed"], figures["failed"], figures["errors"], figures["score"]) == (1, 2, 1, 0.5)
    jobs = [list(map(reward, results(job))) for job in (tmp_path / ".touchstone/harbor/jobs").iterdir()]
    assert [0.5, 1, 0] in jobs

    _, in_process = command(capsys, "run", spec)
    assert (in_process["calls"]["made"], in_process["candidates"]) == (0, via["candidates"])


@program("bwrap")
def test_a_verifier_that_dies_is_an_error_and_the_answer_is_kept(tmp_path, server, capsys):
    spec = Path(write_spec(tmp_path, server.url, ["right"]))
    (tmp_path / "checks.py").write_text("import os\ndef die(text):\n    os._exit(0)\n")
    sound = spec.read_text()
    spec.write_text(sound.replace('thrifty("42")', 'python("checks.py:die", output)'))
    code, document = command(capsys, "run", spec, "--via", "harbor")
    assert (code, document["candidates"][0]["errors"], document["candidates"][0]["score"]) == (4, 1, None)
    spec.write_text(sound)
    assert (command(capsys, "run", spec)[0], len(server.requests)) == (0, 1)


def test_a_missing_sandbox_stops_the_run_before_any_call(tmp_path, server, capsys, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    code, document = command(capsys, "run", write_spec(tmp_path, server.url), "--via", "harbor")
    assert (code, server.requests) == (2, [])
    assert "bubblewrap" in document["error"]


@program("bwrap")
@program("pgrep")
def test_ctrl_c_leaves_no_process_and_keeps_the_answers(tmp_path, server, capsys):
    spec = Path(write_spec(tmp_path, server.url, ["right"]))
    sound = spec.read_text()
    spec.write_text(sound.replace('thrifty("42")', 'workspace.run("sleep 62.5").ok'))

    def sleepers():
        return subprocess.run(["pgrep", "-fx", "sleep 62.5"], capture_output=True).stdout

    line = [Path(sys.executable).with_name("touchstone"), "run", spec, "--via", "harbor"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(line, preexec_fn=heed_ctrl_c, **pipes) as process:
        while not sleepers():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, sleepers()) == (130, b"")
    spec.write_text(sound)
    assert (command(capsys, "run", spec)[0], len(server.requests)) == (0, 1)
