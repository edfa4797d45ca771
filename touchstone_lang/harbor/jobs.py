"""Runs chosen trials as one Harbor job in this process."""

import logging
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast, override

import rich
from harbor.job import Job
from harbor.job_plan import JobPlan
from harbor.models.job.config import JobConfig
from harbor.models.trial.config import AgentConfig, TaskConfig, TrialConfig
from harbor.trial.hooks import TrialHookEvent

from touchstone_lang.grading.grade import Grade, ungraded
from touchstone_lang.harbor.chat_agent import ANSWERS, Answer
from touchstone_lang.harbor.job_files import SANDBOX, UNANSWERED_IS_UNGRADED
from touchstone_lang.harbor.trial_folder import read_object, read_trial
from touchstone_lang.harbor.verifier import GRADE_FILE, NOTHING_HANDED_IN
from touchstone_lang.plan.base import canonical


class JobTrial(NamedTuple):
    task: Path
    agent: Mapping[str, Any]  # an entry of a job file's `agents`
    answer: Answer | None = None  # for the chat agent


async def run_job(
    folder: Path,
    trials: Sequence[JobTrial],
    finished: Callable[[int, Grade], Awaitable[None]],
    *,
    width: int = 4,
    environment: Mapping[str, Any] | None = None,
) -> None:
    """`finished` gets each trial's index and grade exactly once, unless the job is cancelled first."""
    os.environ["HARBOR_TELEMETRY"] = "0"
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    indexes: dict[str, int] = {}

    class ChosenTrials(Job):
        """Harbor crosses every task with every agent. A run wants only the trials that its store lacks."""

        @override
        def _build_standard_trial_configs(self) -> list[TrialConfig]:
            configs = []
            for index, trial in enumerate(trials):
                alone = self.config.model_copy(update={"agents": [AgentConfig.model_validate(trial.agent)]})
                (config,) = JobPlan.build_trial_configs(alone, [TaskConfig(path=trial.task)], job_id=self._id)
                indexes[config.trial_name] = index
                configs.append(config)
            return configs

        @override
        def _init_logger(self) -> None:
            super()._init_logger()  # type: ignore[no-untyped-call]
            if self._console_handler is not None:
                self._console_handler.setLevel(logging.CRITICAL)

    async def ended(event: TrialHookEvent) -> None:
        failure = event.result.exception_info
        if failure is None or failure.exception_type != "CancelledError":
            index = indexes.pop(event.trial_name)
            await finished(index, grade_of(folder / event.trial_name, answered=trials[index].answer is not None))

    job = await ChosenTrials.create(_config(folder, trials, width, environment))
    job.on_trial_ended(ended)
    token = ANSWERS.set({name: answer for name, index in indexes.items() if (answer := trials[index].answer)})
    try:
        with _without_harbors_progress():
            await job.run()
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
    finally:
        ANSWERS.reset(token)
    for index in indexes.values():
        await finished(index, ungraded(f"Harbor did not run this trial; see {folder / 'job.log'}"))


def grade_of(folder: Path, *, answered: bool = False) -> Grade:
    """The score is Harbor's reward, and the verifier's side file explains it. With no valid reward it is an error."""
    trial = read_trial(folder)
    side = read_object(folder / "verifier" / GRADE_FILE)
    side.pop("format", None)
    if side.get("outcome") == "error":
        return cast(Grade, side)
    if trial.error is not None or not side:
        return trial.grade()
    if answered and side.get("reason") == NOTHING_HANDED_IN:
        return ungraded(f"the answer did not reach the verifier; see {folder / 'trial.log'}")
    return cast(Grade, side | {"score": trial.rewards["reward"]})


def _config(folder: Path, trials: Sequence[JobTrial], width: int, environment: Mapping[str, Any] | None) -> JobConfig:
    return JobConfig.model_validate(
        {
            "job_name": folder.name,
            "jobs_dir": folder.parent,
            "quiet": True,
            "n_concurrent_trials": width,
            "environment": environment or {"import_path": SANDBOX},
            "agents": list({canonical(trial.agent): trial.agent for trial in trials}.values()),
            "tasks": [{"path": task} for task in dict.fromkeys(trial.task for trial in trials)],
            "override_error_policy": UNANSWERED_IS_UNGRADED,
        }
    )


@contextmanager
def _without_harbors_progress() -> Iterator[None]:
    """Even a quiet job draws a bar, on Rich's global console and so on standard output."""
    console = rich.get_console()
    quiet, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = quiet
