"""A survey's findings as report.md, as lines for the terminal and as JSON."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from touchstone_lang.report.wording import UNKNOWN, counted, percent, printable
from touchstone_lang.survey.fidelity import FOLDS, Tally
from touchstone_lang.survey.findings import Findings, ToolFinding

_MODES = {
    "packaged": "Your own loop runs in a sandbox with no network, from the copy in agent/. Survey again to refresh it.",
    "replica": "Touchstone's tool loop runs with the recorded prompt and tool schemas, and none of your code.",
}
_WAYS = {True: "your code runs against a simulated service", False: "replaced by the simulator"}
_MOST_LISTED = 30
_ALWAYS_OPEN = (
    "The user has only the recorded turns and a few stock replies. A responder with a `model` can adapt.",
    "A case expects what one recording did, so it fails another outcome that is just as good.",
    "Only a judge can check that a refusal is clear and gives the right reason. Without one, an agent passes if it "
    "looks at the record, changes nothing, claims no success, and says no in words that bear on the request.",
    "Only a judge can check that a change is described rightly, or that a go-ahead was asked for the right thing.",
    "Only a judge can check tone, what the agent gives away, and any statement beyond the values in `must_say`, "
    "such as a wrong figure or time beside the right one.",
)


def summary(found: Findings) -> Iterator[str]:
    unconfirmed = sum(suite.unconfirmed for suite in found.suites)
    yield (
        f"{counted(found.episodes, 'episode')} gave {counted(found.cases, 'case')} in "
        f"{counted(len(found.suites), 'suite')} ({found.added:,} new, {unconfirmed:,} unconfirmed)"
    )
    yield from (f"  {suite.name}: {suite.cases:,}" for suite in found.suites[:_MOST_LISTED])
    yield from skipped_lines(found)
    yield f"Simulator, on held-out episodes: {_figures(found.by_episode.overall)}"
    yield f"Agent under test: {found.mode}, because {found.reason}"
    reasons: dict[tuple[bool, str], list[str]] = {}
    for tool in found.tools if found.entry else ():
        reasons.setdefault((tool.verdict.is_real, tool.verdict.why), []).append(tool.name)
    yield from (f"  {', '.join(names)}: {_WAYS[real]}, because {why}" for (real, why), names in reasons.items())
    yield from found.notes


def skipped_lines(found: Findings) -> Iterator[str]:
    for reason, count in found.skipped.most_common():
        yield f"{counted(count, 'episode')} gave no case: {reason}"
    if found.review:
        yield f"{counted(len(found.review), 'case')} to review, such as: {found.review[0]['reason']}"
        yield f"  To mend it, {found.review[0]['hint']}."


def document(found: Findings) -> dict[str, Any]:
    def figures(tally: Tally) -> dict[str, Any]:
        return {"calls": tally.calls, **asdict(tally), "fidelity": tally.fidelity, "miss_rate": tally.miss_rate}

    held_out = {"episodes": found.by_episode, "groups": found.by_group, "requests": found.by_request}
    return {
        "format": 1,
        "spec": str(found.spec),
        "episodes": found.episodes,
        "cases": found.cases,
        "added": found.added,
        "suites": [asdict(suite) for suite in found.suites],
        "skipped": dict(found.skipped),
        "needs_review": [{key: row[key] for key in ("id", "suite", "reason", "hint")} for row in found.review],
        "held_out": {name: figures(each.overall) for name, each in held_out.items()},
        "tools": {
            tool.name: {
                "real": bool(found.entry) and tool.verdict.is_real,
                "reason": tool.verdict.why if found.entry else "the agent is a replica",
                "replays": dict(tool.verdict.replays),
            }
            for tool in found.tools
        },
        "agent": {"mode": found.mode, "entry": found.entry, "reason": found.reason},
        "proposals": {"taken": found.taken, "refused": found.refused},
        "notes": found.notes,
    }


def markdown(found: Findings) -> str:
    parts = ["# Survey", *_cases(found), "## The agent under test"]
    parts += [f"**{found.mode.title()}**, because {_text(found.reason)}. {_MODES[found.mode]}"]
    if found.entry:
        rows = [(tool.name, _WAYS[tool.verdict.is_real], tool.verdict.why) for tool in found.tools]
        parts += [_table(("Tool", "In a run", "Why"), rows)]
    parts += [*_mapped(found), *_simulated(found), *_left_open(found)]
    if found.taken or found.refused:
        lines = [*(f"Taken: {each}" for each in found.taken), *(f"Refused: {each}" for each in found.refused)]
        parts += ["## What the provider proposed", _list(lines)]
    return "\n\n".join(parts) + "\n"


def _cases(found: Findings) -> Iterator[str]:
    yield (
        f"{counted(found.episodes, 'episode')} gave {counted(found.cases, 'case')}. In each, the recorded replies "
        "pass, and doing nothing and corrupted copies of those replies do not. An unconfirmed case comes from an "
        "episode with no recorded outcome, so read it before you trust it."
    )
    rows = [(each.name, each.episodes, each.cases, each.unconfirmed) for each in found.suites]
    yield _table(("Suite", "Episodes", "Cases", "Unconfirmed"), rows)
    if found.skipped:
        yield _table(("Episodes that gave no case", "Why"), [row[::-1] for row in found.skipped.most_common()])


def _mapped(found: Findings) -> Iterator[str]:
    yield "## What was mapped"
    yield _table(("Tool", "Kind", "Records", "Calls", "Schema", "Function", "Reaches"), map(_tool_row, found.tools))
    yield "If a kind is wrong, correct it in survey.tstone. Later surveys follow it."
    if prompts := [(file, place or "not found") for file, place in found.prompts.items()]:
        yield _table(("System prompt", "In the code"), prompts[:_MOST_LISTED])
    if found.boundaries:
        yield _table(("Function", "Reaches outside with"), found.boundaries[:_MOST_LISTED])


def _tool_row(tool: ToolFinding) -> Sequence[object]:
    kind = f"{'write' if tool.profile.writes else 'read'}: {tool.profile.why}"
    schema = "recorded" if tool.has_schema else "inferred"
    return tool.name, kind, tool.profile.table or "", tool.calls, schema, tool.function or "", ", ".join(tool.hosts)


def _simulated(found: Findings) -> Iterator[str]:
    yield "## What was simulated"
    yield (
        f"The simulator holds the calls of {counted(found.simulated, 'episode')}. To measure it they were split in "
        f"{FOLDS}, and each part was answered from the others. Fidelity is the share of answers that equal the "
        "recorded result. A miss is a call that got no answer: in a run it makes the trial an error, not a failure."
    )
    whole = [("Episodes", found.by_episode.overall), ("All episodes about one record or task", found.by_group.overall)]
    whole += [("Episodes, for your tools' HTTP requests", found.by_request.overall)] * bool(found.by_request.by_tool)
    yield _table(("Held out", "Calls", "Fidelity", "Missed"), [(name, *_cells(tally)) for name, tally in whole])
    rows = [
        (tool.name, *_cells(found.by_episode.by_tool[tool.name]), "yes" if tool.profile.rule else "no", _real(tool))
        for tool in found.tools
    ]
    yield _table(("Tool", "Calls", "Fidelity", "Missed", "Has a rule", "Real function gives the recorded result"), rows)
    if masked := sorted(found.by_episode.not_compared):
        yield f"New ids and times, which a rule fills from a recording, were not compared: {_text(', '.join(masked))}."


def _left_open(found: Findings) -> Iterator[str]:
    lines = [*found.notes]
    lines += [f"{counted(len(found.review), 'case')} in needs-review.jsonl, with reasons and hints."] * bool(
        found.review
    )
    lines += (
        f"`{tool.name}` was never called, so every call of it is a miss." for tool in found.tools if not tool.calls
    )
    if inferred := sum(not tool.has_schema for tool in found.tools):
        lines.append(f"{counted(inferred, 'tool')} had no recorded schema. Add descriptions, and check tools/.")
    lines += _ALWAYS_OPEN
    if found.faked is None:
        lines.append("Personal data was kept as it was recorded.")
    else:
        lines.append(
            f"{counted(found.faked, 'personal value')} became fakes. One that appears only in prose, with nothing to "
            "mark it, can be missed: read the files before you share them."
        )
    yield "## What is left open"
    yield _list(lines)


def _real(tool: ToolFinding) -> str:
    replays = tool.verdict.replays
    ran = replays["same"] + replays["different"]
    return f"{replays['same']} of {ran}" if ran else "could not be imported" if replays else "not tried"


def _figures(tally: Tally) -> str:
    calls, fidelity, missed = _cells(tally)
    return f"fidelity {fidelity}, missed {missed} of {counted(calls, 'call')}" if calls else UNKNOWN


def _cells(tally: Tally) -> tuple[int, str, str]:
    fidelity, missed = (UNKNOWN if each is None else percent(each) for each in (tally.fidelity, tally.miss_rate))
    return tally.calls, fidelity, missed


def _text(value: object) -> str:
    """On one line, and never markup. Code spans that hold a plain name are kept."""
    text = f"{value:,}" if isinstance(value, int) else " ".join(printable(str(value)).split())
    return re.sub(r"(`[\w ./:@-]+`)|[\\`*\[\]<>|&]", lambda found: found[1] or f"\\{found[0]}", text)


def _list(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_text(line)}" for line in lines)


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
