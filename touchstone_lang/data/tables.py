"""CSV and TSV, as spreadsheets save them and as people type them. Cells are never converted."""

import csv
import io
import math
import re
from collections import deque
from collections.abc import Collection, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from touchstone_lang.data.files import (
    CONFLICT_MARKER,
    MAX_BYTES,
    MAX_ROWS,
    SAVE_AS_UTF8,
    DataError,
    empty_file,
    has_too_many_lines,
    merge_conflict,
    too_many_rows,
)
from touchstone_lang.grading import numerals
from touchstone_lang.grading.faults import Lack

_ROW_A_LINE = re.compile(rb"""(?:[^"]*+(?<![^,;\t\n"])"[^"\r\n]*+")*+[^"]*+""")
_SEPARATORS = ",;\t|"
_OPENING_ROWS = 12  # how far down the header is looked for
_OPENING_LENGTH = 1024 * 1024
_COLUMN_NAME = r"\s*[^\W\d][\w .,/()#%?-]{0,60}\s*"
_RULE = r"[\s:+|]*---[-\s:+|]*"
_TOTAL = r"(?i)\s*(?:(?:grand )?totals?|sum|summe|gesamt|totale|totaal|итого|合计|合計)\s*:?\s*"


class _Record(NamedTuple):
    line: int
    cells: list[str]


def check_table(pieces: Collection[bytes]) -> None:
    """Refuses too many rows before any is parsed, up to the first cell that may hold a line break."""
    plain = takewhile(lambda piece: b'"' not in piece or _ROW_A_LINE.fullmatch(piece), pieces)
    if has_too_many_lines(pieces) and has_too_many_lines([*plain]):
        raise too_many_rows()


def parse_table(text: str, usual_separator: str, *, trim: bool = True) -> tuple[list[dict[str, str]], list[int]]:
    """The rows, and the line on which each starts."""
    csv.field_size_limit(MAX_BYTES)
    if declared := re.match(r'(?i)"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', text):
        text, separator = text[declared.end() :], declared[1]
    else:
        separator = _separator(text[:_OPENING_LENGTH], usual_separator)
    if len(text) > MAX_ROWS and text.count("\n") > MAX_ROWS:
        deque(_records(text, separator, spaced=trim), 0)  # counts them, and keeps none
    records = list(_records(text, separator, spaced=trim))
    if not records:
        raise empty_file()
    if not trim and _spaced(records[_header_position(records[:_OPENING_ROWS]) :], separator):
        records = list(_records(text, separator, spaced=True))
    header, *body = records[_header_position(records[:_OPENING_ROWS]) :]
    _refuse_markup([header, *body])
    names = _column_names(header)
    width = len(names)
    if width > 1:  # joining files repeats the header
        body = [record for record in body if names[0] not in record.cells[0] or not _repeats(record, names)]
    # Empty cells at the end are padding if every row has them. In only some rows, they may hide a stray separator.
    padded = {len(header.cells), len(body[0].cells) if len({len(cells) for _, cells in body}) == 1 else width}
    for line, cells in body:
        if len(cells) != width and (len(cells) not in padded or len(cells) < width or _filled(cells[width:])):
            raise _ragged(header, width, _Record(line, cells), separator, first=line == body[0].line)
    if len(body) > 2 and _is_total(body):
        hint = "delete it, or it would be read as one more row; if it is one, move it up"
        raise DataError("this row is the total of the rows above it", hint, body[-1].line)
    table = _trimmed(body, text) if trim else (cells for _, cells in body)
    rows = [dict(zip(names, cells, strict=False)) for cells in table]
    if "" in names:
        _drop_unnamed(names, rows, header, body)
    return rows, [line for line, _ in body]


def _lines(text: str) -> Iterator[str]:
    """A line break in a cell becomes \\n, or a checkout on Windows would change prompts, expected texts and ids."""
    yield from io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # StringIO takes four bytes a character


def _records(text: str, separator: str, spaced: bool = False) -> Iterator[_Record]:
    """The rows that are not empty."""
    reader = csv.reader(_lines(text), delimiter=separator, strict=True, skipinitialspace=spaced)
    line = 1
    try:
        for cells in islice(reader, MAX_ROWS):
            if any(map(str.strip, cells)):
                yield _Record(line, cells)
            line = reader.line_num + 1
        if next(reader, None) is not None:
            raise too_many_rows()
    except csv.Error as error:
        hint = 'write each quote within the cell twice (""), and put the whole cell in quotes'
        if "end of data" in str(error):
            raise DataError("a quote in this row is never closed", hint, line) from None
        hint += ", with no space after the last"
        where = "" if reader.line_num == line else f" on line {reader.line_num}"
        problem = f"a quoted cell in this row is not closed properly: text follows the quote{where}"
        raise DataError(problem, hint, line) from None


def _trimmed(body: list[_Record], text: str) -> Iterator[list[str]]:
    """Spaces around a cell count only within quotes. `csv` does not say which cells had those, but their lines do."""
    lines, passed = _lines(text), 0
    for line, cells in body:
        if (trimmed := [*map(str.strip, cells)]) != cells:
            last = line + sum(cell.count("\n") for cell in cells)
            written, passed, start = "".join(islice(lines, line - 1 - passed, last - passed)), last, 0
            for index, cell in enumerate(cells):
                while written.startswith(" ", start):
                    start += 1
                if written.startswith('"', start):
                    trimmed[index] = cell
                    start += cell.count('"') + 2
                start += len(cell) + 1
        yield trimmed


