"""Guards the user's Python code where it runs from a copy that `CodeFiles` packed. What it misses is an error."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.harbor.verifier_code import Copy
from touchstone_lang.harnesses.file_access import How, watching
from touchstone_lang.harnesses.fingerprints import is_env_file
from touchstone_lang.harnesses.opened_files import OpenedFiles


class CopiedFiles(OpenedFiles):
    """`who` names the code in messages."""

    def __init__(self, top: Path, settings: dict[str, Any], who: str) -> None:
        self._copy, self._who = Copy(top, settings, who), who
        super().__init__(self._copy.folder, ())
        self._all_copied = self._copy.top / settings["folder"].partition("/")[0]
        self._missed: str | None = None  # it outlasts a call, since code may look once and keep what it found
        for name in (name for name, mark in settings["variables"].items() if mark and name not in os.environ):
            raise UserError(f"{who} reads the variable {name}, which was set in the project but is not here: export it")

    @contextmanager
    def watching(self) -> Iterator[None]:
        try:
            with watching(self.note, in_any_thread=False):  # the others may be Harbor's
                yield
        finally:
            if self._missed:  # whatever the code made of it
                raise UserError(self._missed) from None

    def note(self, name: str, how: How) -> None:
        """A `.env` file may be missing, since the variables themselves were checked."""
        if how in ("variable", "written", "current") or is_env_file(path := Path(name)):
            return
        if lack := self._from_the_wrong_folder(path, how) or self._copy.lack(name, how):
            self._missed = self._missed or lack
            raise UserError(lack)

    def note_sources(self, paths: Iterable[str]) -> None:
        """To name a file is not to miss it."""

    def note_command(self, command: Sequence[str], folder: Path) -> None:
        """What another process opens is not heard."""

    def _from_the_wrong_folder(self, path: Path, how: How) -> str | None:
        """Harbor's own paths are relative, so under it the current folder cannot become the spec's."""
        if path.is_relative_to(self._all_copied) or not path.is_relative_to(here := Path.cwd()):
            return None
        meant = self._copy.folder / (key := path.relative_to(here))
        if os.path.exists(path) and (path != here or how != "read"):  # noqa: PTH110  (it never raises)
            return None
        if not os.path.exists(meant) and not self._copy.lack(str(meant), how):  # noqa: PTH110
            return None
        return (
            f"{self._who} looks for `{key}` from the current folder, which here is not the spec's. "
            "Begin the path at `Path(__file__).parent`, and compile again"
        )
