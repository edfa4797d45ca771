"""A run as CSV: one row for each trial, with no cell that a spreadsheet would evaluate."""

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache

from touchstone_lang.decide.decision import Decision
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.trial_text import cause, evidence, request
from touchstone_lang.report.trust import JudgeMarks
from touchstone_lang.results.positions import Positions
from touchstone_lang.results.run import Run

MARK = "run,candidate,suite,case,trial,outcome,"
_REST = "score,cost_usd,latency_s,input_tokens,output_tokens,stop,tags,judges,reason,grading,prompt,output,solution"
_LONGEST = 16_000  # Excel holds 32,767 UTF-16 units in a cell, and a character may take two
_RECENT = 64  # cells, most of which the next row repeats

_FORMULA = re.compile(r"\s*+[=+\-@＝＋－＠]|\t")


def render(run: Run, decision: Decision) -> Iterator[str]:
    clean, positions, marks = Cleaner(run.plan), Positions(run.plan), JudgeMarks(run.plan, decision)
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    yield f"\ufeff{MARK}{_REST}\r\n"  # without the mark, Excel does not read it as UTF-8

    @lru_cache(_RECENT)
    def inert(text: str) -> str:
        text = clean(text, _LONGEST)
        return f"'{text}" if _FORMULA.match(text) else text

    for trial, attempt, grade in run.details(run.trials):
        case = positions.case(trial.candidate, trial.case)
        row = [run.id, trial.candidate, case.suite, trial.case, *trial[2:], ", ".join(case.tags)]
        row += [", ".join(marks.of(case)), cause(grade), "\n".join(evidence(grade["lines"]))]
        row += [request(case), attempt and attempt["output"], case.solution]
        writer.writerow([inert(cell) if cell and isinstance(cell, str) else cell for cell in row])
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()
