"""Puts a reviewer's label on a judge's verdict into that judge's gold file."""

import csv
import io
import json
import os
from pathlib import Path
from typing import Any

from touchstone_lang.data.load import load
from touchstone_lang.errors import UserError
from touchstone_lang.grading.judging.note import JudgeNote
from touchstone_lang.grading.judging.spelling import plain
from touchstone_lang.grading.values import as_text
from touchstone_lang.plan.judge import GoldRow, Judge
from touchstone_lang.review.edits import Edit, content
from touchstone_lang.review.regraded import Key
from touchstone_lang.review.snapshot import Snapshot
from touchstone_lang.review.splices import Splices
from touchstone_lang.syntax.writing import literal

Row = dict[str, Any]

_SEPARATORS = ",;\t|"


def label_edits(snapshot: Snapshot, key: Key, note: JudgeNote, criterion: str, label: str) -> list[Edit]:
    """A row for the same answer is relabelled. A judge with no audit gets one."""
    judge, attempt = snapshot.graded.plan.judges[note["judge"]], snapshot.graded.detail(key).attempt
    given = [snapshot.graded.case(key).messages, attempt["output"] if attempt else "", note["arguments"]]
    messages, output, arguments = snapshot.clean.value(given)
    gold = judge.audit.gold if judge.audit else ()
    same = next((at for at, each in enumerate(gold) if _is_about(each, messages, output, arguments)), None)
    labels = (gold[same].labels if same is not None else {}) | {criterion: label}
    if same is not None and labels == gold[same].labels:
        return []
    columns = {name or "label": labels.get(name, "") for name in judge.criteria or [""]}
    row = _question(messages) | {"output": output, **arguments, **columns, "candidate": key[0]}
    if judge.audit is None:
        return _first_audit(snapshot, judge, row)
    if judge.audit.path is None:
        raise UserError(f"the gold rows of {judge.name} are not one file", "add this label in an editor")
    path = Path(os.path.normpath(snapshot.original.root / judge.audit.path))
    saved, suffix = content(path) or b"", path.suffix.lower()
    if suffix == ".gz":
        raise UserError(
            f"{path.name} is compressed, so I cannot add to it", "unpack it and change its name in the spec"
        )
    rows, starts = load(path)
    if same is not None:
        spelt = {plain(name): name for name in rows[same]}
        row = rows[same] | {spelt.get(plain(name), name): value for name, value in columns.items()}
    text = saved.decode()
    if starts is None:
        rows[slice(len(rows), None) if same is None else slice(same, same + 1)] = [row]
        return [Edit(path, saved, f"{json.dumps(rows, indent=2, ensure_ascii=False)}\n".encode())]
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = io.StringIO(text if text.endswith("\n") else text + newline, newline="").readlines()
    start = len(lines) if same is None else starts[same] - 1
    if suffix in (".csv", ".tsv"):
        _put_record(lines, list(rows[0]), starts, start, row, newline)
    else:
        lines[start : start + 1] = [json.dumps(row, ensure_ascii=False) + newline]
    return [Edit(path, saved, "".join(lines).encode())]


def _is_about(row: GoldRow, messages: list[Any], output: str, arguments: Row) -> bool:
    def essence(said: list[Any], answer: str, given: Row) -> list[str]:
        texts = [*(each.get("content") for each in said), answer, *(given[name] for name in sorted(given))]
        return [as_text(each).strip() if each is not None else "" for each in texts]

    return essence(row.messages, row.output, row.arguments) == essence(messages, output, arguments)


def _question(messages: list[Any]) -> Row:
    roles = [each["role"] for each in messages if isinstance(each.get("content"), str)]
    if len(roles) != len(messages) or roles not in (["user"], ["system", "user"]):
        return {"messages": messages}
    return dict(zip(("prompt", "system"), (each["content"] for each in reversed(messages)), strict=False))


def _first_audit(snapshot: Snapshot, judge: Judge, row: Row) -> list[Edit]:
    world = snapshot.compilation.root.world
    symbol = next((each for each in world.blocks("judge") if each.qualified == judge.name), None)
    if symbol is None or not snapshot.owns(symbol.scope.module.path):
        hint = "declare one in the spec that `extends` it, so that it can have a gold file"
        raise UserError(f"{judge.name} is a ready-made judge", hint)
    module = symbol.scope.module
    path = module.path.with_name(f"{symbol.name}-gold.jsonl")
    if path.exists():
        raise UserError(f"{path.name} exists, and the judge has no audit that loads it", "add one in an editor")
    splices, saved = Splices(module.source.text), module.path.read_bytes()
    splices.add(symbol.node, f"audit {{ gold = load({literal(path.name)}) }}")
    first = f"{json.dumps(row, ensure_ascii=False)}\n".encode()
    return [Edit(path, None, first), Edit(module.path, saved, splices.applied_to(saved))]


def _put_record(lines: list[str], names: list[str], starts: list[int], start: int, row: Row, newline: str) -> None:
    """Write `row` over the record at `start`, or after the last. Columns that it needs are added at the right."""
    header, separator, columns = _header(lines[: starts[0] - 1], names)
    cells = {plain(name): "" if value is None else as_text(value) for name, value in row.items()}
    added = [name for name in row if plain(name) not in map(plain, columns) and name != "candidate"]
    # A spreadsheet would run a cell that starts like a formula. After a space it is text, and means the same.
    values = [cells.get(plain(name), "") for name in (*columns, *added)]
    values = [f" {each}" if each.startswith(("=", "+", "-", "@")) else each for each in values]
    ends = {first - 1: _record_end(lines, first - 1, separator) for first in starts}
    for at in (header, *(end - 1 for end in ends.values())) if added else ():
        more = _record(added, separator, "") if at == header else separator * (len(added) - 1)
        lines[at] = lines[at].rstrip("\r\n") + separator + more + newline
    lines[start : ends.get(start, start)] = [_record(values, separator, newline)]


def _header(opening: list[str], names: list[str]) -> tuple[int, str, list[str]]:
    """Its line, its separator and its cells."""
    for at, line in reversed(list(enumerate(opening))):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line.removeprefix("\ufeff")], delimiter=separator, skipinitialspace=True), [])
            if [cell.strip() for cell in cells if cell.strip()] == names:
                return at, separator, cells
    raise UserError("I cannot find the header of the gold file", "add this label in an editor")


def _record_end(lines: list[str], start: int, separator: str) -> int:
    reader = csv.reader((lines[at] for at in range(start, len(lines))), delimiter=separator, skipinitialspace=True)
    next(reader)
    return start + reader.line_num


def _record(cells: list[str], separator: str, newline: str) -> str:
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerow(cells)
    return out.getvalue().removesuffix("\r\n") + newline
