"""What to do about a value that the spec's own text or data got wrong.

The evaluator says only what is wrong, since in a trial the value is the candidate's and there is nothing to correct.
"""

import re

_USUAL = "correct it where it is written, or in the data that it comes from"
_OWN = re.compile(r'(.+?); ((?:did you mean|the \w+ are|drop one) [^"]*)')
_BY_PROBLEM = {
    "the value is null": 'give it a value, or a default as in `"" if x == null else x`',
    "this is not a valid regular expression": r'put `\` before a mark that stands for itself, as in r"\("',
    "expected a share": "a percentage takes its sign, as in `60%`",
    "expected a whole number": "write it in digits, with no point and no exponent",
    "text is blank": "fill it in, or leave such rows out with `for row in rows if ...`",
    "found null": "give it a value, or leave such rows out with `for row in rows if ...`",
    "is not a number": "write it in digits, with a point for decimals, as in `1234.5`",
    "there is no number in": "write the number in digits, or leave such rows out with `for row in rows if ...`",
    "picks none of the options": "here that is the expected value; spell it as one of the options",
    "there is no position": "positions start at 0; check `len(...)` first where a list may be short",
    "there is no message from the user": 'add one: `{ role: "user", content: "..." }`',
    "letter by letter": 'make one with `let parts = split(text, ",")`; in a template, `text | list` gives the letters',
    "division by zero": "guard it, as in `a / b if b != 0 else 0`",
    "the result would be longer": "use less data, or prepare it in a script and `load` the result",
}


def advised(problem: str) -> tuple[str, str]:
    """A diagnostic's message and hint."""
    if own := _OWN.fullmatch(problem):
        return own[1], own[2]
    unquoted = re.sub(r'"(?:[^"\\]|\\.)*"', "", problem)
    return problem, next((hint for words, hint in _BY_PROBLEM.items() if words in unquoted), _USUAL)
