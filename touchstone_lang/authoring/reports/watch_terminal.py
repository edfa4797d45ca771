"""One cycle of `watch` for a terminal. What moved comes last, where a small window still shows it."""

import time
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from touchstone_lang.authoring.movement import Move, Movement
from touchstone_lang.authoring.watcher import Cycle
from touchstone_lang.decide.decision import Decision
from touchstone_lang.report import terminal
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.trial_terminal import explanation
from touchstone_lang.report.wording import counted, printable, seconds
from touchstone_lang.results.run import Run
from touchstone_lang.semantics.files import display

_SHOWN = 3
_VERDICT_STYLES = {"pass": "bold green", "fail": "bold red"}


def result(run: Run, decision: Decision, moved: Movement | None) -> RenderableType:
    """The failure that it explains is one that this save caused, if there is any."""
    parts: list[RenderableType] = []
    if moved and moved.broken:
        first = moved.broken[0][:2]
        failed = next(trial for trial in run.trials if trial[:2] == first and trial.outcome == "failed")
        parts += [explanation(next(run.details([failed])), run.plan.trials > 1, Cleaner(run.plan)), Text()]
    parts.append(terminal.render(run, decision, failures=0 if parts else 1))
    return Group(*parts, *((Text(), *_movement(moved)) if moved else ()))


def _movement(moved: Movement) -> Iterator[Text]:
    if not any(vars(moved).values()):
        yield Text("Nothing moved.")
    for word, style, moves in (("fixed", "green", moved.fixed), ("broken", "red", moved.broken)):
        by_candidate: dict[str, list[Move]] = {}
        for move in moves:
            by_candidate.setdefault(move.candidate, []).append(move)
        for candidate, own in by_candidate.items():
            names = _some([_named(move) for move in own[:_SHOWN]], len(own))
            count = (f"{len(own):,} {word}", f"bold {style}")
            yield Text.assemble(count, printable(f" for {candidate}: {names}"), no_wrap=True, overflow="ellipsis")
    for word, cases in (("added", moved.added), ("removed", moved.removed)):
        if cases:
            yield Text.assemble((f"{len(cases):,} {word}", "bold"), printable(f": {_some(cases, len(cases))}"))
    for gate in moved.gates:
        now = (gate.after.upper(), _VERDICT_STYLES.get(gate.after, "bold yellow"))
        yield Text.assemble("Gate ", (gate.name, "bold"), f" went from {gate.before} to ", now)


def _named(move: Move) -> str:
    if move.before[1] == move.after[1] == 1:
        return move.case
    return "{} ({}/{} to {}/{})".format(move.case, *move.before, *move.after)


def _some(names: Sequence[str], count: int) -> str:
    return ", ".join(names[:_SHOWN]) + (f" and {count - _SHOWN:,} more" if count > _SHOWN else "")


def status(cycle: Cycle, interactive: bool) -> Text:
    changed = _some([display(path) for path in cycle.changed], len(cycle.changed))
    took = f"{time.strftime('%H:%M:%S')} {changed + ' changed; ' if changed else ''}took {seconds(cycle.seconds)}."
    keys = "Enter runs again, Ctrl-C quits." if interactive else "Ctrl-C quits."
    text = Text(printable(f"\n{took} Watching {counted(cycle.followed, 'file')}. {keys}"), "dim")
    if ignored := _some([display(path) for path in cycle.ignored], len(cycle.ignored)):
        said = f"\n{ignored} changed during this run too, so a tool or grader seems to write there."
        text.append(printable(f"{said} If you did, save again."), "not dim yellow")
    if isinstance(cycle.outcome, tuple) and is_capped(cycle.outcome[0]):
        how = "press Enter or save again" if interactive else "save again"
        advice = f"\nThis save reached its cap. To go on, {how}; --budget and --max-calls raise the cap."
        return Text.assemble((advice, "bold yellow"), text)
    return text


def is_capped(run: Run) -> bool:
    return run.status == "stopped" and ("budget" in run.note or "--max-calls" in run.note)
