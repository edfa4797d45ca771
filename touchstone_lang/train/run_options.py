"""Picks the run that a spec's training data starts from, and the options with which to compile the spec again."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.semantics.session import Options
from touchstone_lang.store import runs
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
        matrix, trials = runs.shape_of(database, entry)
        if given.matrix not in (None, matrix):
            continue
        kept = entry.facts.get("options")
        own = Options(kept["set"], matrix, tuple(kept["models"]), kept["trials"]) if kept else Options({}, matrix)
        own = own if kept else replace(own, trials=trials if trials > 1 else None)
        both = Options(
            {**own.settings, **given.settings}, matrix, given.models or own.models, given.trials or own.trials
        )
        latest = Latest(entry, both, not (kept or given.settings or given.models))
        if both == own:
            return latest
        fallback = fallback or latest
    return fallback
