"""Where the grammar and the standard library are: inside the wheel, or beside the package in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE if (_PACKAGE / "stdlib").is_dir() else _PACKAGE.parent

GRAMMAR = _ROOT / "grammar"
STDLIB = _ROOT / "stdlib"
