"""What a process keeps by itself and must be made to read again: `.env` files and the user's Python modules."""

import importlib
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path


class Dotenv:
    """Keeps the variables that came from `.env` files equal to them. The environment's own are left alone."""

    def __init__(self, paths: Iterable[Path]) -> None:
        """The first of `paths` wins. They have been loaded once already."""
        self.paths = list(dict.fromkeys(paths))
        self._ours = {name for name, value in self._read().items() if os.environ.get(name) == value}

    def reload(self) -> None:
        for name in self._ours:
            os.environ.pop(name, None)
        values = {name: value for name, value in self._read().items() if name not in os.environ}
        os.environ.update(values)
        self._ours = set(values)

    def _read(self) -> dict[str, str]:
        values: dict[str, str] = {}
        for path in reversed(self.paths):
            if path.is_file():
                from dotenv import dotenv_values

                found = dotenv_values(path, encoding="utf-8-sig")
                values |= {name: value for name, value in found.items() if value is not None}
        return values


def forget_modules(paths: Iterable[Path]) -> None:
    """The next import of any of these files reads its source."""
    sources = {os.path.realpath(path) for path in paths if path.suffix == ".py"}
    if not sources:
        return
    names = {Path(source).name for source in sources}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.rpartition(os.sep)[2] in names and os.path.realpath(file) in sources:
            del sys.modules[name]
            # `from package import module` would find the old one here, in a package that has no file of its own.
            package, _, attribute = name.rpartition(".")
            getattr(sys.modules.get(package), "__dict__", {}).pop(attribute, None)
    for source in sources:
        # Bytecode is matched by size and whole seconds, so it can hide a quick edit.
        with suppress(OSError):
            Path(cache_from_source(source)).unlink()
    importlib.invalidate_caches()
