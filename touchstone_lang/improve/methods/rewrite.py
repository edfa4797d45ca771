"""Has a model rewrite a prompt file in the light of the practice trials that failed."""

import json
import re
import sys
from typing import Any

from touchstone_lang.improve.methods.climbing import Round, climb, target

_BRIEF = """You improve the prompt of an assistant. You are shown its prompt and tasks that it got wrong. \
Work out the general cause, and write a better prompt. It will be tested on other tasks, so do not copy these tasks or \
their answers into it. Reply with the whole new prompt between <prompt> and </prompt>."""
_PLACEHOLDER = re.compile(r"\{\{\s*[\w.]+\s*\}\}|\$?\{\w+\}")
_FILES = ("*prompt*.txt", "*prompt*.md", "*prompt*.j2", "system*.txt", "system*.md", "*.txt", "*.md")
_LONGEST = 1500


def propose(round_: Round) -> str | None:
    file = target(round_, _FILES, "prompt")
    prompt = file.read_text(encoding="utf-8-sig").strip()
    failed = [trial for trial in round_.trials if (trial["score"] or 0) < 1]
    if not failed:
        return None
    # Each round starts further along, so that a rejected rewrite is not asked for again in the same words.
    start, count = round_.notes.get("shown", 0) % len(failed), max(round_.options.get("failures", 6), 1)
    shown = (failed[start:] + failed[:start])[:count]
    round_.notes["shown"] = start + len(shown)
    placeholders = sorted(set(_PLACEHOLDER.findall(prompt)))
    parts = [f"<prompt>\n{prompt}\n</prompt>", *map(_failure, shown)]
    parts += [f"<tried>\n{each}\n</tried>" for each in round_.notes.get("tried", [])[-2:] if each != prompt]
    parts += [f"Keep these placeholders as they are: {' '.join(placeholders)}"] * bool(placeholders)
    parts.append("Write the new prompt.")
    reply = round_.ask([{"role": "system", "content": _BRIEF}, {"role": "user", "content": "\n\n".join(parts)}])
    written = reply.rpartition("<prompt>")[2].partition("</prompt>")[0].strip()
    round_.notes.setdefault("tried", []).append(written)
    if not written or any(each not in written for each in placeholders):
        print(f"the model wrote: {reply}", file=sys.stderr)
        return "the rewrite was empty or lost a placeholder"
    file.write_text(written + "\n", encoding="utf-8")
    return f"rewrote {file.name} from {len(shown)} of {len(failed)} failures"


def _failure(trial: dict[str, Any]) -> str:
    fields = {
        "task": trial["messages"][-1].get("content"),
        "tool calls": [[call["name"], call["args"]] for step in trial["steps"] or () for call in step.get("calls", ())],
        "its answer": trial["output"],
        "right answer": trial["solution"],
        "what was wrong": "; ".join(trial["reasons"]),
    }
    texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in fields.items() if value}
    return "\n".join(["<failure>", *(f"{name}: {text[:_LONGEST]}" for name, text in texts.items()), "</failure>"])


if __name__ == "__main__":
    climb(propose)
