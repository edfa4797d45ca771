"""Runs TRL's SFT, DPO or GRPO trainer on conversations with tools or history. Written by `touchstone train`.

    python trl_with_tools.py sft --config sft.yaml

It takes the settings of the `trl` command, and mends what that would get wrong in silence. Chat templates want a
call's arguments as a map, where OpenAI's format has JSON text. Some templates leave tool calls out altogether. And
turns with a weight of 0 are context, not something to learn. For GRPO it gives TRL's tool loop the spec's own tools,
and the reward function what it needs to count tokens and to tell a completion that was cut off.
"""

# mypy: disable-error-code="import-not-found"

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any

import datasets
import trl
from transformers import AutoTokenizer
from trl.chat_template_utils import qwen3_template
from trl.scripts.grpo import GRPOScriptArguments

CONFIGS = {"sft": trl.SFTConfig, "dpo": trl.DPOConfig, "grpo": trl.GRPOConfig}
COLUMNS = {"sft": ("prompt", "completion"), "dpo": ("prompt", "chosen", "rejected"), "grpo": ("prompt",)}


def main(method: str, arguments: list[str]) -> None:
    own = [GRPOScriptArguments] if method == "grpo" else []
    parser = trl.TrlParser((CONFIGS[method], trl.ModelConfig, trl.DatasetMixtureConfig, *own))
    config, model, data, *script = parser.parse_args_and_config(arguments)
    if script and (script[0].reward_funcs != ["touchstone_reward.reward"] or script[0].reward_model_name_or_path):
        sys.exit("This script rewards with touchstone_reward.reward alone. To add rewards, edit its `grpo_trainer`.")
    # Left to itself, the loader guesses the columns from the first rows and rejects later ones that differ.
    features = {column: datasets.List(datasets.Json()) for column in COLUMNS[method]}
    features |= {column: datasets.Value("string") for column in (("task", "environment") if script else ("tools",))}
    lines = datasets.load_dataset("text", data_files=[entry.data_files for entry in data.datasets], split="train")
    rows = lines.map(to_row, remove_columns="text", features=datasets.Features(features))
    tokenizer = AutoTokenizer.from_pretrained(model.model_name_or_path, revision=model.model_revision)
    has_calls = any('"tool_calls":' in line["text"] for line in lines) or (script and any(rows["environment"]))
    if has_calls and not shows_tool_calls(tokenizer):
        print("This model's chat template leaves out tool calls, so it is trained and saved with tools_template.jinja.")
        tokenizer.chat_template = Path(__file__).with_name("tools_template.jinja").read_text()
    if tokenizer.chat_template == Path(__file__).with_name("tools_template.jinja").read_text():
        # It writes calls as Qwen3 does, and ends a turn with the model's own token.
        content = {**qwen3_template["fields"]["content"], "close_pattern": re.escape(tokenizer.eos_token) + r"\s*"}
        tokenizer.response_template = {**qwen3_template, "fields": {**qwen3_template["fields"], "content": content}}
    loading = {"revision": model.model_revision, "dtype": model.dtype, "attn_implementation": model.attn_implementation}
    config.model_init_kwargs = loading | (config.model_init_kwargs or {})
    trainer = {"sft": trl.SFTTrainer, "dpo": trl.DPOTrainer, "grpo": grpo_trainer}[method](
        model=model.model_name_or_path,
        args=config,
        train_dataset=rows,
        processing_class=tokenizer,
        peft_config=trl.get_peft_config(model),
        quantization_config=trl.get_quantization_config(model),
    )
    trainer.train(resume_from_checkpoint=config.resume_from_checkpoint)
    trainer.save_model(config.output_dir)


def grpo_trainer(**settings: Any) -> Any:
    from touchstone_reward import environment, follow, reward

    tasks = {row["environment"]: row["task"] for row in settings["train_dataset"]}
    factories = {name: environment(task if name else None) for name, task in tasks.items()} if any(tasks) else None
    trainer = trl.GRPOTrainer(reward_funcs=reward, environment_factory=factories, **settings)
    if factories:
        # TRL would describe a tool by its Python signature, which cannot say all that the spec's schema does.
        trainer._env_tools.update({name: factory.tools for name, factory in factories.items()})
    follow(trainer)
    return trainer


def to_row(line: dict[str, str]) -> dict[str, Any]:
    row = json.loads(line["text"])
    others = {"tools": json.dumps(row.pop("tools", None))}
    if "task" in row:
        others = {"task": row.pop("task"), "environment": row.pop("environment", "")}
    if "messages" in row:
        messages = row["messages"]
        first = next(n for n, turn in enumerate(messages) if turn["role"] == "assistant" and turn.get("weight") != 0)
        row = {"prompt": messages[:first], "completion": messages[first:]}
    for message in (message for side in row.values() for message in side):
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    return {**row, **others}


def shows_tool_calls(tokenizer: Any) -> bool:
    call = {"id": "call00001", "type": "function", "function": {"name": "probe_tool", "arguments": {}}}
    turns = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "", "tool_calls": [call]}]
    return bool(tokenizer.chat_template) and "probe_tool" in tokenizer.apply_chat_template(turns, tokenize=False)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in CONFIGS:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
