"""A run as GitHub-flavoured Markdown, short enough for a comment on a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence

from touchstone_lang.decide.decision import Decision
from touchstone_lang.decide.verdicts import GateResult
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.columns import summary_columns
from touchstone_lang.report.headline import cautions, extent, headline, sides, started
from touchstone_lang.report.trial_text import cause, evidence
from touchstone_lang.report.trust import STANDINGS, JudgeMarks
from touchstone_lang.report.wording import counted, percent
from touchstone_lang.results.run import Run

MARK = "<!-- touchstone report -->"  # also lets a workflow find its own comment again
_MOST_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters
_ROWS = 30
_SUITE_COLUMNS = 8
_CASES = 10
_FAILURES = 5
_MARKS = {"pass": "✅", "fail": "❌", "inconclusive": "⚠️", "skipped": "➖"}

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=^\d)[.)](?= )")
# GitHub links addresses, mentions and issue numbers even when they are escaped. A word joiner parts them unseen.
_LINKED = re.compile(r"(?i)(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)|(?<=gh-)(?=\d)")


def render(run: Run, decision: Decision, notices: Sequence[str] = ()) -> Iterator[str]:
    """The parts come in order of weight, and those that do not fit are left out."""
    writer, room = _Writer(run, decision), _MOST_BYTES
    for part in writer.parts(notices):
        room -= len(part.encode()) + 2
        if room < 0:
            yield "The rest is left out to fit in a comment; the HTML report has it all.\n\n"
            break
        yield f"{part}\n\n"
    yield f"<sub>{writer.text(f'{run.plan.name}: {extent(run)}. Run {run.id}, {started(run)}.')}</sub>\n"


class _Writer:
    def __init__(self, run: Run, decision: Decision) -> None:
        self._run, self._decision = run, decision
        self._clean = Cleaner(run.plan)
        self._marks = JudgeMarks(run.plan, decision)

    def text(self, words: str, longest: int = 600) -> str:
        return _LINKED.sub("\u2060", _MARKUP.sub(r"\\\g<0>", self._clean.line(words, longest)))

    def parts(self, notices: Sequence[str]) -> Iterator[str]:
        run, decision = self._run, self._decision
        title, reason, tone = headline(decision)
        yield f"{MARK}\n## {f'{_MARKS[tone]} ' if tone else ''}{self.text(title)}\n\n{self.text(reason)}"
        yield from (f"> {self.text(each)}" for each in (*notices, *cautions(run, decision), *self._marks.cautions()))
        summaries = [each for each in (*decision.summaries, *decision.baselines) if each.trials] or decision.summaries
        columns = {"Candidate": [each.name for each in summaries], **summary_columns(summaries)}
        yield self._table(list(columns), zip(*columns.values(), strict=True), figures=True)
        for gate in decision.gates:
            yield from self._gate(gate)
        if decision.judges:
            rows = (
                (each.judge, STANDINGS[each.standing], "; ".join((f"{each.judge} {each.summary}", *each.warnings)))
                for each in decision.judges
            )
            yield f"### Judges\n\n{self._table(('Judge', 'Standing', 'Evidence'), rows)}"
        if len(decision.suites) > 1:
            yield f"### Pass rate by suite\n\n{self._suites()}"
        yield from self._failures()

    def _gate(self, gate: GateResult) -> Iterator[str]:
        heading = f"### {_MARKS[gate.verdict]} Gate {self.text(gate.name)}: {gate.verdict}\n\n{self.text(sides(gate))}"
        heading += f" ({doubt})" if (doubt := self._marks.doubt_under(gate.name)) else ""
        checks = sorted(gate.checks, key=lambda check: check.verdict == "pass")
        rows = ((f"{_MARKS[check.verdict]} {check.verdict}", check.label, check.reason) for check in checks)
        body = self._table(("Verdict", "Line", "Evidence"), rows) if checks else self.text(gate.reason)
        yield f"{heading}\n\n{body}"
        changes = {
            "worse": [flip.case for flip in gate.worse],
            "better": [flip.case for flip in gate.better],
            "added": gate.added,
            "vanished": gate.vanished,
        }
        if any(changes.values()):
            yield "\n".join(f"- **{len(ids):,} {word}:** {self._cases(ids)}" for word, ids in changes.items() if ids)

    def _cases(self, ids: Sequence[str]) -> str:
        more = f" and {len(ids) - _CASES:,} more" if len(ids) > _CASES else ""
        return ", ".join(self.text(each, 100) for each in ids[:_CASES]) + more

    def _suites(self) -> str:
        names = [each.name for each in self._decision.summaries]
        rows = (
            [self._marks.named(suite.name), *(percent(each.pass_rate) for each in suite.summaries[:_SUITE_COLUMNS])]
            for suite in self._decision.suites
        )
        table = self._table(["Suite", *names[:_SUITE_COLUMNS]], rows, figures=True)
        hidden = len(names) - _SUITE_COLUMNS
        return f"{table}\n\n{counted(hidden, 'more candidate')} not shown." if hidden > 0 else table

    def _failures(self) -> Iterator[str]:
        """Cases that a gate turned on come first."""
        gates = self._decision.gates
        telling = {(gate.candidate, flip.case) for gate in gates for flip in gate.worse}
        telling |= {(gate.candidate, case) for gate in gates for check in gate.checks for case in check.failing}
        unpassed = [trial for trial in self._run.trials if trial.outcome != "passed"]
        firsts = [*{trial[:2]: trial for trial in unpassed}.values()]
        shown = sorted(firsts, key=lambda trial: trial[:2] not in telling)[:_FAILURES]
        if not shown:
            return
        blocks = []
        for trial, attempt, grade in self._run.details(shown):
            lines = [*evidence(grade["lines"])][:12] or [cause(grade)]
            lines += [f"output: {' '.join(attempt['output'].split())}"] if attempt else []
            body = self._clean("\n".join(self._clean(line, 400) for line in lines), 2000)
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
            title = f"**{self.text(trial.case, 200)}**, {self.text(trial.candidate, 200)}: {trial.outcome}"
            blocks.append(f"{title}\n\n{fence}text\n{body}\n{fence}")
        summary = f"{len(shown)} of the {counted(len(unpassed), 'trial')} that did not pass"
        yield "\n\n".join([f"<details><summary>{summary}</summary>", *blocks, "</details>"])

    def _table(self, headings: Sequence[str], rows: Iterable[Sequence[str]], figures: bool = False) -> str:
        every = list(rows)
        first, *rest = ([self.text(cell, 300) for cell in row] for row in (headings, *every[:_ROWS]))
        rule = [":--", *["--:" if figures else ":--"] * (len(headings) - 1)]
        table = "\n".join(f"| {' | '.join(row)} |" for row in (first, rule, *rest))
        return f"{table}\n\n{counted(len(every) - _ROWS, 'more row')} not shown." if len(every) > _ROWS else table
