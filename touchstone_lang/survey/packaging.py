"""Copies the user's own agent, and proves in the sandbox that it starts and calls a tool."""

import ast
import asyncio
import json
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any

from touchstone_lang.errors import UserError
from touchstone_lang.execute.execution import Execution
from touchstone_lang.execute.settings import Settings
from touchstone_lang.harnesses.player import Player
from touchstone_lang.models.clients import Clients
from touchstone_lang.models.exchange import Reply, Request
from touchstone_lang.plan.conversation import SolutionStep
from touchstone_lang.plan.model import Model
from touchstone_lang.project import load_project
from touchstone_lang.results.run import Calls
from touchstone_lang.sandbox.layout import Layout
from touchstone_lang.sandbox.session import SandboxLost, Session
from touchstone_lang.semantics.session import Options
from touchstone_lang.spelling import suggest
from touchstone_lang.store.database import Database
from touchstone_lang.survey.copying import LARGEST_DATA, Copy, Unsafe
from touchstone_lang.survey.draft import Draft
from touchstone_lang.survey.fakes import Fakes
from touchstone_lang.survey.jobs import Row
from touchstone_lang.survey.proof import staged, why_not
from touchstone_lang.survey.scan import Function, Scan
from touchstone_lang.survey.tool_map import ToolMap

_SANDBOXED = files("touchstone_lang.survey.sandboxed")
_MOST_ENTRIES = 3
_SECONDS = 60


@dataclass
class Packaging:
    reason: str
    entry: str | None = None  # None for a replica
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class App:
    def __init__(self, scan: Scan, seen: ToolMap, draft: Draft, fakes: Fakes) -> None:
        self._scan, self._seen, self._draft, self._fakes = scan, seen, draft, fakes
        self.functions = {tool: scan.tool(tool, seen.of(tool).function) for tool in draft.tools}

    def package(self, named: str | None) -> Packaging:
        entries = entries_of(self._scan, named)
        if not entries:
            return Packaging(
                "no Python function was found that takes a message and calls a model (name one with --entry)"
            )
        if lost := [tool for tool, function in self.functions.items() if function is None]:
            return Packaging(f"the function behind `{lost[0]}` was not found (mark it with `@tool`)")
        job, row = max(
            ((job, row) for job in self._draft.suites for row in job.rows), key=lambda e: bool(e[1]["replies"])
        )
        reasons: dict[str, str] = {}
        for entry, is_given_system in product(entries, (False, True)):
            prompt, history = entry.parameters or (None, None)
            if row["replies"] and not history:
                reasons[entry.address] = "takes one message and no `history`, and some cases have several turns"
            elif not is_given_system or (history and reasons[entry.address] == _NO_SYSTEM):
                way_in = {"prompt": prompt, "history": history, "is_given_system": is_given_system}
                try:
                    copy = self._copy(entry, way_in)
                except Unsafe as reason:
                    reasons[entry.address] = str(reason)
                    continue
                trial = replace(self._draft, jobs=[replace(job, rows=[row], rubric="")])
                problem, emptied = _smoke_run(replace(trial, agent=copy), row), self._files([entry]).emptied()
                if problem and emptied:
                    copy |= emptied
                    problem = _smoke_run(replace(trial, agent=copy), row)
                notes = [
                    f"{path} is {'empty in' if path in copy else 'left out of'} agent/: the loop does not use it."
                    for path in emptied
                ]
                if problem is None:
                    return Packaging(
                        f"`{entry.address}` started, called a tool and passed a case", entry.address, copy, notes
                    )
                reasons[entry.address] = problem
        return Packaging("; ".join(f"`{address}` {reason}" for address, reason in reasons.items()))

    def replay_tools(self) -> dict[str, Counter[str]]:
        """Whether each real tool still makes the recorded result of the service's recorded responses."""
        runs = [run for tool, found in self.functions.items() if found for run in self._seen.of(tool).runs]
        given = json.dumps({"settings": self._settings([]), "runs": [asdict(run) for run in runs]})
        try:
            verdicts = asyncio.run(self._replayed(given)) if runs else []
        except (UserError, SandboxLost, OSError):
            verdicts = ["not importable"] * len(runs)
        found: dict[str, Counter[str]] = {}
        for run, verdict in zip(runs, verdicts, strict=True):
            found.setdefault(run.name, Counter())[verdict] += 1
        return found

    async def _replayed(self, given: str) -> list[str]:
        own = {name: (_SANDBOXED / name).read_bytes() for name in ("touchstone_entry.py", "tool_replay.py")}
        async with Session(Layout(packages=True)) as session:
            for path, content in (self._files([]).originals() | own).items():
                session.files.write(f"/app/{path}", content)
            line, key = (
                ["python3", "tool_replay.py", "/tmp/verdicts"],
                {"OPENAI_API_KEY": "0", "ANTHROPIC_API_KEY": "0"},
            )
            await session.run(line, stdin=given, env=key, timeout=_SECONDS)
            verdicts: list[str] = json.loads(session.files.read("/tmp/verdicts", LARGEST_DATA))
            return verdicts

    def _files(self, entries: list[Function]) -> Copy:
        return Copy(self._scan, entries, [each for each in self.functions.values() if each])

    def _settings(self, entries: list[Function]) -> dict[str, Any]:
        tools = {}
        for tool, function in ((tool, each) for tool, each in self.functions.items() if each):
            seen, returned = self._seen.of(tool), function.node.returns
            is_text = ast.unparse(returned) == "str" if returned else "json.dumps" in function.calls
            tools[tool] = self._where(function) | {
                "arguments": list(self._draft.tools[tool]["parameters"].get("properties", ())),
                "returns_text": is_text if seen.returns_text is None else seen.returns_text,
                "raises": seen.raises,
            }
        code = self._files(entries).code
        bases = list(dict.fromkeys([*map(self._scan.base_of, code), "."]))
        return {"format": 1, "import_from": bases, "variables": self._scan.variables(code), "tools": tools}

    def _where(self, function: Function) -> dict[str, Any]:
        parts = Path(function.file).with_suffix("").relative_to(self._scan.base_of(function.file)).parts
        module = ".".join(parts).removesuffix(".__init__")
        return {"file": function.file, "module": module, "function": function.node.name}

    def _copy(self, entry: Function, way_in: dict[str, Any]) -> dict[str, bytes]:
        settings = self._settings([entry]) | {"entry": self._where(entry) | way_in}
        return self._files([entry]).cleaned(self._fakes) | {
            "touchstone_entry.py": (_SANDBOXED / "touchstone_entry.py").read_bytes(),
            "touchstone_entry.json": json.dumps(settings, indent=2).encode() + b"\n",
        }


