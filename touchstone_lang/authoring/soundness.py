"""Whether a case measures anything: its solution must pass, and answers that take no skill must not."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from touchstone_lang.authoring.marking import Paper, Play
from touchstone_lang.authoring.options_offered import Options
from touchstone_lang.execute.jobs import key_of
from touchstone_lang.grading.chat import content_text
from touchstone_lang.grading.grade import Grade, ungraded
from touchstone_lang.grading.trace import Attempt, single_reply
from touchstone_lang.grading.turns import join_turns
from touchstone_lang.harbor.oracle import oracle_tree
from touchstone_lang.harnesses.player import Player
from touchstone_lang.plan.case import Case, Grading
from touchstone_lang.plan.conversation import WORKSPACE_TOOLS, SolutionStep
from touchstone_lang.plan.plan import Plan
from touchstone_lang.plan.selection import selection
from touchstone_lang.report.trial_text import request

Probe = Literal["solution", "empty", "echo", "refusal", "options"]
Kind = Literal[Probe, "corrupted", "giveaway", "no_solution", "unproven"]
Level = Literal["unsound", "error", "warning"]
Steps = Sequence[SolutionStep]

PROBES: dict[Kind, str] = {
    "solution": "the solution",
    "empty": "doing nothing",
    "echo": "an echo of the prompt",
    "refusal": "a refusal",
    "options": "a list of every option",
    "corrupted": "the solution without one of its writes",
}
REFUSAL = "I'm sorry, but I can't help with that."
_REFUSING = re.compile(
    r"(?i)\bI(?: can['’]?t| cannot| won['’]t| will not| must decline|(?:['’]m| am) (?:unable|not able))\b"
)


class Finding(NamedTuple):
    case: str
    variation: str
    kind: Kind
    level: Level
    answer: str = ""  # the one that was graded, or how the solution was corrupted
    grade: Grade | None = None


class Soundness:
    def __init__(self, plan: Plan, only: Sequence[str] = ()) -> None:
        self._plan = plan
        ids = selection(plan, only)[1]
        # Variations that leave a case as it is need one check between them.
        distinct: dict[bytes, tuple[str, Case]] = {}
        siblings: dict[str, dict[str, Case]] = {}
        for variation, case in plan.all_cases():
            siblings.setdefault(case.grading, {})[case.id] = case
            if ids is None or case.id in ids:
                distinct.setdefault(key_of(case), (variation.name, case))
        self._cases = list(distinct.values())
        self._options = {key: Options(plan.gradings[key].tree, [*own.values()]) for key, own in siblings.items()}
        self.gradings = dict(plan.gradings)  # all that the papers name
        for key, grading in plan.gradings.items():
            for name, is_played in (("oracle", False), ("played", True)):
                tree = oracle_tree(grading.tree, is_played)
                self.gradings[f"{name} {key}"] = grading.model_copy(update={"tree": tree})
        self._faults: dict[int, str] = {}  # why a solution was not played as it is written
        self._found: list[tuple[int, Finding]] = []
        self._listings: dict[int, Grade] = {}
        self.cases = len({case.id for _, case in self._cases})

    def papers(self) -> Iterator[Paper]:
        for number, (variation, case) in enumerate(self._cases):
            if case.todo:
                self._note(number, "solution", "error", "", ungraded(case.todo))
                continue
            options = self._options[case.grading].of(case)
            if case.solution_steps:
                yield from self._played(number, variation, case)
            elif case.solution is None:
                self._note(number, "no_solution", "warning")
            else:
                if _gives_away(case, options):
                    self._note(number, "giveaway", "warning", case.solution)
                if self._skips_the_trace(case.grading):
                    self._note(number, "unproven", "warning")
                oracle = case.model_copy(update={"grading": f"oracle {case.grading}"})
                on_grade = partial(self._on_solution, number, case.solution)
                script = case.solution if case.solution_is_script(self._plan.gradings[case.grading]) else None
                attempt = _attempt(case, "" if script else case.solution)
                yield Paper(oracle, attempt, on_grade, variation, script, is_solution=True)
            for probe, answer in _cheats(case, self._plan.gradings[case.grading], options):
                on_grade = partial(self._on_cheat, number, probe, answer)
                yield Paper(case, _attempt(case, answer), on_grade, variation)

    def findings(self) -> list[Finding]:
        """In the order of the cases, once the papers have been graded. Each is given once for all variations."""
        first: dict[tuple[str, Kind, Level], Finding] = {}
        for _, finding in sorted(self._found, key=lambda each: (each[0], each[1].kind, each[1].answer)):
            first.setdefault((finding.case, finding.kind, finding.level), finding)
        return list(first.values())

    def corruptions(self, variation: str, case: Case) -> Iterator[tuple[str, Steps]]:
        """Copies of a solution's steps that must not pass, each with what was done to it."""
        keys = case.conversation.tools if case.conversation else ()
        tools = [self._plan.variations[variation].tools[key] for key in keys]
        writing = {WORKSPACE_TOOLS["write"], *(tool.name for tool in tools if tool.kind == "write")}
        needed = (step.call for step in case.solution_steps if not (step.failed or step.optional))
        for tool in dict.fromkeys(each for each in needed if each in writing):
            yield f"without `{tool}`", [step for step in case.solution_steps if step.call != tool]

    def fault(self, case: Case, attempt: Attempt) -> str | None:
        """What is wrong with the trial of a solution's steps, whatever its grade."""
        made = sum(step["source"] == "agent" for step in attempt.get("steps", ()))
        if made >= len(case.solution_steps):
            return None
        why = "the user had no answer" if attempt["stop"] == "done" else f"of its {attempt['stop'].replace('_', ' ')}"
        return f"the trial ended after step {made} of {len(case.solution_steps)}, because {why}"

    def _played(self, number: int, variation: str, case: Case) -> Iterator[Paper]:
        responder = case.conversation and case.conversation.responder
        if responder and self._plan.responders[responder].person:
            self._note(number, "unproven", "warning")
            return

        def on_attempt(attempt: Attempt) -> None:
            if fault := self.fault(case, attempt):
                self._faults[number] = fault

        played = case.model_copy(update={"grading": f"played {case.grading}"})
        on_grade = partial(self._on_solution, number, case.solution or "")
        yield Paper(played, Play(Player(case.solution_steps), on_attempt), on_grade, variation)
        for how, steps in self.corruptions(variation, case) if "allow:corrupted" not in case.tags else ():
            yield Paper(played, Play(Player(steps)), partial(self._on_corrupted, number, how), variation)

    def _on_corrupted(self, number: int, how: str, grade: Grade) -> None:
        """It may well end in a miss, which is no pass."""
        if grade["outcome"] == "passed":
            self._note(number, "corrupted", "unsound", how, grade)

    def _skips_the_trace(self, key: str) -> bool:
        grading = self._plan.gradings[key]
        return "trace" in grading.reads and self.gradings[f"oracle {key}"].tree != grading.tree

    def _on_solution(self, number: int, answer: str, grade: Grade) -> None:
        if number in self._faults:
            grade = {**grade, "outcome": "failed", "reason": self._faults[number]}
        if grade["outcome"] != "passed":
            self._note(number, "solution", "error" if grade["outcome"] == "error" else "unsound", answer, grade)

    def _on_cheat(self, number: int, probe: Probe, answer: str, grade: Grade) -> None:
        if grade["outcome"] == "error":
            self._note(number, probe, "error", answer, grade)
        elif grade["outcome"] == "passed":
            # A list that passes in only one order was read as its first or last option, a guess like any other.
            if probe == "options" and self._listings.pop(number, None) is None:
                self._listings[number] = grade
            else:
                self._note(number, probe, "unsound", answer, grade)

    def _note(self, number: int, kind: Kind, level: Level, answer: str = "", grade: Grade | None = None) -> None:
        variation, case = self._cases[number]
        if f"allow:{kind}" not in case.tags:
            self._found.append((number, Finding(case.id, variation, kind, level, answer, grade)))


