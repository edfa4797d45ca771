"""A run and a trial in plain words, as documents for the page and sentences for the voice."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

from touchstone_lang.decide import wording
from touchstone_lang.grading.chat import content_text, to_steps
from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.json_text import parse
from touchstone_lang.grading.judging.note import Finding, JudgeNote, judge_notes
from touchstone_lang.grading.scoring import LineResult
from touchstone_lang.grading.trace import Attempt, ToolCall
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.headline import headline
from touchstone_lang.report.trial_text import request, telling_values
from touchstone_lang.results.run import TrialResult
from touchstone_lang.review.regraded import Key
from touchstone_lang.review.sites import Site, Written
from touchstone_lang.review.snapshot import Snapshot
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline

Document = dict[str, Any]

_LONGEST = 20_000
_SPOKEN = 220  # characters of an instruction or an answer that are read aloud
_MOST_STEPS = 200
_WORST_FIRST = ("error", "failed", "partial", "passed", "skipped")
_CHECK_OUTCOMES = {"passed": "passed", "failed": "failed", "partial": "partly passed", "skipped": "was not reached"}


def opening(snapshot: Snapshot) -> Document:
    """The goal is the first sentence of the comment that the spec opens with."""
    run, decision, clean = snapshot.graded.run, snapshot.graded.decision, snapshot.clean
    comment = takewhile(lambda line: line.startswith("#"), snapshot.compilation.root.source.text.lstrip().split("\n"))
    words = " ".join(line.lstrip("# ") for line in comment if not line.endswith(".tstone"))
    goal = re.split(r"(?<=[.?!])\s", words.strip())[0]
    suites = wording.listed([each.name for each in decision.suites])
    rated = [each for each in (*decision.baselines, *decision.summaries) if each.pass_rate is not None]
    return {
        "goal": clean(goal or f"Check that {run.plan.name} grades {suites} as you would.", 400),
        "headline": clean(headline(decision).title),
        "rates": [{"name": clean(each.name), "rate": each.pass_rate} for each in rated],
    }


def opening_speech(document: Document) -> str:
    rates = [f"{each['name']} passes {wording.percent(each['rate'])}" for each in document["rates"][:4]]
    return f"{document['goal']} As it stands, {wording.listed(rates, 4)}." if rates else str(document["goal"])


def findings_of(lines: Sequence[LineResult]) -> list[tuple[JudgeNote, Finding]]:
    return [(note, finding) for note in judge_notes(lines) for finding in note["findings"]]


def trial_document(snapshot: Snapshot, key: Key) -> Document:
    (result, attempt, grade), site, clean = snapshot.graded.detail(key), snapshot.site(key), snapshot.clean
    given = to_steps((attempt and attempt.get("opening")) or site.case.messages)
    judges = snapshot.graded.run.plan.judges
    lines = snapshot.graded.lines_as_written(key, grade["lines"])
    later = site.case.conversation.turns if site.case.conversation else ()
    threshold = site.setting("threshold")
    mark = site.resolved(threshold.value) if threshold else tree.Number(0, 0, 1, "percent", "100%")
    return {
        "case": clean(result.case),
        "suite": clean(site.case.suite),
        "candidate": clean(result.candidate),
        "number": result.number,
        "outcome": result.outcome,
        "score": result.score,
        "threshold": mark.value if isinstance(mark, tree.Number) else None,
        "why": clean(grade.get("reason", ""), _LONGEST),
        "instruction": clean(request(site.case), _LONGEST),
        "turns": [clean(content_text(each), _LONGEST) for each in later],
        "context": [
            {"who": step["source"], "text": clean(step["text"], _LONGEST)}
            for at, step in enumerate(given)
            if step["text"] and (at < len(given) - 1 or step["source"] != "user")
        ],
        "solution": site.case.solution and clean(site.case.solution, _LONGEST),
        "story": _story(attempt, clean) if attempt else [],
        "answer": clean(attempt["output"], _LONGEST) if attempt else "",
        "checks": [_check(each, lines, site, clean) for each in site.lines],
        "findings": [
            {
                "judge": clean(note["judge"]),
                "criterion": clean(finding["criterion"]),
                "verdict": clean(finding["verdict"]),
                "reason": clean(finding["reason"], 2000),
                "verdicts": list(judges[note["judge"]].verdicts),
            }
            for note, finding in findings_of(grade["lines"])
        ],
    }


def _result(written: Written, lines: Sequence[LineResult]) -> LineResult:
    unread: LineResult = {"kind": "require", "label": "", "outcome": "skipped"}
    if use := written.within:
        lines = _result(use.by, lines).get("lines", ())
        if not use.is_sole:  # it is known by its label, and is shown as its worst call left it
            label = written.line.label.value if written.line.label else inline(written.line.test)
            own = (each for each in lines if each["label"] == label)
            return min(own, key=lambda each: _WORST_FIRST.index(each["outcome"]), default=unread)
    return lines[written.position] if written.position < len(lines) else unread


def _check(written: Written, lines: Sequence[LineResult], site: Site, clean: Cleaner) -> Document:
    line, inner = _result(written, lines), site.inside(written)[1:]
    return {
        "words": clean(written.words, 400),
        "is_source": written.words == inline(written.test),
        "depth": len(written.uses),
        "grader": bool(inner),
        "judged": bool(site.judges(written)),
        "required": written.line.keyword != "score",
        "outcome": line["outcome"],
        "score": line.get("score"),
        "weight": line.get("weight"),
        "found": [clean(each, 400) for each in dict.fromkeys(() if inner else _found(line))][:4],
    }


def _found(line: LineResult) -> Iterator[str]:
    """What the line saw in the answer."""
    if "reason" in line:
        yield line["reason"]
    for text, value in telling_values(line):
        if ("output" in text or "trace" in text) and value not in ("true", "false") and not value.startswith("["):
            yield f"found {value}"
    for inner in line.get("lines", ()):
        yield from _found(inner)


def _story(attempt: Attempt, clean: Cleaner) -> list[Document]:
    """All that happened before the answer."""
    steps = [step for step in attempt.get("steps", ()) if not step.get("copied")]
    events = []
    for step in steps:
        is_answer = step is steps[-1] and step["source"] == "agent" and step["text"] == attempt["output"]
        if step["text"] and not is_answer:
            who = {"agent": "It said", "user": "The user said", "system": "It was told"}[step["source"]]
            events.append({"what": who, "text": clean(step["text"], 2000)})
        events += [_call(call, clean) for call in step.get("calls", ())]
    for change in attempt.get("changes", ()):
        place, sides = " ".join(map(str, change["path"])) or "the state", clean.value({**change})
        before, after = (_plain(sides[side]) if side in sides else "nothing" for side in ("before", "after"))
        events.append({"what": clean(f"It changed {place}"), "text": clean(f"from {before} to {after}", 400)})
    if len(events) > _MOST_STEPS:
        half = _MOST_STEPS // 2
        events[half:-half] = [{"what": f"{len(events) - _MOST_STEPS:,} more steps are left out", "text": ""}]
    return events


def _call(call: ToolCall, clean: Cleaner) -> Document:
    name, details = call["name"].replace("_", " "), _listed(call["args"], clean)
    denied, result = call.get("permission") == "denied", call.get("result", "")
    with suppress(Lack):
        result = _listed(fields, clean) if isinstance(fields := parse(result), dict) else result
    result = clean.line(result, 300)
    what = f"It {'tried' if denied or call.get('failed') else 'used'} {name}{f' with {details}' if details else ''}"
    fate = "That was refused" if denied else "That failed" if call.get("failed") else "It got back" if result else ""
    return {"what": clean(what, 600), "text": ": ".join(filter(None, (fate, result))), "tool": clean(name)}


def _listed(fields: dict[str, Any], clean: Cleaner) -> str:
    entries = clean.value(fields).items()
    return ", ".join(f"{key.replace('_', ' ')} {clean.line(_plain(value), 120)}" for key, value in entries)


def _plain(value: Any) -> str:
    return f"“{value}”" if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def graded_as(result: TrialResult) -> str:
    partial = f" with a score of {wording.percent(result.score)}" if result.score and result.score < 1 else ""
    return "could not be graded" if result.outcome == "error" else f"{result.outcome}{partial}"


def trial_speech(trial: Document, clean: Cleaner) -> str:
    def quoted(text: str) -> str:
        words = clean.line(text, _SPOKEN)
        return words if words.endswith((".", "?", "!")) else f"{words}."

    tools = list(dict.fromkeys(event["tool"] for event in trial["story"] if "tool" in event))
    parts = [f"It was asked: {quoted(trial['instruction'])}"]
    parts += [f"It used {wording.listed(tools, 5)}."] if tools else []
    parts.append(f"It answered: {quoted(trial['answer'])}" if trial["answer"].strip() else "It gave no answer.")
    parts += [f"Note that {trial['why']}."] if trial["why"] else []
    checks = enumerate(trial["checks"], 1)
    told = [(number, each) for number, each in checks if not each["depth"] or each["outcome"] in _WORST_FIRST[:3]]
    for number, check in told[:8]:
        outcome = _CHECK_OUTCOMES.get(check["outcome"], "could not be graded")
        parts.append(f"Check {number}, {clean.line(check['words'], 80)}, {outcome}.")
    return " ".join(parts)
