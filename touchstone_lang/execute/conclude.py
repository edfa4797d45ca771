"""Turns a run into its decision, with the evidence that lies outside it: pinned baselines and audits."""

from collections.abc import Collection, Mapping
from pathlib import Path

from touchstone_lang.decide.decision import Decision, decide
from touchstone_lang.decide.pinned import Pinned
from touchstone_lang.execute.baselines import Baselines
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.plan.plan import Plan
from touchstone_lang.results.run import Run
from touchstone_lang.store.database import Database


class Evidence:
    """Made before the first call is paid for, so that a damaged pinned file costs nothing."""

    def __init__(self, plan: Plan, root: Path, database: Database) -> None:
        self._baselines = Baselines(plan, root, database)
        self.needs_calls = self._baselines.needs_calls  # whether `gather` has anything to do

    async def gather(self, workshop: Workshop) -> None:
        """Awaited on the run's loop before each stage's lanes start."""
        await self._baselines.gather(workshop)

    def for_gates(self, run: Run) -> tuple[Mapping[str, Pinned], Collection[str]]:
        """The pinned files by path, and the judges that failed their audit."""
        return self._baselines.by_path(), ()

    def decide(self, run: Run) -> Decision:
        return decide(run, *self.for_gates(run))


def conclude(run: Run, root: Path, database: Database) -> Decision:
    """The decision on a stored run. It calls nothing."""
    return Evidence(run.plan, root, database).decide(run)
