"""A Podman of the tests' own, with one image made from this machine's programs, so that no registry is needed."""

import getpass
import io
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import tarfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from touchstone_lang.sandbox.layout import Layout
from touchstone_lang.sandbox.python import interpreter

asked_for = pytest.mark.skipif(
    not os.environ.get("TOUCHSTONE_TEST_CONTAINERS"), reason="set TOUCHSTONE_TEST_CONTAINERS=1"
)
IMAGE = "localhost/touchstone-base:1"
_PROGRAMS = """bash sh base64 cat chmod chown cp date dirname echo env find grep gzip head id ln ls mkdir mv pwd rm sed
sleep stat tail tar test timeout touch tr true truncate wc yes"""
_LEFT_OUT = {"test", "site-packages", "dist-packages", "idlelib", "tkinter", "ensurepip", "lib2to3", "__pycache__"}
_SETTINGS = """
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
pull_policy = "never"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "HOME/tmp"
[network]
network_config_dir = "HOME/networks"
"""
_STORAGE = """
[storage]
driver = "DRIVER"
graphroot = "HOME/DRIVER"
runroot = "HOME/run-DRIVER"
[storage.options.overlay]
skip_mount_home = "true"
"""


@contextmanager
def podman(home, stop_signal="SIGKILL"):
    """The environment variables that lead to it. `home` must be a short path, as sockets are made in it.

    Harbor's containers ignore SIGTERM, so with that signal, which is most images', each takes ten seconds to stop.
    """
    (home / "containers.conf").write_text(_SETTINGS.replace("HOME", str(home)))
    (home / "registries.conf").write_text("unqualified-search-registries = []\n")
    variables = {
        "CONTAINERS_CONF": str(home / "containers.conf"),
        "CONTAINERS_STORAGE_CONF": str(home / "storage.conf"),
        "CONTAINERS_REGISTRIES_CONF": str(home / "registries.conf"),
        "PODMAN_COMPOSE_PROVIDER": str(Path(sys.executable).with_name("podman-compose")),
        "PODMAN_COMPOSE_WARNING_LOGS": "false",
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    for driver in ("overlay", "vfs"):  # the second works on any disk, but copies the whole image for each layer
        (home / "storage.conf").write_text(_STORAGE.replace("HOME", str(home)).replace("DRIVER", driver))
        if subprocess.run(["podman", "info"], env=os.environ | variables, capture_output=True).returncode == 0:
            break
    engine(variables, "import", "--change", f"STOPSIGNAL={stop_signal}", _root_files(home / "root.tar"), IMAGE)
    try:
        yield variables
    finally:
        engine(variables, "rm", "--all", "--force", "--time", "0")
        engine(variables, "network", "prune", "--force")
        engine(variables, "rmi", "--all", "--force")


def engine(variables, *arguments):
    done = subprocess.run(["podman", *map(str, arguments)], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def _root_files(path):
    library = Path(sysconfig.get_path("stdlib"))
    programs = {f"bin/{name}": Path(shutil.which(name)) for name in _PROGRAMS.split()}
    modules = (library / "lib-dynload").glob("*.so")
    linked = subprocess.run(["ldd", interpreter(), *programs.values(), *modules], capture_output=True, text=True).stdout
    with tarfile.open(path, "w", dereference=True) as archive:
        for name, content in Layout().own_files().items():
            entry = tarfile.TarInfo(name.lstrip("/"))
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        for name, source in programs.items():
            archive.add(source, name)
        for source in sorted({str(interpreter()), *re.findall(r"(/\S+) \(0x", linked)}):
            archive.add(source)
        archive.add(library, filter=lambda entry: None if _is_left_out(Path(entry.name).name) else entry)
        for name, target in (("bin/python3", interpreter()), ("usr/bin/env", "/bin/env"), ("tmp", ""), ("var/tmp", "")):
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname, entry.mode = tarfile.SYMTYPE if target else tarfile.DIRTYPE, str(target), 0o1777
            archive.addfile(entry)
    return path


def _is_left_out(name):
    return name in _LEFT_OUT or name.startswith("config-")


@contextmanager
def served(home, variables):
    """The socket on which that Podman serves its own API and Docker's."""
    path = home / "engine.sock"
    path.unlink(missing_ok=True)
    line = ["podman", "system", "service", "--time", "0", f"unix://{path}"]
    with subprocess.Popen(line, env=os.environ | variables) as service, socket.socket(socket.AF_UNIX) as probe:
        try:
            while probe.connect_ex(str(path)):
                assert service.poll() is None
                time.sleep(0.05)
            probe.close()
            yield path
        finally:
            service.terminate()


@contextmanager
def as_docker(home, variables):
    """The variables that lead Docker's own client and Compose to that Podman, and to no other engine."""
    (home / "docker/cli-plugins").mkdir(parents=True)
    (home / "docker/cli-plugins/docker-compose").symlink_to(shutil.which("docker-compose"))
    with served(home, variables) as path:
        yield {"DOCKER_HOST": f"unix://{path}", "DOCKER_CONTEXT": "", "DOCKER_CONFIG": str(home / "docker")}


@contextmanager
def over_ssh(home, variables):
    """The address of that Podman behind an sshd on loopback, and the variables that its client needs."""
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = f"ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\n"
    (home / "sshd.conf").write_text(settings + "StrictModes no\nPidFile none\nPasswordAuthentication no\n")
    (home / ".ssh").mkdir(exist_ok=True)
    (home / ".ssh/known_hosts").write_text(f"[127.0.0.1]:{port} {(home / 'host.pub').read_text()}")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    log = home / "sshd.log"
    line = [shutil.which("sshd"), "-D", "-f", home / "sshd.conf", "-E", log]
    with served(home, variables) as path, subprocess.Popen(line, env=os.environ | variables) as sshd:
        try:
            while not (log.exists() and "listening" in log.read_text()):
                assert sshd.poll() is None
                time.sleep(0.05)
            address = f"podman+ssh://{getpass.getuser()}@127.0.0.1:{port}{path}"
            yield address, {"CONTAINER_SSHKEY": str(home / "user"), "HOME": str(home)}
        finally:
            sshd.terminate()
