"""Holds a judge's verdicts to its labels and to the audit's lines, and says in plain words how it stands."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from touchstone_lang.decide import wording
from touchstone_lang.decide.agreement import agreement_of, share
from touchstone_lang.decide.audit import Agreement, AuditCheck, Disagreement, Figure, Standing, Trust
from touchstone_lang.decide.audit_bias import length_bias, position_bias
from touchstone_lang.decide.audit_rows import Judged, Scheme
from touchstone_lang.plan.judge import AuditLine

UNAUDITED = "is unaudited: it has no `audit` block, so nobody has checked its verdicts"

_DISAGREEMENTS = 20
_FEW_LABELS = 20
_EXCERPT = 2000


def audit(judge: str, rows: Sequence[Judged], scheme: Scheme, lines: Sequence[AuditLine]) -> Trust:
    """A line passes only if it would with every missing verdict wrong, and holds for each criterion by itself."""
    measured = _Measured(rows, scheme)
    missing = [row for row in rows if row.verdict is None]
    worst = best = measured
    if missing and lines:
        worst = _Measured([_filled(row, scheme, right=False) for row in rows], scheme)
        best = _Measured([_filled(row, scheme, right=row.unreached) for row in rows], scheme)
    checks = tuple(_check(line, measured, worst, best, bool(missing)) for line in lines)
    verdicts, unreached = {check.verdict for check in checks}, len({row.row for row in missing if row.unreached})
    standing: Standing = "failed" if "fail" in verdicts else "incomplete" if "inconclusive" in verdicts else "passed"
    if not lines:
        standing = "incomplete" if unreached else "measured"
    splits = [row.split for row in rows if row.split is not None]
    trust = Trust(
        judge,
        standing,
        "",
        rows=len({row.row for row in rows}),
        unreadable=len({row.row for row in missing}) - unreached,
        unreached=unreached,
        criteria=tuple(sorted(measured.criteria, key=_strength)),
        checks=checks,
        disagreements=_disagreements(rows, scheme),
        position=position_bias(rows, scheme),
        length=length_bias(rows, scheme),
        split=sum(splits) / len(splits) if splits else None,
    )
    return replace(trust, summary=_summary(trust), warnings=tuple(_warnings(trust, missing)))


class _Measured:
    def __init__(self, rows: Sequence[Judged], scheme: Scheme) -> None:
        pairs: dict[str, list[tuple[str, str]]] = {row.criterion: [] for row in rows}
        for row in rows:
            if row.verdict is not None:
                pairs[row.criterion].append((row.label, row.verdict))
        self.criteria = [agreement_of(own, scheme.classes, scheme.ordered, name) for name, own in pairs.items()]
        orders = [row.orders for row in rows if row.orders]
        self.consistency = share(sum(first == second for first, second in orders), len(orders))

    def weakest(self, line: AuditLine) -> tuple[float | None, str]:
        """The figure that the line reads, and that figure in words."""
        found = [("", self.consistency)]
        if line.figure == "labels":
            found = [(each.criterion, Figure(each.labels)) for each in self.criteria]
        elif line.figure != "consistency":
            found = [(each.criterion, getattr(each, line.figure)) for each in self.criteria]
        readings = []
        for criterion, figure in found:
            name = line.figure.replace("_", " ") + (f" on `{criterion}`" if criterion else "")
            if figure.value is None:
                return None, f"{name} is undefined: {figure.undefined}"
            value = figure.interval[0] if line.low and figure.interval else figure.value
            shown = wording.percent(value) if line.figure in ("accuracy", "consistency") else f"{value:.3g}"
            said = f"there are {value:,.0f} labels" if line.figure == "labels" else f"{name} is {shown}"
            readings.append((value, f"{name} may be as low as {shown}" if line.low else said))
        return min(readings)


def _filled(row: Judged, scheme: Scheme, right: bool) -> Judged:
    if row.verdict is not None:
        return row
    classes = scheme.classes
    farthest = classes[0] if classes.index(row.label) >= len(classes) / 2 else classes[-1]
    verdict = row.label if right else farthest
    return row._replace(verdict=verdict, orders=(row.label, verdict))


def _holds(line: AuditLine, measured: _Measured) -> bool:
    value, _ = measured.weakest(line)
    if value is None:
        return False
    return round(value, 9) > line.limit if line.strict else round(value, 9) >= line.limit


def _check(line: AuditLine, measured: _Measured, worst: _Measured, best: _Measured, missing: bool) -> AuditCheck:
    reason = measured.weakest(line)[1]
    if _holds(line, measured) and _holds(line, worst):
        return AuditCheck(line.label, "pass", reason)
    if missing and _holds(line, best):
        return AuditCheck(line.label, "inconclusive", "the missing verdicts could decide it either way")
    if missing and _holds(line, measured):
        reason = f"with the unreadable verdicts counted as wrong, {best.weakest(line)[1]}"
    return AuditCheck(line.label, "fail", reason)


def _strength(agreement: Agreement) -> float:
    return -2.0 if agreement.kappa.value is None else agreement.kappa.value


def _disagreements(rows: Sequence[Judged], scheme: Scheme) -> tuple[Disagreement, ...]:
    """The widest gaps first and, of equal ones, those where the judge was the more lenient."""
    scores = scheme.scores
    wrong = [
        (scores.get(row.verdict, 0) - scores.get(row.label, 0), row.verdict, row)
        for row in rows
        if row.verdict is not None and row.verdict != row.label
    ]
    wrong.sort(key=lambda each: (-round(abs(each[0]), 9), each[0] < 0))
    return tuple(
        Disagreement(row.row, row.criterion, row.label, said, row.reason, row.prompt[:_EXCERPT], row.output[:_EXCERPT])
        for _, said, row in wrong[:_DISAGREEMENTS]
    )


def _summary(trust: Trust) -> str:
    agreement = trust.agreement
    if agreement is None or agreement.accuracy.value is None:
        agrees = f"gave no verdict on any of {wording.counted(trust.rows, 'labelled row')}"
    else:
        kappa = "undefined" if agreement.kappa.value is None else f"{agreement.kappa.value:.2f}"
        where = f" on `{agreement.criterion}`, its weakest criterion" if len(trust.criteria) > 1 else ""
        agreed = round(agreement.accuracy.value * agreement.labels)
        agrees = f"agrees with {agreed:,} of {wording.counted(agreement.labels, 'label')}{where} (kappa {kappa})"
    if trust.standing == "failed":
        needs = wording.listed([f"`{check.label}`" for check in trust.checks if check.verdict == "fail"])
        return f"failed its audit: it {agrees}, and needs {needs}"
    if trust.standing == "incomplete":
        return f"has an incomplete audit: {trust.unreached:,} of {trust.rows:,} rows are yet to be judged"
    return f"passed its audit: it {agrees}" if trust.standing == "passed" else f"{agrees}; no bar is set"


def _warnings(trust: Trust, missing: Sequence[Judged]) -> Iterator[str]:
    for unreached, count, what in ((False, trust.unreadable, "no verdict"), (True, trust.unreached, "not asked")):
        if first := next((row for row in missing if row.unreached == unreached), None):
            yield f"{what} on {wording.counted(count, 'row')}, such as row {first.row}: {first.reason}"
    for each in trust.criteria:
        labelled = [name for name, counts in zip(each.classes, each.confusion, strict=True) if any(counts)]
        if len(labelled) == 1:
            where = f" of `{each.criterion}`" if each.criterion else ""
            yield f"every label{where} is `{labelled[0]}`: add rows with other labels, or kappa shows nothing"
    if trust.agreement and 0 < trust.agreement.labels < _FEW_LABELS:
        yield f"only {wording.counted(trust.agreement.labels, 'label')}: the figures could be far off"
    first_shown = trust.position and trust.position.prefers_first
    if first_shown and (side := _leaning(first_shown, 0.5)):
        yield f"it favours the answer shown {'first' if side > 0 else 'second'}"
    if trust.length and (side := _leaning(trust.length, 0.0)):
        yield f"it favours {'longer' if side > 0 else 'shorter'} answers more than the labels do"


def _leaning(figure: Figure, neutral: float) -> int:
    low, high = figure.interval or (neutral, neutral)
    return (low > neutral) - (high < neutral)
