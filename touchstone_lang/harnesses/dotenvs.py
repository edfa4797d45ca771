"""The `.env` files that the user's code can load for itself."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from touchstone_lang.harnesses.fingerprints import values_in
from touchstone_lang.harnesses.opened_files import project_of

_IN_USE = re.compile(r"\.env(?!.*(?:example|sample|template|dist))(?:\..+)?")


def dotenvs_near(paths: Iterable[str], root: Path) -> dict[Path, dict[str, str]]:
    """The values of each, in the folders of these paths and those above them in the project."""
    project, own = project_of(root), {Path(os.path.normpath(root / path)) for path in (".", *paths)}
    folders = {folder for path in own for folder in (path, *path.parents) if folder.is_relative_to(project)}
    files = (file for folder in sorted(folders) if os.path.isdir(folder) for file in folder.glob(".env*"))  # noqa: PTH112
    return {file: values_in(file) for file in files if _IN_USE.fullmatch(file.name)}
