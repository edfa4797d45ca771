"""What one compilation gathers on its way: diagnostics, the files it read, and an index for editors."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from touchstone_lang.errors import UserError
from touchstone_lang.grading.evaluator import prepare
from touchstone_lang.grading.faults import Fault, MissingKey, Unfinished
from touchstone_lang.grading.frame import Evaluate
from touchstone_lang.grading.values import Value
from touchstone_lang.plan.case import Grading, PythonFile
from touchstone_lang.plan.model import Model
from touchstone_lang.plan.plan import Flags
from touchstone_lang.semantics.advice import advised
from touchstone_lang.semantics.files import MOST_READ, Files, Table, display
from touchstone_lang.semantics.terms import BROKEN, PARAMETER, Term, compile_time_tree
from touchstone_lang.semantics.types import Type
from touchstone_lang.semantics.work_limits import ConstantWork, TooLarge
from touchstone_lang.spelling import closest, suggest
from touchstone_lang.syntax.diagnostic import Diagnostic, Mistake
from touchstone_lang.syntax.source import Source, Span
from touchstone_lang.syntax.tree import Node

if TYPE_CHECKING:
    from touchstone_lang.semantics.scope import Scope, Symbol

MAX_ERRORS = 100
MAX_WARNINGS = 1000
MAX_SPARE_PARTS = 300_000
PARTS_A_BLOCK = 1000
_EXCERPT = 500  # no excerpt reaches further from its diagnostic
_LONGEST_MESSAGE = 1000


@dataclass(frozen=True)
class Options:
    settings: Mapping[str, str] = field(default_factory=dict)  # --set
    matrix: str | None = None
    models: tuple[str, ...] = ()  # --model: these replace the matrix's
    trials: int | None = None
    every_matrix: bool = False  # check them all, where a run would have to pick one
    index: bool = False  # keep references and scopes, for an editor
    check_model: Callable[[Model], tuple[str, str] | None] | None = None  # gives a message and a hint

    @property
    def flags(self) -> Flags:
        return Flags(set=dict(self.settings), models=self.models, trials=self.trials)

    def over(self, flags: Flags, matrix: str | None) -> "Options":
        """These, with a stored run's flags and matrix wherever they give none."""
        settings = {**flags.set, **self.settings}
        return Options(settings, self.matrix or matrix, self.models or flags.models, self.trials or flags.trials)


class Reference(NamedTuple):
    span: Span
    type: Type
    symbol: "Symbol | None"  # None for a built-in or a column


class Abandoned(Exception):
    """Something that this needs holds a mistake that has already been reported."""


