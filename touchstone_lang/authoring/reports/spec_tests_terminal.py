"""The results of `test` for a terminal: what is wrong, grouped by its cause, and then the totals."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from touchstone_lang.authoring.soundness import PROBES, Finding, Kind, Level
from touchstone_lang.authoring.spec_tests import Examination, Expected
from touchstone_lang.grading.grade import Grade
from touchstone_lang.grading.values import preview
from touchstone_lang.models.exchange import BudgetSpent
from touchstone_lang.report.trial_terminal import lines
from touchstone_lang.report.wording import counted, dollars, printable

_CASES_SHOWN = 20
_STYLES = {"unsound": "bold red", "failed": "bold red", "error": "bold yellow", "warning": "bold yellow"}
_WARNINGS: dict[Kind, str] = {
    "giveaway": "the prompt gives the answer away",
    "no_solution": "there is no `solution` to show that a pass is possible",
    "unproven": "no calls were played, so lines on the trace or the state were not seen to pass",
}
_HINTS: dict[Kind, str] = {
    "solution": "correct the solution, or the line that rejects it",
    "empty": "require something that takes work",
    "echo": "require something that the prompt does not hold, or a shorter answer",
    "refusal": "require what a good answer has, not only what it lacks",
    "options": "read the answer with `choice(output, options)`, which fails one that hedges",
    "giveaway": "reword the prompt",
    "no_solution": "add `solution = ...`",
    "unproven": 'write the solution as steps, such as `[{ call: "refund", args: { ... } }, { agent: "Done." }]`',
    "corrupted": "require what the call does, with `state`, `changed` or `trace.succeeded`",
}


def render(examination: Examination, every_case: bool = False) -> RenderableType:
    groups: dict[tuple[Level, Kind], list[Finding]] = {}
    for finding in examination.findings:
        groups.setdefault((finding.level, finding.kind), []).append(finding)
    order = ("warning", "error", "unsound")  # the gravest last, where it stays on the screen
    return Group(
        *(
            part
            for key in sorted(groups, key=lambda key: order.index(key[0]))
            for part in _group(groups[key], every_case)
        ),
        *(part for each in examination.expected if each.outcome != "passed" for part in _expected(each)),
        *_totals(examination),
    )


def _expected(each: Expected) -> Iterator[RenderableType]:
    yield Text.assemble((f"{each.outcome} ", _STYLES[each.outcome]), (printable(f'test "{each.test.name}"'), "bold"))
    negated = each.outcome == "failed" and not each.expectation.passes
    yield _indented(f"expect {each.expectation.label}" + (", but it passed" if negated else ""))
    yield from _evidence(each.test.attempt["output"], each.grade)
    yield Text()


def _group(findings: list[Finding], every_case: bool) -> Iterator[RenderableType]:
    first = findings[0]
    if first.level == "warning":
        what = _WARNINGS[first.kind]
    else:
        verb = "could not be graded" if first.level == "error" else "fails" if first.kind == "solution" else "passes"
        what = f"{PROBES[first.kind]} {verb}"
    yield Text.assemble(
        (f"{first.level} ", _STYLES[first.level]), (what, "bold"), f" in {counted(len(findings), 'case')}"
    )
    is_gap = first.kind in ("no_solution", "unproven")
    shown = findings if every_case else findings[: 3 if is_gap else _CASES_SHOWN]
    for finding in shown:
        how = f" {finding.answer}" if finding.kind == "corrupted" else ""
        yield _indented(finding.case + (f" ({finding.variation})" if finding.variation else "") + how)
        if finding is first and not is_gap and not how:
            yield from _evidence(finding.answer, finding.grade, 4)
    if len(shown) < len(findings):
        yield _indented(f"and {len(findings) - len(shown):,} more; --all lists them", "dim")
    if first.level != "error":
        waiver = (
            "" if first.kind in ("solution", "no_solution") else f'; if it is meant, add the tag "allow:{first.kind}"'
        )
        yield _indented(f"hint: {_HINTS[first.kind]}{waiver}", "dim")
    yield Text()


def _evidence(answer: str, grade: Grade | None, indent: int = 2) -> Iterator[RenderableType]:
    yield _indented(f"output = {preview(answer)}", "dim", indent)
    if grade is not None:
        if reason := grade.get("reason"):
            yield _indented(reason, "", indent)
        yield Padding(Group(*lines(grade["lines"], everything=False)), (0, 0, 0, indent - 2), expand=False)


def _indented(text: str, style: str = "", indent: int = 2) -> RenderableType:
    return Padding(Text(printable(text), style), (0, 0, 0, indent), expand=False)


def _totals(examination: Examination) -> Iterator[Text]:
    if examination.expected:
        outcomes = Counter(each.outcome for each in examination.expected)
        tests = len({each.test.name for each in examination.expected})
        counts = {"held": outcomes["passed"], "failed": outcomes["failed"], "not graded": outcomes["error"]}
        yield _total(f"{counted(tests, 'test')}, {counted(outcomes.total(), 'expectation')}", counts)
    if examination.cases:
        unsound, errors, warned = (
            {each.case for each in examination.findings if each.level == level}
            for level in ("unsound", "error", "warning")
        )
        counts = {
            "sound": examination.cases - len(unsound | errors | warned),
            "unsound": len(unsound),
            "not fully graded": len(errors - unsound),
            "with a warning": len(warned - errors - unsound),
        }
        yield _total(counted(examination.cases, "case"), counts)
    calls = examination.calls
    if calls.made or calls.cached:
        paid = f" for {dollars(calls.spent)}" if calls.made and not calls.unpriced else ""
        yield Text(f"{counted(calls.made, 'call')} made{paid}, {calls.cached:,} reused", "dim")
    if examination.halt is not None:
        advice = "run it again to continue" if isinstance(examination.halt, BudgetSpent) else ""
        advice = getattr(examination.halt, "hint", advice)
        yield Text(printable(f"Not everything was graded: {examination.halt}; {advice}"), "bold yellow")


def _total(subject: str, counts: dict[str, int]) -> Text:
    """The first count is the good one, and the second the bad."""
    styles = ("bold green", "bold red", "yellow", "yellow")
    parts = [
        Text(f"{count:,} {word}", style) for (word, count), style in zip(counts.items(), styles, strict=False) if count
    ]
    return Text(f"{subject}: ") + Text(", ").join(parts)
