"""The folder of one experiment. Each file is replaced in one step, so it is whole however the process ends."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import orjson
from pydantic import BaseModel, ValidationError

from touchstone_lang.errors import UserError
from touchstone_lang.improve.records import FORMAT, Arm, Point
from touchstone_lang.improve.trees import Trees

CURVE = "curve.jsonl"
_MANIFEST = "experiment.json"
_ANOTHER = "name another folder with -o, or delete this one to start again"


class _Manifest(BaseModel):
    format: int = FORMAT
    fixed: dict[str, str]  # a digest of each part that the points depend on, by how a message calls it


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.trees, self.notes = Trees(path / "trees"), Trees(path / "notes")

    def write(self, name: str, content: bytes) -> None:
        _replace(self.path / name, content)

    def arm(self, fresh: Arm) -> Arm:
        """As far as it has got."""
        file = self.path / "arms" / f"{fresh.name}.json"
        return _read(Arm, file.read_bytes(), file) if file.exists() else fresh

    def save(self, arm: Arm) -> None:
        self.write(f"arms/{arm.name}.json", orjson.dumps(arm.model_dump(mode="json")))

    def points(self) -> list[Point]:
        file = self.path / CURVE
        lines = file.read_bytes().splitlines() if file.exists() else []
        return [_read(Point, line, file) for line in lines if line.strip()]

    def write_curve(self, points: Iterable[Point]) -> None:
        self.write(CURVE, b"".join(orjson.dumps(point.fields()) + b"\n" for point in points))


@contextmanager
def open_folder(path: Path, fixed: Mapping[str, str]) -> Iterator[Folder]:
    """Refuses a folder that is in use, that is not an experiment's, or whose `fixed` parts were different."""
    if path.exists() and not path.is_dir():
        raise UserError(f"{path} is a file", "name a folder with -o")
    path.mkdir(parents=True, exist_ok=True)
    lock = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another experiment is running in {path}", "wait for it, or name another folder") from None
        _fix(path, fixed)
        for left in (*path.glob("trees/.scratch-*"), *path.glob("notes/.scratch-*")):
            shutil.rmtree(left)
        yield Folder(path)
    finally:
        os.close(lock)


def _fix(path: Path, fixed: Mapping[str, str]) -> None:
    file, earlier = path / _MANIFEST, {}
    if file.exists():
        earlier = _read(_Manifest, file.read_bytes(), file).fixed
    elif any(not each.name.startswith(".") for each in path.iterdir()):
        raise UserError(f"{path} is not empty, and holds no experiment", "name a new or empty folder with -o")
    for part, value in fixed.items():
        if earlier.get(part, value) != value:
            raise UserError(f"the experiment in {path} began before a change to {part}", f"undo that, or {_ANOTHER}")
    _replace(file, _Manifest(fixed={**earlier, **fixed}).model_dump_json(indent=2).encode())


def _read[T: BaseModel](shape: type[T], content: bytes, file: Path) -> T:
    try:
        fields = orjson.loads(content)
        if (found := fields["format"]) > FORMAT:
            message = f"{file} has format {found}, and this version of Touchstone reads up to {FORMAT}"
            raise UserError(message, "upgrade touchstone-lang")
        return shape.model_validate(fields)
    except (orjson.JSONDecodeError, ValidationError, KeyError, TypeError):
        hint = "delete it, and it is made again from the stored trials" if file.name == CURVE else _ANOTHER
        raise UserError(f"{file} is damaged, or was not written by `touchstone improve`", hint) from None


def _replace(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    scratch = file.with_name(f".{file.name}.writing")
    scratch.write_bytes(content)
    scratch.replace(file)
