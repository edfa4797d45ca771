"""What one of Harbor's agents did in a trial, as an attempt that can be graded again without it."""

from collections.abc import Callable, Mapping
from pathlib import Path

from touchstone_lang.grading.chat import content_text
from touchstone_lang.grading.trace import Attempt, ToolKind, split_thinking
from touchstone_lang.grading.turns import join_turns
from touchstone_lang.harbor.task_files import step_names
from touchstone_lang.harbor.trial_folder import HarborTrial
from touchstone_lang.harbor.verifier import TURNS, Unacceptable, answer_in
from touchstone_lang.models.exchange import CallError
from touchstone_lang.plan.case import Case
from touchstone_lang.sandbox.files import TooLarge

_FIGURES = ("cost", "latency", "input_tokens", "output_tokens")
_HANDED_IN = "artifacts/logs/artifacts"


def attempt_of(
    trial: HarborTrial, case: Case, kinds: Mapping[str, ToolKind], workdir: str | None, keep: Callable[[Path], str]
) -> Attempt:
    """`keep` names a workspace's snapshot. Raises `CallError` where the agent never got to finish or to fail."""
    if reason := trial.agent_error or (workdir and trial.lost_files()):
        raise CallError(reason)

    def completed(attempt: Attempt, folder: Path, handed_in: Path) -> Attempt:
        try:
            if (answer := answer_in(handed_in)) is not None:
                attempt["output"] = split_thinking(answer)[0]
        except Unacceptable:
            attempt["stop"] = "token_limit"
        if workdir is not None and trial.stop != "storage_limit":
            left = folder / "artifacts" / workdir.lstrip("/")
            if not left.is_dir() or not left.resolve().is_relative_to(folder.resolve()):
                raise CallError(f"the workspace did not come back from the environment; see {trial.folder}")
            try:
                attempt["workspace"] = keep(left)
            except TooLarge:
                attempt["stop"] = "storage_limit"
        return attempt

    whole = trial.attempt(kinds)
    if not step_names(case):
        return completed(whole, trial.folder, trial.folder / _HANDED_IN)
    assert case.conversation is not None
    parts = []
    for turn, step in enumerate(trial.steps, 1):
        folder = trial.folder / "steps" / step
        own = HarborTrial(folder, trial.task, {}, {}, {}, None).attempt(kinds)
        parts.append(completed(own, folder, folder / _HANDED_IN / Path(TURNS).name / str(turn)))
    joined = join_turns(parts, [*map(content_text, case.conversation.turns)])
    measured = {figure: value for figure, value in whole.items() if figure in _FIGURES}
    stop = next((each["stop"] for each in parts if each["stop"] == "storage_limit"), whole["stop"])
    return joined | measured | {"stop": stop}  # type: ignore[return-value]
