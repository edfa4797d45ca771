"""From the ballots of a jury, in one order or both, to one verdict and a score."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .note import Finding, JudgeNote, Vote
from .question import Hearing, Material, Question, criteria_of


def ruling(question: Question, material: Material, hearing: Hearing) -> JudgeNote:
    findings = [_finding(question, name, hearing) for name in criteria_of(question)]
    score, passed = overall(question, [finding["score"] for finding in findings])
    return {
        "kind": "judge",
        "text": "\n".join(line for finding in findings for line in _lines(question, finding)),
        "judge": question["judge"],
        "audited": hearing.audited,
        "score": score,
        "passed": passed,
        "findings": findings,
        "arguments": material.arguments,
    }


def overall(question: Question, scores: Sequence[float]) -> tuple[float, bool]:
    """The declared threshold alone decides a pass, whatever else a judge says."""
    score = round(sum(scores) / len(scores), 9)
    return score, score >= round(question["threshold"], 9)


def middle(question: Question, verdicts: Sequence[str]) -> str:
    """The median by score, and of two the lower: so a yes needs a majority."""
    scores = question["verdicts"]
    median = sorted(scores[verdict] for verdict in verdicts)[(len(verdicts) - 1) // 2]
    return Counter(verdict for verdict in verdicts if scores[verdict] == median).most_common(1)[0][0]


def _finding(question: Question, criterion: str, hearing: Hearing) -> Finding:
    votes: list[Vote] = []
    verdicts = []
    for juror, ballots in hearing.ballots.items():
        own = [ballot[criterion] for ballot in ballots]
        votes += [
            {"model": juror, "verdict": verdict, "reason": reason, "swapped": order == 1}
            for order, (verdict, reason) in enumerate(own)
        ]
        # A preference that changes with the order is no preference.
        verdicts.append(own[0][0] if own[0][0] == own[-1][0] else "tie")
    verdict, scores = middle(question, verdicts), question["verdicts"]
    score = sum(scores[each] for each in verdicts) / len(verdicts) if question["form"] == "scale" else scores[verdict]
    reasons = (vote["reason"] for vote in votes if vote["verdict"] == verdict)
    return {
        "criterion": criterion,
        "verdict": verdict,
        "score": score,
        "reason": next(reasons, "its preference changed with the order"),
        "split": len({vote["verdict"] for vote in votes}) > 1,
        "votes": votes if len(votes) > 1 else [],
    }


def _lines(question: Question, finding: Finding) -> list[str]:
    said = f"{finding['criterion'] or question['judge']}: {finding['verdict']}"
    if question["form"] == "scale":
        said += f" of {list(question['verdicts'])[-1]}"
    if not finding["split"]:
        return [_with_reason(said, finding["reason"])]
    tally = Counter(vote["verdict"] for vote in finding["votes"]).most_common()
    lines = [f"{said} (split: {', '.join(f'{count} × {verdict}' for verdict, count in tally)})"]
    for vote in finding["votes"]:
        order = (", shown second" if vote["swapped"] else ", shown first") if question["form"] == "pairwise" else ""
        lines.append(_with_reason(f"  {vote['model']}{order}: {vote['verdict']}", vote["reason"]))
    return lines


def _with_reason(said: str, reason: str) -> str:
    return f"{said}. {reason}" if reason else said
