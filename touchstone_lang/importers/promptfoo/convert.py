"""From a promptfoo config to the text of a spec that compiles."""

from bisect import bisect_right
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from touchstone_lang.errors import UserError
from touchstone_lang.importers.promptfoo import documents
from touchstone_lang.importers.promptfoo.cases import read_cases
from touchstone_lang.importers.promptfoo.draft import Block, Statement, hoisted, push_down
from touchstone_lang.importers.promptfoo.gaps import Place, Remark
from touchstone_lang.importers.promptfoo.sheets import meant_type
from touchstone_lang.importers.promptfoo.spec import Spec
from touchstone_lang.importers.promptfoo.tables import Table, tabulated
from touchstone_lang.importers.promptfoo.variables import PLAIN_NAME
from touchstone_lang.project import compile_file
from touchstone_lang.semantics.files import Files
from touchstone_lang.semantics.session import Options
from touchstone_lang.syntax.formatter import format_source
from touchstone_lang.syntax.source import Source
from touchstone_lang.syntax.writing import comment

_SHORTEST_KEY = 16  # local servers take any word as a key, and that word may well be a model's name


class Imported(NamedTuple):
    text: str
    cases: int
    assertions: int
    gaps: list[Remark]
    notes: list[Remark]


def convert(path: Path, target: Path) -> Imported:
    """Both paths are absolute. Nothing is written: `target` says where the spec's own paths start from."""
    config = _config(path)
    cases = read_cases(config, path.parent)
    refused: set[str] = set()
    while True:
        grouped = tabulated(cases, target.parent, refused)
        spec = Spec(config, grouped, path.parent)
        text, faulty = _settled(spec, target)
        if not faulty:
            break
        # One bad row must not cost the others their checks, so such a table is written again as a case for each.
        tables = {str(each.case.place) for each in grouped if isinstance(each, Table)}
        refused |= faulty & tables or tables
    for case in cases:
        for kind in filter(None, map(meant_type, case.assertions)):
            message = f"this cell is the whole expected answer, as in promptfoo; for that type, write exactly `{kind}:`"
            spec.remarks.note(case.place, message)
        for name, value in case.values.items():
            if isinstance(value, str) and (found := PLAIN_NAME.search(value)):
                message = f"`{name}` holds `{found[0]}`, which names no variable and is sent as it is"
                spec.remarks.note(case.place, message)
    notes = [Remark(place, message) for message, place in spec.remarks.notes.items()]
    count = sum(len(case.assertions) for case in cases)
    return Imported(
        format_source(Source(target.name, text)), len(cases), count, sorted(spec.remarks.gaps), sorted(notes)
    )


def _config(path: Path) -> documents.Entries:
    if path.suffix.lower() not in documents.STRUCTURED:
        raise UserError(f"cannot import `{path.name}`", "give a YAML or JSON config; one in JavaScript is never run")
    config = documents.read(path, references=True)
    if not isinstance(config, documents.Entries) or not config.keys() & {"prompts", "providers", "targets", "tests"}:
        raise Place(path, 1).mistake("this is not a promptfoo config", "it has no `prompts`, `providers` or `tests`")
    return config


def _pieces(spec: Spec) -> list[tuple[str, Statement | None, Block | None]]:
    description = str(spec.config.get("description") or "").strip()
    heading = comment(f"{description}\nImported from {spec.config.place.path.name}.".lstrip()) + "\n\n"
    pieces: list[tuple[str, Statement | None, Block | None]] = [(heading, None, None)]
    for part in spec.parts:
        pieces += part.pieces() if isinstance(part, Block) else [(f"{part}\n\n", part, None)]
    return pieces


def _settled(spec: Spec, target: Path) -> tuple[str, set[str]]:
    """The text, once each statement that does not compile has become a `todo`; or else the tables that do not."""
    while True:
        pieces = _pieces(spec)
        text = "".join(piece[0] for piece in pieces)
        for key in spec.remarks.keys:
            if len(key) >= _SHORTEST_KEY and key in text:
                raise UserError(
                    "a provider's key is also in a prompt or a test", "remove it there: a spec holds no key"
                )
        starts = list(accumulate(len(piece[0]) for piece in pieces))
        diagnostics = compile_file(target, Options(every_matrix=True), Files({target: text})).diagnostics
        errors = [each for each in diagnostics if each.level == "error"]
        if not errors:
            shared = hoisted([case for case in spec.suite.body if isinstance(case, Block)])
            if not shared:
                return text, set()
            position = sum(isinstance(part, Statement) for part in spec.suite.body)
            spec.suite.body[position:position] = shared
            return "".join(piece[0] for piece in _pieces(spec)), set()
        mended, faulty = False, set()
        for error in errors:
            spans = [span for span in (error.span, *(span for span, _ in error.related)) if span.source.text == text]
            _, statement, block = pieces[min(bisect_right(starts, spans[0].start), len(pieces) - 1) if spans else 0]
            if block and block.table:
                faulty.add(str(block.place))
            elif statement and block is spec.suite:  # it may be wrong for only some cases
                if any(part is statement for part in spec.suite.body):
                    push_down(statement, spec.suite)
                mended = True
            elif statement and statement.head != "#" and not statement.value.startswith("todo("):
                place, reason = statement.place, error.message
                if statement.head == "prompt =" and error.code == "bad-value" and block and block.place:
                    place, reason = block.place, f"this test's prompt: {reason}"
                statement.value, statement.tail = spec.remarks.todo(place, reason), ""
                if statement.head.startswith("vary"):
                    statement.head = "#"
                mended = True
            elif error.code == "nothing-to-grade" and block and block.place:
                reason = spec.remarks.todo(block.place, "no assertion of this test reads the answer")
                block.body.append(Statement("require", reason, block.place))
                mended = True
        has_tables = any(block and block.table for _, _, block in pieces)
        if faulty or (has_tables and not mended):
            return text, faulty or {""}
        if not mended:
            raise UserError(f"the config makes a spec that does not compile: {errors[0].message}", errors[0].hint)
