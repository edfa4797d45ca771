"""Judges and their audits, as they appear in a `--json` document."""

from dataclasses import asdict
from typing import Any

from touchstone_lang.decide.audit import Agreement, Figure, Trust, trust_by_suite
from touchstone_lang.scrub import scrub_value


def fields(judges: tuple[Trust, ...]) -> dict[str, Any]:
    return {
        "judges": [judge_fields(trust) for trust in judges],
        "suite_trust": [asdict(suite) for suite in trust_by_suite(judges)],
    }


def judge_fields(trust: Trust) -> dict[str, Any]:
    """With several criteria, the judge's own figures are its weakest criterion's."""
    position = trust.position and {
        **_figure("consistency", trust.position.consistency),
        "accuracy": trust.position.accuracy,
        **_figure("prefers_first", trust.position.prefers_first),
    }
    corrected = [
        {"candidate": each.candidate, "labels": each.labels, "judged": each.judged, **_figure("rate", each.corrected)}
        for each in trust.corrected
    ]
    return {
        "name": trust.judge,
        "standing": trust.standing,
        "audited": trust.standing != "unaudited",
        "summary": trust.summary,
        "models": list(trust.models),
        "suites": list(trust.suites),
        "gold": trust.gold,
        "rows": trust.rows,
        "unreadable": trust.unreadable,
        "unreached": trust.unreached,
        **_agreement(trust.agreement),
        "criteria": [{"name": each.criterion, **_agreement(each)} for each in trust.criteria if each.criterion],
        "checks": [asdict(check) for check in trust.checks],
        "disagreements": scrub_value([asdict(each) for each in trust.disagreements]),
        "position": position,
        **_figure("length_bias", trust.length),
        "jury_split": trust.split,
        "corrected": corrected,
        "warnings": list(trust.warnings),
    }


def _agreement(agreement: Agreement | None) -> dict[str, Any]:
    result: dict[str, Any] = {"labels": agreement.labels if agreement else 0}
    for name in ("accuracy", "kappa", "weighted_kappa", "alpha"):
        result |= _figure(name, getattr(agreement, name, None))
    return result | {"confusion": agreement and {"classes": agreement.classes, "counts": agreement.confusion}}


def _figure(name: str, figure: Figure | None) -> dict[str, Any]:
    result = {name: figure and figure.value, f"{name}_interval": figure and figure.interval}
    return result | {f"{name}_undefined": figure.undefined} if figure and figure.undefined else result