class Session:
    def __init__(self, spec: Path, options: Options, files: Files) -> None:
        self.spec = spec
        self.options = options
        self.files = files
        self.read: set[Path] = set()  # every path asked for, whether or not it was there
        self.tables: dict[int, Table] = {}  # by the identity of their value
        # The file, and the key in it, that a list or map came whole from; by its identity.
        self.origins: dict[int, tuple[Table, str | None]] = {}
        self.gradings: dict[str, Grading] = {}
        self.python: dict[str, tuple[PythonFile, ...]] = {}  # a file and those that it imports, by its path
        self.assistants: set[str] = set()  # models that judge, respond or embed
        self.gates_left_out: dict[str, str] = {}
        self.places: dict[str, Span] = {}  # where each case is declared, by `suite/case`
        self.references: list[Reference] = []
        self.scopes: list[tuple[Span, Scope]] = []
        self.counter = itertools.count()
        self.failed = False
        self.is_stopped = False  # past a limit, or too many errors: no more is reported, so little more is checked
        self.parts = 0  # of expressions, checked so far
        self.names_compared = 0  # to make hints
        self.written_out = 0  # the parts of the cases and graders so far
        self._blocks = 0
        self._work = ConstantWork()
        self._counts: Counter[str] = Counter()  # of diagnostics, by level
        self._shown: dict[str, set[int]] = defaultdict(set)  # the stretches of each file that excerpts may show
        self._diagnostics: dict[tuple[str, str, int, int, str], Diagnostic] = {}

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return sorted(self._diagnostics.values(), key=lambda each: (each.span.source.name, each.span.start))

    def skips(self, source: Source, node: Node) -> bool:
        """Once stopped, only what excerpts show is checked, to find any secret that they must hide."""
        if not self.is_stopped:
            return False
        return self._shown[source.name].isdisjoint(range(node.start // _EXCERPT - 1, node.end // _EXCERPT + 2))

    def report(self, diagnostic: Diagnostic) -> None:
        """Graders and suite settings are checked once for each use; a mistake in one is still reported once."""
        span, level = diagnostic.span, diagnostic.level
        key = (diagnostic.code, span.source.name, span.start, span.end, _clipped(diagnostic.message))
        if key in self._diagnostics:
            return
        if diagnostic.code != "literal-secret":  # which is always kept, to keep the secret out of other excerpts
            most = MAX_ERRORS if level == "error" else MAX_WARNINGS
            if self.is_stopped or self._counts[level] > most:
                return
            self._counts[level] += 1
            if self._counts[level] > most:
                message = f"there are more than {most:,} {level}s; the rest are not shown"
                diagnostic = Diagnostic("limit", message, span, "correct the others, then check again", level)
        self._diagnostics[key] = replace(
            diagnostic, message=_clipped(diagnostic.message), hint=_clipped(diagnostic.hint)
        )
        if not self.is_stopped:
            for place in (span, *(place for place, _ in diagnostic.related)):
                self._shown[place.source.name].add(place.start // _EXCERPT)
        self.failed |= level == "error"
        self.is_stopped |= level == "error" and diagnostic.code == "limit"

    def error(self, code: str, message: str, span: Span, hint: str, *related: tuple[Span, str]) -> None:
        self.report(Diagnostic(code, message, span, hint, related=related))

    def warn(self, code: str, message: str, span: Span, hint: str) -> None:
        self.report(Diagnostic(code, message, span, hint, level="warning"))

    def recovering(self) -> Self:
        """Record a mistake made inside, and carry on after it."""
        return self

    def __enter__(self) -> None:
        """Not a `contextmanager`, which costs ten times as much."""

    def __exit__(self, _: object, error: BaseException | None, __: object, /) -> bool:
        if isinstance(error, Mistake):
            self.report(error.diagnostic)
        return isinstance(error, (Mistake, Abandoned))

    def prepare(self, source: Term) -> Evaluate:
        if BROKEN in source.reads or PARAMETER in source.reads:
            raise Abandoned
        try:
            return prepare(compile_time_tree(source))
        except RecursionError:
            raise too_deep(source.span) from None

    def evaluate(self, source: Term) -> Value:
        """The value of a term that reads no row and no trial. A `todo` raises `Unfinished`."""
        if source.form == "const" and not source.reads:
            return source.data
        try:
            value = self.prepare(source)(frame := self._work.frame(self.is_stopped))
            if not self.is_stopped:
                self._work.add(frame)
            return value
        except Unfinished:
            raise
        except Fault as fault:
            raise self.mistake_of(fault, source.span) from None

    def count_block(self, parts: int, span: Span) -> None:
        """A suite's lines and a grader's are checked for each use, so a short spec can be vast when written out."""
        self._blocks += 1
        self.written_out += parts
        self.expect_blocks(0, parts, span)

    def expect_blocks(self, count: int, parts: int, span: Span) -> None:
        """Refuses now what so many more blocks, each of so many parts, would have refused."""
        spare = MAX_SPARE_PARTS + PARTS_A_BLOCK * (self._blocks + count) - self.written_out - count * parts
        if spare < 0 and self.written_out > MAX_SPARE_PARTS:
            message = f"written out, the cases and graders up to here average more than {PARTS_A_BLOCK:,} parts"
            raise Mistake("limit", message, span, "make cases that are alike with one `for`, or share fewer lines")

    def mistake_of(self, fault: Fault, span: Span) -> Mistake:
        span = fault.place if isinstance(fault.place, Span) else span
        if isinstance(fault, TooLarge):
            return Mistake("limit", str(fault), span, "use less data, or prepare it in a script and `load` the result")
        if isinstance(fault, MissingKey):
            near = closest(fault.key, fault.present)
            hint = f'fill it in, or read it with `get(row, "{fault.key}", default)`'
            return Mistake(
                "missing-column", str(fault), span, f"did you mean `{near}`? If not, {hint}" if near else hint
            )
        message, hint = advised(str(fault))
        return Mistake("bad-value", message, span, hint)

    def in_row(self, diagnostic: Diagnostic, row: Value, number: int, others: int = 0) -> Diagnostic:
        """The same diagnostic, naming the row that caused it."""
        where, related = f"item {number}", diagnostic.related
        for table in self.tables.values():
            if isinstance(row, dict) and (index := table.index_of(row)) is not None:
                line = table.lines and table.lines[index]
                where = f"{display(table.path)}:{line}" if line else f"item {index + 1} of {display(table.path)}"
                if line and table.path.suffix.lower() != ".gz":
                    related = ((self.files.source(table.path).line(line), "this row"), *related)
        more = f" and {others:,} more row{'s' * (others > 1)}" if others else ""
        return replace(diagnostic, message=f"{diagnostic.message} (in {where}{more})", related=related)

    def open[T](self, path: Path, span: Span, read: Callable[[Path], T]) -> T:
        """Read a file that the spec names at `span`."""
        if "\0" in str(path):
            raise Mistake("missing-file", "a path cannot hold a null character", span, "correct the path")
        self.read.add(path)
        if not os.path.isfile(path) and path not in self.files.unsaved:  # noqa: PTH113  (False for an overlong name)
            raise Mistake("missing-file", f"there is no file `{display(path)[:200]}`", span, _nearby(path))
        try:
            return read(path)
        except UserError as error:
            hint = error.hint or "correct the file"
            line = getattr(error, "line", None)
            if line is None:
                raise Mistake("bad-file", error.message, span, hint) from None
            raise Mistake(
                "bad-file", getattr(error, "problem", ""), self._line(path, line), hint, (span, "read here")
            ) from None

    def load(self, path: Path, span: Span, *, trim: bool) -> Value:
        table = self.open(path, span, lambda path: self.files.table(path, trim=trim))
        if id(table.value) not in self.tables:
            self.tables[id(table.value)] = table
            entries = table.value.items() if type(table.value) is dict else ()
            self.origins |= {id(part): (table, key) for key, part in entries if type(part) in (dict, list)}
            if trim:  # as a run reads it again
                self.origins[id(table.value)] = (table, None)
            parts = [table.value, *(part for _, part in entries)]
            self._work.allow_for(sum(len(part) for part in parts if type(part) in (dict, list)))
        return table.value

    def _line(self, path: Path, line: int) -> Span:
        """Without its text, if the file is too long to read for that, or cannot be read."""
        with suppress(UserError, OSError):
            if path in self.files.unsaved or path.stat().st_size <= MOST_READ:
                return self.files.source(path).line(line)
        return Source(display(path), "\n" * line).line(line)

    def relative(self, path: Path) -> str:
        """A path as the plan holds it."""
        return Path(os.path.relpath(path, self.spec.parent)).as_posix()


def too_deep(span: Span) -> Mistake:
    message = "with the names and graders that it uses written out, this is too large or nested too deeply"
    return Mistake("limit", message, span, "build fewer of them on one another, or move the logic to `python(...)`")


def _clipped(text: str) -> str:
    half = _LONGEST_MESSAGE // 2
    return f"{text[:half]} … {text[-half:]}" if len(text) > _LONGEST_MESSAGE else text


def _nearby(path: Path) -> str:
    if "file:" in path.parts:
        return "write the path alone, with no `file://`"
    if not str(path).isprintable():
        return "write a path with `/`: in a string, `\\` starts an escape"
    try:
        names = [entry.name for entry in path.parent.iterdir() if not entry.name.startswith(".")]
    except OSError:
        names = []
    if closest(path.name, names):
        return suggest(path.name, names)
    return "a path is relative to the file that names it"
