"""Explains a syntax error in the language's own words, and blanks the statement so that parsing can start again."""

import re

from lark import UnexpectedInput, UnexpectedToken

from touchstone_lang.spelling import closest
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Diagnostic
from touchstone_lang.syntax.source import Source, Span

SKIPPED_BLOCK = "_"  # the kind of a block whose header did not parse

_KEYWORDS = ("import", "let", "param", "require", "score", "expect", "vary", "reply", "allow", "deny", "rewrite")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_NOT_CODE = re.compile(r'r?"""[\s\S]*?"""|r"[^"\n]*"|"(?:\\.|[^"\\\n])*"?|#[^\n]*')
_NEW_STATEMENT = re.compile(rf"\s*(?:(?:{'|'.join(_KEYWORDS)})\s+[^\s:]|\w+\s*=(?!=)|\w+ \w+.*\{{\s*$)")
_HEADER = re.compile(r"\s*(?!(?:let|param|require|score|expect|vary|rewrite)\b)\w+(?!\s*[=:])\b.*?(\{)\s*$")
_HABITS = {
    "'": 'strings take double quotes: "..."',
    "“": 'this is a curly quote; strings take straight ones: "..."',
    "”": 'this is a curly quote; strings take straight ones: "..."',
    "`": 'strings take double quotes: "..."',
    ";": "write one statement a line, with no semicolon",
    "&": "write `and`",
    "|": "write `or`",
    "!": "write `not`",
    "?": "write `a if condition else b`",
    "%": "write the sign straight after its number, as in `80%`",
    "$": "write the amount straight after the sign, as in `$0.50`",
}
_TERMINALS = {"NAME": "a name", "STRING": "a string", "COMMA": "`,`"}
_TERMINALS |= {"EQUAL": "`=`", "COLON": "`:`", "LBRACE": "`{`", "RPAR": "`)`", "RSQB": "`]`", "RBRACE": "`}`"}
_TERMINALS |= {"IN": "`in`", "ELSE": "`else`"}


class Progress:
    """How far the parser had come."""

    def __init__(self) -> None:
        self.statement: int | None = None  # where the unfinished statement starts
        self.brackets: list[int] = []  # the offsets of its open brackets and maps
        self.blocks: list[int] = []
        self.comments: list[tree.Comment] = []


def explain(error: UnexpectedInput, source: Source, text: str, progress: Progress) -> Diagnostic:
    token = error.token if isinstance(error, UnexpectedToken) else None
    start = (token.start_pos if token is not None else error.pos_in_stream) or 0
    found = token.value if token is not None else text[start]
    line_start = text.rfind("\n", 0, start) + 1
    ended = token is not None and token.type == "$END"

    if progress.brackets:
        opening = progress.brackets[-1]
        moved_on = line_start > opening and _NEW_STATEMENT.match(text[line_start : _line_end(text, start)])
        in_map = text[opening] == "{" and text[start] == "=" if not ended else False
        if ended or (moved_on and not in_map) or (found in ")]}" and found != _CLOSERS[text[opening]]):
            return _unclosed(source, text, opening)
    elif ended and progress.blocks and progress.statement is None:
        return _unclosed(source, text, progress.blocks[-1])

    span = Span(source, start, start + len(found))
    if text.startswith(('"', 'r"'), start) and token is None:
        hint = 'close it with `"` on the same line; text of several lines goes between """ and """'
        return Diagnostic("unclosed-string", "this string never ends", span, hint)

    first = start if progress.statement is None else progress.statement
    statement = text[first:start]
    word = re.match(r"\w*", text[first : first + 40])
    assert word is not None
    if word[0] not in _KEYWORDS and "=" not in statement.split("(")[0].replace("==", ""):
        keyword = "require" if word[0] == "assert" else closest(word[0], _KEYWORDS)
        if keyword and not _HEADER.match(text[first : _line_end(text, first)]):
            span = Span(source, first, first + len(word[0]))
            return Diagnostic("syntax", f"`{word[0]}` does not begin a statement", span, f"did you mean `{keyword}`?")

    shown = "the end of the file" if ended else "the end of the line" if found == "\n" else f"`{found[:30]}`"
    inside = text[progress.brackets[-1]] if progress.brackets else ""
    hint = _habit(found, statement, inside, progress) or _expected(error, inside)
    return Diagnostic("syntax", f"{shown} was not expected here", span, hint)


