"""Gates as tests, in a real pytest."""

import os
import subprocess
import sys

import pytest

from tests.execute.specs import right, sums
from tests.support.server import ModelServer, Response

PRICED = "price = { input: $0, output: $1_000 }; max_tokens = 5; concurrency = 1"  # $0.005 a call
GOOD = "gate good {\ncandidate = m\nrequire pass_rate >= 90%\n}\n"


@pytest.fixture
def server():
    with ModelServer(right) as running:
        yield running


def run_pytest(workspace, *arguments):
    command = [sys.executable, "-m", "pytest", "-p", "touchstone_lang.pytest_plugin", "-rA", *arguments]
    variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=workspace.root, env=variables, capture_output=True, text=True, timeout=120)


def test_specs_are_left_alone_unless_asked_for_and_collecting_calls_nothing(workspace, server):
    sums(workspace, server.url, extra=GOOD)
    assert run_pytest(workspace).returncode == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "spec.tstone::good" in run_pytest(workspace, "--touchstone", "--collect-only", "-q").stdout
    assert server.requests == []
    assert not (workspace.root / ".touchstone").exists()


def test_each_gate_is_a_test_of_one_run_and_only_a_pass_passes(workspace, server):
    server.reply = lambda body: Response(right(body), usage=None)
    others = "gate slow {\ncandidate = m\nrequire latency.p95 < 0s\n}\n"
    others += "gate cheap {\ncandidate = m\nrequire cost.total < $1\n}"
    sums(workspace, server.url, 4, extra=GOOD + others)
    done = run_pytest(workspace, "spec.tstone")
    assert (done.returncode, len(server.requests)) == (1, 4), done.stdout
    for line in ("PASSED spec.tstone::good", "Gate slow: FAIL", "latency.p95 < 0s", "Gate cheap: INCONCLUSIVE"):
        assert line in done.stdout
    assert "2 failed, 1 passed" in done.stdout and "Traceback" not in done.stdout


def test_nothing_is_spent_without_a_budget_and_specs_share_one(workspace, server):
    sums(workspace, server.url, 4, model=PRICED, extra=GOOD)
    workspace.write(workspace.spec.read_text().replace('id = "m"', 'id = "other"'), "two.tstone")
    done = run_pytest(workspace, "--touchstone")
    assert (done.returncode, server.requests) == (1, [])
    assert "2 failed" in done.stdout and "--touchstone-budget" in done.stdout
    done = run_pytest(workspace, "--touchstone", "--touchstone-budget", "$0.03")
    assert ("1 failed, 1 passed" in done.stdout, len(server.requests)) == (True, 6)


def test_a_mistake_in_a_spec_is_a_collection_error(workspace, server):
    sums(workspace, server.url, model="temprature = 0", extra=GOOD)
    done = run_pytest(workspace, "--touchstone")
    assert done.returncode == pytest.ExitCode.INTERRUPTED
    assert "spec.tstone:4:1" in done.stdout and "did you mean `temperature`?" in done.stdout


def test_a_budget_is_refused_where_each_worker_would_spend_it(workspace):
    done = run_pytest(workspace, "-p", "xdist.plugin", "-n", "2", "--touchstone-budget", "1")
    assert (done.returncode, "-n 0" in done.stderr) == (pytest.ExitCode.USAGE_ERROR, True)
