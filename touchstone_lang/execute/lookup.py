"""Which of a plan's attempts the store can supply."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import batched

from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.settings import Settings
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harnesses.fingerprints import CURRENT, PATCHABLE
from touchstone_lang.harnesses.rewrites import Rewrites
from touchstone_lang.plan.plan import Flags, Plan
from touchstone_lang.store import answers, opened, runs
from touchstone_lang.store.answers import Stored
from touchstone_lang.store.database import Database

BATCH = 200
_LONGEST_PAUSE = 7 * 24 * 3600  # seconds; after that, a verdict on the old answers would not be about today's model


def oldest_usable(plan: Plan, spec: str, database: Database, settings: Settings) -> dict[str, float]:
    """For each live candidate whose old answers will not do, the earliest time that a stored one may be from."""
    now = time.time()
    live = [each for each in plan.candidates if each.recordings is None]
    if settings.fresh:
        return {each.name: now for each in live}
    gated = set() if settings.any_age or settings.offline else {gate.candidate for gate in plan.gates.values()}
    if not gated:
        return {}
    now = _start_of_the_work(plan, spec, database, now)
    return {each.name: now - each.model.max_age for each in live if each.name in gated}


def _start_of_the_work(plan: Plan, spec: str, database: Database, now: float) -> float:
    """A run that was cut short is continued as of its own start, so what it paid for is not asked again."""
    start = now
    for entry in runs.entries(database, spec):
        if entry.facts["only"]:  # it decided no gate
            continue
        if entry.status == "finished" or entry.facts.get("decided") or now - entry.started > _LONGEST_PAUSE:
            break
        is_same = entry.flags in (None, plan.flags or Flags()) and entry.facts.get("matrix") == plan.matrix
        if is_same and entry.status != "running" and entry.facts.get("calls", {}).get("made"):
            start = entry.started
    return start


def rewrites_so_far(database: Database) -> Rewrites:
    return Rewrites(database.folder.parent, opened.histories(database))


def currency_test(database: Database, at_start: Rewrites | None = None) -> Callable[[Attempt], bool]:
    """Tells whether the files that an attempt's tools read are as they were, now or at the start of a run."""
    rewrites = at_start or rewrites_so_far(database)

    @cache
    def holds(record: str) -> bool:
        read = opened.read(database, record)
        return read is not None and rewrites.first_changed(read) is None

    return lambda attempt: "tools_read" not in attempt or holds(attempt["tools_read"])


def changed_reading(database: Database, run: str) -> str | None:
    """A file or `$VARIABLE` that a run's tools or graders read, and that is not as it was.

    A finished run may be looked at from any folder and process.
    """
    read = {key: then for key, then in opened.of_run(database, run).items() if key not in (CURRENT, PATCHABLE)}
    return rewrites_so_far(database).first_changed(read) if read else None


def look_up(
    database: Database, jobs: Iterable[Job], oldest: dict[str, float], at_start: Rewrites | None = None
) -> Iterator[list[tuple[Job, Stored | None]]]:
    """Each job with the stored attempt that it can use, in batches, so that few bodies are in memory at once."""

    def is_usable(job: Job, hit: Stored) -> bool:
        return hit.made >= oldest.get(job.candidate.name, 0) and is_current(hit.decoded)

    is_current = currency_test(database, at_start)
    for batch in batched(jobs, BATCH):
        found = answers.find(database, [job.key for job in batch])
        yield [(job, hit if (hit := found.get(job.key)) and is_usable(job, hit) else None) for job in batch]
