"""Runs chosen trials as one Harbor job in this process."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any, NamedTuple, override

import rich
from harbor.agents.factory import AgentFactory
from harbor.job import Job
from harbor.job_plan import JobPlan
from harbor.models.job.config import JobConfig
from harbor.models.task.config import TaskConfig as TaskFile
from harbor.models.task.verifier_mode import task_has_any_separate_verifier
from harbor.models.trial.config import AgentConfig, TaskConfig, TrialConfig
from harbor.models.trial.result import TrialResult

from touchstone_lang.errors import UserError
from touchstone_lang.grading.grade import Grade, ungraded
from touchstone_lang.harbor.chat_agent import ANSWERS, Answer
from touchstone_lang.harbor.job_files import SANDBOX, UNANSWERED_IS_UNGRADED
from touchstone_lang.harbor.sites import stay_local
from touchstone_lang.harbor.trial_folder import read_trial
from touchstone_lang.harbor.verifier import NOTHING_HANDED_IN
from touchstone_lang.plan.base import canonical
from touchstone_lang.scrub import scrub_secrets

Start = Callable[
    [Mapping[str, Any]], Awaitable[Path]
]  # runs a trial, with further options for its agent, to its folder


class JobTrial(NamedTuple):
    task: Path
    settings: Mapping[str, Any]  # of a job file: `agents`, with one entry, and whatever else is this trial's own
    answer: Answer | None = None  # for the chat agent


def job_name() -> str:
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S')}-{token_hex(3)}"


def guarded(trial: JobTrial) -> JobTrial:
    """For someone else's task. Harbor can give a verifier of another class only the agent's own environment."""
    try:
        config = TaskFile.model_validate_toml((trial.task / "task.toml").read_text())
    except (OSError, ValueError):
        return trial  # Harbor refuses it, with the reason
    if task_has_any_separate_verifier(config):
        return trial
    verifier = {**trial.settings.get("verifier", {}), "import_path": "touchstone_lang.harbor:GuardedVerifier"}
    return trial._replace(settings={**trial.settings, "verifier": verifier})


def check_agent(entry: Mapping[str, Any], candidate: str) -> None:
    """Raises `UserError` for a missing key or class, which would otherwise fail every trial after its start."""
    stay_local()
    try:
        AgentFactory.run_preflight(AgentConfig.model_validate(entry))
    except (ValueError, ImportError, RuntimeError, SystemExit) as error:
        raise UserError(f"`{candidate}` cannot start: {scrub_secrets(str(error))}", "no call has been made") from None


async def run_job(
    folder: Path,
    trials: Sequence[JobTrial],
    conduct: Callable[[int, Start], Awaitable[None]],
    *,
    width: int = 4,
    environment: Mapping[str, Any] | None = None,
) -> None:
    """`conduct` gets each trial's index once, `width` at a time. A trial that it does not start is left out."""
    stay_local()
    configs: list[TrialConfig] = []

    class ChosenTrials(Job):
        """Harbor crosses every task with every agent. A run wants only the trials that its store lacks."""

        @override
        def _build_standard_trial_configs(self) -> list[TrialConfig]:
            for trial in trials:
                own = JobConfig.model_validate(trial.settings)
                alone = self.config.model_copy(update={key: getattr(own, key) for key in trial.settings})
                (config,) = JobPlan.build_trial_configs(alone, [TaskConfig(path=trial.task)], job_id=self._id)
                configs.append(config)
            return configs

        @override
        async def _run_trials_with_queue(self, *progress: Any, **named: Any) -> list[TrialResult]:
            """Each trial is handed to Harbor's queue here, so none can be dropped in silence."""
            waiting, results = enumerate(configs), list[TrialResult]()

            async def start(config: TrialConfig, options: Mapping[str, Any]) -> Path:
                if options:
                    agent = config.agent.model_copy(update={"kwargs": {**config.agent.kwargs, **options}})
                    config = config.model_copy(update={"agent": agent})
                results.append(await self._trial_queue.submit(config))
                return folder / config.trial_name

            async def work() -> None:
                for index, config in waiting:
                    await conduct(index, partial(start, config))

            async with asyncio.TaskGroup() as group:
                for _ in range(width):
                    group.create_task(work())
            return results

        @override
        def _init_logger(self) -> None:
            super()._init_logger()  # type: ignore[no-untyped-call]
            if self._console_handler is not None:
                self._console_handler.setLevel(logging.CRITICAL)

    try:
        job = await ChosenTrials.create(_config(folder, trials, width, environment))
    except (ValueError, OSError, SystemExit) as error:
        raise UserError(f"Harbor refused the job: {scrub_secrets(str(error))}") from None
    answers = zip(configs, trials, strict=True)
    token = ANSWERS.set({config.trial_name: trial.answer for config, trial in answers if trial.answer})
    try:
        with _without_harbors_progress():
            await job.run()
    except ExceptionGroup as group:
        cause = group.exceptions[0]
        if isinstance(cause, ValueError | OSError):  # such as a network policy that the environment cannot keep
            raise UserError(f"Harbor stopped the job: {scrub_secrets(str(cause))}", f"see {folder}") from None
        raise cause from None
    finally:
        ANSWERS.reset(token)


def grade_of(folder: Path) -> Grade:
    """Of a trial whose answer our own agent handed in."""
    grade = read_trial(folder).grade()
    if grade.get("reason") == NOTHING_HANDED_IN:
        return ungraded(f"the answer did not reach the verifier; see {folder / 'trial.log'}")
    return grade


def _config(folder: Path, trials: Sequence[JobTrial], width: int, environment: Mapping[str, Any] | None) -> JobConfig:
    return JobConfig.model_validate(
        {
            "job_name": folder.name,
            "jobs_dir": folder.parent,
            "quiet": True,
            "n_concurrent_trials": width,
            "environment": environment or {"import_path": SANDBOX},
            "agents": list(
                {canonical(agent): agent for trial in trials for agent in trial.settings["agents"]}.values()
            ),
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
