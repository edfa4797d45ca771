"""What `touchstone train` would export from a run. Nothing is written."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from touchstone_lang.decide.decision import Decision
from touchstone_lang.grading.chat import content_text
from touchstone_lang.plan.training import Training
from touchstone_lang.results.run import Run

if TYPE_CHECKING:
    from touchstone_lang.train.folder import Draft

_SAMPLES = 3


class Preview(NamedTuple):
    training: Training
    examples: int
    pairs: int
    tasks: int
    held_out: int
    cases: int
    left_out: list[tuple[str, int]]
    sample_examples: list[tuple[str, str]]  # a prompt and the answer to copy
    sample_pairs: list[tuple[str, str, str]]  # a prompt, the better answer and the worse


class _Samples:
    """Stands in for the output folder, and keeps the first rows of each file."""

    def __init__(self) -> None:
        self.rows: dict[str, list[Any]] = {}

    def add_row(self, name: str, row: Any) -> None:
        if len(kept := self.rows.setdefault(name, [])) < _SAMPLES:
            kept.append(row)


def preview(run: Run, decision: Decision, spec: Path) -> Preview:
    from touchstone_lang.train.holdout import withheld_cases
    from touchstone_lang.train.reasons import WORDS, LeftOut
    from touchstone_lang.train.rl import Routing
    from touchstone_lang.train.roles import assign_roles
    from touchstone_lang.train.selection import PREFERENCES, SFT, Selection, Tally
    from touchstone_lang.train.sources import Cases, Source, Texts

    training = next(iter(run.plan.trainings.values()), Training(name="default"))
    source = Source(run, spec, distrusted=frozenset(decision.distrusted))
    roles, cases, samples, total = assign_roles([source], training), Cases([source]), _Samples(), Tally()
    withheld = withheld_cases(cases, training.holdout)
    selection, routing = Selection(training, roles, (), cast("Draft", samples)), Routing(roles.students, ())
    for case, posings in cases.items():
        if case in withheld:
            total.left_out += Counter({LeftOut.HELD_OUT: sum(len(posed.trials) for posed in posings)})
        else:
            usable = [trial for posed in posings for trial in posed.trials if not selection.unusable(posed, trial)]
            total.add(selection.select(posings, Texts({source: usable})))
            routing.route(posings)
    return Preview(
        training,
        total.examples,
        total.pairs,
        len(routing.chosen),
        len(withheld),
        len(cases),
        [(WORDS[reason].replace("`require`", "required check"), n) for reason, n in (+total.left_out).most_common()],
        [_example(row) for row in samples.rows.get(SFT, ())],
        [
            (_last(row["prompt"], "user"), _last(row["chosen"]), _last(row["rejected"]))
            for row in samples.rows.get(PREFERENCES, ())
        ],
    )


def _example(row: dict[str, Any]) -> tuple[str, str]:
    messages = row.get("messages") or [*row["prompt"], *row["completion"]]
    return _last(messages, "user"), _last(messages)


def _last(messages: list[dict[str, Any]], role: str = "assistant") -> str:
    return next((content_text(each.get("content")) for each in reversed(messages) if each["role"] == role), "")
