"""Opens the two things that `touchstone compare` is given, and compares them."""

import os
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.decide.comparison import compare, pairs
from touchstone_lang.decide.decision import Decision, with_judges
from touchstone_lang.decide.pinned import Pinned, pin
from touchstone_lang.decide.side import Side, graded_differently, sides_of
from touchstone_lang.errors import UserError
from touchstone_lang.execute.conclude import distrusted, standings_of
from touchstone_lang.execute.ledger import Ledger
from touchstone_lang.execute.lookup import changed_reading
from touchstone_lang.execute.regrading import Regrading
from touchstone_lang.execute.settings import Settings, refusing
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.results.run import Run
from touchstone_lang.spelling import suggest
from touchstone_lang.store import runs, sources
from touchstone_lang.store.database import Database
from touchstone_lang.store.pinned import read_pinned


class Named(NamedTuple):
    """A run's id, a pinned file or a Harbor job folder; and the one candidate wanted from it, if one is."""

    given: str
    candidate: str | None = None


def compare_results(first: Named, second: Named, margin: float | None, database: Database | None) -> Decision:
    """`database` is the store in which to look for runs, and for a baseline's answers if it must be regraded."""
    old, new = _opened(first.given, database), _opened(second.given, database)
    pinned = old if isinstance(old, Pinned) else pin(old)
    before = _chosen(pinned.candidates, first)
    after = _chosen(new.candidates if isinstance(new, Pinned) else sides_of(new), second)
    for baseline, candidate in pairs(before, after):
        if database is not None and candidate.plan is not None:
            regrading = Regrading(baseline, pinned.run, candidate.plan, candidate.name, database)
            if regrading.needs_no_command and graded_differently(candidate, baseline) and isinstance(new, Run):
                _regrade_for_free(regrading, new, database)
            before[baseline.name] = regrading.side()
    judges = standings_of(new, database) if database is not None and isinstance(new, Run) else ()
    pinned_file = first.given if old is pinned else None
    return with_judges(compare(before, after, margin, pinned_file, distrusted(judges)), judges)


def _regrade_for_free(regrading: Regrading, run: Run, database: Database) -> None:
    """The graders on disk stand for the run's only while they are the same."""
    from touchstone_lang.execute.driver import Driver

    if sources.are_unchanged(database, run.id) and not changed_reading(database, run.id):
        settings = Settings(offline=True, clients=refusing)
        workshop = Workshop(run.plan, database.folder.parent, database, Ledger(database), settings)
        with closing(Driver(workshop)) as driver:
            driver.complete({}, [], regrading)


def _opened(given: str, database: Database | None) -> Run | Pinned:
    if os.path.isdir(given):  # noqa: PTH112  (False for an overlong name)
        from touchstone_lang.harbor.job_folders import read_jobs

        return read_jobs(Path(given))
    if os.path.isfile(given):  # noqa: PTH113
        return read_pinned(Path(given))
    if database is None or not given or "/" in given or "." in given:
        hint = "give a pinned file, a Harbor job folder or a run's id; --spec says whose runs to look in"
        raise UserError(f"there is no file, folder or run `{given}`", hint)
    return runs.load(database, runs.find(database, given))


def _chosen(sides: Mapping[str, Side], named: Named) -> dict[str, Side]:
    name = named.candidate
    if name is not None and name not in sides:
        raise UserError(f"{named.given} has no candidate `{name}`", suggest(name, sides, "candidates"))
    return {key: side for key, side in sides.items() if name in (None, key)}
