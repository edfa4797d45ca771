"""YAML and JSON as promptfoo reads them, with the place of every entry, and the files that they name."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

from touchstone_lang.data.load import read_text
from touchstone_lang.grading.flow_yaml import plain_scalar
from touchstone_lang.grading.javascript.conversion import joined
from touchstone_lang.importers.promptfoo.gaps import Place, Untranslatable, excerpt

FILE = "file://"
STRUCTURED = (".yaml", ".yml", ".json")
_SCRIPT = re.compile(r"\.([cm]?[jt]s|py|rb|go|sh)(:[\w.:]+)?$")
_MAX_REPEATED = 200_000  # what aliases and `$ref` may add, counting 1 for a value and 1 for every 20 characters
_MAX_DEPTH = 60
_PASTED = (
    (r"\A\s*```", "remove the Markdown fence around it"),
    (r"^ *\t", "indent with spaces, not tabs"),
    (r"^[ \w-]*:?\xa0", "a no-break space, as in text copied from a web page, stands where a space must; retype it"),
)


class Entries(dict[str, Any]):
    def __init__(self, place: Place, values: dict[str, Any] | None = None) -> None:
        super().__init__(values or {})
        self.place = place
        self.places: dict[str, Place] = {}

    def at(self, key: str) -> Place:
        return self.places.get(key, self.place)

    def over(self, other: "Entries") -> "Entries":
        merged = Entries(self.place, {**other, **self})
        merged.places = {key: (self if key in self else other).at(key) for key in merged}
        return merged

    def map(self, key: str) -> "Entries":
        return entries(self.get(key), self.at(key), f"`{key}`")

    def each(self, key: str) -> Iterator[tuple[Any, Place]]:
        """The items under `key`. One value stands for a list of one."""
        return items(self.get(key), self.at(key))

    def number(self, key: str) -> float | None:
        value = self.get(key)
        if value is not None and (isinstance(value, bool) or not isinstance(value, int | float)):
            raise self.at(key).mistake(f"`{key}` is not a number", "write it without quotes or a unit")
        return value


class Items(list[Any]):
    places: list[Place]


def entries(value: object, place: Place, what: str) -> Entries:
    if isinstance(value, Entries):
        return value
    if value is None or isinstance(value, dict):
        return Entries(place, value)
    raise place.mistake(f"{what} is not a map", "write it as `key: value` lines")


def items(value: object, place: Place) -> Iterator[tuple[Any, Place]]:
    if isinstance(value, Items):
        yield from zip(value, value.places, strict=True)
    elif isinstance(value, list):
        yield from ((item, place) for item in value)
    elif value is not None:
        yield value, place


def read(path: Path, references: bool = False) -> Any:
    text = read_text(path)
    # JSON is YAML, but for its tabs, which are never inside a string.
    return parse(text.replace("\t", " ") if path.suffix.lower() == ".json" else text, Place(path, 1), references)


def parse(text: str, start: Place, references: bool = False) -> Any:
    try:
        root = yaml.compose(text, _Composer)
    except yaml.MarkedYAMLError as error:
        line = start.line + (error.problem_mark.line if error.problem_mark else 0)
        hint = next((hint for pattern, hint in _PASTED if re.search(pattern, text, re.MULTILINE)), "")
        raise Place(start.path, line).mistake(f"this is not valid YAML or JSON: {error.problem}", hint) from None
    except yaml.YAMLError:
        raise start.mistake("this file holds a control character", "save it as UTF-8 text") from None
    except RecursionError:
        raise start.mistake(f"this file is nested more than {_MAX_DEPTH} levels deep") from None
    return _Builder(root, start, len(text), references).value(root, 0) if root else None


class _Composer(yaml.BaseLoader):
    def fetch_flow_collection_start(self, TokenClass: Any) -> None:
        if self.flow_level > _MAX_DEPTH:  # the scanner's time grows with the square of the depth
            raise RecursionError
        super().fetch_flow_collection_start(TokenClass)

    def scan_plain(self) -> Any:
        """Inside brackets PyYAML ends plain text at a question mark, and YAML 1.2 does not."""
        peek = self.peek
        vars(self)["peek"] = lambda index=0: peek(index).replace("?", "x")
        try:
            return super().scan_plain()
        finally:
            del vars(self)["peek"]


class _Builder:
    """YAML 1.2's core schema, in which `no` and `2024-01-01` are text. PyYAML's own constructors follow 1.1."""

    def __init__(self, root: yaml.Node, start: Place, size: int, references: bool) -> None:
        self.root, self.start, self.references = root, start, references
        self.allowance = _MAX_REPEATED + 2 * size

    def place(self, node: yaml.Node) -> Place:
        return Place(self.start.path, self.start.line + node.start_mark.line)

    def value(self, node: yaml.Node, depth: int) -> Any:
        self.allowance -= 1 + len(node.value) // 20
        if self.allowance < 0:
            raise self.place(node).mistake("aliases and `$ref` expand this file too far", "repeat less")
        if depth > _MAX_DEPTH:
            raise self.place(node).mistake(f"this value holds itself, or is nested over {_MAX_DEPTH} levels deep")
        if isinstance(node, yaml.ScalarNode):
            return joined(node.value) if node.style else plain_scalar(node.value)
        if isinstance(node, yaml.SequenceNode):
            listed = Items(self.value(item, depth + 1) for item in node.value)
            listed.places = [self.place(item) for item in node.value]
            return listed
        own = Entries(self.place(node))
        inherited: list[tuple[Any, Place]] = []
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.place(key).mistake("a key here is not text", 'put a template in quotes: "{{name}}"')
            if key.value.startswith("\xa0") or ":\xa0" in key.value:
                raise self.place(key).mistake("this line has a no-break space where a space must be", "retype it")
            if key.value in own:
                raise self.place(key).mistake(f"{excerpt(key.value)} is given twice", "remove one")
            if key.value == "<<":
                inherited += items(self.value(item, depth + 1), self.place(key))
            elif key.value == "$ref" and (target := self.target(item)):
                found = self.value(target, depth + 1)
                if not isinstance(found, Entries):
                    return found
                inherited.append((found, found.place))
            else:
                own[key.value], own.places[key.value] = self.value(item, depth + 1), self.place(key)
        for other, place in inherited:
            own = own.over(entries(other, place, "what `<<` merges"))
        return own

    def target(self, reference: yaml.Node) -> yaml.Node | None:
        """What a `$ref` names in this file. One that names nothing, as a JSON Schema's own does, is left as it is."""
        if not str(reference.value).startswith("#/") or not self.references:
            return None
        node: Any = self.root
        for step in unquote(reference.value[2:]).split("/"):
            if isinstance(node, yaml.MappingNode):
                name = step.replace("~1", "/").replace("~0", "~")
                node = next((item for key, item in node.value if key.value == name), None)
            elif isinstance(node, yaml.SequenceNode):
                node = next((item for number, item in enumerate(node.value) if str(number) == step), None)
            else:
                return None
        return node if isinstance(node, yaml.Node) else None


