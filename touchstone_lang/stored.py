"""Opens the stored runs that a spec or a folder names."""

from contextlib import closing
from pathlib import Path

from touchstone_lang.env_files import EnvFiles
from touchstone_lang.errors import UserError
from touchstone_lang.project import find_spec
from touchstone_lang.results.run import Run
from touchstone_lang.store import runs
from touchstone_lang.store.database import Database


def open_store(given: str | None, *, dotenv: bool = True) -> tuple[Database, str | None]:
    """The store beside a spec, with that spec's name; or a folder's, with None for all its specs.

    `.env` has settings that a run's tools and graders read, and keys to keep out of what is shown.
    """
    folder = Path(given or ".").absolute()
    spec = None if folder.is_dir() else find_spec(given)
    root = spec.parent if spec else folder
    if not Database.exists(root):
        raise UserError(f"nothing has been run in {root}", "run `touchstone run` first, or name the spec")
    if dotenv:
        EnvFiles(root).load()
    return Database(root), spec.name if spec else None


def latest_run(given: str | None) -> str:
    """The id of one spec's latest run. A folder with several is refused, as it is by `run`."""
    database, spec = open_store(str(find_spec(given, "--spec")))
    with closing(database):
        return runs.find(database, None, spec).id


def open_run(given: str | None, run_id: str | None, *, dotenv: bool = True) -> tuple[Run, Database]:
    database, spec = open_store(given, dotenv=dotenv)
    return runs.load(database, runs.find(database, run_id, spec)), database
