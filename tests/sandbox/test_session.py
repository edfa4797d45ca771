import asyncio
import os
import re
import shutil
import socket
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path

import pytest

from tests.support.needs import ROOT, program
from touchstone_lang.errors import UserError
from touchstone_lang.sandbox.layout import Layout
from touchstone_lang.sandbox.python import interpreter
from touchstone_lang.sandbox.session import SandboxLost, Session, check_sandbox

pytestmark = program("bwrap")


@pytest.fixture
def session():
    session = Session()
    asyncio.run(session.start())
    yield session
    asyncio.run(session.close())


def run(session, command, **options):
    return asyncio.run(session.run(command, **options))


def once(layout, command, **options):
    async def main():
        async with Session(layout) as session:
            return await session.run(command, **options)

    return asyncio.run(main())


def processes_named(mark):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] if path.read_bytes().startswith(mark.encode()) else []
        except OSError:
            continue
    return found


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_streams_exit_code_folder_and_variables(session):
    done = run(session, 'cat; echo "$PWD $A" >/dev/stderr; exit 3', stdin="é\n" * 100_000, env={"A": "$(b)"})
    assert (done.exit_code, done.stdout, done.stderr, done.ok) == (3, "é\n" * 100_000, "/app $(b)\n", False)
    assert run(session, ["pwd"], cwd="/tmp").stdout == "/tmp\n"
    assert run(session, "kill -9 $$").exit_code == 137


def test_a_command_that_cannot_start_says_why(session):
    done = run(session, ["true"], cwd="/absent")
    assert done.exit_code == 127 and "/absent" in done.stderr
    assert run(session, ["no-such-program"]).exit_code == 127


def test_python_is_this_python(session):
    done = run(session, ["python3", "-c", "import json, re, sqlite3, sys; print(sys.version)"])
    assert done.stdout.strip() == sys.version


def test_the_hosts_variables_home_and_project_are_absent(monkeypatch, tmp_path):
    monkeypatch.setenv("SOME_API_KEY", "a-long-dummy-value")
    (tmp_path / "notes.txt").write_text("private")
    assert "dummy" not in once(Layout(), "env; cat /proc/*/environ").stdout
    for path in (tmp_path / "notes.txt", ROOT / "pyproject.toml", "/etc/shadow", "/etc/ssh"):
        assert not once(Layout(), ["test", "-e", str(path)]).ok
    shown = set(once(Layout(), ["ls", "-A", str(Path.home())]).stdout.split())
    assert shown <= {interpreter().parts[len(Path.home().parts)]}


def test_a_project_inside_a_system_folder_is_hidden():
    folder = next(path for path in sorted(Path("/usr/share").iterdir()) if path.is_dir() and any(path.iterdir()))
    assert once(Layout(), ["ls", "-A", str(folder)]).stdout
    assert once(Layout(hidden=(folder,)), ["ls", "-A", str(folder)]).stdout == ""


def test_what_the_host_lends_is_read_only(tmp_path):
    (tmp_path / "a").write_text("kept")
    done = once(Layout(read_only={"/data": tmp_path}), "cat /data/a; echo changed >/data/a; test -w /usr/bin")
    assert (done.stdout, done.ok, (tmp_path / "a").read_text()) == ("kept", False, "kept")


def test_packages_are_lent_on_request():
    command = ["python3", "-c", "import tomli_w"]
    assert once(Layout(packages=True), command).ok


@pytest.mark.parametrize("network", [False, True])
def test_no_network_unless_asked(network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()!r})"
        assert once(Layout(network=network), ["python3", "-c", connect]).ok is network


def test_a_timeout_keeps_the_output_and_ends_the_group(session):
    mark = uuid.uuid4().hex
    run(session, "echo early > seen")
    done = run(session, f"cat seen; (exec -a {mark} sleep 600) & sleep 600", timeout=1)
    assert (done.timed_out, done.exit_code, done.stdout) == (True, 124, "early\n")
    eventually(lambda: not processes_named(mark))
    assert run(session, "true").ok


