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
from contextlib import ExitStack, contextmanager
from pathlib import Path

from touchstone_lang.sandbox.layout import Layout, interpreter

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
    lines = [
        ["podman", "system", "service", "--time", "0", f"unix://{home}/engine.sock"],
        [shutil.which("sshd"), "-D", "-f", home / "sshd.conf", "-E", home / "sshd.log"],
    ]
    with ExitStack() as stack:
        servers = [stack.enter_context(subprocess.Popen(line, env=os.environ | variables)) for line in lines]
        for server in servers:
            stack.callback(server.terminate)
        log = home / "sshd.log"
        while not ((home / "engine.sock").exists() and log.exists() and "listening" in log.read_text()):
            assert all(server.poll() is None for server in servers)
            time.sleep(0.05)
        address = f"podman+ssh://{getpass.getuser()}@127.0.0.1:{port}{home}/engine.sock"
        yield address, {"CONTAINER_SSHKEY": str(home / "user"), "HOME": str(home)}
