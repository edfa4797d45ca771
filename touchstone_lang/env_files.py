"""Variables from `.env` files. The environment wins over a spec's folder's, and that over the current folder's."""

import os
from pathlib import Path

from touchstone_lang.errors import UserError


class EnvFiles:
    """Keeps the variables that came from the files equal to them. The environment's own are left alone."""

    def __init__(self, folder: Path) -> None:
        self.paths = list(dict.fromkeys([folder / ".env", Path.cwd() / ".env"]))
        self._ours: set[str] = set()

    def load(self) -> "EnvFiles":
        """It may be called again, after an edit."""
        while self._ours:
            os.environ.pop(self._ours.pop(), None)
        for path in filter(Path.is_file, self.paths):
            from dotenv import load_dotenv

            before = set(os.environ)
            try:
                load_dotenv(path, encoding="utf-8-sig")
            except UnicodeDecodeError:
                raise UserError(f"{path} is not UTF-8 text", "save it as UTF-8") from None
            self._ours |= os.environ.keys() - before
        return self
