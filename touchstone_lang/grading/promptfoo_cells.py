"""The short form in which a cell of promptfoo's CSV files gives an assertion."""

from __future__ import annotations

import re
from typing import NamedTuple

LABELS = "__(description|metric|metadata)"  # the columns that decide no verdict
# A cell that begins with none of these is the whole expected answer, so untranslated types are here too.
_TYPES = (
    r"i?contains(?:-all|-any)?|(?:is|contains)-(?:json|html|sql|xml)|equals|regex|starts-with|word-count|levenshtein"
    r"|rouge-[nls]|bleu|gleu|meteor|cost|latency|perplexity(?:-score)?|similar(?::(?:cosine|dot|euclidean))?|classifier"
    r"|answer-relevance|context-(?:faithfulness|recall|relevance)|conversation-relevance|factuality|g-eval|moderation"
    r"|(?:llm|search|agent)-rubric|model-graded-(?:closedqa|factuality)|is-refusal|is-valid-[\w-]+-call|finish-reason"
    r"|guardrails|javascript|python|ruby|webhook|pi|tool-call-f1|skill-used|trace-[\w-]+|trajectory:[\w-]+"
)
_SHORT_FORM = re.compile(rf"((?:not-)?(?:{_TYPES}))(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_OTHER_NAMES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}


class Cell(NamedTuple):
    kind: str
    threshold: str
    value: str

    @property
    def head(self) -> str:
        return f"{self.kind}({self.threshold})" if self.threshold else self.kind


def read_cell(cell: str) -> Cell:
    word, colon, rest = (cell := cell.strip()).partition(":")
    if colon and word in _OTHER_NAMES:
        cell = f"{_OTHER_NAMES[word]}:{rest}"
    if re.fullmatch(r"file://.*\.(py|[cm]?[jt]s)(:\w+)?", cell):
        return Cell("javascript", "", cell)
    if not (found := _SHORT_FORM.fullmatch(cell)):
        return Cell("equals", "", cell)
    kind, threshold, value = found.groups("")
    return Cell(kind, threshold, value.strip())
