"""Lowers an `audit` block: its gold rows and its lines."""

from collections.abc import Callable, Iterator
from typing import Any, get_args

from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.json_text import parse
from touchstone_lang.grading.judging.spelling import plain, verdict_named
from touchstone_lang.grading.shapes import checker
from touchstone_lang.grading.values import Value, as_text, preview
from touchstone_lang.plan.judge import Audit, AuditFigure, AuditLine, GoldRow, Judge
from touchstone_lang.semantics import types
from touchstone_lang.semantics.body import read_body
from touchstone_lang.semantics.bounds import COUNT
from touchstone_lang.semantics.expressions import lower_as
from touchstone_lang.semantics.kinds import Key, Kind, register
from touchstone_lang.semantics.names import dotted
from touchstone_lang.semantics.scope import Scope
from touchstone_lang.semantics.session import Abandoned, Session
from touchstone_lang.semantics.signatures import Parameter
from touchstone_lang.spelling import closest, suggest
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.source import Span

FIGURES: tuple[AuditFigure, ...] = get_args(AuditFigure)
_ONLY_FOR = {"weighted_kappa": ("scale", "a `scale`"), "consistency": ("pairwise", "an `against`")}
_MIRRORED = {"<=": ">=", "<": ">"}

Row = dict[str, Value]


class GoldReader:
    """Reads rows as people save them: a column's name in any letter case, a label in any spelling."""

    def __init__(
        self, judge: Judge, parameters: list[Parameter], defaults: Row, wording: Callable[[Row], dict[str, Any]]
    ) -> None:
        self.judge = judge
        self._parameters, self._defaults, self._wording = parameters, defaults, wording

    def rows(self, rows: list[Row], span: Span, session: Session) -> tuple[GoldRow, ...]:
        if not rows:
            raise Mistake("bad-value", "there are no gold rows", span, "add labelled rows, or remove the audit")
        tables = [table for table in session.tables.values() if table.lines]
        lines = {id(row): line for table in tables for row, line in zip(table.value, table.lines or (), strict=True)}
        gold, wrong = [], []
        for number, row in enumerate(rows, 1):
            try:
                gold.append(self._row(row, lines.get(id(row), number), span))
            except Mistake as mistake:
                wrong.append((mistake.diagnostic, row, number))
        if wrong:
            session.report(session.in_row(*wrong[0], len(wrong) - 1))
            raise Abandoned
        for criterion in self.judge.criteria:
            if not any(criterion in row.labels for row in gold):
                message = f"no gold row has a label for `{criterion}`, so it would go unaudited"
                raise Mistake("unknown-label", message, span, "label some rows, or give that criterion its own judge")
        return tuple(gold)

    def _row(self, row: Row, number: int, span: Span) -> GoldRow:
        cells = _Cells(row, span)
        arguments = {each.name: self._argument(each, cells) for each in self._parameters}
        return GoldRow(
            row=number,
            messages=_messages(cells),
            output=as_text(cells.needed("output")),
            labels=self._labels(cells),
            arguments=arguments,
            wording=self._wording(arguments),
            candidate=str(cells.get("candidate") or "").strip() or None,
        )

    def _argument(self, parameter: Parameter, cells: "_Cells") -> Value:
        if parameter.name in self._defaults and cells.get(parameter.name) in (None, ""):
            return self._defaults[parameter.name]
        cell = cells.needed(parameter.name)
        wanted = parameter.type.options[0] if parameter.type.options else parameter.type
        if wanted.kind == "string":
            return as_text(cell)
        try:
            value = parse(cell) if isinstance(cell, str) and wanted.kind != "any" else cell
            checker(types.shape_of(wanted))(value)
        except Lack:
            message = f"`{parameter.name}` takes {wanted.described}, not {preview(cell, 60)}"
            raise Mistake("bad-value", message, cells.span, "in a CSV cell, write it as JSON") from None
        return value

    def _labels(self, cells: "_Cells") -> dict[str, str]:
        """With several criteria each has a column, and a row may leave some blank."""
        columns = {name: name for name in self.judge.criteria} or {"": "label"}
        written = {criterion: cells.needed(column, blank=True) for criterion, column in columns.items()}
        verdicts, labels = list(self.judge.verdicts), {}
        for criterion, cell in written.items():
            if label := verdict_named(cell, verdicts):
                labels[criterion] = label
            elif plain(cell) or not any(map(plain, written.values())):
                said = f"the label {preview(cell, 60)} is not one of this judge's verdicts"
                choices = f"{verdicts[0]} to {verdicts[-1]}" if self.judge.form == "scale" else ", ".join(verdicts)
                message = said if plain(cell) else "this row has no label"
                raise Mistake("unknown-label", message, cells.span, f"write one of: {choices}")
        return labels


