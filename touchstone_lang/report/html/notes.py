"""What a grading line left for a reader, such as a judge's verdict or a command's output."""

import json
from typing import Any

from touchstone_lang.report.cleaning import Cleaner
from touchstone_lang.report.trust import JudgeMarks

_LONGEST = 20_000


def note_view(note: dict[str, Any], clean: Cleaner, marks: JudgeMarks) -> dict[str, Any]:
    return {"text": clean(str(note.get("text") or json.dumps(clean.value(note), ensure_ascii=False)), _LONGEST)}
