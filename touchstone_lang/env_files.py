"""Variables from `.env` files. The environment wins over a spec's folder's, and that over the current folder's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from touchstone_lang.errors import UserError

# A process has one environment, so one project's variables are taken out before another's go in.
_loaded: dict[str, str] = {}
_in_use: list["EnvFiles"] = []


class EnvFiles:
    def __init__(self, folder: Path) -> None:
        self.paths = list(dict.fromkeys([folder / ".env", Path.cwd() / ".env"]))

    def load(self) -> "EnvFiles":
        """Replaces what was loaded earlier, from these files or others, unless a run is using that."""
        if _in_use:
            return self
        while _loaded:
            name, value = _loaded.popitem()
            if os.environ.get(name) == value:
                del os.environ[name]
        for path in filter(Path.is_file, self.paths):
            _load(path)
        return self

    @contextmanager
    def in_use(self) -> Iterator[None]:
        for other in _in_use:
            if differing := [path for path in {*self.paths} ^ {*other.paths} if path.is_file()]:
                hint = "run them one after the other, or set their keys in the environment under different names"
                raise UserError(f"two specs cannot run at once when only one of them reads {differing[0]}", hint)
        _in_use.append(self.load())
        try:
            yield
        finally:
            _in_use.remove(self)


def _load(path: Path) -> None:
    from dotenv import load_dotenv

    before = set(os.environ)
    try:
        load_dotenv(path, encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text", "save it as UTF-8") from None
    _loaded.update({name: os.environ[name] for name in os.environ.keys() - before})
