"""A run as JUnit XML: a test suite for each gate, for the audits, and for each candidate."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from math import fsum
from xml.etree.ElementTree import Element, SubElement, tostring

from touchstone_lang.decide.audit import Trust
from touchstone_lang.decide.decision import Decision
from touchstone_lang.decide.verdicts import Verdict
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.trial_text import cause, evidence
from touchstone_lang.report.trust import JudgeMarks
from touchstone_lang.results.positions import Positions
from touchstone_lang.results.run import Run, TrialDetail

MARK = "<!-- touchstone report -->"

_LONGEST = 10_000
# An inconclusive gate stops a build, so it must not show as green.
_RESULTS = {"fail": "failure", "inconclusive": "failure", "skipped": "skipped", "failed": "failure", "error": "error"}


def render(run: Run, decision: Decision) -> Iterator[str]:
    writer = _Writer(run, decision)
    groups: dict[str, Sequence[tuple[str, Verdict, str]]] = {
        f"gate {gate.name}": [(check.label, check.verdict, check.reason) for check in gate.checks]
        or [(gate.name, gate.verdict, gate.reason)]
        for gate in decision.gates
    }
    if decision.judges:
        groups["judge audits"] = [(each.judge, _audit_verdict(each), each.summary) for each in decision.judges]
    if run.status == "interrupted" or (run.status == "stopped" and decision.exit_code == 4):
        groups["run"] = [("finished", "fail", run.note or f"the run was {run.status}")]
    verdicts = [verdict for checks in groups.values() for _, verdict, _ in checks]
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{MARK}\n'
    yield writer.opening("testsuites", run.plan.name, [*verdicts, *(trial.outcome for trial in run.trials)])
    for name, checks in groups.items():
        yield writer.opening("testsuite", name, [verdict for _, verdict, _ in checks])
        yield from (_line(writer.test(name, label, verdict, reason, reason)) for label, verdict, reason in checks)
        yield "</testsuite>\n"
    for name, block in groupby(run.trials, lambda trial: trial.candidate):
        trials = list(block)
        time = fsum(trial.latency or 0 for trial in trials)
        yield writer.opening("testsuite", name, [trial.outcome for trial in trials], time)
        yield from (_line(writer.trial(detail)) for detail in run.details(trials))
        yield "</testsuite>\n"
    yield "</testsuites>\n"


def _audit_verdict(trust: Trust) -> Verdict:
    return "fail" if trust.blocks else "pass" if trust.standing == "passed" else "skipped"


class _Writer:
    def __init__(self, run: Run, decision: Decision) -> None:
        self._run = run
        self._clean = Cleaner(run.plan)
        self._positions = Positions(run.plan)
        self._marks = JudgeMarks(run.plan, decision)

    def opening(self, tag: str, name: str, outcomes: list[str], time: float = 0.0) -> str:
        results = [_RESULTS.get(outcome) for outcome in outcomes]
        element = Element(tag, name=self._text(name), tests=str(len(results)))
        element.attrib |= {"failures": str(results.count("failure")), "errors": str(results.count("error"))}
        if tag == "testsuite":
            started = f"{datetime.fromtimestamp(self._run.started, UTC):%Y-%m-%dT%H:%M:%S}"
            element.attrib |= {"skipped": str(results.count("skipped")), "time": f"{time:.3f}", "timestamp": started}
        return tostring(element, "unicode", short_empty_elements=False).removesuffix(f"</{tag}>") + "\n"

    def test(self, group: str, name: str, outcome: str, message: str, body: str) -> Element:
        test = Element("testcase", classname=self._text(group), name=self._text(name))
        if tag := _RESULTS.get(outcome):
            result = SubElement(test, tag, message=self._text(message))
            if tag != "skipped":
                result.set("type", outcome)
                result.text = self._text(body)
        return test

    def trial(self, detail: TrialDetail) -> Element:
        trial, attempt, grade = detail
        case = self._positions.case(trial.candidate, trial.case)
        name = f"{trial.case} [trial {trial.number}]" if self._run.plan.trials > 1 else trial.case
        body = "\n".join(evidence(grade["lines"])) or cause(grade)
        test = self.test(f"{trial.candidate}.{case.suite}", name, trial.outcome, cause(grade), body)
        if trial.latency is not None:
            test.set("time", f"{trial.latency:.3f}")
        if attempt and trial.outcome != "passed":
            SubElement(test, "system-out").text = self._text(attempt["output"])
        if judges := self._marks.of(case):
            SubElement(test, "system-err").text = self._text(f"judged by {', '.join(judges)}")
        return test

    def _text(self, text: str) -> str:
        """XML cannot hold these two, and the cleaner replaces the rest that it cannot."""
        return self._clean(text, _LONGEST).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


def _line(element: Element) -> str:
    return f"  {tostring(element, 'unicode')}\n"