class _Cells:
    def __init__(self, row: Row, span: Span) -> None:
        self._row, self.span = row, span
        self._by_plain_name = {plain(name): cell for name, cell in row.items()}

    def get(self, column: str) -> Value:
        return self._row[column] if column in self._row else self._by_plain_name.get(plain(column))

    def needed(self, column: str, blank: bool = False) -> Value:
        cell = self.get(column)
        if cell is None and not (blank and plain(column) in self._by_plain_name):
            near = closest(column, self._row)
            hint = "a gold row has `prompt`, `output`, `label` (or one column for each criterion) and each argument"
            hint = f"is `{near}` meant to be `{column}`?" if near and near != column else hint
            raise Mistake("missing-column", f"the gold row has no `{column}`", self.span, hint)
        return cell


def _messages(cells: _Cells) -> list[dict[str, Any]]:
    if (messages := cells.get("messages")) in (None, ""):
        system = [{"role": "system", "content": as_text(cells.get("system"))}] if cells.get("system") else []
        if not (prompt := as_text(cells.needed("prompt"))).strip():
            raise Mistake("bad-value", "the gold row's `prompt` is blank", cells.span, "fill it in or remove the row")
        return [*system, {"role": "user", "content": prompt}]
    try:
        messages = parse(messages) if isinstance(messages, str) else messages
    except Lack:
        messages = None
    if not isinstance(messages, list) or not all(isinstance(each, dict) and "role" in each for each in messages):
        hint = 'write it like `[{"role": "user", "content": "..."}]`'
        raise Mistake("bad-value", "`messages` is not a list of chat messages", cells.span, hint)
    return messages


def lower_audit(block: tree.Block, scope: Scope, reader: GoldReader) -> Audit:
    body, session = read_body(block, scope), scope.session
    lines: list[AuditLine] = []
    for line in body.lines:
        with session.recovering():
            if not isinstance(line, tree.Line) or line.weight is not None:
                raise _bad_line(scope.span(line))
            lines += list(_lines(line.test, line.label.value if line.label else None, reader.judge, scope))
    values = body.values(scope)
    table = session.tables.get(id(values["gold"]))
    return Audit(
        gold=reader.rows(values["gold"], body.span("gold"), session),
        path=session.relative(table.path) if table else None,
        lines=tuple(lines),
        random_sample=values.get("random_sample", False),
    )


def _lines(test: tree.Expression, label: str | None, judge: Judge, scope: Scope) -> Iterator[AuditLine]:
    if isinstance(test, tree.Binary) and test.operator == "and":
        yield from _lines(test.left, label, judge, scope)
        yield from _lines(test.right, label, judge, scope)
        return
    if not isinstance(test, tree.Comparison) or len(test.operands) != 2:
        raise _bad_line(scope.span(test))
    (operator,), (left, right) = test.operators, test.operands
    if operator in _MIRRORED:
        operator, left, right = _MIRRORED[operator], right, left
    written = dotted(left)
    if written is None or operator not in (">=", ">"):
        raise _bad_line(scope.span(test))
    figure = next((each for each in FIGURES if written in (each, f"{each}.low") and written != "labels.low"), None)
    if figure is None:
        hint = suggest(written, FIGURES, "figures")
        raise Mistake("unknown-name", f"an audit has no figure `{written}`", scope.span(left), hint)
    if figure in _ONLY_FOR and judge.form != _ONLY_FOR[figure][0]:
        message = f"`{figure}` is measured only for a judge with {_ONLY_FOR[figure][1]}"
        raise Mistake("bad-audit", message, scope.span(left), "use `kappa`")
    bound = lower_as(right, scope, COUNT if figure == "labels" else types.SHARE, f"the bound on `{figure}`")
    if bound.reads and not bound.is_broken:
        raise _bad_line(bound.span)
    limit = scope.session.evaluate(bound)
    yield AuditLine(
        label=label or inline(test), figure=figure, limit=limit, low=written != figure, strict=operator == ">"
    )


def _bad_line(span: Span) -> Mistake:
    hint = f"write it like `require kappa >= 0.6`; the figures are {', '.join(FIGURES)}"
    return Mistake("bad-audit", "an audit's line must set a fixed lower bound on one figure", span, hint)


register(
    Kind(
        "audit",
        "Checks a judge against labelled answers. While it fails, no gate that rests on the judge can pass.",
        keys={
            "gold": Key(
                types.list_of(types.MAP),
                "Rows of `prompt`, `output` and `label`, and a column for each argument.",
                required=True,
            ),
            "random_sample": Key(
                types.BOOL, "The rows were drawn at random from the judged answers, so they can correct pass rates."
            ),
        },
        statements=("require",),
        top_level=False,
        title="none",
        referable=False,
    )
)
