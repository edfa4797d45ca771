"""Early stopping: the order in which a run takes its cases, and whether it may stop after each stage."""

from collections.abc import Collection, Mapping

from touchstone_lang.decide.decision import decide_gates
from touchstone_lang.decide.looks import stages, stops_early
from touchstone_lang.decide.pinned import Pinned
from touchstone_lang.plan.plan import Plan
from touchstone_lang.results.run import Run


def stages_of(plan: Plan, only: Collection[str] = ()) -> list[list[str]] | None:
    """The case ids of each stage, or None if the run is not to be staged. A stage ends before the next begins."""
    return stages(plan) if stops_early(plan.gates.values()) and not only else None


def reason_to_stop(so_far: Run, pinned: Mapping[str, Pinned], distrusted: Collection[str] = ()) -> str | None:
    """Given the trials of the finished stages, the run's note if every gate is decided."""
    gates = decide_gates(so_far, pinned, distrusted)
    if any(gate.verdict not in ("pass", "fail") for gate in gates):
        return None
    done, planned = len({trial.case for trial in so_far.trials}), len({case.id for _, case in so_far.plan.all_cases()})
    return f"every gate was decided after {done:,} of {planned:,} cases"
