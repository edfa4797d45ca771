"""Turns a correction into edits of the source, and into the sentence that is read back. It touches no file."""

from pathlib import Path
from typing import NamedTuple

from touchstone_lang.errors import UserError
from touchstone_lang.review.correction import Correction
from touchstone_lang.review.instructions import InstructionWriter
from touchstone_lang.review.line_edits import LineWriter
from touchstone_lang.review.reach import Reach, reach_of
from touchstone_lang.review.rubrics import RubricWriter, judged_line
from touchstone_lang.review.sites import Site, Written
from touchstone_lang.review.splices import Splices


class Rewrite(NamedTuple):
    files: dict[Path, Splices]
    words: str
    notes: list[str]
    wider: str  # the cases that "always" means
    reach: Reach | None = None  # of the grader or judge that it changes for all
    mark: str = ""  # for one case: the text that makes the exception


class NeedsAlways(UserError):
    """The change cannot be kept to one case."""


def rewrite(correction: Correction, site: Site) -> Rewrite:
    if correction.action.endswith("rubric"):
        return _rubric(correction, site)
    writer = (InstructionWriter if correction.action.endswith("instruction") else LineWriter)(correction, site)
    what = getattr(writer, correction.action)()
    grader = writer.grader if isinstance(writer, LineWriter) else None
    wider = f"every case graded by {grader.name}" if grader else f"every case in {site.case.suite}"
    reach = reach_of(grader, site.declaration.compilation) if grader and correction.always else None
    words = f"For {wider if correction.always else 'this case only'}, {what}"
    mark = "" if correction.always else writer.mark
    return Rewrite(writer.files, words, [reach.sentence] if reach else [], wider, reach, mark)


def subject(correction: Correction, site: Site) -> Written | None:
    """The check that a correction is about, if it is about one."""
    if correction.action.endswith("rubric"):
        return judged_line(site, correction.line)
    is_named = correction.action == "threshold" and correction.line is not None
    return site.line(correction.line) if is_named or correction.action in _ABOUT_ONE else None


_ABOUT_ONE = ("replace", "remove", "limit", "weight")


def _rubric(correction: Correction, site: Site) -> Rewrite:
    writer = RubricWriter(correction, site)
    judge, what, notes = writer.reword()
    reach, wider = reach_of(judge, site.declaration.compilation), f"every case judged by {judge.name}"
    if not correction.always:
        raise NeedsAlways(" ".join([*notes, reach.sentence, "They all share its rubric."]))
    return Rewrite(writer.files, f"For {wider}, {what}", [*notes, reach.sentence], wider, reach)
