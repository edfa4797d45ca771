"""What a grading line left for a reader, such as a judge's verdicts or a command's output."""

import json
from collections.abc import Iterator
from typing import Any, cast

from touchstone_lang.grading.judging.note import Finding, JudgeNote
from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.trust import JudgeMarks

_LONGEST = 20_000


def note_views(note: dict[str, Any], clean: Cleaner, marks: JudgeMarks) -> Iterator[dict[str, Any]]:
    """A judge's note gives one for each criterion."""
    if note.get("kind") != "judge":
        yield {"text": clean(str(note.get("text") or json.dumps(clean.value(note), ensure_ascii=False)), _LONGEST)}
        return
    judged = cast(JudgeNote, note)
    for position, finding in enumerate(judged["findings"]):
        badges = ["" if position else marks.doubt_in(judged["judge"]), _split(finding)]
        votes = [
            [clean(f"{vote['model']}{', order swapped' * vote['swapped']}: {vote['verdict']}"), clean(vote["reason"])]
            for vote in finding["votes"]
        ]
        yield {
            "title": clean(f"{finding['criterion'] or judged['judge']}: {finding['verdict']}"),
            "badges": [badge for badge in badges if badge],
            "text": "" if votes else clean(finding["reason"], _LONGEST),
            "parts": votes,
        }


def _split(finding: Finding) -> str:
    if not finding["split"]:
        return ""
    return "jury split" if len({vote["model"] for vote in finding["votes"]}) > 1 else "depends on order"
