"""A disk that is really full, and a folder that really cannot be written."""

import json
import random
import shlex
import subprocess
import sys

import pytest

from tests.execute.specs import right, sums
from tests.sturdiness.moments import moments
from tests.support.needs import program
from tests.support.server import ModelServer
from tests.support.workspace import COMMAND

pytestmark = program("unshare")

RUN_AND_DIE = """
import os, pathlib, touchstone_lang
from touchstone_lang.store.database import Database
held_open = Database(pathlib.Path())
touchstone_lang.load().run()
os._exit(0)
"""


def in_a_namespace(workspace, script, *flags):
    """`t NAME ARGUMENTS` runs touchstone, and keeps its output and exit code under NAME."""
    flags = flags or ("--map-root-user", "--mount")
    if subprocess.run(["unshare", *flags, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no user namespaces")
    (logs := workspace.root.with_name(f"{workspace.root.name}-logs")).mkdir()
    prelude = f'set -e; L={shlex.quote(str(logs))}; t() {{ n=$1; shift; c=0; {shlex.quote(COMMAND)} "$@" '
    prelude += '>"$L/$n.out" 2>"$L/$n.err" || c=$?; echo $c >"$L/$n.code"; }\n'
    subprocess.run(["unshare", *flags, "sh", "-c", prelude + script], cwd=workspace.root, check=True, timeout=120)
    texts = {path.name: path.read_text() for path in logs.iterdir()}
    assert not any("Traceback" in text for text in texts.values()), texts
    return texts


@moments(1)
def test_a_disk_that_fills_during_a_run_loses_no_answer(workspace, seed):
    kilobytes = random.Random(seed).randrange(1000, 3000)
    (workspace.root / ".touchstone").mkdir()
    with ModelServer(lambda body: "x " * 10_000 + right(body)) as server:
        sums(workspace, server.url, 150, model="concurrency = 8")
        script = f"""mount -t tmpfs -o size={kilobytes}k none .touchstone
            t full run; t shown show --json
            mount -o remount,size=64m .touchstone; t again run --json"""
        logs = in_a_namespace(workspace, script)
    assert (logs["full.code"], logs["shown.code"], logs["again.code"]) == ("2\n", "0\n", "0\n")
    assert "disk has room" in logs["full.err"]
    shown, again = json.loads(logs["shown.out"]), json.loads(logs["again.out"])
    assert shown["status"] == "stopped"
    assert 0 < shown["calls"]["made"] == shown["candidates"][0]["passed"] == again["calls"]["cached"]
    assert (again["candidates"][0]["passed"], len(server.requests)) == (150, 150)


def test_on_a_full_disk_nothing_is_paid_for_or_half_written_and_the_store_can_be_read(workspace):
    with ModelServer(right) as server:
        sums(workspace, server.url, 10)
        script = """mkdir disk; mount -t tmpfs -o size=1m none disk; cp spec.tstone rows.jsonl disk; cd disk
            t first run; t earlier report; cp report.html "$L/kept"
            cat /dev/zero > filler 2>/dev/null || true
            t run run --fresh; t show show; t report report; t compile compile -o out; t train train -o data
            cmp report.html "$L/kept"; rm filler; t compiled compile -o out; t trained train -o data; t again run"""
        logs = in_a_namespace(workspace, script)
    codes = {name.removesuffix(".code"): int(text) for name, text in logs.items() if name.endswith(".code")}
    assert {name for name, code in codes.items() if code} == {"run", "report", "compile", "train"}, logs
    assert len(server.requests) == 10
    assert all("No space" in logs[f"{name}.err"] for name in ("report", "compile", "train"))


@pytest.mark.parametrize("how", ["mount", "permissions"])
@pytest.mark.parametrize("has_log", [False, True], ids=["closed", "with a log"])
def test_a_store_that_cannot_be_written_can_be_read(workspace, how, has_log):
    script = 't show show --json; t report report -o "$L/report.md"; t run run --fresh'
    script += "; t test test judged.txt; t doctor doctor"
    with ModelServer(right) as server:
        sums(workspace, server.url, 3)
        judged = 'judge j {\nmodel = m\nrubric = "Right?"\n}\ncase asked {\nprompt = "q"\nrequire j()\n}'
        workspace.write(workspace.spec.read_text() + judged, "judged.txt")
        if has_log:  # as a killed run leaves it
            subprocess.run([sys.executable, "-c", RUN_AND_DIE], cwd=workspace.root, check=True, capture_output=True)
        else:
            workspace.start("run").communicate(timeout=60)
        assert (workspace.root / ".touchstone/store.db-wal").exists() == has_log
        if how == "mount":
            logs = in_a_namespace(workspace, f'mount --bind -o ro "$PWD" "$PWD"; cd "$PWD"; {script}')
        else:
            subprocess.run(["chmod", "-R", "a-w", workspace.root], check=True)
            try:  # as an ordinary user, without root's right to ignore permissions
                logs = in_a_namespace(workspace, script, "--map-user=1000", "--map-group=1000")
            finally:
                subprocess.run(["chmod", "-R", "u+w", workspace.root], check=True)
    assert (logs["show.code"], logs["report.code"], logs["run.code"]) == ("0\n", "0\n", "2\n"), logs
    assert json.loads(logs["show.out"])["candidates"][0]["passed"] == 3
    assert all("folder is writable" in logs[name] for name in ("run.err", "test.err", "doctor.out")), logs
    assert len(server.requests) == 3
