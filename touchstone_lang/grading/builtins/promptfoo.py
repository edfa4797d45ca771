"""As promptfoo reads an answer

An imported spec's thresholds were tuned to these readings. A new spec is better served by the built-ins of the same
names.
"""

from __future__ import annotations

import math
import re
from collections import Counter

from .. import json_text
from ..faults import GradingError, Lack
from ..frame import Trial
from ..javascript.conversion import SPACE, stringified, units
from ..table import Share, builtin
from ..trace import Step
from ..values import Value, preview
from .similarity import Reference, best_gleu, edit_distance, f1_of, listed_references, runs_of, size_of
from .trace import steps_of

_IMPORT_AGAIN = "import the config again"
_NO_MATCH = 1e-7  # stands for a precision of 0, whose logarithm BLEU needs


@builtin("promptfoo.bleu")
def bleu(text: str, reference: Reference | list[Reference]) -> Share:
    """BLEU over words split at white space, with no smoothing. Each length of run uses its best reference."""
    words, *references = (each.lower().split() for each in (text, *listed_references(reference)))
    if not words:
        return 0.0
    logs = []
    for size in range(1, min(4, len(words)) + 1):
        found = runs_of(words, size)
        shared = max(size_of(found & runs_of(each, size)) for each in references)
        logs.append(math.log(shared / size_of(found) or _NO_MATCH))
    nearest = min(map(len, references), key=lambda length: (abs(length - len(words)), length))
    return math.exp(sum(logs) / len(logs) + min(0, 1 - nearest / len(words)))


@builtin("promptfoo.gleu")
def gleu(text: str, reference: Reference | list[Reference]) -> Share:
    """GLEU over words split at white space, without their closing full stops."""
    words, *references = (
        [word.rstrip(".") for word in each.lower().split()] for each in (text, *listed_references(reference))
    )
    return best_gleu(words, references, 4) if any(words) else 0.0


@builtin("promptfoo.rouge_n")
def rouge_n(text: str, reference: Reference) -> Share:
    """ROUGE-1 over Penn Treebank tokens, in which a punctuation mark counts as a word."""
    from ..treebank import tokens

    found, wanted = Counter(tokens(text)), Counter(tokens(reference))
    return f1_of(size_of(found & wanted), size_of(found), size_of(wanted))


@builtin("promptfoo.edit_distance")
def edits(text: str, other: str) -> int:
    """`edit_distance`, with an emoji counting as two characters."""
    return edit_distance(units(text), units(other))


@builtin("promptfoo.word_count")
def word_count(text: str) -> int:
    """How many parts white space divides `text` into."""
    return len(re.findall(f"[^{SPACE}]+", text))


@builtin("promptfoo.json_maps")
def json_maps(text: str) -> list[Value]:
    """The outermost maps within `text`. Near misses count: `{a: 1}`, a comment, or a closing brace left out."""
    from ..lenient_json import maps_in

    return list(maps_in(text))


@builtin("promptfoo.parsed")
def parsed(text: str) -> Value:
    """An answer that was asked for with a JSON Schema: its value, or if it is not JSON its text."""
    try:
        return json_text.parse(text)
    except Lack:
        return text


@builtin("promptfoo.is_xml")
def is_xml(text: str, paths: list[str] | None = None) -> bool:
    """Whether `text`, untrimmed, is XML that declares its prefixes, has no DTD of its own, and has all of `paths`."""
    from ..lenient_markup import has_paths, strict_tree

    tree = strict_tree(text)
    return tree is not None and has_paths(tree, paths or [])


@builtin("promptfoo.contains_xml")
def contains_xml(text: str, paths: list[str] | None = None) -> bool:
    """Whether some tag in `text` is closed in turn, and the outermost such elements have all of `paths`."""
    from ..lenient_markup import has_paths, loose_trees

    return any(has_paths(tree, paths or []) for tree in loose_trees(text))


@builtin("promptfoo.is_html")
def is_html(text: str) -> bool:
    """Whether `text` has an HTML element, and no text outside its elements. Tags need not be closed."""
    from ..lenient_markup import is_wrapped_in_html

    return is_wrapped_in_html(text)


