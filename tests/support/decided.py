"""Runs made up from outcomes, for testing what is decided from them."""

from touchstone_lang.decide.decision import decide
from touchstone_lang.plan.case import Case, Grading
from touchstone_lang.plan.gate import Gate, GateLine
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Candidate, Plan, Variation
from touchstone_lang.results.run import Run, TrialResult

OUTCOMES = {"1": ("passed", 1.0), "0": ("failed", 0.0), "h": ("failed", 0.5), "e": ("error", None)}


def grading(test=("slot", 0), label=("const", "right"), judges=()):
    tree = ["scored", ["require"], ["const", 1], list(test), ["const", 1], list(label)]
    return Grading(tree=tree, reads=("output",), judges=judges)


def case(index, suite="main", **fields):
    fields = {"grading": "plain", "values": [True]} | fields
    return Case(id=f"{suite}/c{index}", suite=suite, messages=[], **fields)


def made_run(outcomes, *gates, cases=None, costs=None, latencies=None, gradings=None, status="finished", only=()):
    """`outcomes` gives each candidate a string for each case, with a letter for each trial.

    1 passed, 0 failed, h failed with half marks, e is an error, and - was never run.
    """
    cases = cases or [case(index) for index in range(len(next(iter(outcomes.values()))))]
    trials = []
    for name, results in outcomes.items():
        cost, latency = (costs or {}).get(name), (latencies or {}).get(name)
        for each, letters in zip(cases, results, strict=True):
            for number, letter in enumerate(letters.replace("-", ""), 1):
                answer = () if letter == "e" else (cost, latency, None, None, "done")
                trials.append(TrialResult(name, each.id, number, *OUTCOMES[letter], *answer))
    plan = Plan(
        name="made",
        trials=max(len(letters) for results in outcomes.values() for letters in results),
        variations={"": Variation(name="", cases=cases)},
        candidates=[Candidate(name=name, model=Model(name=name, id=name)) for name in outcomes],
        gradings=gradings or {"plain": grading(), "judged": grading(judges=("tone",))},
        gates={each.name: each for each in gates},
    )
    return Run("run-1", 0.0, status, plan, trials, lambda trials: iter(()), only=only)


def line(kind, limit=0.0, **fields):
    return GateLine(kind=kind, label=kind, limit=limit, **fields)


def gate(*lines, **fields):
    baseline = None if "pinned" in fields else "old"
    return Gate(**{"name": "release", "candidate": "new", "baseline": baseline, "lines": lines} | fields)


def decided(new, old, *lines, **run):
    """The result of a gate on `new` against `old`, and the exit code."""
    decision = decide(made_run({"new": new, "old": old}, gate(*lines), **run))
    return decision.gates[0], decision.exit_code
