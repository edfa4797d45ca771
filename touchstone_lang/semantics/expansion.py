"""Makes the cases of a checked declaration: one, or one for each row."""

from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate
from typing import Any

from touchstone_lang.grading.faults import Fault, Lack, Unfinished
from touchstone_lang.grading.frame import Evaluate, Frame
from touchstone_lang.grading.values import Value, as_text
from touchstone_lang.plan.base import digest
from touchstone_lang.plan.case import Case
from touchstone_lang.semantics.blank_cells import warn_of_blank_cells
from touchstone_lang.semantics.blocks.case import Declared
from touchstone_lang.semantics.functions import UNKNOWN_COLUMNS
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.terms import COLUMN, ROW
from touchstone_lang.semantics.work_limits import CaseWork, Cost
from touchstone_lang.syntax.diagnostic import Diagnostic, Mistake

_HASH_LENGTH = 10

Path = tuple[str, ...]


def given_columns(variants: Iterable[Declared]) -> list[Path]:
    """The parts of a row that reach the candidate in any variation. Ids hash these, so that variations pair up."""
    paths: set[Path] = set()
    for declared in (each for each in variants if each.rows is not None):
        reads = {read for key, term in declared.settings.items() if declared.keys[key].given for read in term.reads}
        if UNKNOWN_COLUMNS in reads:
            graded = declared.graded_reads.union(*(term.reads for term in declared.settings.values()))
            every = {f"{COLUMN}\0{key}" for row in declared.rows or () if isinstance(row, dict) for key in row}
            reads = reads - {UNKNOWN_COLUMNS} | (every - graded)
        paths.update(tuple(read.split("\0")[1:]) for read in reads if read[0] == COLUMN)
    return sorted(paths)


def count_of(declared: Declared) -> int:
    return 1 if declared.rows is None else len(declared.rows)


def work_of(declarations: list[Declared]) -> CaseWork:
    starts = [*accumulate(map(count_of, declarations), initial=0)]

    def cost_of(number: int) -> Cost:
        place = bisect_right(starts, number) - 1
        declared, frame = declarations[place], Frame()
        with suppress(Fault, Mistake, Abandoned):  # it is reported in its turn
            maker = _Maker(declared, [])
            maker.make(declared.rows[number - starts[place]] if declared.rows else None, frame)
            return Cost.of(frame, maker.characters)
        return Cost.of(frame, 0)

    return CaseWork(starts[-1], cost_of)


def expand(declared: Declared, columns: list[Path], work: CaseWork) -> list[Case]:
    session, rows = declared.session, [None] if declared.rows is None else declared.rows
    if session.is_stopped:
        raise Abandoned
    maker = _Maker(declared, columns)
    made: list[tuple[int, Case]] = []
    firsts: dict[object, tuple[Diagnostic, int]] = {}
    counts: dict[object, int] = {}
    for index, row in enumerate(rows):
        try:
            try:
                frame, maker.characters = Frame(), 0
                try:
                    if case := maker.make(row, frame):
                        made.append((index, case))
                finally:
                    work.add(frame, maker.characters)
            except Fault as fault:
                raise session.mistake_of(fault, declared.span) from None
        except Mistake as mistake:
            key = (mistake.diagnostic.code, mistake.diagnostic.span)
            firsts.setdefault(key, (mistake.diagnostic, index))
            counts[key] = counts.get(key, 0) + 1
            if mistake.diagnostic.code == "limit":  # every other row would take as long to refuse
                break
    for key_, (diagnostic, index) in firsts.items():
        generated = declared.rows is not None
        session.report(
            session.in_row(diagnostic, rows[index], index + 1, counts[key_] - 1) if generated else diagnostic
        )
    if maker.incomplete or firsts:
        made.clear()  # the traceback would keep them until the next collection
        raise Abandoned
    if not made:
        why, hint = ("no row meets its `if`", "loosen the `if`") if rows else ("its list is empty", "add rows")
        session.warn("no-cases", f"this makes no cases, because {why}", declared.span, f"{hint}, or remove the case")
    if declared.rows is not None:
        warn_of_blank_cells(declared, columns, made)
    return [case for _, case in made]


