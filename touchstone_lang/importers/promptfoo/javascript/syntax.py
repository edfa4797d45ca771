"""A script's syntax tree, and the literals in it."""

import ast
import re
from functools import cache

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from touchstone_lang.grading.javascript.conversion import joined
from touchstone_lang.importers.promptfoo.gaps import Untranslatable, excerpt

_MAX_DEPTH = 60


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_javascript.language()))


def statements_of(code: str) -> list[Node]:
    """A script of one line returns its last expression, which is then given in place of its statement."""
    one_line = "\n" not in code.rstrip()
    wrapped = f"return {code}" if one_line and not re.match(r"\s*(const|let|var|return)\b", code) else code
    root = _parser().parse(wrapped.encode()).root_node
    if root.has_error:
        raise Untranslatable(f"{excerpt(code)} is not valid JavaScript")
    level = [root]
    for _ in range(_MAX_DEPTH):
        level = [child for node in level for child in node.named_children]
    if level:
        raise Untranslatable("this script is nested too deeply")
    statements = parts_of(root)
    if one_line and statements and statements[-1].type == "expression_statement":
        return [*statements[:-1], parts_of(statements[-1])[0]]
    return statements


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def parts_of(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def operator_of(node: Node) -> str:
    """Empty unless `node` is an operation."""
    operator = node.child_by_field_name("operator")
    return text_of(operator) if operator else ""


def unknown(node: Node) -> Untranslatable:
    return Untranslatable(f"the JavaScript {excerpt(text_of(node))} has no translation")


def string_of(node: Node) -> str:
    if node.type not in ("string", "template_string"):
        raise unknown(node)
    pieces = []
    for part in node.named_children:
        text = text_of(part)
        if part.type == "string_fragment":
            pieces.append(text)
        elif re.fullmatch(r"\\([nrtbfv]|x\w\w|u\w{4})", text):
            pieces.append(ast.literal_eval(f'"{text}"'))
        elif re.fullmatch(r"\\[^\dux\r\n]", text):
            pieces.append(text[1])
        else:
            raise unknown(part)
    return joined("".join(pieces))


def pattern_of(node: Node) -> tuple[str, str]:
    """The pattern and its flags."""
    if node.type != "regex":
        raise unknown(node)
    pattern, _, flags = text_of(node)[1:].rpartition("/")
    return pattern, flags
