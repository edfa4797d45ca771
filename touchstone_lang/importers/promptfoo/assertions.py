"""Each type of assertion, as a check on the answer."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from touchstone_lang.importers.promptfoo import documents, python
from touchstone_lang.importers.promptfoo import expressions as build
from touchstone_lang.importers.promptfoo.documents import Entries, followed, is_reference
from touchstone_lang.importers.promptfoo.expressions import Check, Expression, binary, call, constant, negated
from touchstone_lang.importers.promptfoo.gaps import Untranslatable, excerpt
from touchstone_lang.importers.promptfoo.javascript import statements as javascript
from touchstone_lang.importers.promptfoo.library import Library
from touchstone_lang.importers.promptfoo.sheets import comma_separated
from touchstone_lang.importers.promptfoo.variables import Variables, javascript_text
from touchstone_lang.spelling import closest

_KEYS = ("type", "value", "threshold", "weight", "metric", "provider", "transform", "description", "config", "name")
_OWN_KEYS = {"equals": ["normalizeUnicode"], "contains": ["normalizeUnicode"], "meteor": ["alpha", "beta", "gamma"]}


@dataclass
class Assertion:
    kind: str  # without `not-`
    inverse: bool
    entry: Entries
    output: Expression  # after any transforms
    options: Entries
    variables: Variables
    library: Library

    @property
    def value(self) -> Any:
        value = self.entry.get("value")
        if is_reference(value):
            return followed(value, self.library.folder)
        return value

    @property
    def text(self) -> Expression:
        return self.output if self.output.kind == "string" else call("promptfoo.text", "string", self.output)

    def expected(self, value: Any = None) -> Expression:
        value = self.value if value is None else value
        if isinstance(value, Expression):
            return value
        if value is None or isinstance(value, list | dict):
            raise Untranslatable(f"`{self.kind}` needs text as its `value`")
        if is_reference(value):
            return constant(javascript_text(followed(value, self.library.folder)))
        if is_reference(self.entry.get("value")):
            return constant(javascript_text(value))  # a file's text is no template
        return self.variables.text(javascript_text(value))

    def filled(self) -> str:
        if not isinstance(self.value, str | int | float):
            raise Untranslatable(f"`{self.kind}` needs text as its `value`")
        return self.variables.filled(javascript_text(self.value))

    def threshold(self, default: float | None = None) -> float:
        found = self.entry.number("threshold")
        if found is None and default is None:
            raise Untranslatable(f"`{self.kind}` has no `threshold`")
        return float(default or 0) if found is None else found

    def normal(self, text: Expression) -> Expression:
        form = self.entry.get("normalizeUnicode")
        return call("unicode_form", "string", text, *([] if form is True else [form])) if form else text

    def needs_one_call(self) -> None:
        if self.library.models.tools:
            raise Untranslatable(f"`{self.kind}` would also take in the reply that follows a tool's result here")

    def note(self, message: str) -> None:
        self.library.remarks.note(self.entry.place, message)


type Translate = Callable[[Assertion], Check | Expression]
TYPES: dict[str, Translate] = {}


def translates(*kinds: str) -> Callable[[Translate], Translate]:
    def register(function: Translate) -> Translate:
        TYPES.update(dict.fromkeys(kinds, function))
        return function

    return register


def check(entry: Entries, options: Entries, variables: Variables, library: Library) -> Check:
    written = entry.get("type")
    if not isinstance(written, str):
        raise Untranslatable("this assertion has no `type`")
    kind, inverse = written.removeprefix("not-"), written.startswith("not-")
    if kind not in TYPES:
        near = closest(unicodedata.normalize("NFKC", kind), TYPES)
        raise Untranslatable(f"{excerpt(written)} has no equivalent" + (f"; did you mean `{near}`?" if near else ""))
    for key in entry.keys() - _KEYS - set(_OWN_KEYS.get(kind, ())):
        raise Untranslatable(f"an assertion's {excerpt(key)} has no equivalent")
    output = library.models.answer
    for code in (options.get("transform") or options.get("postprocess"), entry.get("transform")):
        if code is not None:
            if is_reference(code):
                raise Untranslatable(f"the transform {excerpt(code)} is a script, and scripts are not run")
            output = javascript.transformed(str(code), output, variables)
    found = TYPES[kind](Assertion(kind, inverse, entry, output, options, variables, library))
    return found if isinstance(found, Check) else Check(negated(found) if inverse else found)


def graded(assertion: Assertion, score: Expression, threshold: float) -> Check:
    if assertion.inverse:
        return Check(binary(score, "<", threshold), binary(1, "-", score))
    return Check(binary(score, ">=", threshold), score)


@translates("javascript", "python")
def _script(assertion: Assertion) -> Check:
    translate = javascript.check if assertion.kind == "javascript" else python.check
    threshold = assertion.entry.number("threshold")
    found = translate(assertion.filled(), assertion.output, assertion.variables, threshold, assertion.inverse)
    for message in found.notes:
        assertion.note(message)
    return found


@translates("equals")
def _equals(assertion: Assertion) -> Check:
    text, value = assertion.text, assertion.value
    if isinstance(value, list | dict):
        if isinstance(value, list) and "{{" in str(value):
            raise Untranslatable("a list of templates cannot be compared as JSON")
        same = binary(build.parsed_json(text), "==", value)
        return Check(negated(binary(build.is_json(text), "and", same)) if assertion.inverse else same)
    return Check(
        binary(assertion.normal(text), "!=" if assertion.inverse else "==", assertion.normal(assertion.expected()))
    )


def _holds(assertion: Assertion, part: Expression) -> Expression:
    if part.constant and not part.source.strip('" '):
        if part.source == '""':
            raise Untranslatable("the text to look for is empty")
        return call("matches", "bool", assertion.text, part)
    if assertion.kind[0] != "i":
        return call("contains", "bool", assertion.normal(assertion.text), assertion.normal(part))
    # `ignore_case` would take ß for ss.
    is_lower = part.constant and part.source == part.source.lower()
    return call(
        "contains", "bool", call("lower", "string", assertion.text), part if is_lower else call("lower", "string", part)
    )


@translates("contains", "icontains")
def _contains(assertion: Assertion) -> Expression:
    return _holds(assertion, assertion.expected())


@translates("contains-any", "contains-all", "icontains-any", "icontains-all")
def _contains_several(assertion: Assertion) -> Expression:
    if isinstance(assertion.value, list):
        parts = [assertion.expected(each) for each in assertion.value if each is not None]
    else:
        parts = [constant(each) for each in comma_separated(assertion.filled())]
    if not parts:
        raise Untranslatable("the list of texts to look for is empty")
    each = build.for_each(_holds(assertion, Expression("item", "string")), "item", build.listed(parts))
    return call(assertion.kind[-3:], "bool", each)


@translates("starts-with")
def _starts_with(assertion: Assertion) -> Expression:
    return call("starts_with", "bool", assertion.text, assertion.expected())


@translates("regex")
def _regex(assertion: Assertion) -> Expression:
    return build.matches(assertion.text, assertion.filled())


def _schema(assertion: Assertion) -> Expression | None:
    value, place = assertion.value, assertion.entry.at("value")
    schema = documents.parse(assertion.filled(), place) if isinstance(value, str) else value
    return assertion.library.value("schema", schema, place) if schema else None


@translates("is-json")
def _is_json(assertion: Assertion) -> Expression:
    text, schema = assertion.text, _schema(assertion)
    if not schema:
        return build.is_json(text)
    if assertion.inverse:
        return binary(build.is_json(text), "and", call("conforms", "bool", build.parsed_json(text), schema))
    return binary(call("schema_errors", "list", build.parsed_json(text), schema), "==", [])


@translates("contains-json")
def _contains_json(assertion: Assertion) -> Expression:
    maps = call("promptfoo.json_maps", "list", assertion.text)
    if schema := _schema(assertion):
        return call("any", "bool", build.for_each(call("conforms", "bool", Expression("item"), schema), "item", maps))
    return binary(maps, "!=", [])


@translates("is-xml", "contains-xml")
def _xml(assertion: Assertion) -> Expression:
    value = assertion.value
    if isinstance(value, dict) and value and not isinstance(value := value.get("requiredElements"), list):
        raise Untranslatable(f"the `value` of `{assertion.kind}` is text, a list, or a map with `requiredElements`")
    if isinstance(value, list):
        paths = [assertion.expected(each) for each in value]
    else:
        paths = [constant(each.strip()) for each in assertion.filled().split(",")] if value else []
    if any("@_" in each.source or "#" in each.source for each in paths):
        raise Untranslatable(f"`{assertion.kind}` can require only elements here, not attributes or text")
    name = f"promptfoo.{assertion.kind.replace('-', '_')}"
    return call(name, "bool", assertion.text, *([build.listed(paths)] if paths else []))


@translates("is-html", "contains-html")
def _html(assertion: Assertion) -> Expression:
    return call(f"promptfoo.{assertion.kind.replace('-', '_')}", "bool", assertion.text)


@translates("rouge-n", "bleu", "gleu")
def _overlap(assertion: Assertion) -> Check:
    kind, value = assertion.kind, assertion.value
    several = isinstance(value, list) and kind != "rouge-n"
    reference = build.listed([*map(assertion.expected, value)]) if several else assertion.expected()
    score = call(f"promptfoo.{kind.replace('-', '_')}", "number", assertion.text, reference)
    return graded(assertion, score, assertion.threshold(0.75 if kind == "rouge-n" else 0.5))


@translates("word-count")
def _word_count(assertion: Assertion) -> Expression:
    count, value = call("promptfoo.word_count", "number", assertion.text), assertion.value
    if not isinstance(value, dict):
        if not re.fullmatch("[0-9]{1,15}", text := assertion.filled().strip()):
            raise Untranslatable("`word-count` needs a number, or `min` and `max`")
        return binary(count, "==", int(text))
    bounds = assertion.entry.map("value")
    return build.bounded(count, bounds.number("min"), bounds.number("max"))


@translates("levenshtein")
def _levenshtein(assertion: Assertion) -> Expression:
    limit = assertion.threshold(5)
    distance = call("promptfoo.edit_distance", "number", assertion.text, assertion.expected())
    return binary(distance, "<=", int(limit) if limit == int(limit) else limit)


@translates("cost", "latency")
def _limit(assertion: Assertion) -> Expression:
    assertion.needs_one_call()
    amount = format(Decimal(str(assertion.threshold())).normalize(), "f")
    limit = f"${amount}" if assertion.kind == "cost" else f"{amount}ms"
    return binary(Expression(assertion.kind), "<=", Expression(limit))