class _Maker:
    def __init__(self, declared: Declared, columns: list[Path]) -> None:
        self.declared = declared
        self.columns = columns
        self.prefix = declared.id
        prepare = declared.session.prepare
        self.condition = declared.condition and prepare(declared.condition)
        self.guards = [(prepare(holds) if holds else None, judges) for holds, judges in declared.guards]
        self.values = prepare(declared.values)
        self.settings: list[tuple[str, Evaluate, Any, bool]] = [
            (key, prepare(term), declared.keys[key].convert, not term.is_constant)
            for key, term in declared.settings.items()
            if not term.is_broken
        ]
        self.incomplete = len(self.settings) < len(declared.settings)
        self.ids: dict[str, int] = {}
        self.characters = 0  # in the settings that the latest case takes from its row

    def make(self, row: Value, frame: Frame) -> Case | None:
        frame.names[ROW] = row
        if self.condition and not self.condition(frame):
            return None
        fields: dict[str, Any] = {"idle_judges": self.idle_judges(frame)} if self.guards else {}
        for key, evaluate, convert, varies in self.settings:
            try:
                value = evaluate(frame)
                if varies and type(value) is str:
                    self.characters += len(value)
                fields[key] = convert(value) if convert else value
            except Unfinished as unfinished:
                if self.declared.keys[key].given:
                    fields["todo"] = str(unfinished)
            except Lack as lack:
                lack.place = lack.place or self.declared.settings[key].span
                raise
        values = self.values(frame)
        if conversation := self.declared.conversing.take(fields, frame):
            fields["conversation"] = conversation
        prompt, system = fields.pop("prompt", None), fields.pop("system", "")
        history = fields.pop("messages", [])
        messages = [{"role": "user", "content": prompt}] if prompt else history
        if system.strip():
            if messages and messages[0]["role"] == "system":
                span = self.declared.settings["system"].span
                raise Mistake("conflicting-keys", "`messages` already has a system prompt", span, "remove one")
            messages = [{"role": "system", "content": system}, *messages]
        if "solution" in fields and not (fields["solution"] or "").strip() and "solution_steps" not in fields:
            span = self.declared.settings["solution"].span
            raise Mistake("bad-value", "the solution is blank", span, "fill it in, or leave the row out with `if`")
        fields["id"] = self.prefix if self.declared.rows is None else f"{self.prefix}/{self.suffix(row, fields)}"
        return Case(
            suite=self.declared.suite, messages=messages, grading=self.declared.grading, values=values, **fields
        )

    def idle_judges(self, frame: Frame) -> tuple[str, ...]:
        applying = [judges for holds, judges in self.guards if holds is None or holds(frame)]
        if not applying:
            hint = "add a line with no `when`, or leave the row out with `for row in rows if ...`"
            raise Mistake("nothing-to-grade", "no grading line applies to this case", self.declared.span, hint)
        return tuple(sorted({judge for _, judges in self.guards for judge in judges}.difference(*applying)))

    def suffix(self, row: Value, fields: dict[str, Any]) -> str:
        explicit = fields.get("id")
        span = self.declared.settings["id"].span if explicit is not None else self.declared.span
        if explicit is None and type(row) is dict:
            column = "id" if "id" in row else "ID" if "ID" in row else "Id"
            if column in row:
                explicit = "" if row[column] is None else as_text(row[column])
        if explicit is None:
            name = digest([_part(row, path) for path in self.columns], _HASH_LENGTH)
            count = self.ids[name] = self.ids.get(name, 0) + 1
            return name if count == 1 else f"{name}~{count}"
        explicit = str(explicit).strip()
        if not explicit or not explicit.isprintable() or len(explicit) > 200:
            hint = "an id is one line of up to 200 characters; choose another with `id = ...`"
            raise Mistake("bad-value", "this row's id is blank or unusable", span, hint)
        if explicit in self.ids:
            raise Mistake(
                "duplicate-id", f"the id `{explicit}` is used twice", span, "make the ids differ, or set `id = ...`"
            )
        self.ids[explicit] = 1
        return explicit


def _part(value: Value, path: Path) -> Value:
    for key in path:
        value = value.get(key) if type(value) is dict else None
    return value
