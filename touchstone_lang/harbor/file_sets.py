"""The bytes behind a plan's file sets."""

import io
import os
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path, PurePosixPath

from touchstone_lang.data.folders import files_in, folder_digest
from touchstone_lang.errors import UserError
from touchstone_lang.plan.environment import FileSet
from touchstone_lang.scrub import scrub_secrets

_FETCH_SECONDS = 600
_LINK_CHAIN = 8


class Program(bytes):
    """The content of a file that can be run."""


def read_sets(sets: Iterable[FileSet], root: Path) -> dict[str, bytes]:
    """By path; a later set wins. `root` is the spec's folder."""
    files: dict[str, bytes] = {}
    for each in sets:
        if each.folder is not None:
            found = _of_folder(root / each.folder, each.only, each.digest)
        elif each.git is not None and each.commit is not None:
            found = _of_commit(root, each.git, each.commit)
        else:
            found = {path: text.encode() for path, text in each.texts.items()}
        files |= {str(PurePosixPath(each.at, path)): content for path, content in found.items()}
    return files


def read_file(file: Path) -> bytes:
    try:
        return _content(file.read_bytes(), file.stat().st_mode)
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}") from None


def read_folder(folder: Path) -> dict[str, bytes]:
    """What `write_files` put there. Running a harness by hand leaves bytecode, which is no part of it."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.parent.name != "__pycache__")
    return {path.relative_to(folder).as_posix(): read_file(path) for path in paths}


def write_files(files: Mapping[str, bytes], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
        if isinstance(content, Program):
            (folder / path).chmod(0o755)
    return folder


def zipped(files: Mapping[str, bytes]) -> bytes:
    """Equal files give equal bytes. So it is not compressed, since zlib's output varies by version."""
    with zipfile.ZipFile(whole := io.BytesIO(), "w") as archive:
        for name, content in sorted(files.items()):
            entry, mode = zipfile.ZipInfo(name), 0o100755 if isinstance(content, Program) else 0o100644
            entry.create_system, entry.external_attr = 3, mode << 16
            archive.writestr(entry, content)
    return whole.getvalue()


def under(folder: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {f"{folder}/{path}": content for path, content in files.items()}


@lru_cache(maxsize=16)
def _of_folder(folder: Path, only: tuple[str, ...] | None, digest: str) -> dict[str, bytes]:
    paths = files_in(folder) if only is None else only
    if folder_digest(folder, paths) != digest:
        raise UserError(f"{folder} has changed since the spec was compiled", "run the command again")
    return {path: read_file(folder / path) for path in paths}


def _content(content: bytes, mode: int) -> bytes:
    return Program(content) if mode & 0o100 else content


@lru_cache(maxsize=4)
def _of_commit(root: Path, repository: str, commit: str) -> dict[str, bytes]:
    """Only that commit is fetched, once. A link to a file or folder of the commit becomes a copy of it."""
    kept = root / ".touchstone" / "commits" / f"{commit}.tar"
    if not kept.exists():
        _fetch(root, repository, commit, kept)
    files: dict[str, bytes] = {}
    with tarfile.open(fileobj=io.BytesIO(kept.read_bytes())) as archive:
        for member in archive:
            parts = PurePosixPath(member.name).parts
            if member.isfile() and not {"..", ".git", "/"} & {*parts} and (file := archive.extractfile(member)):
                files[member.name] = _content(file.read(), member.mode)
        links = {
            link.name: os.path.normpath(PurePosixPath(link.name).parent / link.linkname)
            for link in archive
            if link.issym() and not {"..", ".git", "/"} & {*PurePosixPath(link.name).parts}
        }
    return files | dict(_copies(links, files))


def _copies(links: Mapping[str, str], files: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    paths = sorted(files)
    for name, target in links.items():
        for _ in range(_LINK_CHAIN):
            target = links.get(target, target)
        if target in files:
            yield name, files[target]
        elif not name.startswith(f"{target}/"):  # a folder cannot hold a copy of itself
            inside = paths[bisect_left(paths, f"{target}/") : bisect_left(paths, f"{target}0")]  # `0` follows `/`
            yield from ((name + path.removeprefix(target), files[path]) for path in inside)


def _fetch(root: Path, repository: str, commit: str, kept: Path) -> None:
    if shutil.which("git") is None:
        raise UserError("`git(...)` needs git, which is not on PATH", "install it")
    kept.parent.mkdir(parents=True, exist_ok=True)
    source = str((root / repository).resolve()) if repository.startswith("./") else repository
    with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:

        def git(*arguments: str) -> None:
            variables = {**os.environ, "GIT_TERMINAL_PROMPT": "0", "GIT_DIR": f"{scratch}/git"}
            try:
                subprocess.run(
                    ["git", *arguments], env=variables, capture_output=True, check=True, timeout=_FETCH_SECONDS
                )
            except subprocess.SubprocessError as error:
                reason = scrub_secrets((getattr(error, "stderr", None) or b"timed out").decode(errors="replace"))
                message = f"cannot fetch commit {commit[:12]} of {repository}: {reason.strip()}"
                raise UserError(message, "check the address and the commit") from None

        git("init", "--quiet", "--bare", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}")
        git("fetch", "--quiet", "--depth=1", "--", source, commit)
        # Projects mark their tests and settings `export-ignore`, which is meant for releases.
        write_files({"git/info/attributes": b"* -export-ignore -export-subst\n"}, Path(scratch))
        git("archive", f"--output={scratch}/files.tar", commit)
        Path(scratch, "files.tar").replace(kept)
