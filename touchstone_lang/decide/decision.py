"""All that is concluded from a run: its figures, its gates, what to ship and the exit code."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

from touchstone_lang.decide.audit import Trust
from touchstone_lang.decide.gate import decide_gate
from touchstone_lang.decide.looks import Look, latest_look, stops_early
from touchstone_lang.decide.pinned import Pinned
from touchstone_lang.decide.recommendation import Contender, Recommendation, obstacles_in, recommend
from touchstone_lang.decide.side import ALL_SUITES, Side, as_rival, graded_differently, sides_of
from touchstone_lang.decide.summary import Summary, summary_of
from touchstone_lang.decide.tally import Results, shared_cases
from touchstone_lang.decide.verdicts import GateResult
from touchstone_lang.plan.gate import Gate
from touchstone_lang.results.run import Run

NO_PINS: Mapping[str, Pinned] = MappingProxyType({})
_NOBODY: Mapping[str, str] = MappingProxyType({})


@dataclass(frozen=True, slots=True)
class SuiteDecision:
    name: str
    summaries: list[Summary]
    recommendation: Recommendation | None


@dataclass(frozen=True, slots=True)
class Decision:
    summaries: list[Summary]  # one for each candidate, in the plan's order
    suites: list[SuiteDecision]  # one for each suite, even if there is only one
    gates: list[GateResult]
    recommendation: Recommendation | None  # None with only one contender
    exit_code: int
    distrusted: tuple[str, ...] = ()  # the judges that did not pass their audit
    judges: tuple[Trust, ...] = ()
    baselines: tuple[Summary, ...] = ()  # those from outside the run that could be compared, on the cases they share


def decide(run: Run, pinned: Mapping[str, Pinned] = NO_PINS, distrusted: Collection[str] = ()) -> Decision:
    """`pinned` is keyed by `Gate.pinned`, and lacks files that do not exist. `distrusted` names the failed judges."""
    sides = sides_of(run)
    gates = _gates(run, sides, pinned, distrusted)
    gates += [
        GateResult(name, candidate, None, "skipped", "`--model` left out its candidate or its baseline")
        for name, candidate in run.plan.gates_left_out.items()
    ]
    rivals = _pinned_rivals(run, sides, pinned)
    decision = conclusion(list(sides.values()), rivals, gates, distrusted, _unfit(run, sides))
    return replace(decision, exit_code=130) if run.status == "interrupted" else decision


def with_judges(decision: Decision, judges: tuple[Trust, ...]) -> Decision:
    """An audit that errors left incomplete blocks a gate as a failed one does, but exits as errors do."""
    failed = any(each.standing == "failed" for each in judges) or any(each.verdict == "fail" for each in decision.gates)
    return replace(
        decision, judges=judges, exit_code=4 if decision.exit_code == 1 and not failed else decision.exit_code
    )


def decide_gates(
    run: Run, pinned: Mapping[str, Pinned] = NO_PINS, distrusted: Collection[str] = ()
) -> list[GateResult]:
    return _gates(run, sides_of(run), pinned, distrusted)


def conclusion(
    sides: Sequence[Side],
    rivals: Sequence[Side],
    gates: list[GateResult],
    distrusted: Collection[str] = (),
    unfit: Mapping[str, str] = _NOBODY,
) -> Decision:
    """`rivals` are baselines from elsewhere, which take part only in the recommendation. See `_unfit`."""
    obstacles = {**unfit, **obstacles_in(gates)}
    everyone = [*sides, *rivals]
    variations = {id(side.cases): side.cases for side in sides}.values()  # candidates share their variation's list
    names = list(dict.fromkeys(case.suite for cases in variations for case in cases))
    suite_of = {case.id: case.suite for cases in variations for case in cases} if rivals or len(names) > 1 else {}

    controls = {side.name for side in sides if _is_control(side)}

    def part(suite: str | None, results: list[Results]) -> SuiteDecision:
        """Its summaries include the rivals'."""
        summaries = [_summary(side, each, suite) for side, each in zip(everyone, results, strict=True)]
        contenders = [
            Contender(summary if common is each else _summary(side, common, suite), common, index >= len(sides))
            for index, (side, each, summary, common) in enumerate(
                zip(everyone, results, summaries, _on_common_cases(results), strict=True)
            )
        ]
        judges = {
            judge
            for side in (sides if distrusted else ())
            for judge in side.judges(case for case in side.cases if suite in (None, case.suite))
        }
        shippable = [each for each in contenders if each.results.tallies and each.name not in controls]
        choice = recommend(shippable, obstacles, sorted(judges & {*distrusted}))
        return SuiteDecision(suite or "", summaries, choice)

    overall = part(None, [side.results for side in sides] + [side.results.within(suite_of) for side in rivals])
    if len(names) == 1:
        suites = [replace(overall, name=names[0])]
    else:
        splits = [side.results.split(suite_of) for side in everyone]
        suites = [part(name, [split[name] for split in splits]) for name in names]
    suites = [replace(suite, summaries=suite.summaries[: len(sides)]) for suite in suites]
    own, baselines = overall.summaries[: len(sides)], tuple(overall.summaries[len(sides) :])
    ungraded = any(side.unrun for side in sides) or any(summary.errors for summary in own)
    code = exit_code(gates, ungraded, bool(distrusted))
    return Decision(own, suites, gates, overall.recommendation, code, tuple(sorted(distrusted)), baselines=baselines)


