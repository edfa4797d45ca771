"""Writes a first project."""

from pathlib import Path

from touchstone_lang.errors import UserError

_FILES = Path(__file__).parent / "starter_files"
SPEC = "tickets.tstone"
_IGNORED = (".touchstone/", ".env")


def write_starter(folder: Path) -> list[Path]:
    """The files written. If any would be replaced, none is; a `.gitignore` only gains the lines that it lacks."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file", "name a folder")
    sources = {folder / each.relative_to(_FILES): each for each in sorted(_FILES.rglob("*")) if each.is_file()}
    if taken := [path for path in sources if path.exists() or path.is_symlink()]:
        raise UserError(
            f"{taken[0]} already exists, so nothing was written", "name a new folder: `touchstone init DIR`"
        )
    for path in sources:
        path.parent.mkdir(parents=True, exist_ok=True)
    for path, source in sources.items():
        with path.open("xb") as file:
            file.write(source.read_bytes())
    return [*sources, *_ignore(folder / ".gitignore")]


def _ignore(path: Path) -> list[Path]:
    present = path.read_bytes() if path.exists() else b""
    lacking = [line for line in _IGNORED if line.encode() not in present.splitlines()]
    if not lacking:
        return []
    with path.open("ab") as file:
        file.write(b"\n" * (present[-1:] not in (b"", b"\n")) + "".join(f"{line}\n" for line in lacking).encode())
    return [path]
