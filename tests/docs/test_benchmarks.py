"""Each benchmark command in the manual, at a tiny size. Together they take a minute or two, so they run only where
TOUCHSTONE_TEST_BENCHMARKS is set, as it is in CI."""

import gzip
import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from tests.support.containers import asked_for
from tests.support.needs import ROOT, program
from tests.support.pages import PAGES
from tests.survey.logs import conversation, extension, lookup

# A peer's placeholder, the variable that names it, and what the figures then call it.
PEERS = {
    "PROMPTFOO": ("TOUCHSTONE_TEST_PROMPTFOO", "promptfoo"),
    "PEER_PYTHON": ("TOUCHSTONE_TEST_PEER_PYTHON", "Inspect"),
    "PROGRAM": ("TOUCHSTONE_TEST_REWARDKIT", "rewardkit"),
}
ISOLATED = [program("unshare"), program("ip")]
# By a piece of its command: the end of what a benchmark prints, where N is a number, and what it needs.
BENCHMARKS = {
    "capture": ("of which N are whole", []),
    "compare.py": ("200 ms a call, wall s | N | N (N×) |", ISOLATED),
    "conversations": ("| Bytes stored for each |\n|---|---|\n| N | N |", ISOLATED),
    "deciding": ("against a pinned file | N | N | 1/N |", []),
    "editing": ("with no pause: median N ms", []),
    "gate_errors": ("| no_worse | 10% | N% | N% | N% |", []),
    "providers": ("through LiteLLM | Touchstone | N | N | N |", ISOLATED),
    "refusals": ("| last | N | N |", []),
    "review": ("| undo, the rest, 98,000 trials | N | N |", []),
    "sandboxes --rewardkit": ("one verifier, cpu: N s ours", []),
    "sandboxes containers": ("N s on Podman", [asked_for, program("podman"), program("runc"), program("bwrap")]),
    "sandboxes overhead": ("cpu: N s bare, N s under touchstone run", [program("bwrap")]),
    "scale": ("slow Python grader | compile | N | N | N | N× |", []),
    "survey": ("| CPU seconds |\n|---|---|---|\n| N | N | N |", []),
    "survey_checks": ("| recorded_user | second half | 2 of 2 |", []),
    "training": ("a Harbor job, with RL tasks | N → N | N → N |", []),
}


def quoted_commands():
    for page in PAGES:
        for block, span in re.findall(r"^```\w*\n(.*?)^```|`([^`]+)`", page.read_text(), re.DOTALL | re.MULTILINE):
            for code in (*block.splitlines(), " ".join(span.split())):
                yield from re.findall(r"\bpython3? .*benchmark.*", code)


COMMANDS = sorted(set(quoted_commands()))


def commands_with(piece):
    return [command for command in COMMANDS if re.search(rf"[./]{re.escape(piece)}( |$)", command)]


def write_logs(path):
    """Two tasks, each done twice and given up once."""
    with gzip.open(path, "wt") as file:
        for task in (1001, 1002):
            done = extension(task)
            given_up = conversation(done["messages"][1]["content"], lookup(task), ("say", "I cannot."))
            for trial, (log, reward) in enumerate([(done, 1), (done, 1), (given_up, 0)]):
                print(
                    json.dumps({"messages": log["messages"], "task": task, "trial": trial, "reward": reward}), file=file
                )
    return path


def test_the_manual_quotes_these_benchmarks_and_no_others():
    assert [piece for piece in BENCHMARKS if not commands_with(piece)] == []
    assert sorted(command for piece in BENCHMARKS for command in commands_with(piece)) == COMMANDS


@pytest.mark.skipif(not os.environ.get("TOUCHSTONE_TEST_BENCHMARKS"), reason="set TOUCHSTONE_TEST_BENCHMARKS=1")
@pytest.mark.parametrize(
    ("command", "figures"),
    [
        pytest.param(command, figures, marks=needs, id=command)
        for piece, (figures, needs) in BENCHMARKS.items()
        for command in commands_with(piece)
    ],
)
def test_a_benchmark_runs_and_prints_its_figures(command, figures, tmp_path):
    line, peers = [sys.executable], []
    for word in shlex.split(command)[1:]:
        if word not in PEERS:
            line.append(write_logs(tmp_path / word) if word.endswith(".jsonl.gz") else word)
        elif found := os.environ.get(PEERS[word][0]):
            line.append(found)
            peers.append(PEERS[word][1])
        else:
            line.pop()  # the placeholder's option
    variables = os.environ | {"TOUCHSTONE_BENCHMARK_TINY": "1"}
    done = subprocess.run(line, cwd=ROOT, env=variables, capture_output=True, text=True, timeout=900)
    print(done.stdout, done.stderr)  # shown if the test fails
    assert done.returncode == 0
    assert re.search(re.escape(figures).replace("N", r"\d[\d.]*"), done.stdout)
    assert [peer for peer in peers if peer not in done.stdout] == []
