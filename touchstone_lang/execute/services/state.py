"""`state` and `initial_state`: a trial stores only its changes, and the rest is the case's."""

from contextlib import AsyncExitStack
from functools import cached_property
from typing import Any

from touchstone_lang.execute.jobs import Job
from touchstone_lang.execute.services import BaseService, Serve
from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harnesses.states import States


class Service(BaseService):
    @cached_property
    def states(self) -> States:
        return States(self.workshop.root)

    def bind(self, job: Job, attempt: Attempt, stack: AsyncExitStack) -> Serve:
        async def initial() -> Any:
            return self.states.initial(job.case)

        return initial
