"""What a sandbox can see of the host, as bubblewrap's command line."""

import shutil
import stat
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.sandbox import python
from touchstone_lang.sandbox.python import BIN, SYSTEM

HOME = "/home/agent"
# /etc is never shown whole: it holds password hashes, private keys and registry tokens.
_SETTINGS = (
    "alternatives",
    "ld.so.cache",
    "localtime",
    "mime.types",
    "os-release",
    "protocols",
    "services",
    "terminfo",
)
_NETWORK_SETTINGS = ("resolv.conf", "hosts", "ssl/certs", "ssl/cert.pem", "pki/tls/certs", "pki/ca-trust/extracted")
# Programs are sometimes kept here together with their settings and sources.
_PRIVATE = ("/usr/local/etc", "/usr/local/src", "/usr/src")


@dataclass(frozen=True, slots=True)
class Layout:
    """Everything outside the host's system folders is the sandbox's own, lives in memory and ends with it."""

    workdir: str = "/app"
    network: bool = False
    packages: bool = False  # lend the Python packages that Touchstone itself can import
    read_only: Mapping[str, Path] = field(default_factory=dict)  # host folders or files, by their path inside
    hidden: tuple[Path, ...] = ()  # never shown, even inside a system folder; the home and current folders always are
    private: tuple[str, ...] = ()  # folders of which commands that are run in private have copies of their own
    storage: int = 2 << 30  # bytes of files
    memory: int | None = None  # bytes of data for each process

    def variables(self) -> dict[str, str]:
        return {
            "PATH": f"{BIN}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": HOME,
            "USER": "root",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            **python.variables(packages=self.packages),
        }

    def own_files(self) -> dict[str, bytes]:
        """Stand-ins for the settings that programs expect, which on the host name its users and machines."""
        files = {"/etc/passwd": f"root:x:0:0:root:{HOME}:/bin/bash\n".encode(), "/etc/group": b"root:x:0:\n"}
        if not self.network:
            files["/etc/hosts"] = b"127.0.0.1 localhost sandbox\n::1 localhost\n"
        return files

    def own_programs(self) -> dict[str, bytes]:
        return python.programs() if self.packages else {}

    def command(self) -> list[str]:
        """bubblewrap and its options, up to the program that it is to run."""
        program = bubblewrap()
        size = ["--size", str(self.storage)] if _can_limit_size(program) else []
        line = [program, "--unshare-all", "--unshare-user", "--uid", "0", "--gid", "0", "--cap-drop", "ALL"]
        if self.private and not _is_setuid(program):
            line += ["--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_WAKE_ALARM"]  # see the supervisor
        line += ["--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "sandbox"]
        line += [*size, "--tmpfs", "/", "--proc", "/proc", "--dev", "/dev"]
        line += [*size, "--tmpfs", "/dev/shm", "--remount-ro", "/dev"]
        line += _system_folders((*self.hidden, Path.home(), Path.cwd(), *map(Path, _PRIVATE)))
        # A verifier guards its Python from the commands that it runs. Unless these are sealed, that would close /tmp.
        sealed = [str(each) for each in python.temporary_folders() if not Path(self.workdir).is_relative_to(each)]
        for folder in sealed:
            line += ["--tmpfs", folder]
        line += python.options(packages=self.packages)
        for name in _SETTINGS + (_NETWORK_SETTINGS if self.network else ()):
            line += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
        for inside, outside in self.read_only.items():
            line += ["--ro-bind", str(outside), inside]
        for folder in ("/tmp", "/var/tmp", "/run", HOME, self.workdir):
            line += ["--dir", folder]
        for folder in sealed:
            line += ["--remount-ro", folder]
        return [*line, *(["--share-net"] if self.network else [])]


def bubblewrap() -> str:
    if sys.platform != "linux":
        raise UserError("the built-in sandbox needs Linux", "use WSL, a Linux container, or `--on docker`")
    program = shutil.which("bwrap")
    if program is None:
        raise UserError(
            "the built-in sandbox needs bubblewrap, and `bwrap` is not on PATH",
            "install it with `apt-get install bubblewrap`, `dnf install bubblewrap` or `pacman -S bubblewrap`",
        )
    return program


def _system_folders(hidden: tuple[Path, ...]) -> Iterator[str]:
    shown = []
    for folder in map(Path, SYSTEM):
        if folder.is_symlink():
            yield from ("--symlink", str(folder.readlink()), str(folder))
        elif folder.is_dir():
            shown.append(folder)
            yield from ("--ro-bind", str(folder), str(folder))
    masked: list[Path] = []
    for path in sorted({path.resolve() for path in hidden}):
        # /usr/bin and /usr/lib are nobody's project, even when one of them is the current folder.
        needed = str(path).removeprefix("/usr").removeprefix("/local") in ("", "/share", *SYSTEM)
        inside = any(map(path.is_relative_to, shown)) and not any(map(path.is_relative_to, masked))
        if inside and not needed and path.is_dir():
            masked.append(path)
            yield from ("--size", "4096") if _can_limit_size(bubblewrap()) else ()
            yield from ("--tmpfs", str(path))


def _is_setuid(program: str) -> bool:
    """Such a bubblewrap refuses `--cap-add` and `--size`."""
    return bool(Path(program).stat().st_mode & stat.S_ISUID)


@cache
def _can_limit_size(program: str) -> bool:
    """`--size` came with bubblewrap 0.7. Without it, the kernel allows half of the memory."""
    usage = subprocess.run([program, "--help"], capture_output=True, check=False).stdout
    return b"--size" in usage and not _is_setuid(program)
