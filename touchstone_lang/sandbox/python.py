"""The Python that runs Touchstone, as a sandbox is lent it."""

import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path

BIN = "/opt/touchstone/bin"
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
_LIBRARIES = "/opt/touchstone/lib"
_PACKAGES = "/opt/touchstone/packages"
_OWN = Path(__file__).parents[1]
_LONGEST_SCRIPT = 2000


def interpreter() -> Path:
    """The Python behind this process, outside any virtual environment, since that often lies in the project."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def options(*, packages: bool) -> Iterator[str]:
    """For bubblewrap. Only the program and its libraries, at their own paths: the prefix may be a home folder."""
    program, prefix = interpreter(), Path(sys.base_prefix).resolve()
    for path in dict.fromkeys((program, prefix / "lib", prefix / sys.platlibdir)):
        if prefix != Path("/usr"):
            yield from ("--ro-bind-try", str(path), str(path))
    linked = Path(sys.base_prefix)
    if linked != prefix and not linked.is_relative_to("/usr"):  # the program may name its libraries by this path
        yield from ("--ro-bind-try", str(prefix / "lib"), str(linked / "lib"))
    for name in ("python", "python3"):
        yield from ("--symlink", str(program), f"{BIN}/{name}")
    for name, file in _libraries().items():
        yield from ("--ro-bind", file, f"{_LIBRARIES}/{name}")
    for name, value in variables(packages=False).items():  # the sandbox's first process is this Python
        yield from ("--setenv", name, value)
    if packages:
        for inside, outside in _package_folders().items():
            yield from ("--ro-bind", outside, inside)
        # A recorded app imports Touchstone, which lies outside the others when it is installed for editing.
        yield from ("--ro-bind", str(_OWN), f"{_PACKAGES}/own/{_OWN.name}")


def temporary_folders() -> list[Path]:
    """The entries of /tmp that it lies in."""
    paths = (interpreter(), Path(sys.base_prefix), Path(sys.base_prefix).resolve())
    return sorted({Path(*path.parts[:3]) for path in paths if Path("/tmp") in path.parents})


def variables(*, packages: bool) -> dict[str, str]:
    found = {"LD_LIBRARY_PATH": _LIBRARIES} if _libraries() else {}
    return found | ({"PYTHONPATH": ":".join((*_package_folders(), f"{_PACKAGES}/own"))} if packages else {})


@cache
def programs() -> dict[str, bytes]:
    """The commands of its packages, such as `pytest`. On the host they name a Python that is not shown."""
    found = {}
    folder = Path(sysconfig.get_path("scripts"))
    for path in () if str(folder).startswith(SYSTEM) else folder.glob("*"):
        if not path.is_symlink() and path.is_file() and path.stat().st_size < _LONGEST_SCRIPT:
            first, _, rest = path.read_bytes().partition(b"\n")
            # Where the path is too long for a first line, installers write a shell line that Python skips.
            if first.startswith(b"#!") and (b"python" in first or rest.startswith(b"'''exec'")):
                found[f"{BIN}/{path.name}"] = f"#!{BIN}/python3\n".encode() + rest
    return found


def _package_folders() -> dict[str, str]:
    folders = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
    return {f"{_PACKAGES}/{index}": folder for index, folder in enumerate(filter(os.path.isdir, folders))}


def _libraries() -> dict[str, str]:
    """Those that it finds through LD_LIBRARY_PATH, by name. The rest of those folders may be anything."""
    return _found_through(os.environ.get("LD_LIBRARY_PATH", ""), interpreter())


@cache
def _found_through(search_path: str, program: Path) -> dict[str, str]:
    if not search_path or not (ldd := shutil.which("ldd")):
        return {}
    modules = Path(sysconfig.get_path("stdlib"), "lib-dynload").glob("*.so")
    listed = os.fsdecode(subprocess.run([ldd, program, *modules], capture_output=True, check=False).stdout)
    folders = {Path(folder).resolve() for folder in re.split("[:;]", search_path)}
    needed = re.findall(r"^\t([^\s/]+) => (.+) \(0x", listed, re.MULTILINE)
    return {name: str(Path(file).resolve()) for name, file in needed if Path(file).parent.resolve() in folders}