def _spaced(records: list[_Record], separator: str) -> bool:
    """Whether the header and every row are typed as `a, b, c`, so that the space belongs to the separator."""
    # A cell that needs quotes has no space before it in a file that a spreadsheet can open.
    agrees = re.compile(rf'\A(?: |\Z)|["\n{re.escape(separator)}]').search
    return all(name.startswith(" ") for name in records[0].cells[1:]) and all(
        len(cells) > 1 and agrees(cells[1]) for _, cells in records
    )


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _separator(opening: str, usual: str) -> str:
    """The separator that splits the header, and as many rows as possible to the same width."""

    def merit(separator: str) -> tuple[bool, bool, int, bool]:
        records: list[_Record] = []
        try:
            for record in islice(_records(opening, separator), _OPENING_ROWS):
                records.append(record)
        except DataError:
            pass  # The wrong separator, or a fault that reading the whole file will report.
        if not records:
            return False, False, 0, separator == usual
        header, *body = records[_header_position(records) :]
        if len(header.cells) == 1:
            return False, False, 0, separator == usual
        agreeing = sum(len(cells) == len(header.cells) for _, cells in body)
        return True, agreeing > 0 and _could_be_header(header), agreeing, separator == usual

    return max(_SEPARATORS, key=merit)


def _could_be_header(record: _Record) -> bool:
    return all(re.fullmatch(_COLUMN_NAME, cell) for cell in record.cells if cell.strip())


def _header_position(records: list[_Record]) -> int:
    """Past any title: rows of one cell, above a row of column names that the rows below agree with."""
    position = next((index for index, record in enumerate(records) if _filled(record.cells) > 1), 0)
    if position == 0 or not _could_be_header(records[position]):
        return 0
    header, *body = records[position:]
    if not body or 2 * sum(len(cells) == len(header.cells) for _, cells in body) <= len(body):
        return 0
    # One bare word with rows right below is the header of a single column.
    first = records[0]
    if len(first.cells) == 1 and first.cells[0].strip().isidentifier() and records[1].line == first.line + 1:
        return 0
    return position


def _refuse_markup(records: list[_Record]) -> None:
    for line, cells in records:
        if cells[0].startswith(CONFLICT_MARKER) and "\n" not in cells[0]:
            raise merge_conflict(line)
    if len(records) > 1 and _filled(records[0].cells) > 1 and re.fullmatch(_RULE, "".join(records[1].cells)[:10_000]):
        problem = "this line of dashes belongs to a table that is laid out for reading, as in Markdown"
        raise DataError(problem, "save the table as CSV", records[1].line)


def _is_total(body: list[_Record]) -> bool:
    """Whether the last row is labelled as a total, and one of its cells is the sum of its column."""
    *above, last = (cells for _, cells in body)
    if not re.fullmatch(_TOTAL, next(filter(str.strip, last))):
        return False
    totals = ((index, total) for index, cell in enumerate(last) if (total := _amount(cell)))
    return any(math.isclose(total, sum(_amount("".join(row[at : at + 1])) for row in above)) for at, total in totals)


def _amount(cell: str) -> float:
    try:
        return float(numerals.last(cell) or 0)
    except (Lack, OverflowError):
        return 0


def _name(cell: str) -> str:
    return cell.strip().strip("\ufeff\u200b").strip()


def _repeats(record: _Record, names: list[str]) -> bool:
    return [_name(cell) for cell in record.cells[: len(names)]] == names


def _column_names(header: _Record) -> list[str]:
    names = [_name(cell) for cell in header.cells]
    if not any(names) or "\0" in "".join(names):
        raise DataError("the names in this header are not readable text", SAVE_AS_UTF8, header.line)
    while not names[-1]:
        names.pop()
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise DataError(f"two columns are named `{name}`", "rename or remove one", header.line)
        seen.add(name)
    return names


def _drop_unnamed(names: list[str], rows: list[dict[str, str]], header: _Record, body: list[_Record]) -> None:
    """An unnamed column must be empty, except the first, where pandas and R write row numbers."""
    unnamed = [index for index, name in enumerate(names) if index and not name]
    for line, cells in body:
        for index in unnamed:
            if cells[index].strip():
                problem = f"column {index + 1} has no name, but has a value on line {line}"
                raise DataError(problem, "name the column; if this line is a title, delete it", header.line)
    for row in rows:
        del row[""]


def _ragged(header: _Record, width: int, record: _Record, separator: str, first: bool) -> DataError:
    count = len(record.cells)
    shown = "a tab" if separator == "\t" else f"`{separator}`"
    hint = f"put quotes around any cell that holds {shown if count > width else 'a line break'}"
    if record.cells[0].startswith("```"):
        hint = "remove the Markdown fence around the table"
    elif count < width:
        hint = f"give it a cell for each column, even an empty one, and {hint}"
    if first:
        hint += f"; if line {header.line} is a title, delete it"
    problem = f"this row has {count} cell{'s' * (count != 1)}, but the header on line {header.line} names {width}"
    return DataError(problem, hint, record.line)
