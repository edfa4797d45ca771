"""The spec that a survey proposes, as blocks of source and the files beside them."""

import json
import keyword
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from touchstone_lang.survey import graders, replies
from touchstone_lang.survey.jobs import Job, Row
from touchstone_lang.survey.simulator import Simulator
from touchstone_lang.syntax.formatter import format_source
from touchstone_lang.syntax.source import Source
from touchstone_lang.syntax.writing import comment, literal

SPEC, SIMULATOR, BASELINE, AGENT = "survey.tstone", "simulator.py", "baseline.json", "agent"
OFFERED = "every_tool"
# Names that the spec declares or reads, which no tool or suite may take.
RESERVED = frozenset(
    {OFFERED, "production", "reviewer", "packaged", "release", "row", "message", "main", "read", "write", "pinned"}
    | {"no_regression", "must_pass", "pass_rate", "conversation", "request"}
    | replies.NAMES
    | graders.NAMES
)
RECORDINGS = "# `touchstone survey` rewrites everything below this line.\n"
_FEWEST_TO_COMPARE = 16

_HEAD = """\
# What your agent does, as cases drawn from its own recordings. report.md says how they were made.
# This file is yours: `touchstone survey` only adds to it. Each suite is one job, and its cases are in cases/.
#
#   touchstone run --model MODEL
"""
_SIMULATOR_HEAD = '''\
"""Stands in for the agent's services. A call that no recording answers is a miss, and never the model's failure.

You may edit these functions: `SIMULATOR.trial(state)` has `get` and `put` for the trial's records. The recordings are
in this file so that they travel with it into Harbor datasets.
"""

from touchstone_lang.survey.simulator import Simulator
'''


