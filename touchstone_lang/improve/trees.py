"""Folders kept under the hash of their content, and what git says differs between two of them."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from touchstone_lang.data.folders import files_in, folder_digest
from touchstone_lang.errors import UserError
from touchstone_lang.harbor.file_sets import read_sets, write_files
from touchstone_lang.improve.protocol import StepLost
from touchstone_lang.plan.environment import FileSet

MAX_BYTES = 100 << 20
_SCRATCH = ".scratch-"


class Trees:
    """A tree's name is the digest that its attempts are stored under, so equal content is one candidate."""

    def __init__(self, home: Path) -> None:
        self.home = home
        home.mkdir(exist_ok=True)

    def scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix=_SCRATCH, dir=self.home)

    def file_set(self, tree: str) -> FileSet:
        return FileSet(folder=str(self.home / tree), digest=tree)

    def files(self, tree: str) -> dict[str, bytes]:
        try:
            return read_sets([self.file_set(tree)], self.home)
        except UserError:
            message = f"{self.home / tree} has been changed or removed since it was scored"
            raise UserError(message, "restore it, or start again in another folder") from None

    def keep(self, files: Mapping[str, bytes]) -> str:
        with self.scratch() as scratch:
            folder = write_files(files, Path(scratch, "tree"))
            tree = folder_digest(folder)
            if not (self.home / tree).exists():
                folder.rename(self.home / tree)
        return tree

    def take(self, folder: Path) -> str:
        """Keep a folder that a method wrote, without its history, its caches and its links."""
        try:
            paths = files_in(folder)
            if odd := next((path for path in paths if not path.isprintable()), None):
                raise StepLost(f"the file name {odd!r} is not printable")
            if sum((folder / path).stat().st_size for path in paths) > MAX_BYTES:
                raise StepLost(f"its files hold more than {MAX_BYTES >> 20} MB")
            found = FileSet(folder=str(folder), digest=folder_digest(folder, paths))
            return self.keep(read_sets([found], self.home))
        except UserError as error:
            raise StepLost(error.message.replace(f"{folder}/", "").replace(str(folder), "the folder")) from None

    def touched(self, before: str, after: str) -> list[str]:
        """The paths that were added, edited or removed."""
        fields = self._diff(before, after, "--name-status", "-z").decode().split("\0")
        return sorted({path.partition("/")[2] for path in fields[1::2]})

    def patch(self, before: str, after: str, under: str = "") -> bytes:
        """For `git apply` or `patch -p1`, with every path `under` a folder."""
        if not under:
            return self._diff(before, after, "--no-prefix", "--binary")
        with self.scratch() as scratch:
            for side, tree in (("a", before), ("b", after)):
                write_files(self.files(tree), Path(scratch, side, under))
            return Trees(Path(scratch)).patch("a", "b")

    def _diff(self, before: str, after: str, *options: str) -> bytes:
        # The trees are untrusted, so git gets no repository and no settings that their attributes could call upon.
        alone = {"GIT_DIR": os.devnull, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(
            ["git", "diff", "--no-index", "--no-renames", "--no-ext-diff", "--no-textconv", *options, before, after],
            cwd=self.home,
            env={"PATH": os.environ.get("PATH", os.defpath), **alone},
            capture_output=True,
            check=False,
        )
        if done.returncode and not done.stdout:
            reason = done.stderr.decode(errors="replace").strip()
            raise UserError(f"git cannot compare two trees in {self.home}: {reason}")
        return done.stdout