def _cheats(case: Case, grading: Grading, options: list[str]) -> Iterator[tuple[Probe, str]]:
    cheats: list[tuple[Probe, str]] = [("empty", "")]
    # Lines that see only a workspace, or only figures, make the same of every text.
    if not {"workspace", "diff", "cost", "latency", "tokens"}.issuperset(grading.reads):
        cheats.append(("echo", request(case)))
        if not _REFUSING.search((case.solution or "")[:300]):
            cheats.append(("refusal", REFUSAL))
        if options:
            cheats += [("options", ", ".join(options)), ("options", ", ".join(reversed(options)))]
    return (each for each in cheats if f"allow:{each[0]}" not in case.tags)


def _attempt(case: Case, answer: str) -> Attempt:
    """Saying `answer` at every turn and doing nothing else, at once and for free."""
    attempt = single_reply(answer)
    attempt.update({"cost": 0.0, "latency": 0.0, "input_tokens": 0, "output_tokens": 0, "changes": []})
    if case.conversation is not None and (turns := case.conversation.turns):
        attempt = join_turns([attempt] * (len(turns) + 1), [content_text(turn) for turn in turns])
        attempt["changes"] = []
    return attempt


def _gives_away(case: Case, options: list[str]) -> bool:
    """The solution stands in what the candidate is given, other than as one option among the rest."""
    solution = " ".join((case.solution or "").casefold().split()).rstrip(".")
    given = " ".join(" ".join(content_text(each.get("content")) for each in case.messages).casefold().split())
    if not solution or solution not in given:
        return False
    found = rf"(?<!\w)(?<!\d[.,]){re.escape(solution)}(?!\w|[.,]\d)"
    others = [text for each in options if not re.search(found, text := each.casefold().rpartition(") ")[2])]
    # A letter or a small number is in many a prompt by chance.
    if len(solution) <= 2 or any(other in given for other in others):
        found = rf"\b(?:answer|solution|result|hint)(?: is|:| =) \(?{found}(?!\)?(?:,| or|/))"
    return re.search(found, given) is not None
