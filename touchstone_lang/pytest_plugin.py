"""Runs a spec's gates as tests. Every pytest run on the machine loads this, so it imports the rest only on use."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from touchstone_lang.errors import UserError

if TYPE_CHECKING:
    from touchstone_lang.api import Results, Spec

_SUFFIX = ".tstone"


class Runner:
    """The `touchstone` fixture: runs specs within what the whole session may spend."""

    def __init__(self, budget: float, max_calls: int) -> None:
        self._budget, self._calls_left = budget, max_calls
        self._dollars_left = budget
        self.finished: list[Results] = []

    def run(self, path: str | os.PathLike[str], *, only: str | list[str] | None = None, **options: Any) -> "Results":
        """`options` are those of `touchstone_lang.load`."""
        from touchstone_lang.api import load

        return self.run_loaded(load(path, **options), only or [])

    def run_loaded(self, spec: "Spec", only: str | list[str]) -> "Results":
        dollars, calls = self._dollars_left, self._calls_left
        # A run that raises does not say what it spent, so it is taken to have spent everything.
        self._dollars_left, self._calls_left = 0.0, 0
        results = spec.run(only=only, budget=dollars, max_calls=calls)
        self._dollars_left = max(dollars - results.calls.spent, 0.0)
        self._calls_left = max(calls - results.calls.unpriced, 0)
        self.finished.append(results)
        if results.status == "stopped" and results.exit_code:
            results.note += f", with --touchstone-budget above {self._budget:g}"
        return results


_RUNNER = pytest.StashKey[Runner]()


def dollars(text: str) -> float:
    return float(text.removeprefix("$"))


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("touchstone", "gates of Touchstone specs")
    group.addoption("--touchstone", action="store_true", help="collect the gates of .tstone files as tests")
    group.addoption(
        "--touchstone-budget",
        type=dollars,
        default=0.0,
        metavar="DOLLARS",
        help="what the whole session may spend on models (default: nothing)",
    )
    group.addoption(
        "--touchstone-max-calls",
        type=int,
        default=0,
        metavar="N",
        help="with a budget, calls to allow to hosted models whose price is unknown (default: none)",
    )
    group.addoption("--touchstone-matrix", metavar="NAME", help="which matrix, for specs that have several")
    parser.addini("touchstone", "collect the gates of .tstone files as tests", type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    budget, max_calls = config.getoption("touchstone_budget"), config.getoption("touchstone_max_calls")
    if not 0 <= budget < math.inf:
        raise pytest.UsageError("--touchstone-budget is an amount of dollars, such as 2.50")
    if budget and config.getoption("dist", "no") != "no":
        raise pytest.UsageError("each xdist worker would spend --touchstone-budget by itself; add `-n 0`")
    config.addinivalue_line("markers", "touchstone: a gate of a Touchstone spec")
    config.stash[_RUNNER] = Runner(budget, max_calls)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "SpecFile | None":
    config = parent.config
    if file_path.suffix == _SUFFIX and (
        config.getoption("touchstone") or config.getini("touchstone") or parent.session.isinitpath(file_path)
    ):
        return SpecFile.from_parent(parent, path=file_path)
    return None


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    for results in config.stash[_RUNNER].finished:
        from touchstone_lang.report.terminal import calls_made

        terminalreporter.write_line(f"touchstone run {results.id}: {calls_made(results.calls)}")


@pytest.fixture(scope="session", name="touchstone")
def _runner(pytestconfig: pytest.Config) -> Runner:
    """`touchstone.run("evals.tstone")` gives the results of a spec, within --touchstone-budget."""
    return pytestconfig.stash[_RUNNER]


class SpecFile(pytest.File):
    """Collecting it only checks it. It is run once, when the first of its gates is."""

    _outcome: "Results | UserError | None" = None

    def collect(self) -> Iterator["GateItem"]:
        try:
            gates = self._load(dotenv=False).gates
        except UserError as error:
            raise self.CollectError(_explained(error)) from None
        for name in gates:
            item = GateItem.from_parent(self, name=name)
            item.add_marker("touchstone")
            yield item

    def results(self) -> "Results":
        if self._outcome is None:
            try:
                self._outcome = self.config.stash[_RUNNER].run_loaded(self._load(dotenv=True), [])
            except UserError as error:
                self._outcome = error
        if isinstance(self._outcome, UserError):
            raise self._outcome
        return self._outcome

    def _load(self, *, dotenv: bool) -> "Spec":
        """Keys from `.env` enter the environment only once a gate is run."""
        from touchstone_lang.api import load

        return load(self.path, matrix=self.config.getoption("touchstone_matrix"), dotenv=dotenv)


class GateItem(pytest.Item):
    def runtest(self) -> None:
        assert isinstance(self.parent, SpecFile)
        results = self.parent.results()
        self.user_properties += [("touchstone_run", results.id), ("verdict", results.gates[self.name].verdict)]
        results.require(self.name)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        from touchstone_lang.api import GateFailed

        if isinstance(excinfo.value, UserError):
            return _explained(excinfo.value)
        return str(excinfo.value) if isinstance(excinfo.value, GateFailed) else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"gate {self.name}"


def _explained(error: UserError) -> str:
    from touchstone_lang.report.diagnostics import render
    from touchstone_lang.report.wording import printable
    from touchstone_lang.scrub import scrub_secrets

    if diagnostics := getattr(error, "diagnostics", None):
        return render(diagnostics).plain
    text = error.message + (f"\nhint: {error.hint}" if error.hint else "")
    return printable(scrub_secrets(re.sub(r"--(?=matrix|max-calls)", "--touchstone-", text)))
