"""A config's prompts: text or chat, inline or in files."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from touchstone_lang.data.load import read_text
from touchstone_lang.errors import UserError
from touchstone_lang.importers.promptfoo import documents
from touchstone_lang.importers.promptfoo.documents import Entries, entries
from touchstone_lang.importers.promptfoo.gaps import Place, Untranslatable
from touchstone_lang.importers.promptfoo.variables import Variables
from touchstone_lang.syntax.writing import literal

_PATH = re.compile(
    r"(file|portkey|langfuse|helicone)://.*|exec:.*|[^\s{]+\.(txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s)(:\w+)?"
)


class Prompt(NamedTuple):
    label: str
    place: Place
    body: str | list[Any] | Untranslatable  # a template, or messages that hold templates

    def source(self, variables: Variables, prefix: str, suffix: str, chat: bool) -> str:
        if isinstance(self.body, Untranslatable):
            raise self.body
        if isinstance(self.body, str):
            text = prefix + self.body + suffix
            return _written([{"role": "user", "content": text}] if chat else text, variables)
        if prefix or suffix:
            raise Untranslatable("a `prefix` or `suffix` cannot be added to a chat prompt")
        return _written(self.body, variables)


def _written(value: Any, variables: Variables) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_written(item, variables) for item in value)}]"
    if isinstance(value, dict):
        pairs = (f"{key if key.isidentifier() else literal(key)}: {_written(value[key], variables)}" for key in value)
        return f"{{ {', '.join(pairs)} }}"
    return variables.text(value).source if isinstance(value, str) else literal(value)


def read_prompts(config: Entries, folder: Path) -> list[Prompt]:
    given = list(config.each("prompts"))
    if isinstance(labels := config.get("prompts"), Entries):
        given = [({"id": path, "label": label}, labels.at(path)) for path, label in labels.items()]
    prompts: list[Prompt] = []
    for each, place in given or [("{{prompt}}", config.place)]:
        entry = Entries(place, {"raw": each}) if isinstance(each, str) else entries(each, place, "a prompt")
        raw, label = entry.get("raw") or entry.get("id"), str(entry.get("label") or "")
        if not isinstance(raw, str):
            raise place.mistake("this prompt has no text", 'write it in quotes, as in "{{question}}", or give `raw`')
        try:
            if entry.get("config"):
                raise Untranslatable("a prompt's own `config` has no equivalent; move it to a model")
            if not _PATH.fullmatch(raw):
                prompts.append(Prompt(label, place, _body(raw, place, folder)))
                continue
            for path in documents.files(raw, folder):
                prompts += [Prompt(label or path.stem, at, _body(text, at, folder)) for text, at in _in_file(path)]
        except Untranslatable as reason:
            prompts.append(Prompt(label, place, reason))
    return prompts or [Prompt("", config.at("prompts"), Untranslatable("the prompt files are empty"))]


def _in_file(path: Path) -> Iterator[tuple[str, Place]]:
    text, suffix = read_text(path), path.suffix.lower()
    if suffix == ".txt":
        line = 1
        for part in re.split(r"(?m)^[ \t]*---[ \t]*$", text.replace("\r\n", "\n")):
            if part.strip():
                yield part.strip(), Place(path, line + part[: -len(part.lstrip())].count("\n"))
            line += part.count("\n")
    elif suffix == ".jsonl":
        yield from ((row, Place(path, line)) for line, row in enumerate(text.split("\n"), 1) if row.strip())
    elif suffix in (".yaml", ".yml"):
        yield json.dumps(documents.read(path)), Place(path, 1)
    elif suffix in (".md", ".j2", ".json"):
        yield text, Place(path, 1)
    else:
        raise Untranslatable(f"prompts in a `{suffix}` file are not read; save them as .txt")


def _body(text: str, place: Place, folder: Path) -> str | list[Any] | Untranslatable:
    start = text.lstrip()
    if not re.match(r'- role:|\[\s*\{|\{\s*"', start):
        return text
    try:
        value = documents.parse(text, place) if start[0] == "-" else json.loads(text)
    except (ValueError, UserError):
        return Untranslatable("this chat prompt is built by a template; write it as `messages`")
    if not (isinstance(value, list) and all(isinstance(message, dict) and "role" in message for message in value)):
        return Untranslatable("this prompt is JSON, but not a list of messages")
    messages: list[Any] = documents.followed(value, folder)
    return messages
