"""What a workspace goes through on its way to grading must not change a score, in process or under Harbor."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.agents.specs import case, model, outcomes, quoted, ran, shell
from tests.harbor.stock import harbor
from tests.support.needs import program
from touchstone_lang.harbor.environment import Sandbox
from touchstone_lang.harbor.file_sets import read_sets
from touchstone_lang.plan.environment import FileSet
from touchstone_lang.sandbox.python import interpreter

pytestmark = [program("bwrap"), pytest.mark.filterwarnings("ignore:Task.checksum:DeprecationWarning")]
ORACLE = 'harness reference { agent = "oracle" }\n'


def holds(command):
    return f"require workspace.run({quoted(command)}).ok"


def test_links_modes_and_variables_are_the_same_for_both(workspace):
    setup = "mkdir -p tools/bin && ln -s /bin/cat tools/bin/show && ln -s $PWD/plain.sh tools/first"
    spec = f'environment box {{\nfiles = {{ "plain.sh": "" }}\nsetup = {quoted(setup)}\n'
    spec += f"env = {{ TEXT: {quoted('${HOME}')} }}\n}}\n"
    spec += shell("links", "mkdir -p 'a b/c' && echo made > real && ln -s $PWD/real 'a b/c/link'")
    lines = [holds("tools/bin/show 'a b/c/link' tools/first | grep made"), holds("test ! -x plain.sh")]
    lines += [holds("""test "$TEXT" = '${HOME}'"""), 'require workspace.changed() == ["a b/c/link", "real"]']
    workspace.write(spec + case("environment = box", *lines))
    for arguments in ((), ("--via", "harbor")):
        (trial,) = ran(workspace, None, *arguments).values()
        assert trial["grade"]["outcome"] == "passed", (arguments, trial["grade"])


def test_a_verifier_s_commands_can_write_in_tmp_when_python_lies_there_and_cannot_change_it(workspace, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as prefix:
        Path(prefix, "bin").mkdir()
        Path(prefix, "lib").symlink_to(Path(sys.base_prefix, "lib"))
        monkeypatch.setattr(sys, "_base_executable", shutil.copy(interpreter(), f"{prefix}/bin/python3"))
        monkeypatch.setattr(sys, "base_prefix", prefix)
        monkeypatch.setenv("LD_LIBRARY_PATH", f"{prefix}/lib")
        barred = f"! mv {prefix} /tmp/moved && ! mv {prefix}/lib {prefix}/old && ! touch {prefix}/lib/a"
        spec = shell("ours", "echo done") + case(holds(f"touch /tmp/report.xml && {barred}"))
        (trial,) = ran(workspace, spec, "--via", "harbor").values()
    assert trial["grade"]["outcome"] == "passed", trial["grade"]


def test_a_workspace_that_harbor_fails_to_copy_is_an_error(workspace, monkeypatch):
    download = Sandbox.download_dir

    async def breaking(self, source_dir, target_dir):
        if source_dir == "/app":
            raise ConnectionResetError
        await download(self, source_dir, target_dir)

    monkeypatch.setattr(Sandbox, "download_dir", breaking)
    spec = ORACLE + shell("ours", "touch a") + "environment box {\n}\n"
    spec += case("environment = box", 'solution = "touch a"', 'require workspace.exists("a")')
    trials = ran(workspace, spec, "--via", "harbor")
    assert outcomes(trials) == {"reference": "error", "ours": "error"}
    assert all("/app did not come back" in trial["grade"]["reason"] for trial in trials.values())


def test_an_agent_s_work_is_kept_when_the_verifier_s_environment_does_not_start(workspace, monkeypatch):
    start = Sandbox.start

    async def breaking(self, force_build):
        if "__verifier" in self.session_id:
            raise RuntimeError("no room")
        await start(self, force_build)

    monkeypatch.setattr(Sandbox, "start", breaking)
    spec = ORACLE + "environment box {\n}\n" + case("environment = box", 'solution = "touch a"', holds("test -f a"))
    assert outcomes(ran(workspace, spec)) == {"reference": "passed"}


def test_a_job_far_from_its_dataset_pairs_with_a_run_and_holds_no_secret(workspace, server, monkeypatch):
    monkeypatch.setenv("OF_AGENT", "planted-for-the-agent")
    spec = model(server) + shell("ours", "env > notes; grep -q Fix", 'env = { MINE: env("OF_AGENT") }')
    lines = "environment = box", 'require "MINE=" in workspace.read("notes")'
    ran(workspace, spec + "environment box {\n}\n" + case(*lines) + case(*lines, name="crash", prompt="Crash."))
    assert workspace.touchstone("compile", "spec.tstone", "-o", "out").code == 0
    (job,) = workspace.root.glob("out/job.model.*")
    harbor("run", "-c", job, "-o", "../jobs", "--job-name", "j", "-y", "-q", cwd=job.parent, check=True)
    shutil.rmtree(job.parent)
    compared = json.dumps(workspace.touchstone("compare", "latest", "jobs/j", "--json").json)
    assert "main-fix" not in compared and "main-crash" not in compared and '"added": []' in compared
    assert "graded differently" not in compared
    workspace.write(workspace.spec.read_text().replace('"MINE="', '"MINE"'))
    workspace.run()
    for sides in (("latest", "jobs/j"), ("jobs/j", "latest")):
        assert "graded differently" in workspace.touchstone("compare", *sides).out
    files = [file for file in workspace.root.glob("jobs/**/*") if file.is_file()]
    assert any(file.name == "notes" for file in files) and not any(b"planted" in file.read_bytes() for file in files)


@program("git")
def test_a_commit_s_links_become_copies(workspace):
    workspace.write("text", "repo/src/pkg/a.py")
    for name, target in {
        "pkg": "src/pkg",
        "again": "pkg",
        "src/up": "..",
        "src/pkg/own": "../pkg",
        "out": "/etc",
    }.items():
        (workspace.root / "repo" / name).symlink_to(target)
    line = (
        "git init -q && git add . && git -c user.name=T -c user.email=t@example.com commit -qm A && git rev-parse HEAD"
    )
    commit = subprocess.check_output(line, shell=True, cwd=workspace.root / "repo", text=True).strip()
    files = read_sets([FileSet(git="./repo", commit=commit)], workspace.root)
    assert files == dict.fromkeys(["src/pkg/a.py", "pkg/a.py", "again/a.py"], b"text")


def test_docker_without_compose_stops_the_run_before_any_call(workspace, server, monkeypatch):
    workspace.write('#!/bin/sh\n[ "$1" = info ]\n', "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(workspace.root))
    spec = model(server) + 'environment box { image = "a" }\n'
    workspace.write(spec + case("environment = box", 'require output == ""'))
    result = workspace.run()
    assert (result.code, server.requests) == (2, []) and "Compose plug-in" in result.out + result.err
