"""Harbor datasets"""

from __future__ import annotations

import json
import tomllib
from pathlib import Path
from typing import Any, TypedDict

from touchstone_lang.grading.values import Value
from touchstone_lang.plan.environment import FOREIGN, Environment
from touchstone_lang.semantics.blocks.environment import ENVIRONMENT, keep
from touchstone_lang.semantics.calls import Place
from touchstone_lang.semantics.file_sets import folder_set, no_folder
from touchstone_lang.semantics.files import display
from touchstone_lang.semantics.signatures import ALIASES, compile_time
from touchstone_lang.syntax.diagnostic import Mistake

ALIASES["Environment"] = ENVIRONMENT


class TaskRow(TypedDict):
    id: str
    path: str
    instruction: str
    tags: list[str]
    metadata: dict[str, Value]


@compile_time
def harbor_tasks(place: Place, path: str) -> list[TaskRow]:
    """A row for each task of a local Harbor dataset: its `id`, `path`, `instruction`, `tags` and `metadata`."""
    folder = place.scope.path(path)
    place.scope.session.read.add(folder)
    if not folder.is_dir():
        raise no_folder(folder, place.span)
    for pattern in ("task.toml", "*/task.toml", "tasks/*/task.toml"):
        if found := sorted(folder.glob(pattern)):
            return [_row(place, file.parent, Path(path, file.parent.relative_to(folder))) for file in found]
    hint = "a task is a folder with a task.toml; `harbor download` fetches a published dataset"
    raise Mistake("missing-file", f"`{display(folder)}` has no Harbor task", place.span, hint)


@compile_time
def harbor_task(place: Place, path: str) -> Environment:
    """A Harbor task as a case's environment. Its own verifier gives the `reward`."""
    folder = place.scope.path(path)
    _config(place, folder)
    files = folder_set(folder, place.span, place.scope.session)
    return keep(Environment(name=f"{FOREIGN}{files.folder}", task=files), place.scope)


def _row(place: Place, folder: Path, written: Path) -> TaskRow:
    session, config = place.scope.session, _config(place, folder)
    steps = [folder / "steps" / Path(str(step.get("name"))).name for step in config.get("steps", ())]
    text = session.open((steps or [folder])[0] / "instruction.md", place.span, session.files.text)
    metadata = json.loads(json.dumps(config.get("metadata", {}), default=str))
    tags = config.get("task", {}).get("keywords") or metadata.get("tags")
    tags = [str(tag) for tag in tags if str(tag).strip()] if isinstance(tags, list) else []
    return TaskRow(id=folder.name, path=written.as_posix(), instruction=text, tags=tags, metadata=metadata)


def _config(place: Place, folder: Path) -> dict[str, Any]:
    session, file = place.scope.session, folder / "task.toml"
    try:
        config = tomllib.loads(session.open(file, place.span, session.files.text))
    except tomllib.TOMLDecodeError as error:
        raise Mistake("bad-file", f"`{display(file)}`: {error}", place.span, "correct the file") from None
    steps = config.get("steps", [])
    tables = [config.get("task", {}), config.get("metadata", {}), *(steps if isinstance(steps, list) else [steps, 0])]
    if not all(isinstance(table, dict) for table in tables):
        raise Mistake(
            "bad-file", f"`{display(file)}` is not a Harbor task's", place.span, "check it with `harbor lint`"
        )
    return config
