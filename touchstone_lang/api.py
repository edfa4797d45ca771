"""Touchstone from Python: load a spec, compile it, run it and read the results, over the same code as the commands."""

import asyncio
import io
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from touchstone_lang.decide.decision import Decision
from touchstone_lang.env_files import EnvFiles
from touchstone_lang.errors import UserError
from touchstone_lang.execute.conclude import conclude
from touchstone_lang.execute.execution import Execution
from touchstone_lang.execute.settings import Settings
from touchstone_lang.garbage import collecting_rarely
from touchstone_lang.plan.selection import selection
from touchstone_lang.project import Project, find_spec, load_project
from touchstone_lang.report import formats
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.results.positions import Positions
from touchstone_lang.results.run import Opened, Run, TrialDetail, TrialResult
from touchstone_lang.semantics.session import Options
from touchstone_lang.spelling import suggest
from touchstone_lang.store import runs, sources
from touchstone_lang.store.database import Database
from touchstone_lang.stored import open_run
from touchstone_lang.syntax.writing import literal

if TYPE_CHECKING:
    from rich.console import RenderableType

    from touchstone_lang.harbor.dataset import Dataset

PathLike = str | os.PathLike[str]


class GateFailed(AssertionError):
    """A gate failed, or could not be decided."""


class RunOptions(TypedDict, total=False):
    only: str | Iterable[str]
    fresh: bool
    budget: float | None  # dollars
    max_calls: int | None  # with a budget: calls to hosted models whose price is unknown, which are otherwise refused
    via: Literal["harbor"] | None
    on_trial: Callable[[TrialResult], None] | None


def load(
    path: PathLike | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    matrix: str | None = None,
    models: str | Iterable[str] = (),
    trials: int | None = None,
    dotenv: bool = True,
) -> "Spec":
    """Check a spec, or the one in a folder. Calls nothing. Raises `SpecError` with every mistake in it."""
    from touchstone_lang.semantics.blocks.matrix import MAX_TRIALS

    if trials is not None and not (type(trials) is int and 1 <= trials <= MAX_TRIALS):
        raise UserError(f"`trials` is a whole number from 1 to {MAX_TRIALS:,}, not {trials!r}")
    spec = find_spec(path)
    env_files = EnvFiles(spec.parent).load() if dotenv else None
    settings = {name: value if isinstance(value, str) else literal(value) for name, value in (params or {}).items()}
    return Spec(spec, Options(settings, matrix, _several(models), trials), env_files)


def load_results(path: PathLike | None = None, *, run: str | None = None) -> "Results":
    """A stored run of a spec or folder: the latest, or the one whose id starts or ends with `run`. Calls nothing."""
    with collecting_rarely():
        found, database = open_run(None if path is None else os.fspath(path), run, dotenv=False)
        with closing(database):
            return Results(found, conclude(found, database.folder.parent, database), database.folder.parent)


class Spec:
    """A spec that has passed its checks. It is checked again before it is used, if any of its files has changed."""

    def __init__(self, path: Path, options: Options, env_files: EnvFiles | None = None) -> None:
        self.path, self._options, self._env_files = path, options, env_files
        self._sources: Opened = {}
        self._current()

    def _current(self) -> Project:
        """A run reads graders and tools from disk, so an old plan would pass new code off as old."""
        if not sources.hold(self._sources, self.path.parent):
            with collecting_rarely():
                self._project = load_project(self.path, self._options)
            plan, self.warnings = self._project.plan, self._project.warnings
            self._sources = sources.digests(plan.reading, self.path.parent)
            self.cases = list(dict.fromkeys(case.id for _, case in plan.all_cases()))
            self.candidates = [candidate.name for candidate in plan.candidates]
            self.gates = list(plan.gates)
        return self._project

    def __repr__(self) -> str:
        return f"<Spec {self.path.name}: {len(self.cases):,} cases, candidates {self.candidates}, gates {self.gates}>"

    def compile(self, out: PathLike, *, image: str | None = None, on: str | None = None) -> "Dataset":
        """Write it as a Harbor dataset. Calls nothing."""
        from touchstone_lang.harbor.dataset import compile_dataset
        from touchstone_lang.harbor.environment_files import IMAGE

        return compile_dataset(self._current().plan, self.path, Path(out), image or IMAGE, on)

    def run(self, **options: Unpack[RunOptions]) -> "Results":
        """Run what is not stored yet, grade it and decide. A failed gate is a result, not an exception."""
        with self._running(options) as (go, cancel):
            if not _is_in_a_loop():
                return go()
            # As in a notebook. A thread has only one loop at a time, so the run takes another thread.
            future = _in_a_thread(go)
            try:
                return future.result()
            finally:
                cancel()
                wait([future])

    async def run_async(self, **options: Unpack[RunOptions]) -> "Results":
        """`run`, on a thread of its own. Cancelling it stops the calls and keeps the answers that have arrived."""
        with self._running(options) as (go, cancel):
            running = _in_a_thread(go)
            try:
                return await asyncio.shield(ended := asyncio.wrap_future(running))
            finally:
                cancel()
                while not running.done():  # the store must stay open, however often this task is cancelled
                    with suppress(asyncio.CancelledError):
                        await asyncio.wait([ended])

    @contextmanager
    def _running(self, options: RunOptions) -> Iterator[tuple[Callable[[], "Results"], Callable[[], None]]]:
        project, settings = self._current(), _settings(options)
        variables = self._env_files.in_use() if self._env_files else nullcontext()
        with variables, collecting_rarely(), closing(Database(project.root)) as database:
            execution, is_cancelled = Execution(project.plan, project.spec, database, settings), False

            def go() -> Results:
                run, decision = execution.run(options.get("on_trial"))
                if run.status == "interrupted" and not is_cancelled:
                    raise KeyboardInterrupt
                return Results(run, decision, project.root)

            def cancel() -> None:
                nonlocal is_cancelled
                is_cancelled = True
                execution.cancel()

            yield go, cancel


