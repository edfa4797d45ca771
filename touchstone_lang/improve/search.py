"""Takes one method on one base through its rounds. Nothing here is ever given a held-out case."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from touchstone_lang.harbor.file_sets import read_sets
from touchstone_lang.improve import protocol
from touchstone_lang.improve.acceptance import acceptance_edits
from touchstone_lang.improve.folder import Folder
from touchstone_lang.improve.method_call import OWN_FOLDER, MethodCall, OverLimit, open_call
from touchstone_lang.improve.method_gateway import MethodFunds
from touchstone_lang.improve.protocol import State, StepLost, SteppedReply, TrajectoryReply
from touchstone_lang.improve.records import Arm, Cost, Proposal, Status, Step
from touchstone_lang.improve.scoring import Bench, Scored, Scorer
from touchstone_lang.plan.environment import FileSet
from touchstone_lang.plan.experiment import IN_HARNESS, Method
from touchstone_lang.report.cleaning import Cleaner

_LONGEST_LABEL, _LONGEST_REASON = 200, 1000


class Search:
    def __init__(self, arm: Arm, method: Method, rounds: int, scorer: Scorer, bench: Bench, folder: Folder) -> None:
        self._arm, self._method, self._rounds = arm, method, rounds
        self._scorer, self._bench, self._folder, self._trees = scorer, bench, folder, folder.trees
        self._clean = Cleaner(bench.plan)
        self._own = read_sets([method.folder] if method.folder else [], bench.spec.parent)
        shipped = ["python3", "-m", f"{__package__}.methods.{method.builtin}"]
        self._words = shipped if method.builtin else [*map(self._word, method.command)]
        self._first_scored: dict[str, Cost] = {}

    def run(self, on_step: Callable[[Arm, Step], None]) -> None:
        """The arm is saved after each call and after each scoring, and continues from there."""
        arm, base = self._arm, self._scorer
        if not arm.steps:
            arm.scored = [base.base_tree]
            arm.steps = [Step(round=0, status="base", tree=base.base_tree, practice=base.base.figures)]
        while arm.pending or not (arm.ended or len(arm.steps) > self._rounds):
            if arm.pending:
                arm.steps.append(self._step(arm.pending.pop(0)))
                self._folder.save(arm)
                on_step(arm, arm.steps[-1])
            else:
                arm.pending = self._call()
                self._folder.save(arm)

    def _word(self, written: str) -> str:
        """A file of the method that is also one of the base is run as the incumbent has it, so edits take effect."""
        inner = os.path.normpath(written)
        if inner not in self._own:
            return written
        base = next(each for each in self._bench.plan.candidates if each.name == self._arm.base)
        shared = _path_in(base.harness.folder if base.harness else None, self._method.folder, inner)
        return IN_HARNESS + shared if shared else f"{OWN_FOLDER}/{inner}"

    def _call(self) -> list[Proposal]:
        arm, method, bench = self._arm, self._method, self._bench
        own_dollars = None if method.budget is None else max(method.budget - arm.cost.calls_usd, 0.0)
        funds = MethodFunds(method.max_calls - arm.cost.calls, own_dollars, bench.dollars_left)
        request = self._request(funds)
        with open_call(method, funds, (bench.spec.parent, self._folder.path)) as call:
            call.place(self._own, OWN_FOLDER)
            call.place(self._trees.files(self._scorer.base_tree), protocol.BASE)
            call.place(self._trees.files(str(arm.incumbent.tree)), protocol.HARNESS)
            call.place(self._folder.notes.files(arm.notes) if arm.notes else {}, protocol.NOTES)
            command = [word.replace(IN_HARNESS, f"{protocol.HARNESS}/") for word in self._words]
            try:
                reply = protocol.read_reply(call.run(command, request, partial(self._asked, call)), arm.mode)
                arm.notes = call.take(protocol.NOTES, self._folder.notes)
                proposals = self._proposals(reply, call)
            except StepLost as error:
                cause = f" (its model did not answer: {call.gateway.failure})" if call.gateway.failure else ""
                proposals = [Proposal(problem=f"{error}{cause}")]
            except BaseException:
                # The round is made again, but what it has spent stays spent.
                self._settle(call)
                self._folder.save(arm)
                raise
            self._settle(call)
        if call.gateway.exhausted:
            arm.ended = f"it reached its `{call.gateway.exhausted}`"
        elif arm.mode == "trajectory":
            arm.ended = "its trajectory ended"
        if call.log.strip():
            self._folder.write(f"logs/{arm.name}/{request['round']}.log", self._clean(call.log).encode())
        return proposals

    def _request(self, funds: MethodFunds) -> dict[str, Any]:
        arm, method = self._arm, self._method
        return {
            "format": protocol.FORMAT,
            "mode": arm.mode,
            "round": len(arm.steps),
            "rounds": self._rounds,
            "workspace": protocol.WORKSPACE,
            "harness": protocol.HARNESS,
            "base": protocol.BASE,
            "notes": protocol.NOTES,
            "options": method.options,
            "models": [model.name for model in method.models],
            "left": {
                "calls": funds.calls if method.models else 0,
                "usd": funds.own_dollars,
                "scorings": method.max_scorings - arm.cost.scorings,
            },
            "history": [
                step.model_dump(include={"round", "status", "reason", "label", "tree"})
                | {"score": step.practice and step.practice.floor}
                for step in arm.steps
            ],
            "practice": self._shown(str(arm.incumbent.tree)),
        }

    def _shown(self, tree: str) -> dict[str, Any]:
        scored = self._scored(tree)
        figures = scored.figures
        return {"tree": tree, "score": figures.floor, "errors": figures.errors, "trials": scored.shown()}

    def _asked(self, call: MethodCall, state: State) -> dict[str, Any]:
        arm = self._arm
        if arm.cost.scorings >= self._method.max_scorings:
            raise OverLimit("max_scorings")
        arm.cost = arm.cost.plus(Cost(scorings=1))
        shown = self._shown(tree := self._resolve(state, call))
        self._first_scored.setdefault(tree, arm.cost.plus(_used(call)))
        return shown

    def _scored(self, tree: str, sample: int = 0) -> Scored:
        arm, scored = self._arm, self._scorer.score(tree, sample)
        if sample or tree not in arm.scored:
            arm.cost = arm.cost.plus(scored.cost)
            arm.scored += [tree] * (not sample)
        return scored

    def _settle(self, call: MethodCall) -> None:
        self._arm.cost = self._arm.cost.plus(_used(call))
        self._bench.count(call.gateway.calls)

    def _resolve(self, state: State, call: MethodCall) -> str:
        if state.tree is None:
            return call.take(state.path, self._trees, state.commit)
        if state.tree not in self._arm.scored:
            raise StepLost(f"it has had no tree {state.tree[:80]!r} scored")
        return state.tree

    def _proposals(self, reply: SteppedReply | TrajectoryReply, call: MethodCall) -> list[Proposal]:
        arm = self._arm
        if isinstance(reply, SteppedReply):
            arm.ended = "it asked to stop" if reply.stop else ""
            if reply.candidate is None:
                return [] if reply.stop else [Proposal(tree=arm.incumbent.tree)]
            return [self._proposal(reply.candidate, call)]
        arm.chosen = reply.nominated
        named = [self._proposal(state, call) for state in reply.states]
        # The last state carries the whole cost, including that of the search which led nowhere.
        costs = [*(self._first_scored.get(each.tree or "") for each in named[:-1]), None]
        return [
            each.model_copy(update={"cost": cost, "accept": each.accept is not False})
            for each, cost in zip(named, costs, strict=False)
        ]

    def _proposal(self, state: State, call: MethodCall) -> Proposal:
        label = self._clean.line(state.label, _LONGEST_LABEL)
        said = Proposal(label=label, accept=state.accept, claimed=self._clean.value(state.claimed))
        try:
            return said.model_copy(update={"tree": self._resolve(state, call)})
        except StepLost as error:
            return said.model_copy(update={"problem": str(error)})

    def _step(self, proposal: Proposal) -> Step:
        arm, tree = self._arm, proposal.tree
        fields: dict[str, Any] = {"round": len(arm.steps), "label": proposal.label, "claimed": proposal.claimed}
        problem = proposal.problem
        if tree is not None:
            scored = self._scored(tree, len(arm.steps) if arm.is_control else 0)
            fields |= self._changes(str(arm.incumbent.tree), tree)
            if scored.breakage:
                problem = f"the harness is broken: {scored.breakage}"
            else:
                fields |= {"status": self._status(proposal, scored), "practice": scored.figures}
        if problem:
            fields |= {"status": "lost", "reason": self._clean(problem, _LONGEST_REASON)}
        so_far = max(arm.steps[-1].cost, proposal.cost or arm.cost, key=lambda cost: (cost.trials, cost.seconds))
        return Step(**fields, cost=so_far)

    def _status(self, proposal: Proposal, scored: Scored) -> Status:
        incumbent = self._arm.incumbent
        if proposal.tree == incumbent.tree:
            return "unchanged"
        if proposal.accept is not None:
            return "accepted" if proposal.accept else "rejected"
        return "rejected" if incumbent.practice and scored.figures.floor < incumbent.practice.floor else "accepted"

    def _changes(self, parent: str, tree: str) -> dict[str, Any]:
        trees = self._trees
        touched = trees.touched(parent, tree)
        if touched:
            self._folder.write(f"diffs/{parent}-{tree}.diff", trees.patch(parent, tree))
        run_by_it = [os.path.normpath(word.partition(IN_HARNESS)[2]) for word in self._words if IN_HARNESS in word]
        edits = acceptance_edits(
            touched, trees.files(parent), trees.files(tree), [*self._method.acceptance, *run_by_it]
        )
        return {
            "tree": tree,
            "parent": parent,
            "editable_surface_touched": touched,
            "acceptance_rule_edited": bool(edits),
            "acceptance_rule_files": edits,
        }


def _used(call: MethodCall) -> Cost:
    calls = call.gateway.calls
    usd = None if calls.unpriced else calls.spent
    return Cost(usd=usd, calls=call.gateway.asked, calls_usd=calls.spent, seconds=round(call.seconds, 3))


def _path_in(base: FileSet | None, method: FileSet | None, path: str) -> str | None:
    """Where the base has the file that is at `path` among the method's."""
    if base is None or method is None or base.folder is None or method.folder is None:
        return None
    inner = os.path.relpath(os.path.normpath(f"{method.folder}/{path}"), base.folder)
    is_held = not inner.startswith("../") if base.only is None else inner in base.only
    return os.path.normpath(f"{base.at or '.'}/{inner}") if is_held else None
