"""Picks the run that a spec's training data starts from, and the options with which to compile the spec again."""

from pathlib import Path
from typing import NamedTuple

from touchstone_lang.plan.plan import Flags
from touchstone_lang.semantics.session import Options
from touchstone_lang.store import plans, runs
from touchstone_lang.store.database import Database


class Latest(NamedTuple):
    entry: runs.RunEntry
    options: Options  # the run's, under those that `train` was given
    is_guess: bool  # the run did not record its `--set` and `--model`, and `train` was given neither


def latest_run(spec: Path, given: Options) -> Latest | None:
    """The latest that was made with the `given` options, or else the latest of their matrix."""
    if not Database.exists(spec.parent):
        return None
    database, fallback = Database(spec.parent), None
    for entry in runs.entries(database, spec.name):
        matrix = entry.facts.get("matrix")
        if given.matrix not in (None, matrix):
            continue
        kept = entry.flags
        flags = kept or Flags(trials=trials if (trials := plans.of_run(database, entry.id).trials) > 1 else None)
        own, both = Options().over(flags, matrix), given.over(flags, matrix)
        latest = Latest(entry, both, not (kept or given.settings or given.models))
        if both == own:
            return latest
        fallback = fallback or latest
    return fallback
