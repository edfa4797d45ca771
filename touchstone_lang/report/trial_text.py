"""What a trial was asked and why it did not pass, as plain text."""

from collections.abc import Iterator, Sequence

from touchstone_lang.grading.chat import content_text
from touchstone_lang.grading.grade import Grade
from touchstone_lang.grading.scoring import LineResult
from touchstone_lang.plan.case import Case


def request(case: Case) -> str:
    """The user's last message."""
    return next((content_text(each.get("content")) for each in reversed(case.messages) if each["role"] == "user"), "")


def cause(grade: Grade) -> str:
    """The reason, or the lines that did not pass. It is empty for a trial that passed."""
    if grade["outcome"] == "passed":
        return ""
    labels = "; ".join(f"{line['kind']} {line['label']}" for line in _unpassed(grade["lines"]))
    return grade.get("reason") or labels or f"score {grade.get('score', 0):g}"


def evidence(lines: Sequence[LineResult], indent: str = "") -> Iterator[str]:
    """Each line that did not pass, with its values."""
    for line in _unpassed(lines):
        yield f"{indent}{line['outcome']}: {line['kind']} {line['label']}"
        yield from (f"{indent}  {text} = {value}" for text, value in telling_values(line))
        if reason := own_reason(line):
            yield f"{indent}  {reason}"
        yield from (f"{indent}  {note['text']}" for note in line.get("notes", ()) if note.get("text"))
        yield from evidence(line.get("lines", ()), f"{indent}  ")


def telling_values(line: LineResult) -> list[tuple[str, str]]:
    """Leaves out literals, and the output, which is shown anyway."""
    return [(text, value) for text, value in line.get("values", {}).items() if text not in ("output", value)]


def own_reason(line: LineResult) -> str:
    """A reason is given once, on the innermost line that has it."""
    return "" if any("reason" in inner for inner in line.get("lines", ())) else line.get("reason", "")


def _unpassed(lines: Sequence[LineResult]) -> Iterator[LineResult]:
    return (line for line in lines if line["outcome"] not in ("passed", "skipped"))