def is_reference(value: object) -> bool:
    return isinstance(value, str) and value.startswith(FILE)


def files(reference: str, folder: Path) -> list[Path]:
    """The files that a path, a pattern or a `file://` reference names."""
    name = reference.removeprefix(FILE)
    if remote := re.match(r"[\w+-]+://|package:|exec:", name):
        raise Untranslatable(f"a `{remote[0]}` source is not fetched or run; save what it gives as a file")
    if _SCRIPT.search(name):
        raise Untranslatable(f"{excerpt(name)} is a script, and scripts are not run")
    if "\0" in name or len(name) > 1000:
        raise Untranslatable(f"{excerpt(name)} is not a path")
    found = sorted(glob.glob(name, root_dir=folder, recursive=True)) or [name]  # noqa: PTH207  (may be absolute)
    paths = [folder / each for each in found if (folder / each).is_file()]
    if not paths:
        raise Untranslatable(f"there is no file {excerpt(name)}")
    return paths


def content(path: Path) -> Any:
    return read(path) if path.suffix.lower() in STRUCTURED else read_text(path).strip()


def followed(value: Any, folder: Path) -> Any:
    """`value`, with each `file://` reference within it replaced by that file's content."""
    if is_reference(value):
        return content(files(value, folder)[0])
    if isinstance(value, dict):
        return {key: followed(item, folder) for key, item in value.items()}
    return [followed(item, folder) for item in value] if isinstance(value, list) else value
