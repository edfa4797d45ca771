"""What `touchstone train` prints."""

from collections.abc import Iterator

from touchstone_lang.report.wording import counted, printable
from touchstone_lang.train.export import Export
from touchstone_lang.train.reasons import WORDS
from touchstone_lang.train.rl import PROMPTS, RL_TASKS
from touchstone_lang.train.selection import DISTILL, PREFERENCES, SFT
from touchstone_lang.train.trainers import in_folder

_NOUNS = {
    SFT: ("example", "examples"),
    DISTILL: ("trajectory", "trajectories"),
    PREFERENCES: ("pair", "pairs"),
    RL_TASKS: ("task", "tasks"),
    PROMPTS: ("prompt", "prompts"),
}


def summary_lines(result: Export) -> Iterator[str]:
    """Plain text, so that a command is never wrapped and can be pasted."""
    return map(printable, _lines(result))


def _lines(result: Export) -> Iterator[str]:
    tally = result.tally
    cases = f"{counted(result.cases, 'case')}, {result.held_out:,} held out"
    yield f"Wrote {result.out} from {counted(result.trials, 'trial')} of {cases}"
    for name, nouns in _NOUNS.items():
        if name in result.rows:
            yield f"  {name:<19}{counted(result.rows[name], *nouns)}"
    yield f"  {'manifest.json':<19}where each case went, and why"
    if left_out := (+tally.left_out).most_common():
        yield from ("", "Trials that are not examples")
        width = len(f"{left_out[0][1]:,}")
        yield from (f"  {count:>{width},}  {WORDS[reason]}" for reason, count in left_out)
    notes = list(result.notes)
    if tally.copied_steps:
        notes.append(f"Removed {counted(tally.copied_steps, 'step')} of copied context")
    if tally.scrubbed:
        notes.append(f"Removed secrets from {counted(tally.scrubbed, 'example')}")
    if notes:
        yield from ("", *(f"{note}." for note in notes))
    if result.commands:
        yield from ("", "To train, after `pip install trl`:")
        yield from (f"  {in_folder(result.out, command)}" for command in result.commands.values())
