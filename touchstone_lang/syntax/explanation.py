"""Explains a syntax error in the language's own words, and recognises habits from other languages."""

import re
import unicodedata
from typing import NamedTuple

from touchstone_lang.spelling import closest
from touchstone_lang.syntax.diagnostic import Diagnostic
from touchstone_lang.syntax.habits import BY_MARK, CONTINUE, CURLY, by_pattern
from touchstone_lang.syntax.keywords import STATEMENT_KEYWORDS
from touchstone_lang.syntax.literals import UNITS, BadLiteral
from touchstone_lang.syntax.recovery import Broken, indent_at, next_line
from touchstone_lang.syntax.source import Source, Span
from touchstone_lang.syntax.tokens import CLOSER_OF, CLOSERS, Token

_OTHER_WORDS = {"assert": "require", "var": "let", "const": "let", "include": "import", "from": "import"}
_TERMINALS = {"NAME": "a name", "STRING": "a string", "COMMA": "`,`", "EQUAL": "`=`", "COLON": "`:`", "LBRACE": "`{`"}
_TERMINALS |= {"RPAR": "`)`", "RSQB": "`]`", "RBRACE": "`}`", "IN": "`in`", "ELSE": "`else`"}


class Failure(NamedTuple):
    """Where the parser stopped."""

    token: Token  # its value is empty at the end of the file
    statement: int  # where the unfinished statement starts
    brackets: list[int]  # the offsets of its open brackets and maps
    in_block: bool
    accepted: frozenset[str]
    previous: str  # the type of the token before
    literal: BadLiteral | None


def explain(source: Source, failure: Failure, broken: Broken) -> Diagnostic:
    text, token = source.text, failure.token
    if literal := failure.literal:
        return Diagnostic(literal.code, str(literal), Span(source, literal.start, literal.end), literal.hint)
    if token.type == "UNCLOSED":
        return _unclosed_string(source, token)
    if failure.brackets:
        opening = failure.brackets[-1]
        mismatched = token.type in CLOSERS and token.value != CLOSER_OF[text[opening]]
        if mismatched or token.start >= broken.end:
            return _unclosed(source, opening)

    word = broken.words[0] if broken.words and text.startswith(broken.words[0], broken.start) else ""
    before = text[failure.statement : token.start].strip()
    word_span = Span(source, broken.start, broken.start + len(word))
    if before in STATEMENT_KEYWORDS and token.value in ("=", ":"):
        example = "let name = value" if word in ("let", "param") else f"{word} ..."
        hint = f"write `{example.replace('let', word)}`" + (f", with no `{token.value}`" if "..." in example else "")
        return Diagnostic("syntax", f"`{word}` is a keyword, not a setting", word_span, hint)
    if word in ("and", "or"):
        return Diagnostic("syntax", f"a statement cannot begin with `{word}`", word_span, CONTINUE)
    if word in ("if", "for", "while", "else"):
        hint = "for a case a row, write `case name for row in rows {`; to choose a value, `a if condition else b`"
        return Diagnostic("syntax", f"there is no `{word}` statement", word_span, hint)
    is_setting_or_call = re.match(r"\w+(\(|\s*(=(?!=)|:))", text[broken.start : broken.start + 200])
    is_unknown = word and word not in STATEMENT_KEYWORDS and not is_setting_or_call and broken.body is None
    if is_unknown and (keyword := _OTHER_WORDS.get(word) or closest(word[:30], STATEMENT_KEYWORDS)):
        return Diagnostic("syntax", f"`{word}` does not begin a statement", word_span, f"did you mean `{keyword}`?")

    inside = text[failure.brackets[-1]] if failure.brackets else ""
    habit = by_pattern(text, failure.statement, token.start) or _habit(text, failure, before, inside)
    hint = habit or BY_MARK.get(token.value) or _expected(failure, before, inside)
    span = Span(source, token.start, token.start + len(token.value.partition("\n")[0] or token.value))
    return Diagnostic("syntax", f"{_shown(token)} was not expected here", span, hint)


def unclosed_block(source: Source, opening: int, closed: list[tuple[int, int]]) -> Diagnostic:
    """Blames the first block that took a `}` which, by its indentation, was meant for an outer one."""
    text = source.text
    suspects = (start for start, end in closed if start > opening and indent_at(text, end) < indent_at(text, start))
    return _unclosed(source, next(suspects, opening))


def _unclosed(source: Source, opening: int) -> Diagnostic:
    bracket = source.text[opening]
    span = Span(source, opening, opening + 1)
    return Diagnostic("unclosed-bracket", f"this `{bracket}` is never closed", span, f"add `{CLOSER_OF[bracket]}`")


def _unclosed_string(source: Source, token: Token) -> Diagnostic:
    quotes = re.match(r'r?"(?:"")?', token.value)
    assert quotes is not None
    hint = 'close it with `"` on the same line; text of several lines goes between """ and """'
    if quotes[0].endswith('"""'):
        hint = 'close it with `"""`'
    elif curly := re.search("[“”]", token.value):
        at = token.start + curly.start()
        return Diagnostic("unclosed-string", "this does not end the string", Span(source, at, at + 1), CURLY)
    span = Span(source, token.start, token.start + len(quotes[0]))
    return Diagnostic("unclosed-string", "this string never ends", span, hint)


