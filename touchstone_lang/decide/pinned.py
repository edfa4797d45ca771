"""A run reduced to what later runs are compared with."""

from collections.abc import Collection
from dataclasses import dataclass

from touchstone_lang.decide.looks import stops_early
from touchstone_lang.decide.side import ALL_SUITES, PinnedCase, Side, sides_of
from touchstone_lang.decide.tally import Results
from touchstone_lang.decide.usage import usage_of
from touchstone_lang.errors import UserError
from touchstone_lang.plan.gate import Gate
from touchstone_lang.results.run import Run
from touchstone_lang.spelling import suggest


@dataclass(frozen=True, slots=True)
class Pinned:
    run: str  # where the answers are, if this machine's store still has them
    spec: str
    candidates: dict[str, Side]

    def baseline_of(self, gate: Gate) -> Side:
        """The candidate that the gate names; else the namesake of its own candidate, or the only one."""
        name = gate.baseline or gate.stands_for or gate.candidate
        if name in self.candidates:
            return self.candidates[name]
        if gate.baseline is None and len(self.candidates) == 1:
            return next(iter(self.candidates.values()))
        hint = suggest(name, self.candidates, "pinned candidates")
        if gate.baseline is None:
            hint += f'; choose one with pinned("{gate.pinned}", candidate: "NAME"), or delete the file and pin again'
        raise UserError(f"gate `{gate.name}`: {gate.pinned} holds no candidate called `{name}`", hint)


def pin(run: Run, names: Collection[str] = ()) -> Pinned:
    """The named candidates of a run, or the named models', or all of them."""
    sides = sides_of(run)
    for name in names:
        if not any(each.is_called(name) for each in run.plan.candidates):
            raise UserError(f"run {run.id} has no candidate called `{name}`", suggest(name, sides, "candidates"))
    chosen = (each.name for each in run.plan.candidates if not names or any(map(each.is_called, names)))
    kept = {name: _pinned(sides[name]) for name in chosen}
    return Pinned(run.id, run.plan.name, kept)


def pin_as_baseline(run: Run, names: Collection[str] = ()) -> Pinned:
    """As `pin`, but refuses a run that later ones could not be held to."""
    advice = "or choose another run with --run"
    if run.only:
        raise UserError(f"run {run.id} was limited by --only", f"run the whole spec, {advice}")
    if run.status != "finished":
        early = " with `stop_early = false`" if stops_early(run.plan.gates.values()) else ""
        raise UserError(f"run {run.id} did not reach every case", f"run it to the end{early}, {advice}")
    pinned = pin(run, names)
    for side in pinned.candidates.values():
        if not any(graded for _, graded, _, _ in side.results.tallies.values()):
            raise UserError(f"no trial of `{side.name}` was graded in run {run.id}", f"run it again, {advice}")
    return pinned


def _pinned(side: Side) -> Side:
    cases = {case.id: PinnedCase(case.suite, side.hashes.get(case.id, ""), case.tags) for case in side.cases}
    suites = side.results.split({case.id: case.suite for case in side.cases})
    usage = {ALL_SUITES: side.usage(None)} | {suite: usage_of(results.trials) for suite, results in suites.items()}
    results = Results(side.name, [], side.tallies(), side.results.groups)
    return Side(results, side.model, side.graded_with, pinned_cases=cases, pinned_usage=usage, price=side.price)
