"""Keeps folders by their content. A file that many workspaces share is kept once, and no secret is kept."""

import json
import mmap
import os
import shutil
import stat
import tempfile
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.sandbox.files import Quota
from touchstone_lang.sandbox.links import stays_inside
from touchstone_lang.sandbox.masks import Masks

FORMAT = 1
_LINK, _FOLDER = "link:", "folder"


class Snapshots:
    def __init__(self, home: Path, masks: Masks | None = None) -> None:
        self._home, self._masks = home, masks or Masks()

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        """On the same disk as the kept files, so that they can be linked and need no copy."""
        (self._home / "scratch").mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=self._home / "scratch", ignore_cleanup_errors=True)

    def keep(self, folder: Path, before: str | None = None) -> str:
        """The snapshot's name. Links that lead out of `folder` are dropped. `before` is the snapshot it grew from.

        Raises `TooLarge`.
        """
        entries, masked, quota = dict[str, str](), dict[str, list[str]](), Quota()
        for parent, folders, names in folder.walk():
            inner = parent.relative_to(folder)
            for name in (*folders, *names):
                quota.spend_entry((inner / name).as_posix())
            entries |= {(inner / name).as_posix(): _FOLDER for name in folders}
            for name in names:
                path, status = (inner / name).as_posix(), (parent / name).lstat()
                if stat.S_ISREG(mode := status.st_mode):
                    quota.spend_bytes(status.st_size, name)
                    entries[path], shared = self._keep_masked(parent / name, bool(mode & stat.S_IXUSR))
                    masked |= {path: shared} if shared else {}
                elif stat.S_ISLNK(mode) and stays_inside(link := str((parent / name).readlink()), len(inner.parts)):
                    entries[path] = _LINK + link
        document = {"format": FORMAT, "before": before, "entries": entries} | ({"masked": masked} if masked else {})
        listing = json.dumps(document, sort_keys=True).encode()
        name = sha256(listing).hexdigest()[:32]
        with self.scratch() as scratch:
            Path(scratch, name).write_bytes(listing)
            Path(scratch, name).replace(self._home / f"{name}.json")
        return name

    def before(self, name: str) -> str | None:
        earlier: str | None = self._listing(name)["before"]
        return earlier

    def size(self, name: str) -> int:
        """The bytes that it takes in a sandbox, which gives each file whole pages."""
        files = (each for each in self._listing(name)["entries"].values() if not each.startswith((_LINK, _FOLDER)))
        return sum(self._object(each).stat().st_size + mmap.PAGESIZE for each in files)

    def lay_out(self, name: str, target: Path, *, for_commands: bool = False) -> Path:
        """Its files may be the kept ones themselves, so they are for reading only.

        `for_commands` puts back the secrets that commands are given anyway, as set-up may have written them in a file.
        """
        target.mkdir(parents=True, exist_ok=True)
        listing = self._listing(name)
        masked = listing.get("masked", {}) if for_commands else {}
        for path, entry in listing["entries"].items():
            if entry == _FOLDER:
                (target / path).mkdir()
            elif entry.startswith(_LINK):
                (target / path).symlink_to(entry.removeprefix(_LINK))
            elif path in masked:
                self._masks.reveal(Path(shutil.copy(self._object(entry), target / path)), masked[path])
            else:
                try:
                    os.link(self._object(entry), target / path)
                except OSError:  # a disk without hard links, or too many of them
                    shutil.copy(self._object(entry), target / path)
        return target

    def _listing(self, name: str) -> dict[str, Any]:
        try:
            listing = json.loads((self._home / f"{name}.json").read_bytes())
        except (OSError, ValueError):
            raise UserError(f"the kept workspace is missing from {self._home}; --fresh makes it again") from None
        if listing["format"] > FORMAT:
            raise UserError("a newer version of Touchstone kept this workspace", "upgrade touchstone-lang")
        return dict(listing)

    def _keep_masked(self, source: Path, executable: bool) -> tuple[str, list[str]]:
        if not self._masks.found_in(source):
            return self._keep_file(source, executable), []
        with self.scratch() as scratch:
            shared = self._masks.hide(copy := Path(shutil.copyfile(source, Path(scratch, "copy"))))
            return self._keep_file(copy, executable), shared

    def _keep_file(self, source: Path, executable: bool) -> str:
        with source.open("rb") as file:
            name = file_digest(file, "sha256").hexdigest()[:40] + "x" * executable
        kept = self._object(name)
        if not kept.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            with self.scratch() as scratch:
                copy = Path(shutil.copyfile(source, Path(scratch, name)))
                copy.chmod(0o755 if executable else 0o644)
                copy.replace(kept)
        return name

    def _object(self, name: str) -> Path:
        return self._home / "files" / name[:2] / name[2:]
