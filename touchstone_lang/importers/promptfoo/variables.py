"""A test's variables as names in a spec, and the Nunjucks templates that read them as Jinja."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, meta, nodes

from touchstone_lang.grading.values import kind_of
from touchstone_lang.importers.promptfoo.expressions import Expression, as_text, constant
from touchstone_lang.importers.promptfoo.gaps import Untranslatable, excerpt
from touchstone_lang.semantics.templates import is_template
from touchstone_lang.syntax.writing import identifier, literal

PLAIN_NAME = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TAG = re.compile(r"(\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\})|\{#.*?#\}|(\{\{.*?\}\}|\{%.*?%\})", re.DOTALL)
_WORD = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|([.|]\s*)?([^\W\d]\w*|[=!]==)""")
# With a tag left open on some line, promptfoo sends the whole text as it is.
_OPEN_TAG = re.compile(r"\{%[^%]*\Z|\{\{[^}]*\Z|\{#[^#]*\Z")
_RENAMED = {"dump": "tojson", "elseif": "elif", "===": "==", "!==": "!=", "null": "none"}
# The filters that mean the same in both.
_FILTERS = {"tojson", "upper", "lower", "trim", "length", "join", "first", "last", "replace", "default", "capitalize"}
_FILTERS |= {"safe", "string", "int", "abs", "sort", "list"}
_JINJA = Environment()


class Variables:
    """`used` gathers the variables that were read, so that only those are declared."""

    def __init__(self, values: Mapping[str, Any], names: "Names") -> None:
        self.values, self.names = values, names
        self.used: dict[str, None] = {}

    def read(self, variable: str) -> Expression:
        self.used[variable] = None
        value = self.values.get(variable)
        if isinstance(value, Expression):
            return Expression(self.names.of(variable), value.kind)
        return Expression(self.names.of(variable), "string" if value is None else kind_of(value))

    def text(self, template: str) -> Expression:
        """Source that renders as `template` does."""
        if not (is_template(template) or "{#" in template) or _OPEN_TAG.search(template):
            return constant(template)
        read, optional = _analysed(template)
        for variable in read:
            if variable in ("env", "_conversation") and variable not in self.values:
                raise Untranslatable(f"a template reads `{variable}`; use a `param` or `messages`")
            if optional and variable not in self.values:
                raise Untranslatable(f"a template asks whether `{variable}` is defined; give every test a value")
        if alone := PLAIN_NAME.fullmatch(template):
            return as_text(self.read(alone[1]))
        names = {variable: self.read(variable).source for variable in read}
        return Expression(_template_source(template, tuple(names.items())), "string")

    def filled(self, template: str) -> str:
        """`template` with the values written in, for text that has to be parsed."""

        def value(found: re.Match[str]) -> str:
            given = self.values.get(found[1])
            if given is None or isinstance(given, Expression | Untranslatable | dict | list):
                raise Untranslatable(f"`{found[1]}` has no plain value to write into {excerpt(template)}")
            return javascript_text(given)

        if is_template(PLAIN_NAME.sub("", template)):
            raise Untranslatable(f"{excerpt(template)} is built by a template")
        return PLAIN_NAME.sub(value, template)


class Names:
    """Gives out names that hide no built-in and no other name of the spec."""

    def __init__(self, reserved: set[str]) -> None:
        self.taken = reserved
        self.counts: Counter[str] = Counter()
        self.variables: dict[str, str] = {}
        self.items: dict[str, str] = {}
        self.secrets: dict[str, str] = {}

    def new(self, wish: str) -> str:
        stem = identifier(wish)
        self.counts[stem] += 1
        name = identifier(stem if self.counts[stem] == 1 else f"{stem[:50]}_{self.counts[stem]}", self.taken)
        self.taken.add(name)
        return name

    def of(self, variable: str) -> str:
        if variable not in self.variables:
            self.variables[variable] = self.new(f"{variable}_var" if variable in self.taken else variable)
        return self.variables[variable]

    def of_secret(self, secret: str, wish: str) -> str:
        """The environment variable that is to hold a key."""
        if secret not in self.secrets:
            self.secrets[secret] = identifier(wish, self.secrets.values())
        return self.secrets[secret]

    def of_item(self, name: str) -> str:
        """The name for a script's loop variable."""
        if name not in self.items:
            self.items[name] = self.new(name)
        return self.items[name]


def javascript_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _jinja(template: str, names: Mapping[str, str]) -> str:
    def word(found: re.Match[str]) -> str:
        quoted, before, name = found.groups("")
        if quoted or before.startswith(".") or (name == "dump" and not before):
            return found[0]
        return before + _RENAMED.get(name, name if before else names.get(name, name))

    def tag(found: re.Match[str]) -> str:
        raw, code = found.groups("")
        code = re.sub(r"(?<=\w)\.length\b", " | length", _WORD.sub(word, code))
        return raw or re.sub(r"^\{\{\s*([\w.]+)\s*\}\}$", r"{{ \1 }}", code)

    return _TAG.sub(tag, template)


@lru_cache(maxsize=1024)
def _analysed(template: str) -> tuple[list[str], bool]:
    """The variables that a template reads, and whether it tells a missing one from an empty one."""
    try:
        parsed = _JINJA.parse(_jinja(template, {}))
        filters = {node.name for node in parsed.find_all(nodes.Filter)}
        if unknown := filters - _FILTERS:
            raise Untranslatable(f"the template filter `{min(unknown)}` has no exact equivalent")
        read = sorted(meta.find_undeclared_variables(parsed), key=lambda name: (template.find(name), name))
    except TemplateSyntaxError as error:
        raise Untranslatable(f"line {error.lineno} of a template is not valid in Jinja: {error.message}") from None
    except RecursionError:
        raise Untranslatable("a template is nested too deeply") from None
    return read, "default" in filters or any("defined" in node.name for node in parsed.find_all(nodes.Test))


@lru_cache(maxsize=1024)
def _template_source(template: str, names: tuple[tuple[str, str], ...]) -> str:
    # `literal` would disarm the tags, so their opening braces are hidden from it behind a character not in use.
    text = _jinja(template, dict(names))
    mask = next(character for character in map(chr, range(0x4E00, 0x9FFF)) if character not in text)
    written = literal(re.sub(r"\{(?=[{%])", mask, text))
    if written.startswith("r"):
        written = written[1:].replace("\\", "\\\\")
    return written.replace(mask, "{")
