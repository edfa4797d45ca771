"""What to write in place of a habit from YAML, Python, JavaScript or a word processor."""

import re

CONTINUE = "to continue on the next line, put the whole value in parentheses"
CURLY = 'this is a curly quote; strings take straight ones: "..."'
_TALL = 'text of several lines goes between """ and """'
_LIST = "a list is written `[a, b]`"
_REACH = 200

BY_MARK = {
    **dict.fromkeys("'`", 'strings take double quotes: "..."'),
    **dict.fromkeys("“”„«»‘’", CURLY),
    **dict.fromkeys("–—−", "this is a dash; a minus is `-`"),
    **{mark: f"write `{plain}`" for mark, plain in zip("≤≥≠×÷", ("<=", ">=", "!=", "*", "/"), strict=True)},
    ";": "write one statement a line, with no semicolon",
    "&": "write `and`",
    "|": "write `or`",
    "!": "write `not`",
    "?": "write `a if condition else b`",
    "%": "write the sign straight after its number, as in `80%`",
    "$": "write the amount straight after the sign, as in `$0.50`",
    "\\": CONTINUE,
}
# A pattern for the statement, in which a null character stands where the parser stopped.
_BY_PATTERN = {
    r"^(?:\0---|(?:tests|providers|prompts|defaultTest|description)\0:)": (
        "a spec is not YAML; `touchstone import promptfoo FILE` turns a promptfoo config into one"
    ),
    r"= *\0[|>][+-]?\n": _TALL,
    r"= *\0\n\s*- ": _LIST,
    r"[=,(] *\([^()]*\0,": _LIST,
    r" in \([^()]*\0,": _LIST,
    r"^(?:def|function) ": "write `grader name(x: string) { require ... }`, or call your own with `python(...)`",
    r"\blambda \0": "write the condition itself, with `output` for the answer",
    r'^\0"""': "a comment starts with `#`",
    r'"\s*\0"': "join two strings with `+`",
    r'" *\0%': 'every string is a template: write "{{ name }}" in it',
    r"[\w)] +\0% +[\w(]": "there is no remainder operator; write `a - b * floor(a / b)`",
    r"^(?:require|score|let)\b.*[\w)] */\0/ *\d": "write `floor(a / b)`; a comment starts with `#`",
    r"\*\0\*|\0\^": "there is no power operator; multiply, or write a number such as `1e3`",
    r"[(,=] *\0/[^/*]": 'a regular expression is a raw string, r"..."',
    r"\([^\[]*\0for ": "put it in square brackets, as in `any([f(x) for x in xs])`",
    r" (weight|when|as)\0 ?[:=]": "write a clause with no `:` or `=`, as in `score TEST weight 2`",
    r'^(?:(?!else|for )[^"\0])* if (?:(?!else)[^\0])*\0\n': "a choice is written `a if condition else b`",
}


def by_pattern(text: str, statement: int, stop: int) -> str | None:
    marked = f"{text[max(statement, stop - _REACH) : stop]}\0{text[stop : stop + _REACH]}\n"
    return next((hint for pattern, hint in _BY_PATTERN.items() if re.search(pattern, marked)), None)