@dataclass
class Draft:
    simulator: Simulator
    tools: dict[str, dict[str, Any]]  # each one's `description` and `parameters`
    blocks: dict[str, str]  # each tool's name in the spec
    prompts: dict[str, str]  # the file of each system prompt
    jobs: list[Job]
    model: str | None = None
    reviewer: dict[str, str] = field(default_factory=dict)  # the settings of the model that judges by rubrics
    agent: dict[str, bytes] = field(default_factory=dict)  # the app's files, when it runs packaged

    @property
    def suites(self) -> list[Job]:
        return [job for job in self.jobs if job.rows]

    def spec(self, gated: bool = True) -> str:
        model = literal(self.model) if self.model else 'todo("name the model that your agent runs on, or pass --model")'
        parts = [_HEAD, f"model production {{\n  id = {model}\n}}\n", *self.harness()]
        parts += [*map(self.suite, self.suites), *([self._gate()] if gated else []), replies.RESPONDER, graders.GRADERS]
        parts += self.reviewer_model() if any(job.rubric for job in self.suites) else []
        parts += [f"let {OFFERED} = [{', '.join(self.blocks[tool] for tool in self.tools)}]\n"]
        return formatted([*parts, *map(self.tool, self.tools)])

    def harness(self) -> list[str]:
        about = "Your own agent, copied into agent/, runs in a sandbox with no network. Its services are simulated."
        block = f'harness packaged {{\n  python = "touchstone_entry.py:run"\n  folder = dir("{AGENT}")\n}}\n'
        return [f"{comment(about)}\n{block}"] if self.agent else []

    def reviewer_model(self) -> list[str]:
        settings = "".join(f"  {key} = {literal(value)}\n" for key, value in self.reviewer.items())
        return [f"model reviewer {{\n{settings}}}\n"]

    def suite(self, job: Job) -> str:
        own = {tool for each in job.chosen for tool in (*(each.offered or self.tools), *(c.tool for c in each.calls))}
        listed = f"[{', '.join(self.blocks[tool] for tool in self.tools if tool in own)}]"
        lines = [
            'require same_changes(row.expected, row.may_change) as "the right changes, and no others"',
            'require asks_first(row.must_ask) as "got a go-ahead first"',
            'require tells(row.must_say) as "the facts are in the answer"',
            "require gives_up(row.must_decline, row.may_hand_over, row.reasons, row.topic)"
            ' as "said that it could not be done"',
            "require owns_up(row.must_not_claim, row.must_not_deny, row.refused != [], row.must_answer)"
            ' as "the answer is truthful"',
            'require looks_up(row.must_look_up) as "the records were checked"',
            *([f"require {job.name}_rubric(trace.text)"] if job.rubric else []),
            "",
            "prompt = row.prompt",
            "facts = { replies: row.replies, changes: row.changes, refused: row.refused, may_use: row.may_use }",
            "system = file(row.system)",
            "state = row.state",
            "solution = row.solution",
            "tags = row.tags",
            "group = row.group",
            "max_steps = 20 + 2 * len(row.solution)",
        ]
        case = f"case request for row in load({literal(cases_file(job.name))}) {{\n{'\n'.join(lines)}\n}}"
        settings = f"tools = {OFFERED if own >= self.tools.keys() else listed}\nresponder = recorded_user"
        rubric = f"model = reviewer\nrubric = {literal(job.rubric)}"
        judge = f"\njudge {job.name}_rubric(conversation: string) {{\n{rubric}\n}}\n"
        return f"{comment(job.about)}\nsuite {job.name} {{\n{settings}\n\n{case}\n}}\n{judge if job.rubric else ''}"

    def tool(self, tool: str) -> str:
        block, description = self.blocks[tool], self.tools[tool].get("description")
        lines = [f"name = {literal(tool)}"] if block != tool else []
        lines += [f"description = {literal(description)}"] if description else []
        lines += [
            f"kind = {'write' if self.simulator.profiles[tool].writes else 'read'}",
            f'schema = load("{schema_file(block)}")',
            f'python = "{SIMULATOR}:{_function_name(block)}"',
        ]
        return f"tool {block} {{\n{'\n'.join(lines)}\n}}\n"

    def _gate(self) -> str:
        groups = {row["group"] for job in self.jobs for row in job.rows}
        about = (
            "Every case passes in baseline.json, because the cases are the recordings that went well. For a fair "
            "comparison, run your present model and pin that: touchstone baseline -o baseline.json"
        )
        lines = [f'baseline = pinned("{BASELINE}")', "require no_regression()"]
        if len(groups) < _FEWEST_TO_COMPARE:
            about = f"With {_FEWEST_TO_COMPARE} independent cases or more, write `{lines[0]}` and `{lines[1]}`."
            lines = ["require must_pass()"]
        return f"{comment(about)}\ngate release {{\ncandidate = production\n{'\n'.join(lines)}\n}}\n"

    def function(self, tool: str) -> str:
        own = ", /" if "state" in self.tools[tool]["parameters"].get("properties", ()) else ""
        name = _function_name(self.blocks[tool])
        return f"\n\ndef {name}(state{own}, **args):\n    return SIMULATOR.call({json.dumps(tool)}, args, state)\n"

    def simulator_source(self, functions: str | None = None) -> str:
        functions = functions or _SIMULATOR_HEAD + "".join(map(self.function, self.tools))
        lines = self.simulator.dumps().replace("'''", r"\u0027" * 3)
        return f"{functions.rstrip()}\n\n\n{RECORDINGS}SIMULATOR = Simulator.loads(r'''\n{lines}''')\n"

    def schema_files(self) -> dict[str, bytes]:
        schemas = {schema_file(self.blocks[tool]): each["parameters"] for tool, each in self.tools.items()}
        return {path: json.dumps(schema, indent=2).encode() + b"\n" for path, schema in schemas.items()}

    def data_files(self) -> dict[str, bytes]:
        used = {row["system"] for job in self.jobs for row in job.rows}
        return {path: text.encode() for text, path in self.prompts.items() if path in used} | self.schema_files()

    def files(self, gated: bool = True) -> dict[str, bytes]:
        files = {SPEC: self.spec(gated), SIMULATOR: self.simulator_source()}
        files |= {cases_file(job.name): json_lines(job.rows) for job in self.suites}
        own = {f"{AGENT}/{path}": content for path, content in self.agent.items()}
        return {path: text.encode() for path, text in files.items()} | self.data_files() | own


def simulator_in(source: str) -> tuple[str, Simulator] | None:
    """The user's part of a simulator's file, and its recordings."""
    found = re.search(rf"(?s){re.escape(RECORDINGS)}.*?r'''(.*)'''", source)
    return found and (source[: found.start()], Simulator.loads(found[1]))


def schema_file(block: str) -> str:
    return f"tools/{block}.json"


def cases_file(suite: str) -> str:
    return f"cases/{suite}.jsonl"


def json_lines(rows: Iterable[Row]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def formatted(parts: Iterable[str]) -> str:
    return "\n".join(map(_formatted, parts))


@lru_cache(maxsize=256)
def _formatted(part: str) -> str:
    """A survey writes its draft several times, and most parts are the same each time."""
    return format_source(Source(SPEC, part))


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Each file is replaced in one step."""
    for name, content in files.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            scratch = path.with_name(f".{path.name}.writing")
            scratch.write_bytes(content)
            scratch.replace(path)


def _function_name(block: str) -> str:
    return f"{block}_" if keyword.iskeyword(block) else block
