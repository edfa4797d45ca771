"""Turns a run into its decision, with the evidence that lies outside it: pinned baselines and audits."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from touchstone_lang.decide.audit import Trust
from touchstone_lang.decide.decision import Decision, decide, with_judges
from touchstone_lang.decide.pinned import Pinned
from touchstone_lang.execute.baselines import Baselines
from touchstone_lang.execute.settings import Settings
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.plan.plan import Plan
from touchstone_lang.results.run import Run
from touchstone_lang.store import attachments
from touchstone_lang.store.database import Database


class Evidence:
    """Made before the first call is paid for, so that a damaged pinned file costs nothing."""

    def __init__(self, plan: Plan, root: Path, database: Database, settings: Settings) -> None:
        self._baselines = Baselines(plan, root, database, settings.only)
        self._plan, self._audits = plan, None
        if plan.judges:
            from touchstone_lang.execute.audits import Audits, suites_by_judge

            self._audits = Audits(plan, database, suites_by_judge(plan), settings.fresh)

    @property
    def audit_calls(self) -> int:
        """The calls that the audits still need."""
        return self._audits.calls_needed if self._audits else 0

    @property
    def needs_calls(self) -> bool:
        """Whether `gather` has anything to do."""
        return self._baselines.needs_calls or self.audit_calls > 0

    async def gather(self, workshop: Workshop) -> None:
        """Awaited on the run's loop before each stage's lanes start."""
        await self._baselines.gather(workshop)
        if self._audits and self.audit_calls:
            await self._audits.gather(workshop)

    def for_gates(self, run: Run) -> tuple[Mapping[str, Pinned], Collection[str]]:
        """The pinned files by path, and the judges that did not pass their audit."""
        return self._baselines.by_path(), distrusted(self._judges(run))

    def decide(self, run: Run) -> Decision:
        return _decision(run, self._baselines, self._judges(run))

    def to_keep(self) -> dict[str, Any] | None:
        """For `conclude`."""
        if not self._audits and not any(gate.pinned for gate in self._plan.gates.values()):
            return None
        return {"baselines": self._baselines.texts(), "audits": self._audits.heard if self._audits else {}}

    def baselines_verdicts(self) -> list[bytes]:
        return [job.verdicts_key for job, _ in self._baselines.to_grade()]

    def _judges(self, run: Run) -> tuple[Trust, ...]:
        return self._audits.standings(run) if self._audits else ()


def conclude(run: Run, root: Path, database: Database) -> Decision:
    """A stored run's decision, whatever has been pinned or audited since. It calls nothing."""
    kept = _kept(run, database)
    baselines = Baselines(run.plan, root, database, run.only, kept.get("baselines"))
    return _decision(run, baselines, _standings(run, database, kept.get("audits")))


def conclude_anew(run: Run, root: Path, database: Database) -> Decision:
    """On today's pinned files and audits, for a run that has been graded again. It calls nothing."""
    return _decision(run, Baselines(run.plan, root, database, run.only), _standings(run, database, None))


def standings_of(run: Run, database: Database) -> tuple[Trust, ...]:
    return _standings(run, database, _kept(run, database).get("audits"))


def _kept(run: Run, database: Database) -> dict[str, Any]:
    """What `Evidence.to_keep` gave. A run that was killed has none."""
    return attachments.read(database, run.id, "evidence") or {}


def _standings(run: Run, database: Database, heard: dict[str, Any] | None) -> tuple[Trust, ...]:
    if not run.plan.judges:
        return ()
    from touchstone_lang.execute.audits import trust_of

    return trust_of(run, database, heard)


def _decision(run: Run, baselines: Baselines, judges: tuple[Trust, ...]) -> Decision:
    return with_judges(decide(run, baselines.by_path(), distrusted(judges)), judges)


def distrusted(judges: tuple[Trust, ...]) -> list[str]:
    return [each.judge for each in judges if each.blocks]