@builtin("promptfoo.contains_html")
def contains_html(text: str) -> bool:
    """Whether `text` has a doctype, opens a common tag, or has two lesser signs such as an entity and an attribute."""
    from ..lenient_markup import looks_like_html

    return looks_like_html(text)


@builtin("promptfoo.expected")
def expected(cell: str, kind: str) -> str:
    """The text that an `__expected` cell asks for. A cell with another kind of assertion is a compile error."""
    from ..promptfoo_cells import read_cell

    found = read_cell(cell)
    if found.head != kind:
        raise Lack(f"this row asks for `{found.head}`, but its case checks `{kind}`; {_IMPORT_AGAIN}")
    if not found.value:
        raise Lack("this row expects nothing")
    if found.value.startswith("file://") or "{{" in found.value or "{%" in found.value:
        raise Lack(f"this row expects a file or a template, but its case checks plain text; {_IMPORT_AGAIN}")
    return found.value


@builtin("promptfoo.unchanged")
def unchanged(cell: str, imported: str) -> bool:
    """True, if a cell is what the import found in its column and wrote into the case. Any other is a compile error."""
    if cell.strip() != imported:
        raise Lack(f"this row has {preview(cell)} where its case assumes {preview(imported)}; {_IMPORT_AGAIN}")
    return True


@builtin("promptfoo.has_only")
def has_only(row: dict[str, Value], columns: list[str]) -> bool:
    """True, if no column of promptfoo's own but these bears on the row's verdict. Any other is a compile error."""
    from ..promptfoo_cells import LABELS

    for name, cell in row.items():
        if name.startswith("__") and name not in columns and not re.match(LABELS, name) and str(cell).strip():
            raise Lack(f"this row has `{name}`, which its case does not read; {_IMPORT_AGAIN}")
    return True


def _first_reply(trial: Trial) -> Step:
    for step in steps_of(trial):
        if step["source"] == "agent":
            return step
    raise GradingError("the trace has no reply")


@builtin("promptfoo.reply", reads=("trace",), attribute=True)
def reply(trial: Trial) -> Value:
    """The model's first reply: its text, or its tool calls in OpenAI's form, or with both the whole message."""
    step = _first_reply(trial)
    calls = [
        {
            "id": call["id"],
            "type": "function",
            "function": {"name": call["name"], "arguments": call.get("unparsed", stringified(call["args"]))},
        }
        for call in step.get("calls", ())
    ]
    if calls and step["text"]:
        return {"role": "assistant", "content": step["text"], "tool_calls": calls}
    return calls or step["text"]


@builtin("promptfoo.text")
def text(value: Value) -> str:
    """Text as it is, and anything else as JSON without spaces."""
    return value if type(value) is str else stringified(value)


@builtin("promptfoo.tools", reads=("trace",), attribute=True)
def tools(trial: Trial) -> list[str]:
    """The tools that the first reply called, each named once."""
    return list(dict.fromkeys(call["name"] for call in _first_reply(trial).get("calls", ())))


@builtin("promptfoo.tool_f1", reads=("trace",))
def tool_f1(trial: Trial, names: list[str]) -> Share:
    """The F1 of `promptfoo.tools` against `names`. Order and repeats do not count."""
    called, wanted = set(tools(trial)), set(names)
    return f1_of(len(called & wanted), len(called), len(wanted))


@builtin("promptfoo.valid_calls", reads=("trace",), attribute=True)
def valid_calls(trial: Trial) -> bool:
    """Whether the first reply called tools, all of them on offer and with arguments that fit their schemas."""
    from ..json_schema.validate import errors

    calls = _first_reply(trial).get("calls", [])
    if calls and "tools" not in trial.attempt:
        raise GradingError("the trace does not say which tools were on offer")
    schemas = {each["function"]["name"]: each["function"]["parameters"] for each in trial.attempt.get("tools", ())}
    return bool(calls) and all(
        call["name"] in schemas and "unparsed" not in call and not errors(call["args"], schemas[call["name"]])
        for call in calls
    )
