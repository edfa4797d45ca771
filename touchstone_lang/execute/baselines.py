"""The pinned files that a plan's gates are held to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from touchstone_lang.decide.pinned import Pinned
from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.regrading import Regrading
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.plan.plan import Plan
from touchstone_lang.store.database import Database


class Baselines:
    """As they are on disk, or with `kept` as `texts` gave them when a run was decided."""

    def __init__(
        self, plan: Plan, root: Path, database: Database, only: Sequence[str] = (), kept: dict[str, str] | None = None
    ) -> None:
        self._files: dict[str, Pinned] = {}
        self._texts: dict[str, str] = {}
        self._regradings: dict[tuple[str, str], Regrading] = {}
        for gate in plan.gates.values():
            if (path := gate.pinned) is None or not ((root / path).exists() if kept is None else path in kept):
                continue
            if path not in self._files:
                from touchstone_lang.data.files import read_text
                from touchstone_lang.store.pinned import read_pinned

                self._texts[path] = read_text(root / path) if kept is None else kept[path]
                self._files[path] = read_pinned(root / path, self._texts[path])
            side, run = self._files[path].baseline_of(gate), self._files[path].run if kept is None else None
            if (path, side.name) not in self._regradings:
                self._regradings[path, side.name] = Regrading(side, run, plan, gate.candidate, database, only)

    def texts(self) -> dict[str, str]:
        """Each file as it reads once it is regraded."""
        if not (regraded := {path for (path, _), each in self._regradings.items() if each.has_changed}):
            return self._texts
        from touchstone_lang.store.pinned import text_of

        return self._texts | {path: text_of(pinned) for path, pinned in self.by_path().items() if path in regraded}

    @property
    def needs_calls(self) -> bool:
        return any(each.needs_calls for each in self._regradings.values())

    def to_grade(self) -> Iterator[tuple[Job, Attempt]]:
        """What `gather` would grade."""
        return (trial for each in self._regradings.values() for _, trials in each.to_grade() for trial in trials)

    async def gather(self, workshop: Workshop) -> None:
        for regrading in self._regradings.values():
            await regrading.gather(workshop)

    def by_path(self) -> dict[str, Pinned]:
        files = dict(self._files)
        for (path, name), regrading in self._regradings.items():
            files[path] = replace(files[path], candidates=files[path].candidates | {name: regrading.side()})
        return files
