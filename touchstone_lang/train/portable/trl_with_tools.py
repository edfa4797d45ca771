"""Runs TRL's SFT or DPO trainer on conversations with tool calls or history. Written by `touchstone train`.

    python trl_with_tools.py sft --config sft.yaml

It takes the settings of the `trl` command, and mends what that would get wrong in silence. Chat templates want a
call's arguments as a map, where OpenAI's format has JSON text. Some templates leave tool calls out altogether. And
turns with a weight of 0 are context, not something to learn.
"""

# mypy: disable-error-code="import-not-found"

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import datasets
import trl
from transformers import AutoTokenizer

TRAINERS = {"sft": (trl.SFTConfig, trl.SFTTrainer), "dpo": (trl.DPOConfig, trl.DPOTrainer)}
COLUMNS = {"sft": ("prompt", "completion"), "dpo": ("prompt", "chosen", "rejected")}


def main(method: str, arguments: list[str]) -> None:
    config_class, trainer_class = TRAINERS[method]
    config, model, data = trl.TrlParser(
        (config_class, trl.ModelConfig, trl.DatasetMixtureConfig)
    ).parse_args_and_config(arguments)
    # Left to itself, the loader guesses the columns from the first rows and rejects later ones that differ.
    features = {column: datasets.List(datasets.Json()) for column in COLUMNS[method]}
    lines = datasets.load_dataset("text", data_files=[entry.data_files for entry in data.datasets], split="train")
    rows = lines.map(
        to_row, remove_columns="text", features=datasets.Features({**features, "tools": datasets.Value("string")})
    )
    tokenizer = AutoTokenizer.from_pretrained(model.model_name_or_path, revision=model.model_revision)
    if any('"tool_calls":' in line["text"] for line in lines) and not shows_tool_calls(tokenizer):
        print("This model's chat template leaves out tool calls, so it is trained and saved with tools_template.jinja.")
        tokenizer.chat_template = Path(__file__).with_name("tools_template.jinja").read_text()
    loading = {"revision": model.model_revision, "dtype": model.dtype, "attn_implementation": model.attn_implementation}
    config.model_init_kwargs = loading | (config.model_init_kwargs or {})
    trainer = trainer_class(
        model=model.model_name_or_path,
        args=config,
        train_dataset=rows,
        processing_class=tokenizer,
        peft_config=trl.get_peft_config(model),
        quantization_config=trl.get_quantization_config(model),
    )
    trainer.train(resume_from_checkpoint=config.resume_from_checkpoint)
    trainer.save_model(config.output_dir)


def to_row(line: dict[str, str]) -> dict[str, Any]:
    row = json.loads(line["text"])
    tools = row.pop("tools", None)
    if "messages" in row:
        messages = row["messages"]
        first = next(n for n, turn in enumerate(messages) if turn["role"] == "assistant" and turn.get("weight") != 0)
        row = {"prompt": messages[:first], "completion": messages[first:]}
    for message in (message for side in row.values() for message in side):
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    return {**row, "tools": json.dumps(tools)}


def shows_tool_calls(tokenizer: Any) -> bool:
    call = {"id": "call00001", "type": "function", "function": {"name": "probe_tool", "arguments": {}}}
    turns = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "", "tool_calls": [call]}]
    return bool(tokenizer.chat_template) and "probe_tool" in tokenizer.apply_chat_template(turns, tokenize=False)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TRAINERS:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