def _shown(token: Token) -> str:
    if token.type == "_NEWLINE":
        return "the end of the line" if token.value else "the end of the file"
    if token.type == "STRING":
        return "this string"
    if not token.value.isprintable():
        return f"the invisible character U+{ord(token.value[0]):04X} {unicodedata.name(token.value[0], '')}".strip()
    return f"`{token.value[:30]}`"


def _habit(text: str, failure: Failure, before: str, inside: str) -> str | None:
    token, previous = failure.token, failure.previous
    found = token.value
    is_header = not inside and re.fullmatch(r"\w+ +\w+", before) and before.split()[0] not in STATEMENT_KEYWORDS
    touches = token.start > 0 and not text[token.start - 1].isspace()
    if token.type == "STRAY" and not found.isprintable():
        return "remove it"
    is_line = before.startswith(("require", "score", "expect"))
    if (found == "is" and is_line) or (found == "=" and text[token.start - 2 : token.start] in ("==", "!=")):
        return "to compare, write `==` or `!=`"
    if found == "=" and inside == "{":
        return "a map's entries are written `key: value`"
    if found == "=" and inside == "(" and "COLON" in failure.accepted and "DOT" in failure.accepted:
        return "a named argument is written `name: value`; to compare, write `==`"
    if found == "=" and is_line:
        return "to compare, write `==`"
    if found == ":" and not inside and before.isidentifier():
        return f"a setting is written `{before} = value`"
    if found in (":", "=") and is_header:
        return f"a block is written `{before} {{ ... }}`"
    if inside == "(" and failure.accepted == {"COLON"}:
        return "a parameter needs a type, as in `expected: string`"
    if found == "/" and (not before or previous == "SLASH" or text.startswith(("//", "/*"), token.start)):
        return "a comment starts with `#`"
    if found == "," and not inside:
        return "write one statement a line, with no comma; a number is written `1200` or `1_200`"
    if (found[:1] in ("-", ".") and found and is_header and touches) or (found == "-" and before.isidentifier()):
        return "a name is made of letters, digits and `_`"
    if token.type == "NUMBER" and "NAME" in failure.accepted and "LET" not in failure.accepted:
        return "a name cannot start with a digit"
    if token.type in CLOSERS and not inside and not (found == "}" and failure.in_block):
        return "nothing is open here for it to close; remove it"
    if found == "{" and previous == "LBRACE":
        return '`{{ }}` works only inside a string; here, write the name alone or "{{ name }}"'
    if token.type == "_NEWLINE" and "LBRACE" in failure.accepted and "NUMBER" not in failure.accepted:
        if next_line(text, token.end)[1].startswith("{"):
            return "a block's `{` goes on the same line as its name"
        return "a setting is written `key = value`, and a block `kind name { ... }`"
    if previous == "NUMBER" and found in UNITS:
        return "write the unit straight after its number, with no space"
    if token.type == "STRING" and previous == "NAME" and text[token.start - 2 : token.start] == " f":
        return 'every string is a template: drop the `f` and write "{{ name }}"'
    if previous == "STRING" and touches and token.type in ("NAME", "NUMBER", "STRING"):
        return 'for a quote inside a string write \\", or put the text between """ and """'
    if previous == "END_OF_BLOCK":
        return "start a new line after a block's `}`"
    return None


def _expected(failure: Failure, before: str, inside: str) -> str:
    accepted, token = failure.accepted, failure.token
    if "LET" in accepted:
        continues = token.value in ("+", "*", ".") or token.type == "STRING"
        return CONTINUE if continues else "expected a setting, a grading line or a block"
    if "NUMBER" in accepted and "DOT" not in accepted and "LPAR" in accepted:
        return f"expected a value; {CONTINUE}" if token.type == "_NEWLINE" else "expected a value"
    if "DOT" in accepted and "PLUS" in accepted:
        # After a value the parser's tables allow whatever could follow one anywhere.
        if inside:
            return f"expected an operator, `,` or `{CLOSER_OF[inside]}`"
        if failure.previous == "NAME" and token.type == "NAME":
            return 'expected an operator or the end of the line; text goes in double quotes: "..."'
        return "expected an operator or the end of the line"
    if before.startswith("import"):
        return 'an import is written `import std.name` or `import "file.tstone" as name`'
    if "_NEWLINE" in accepted and not inside:
        is_call = failure.previous == "RPAR"
        return "a grading line starts with `require` or `score`" if is_call else "expected the end of the line"
    if "ELSE" in accepted:
        return "a choice is written `a if condition else b`"
    options = [words for terminal, words in _TERMINALS.items() if terminal in accepted]
    return f"expected {' or '.join(options)}" if options else "remove it"
