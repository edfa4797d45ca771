"""The checks that a reviewer can ask for, as source and in plain words."""

import re
from typing import Literal, NamedTuple

from touchstone_lang.errors import UserError
from touchstone_lang.plan.base import Frozen
from touchstone_lang.review import alternatives
from touchstone_lang.review.meanings import singular
from touchstone_lang.semantics.signatures import COMPILE_TIME
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.inline import inline
from touchstone_lang.syntax.literals import TEMPLATE_MARK
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.source import Source
from touchstone_lang.syntax.writing import literal

CheckKind = Literal[
    "mentions",
    "avoids",
    "most_words",
    "least_words",
    "most_characters",
    "most_sentences",
    "starts",
    "never_starts",
    "ends",
    "never_ends",
    "calls",
    "never_calls",
    "json",
    "expression",
]


class Form(NamedTuple):
    title: str  # it follows "The answer must"
    takes: Literal["text", "number", "nothing"]
    source: str
    words: str


FORMS: dict[CheckKind, Form] = {
    "mentions": Form("mention", "text", "contains_word(output, {})", "mentions “{}”"),
    "avoids": Form("not mention", "text", "not contains_word(output, {})", "does not mention “{}”"),
    "most_words": Form("have at most … words", "number", "len(words(output)) <= {}", "has at most {} words"),
    "least_words": Form("have at least … words", "number", "len(words(output)) >= {}", "has at least {} words"),
    "most_characters": Form("have at most … characters", "number", "len(output) <= {}", "has at most {} characters"),
    "most_sentences": Form(
        "have at most … sentences", "number", "len(sentences(output)) <= {}", "has at most {} sentences"
    ),
    "starts": Form("start with", "text", "starts_with(trim(output), {}, ignore_case: true)", "starts with “{}”"),
    "never_starts": Form(
        "not start with", "text", "not starts_with(trim(output), {}, ignore_case: true)", "does not start with “{}”"
    ),
    "ends": Form("end with", "text", "ends_with(trim(output), {}, ignore_case: true)", "ends with “{}”"),
    "never_ends": Form(
        "not end with", "text", "not ends_with(trim(output), {}, ignore_case: true)", "does not end with “{}”"
    ),
    "calls": Form("use the tool", "text", "trace.called({})", "uses the tool {}"),
    "never_calls": Form("not use the tool", "text", "not trace.called({})", "does not use the tool {}"),
    "json": Form("be valid JSON", "nothing", "is_json(output)", "is valid JSON"),
    "expression": Form("satisfy the expression", "text", "{}", "satisfies {}"),
}
_LONGEST = 500
# A draft is graded before anyone says yes, so it must not be able to read a file or run a program.
_REACHING = frozenset({"python", "workspace"})


class Check(Frozen):
    kind: CheckKind
    value: str = ""
    also: tuple["Check", ...] = ()  # the further clauses of one sentence, which must all hold

    @property
    def words(self) -> str:
        terms, joiner = self._terms()
        words, joiner = FORMS[self.kind].words, "or" if self._forbids else joiner
        own = singular(words.format((f"” {joiner} “" if "“" in words else f" {joiner} ").join(terms)))
        return ", and ".join([own, *(each.words for each in self.also)])

    @property
    def reading(self) -> str:
        """How an "or" or an "and" was taken, if there was one."""
        terms, joiner = self._terms()
        if len(terms) == 1:
            return ""
        rule = "none is allowed" if self._forbids else "any one will do" if joiner == "or" else "each is needed"
        return f"I read that as {len(terms)} separate terms, and {rule}. Put a phrase in quotes to keep it whole."

    def source(self) -> str:
        terms, joiner = self._terms()
        own = f" {joiner} ".join(map(self._test, terms))
        parts = [own, *(each.source() for each in self.also)]
        return " and ".join(f"({each})" if self.also and " or " in each else each for each in parts)

    @property
    def _forbids(self) -> bool:
        return FORMS[self.kind].source.startswith("not ")

    def _terms(self) -> tuple[list[str], str]:
        """What is looked for, and the operator that joins the tests."""
        value = self._value()
        if FORMS[self.kind].takes != "text" or self.kind == "expression":
            return [value], "and"
        terms, joiners = alternatives.split(value)
        if joiners and self.kind in ("calls", "never_calls"):
            terms = [each.replace(" ", "_") for each in terms]
        if self._forbids:
            return terms, "and"
        if len(joiners) > 1:
            raise UserError("I cannot tell how “and” and “or” group there", "put a phrase in quotes, or add two checks")
        # An answer has only one start and one end.
        return terms, "and" if joiners == {"and"} and self.kind not in ("starts", "ends") else "or"

    def _test(self, value: str) -> str:
        form = FORMS[self.kind]
        if self.kind == "expression":
            return _expression(value)
        if self.kind in ("mentions", "avoids") and not (value[0].isalnum() and value[-1].isalnum()):
            return f"{'not ' * (self.kind == 'avoids')}contains(output, {literal(value)}, ignore_case: true)"
        return form.source.format(literal(value) if form.takes == "text" else int(value or 0))

    def _value(self) -> str:
        form = FORMS[self.kind]
        value = self.value.strip() if self.kind == "expression" else " ".join(self.value.split())
        if form.takes == "nothing":
            return ""
        if not value:
            raise UserError(f"I need to know what it must {form.title.partition(' …')[0]}")
        if len(value) > _LONGEST:
            raise UserError(f"a check can hold up to {_LONGEST} characters")
        if form.takes == "number" and not re.fullmatch(r"[0-9]{1,9}", value):
            raise UserError(f"“{value}” is not a whole number")
        return value


def _expression(text: str) -> str:
    file, mistakes = parse(Source("check", f"require {text}"))
    match file.statements:
        case [tree.Line(weight=None, label=None, condition=None, test=test)] if not mistakes:
            pending: list[tree.Node] = [test]
        case _:
            raise UserError("I cannot read that as one expression", mistakes[0].message if mistakes else "")
    for node in pending:
        called = node.function.text if isinstance(node, tree.Call) and isinstance(node.function, tree.Name) else ""
        named = node.text if isinstance(node, tree.Name) else ""
        templated = isinstance(node, tree.String) and not node.raw and TEMPLATE_MARK.search(node.value)
        if called in COMPILE_TIME or named in _REACHING or templated:
            message = "a check written here cannot read files, run programs or hold a template"
            raise UserError(message, "add that one in an editor")
        pending += tree.children(node)
    return inline(test)