def _is_control(side: Side) -> bool:
    """Harbor's `oracle` and `nop` check the tasks and cannot be shipped. Only a plan read from jobs has no lines."""
    from_jobs = side.plan is not None and not any(grading.tree for grading in side.plan.gradings.values())
    return from_jobs and side.name in ("oracle", "nop")


def exit_code(gates: Sequence[GateResult], ungraded: bool, audit_failed: bool) -> int:
    verdicts = {gate.verdict for gate in gates} - {"skipped"}
    if audit_failed or "fail" in verdicts:
        return 1
    if any(gate.undecided_by_errors for gate in gates) or (ungraded and not verdicts):
        return 4
    return 3 if "inconclusive" in verdicts else 0


def _gates(
    run: Run, sides: Mapping[str, Side], pinned: Mapping[str, Pinned], distrusted: Collection[str]
) -> list[GateResult]:
    gates = run.plan.gates.values()
    if run.only:
        reason = "`--only` left cases out"
        return [GateResult(g.name, g.candidate, g.baseline, "skipped", reason, pinned=g.pinned) for g in gates]
    look = Look()
    if stops_early(gates):
        look = latest_look(run.plan, {case for side in sides.values() for case in side.unrun})
    return [decide_gate(g, sides[g.candidate], _baseline(g, sides, pinned), distrusted, look) for g in gates]


def _unfit(run: Run, sides: Mapping[str, Side]) -> dict[str, str]:
    """The candidates with no gate of their own that would fail every gate's fixed bounds, each with that in words."""
    gates = () if run.only or run.status != "finished" else run.plan.gates.values()
    bounds = [
        gate.model_copy(update={"lines": lines})
        for gate in gates
        if (lines := tuple(line for line in gate.lines if not (line.compares or line.relative)))
    ]
    return {
        name: f"would fail gate {bounds[0].name}"
        for name in sides.keys() - {gate.candidate for gate in gates}
        if bounds and all(decide_gate(gate, sides[name], None).verdict == "fail" for gate in bounds)
    }


def _baseline(gate: Gate, sides: Mapping[str, Side], pinned: Mapping[str, Pinned]) -> Side | None:
    if gate.pinned is not None:
        return pinned[gate.pinned].baseline_of(gate) if gate.pinned in pinned else None
    return None if gate.baseline is None else sides[gate.baseline]


def _pinned_rivals(run: Run, sides: Mapping[str, Side], pinned: Mapping[str, Pinned]) -> list[Side]:
    """The gates' pinned baselines, on the cases that were run, under names that no candidate has."""
    rivals: dict[str, Side] = {}
    for gate in run.plan.gates.values():
        if gate.pinned is None or gate.pinned not in pinned:
            continue
        baseline, candidate = pinned[gate.pinned].baseline_of(gate), sides[gate.candidate]
        name = f"{baseline.name} ({'pinned' if len(pinned) == 1 else gate.pinned})"
        if name not in rivals and not graded_differently(candidate, baseline):
            rivals[name] = as_rival(baseline, candidate, name)
    return list(rivals.values())


def _on_common_cases(everyone: list[Results]) -> list[Results]:
    """Rates over different cases cannot be ranked. With no case common to all, each pair is left to its own."""
    first, *others = [each.tallies for each in everyone if each.tallies] or [{}]
    cases = list(first)
    for tallies in others:
        cases = shared_cases(cases, tallies)
    return [each.within(cases) if len(each.tallies) > len(cases) > 0 else each for each in everyone]


def _summary(side: Side, results: Results, suite: str | None) -> Summary:
    summary = summary_of(results)
    if side.plan is not None:
        return summary
    usage = side.usage(suite)
    return replace(
        summary,
        cut_off=None,
        cost_usd=usage.get("cost.total") if summary.cases == side.pinned_counts[suite or ALL_SUITES] else None,
        cost_per_trial=usage.get("cost.mean"),
        latency_p50=usage.get("latency.p50"),
        latency_p95=usage.get("latency.p95"),
    )
