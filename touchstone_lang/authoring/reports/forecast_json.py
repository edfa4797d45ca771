"""A forecast as the document of `plan --json`."""

from collections import Counter
from typing import Any

from touchstone_lang.authoring.estimate import Estimate
from touchstone_lang.authoring.forecast import CandidateForecast, Forecast


def document(forecast: Forecast) -> dict[str, Any]:
    judging = sum(judge.calls + judge.audit_calls for judge in forecast.judges)
    return {
        "format": 1,
        "compared_with": forecast.compared_with,
        "may_stop_early": forecast.may_stop_early,
        "calls": {
            "to_make": sum(len(each.misses) for each in forecast.candidates) + judging,
            "cached": sum(each.stored for each in forecast.candidates) + sum(each.stored for each in forecast.judges),
            "recorded": sum(each.recorded for each in forecast.candidates),
        },
        "estimate": _estimate(forecast.estimate),
        "candidates": list(map(_candidate, forecast.candidates)),
        "judges": [
            {
                "name": judge.name,
                "calls": judge.calls,
                "audit_calls": judge.audit_calls,
                "stored": judge.stored,
                "obstacle": judge.obstacle and judge.obstacle.message,
                "estimate": _estimate(judge.estimate),
            }
            for judge in forecast.judges
        ],
    }


def _candidate(each: CandidateForecast) -> dict[str, Any]:
    return {
        "name": each.candidate.name,
        "trials": each.trials,
        "stored": each.stored,
        "recorded": each.recorded,
        "unfinished": each.unfinished,
        "to_run": len(each.misses),
        "obstacle": each.obstacle and each.obstacle.message,
        "estimate": _estimate(each.estimate),
        "reasons": Counter(miss.reason for miss in each.misses),
        "unstored": [{"case": miss.case.id, "trial": miss.number, "reason": miss.reason} for miss in each.misses],
    }


def _estimate(estimate: Estimate) -> dict[str, Any]:
    return {
        "input_tokens": estimate.input_tokens,
        "output_tokens": estimate.output_tokens,
        "cost_usd": estimate.cost,
        "cost_usd_at_least": estimate.cost_at_least,
        "cost_usd_at_most": estimate.cost_at_most,
        "seconds": estimate.seconds,
        "samples": estimate.samples,
    }