def _unclosed(source: Source, text: str, opening: int) -> Diagnostic:
    bracket = text[opening]
    span = Span(source, opening, opening + 1)
    return Diagnostic("unclosed-bracket", f"this `{bracket}` is never closed", span, f"add `{_CLOSERS[bracket]}`")


def _habit(found: str, statement: str, inside: str, progress: Progress) -> str | None:
    if found == "=" and inside == "{":
        return "a map's entries are written `key: value`"
    if found == "=" and inside == "(":
        return "a named argument is written `name: value`; to compare, write `==`"
    if found == "=" and statement.startswith(("require", "score", "expect")):
        return "to compare, write `==`"
    if found == ":" and not inside and statement.strip().isidentifier():
        return f"a setting is written `{statement.strip()} = value`"
    if found == "/" and not statement:
        return "a comment starts with `#`"
    if found == "," and not inside:
        return "write one statement a line, with no comma; a number is written `1200` or `1_200`"
    if found in ("-", ".") and not inside and re.fullmatch(r"\w+ +\w+", statement):
        return "a name is made of letters, digits and `_`"
    if found == "}" and not inside and not progress.blocks:
        return "no block is open here; remove it"
    return _HABITS.get(found)


def _expected(error: UnexpectedInput, inside: str) -> str:
    accepted = set(error.expected if isinstance(error, UnexpectedToken) else getattr(error, "allowed", None) or ())
    if "LET" in accepted:
        return "expected a setting, a grading line or a block"
    if "NUMBER" in accepted:
        return "expected a value; to continue on the next line, put the whole value in parentheses"
    if "DOT" in accepted and "RPAR" in accepted:
        # After a value the parser's tables allow whatever could follow one anywhere.
        if not inside:
            return "expected an operator or the end of the line"
        return f"expected an operator, `,` or `{_CLOSERS[inside]}`"
    options = [words for terminal, words in _TERMINALS.items() if terminal in accepted]
    return f"expected {' or '.join(options)}" if options else "remove it"


def skip_statement(text: str, progress: Progress, diagnostic: Diagnostic) -> tuple[str, tree.Skipped]:
    """The text without the broken statement. Offsets stay the same and blocks stay balanced."""
    if diagnostic.code == "unclosed-bracket" and not progress.brackets:
        return text + "\n}" * len(progress.blocks), tree.Skipped(diagnostic.span.start, len(text), [])
    start = diagnostic.span.start if progress.statement is None else progress.statement
    code = _NOT_CODE.sub(lambda match: "\0" * len(match[0]), text[start:])
    end = _line_end(code, 0)
    words = re.findall(r"\w+", code[: min(end, 200)])[:4]
    if diagnostic.code == "unclosed-string" and text.startswith('"""', diagnostic.span.start):
        end, filler = len(code), "}\n" * len(progress.blocks)
        return text[:start] + filler.ljust(end), tree.Skipped(start, start + end, words)
    if header := _HEADER.match(code[:end].replace("\0", " ")):
        end = header.start(1)
        return text[:start] + SKIPPED_BLOCK.ljust(end) + text[start + end :], tree.Skipped(start, start + end, words)
    while end < len(code) and _depth(code[:end]) > 0:
        following = _line_end(code, end + 1)
        line = code[end + 1 : following]
        closes_a_block = line.strip() == "}" and code.count("{", 0, end) <= code.count("}", 0, end)
        if closes_a_block or (_NEW_STATEMENT.match(line) and code.count("{", 0, end) <= code.count("}", 0, end)):
            break
        end = following
    shares_a_line = bool(progress.blocks) and "\n" not in text[progress.blocks[-1] : start]
    if shares_a_line and (closing := text.rfind("}", start, start + end)) > start:
        end = closing - start
    blank = re.sub(r"[^\n]", " ", text[start : start + end])
    return text[:start] + blank + text[start + end :], tree.Skipped(start, start + end, words)


def _depth(code: str) -> int:
    return sum(code.count(opener) - code.count(closer) for opener, closer in _CLOSERS.items())


def _line_end(text: str, offset: int) -> int:
    end = text.find("\n", offset)
    return len(text) if end < 0 else end
