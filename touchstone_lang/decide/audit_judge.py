"""A spec's judge against its gold rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

from touchstone_lang.decide.audit import CorrectedRate, Trust
from touchstone_lang.decide.audit_bias import corrected_rate
from touchstone_lang.decide.audit_rows import Judged, Scheme
from touchstone_lang.decide.audit_standing import UNAUDITED, audit
from touchstone_lang.grading.chat import content_text
from touchstone_lang.grading.judging.note import Finding, JudgeNote
from touchstone_lang.grading.judging.question import Ballot, Hearing, Material, Question
from touchstone_lang.grading.judging.ruling import middle, overall, ruling
from touchstone_lang.plan.judge import GoldRow, Judge


class Heard(TypedDict, total=False):
    """What came of asking about one gold row: ballots by juror, or an error."""

    ballots: dict[str, list[Ballot]]
    error: str
    unreached: bool


def trust_in(judge: Judge, rows: Sequence[Judged]) -> Trust:
    models = tuple(model.name for model in judge.models)
    if judge.audit is None:
        return Trust(judge.name, "unaudited", UNAUDITED, models)
    scheme = Scheme(tuple(judge.verdicts), judge.verdicts, judge.form == "scale")
    return replace(audit(judge.name, rows, scheme, judge.audit.lines), models=models, gold=judge.audit.path)


def judged_rows(judge: Judge, heard: Sequence[Heard]) -> list[Judged]:
    question, rows = judge.question(), []
    for gold, each in zip(judge.audit.gold if judge.audit else (), heard, strict=True):
        prompt = content_text(gold.messages[-1].get("content")) if gold.messages else ""
        lengths = (len(gold.output), *([len(gold.arguments[judge.against])] if judge.against else []))
        note = _ruling(question, gold, each)
        findings = {finding["criterion"]: finding for finding in note["findings"]} if note else {}
        for criterion, label in gold.labels.items():
            row = Judged(gold.row, label, None, criterion, lengths=lengths, prompt=prompt, output=gold.output)
            if finding := findings.get(criterion):
                rows.append(_with_finding(row, finding, question, len(judge.models) > 1))
            else:
                rows.append(row._replace(reason=each["error"], unreached=each["unreached"]))
    return rows


def _ruling(question: Question, gold: GoldRow, heard: Heard) -> JudgeNote | None:
    if "ballots" not in heard:
        return None
    return ruling(question, Material(gold.messages, gold.output, gold.arguments), Hearing(heard["ballots"], True))


def _with_finding(row: Judged, finding: Finding, question: Question, jury: bool) -> Judged:
    given, swapped = ([vote["verdict"] for vote in finding["votes"] if vote["swapped"] == o] for o in (False, True))
    return row._replace(
        verdict=finding["verdict"],
        reason=finding["reason"],
        orders=(middle(question, given), middle(question, swapped)) if swapped else None,
        split=len(set(given)) > 1 or len(set(swapped)) > 1 if jury else None,
    )


def corrected_rates(
    judge: Judge, heard: Sequence[Heard], passes: Mapping[str, Mapping[str, Sequence[bool]]]
) -> tuple[CorrectedRate, ...]:
    """`passes` has the judge's verdicts in a run, by candidate and case.

    A judge errs differently on each candidate, so labels correct only the candidate that they name. Those that name
    none correct all the candidates together.
    """
    question = judge.question()
    samples: dict[str | None, list[tuple[float, float]]] = {}
    for gold, each in zip(judge.audit.gold if judge.audit else (), heard, strict=True):
        note = _ruling(question, gold, each)
        if note and len(gold.labels) == len(note["findings"]):
            _, labelled = overall(question, [judge.verdicts[label] for label in gold.labels.values()])
            whose = gold.candidate or (next(iter(passes)) if len(passes) == 1 else None)
            samples.setdefault(whose, []).append((labelled, note["passed"]))
    rates = []
    for whose, sample in samples.items():
        by_case: dict[str, list[bool]] = {}
        for candidate, cases in passes.items():
            for case, verdicts in cases.items() if whose in (None, candidate) else ():
                by_case.setdefault(case, []).extend(verdicts)
        if judged := [sum(verdicts) / len(verdicts) for verdicts in by_case.values()]:
            rates.append(CorrectedRate(whose, sum(judged) / len(judged), corrected_rate(judged, sample), len(sample)))
    return tuple(rates)
