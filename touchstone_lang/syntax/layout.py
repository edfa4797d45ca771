"""Lays text out within a width: a group stays on one line if it fits, else each of its breaks begins a new one."""

from dataclasses import dataclass, field
from itertools import groupby

WIDTH = 120
INDENT = "  "


@dataclass(frozen=True, slots=True)
class Break:
    flat: str | None  # its text on one line; with None the break is always taken


@dataclass(frozen=True, slots=True)
class WhenBroken:
    text: str


@dataclass(frozen=True, slots=True)
class Note:
    """A comment at the end of the current line. It takes up no width."""

    text: str


@dataclass(slots=True)
class Indented:
    parts: "Layout"


@dataclass(slots=True)
class Grouped:
    parts: "Layout"
    broken: bool = field(init=False)

    def __post_init__(self) -> None:
        self.broken = _has_newline(self.parts)


type Layout = str | Break | WhenBroken | Note | Indented | Grouped | list[Layout]
type _Work = list[tuple[Layout, int, bool]]  # with its depth, and whether its group is broken

SOFT, SPACE, NEWLINE = Break(""), Break(" "), Break(None)


def _has_newline(layout: Layout) -> bool:
    match layout:
        case str():
            return False
        case list():
            return any(map(_has_newline, layout))
        case Grouped():
            return layout.broken
        case Indented():
            return _has_newline(layout.parts)
    return layout is NEWLINE


def render(layout: Layout, width: int = WIDTH) -> str:
    lines: list[tuple[str, str]] = []
    line: list[str] = []
    note, column = "", 0
    work: _Work = [(layout, 0, True)]
    while work:
        part, depth, broken = work.pop()
        text = ""
        match part:
            case str():
                text = part
            case list():
                work.extend((inner, depth, broken) for inner in reversed(part))
            case Grouped():
                breaks = part.broken or (broken and not _fits(part.parts, work, width - column))
                work.append((part.parts, depth, breaks))
            case Indented():
                work.append((part.parts, depth + 1, broken))
            case Break() if broken:
                code = "".join(line)
                lines.append((code if code.strip(" ") else "", note))
                line, note, column, text = [], "", 0, INDENT * depth
            case Break():
                text = part.flat or ""
            case WhenBroken():
                text = part.text if broken else ""
            case Note():
                note = part.text
        line.append(text)
        column += len(text)
    lines.append(("".join(line), note))
    return "\n".join(_align_notes(lines, width))


def _fits(layout: Layout, following: _Work, room: int) -> bool:
    """Whether `layout` on one line, and what follows it up to the next possible break, take at most `room`."""
    work = [(layout, False)]
    unread = len(following)
    while room >= 0 and (work or unread):
        if not work:
            unread -= 1
            work.append((following[unread][0], following[unread][2]))
        part, broken = work.pop()
        match part:
            case str():
                room -= len(part)
            case list():
                work.extend((inner, broken) for inner in reversed(part))
            case Grouped() | Indented():
                work.append((part.parts, broken))
            case Break() if broken:
                return True
            case Break():
                room -= len(part.flat or "")
            case WhenBroken() if broken:
                room -= len(part.text)
    return room >= 0


def _align_notes(lines: list[tuple[str, str]], width: int) -> list[str]:
    """The comments of consecutive lines share a column, unless that would push one past the width."""
    aligned: list[str] = []
    for noted, group in groupby(lines, key=lambda line: bool(line[1])):
        run = list(group)
        column = max(len(code) for code, _ in run)
        if column + 2 + max(len(note) for _, note in run) > width:
            column = 0
        aligned.extend(f"{code.ljust(column)}  {note}" if noted else code for code, note in run)
    return aligned