def test_a_flood_keeps_both_ends(session):
    done = run(session, "echo first; head -c 20000000 /dev/zero; echo last", output_limit=1000)
    assert done.truncated and len(done.stdout) < 1100
    assert done.stdout.startswith("first\n") and done.stdout.endswith("last\n")


def test_storage_and_memory_are_limited():
    assert "No space left" in once(Layout(storage=1 << 20), "head -c 2000000 /dev/zero >big").stderr
    assert "MemoryError" in once(Layout(memory=64 << 20), ["python3", "-c", "bytearray(1 << 28)"]).stderr


def test_background_processes_last_until_the_session_ends(session):
    mark = uuid.uuid4().hex
    assert run(session, f"setsid bash -c 'exec -a {mark} sleep 600' &").ok
    eventually(lambda: processes_named(mark))
    asyncio.run(session.close())
    assert not processes_named(mark)
    with pytest.raises(SandboxLost):
        run(session, "true")


def test_a_background_process_can_go_on_printing(session):
    assert run(session, "mkfifo go done; (read <go; head -c 1000000 /dev/zero; echo $? >done) &").ok
    assert run(session, "echo >go; cat done", timeout=60).stdout == "0\n"


def test_a_command_cannot_end_or_inspect_the_process_that_reports_on_it(session):
    assert not run(session, "kill -9 1; kill -INT 1; kill -STOP 1; : </proc/1/mem").ok
    assert run(session, "ls /proc/self/fd", timeout=60).stdout.split() == ["0", "1", "2", "3"]


@program("tmux")
def test_tmux_survives_between_commands(session):
    assert run(session, "tmux new-session -d -s work").ok
    assert run(session, "tmux send-keys -t work 'echo hi >typed; tmux wait-for -S done' Enter").ok
    assert run(session, "tmux wait-for done; cat typed", timeout=60).stdout == "hi\n"


def test_everything_dies_with_a_killed_parent():
    mark = uuid.uuid4().hex
    script = f"""
        import asyncio
        from touchstone_lang.sandbox.session import Session
        async def main():
            async with Session() as session:
                await session.run("exec -a {mark} sleep 600")
        asyncio.run(main())
    """
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(script)], cwd=ROOT) as parent:
        try:
            eventually(lambda: processes_named(mark))
        finally:
            parent.kill()
    eventually(lambda: not processes_named(mark))


def test_works_for_a_user_who_is_not_root(tmp_path):
    """Root starts the test as `nobody`, with Python in that user's home folder."""
    script = """
        import asyncio, os, pathlib
        from touchstone_lang.sandbox.session import Session
        async def main():
            async with Session() as session:
                session.files.write("/app/in.py", b"print(6 * 7)")
                await session.run("mkdir out locked; python3 in.py >out/answer; chmod 0 locked")
                session.files.get_folder("/app", pathlib.Path("copy"))
        asyncio.run(main())
        print(os.getuid() != 0, pathlib.Path("copy/out/answer").read_text())
    """
    line = [sys.executable, "-c", textwrap.dedent(script)]
    if os.getuid() == 0:
        prefix, home = Path(sys.base_prefix).resolve(), "/home/nobody"
        line = [shutil.which("bwrap"), "--cap-add", "ALL", "--dev-bind", "/", "/", "--tmpfs", "/home"]
        line += ["--perms", "777", "--dir", home, "--chdir", home, "--setenv", "HOME", home]
        line += ["--ro-bind", str(ROOT / "touchstone_lang"), f"{home}/touchstone_lang"]
        if prefix.is_relative_to(Path.home()):
            line += ["--tmpfs", str(Path.home()), "--perms", "755", "--dir", str(prefix)]
            line += ["--ro-bind", str(prefix), str(prefix), "--setenv", "HOME", str(Path.home())]
        line += ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all"]
        line += [str(interpreter()), "-c", textwrap.dedent(script)]
    done = subprocess.run(
        line, cwd=tmp_path, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": str(ROOT)}
    )
    assert done.stdout.split() == ["True", "42"], done.stderr


