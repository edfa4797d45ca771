"""The Harbor agent for chat cases. It runs on the host, so no key ever enters a sandbox."""

import json
import tomllib
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from importlib import metadata
from pathlib import Path
from typing import ClassVar, override

from harbor.agents.base import BaseAgent
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import ApiError
from harbor.agents.options import AgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from pydantic import Field

from touchstone_lang.grading.trace import Attempt
from touchstone_lang.harbor.atif import to_atif
from touchstone_lang.harbor.box import box_of
from touchstone_lang.harbor.plan_answers import PlanAnswers
from touchstone_lang.harbor.verifier import ORIGIN_FILE
from touchstone_lang.plan.case import Message
from touchstone_lang.sandbox.box import Box

Answer = Callable[[Box], Awaitable[tuple[list[Message], Attempt]]]
# Set by a caller that runs the job in its own process and has the answers' source, by Harbor's name for each trial.
ANSWERS: ContextVar[Mapping[str, Answer]] = ContextVar("answers")

_VERSION = metadata.version("touchstone-lang")


class ChatOptions(AgentOptions):
    candidate: str = Field(description="The candidate's name in the plan.")
    plan: Path | None = Field(default=None, description="The plan.json that `touchstone compile` wrote.")


class ChatAgent(BaseAgent):
    """Sends the case's own messages, not instruction.md, so that a model sees what it would see in process."""

    capabilities = AgentCapabilities(atif=True)
    options_model: ClassVar[type[AgentOptions] | None] = ChatOptions
    options: ChatOptions
    _trajectory: str | None = None

    @staticmethod
    @override
    def name() -> str:
        return "touchstone"

    @override
    def version(self) -> str:
        return _VERSION

    @override
    async def setup(self, environment: BaseEnvironment) -> None:
        """There is nothing to install."""

    @override
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        self._environment, file = environment, self.logs_dir / "trajectory.json"
        if self._trajectory is not None:  # a later step: the whole conversation was had, and paid for, in the first
            file.write_text(self._trajectory)
            context.cost_usd, context.n_input_tokens, context.n_output_tokens = 0.0, 0, 0
            return
        try:
            messages, attempt = await self._answer(environment.environment_name)
            trajectory = to_atif(messages, attempt, version=_VERSION, model=self.model_name, session=self.session_id)
            self._trajectory = json.dumps(trajectory)
            file.write_text(self._trajectory)
        except Exception as error:
            self._leave_origin()
            # After an exception that it does not know, Harbor grades the missing answer and counts the 0.
            raise ApiError(str(error) or type(error).__name__) from None
        context.cost_usd = attempt.get("cost")
        context.n_input_tokens = attempt.get("input_tokens")
        context.n_output_tokens = attempt.get("output_tokens")

    def _leave_origin(self) -> None:
        """In place of the verifier, which will not run."""
        task = tomllib.loads((self._environment.environment_dir.parent / "task.toml").read_text("utf-8"))
        if ours := task.get("metadata", {}).get("touchstone"):
            (self.logs_dir / ORIGIN_FILE).write_text(json.dumps(ours))

    async def _answer(self, task: str) -> tuple[list[Message], Attempt]:
        trial = self.logs_dir.parent
        if self.options.plan is not None:
            return await PlanAnswers.of(self.options.plan, trial.parent).answer(self.options.candidate, task, trial)
        if trial.name not in ANSWERS.get({}):
            raise LookupError("this job was started by `touchstone run`; run that again to continue it")
        return await ANSWERS.get()[trial.name](await box_of(self._environment))
