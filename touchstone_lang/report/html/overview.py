"""All that the templates show of a run, apart from its cases."""

from collections.abc import Sequence
from dataclasses import dataclass

from touchstone_lang.decide.audit import SuiteTrust, trust_by_suite
from touchstone_lang.decide.decision import Decision
from touchstone_lang.decide.summary import Summary
from touchstone_lang.report.columns import summary_columns
from touchstone_lang.report.headline import Headline, cautions, extent, headline, started
from touchstone_lang.report.html.entropy import EntropyPlot, entropy_plots
from touchstone_lang.report.html.judges import JudgeView, judge_views
from touchstone_lang.report.html.plots import Scatter, frontier_plots
from touchstone_lang.report.trust import JudgeMarks
from touchstone_lang.results.run import Run


@dataclass(frozen=True, slots=True)
class Overview:
    run: Run
    decision: Decision
    headline: Headline
    cautions: list[str]
    started: str
    extent: str
    chosen: str | None  # the candidate to ship
    ranked: list[Summary]  # candidates and pinned baselines, the highest pass rate first
    columns: dict[str, list[str]]  # the figures of `ranked`
    scatters: list[Scatter]
    judges: list[JudgeView]
    suite_trust: list[SuiteTrust]
    entropy: list[EntropyPlot]
    marks: JudgeMarks

    @property
    def sections(self) -> dict[str, str]:
        """The title of each template under `sections/` that has something to show, in order."""
        every = (
            ("decision", "Decision", True),
            ("gates", "Gates", self.decision.gates),
            ("candidates", "Pass rates", True),
            ("frontier", "Cost and speed", self.scatters),
            ("suites", "Suites", len(self.decision.suites) > 1),
            ("judges", "Judges", self.judges),
            ("entropy", "Entropy", self.entropy),
            ("cases", "Cases", True),
        )
        return {name: title for name, title, content in every if content}


def overview(run: Run, decision: Decision, notices: Sequence[str] = ()) -> Overview:
    choice, marks = decision.recommendation, JudgeMarks(run.plan, decision)
    ran = [each for each in (*decision.summaries, *decision.baselines) if each.trials] or decision.summaries
    ranked = sorted(ran, key=lambda each: 1 if each.pass_rate is None else -each.pass_rate)
    return Overview(
        run=run,
        decision=decision,
        headline=headline(decision),
        cautions=[*notices, *cautions(run, decision), *marks.cautions()],
        started=started(run),
        extent=extent(run),
        chosen=choice.ship if choice else None,
        ranked=ranked,
        columns=summary_columns(ranked),
        scatters=frontier_plots(choice.contenders, choice.frontier) if choice else [],
        judges=judge_views(run, decision),
        suite_trust=trust_by_suite(decision.judges),
        entropy=entropy_plots(run),
        marks=marks,
    )
