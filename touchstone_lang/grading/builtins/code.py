"""Code and markup"""

from __future__ import annotations

import re
import warnings

from ..faults import Lack
from ..fences import Block, blocks
from ..table import builtin, refinement

Tables = str

_MAX_PYTHON = 1_000_000
_ALIASES = {
    **dict.fromkeys(("py", "py3", "python3"), "python"),
    **dict.fromkeys(("sh", "shell", "zsh"), "bash"),
    **dict.fromkeys(("sqlite", "postgresql", "postgres", "mysql"), "sql"),
    "js": "javascript",
    "ts": "typescript",
    "yml": "yaml",
    "c++": "cpp",
    "c#": "csharp",
    "cs": "csharp",
    "golang": "go",
    "rs": "rust",
    "rb": "ruby",
    "md": "markdown",
}
_SQL_START = r"(?i)\b(?:select|insert\s+into|update|delete\s+from|create|alter\s+table|drop|with)\s"
_URL = r"""(?i)(?<![a-z])https?://(?:(?![,;|]https?://)[^\s<>"'`\\«»\u2013-\u2026\u3001-\u3011\uff01-\uff1f])+"""


@refinement("Tables", "str")
def _check_tables(tables: str) -> None:
    from ..sql import database

    database(tables).close()


@builtin()
def code(text: str, language: str | None = None) -> str:
    """The first fenced block in `language`, else the first with no language named, else `text` if it has no fence."""
    found = blocks(text)
    if not found:
        return text
    chosen = _in_language(found, language) or [block.code for block in found if not block.language]
    if not chosen:
        raise Lack(f"there is no {language} code block")
    return chosen[0]


@builtin()
def code_blocks(text: str, language: str | None = None) -> list[str]:
    """The code of every fenced block, or of those marked as `language`."""
    return _in_language(blocks(text), language)


def _in_language(found: list[Block], language: str | None) -> list[str]:
    wanted = language and _ALIASES.get(language.lower(), language.lower())
    return [block.code for block in found if not wanted or _ALIASES.get(block.language, block.language) == wanted]


@builtin()
def is_python(text: str) -> bool:
    """Whether `text` compiles as Python, under the version that grades it, and is more than a word. It is not run."""
    try:
        python_definitions(text)
    except Lack:
        return False
    return True


@builtin()
def python_definitions(text: str) -> list[str]:
    """The names of the functions and classes that Python code defines. Code that does not compile fails the line."""
    import ast
    import symtable

    if len(text) > _MAX_PYTHON:
        raise Lack(f"the code is longer than {_MAX_PYTHON:,} characters")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # On Python 3.9 only this stage limits its depth; the others crash on a very long expression.
            symtable.symtable(text, "answer", "exec")
            tree = ast.parse(text)
            compile(text, "answer", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise Lack(f"the text is not Python: {error}") from None
    inert = (ast.Name, ast.Constant)
    if all(isinstance(statement, ast.Expr) and isinstance(statement.value, inert) for statement in tree.body):
        raise Lack("the text holds no Python statement")
    defining = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    return [node.name for node in ast.walk(tree) if isinstance(node, defining)]


@builtin()
def is_sql(text: str, tables: Tables | None = None) -> bool:
    """Whether `text` is SQL in SQLite's dialect. It is not run.

    Given `tables`, their `CREATE TABLE` statements, it must also name only tables, columns and functions that exist.
    """
    from ..sql import is_valid

    return is_valid(text, tables)


@builtin()
def contains_sql(text: str) -> bool:
    """Whether `text`, one of its code blocks or a span in backticks is SQL."""
    candidates = dict.fromkeys((text, *code_blocks(text), *re.findall(r"`([^`\n]+)`", text)))
    return any(is_sql(candidate) for candidate in candidates if re.search(_SQL_START, candidate))


@builtin()
def is_xml(text: str) -> bool:
    """Whether `text` is one well-formed XML document that declares no entities."""
    try:
        xml_paths(text)
    except Lack:
        return False
    return True


@builtin()
def xml_paths(text: str) -> list[str]:
    """The path of each element of an XML document, such as `"order.item.price"`. Other text fails the line."""
    from .. import markup

    return markup.xml_paths(text)


@builtin()
def find_xml(text: str) -> list[str]:
    """Every outermost well-formed XML element within `text`."""
    from ..markup import elements

    return [element for element in elements(text) if is_xml(element)]


@builtin()
def is_html(text: str) -> bool:
    """Whether `text` is an HTML page or fragment from end to end, with every tag closed that has to be."""
    from .. import markup

    return markup.is_html(text)


@builtin()
def contains_html(text: str) -> bool:
    """Whether `text` holds an HTML element. `a < b` and `<someone@example.com>` are none."""
    from .. import markup

    return markup.contains_html(text)


@builtin()
def is_url(text: str) -> bool:
    """Whether `text` is one http or https address. Nothing is fetched."""
    from urllib.parse import urlsplit

    if re.search(r'[\s<>"\\\x00-\x1f]', text):
        return False
    try:
        parts = urlsplit(text)
        return (
            parts.scheme in ("http", "https")
            and parts.port != 0
            and re.fullmatch(r"[\w-]+(?:\.[\w-]+)*\.?|[0-9a-f.]*:[0-9a-f:.]+", parts.hostname or "") is not None
        )
    except ValueError:
        return False


@builtin()
def urls(text: str) -> list[str]:
    """The http and https addresses in prose or Markdown, without the punctuation that follows them."""
    found = []
    for candidate in re.findall(_URL, text.replace("](", " ")):
        url = candidate.rstrip(".,;:!?*)]")
        unclosed = url.count("(") - url.count(")")
        found.append(url + ")" * min(unclosed, candidate.count(")", len(url))))
    return [url for url in found if is_url(url)]
