"""Scores a tree: one run of the spec's own cases and graders, with the base's harness pointed at that tree."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from touchstone_lang.decide.decision import Decision
from touchstone_lang.decide.tally import Results, results_of
from touchstone_lang.errors import UserError
from touchstone_lang.execute.execution import Execution
from touchstone_lang.execute.settings import Settings
from touchstone_lang.grading.trace import STOP_REASONS
from touchstone_lang.harbor.file_sets import read_sets
from touchstone_lang.improve.figures import Figures, paired
from touchstone_lang.improve.protocol import shown_trial
from touchstone_lang.improve.records import Cost
from touchstone_lang.improve.trees import Trees
from touchstone_lang.models.exchange import BudgetSpent
from touchstone_lang.plan.harness import Harness
from touchstone_lang.plan.plan import Candidate, Plan
from touchstone_lang.results.run import Calls, Run
from touchstone_lang.store.database import Database

_PATIENCE = 20  # times the base's slowest practice trial, for a harness that sets no timeout of its own


@dataclass
class Bench:
    """What all scoring in one experiment shares."""

    plan: Plan
    spec: Path
    database: Database  # the experiment's own, so that a later gate does not reuse the trials that chose a candidate
    trees: Trees
    budget: float | None
    run: Callable[[Execution], tuple[Run, Decision]]
    calls: Calls
    distrusted: set[str]  # the judges that did not pass their audit

    @property
    def dollars_left(self) -> float | None:
        return None if self.budget is None else max(self.budget - self.calls.spent, 0.0)

    def count(self, calls: Calls) -> None:
        self.calls.made += calls.made
        self.calls.spent += calls.spent
        self.calls.unpriced += calls.unpriced


@dataclass(frozen=True)
class Scored:
    run: Run
    results: Results
    figures: Figures

    @property
    def cost(self) -> Cost:
        """A harness with no model has no way to spend."""
        trials = self.run.trials
        costs = [trial.cost for trial in trials if trial.stop] if self.run.plan.candidates[0].model.id else []
        known = [cost for cost in costs if cost is not None]
        # A trial that crashed has no cost of its own, but the calls that it made were paid for.
        paid = self.run.calls.spent if any(trial.stop is None for trial in trials) else 0.0
        return Cost(usd=max(math.fsum(known), paid) if len(known) == len(costs) else None, trials=len(trials))

    @property
    def breakage(self) -> str | None:
        """Why no trial got as far as an answer, if none did."""
        trials = self.run.trials
        if any(trial.stop not in (None, "time_limit") for trial in trials):
            return None
        return next(self.run.details(trials[:1])).grade.get("reason", STOP_REASONS["time_limit"])

    def shown(self) -> list[dict[str, Any]]:
        cases = {case.id: case for _, case in self.run.plan.all_cases()}
        return [shown_trial(cases[each.result.case], each) for each in self.run.details(self.run.trials)]


class Scorer:
    """Holds the cases of one side of the split and no others, so whoever has it can reach no others."""

    def __init__(self, bench: Bench, base: Candidate, cases: Collection[str], timeout: float | None = None) -> None:
        """Scores the base. `timeout` is for the trials of other trees."""
        assert base.harness is not None and base.harness.folder is not None
        self._bench, self._base, self._harness = bench, base, base.harness
        wanted, variation = set(cases), bench.plan.variations[base.variation]
        self._variation = variation.model_copy(
            update={"cases": [each for each in variation.cases if each.id in wanted]}
        )
        self.base_tree = bench.trees.keep(read_sets([base.harness.folder], bench.spec.parent))
        run = self._run(self.base_tree, "")
        results = results_of(run)[base.name]
        self.base = Scored(run, results, paired(results, results))
        self._scored = {(self.base_tree, 0): self.base}
        if self.base.figures.score is None or self.base.breakage:
            reason = next(run.details(run.trials[:1])).grade.get("reason")
            raise UserError(f"no trial of the base `{base.name}` could be scored: {reason}", "correct that first")
        self.timeout = timeout or _timeout(base.harness, run)

    def score(self, tree: str, sample: int = 0) -> Scored:
        """Each `sample` above 0 is drawn afresh, once, so that it shows the noise and still resumes."""
        if (tree, sample) not in self._scored:
            run = self._run(tree, f"sample {sample}" if sample else "")
            results = results_of(run)[self._base.name]
            scored = Scored(run, results, paired(results, self.base.results))
            if scored.figures.score is None:
                self._check_the_bench(run)
            self._scored[tree, sample] = scored
        return self._scored[tree, sample]

    def _check_the_bench(self, failed: Run) -> None:
        """A server that has gone down must not be written down as a method that broke its harness."""
        case = next(trial.case for trial in self.base.run.trials if trial.outcome != "error")
        run = self._run(self.base_tree, f"check {failed.id}", case)
        if all(trial.outcome == "error" for trial in run.trials):
            reason = next(run.details(run.trials[:1])).grade.get("reason")
            message = f"the unchanged base `{self._base.name}` has stopped working: {reason}"
            raise UserError(message, "correct that, and run the same command to continue")

    def _run(self, tree: str, revision: str, only: str | None = None) -> Run:
        bench, model, variation = self._bench, self._base.model, self._variation
        bench.trees.files(tree)
        timeout = self._harness.timeout if tree == self.base_tree else self.timeout
        harness = self._harness.model_copy(update={"folder": bench.trees.file_set(tree), "timeout": timeout})
        if revision:
            model = model.model_copy(update={"revision": f"{model.revision or ''} {revision}"})
        cases = [case for case in variation.cases if only in (None, case.id)]
        plan = bench.plan.model_copy(
            update={
                "variations": {variation.name: variation.model_copy(update={"cases": cases})},
                "candidates": [self._base.model_copy(update={"harness": harness, "model": model})],
                "gradings": {case.grading: bench.plan.gradings[case.grading] for case in cases},
                "gates": {},
                "experiments": {},
            }
        )
        run, decision = bench.run(Execution(plan, bench.spec, bench.database, Settings(budget=bench.dollars_left)))
        bench.count(run.calls)
        bench.distrusted.update(decision.distrusted)
        if run.status != "finished":
            raise KeyboardInterrupt if run.status == "interrupted" else BudgetSpent
        return run


def _timeout(harness: Harness, base: Run) -> float:
    """In whole minutes. A loop that a model wrote must not hold each trial for the default hour."""
    if harness.timeout != Harness(name="").timeout:
        return harness.timeout
    slowest = max(trial.latency or 0.0 for trial in base.trials)
    return min(60.0 * max(math.ceil(_PATIENCE * slowest / 60), 1), harness.timeout)