class Results:
    """One run. Its figures are held here; its answers are read from the store when they are asked for."""

    def __init__(self, run: Run, decision: Decision, root: Path) -> None:
        self._run, self._decision, self._root = replace(run, details=self._details), decision, root
        self.id = run.id
        self.status = run.status
        self.note = run.note  # why it stopped early
        self.exit_code = decision.exit_code
        self.candidates = {summary.name: summary for summary in decision.summaries}
        self.gates = {gate.name: gate for gate in decision.gates}
        self.judges = {trust.judge: trust for trust in decision.judges}
        self.recommendation = decision.recommendation
        self.trials = run.trials
        self.calls = run.calls

    def __repr__(self) -> str:
        return f"<Results of run {self.id}: {len(self.trials):,} trials, exit code {self.exit_code}>"

    def __str__(self) -> str:
        from touchstone_lang.report.terminal import render

        return _plain(render(self._run, self._decision))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def details(self, *only: str, failed: bool = False) -> Iterator[TrialDetail]:
        """Trials with their answers and grades. `only` picks cases and candidates as `--only` does."""
        names, ids = selection(self._run.plan, only)
        return self._details(
            trial
            for trial in self.trials
            if trial.candidate in names
            and (ids is None or trial.case in ids)
            and not (failed and trial.outcome == "passed")
        )

    def require(self, *gates: str) -> None:
        """Raise `GateFailed`, with the reasons, unless these gates passed. With none named, all must."""
        __tracebackhide__ = True
        from touchstone_lang.report.gates_terminal import render

        for name in gates:
            if name not in self.gates:
                raise UserError(f"there is no gate `{name}`", suggest(name, self.gates, "gates"))
        if not self.gates:
            raise UserError("this spec has no gate, so nothing could fail", "add a `gate` block")
        unmet = [self.gates[name] for name in gates or self.gates if self.gates[name].verdict != "pass"]
        audits = [f"Judge {trust.judge}: {trust.summary}" for trust in self.judges.values() if trust.blocks]
        if unmet or (not gates and self.exit_code):
            shown = _plain(render(replace(self._decision, gates=unmet, recommendation=None))).strip()
            lines = [shown, *audits, self.note and f"Stopped early: {self.note}"]
            if self.trials:
                lines.append(f"`touchstone show --run {self.id} --failed` in {self._root} explains each trial.")
            raise GateFailed(Cleaner(self._run.plan)("\n".join(filter(None, lines))))

    def report(self, path: PathLike) -> None:
        """Write a .html, .md, .xml (JUnit) or .csv file."""
        formats.write(Path(path), self._run, self._decision)

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        from touchstone_lang.report.document import document

        return document(self._run, self._decision)

    def _details(self, trials: Iterable[TrialResult]) -> Iterator[TrialDetail]:
        with closing(Database(self._root)) as database:
            yield from runs.details_of(database, runs.find(database, self.id), self._positions)(trials)

    @cached_property
    def _positions(self) -> Positions:
        return Positions(self._run.plan)


def _settings(options: RunOptions) -> Settings:
    for name in options.keys() - RunOptions.__optional_keys__:
        raise TypeError(f"there is no option `{name}`; {suggest(name, RunOptions.__optional_keys__, 'options')}")
    budget, max_calls, via = options.get("budget"), options.get("max_calls"), options.get("via")
    if budget is not None and not (isinstance(budget, int | float) and 0 <= budget < math.inf):
        raise UserError(f"`budget` is an amount of dollars, such as 2.50, not {budget!r}")
    if via not in (None, "harbor"):
        raise UserError(f'`via` is "harbor" or None, not {via!r}')
    only, fresh = _several(options.get("only", ())), options.get("fresh", False)
    return Settings(only=only, fresh=fresh, budget=budget, max_calls=max_calls, via=via)


def _plain(renderable: "RenderableType") -> str:
    from rich.console import Console

    text = io.StringIO()
    console = Console(file=text, width=120, color_system=None, force_jupyter=False, markup=False, emoji=False)
    console.print(renderable)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _several(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _is_in_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _in_a_thread[T](function: Callable[[], T]) -> Future[T]:
    executor = ThreadPoolExecutor(1, "touchstone-run")
    future = executor.submit(function)
    executor.shutdown(wait=False)
    return future
