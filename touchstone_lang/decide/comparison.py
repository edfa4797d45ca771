"""Compares two sets of results that no spec ties together."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from touchstone_lang.decide import wording
from touchstone_lang.decide.decision import Decision, conclusion
from touchstone_lang.decide.gate import decide_gate
from touchstone_lang.decide.side import Side, as_rival, graded_differently
from touchstone_lang.decide.verdicts import GateResult
from touchstone_lang.errors import UserError
from touchstone_lang.plan.gate import DEFAULT_DETECT, Gate, GateLine


def pairs(before: Mapping[str, Side], after: Mapping[str, Side]) -> list[tuple[Side, Side]]:
    """Each baseline and its candidate: those of one name, or the only one on each side."""
    if len(before) == len(after) == 1:
        return list(zip(before.values(), after.values(), strict=True))
    matched = [(before[name], side) for name, side in after.items() if name in before]
    if not matched:
        first, second = (
            wording.listed([f"`{name}`" for name in side], 8) if side else "none" for side in (before, after)
        )
        raise UserError(
            f"no candidate is on both sides: the first has {first}, and the second has {second}",
            "choose one from each with --baseline NAME and --candidate NAME",
        )
    return matched


def _unpaired(left: Collection[str], names: list[str], gates: list[GateResult]) -> list[GateResult]:
    """With a baseline `left` over as well, the candidate may be that one under a new name."""
    reason = "the first side has no candidate of this name"
    if left:
        reason += f"; to hold it to {wording.listed(sorted(left))}, choose a pair with --baseline and --candidate"
    alone = [name for name in names if all(gate.candidate != name for gate in gates)]
    return [GateResult(name, name, None, "inconclusive" if left else "skipped", reason) for name in alone]


def compare(
    before: Mapping[str, Side],
    after: Mapping[str, Side],
    margin: float | None = None,
    pinned: str | None = None,
    distrusted: Collection[str] = (),
) -> Decision:
    """A gate for each pair. `pinned` is the file that `before` was read from, if it was."""
    line = GateLine(kind="no_regression", label="no_regression()", limit=DEFAULT_DETECT)
    if margin is not None:
        line = GateLine(kind="no_worse", label=f"no_worse(margin: {wording.percent(margin)})", limit=margin)
    gates, rivals = [], []
    for baseline, candidate in pairs(before, after):
        gate = Gate(name=candidate.name, candidate=candidate.name, baseline=baseline.name, pinned=pinned, lines=(line,))
        gates.append(decide_gate(gate, candidate, baseline, distrusted))
        if not graded_differently(candidate, baseline):
            rivals.append(as_rival(baseline, candidate, f"{baseline.name} (baseline)"))
    is_one_pair = len(gates) == 1
    gates += _unpaired(before.keys() - {gate.baseline for gate in gates}, [*after], gates)
    decision = conclusion(list(after.values()), rivals, gates, distrusted)
    if is_one_pair:
        return decision
    # With every baseline in the running, the best two are often one model, before and after.
    return replace(conclusion(list(after.values()), (), gates, distrusted), baselines=decision.baselines)