def test_a_missing_bubblewrap_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError) as raised:
        asyncio.run(check_sandbox())
    assert "install bubblewrap" in raised.value.hint


def test_user_namespaces_that_are_off_get_a_remedy():
    script = """
        import asyncio
        from touchstone_lang.sandbox.session import check_sandbox
        try:
            asyncio.run(check_sandbox())
        except Exception as error:
            print(error.hint)
    """
    line = ["bwrap", "--unshare-user", "--disable-userns", "--dev-bind", "/", "/", sys.executable, "-c"]
    done = subprocess.run([*line, textwrap.dedent(script)], cwd=ROOT, capture_output=True, text=True)
    assert "user.max_user_namespaces" in done.stdout, done.stderr


def test_it_needs_nothing_that_a_portable_python_lacks(monkeypatch):
    for name in ("memfd_create", "pidfd_open"):
        monkeypatch.delattr(os, name, raising=False)

    async def echo():
        async with Session() as session:
            return await session.run("cat", stdin="here")

    assert asyncio.run(echo()).stdout == "here"


def test_private_folders_are_out_of_reach_of_other_commands_which_share_all_else():
    async def check():
        async with Session(Layout(private=("/logs/verifier",))) as session:
            started = await session.run("echo 0 > /logs/verifier/a; touch b; sleep 9 & echo $!", private=True)
            reach = f"echo 1 > /proc/{started.stdout.strip()}/root/logs/verifier/a"
            for refused in ("cat /logs/verifier/a", reach, "mv /logs /old", "rmdir /logs/verifier", "ls /proc/1/root/"):
                assert not (await session.run(refused)).ok, refused
            assert (await session.run(f"echo 1 > /logs/verifier/a; ls b && kill -0 {started.stdout}")).ok
            assert session.private_files.read("/logs/verifier/a") == b"0\n"
            held = await session.run("cat /proc/self/status /proc/1/task/*/status | grep CapPrm | sort -u")
            assert {int(line.split()[1], 16) for line in held.stdout.splitlines()} == {0, 1 << 35}
            assert "0" * 16 in (await session.run("grep CapPrm /proc/self/status")).stdout

    asyncio.run(check())


def test_a_python_that_needs_ld_library_path_gets_its_library_and_no_other_file(monkeypatch, tmp_path):
    """This Python, with one library under another name of the same length."""
    listed = subprocess.check_output(["ldd", interpreter()], text=True)
    name, file = max(re.findall(r"\t(lib(?:python|m\.)\S+) => (\S+)", listed))
    other = name.replace("lib", "own")
    for folder in ("bin", "modules"):
        (tmp_path / folder).mkdir()
    (tmp_path / "modules" / other).symlink_to(file)
    (tmp_path / "modules/private.so").write_text("")
    moved = tmp_path / "bin/python3"
    moved.write_bytes(interpreter().read_bytes().replace(f"{name}\0".encode(), f"{other}\0".encode()))
    moved.chmod(0o755)
    assert subprocess.run([moved, "-V"], env={}, capture_output=True).returncode == 127
    monkeypatch.setattr(sys, "_base_executable", str(moved))
    monkeypatch.setenv("LD_LIBRARY_PATH", f"/nowhere:{tmp_path}/modules")

    async def inside():
        async with Session(Layout(read_only={f"{tmp_path}/lib": Path(sys.base_prefix, "lib")})) as session:
            return await session.run(f"python3 -c 'print(6 * 7)'; ls $LD_LIBRARY_PATH {tmp_path}/modules/*")

    assert asyncio.run(inside()).stdout.split() == ["42", "/opt/touchstone/lib:", other]


def test_a_setuid_bubblewrap_is_not_given_the_options_that_it_refuses(monkeypatch, tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho --size\n")
    (tmp_path / "bwrap").chmod(0o4700)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not {"--size", "--cap-add"} & set(Layout(private=("/tests",)).command())
