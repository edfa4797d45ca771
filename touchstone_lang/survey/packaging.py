"""Copies the user's own agent, and proves in the sandbox that it starts and calls a tool."""

import ast
import asyncio
import json
import re
from collections.abc import Container
from dataclasses import dataclass, field, replace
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
from touchstone_lang.survey.calls import Call
from touchstone_lang.survey.copying import LARGEST_DATA, Copy, Unsafe
from touchstone_lang.survey.draft import Draft
from touchstone_lang.survey.exchanges import is_opaque
from touchstone_lang.survey.fakes import Fakes
from touchstone_lang.survey.jobs import Row
from touchstone_lang.survey.proof import staged, why_not
from touchstone_lang.survey.real_tools import Outcome, Verdict, verdicts_on
from touchstone_lang.survey.scan import Function, Scan
from touchstone_lang.survey.simulator import Simulator
from touchstone_lang.survey.tool_map import ToolMap

_SANDBOXED = files("touchstone_lang.survey.sandboxed")
_OWN_FILES = ("touchstone_entry.py", "touchstone_http.py")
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
        self.verdicts: dict[str, Verdict] = {}

    def try_tools(self, kept: Simulator, is_faked: bool) -> None:
        """Leaves the draft's simulator with the requests of only those tools whose functions can run."""
        simulator = self._draft.simulator
        opaque = {call.tool for log in simulator.logs.values() for call in log if is_faked and is_opaque(call)}
        for tool, function in self.functions.items():
            if tool not in simulator.real:
                self._replace(tool, "no HTTP request of it was captured")
            elif function is None:
                self._replace(tool, "its function was not found")
            elif tool in opaque:
                self._replace(
                    tool, "it exchanges documents other than JSON and forms, so personal data could stay in them"
                )
            else:
                try:
                    Copy(self._scan, [function], []).cleaned(self._fakes)
                except Unsafe as reason:
                    self._replace(tool, f"it {reason}")
        tools = [tool for tool in self.functions if tool not in self.verdicts]
        self._draft.simulator = simulator = simulator.running(tools)
        self.verdicts |= verdicts_on(simulator, kept, self._replay, tools)
        self._draft.simulator = simulator.running([tool for tool in tools if self.verdicts[tool].is_real])

    def _replace(self, tool: str, why: str) -> None:
        self.verdicts[tool] = replace(self.verdicts.get(tool, Verdict(False, "")), is_real=False, why=why)

    def package(self, named: str | None, kept: Simulator) -> Packaging:
        simulator = self._draft.simulator
        first = self._packaged(entries := entries_of(self._scan, named), simulator)
        if first.entry or not simulator.real:
            return first
        if (second := self._packaged(entries, simulator.running(()))).entry:
            # The loop is sound. Tools that ran before still do, so that the suite shows what broke them.
            for tool in simulator.real - kept.real:
                self._replace(tool, f"with the real tools, {first.reason}")
            self._draft.simulator = simulator.running(simulator.real & kept.real)
            second.reason += " once its tools were set aside"
        return second

    def _packaged(self, entries: list[Function], simulator: Simulator) -> Packaging:
        if not entries:
            return Packaging(
                "no Python function was found that takes a message and calls a model (name one with --entry)"
            )
        if lost := [tool for tool, function in self.functions.items() if function is None]:
            return Packaging(f"the function behind `{lost[0]}` was not found (mark it with `@tool`)")
        rows = ((job, row) for job in self._draft.suites for row in job.rows)
        job, row = max(rows, key=lambda each: (bool(each[1]["replies"]), simulator.serves(each[1]["id"])))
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
                trial = replace(self._draft, simulator=simulator, jobs=[replace(job, rows=[row], rubric="")])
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

    def _replay(self, calls: list[Call]) -> list[Outcome]:
        listed = [{"tool": call.tool, "args": call.args, "http": call.http} for call in calls]
        try:
            return asyncio.run(self._replayed(json.dumps({"settings": self._settings([]), "calls": listed})))
        except (UserError, SandboxLost, OSError, Unsafe) as error:
            return [{"unloadable": str(error)}] * len(calls)

    async def _replayed(self, given: str) -> list[Outcome]:
        copy = self._files([])
        own = {name: (_SANDBOXED / name).read_bytes() for name in (*_OWN_FILES, "tool_replay.py")}
        async with Session(Layout(packages=True)) as session:
            for path, content in (copy.cleaned(self._fakes) | copy.emptied() | own).items():
                session.files.write(f"/app/{path}", content)
            keys = {"OPENAI_API_KEY": "0", "ANTHROPIC_API_KEY": "0"}
            done = await session.run(["python3", "tool_replay.py", "/tmp/out"], stdin=given, env=keys, timeout=_SECONDS)
            if not done.ok:
                raise SandboxLost(
                    f"the replay took over {_SECONDS} s" if done.timed_out else done.stderr.strip()[-200:]
                )
            outcomes: list[Outcome] = json.loads(session.files.read("/tmp/out", 64 * LARGEST_DATA))
            return outcomes

    def _files(self, entries: list[Function]) -> Copy:
        return copy_of(self._scan, entries, self.functions, self._draft.simulator.real)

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
        real = [each.file for tool, each in self.functions.items() if each and tool in self._draft.simulator.real]
        names = {*self._scan.variables(code), *self._scan.addresses(self._scan.with_imports(real))}
        variables = {name: _placeholder(name) for name in sorted(names)}
        return {"format": 1, "import_from": bases, "variables": variables, "tools": tools}

    def _where(self, function: Function) -> dict[str, Any]:
        parts = Path(function.file).with_suffix("").relative_to(self._scan.base_of(function.file)).parts
        module = ".".join(parts).removesuffix(".__init__")
        return {"file": function.file, "module": module, "function": function.node.name}

    def _copy(self, entry: Function, way_in: dict[str, Any]) -> dict[str, bytes]:
        settings = self._settings([entry]) | {"entry": self._where(entry) | way_in}
        own = {name: (_SANDBOXED / name).read_bytes() for name in _OWN_FILES}
        own["touchstone_entry.json"] = json.dumps(settings, indent=2).encode() + b"\n"
        return self._files([entry]).cleaned(self._fakes) | own


def copy_of(scan: Scan, entries: list[Function], tools: dict[str, Function | None], real: Container[str]) -> Copy:
    """A real tool is a way into the code, as an entry is."""
    running = [each for tool, each in tools.items() if each and tool in real]
    return Copy(scan, [*entries, *running], [each for each in tools.values() if each and each not in running])


def _placeholder(variable: str) -> str:
    """Each address is a host of its own, which the simulator can tell from the others and which exists nowhere."""
    host = f"{'-'.join(re.findall('[a-z0-9]+', variable.lower()))}.invalid"
    if re.search(r"(?i)URL|URI|ENDPOINT|(?:^|_)BASE$|_API$", variable):
        return f"http://{host}"
    return host if re.search(r"(?i)HOST|DOMAIN", variable) else "0"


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
