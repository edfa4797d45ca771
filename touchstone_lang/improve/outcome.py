"""What an experiment found, for the terminal, the page and `--json` alike."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from touchstone_lang.decide import wording
from touchstone_lang.improve.records import FORMAT, Arm, Point
from touchstone_lang.plan.experiment import Experiment
from touchstone_lang.project import Project
from touchstone_lang.results.run import Calls

TONES = {"gained": "pass", "worse": "fail", "not shown": "inconclusive", "no change": "plain"}


@dataclass(frozen=True)
class Line:
    """One arm's points."""

    arm: Arm
    points: list[Point]

    @property
    def title(self) -> str:
        return self.arm.method if self.arm.is_control else f"{self.arm.method}, {self.arm.mode}"

    @property
    def shown(self) -> Point:
        """The nominee; of the control, the round that strayed furthest on the hold-out."""
        if self.arm.is_control:
            scored = [point for point in self.points[1:] if point.holdout] or self.points
            return max(scored, key=lambda point: abs((point.holdout and point.holdout.difference) or 0))
        return next(point for point in self.points if point.nominated)

    @property
    def touched(self) -> list[str]:
        """By the steps that led to the nominee."""
        steps = [each for each in self.points[: self.shown.round] if each.status == "accepted"] + [self.shown]
        return sorted({path for step in steps for path in step.editable_surface_touched})

    @property
    def verdict(self) -> str:
        point = self.shown
        if point.tree == self.points[0].tree or point.holdout is None:
            return "no change"
        low, high = point.holdout.interval
        return "gained" if low > 0 else "worse" if high < 0 else "not shown"


@dataclass(frozen=True)
class Outcome:
    project: Project
    experiment: Experiment
    folder: Path
    lines: list[Line]
    calls: Calls  # made by this command
    distrusted: list[str]

    @classmethod
    def of(
        cls,
        project: Project,
        experiment: Experiment,
        folder: Path,
        arms: list[Arm],
        points: list[Point],
        calls: Calls,
        distrusted: Collection[str],
    ) -> Self:
        lines = [
            Line(arm, [each for each in points if each.place[:3] == (arm.method, arm.base, arm.mode)]) for arm in arms
        ]
        return cls(project, experiment, folder, lines, calls, sorted(distrusted))

    def on(self, base: str) -> list[Line]:
        return [line for line in self.lines if line.arm.base == base]

    @property
    def best(self) -> Line | None:
        """Whose nominee did best in practice, for the fewest trials. No hold-out figure has a say."""

        def merit(line: Line) -> tuple[float, int]:
            return line.shown.practice.floor if line.shown.practice else 0, -line.arm.cost.trials

        return max((line for line in self.lines if line.verdict != "no change"), key=merit, default=None)

    @property
    def headline(self) -> str:
        if (best := self.best) is None:
            return "No method improved on its base"
        method, base = best.arm.method, best.arm.base
        return {
            "gained": f"The method {method} improved {base}",
            "worse": f"The method {method} made {base} worse",
            "not shown": f"The method {method} is not shown to improve {base}",
        }[best.verdict]

    @property
    def evidence(self) -> str:
        if (best := self.best) is None:
            return "Every method's nominee is the harness that it started from."
        practice, holdout = best.shown.practice, best.shown.holdout
        assert practice is not None and holdout is not None
        chosen = f"Round {best.shown.round} did best in practice ({wording.signed(practice.difference or 0)} points)."
        if holdout.difference is None:
            return f"{chosen} None of its hold-out trials could be graded."
        cases = wording.counted(holdout.cases, "held-out case")
        return f"{chosen} On {cases} it moved {wording.change(holdout.difference, holdout.interval)}."

    def cautions(self) -> Iterator[str]:
        for line in self.lines:
            who, point = f"{line.title} on {line.arm.base}", line.shown
            if edits := [each for each in line.points if each.acceptance_rule_edited]:
                files = wording.listed(sorted({path for each in edits for path in each.acceptance_rule_files}))
                yield f"{who} edited its own acceptance rule ({files}), first in round {edits[0].round}."
            if lost := [each for each in line.points if each.status == "lost"]:
                first = " ".join(lost[0].reason.split())
                yield f"{who} lost {wording.counted(len(lost), 'step')}; in round {lost[0].round}, {first}"
            if line.arm.ended.startswith("it reached"):
                yield f"{who} stopped early: {line.arm.ended}."
            if errors := sum(side.errors for side in (point.practice, point.holdout) if side):
                count = wording.counted(errors, "error")
                yield f"{who} has {count} in round {point.round}; its intervals allow for that."
            if line.verdict == "not shown" and point.practice and point.practice.interval[0] > 0:
                yield f"{who} gained in practice but not clearly on the hold-out: it may have only fitted its cases."
        for judge in self.distrusted:
            yield f"Judge {judge} did not pass its audit, so a gain may only be one in pleasing it."

    @property
    def exit_code(self) -> int:
        """4 if errors left a nominee with no hold-out score."""
        return 4 if any(line.shown.score is None for line in self.lines) else 0

    def document(self) -> dict[str, Any]:
        def summary(line: Line) -> dict[str, Any]:
            whole = {"verdict": line.verdict, "touched": line.touched, "total_cost": line.arm.cost.model_dump()}
            return line.shown.fields() | whole

        return {
            "format": FORMAT,
            "experiment": self.experiment.name,
            "folder": str(self.folder),
            "best": self.best and summary(self.best),
            "nominees": [summary(line) for line in self.lines if not line.arm.is_control],
            "controls": [summary(line) for line in self.lines if line.arm.is_control],
            "cautions": list(self.cautions()),
            "calls": asdict(self.calls),
        }
