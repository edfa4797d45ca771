"""A checked expression: the evaluator's tree, with a type and what it depends on."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.grading.values import Value
from touchstone_lang.semantics.types import ANY, Type
from touchstone_lang.semantics.work_limits import counted, measured, searched, stepped
from touchstone_lang.syntax.source import Span
from touchstone_lang.syntax.tree import Expression

# What a term can read, besides the parts of a trial and host services, which are plain words such as "output".
BROKEN = "!broken"  # it holds a mistake that has been reported
PARAMETER = "!parameter"  # it reads a parameter of a grader that is being checked without a call
TODO = "!todo"
ROW = "@row"  # the row of a generated case; other loop variables also start with @
COLUMN = "."  # starts each path read from that row, with \0 between its keys
NEEDS = "+"  # starts a requirement that the case inherits, such as "+package:sympy" or "+judge:helpful"

NOTHING: frozenset[str] = frozenset()
_MAKING = ("+", "join", "slice")
_PICKING = ("get", "first", "last", "len")  # these take one step, and make nothing


@dataclass(slots=True)
class Term:
    form: str
    data: Any
    children: tuple["Term", ...]
    type: Type
    reads: frozenset[str]
    span: Span
    label: Expression | None = None  # its source, when its value helps to explain a failed line
    path: str | None = None  # the COLUMN entry of `reads`, when it is the row or a part of it
    size: int = 1

    @property
    def trial_reads(self) -> tuple[str, ...]:
        return _of_trial(self.reads)

    @property
    def is_constant(self) -> bool:
        return not self.reads

    @property
    def is_broken(self) -> bool:
        return BROKEN in self.reads

    def needs(self, what: str) -> tuple[str, ...]:
        return _needed(self.reads, what)

    def labelled(self, label: Expression | None, span: Span) -> "Term":
        return Term(self.form, self.data, self.children, self.type, self.reads, span, label, self.path, self.size)


@lru_cache(maxsize=1024)
def _of_trial(reads: frozenset[str]) -> tuple[str, ...]:
    return tuple(sorted([read for read in reads if read[0].isalpha()]))


@lru_cache(maxsize=1024)
def _needed(reads: frozenset[str], what: str) -> tuple[str, ...]:
    prefix = f"{NEEDS}{what}:"
    return tuple(sorted([read.removeprefix(prefix) for read in reads if read.startswith(prefix)]))


def term(form: str, data: Any, children: tuple[Term, ...], type_: Type, span: Span, *reads: str) -> Term:
    all_reads, size = frozenset(reads) if reads else NOTHING, 1
    for child in children:
        size += child.size
        if not child.reads <= all_reads:
            all_reads = all_reads | child.reads if all_reads else child.reads
    return Term(form, data, children, type_, all_reads, span, None, None, size)


def constant(value: Value, type_: Type, span: Span) -> Term:
    return Term("const", value, (), type_, NOTHING, span)


def broken(span: Span) -> Term:
    return term("const", None, (), ANY, span, BROKEN)


def shared(inner: Term, key: int) -> Term:
    """`inner`, computed at most once for each case or trial, unless it changes within a loop."""
    if not inner.children or any(read[0] == "@" and read != ROW for read in inner.reads):
        return inner
    return replace(inner, form="once", data=key, children=(inner,), label=None, size=inner.size + 1)


def compile_time_tree(source: Term, is_kept: bool = True) -> Tree:
    """The tree to evaluate while compiling. Its faults know where they arose, and its work is counted.

    What is made only to give a bool or a number, as in `len(words(text))`, is not kept and so costs nothing.
    """
    form, data = source.form, source.data
    if form == "const":
        return [form, data]
    keeps = form == "for" or (is_kept and source.type.kind not in ("bool", "number"))
    tree = [form, data, *[compile_time_tree(child, keeps) for child in source.children]]
    if form == "for":
        tree[2] = ["native", stepped, tree[2]]
    works = form == "call" and data[0] not in _PICKING
    if works or (form == "operator" and data in ("in", "not in")):
        for place, child in enumerate(source.children, 2):
            if child.type.kind in ("list", "any"):
                tree[place] = ["native", searched, tree[place]]
    makes = works or form in ("for", "list", "map") or (form == "operator" and data in _MAKING)
    if makes and keeps and is_kept:
        tree = ["native", measured if form == "for" else counted, tree]
    can_fail = form in ("call", "ensure", "native", "todo", "for") or (form == "operator" and data not in ("==", "!="))
    return ["at", source.span, tree] if can_fail else tree
