"""Gates and the recommendation as they appear in `--json` documents."""

from dataclasses import asdict
from typing import Any

from touchstone_lang.decide.decision import Decision
from touchstone_lang.decide.recommendation import Recommendation
from touchstone_lang.decide.summary import Summary
from touchstone_lang.decide.verdicts import Check, GateResult


def fields(decision: Decision) -> dict[str, Any]:
    return {
        "gates": [_gate(gate) for gate in decision.gates],
        "baselines": [summary_fields(summary) for summary in decision.baselines],
        "recommendation": _recommendation(decision.recommendation),
        "suites": [
            {
                "name": suite.name,
                "candidates": [summary_fields(summary) for summary in suite.summaries],
                "recommendation": _recommendation(suite.recommendation),
            }
            for suite in decision.suites
        ],
    }


def comparison(decision: Decision) -> dict[str, Any]:
    """The document of `touchstone compare`. Its candidates are those of the second side."""
    candidates = [summary_fields(summary) for summary in decision.summaries]
    return {"format": 1, "exit_code": decision.exit_code, "candidates": candidates, **fields(decision)}


def summary_fields(summary: Summary) -> dict[str, Any]:
    return asdict(summary) | {
        "pass_rate_interval": _listed(summary.pass_rate_interval),
        "pass_at_k": {str(k): chance for k, chance in summary.pass_at_k.items()},
        "pass_hat_k": {str(k): chance for k, chance in summary.pass_hat_k.items()},
    }


def _gate(gate: GateResult) -> dict[str, Any]:
    return {
        "name": gate.name,
        "verdict": gate.verdict,
        "reason": gate.reason,
        "candidate": gate.candidate,
        "baseline": gate.baseline,
        "pinned": gate.pinned,
        "difference": gate.difference,
        "interval": _listed(gate.interval),
        "cases_needed": gate.cases_needed,
        "stopped_after": gate.stopped_after,
        "checks": [_check(check) for check in gate.checks],
        "worse": [flip._asdict() for flip in gate.worse],
        "better": [flip._asdict() for flip in gate.better],
        "added": list(gate.added),
        "vanished": list(gate.vanished),
    }


def _check(check: Check) -> dict[str, Any]:
    return {
        "line": check.label,
        "verdict": check.verdict,
        "reason": check.reason,
        "cause": check.cause,
        "difference" if check.line.compares else "value": check.figure,
        "interval": _listed(check.interval),
        "limit": check.limit,
        "cases": check.cases,
        "cases_needed": check.cases_needed,
        "within_noise": check.within_noise,
        "failing": list(check.failing),
    }


def _recommendation(choice: Recommendation | None) -> dict[str, Any] | None:
    if choice is None:
        return None
    return {
        "sentence": choice.sentence,
        "ship": choice.ship,
        "basis": choice.basis,
        "frontier": list(choice.frontier),
        "compared": _listed(choice.compared),
        "difference": choice.difference,
        "interval": _listed(choice.interval),
        "cases_needed": choice.cases_needed,
    }


def _listed[Item](pair: tuple[Item, Item] | None) -> list[Item] | None:
    return None if pair is None else list(pair)