def entries_of(scan: Scan, named: str | None) -> list[Function]:
    return [entry_named(scan, named)] if named else scan.entries()[:_MOST_ENTRIES]


def entry_named(scan: Scan, named: str) -> Function:
    where, _, name = named.rpartition(":")
    found = scan.tool("", f"{where.removesuffix('.py').replace('/', '.')}:{name}")
    if found is None or not found.is_top_level:
        hint = suggest(named, [each.address for each in scan.entries()], "likely ones") if scan.entries() else None
        raise UserError(
            f"--entry: there is no function `{named}` in {scan.root}", hint or "write it as `file.py:function`"
        )
    if found.parameters is None:
        raise UserError(
            f"--entry: `{named}` cannot be called with a message", "it may need a message, a `history` and a `model`"
        )
    return found


_NO_SYSTEM = "sent no system prompt"


class _Scripted(Clients):
    """Plays a case's oracle as the model. No request leaves the process."""

    def __init__(self, row: Row) -> None:
        super().__init__(Calls())
        self._play = Player(SolutionStep(**step) for step in row["solution"])
        self.requests: list[Request] = []

    def prepare(self, model: Model) -> None:
        pass

    async def ask(self, model: Model, request: Request) -> Reply:
        if not request.tools and request.messages[-1]["role"] != "tool":  # a guardrail, say
            return {"text": "OK", "stop": "done"}
        self.requests.append(request)
        return await self._play(request)


def _smoke_run(draft: Draft, row: Row) -> str | None:
    """What went wrong, if anything."""
    model = _Scripted(row)
    with staged(draft) as spec:
        spec.write_text(spec.read_text().replace("harness packaged {", f"harness packaged {{\n  timeout = {_SECONDS}s"))
        try:
            project = load_project(spec, Options(models=("oracle@http://127.0.0.1/v1",)))
            database = Database(project.root)
            try:
                run, _ = Execution(project.plan, spec, database, Settings(clients=lambda _: model)).run()
                grades = [each.grade for each in run.details(run.trials)]
            finally:
                database.close()
        except UserError as error:
            return f"could not be run: {error.message}"
    if run.status == "interrupted":
        raise KeyboardInterrupt
    if (outcome := grades[0]["outcome"]) != "passed":
        reason = why_not(grades[0]).strip().splitlines()[-1]
        return f"{'did not pass with the recorded replies' if outcome == 'failed' else 'stopped'}: {reason}"
    has_system = any(each["role"] in ("system", "developer") for each in model.requests[0].messages)
    was_given = any(text for text, path in draft.prompts.items() if path == row["system"])
    return _NO_SYSTEM if was_given and not has_system else None
