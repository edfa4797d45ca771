"""A lane is a way to make attempts. Each is a module with these two functions."""

import importlib
from typing import Protocol, cast

from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.settings import Settings
from touchstone_lang.execute.workshop import Workshop
from touchstone_lang.plan.environment import FOREIGN


class Lane(Protocol):
    def prepare(self, workshop: Workshop, jobs: list[Job]) -> None:
        """Raise `UserError` for whatever would stop these jobs. Every lane is prepared before any call is made."""

    async def run(self, workshop: Workshop, jobs: list[Job]) -> None:
        """Call `workshop.record` once for each job, unless `workshop.halt` is set first."""


def lane_of(job: Job, settings: Settings) -> str:
    """Under `--via harbor` the lane also gets the jobs whose attempts are stored, and has Harbor grade them."""
    if settings.via == "harbor":
        return "via_harbor"
    if job.candidate.recordings is not None:
        return "chat"
    if job.candidate.harness is not None or (job.case.environment or "").startswith(FOREIGN):
        return "agents"
    return "chat" if job.case.conversation is None and job.case.environment is None else "conversation"


def open_lane(name: str) -> Lane:
    return cast(Lane, importlib.import_module(f"touchstone_lang.execute.{name}"))
