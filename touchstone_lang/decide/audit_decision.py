"""A decision, with how its judges stand."""

from dataclasses import dataclass, fields

from touchstone_lang.decide.audit import Trust
from touchstone_lang.decide.decision import Decision


@dataclass(frozen=True, slots=True)
class _Judged(Decision):
    judges: tuple[Trust, ...] = ()


def with_judges(decision: Decision, judges: tuple[Trust, ...]) -> Decision:
    """An audit that errors left incomplete blocks a gate as a failed one does, but exits as errors do."""
    parts = {field.name: getattr(decision, field.name) for field in fields(decision)}
    failed = any(each.standing == "failed" for each in judges) or any(each.verdict == "fail" for each in decision.gates)
    if decision.exit_code == 1 and not failed:
        parts["exit_code"] = 4
    parts["judges"] = judges
    return _Judged(**parts)


def judges_of(decision: Decision) -> tuple[Trust, ...]:
    return getattr(decision, "judges", ())
