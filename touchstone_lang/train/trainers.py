"""The config files and commands for TRL's trainers."""

import json
import re
import shlex
import shutil
import sysconfig
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.plan.training import Training
from touchstone_lang.train.folder import Draft
from touchstone_lang.train.rl import PROMPTS
from touchstone_lang.train.selection import PREFERENCES, SFT
from touchstone_lang.train.sources import Source

TRIAL_BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"  # small enough to try the commands on a CPU
LAUNCHER = "trl_with_tools.py"
TEMPLATE = "tools_template.jinja"
REWARD = "touchstone_reward.py"

_PORTABLE = Path(__file__).with_name("portable")
_SERVES_OPEN_WEIGHTS = ("huggingface/", "hosted_vllm/")


class _Trainer(NamedTuple):
    name: str
    data: str
    settings: str


_WHOLE = "max_length: null  # TRL would cut each example at 1,024 tokens\n"
_TRAINERS = (
    _Trainer("sft", SFT, f"{_WHOLE}assistant_only_loss: true\n"),
    _Trainer("dpo", PREFERENCES, _WHOLE),
    _Trainer(
        "grpo",
        PROMPTS,
        f"reward_funcs:\n  - {REWARD.removesuffix('.py')}.reward\n"
        "num_generations: 8\nmax_completion_length: 512\n"
        "mask_truncated_completions: true  # an answer that was cut off teaches nothing\n",
    ),
)


def base_model(training: Training, sources: Sequence[Source]) -> str | None:
    """The weights to train: as given, or else the student's, where its id is a Hugging Face name."""
    if training.base:
        # The trainers run in the output folder, from which a relative path would lead elsewhere.
        return str(Path(training.base).resolve()) if Path(training.base).is_dir() else training.base
    for candidate in (candidate for source in sources for candidate in source.run.plan.candidates):
        if candidate.name == training.student and (name := candidate.model.id):
            if name.startswith(_SERVES_OPEN_WEIGHTS):
                name = name.partition("/")[2]
            elif not candidate.model.endpoint or name.startswith("openai/"):
                continue
            if re.fullmatch(r"[\w.-]+/[\w.-]+", name):
                return name
    return None


def draft_trainers(draft: Draft, base: str, structured: Collection[str], needs_touchstone: bool) -> dict[str, str]:
    """Write a config for each trainer that has data, and return its command. The folder can be moved."""
    commands = {}
    for trainer in _TRAINERS:
        if draft.rows[trainer.data]:
            draft.file(f"{trainer.name}.yaml").write(_config(trainer, base).encode())
            program = f"python {LAUNCHER}" if trainer.data in structured else "trl"
            if trainer.data == PROMPTS and needs_touchstone:
                program = f"TOUCHSTONE={shlex.quote(_our_command())} {program}"
            commands[trainer.name] = f"{program} {trainer.name} --config {trainer.name}.yaml"
    for name in [*([LAUNCHER, TEMPLATE] if structured else []), *([REWARD] if draft.rows[PROMPTS] else [])]:
        draft.file(name).write((_PORTABLE / name).read_bytes())
    return commands


def _our_command() -> str:
    """In full, since TRL's environment is likely to replace ours on PATH."""
    return shutil.which("touchstone", path=sysconfig.get_path("scripts")) or shutil.which("touchstone") or "touchstone"


def in_folder(out: Path, command: str) -> str:
    """In a subshell, so that several such commands can be pasted in a row."""
    folder = str(out)
    return f"(cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)} && {command})"


def _config(trainer: _Trainer, base: str) -> str:
    return f"""\
# Written by `touchstone train`, which replaces it. A flag after the command overrides any setting.
model_name_or_path: {json.dumps(base, ensure_ascii=False)}
datasets:
  - path: json
    data_files: {trainer.data}
output_dir: models/{trainer.name}
bf16: false  # runs anywhere; pass `--bf16 true` on a GPU that has it
per_device_train_batch_size: 1
gradient_accumulation_steps: 8
report_to: none
{trainer.settings}"""
