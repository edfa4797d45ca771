"""Mathematics"""

from __future__ import annotations

import re
from contextlib import suppress

from ..faults import GradingError, Lack
from ..table import builtin, refinement
from ..values import as_text

Formula = str

_BOX = r"\\(?:boxed|fbox)(?![A-Za-z])\s*"
# Before a word, #### is a Markdown heading.
_CUE = (
    r"(?im)\banswer\**(?: is\b:?| ?[:：])|^[#* ]{0,9}(?:final )?answer\**[ \r]*$"
    r"|(?<!#)####(?!#| \**(?!sqrt|arc|inf)[a-z]{4})"
)
_NEXT_SENTENCE = r"\.\** [A-Z][a-z']* [a-z].*"


@refinement("Formula", "str")
def _check_formula(formula: str) -> None:
    from ..algebra.notation import tidy

    if not (wanted := tidy(final_formula(formula))):
        raise Lack("the expected formula is blank")
    # A short sum or product always has a value, and checking it would only load sympy.
    if not re.fullmatch(r"[0-9a-df-hj-z.,+* -]{1,20}", wanted) or "**" in wanted:
        with suppress(ImportError):
            _check_value(wanted)


def _check_value(wanted: str) -> None:
    from ..algebra.equality import same
    from ..algebra.notation import parse

    try:
        tree = parse(wanted)
    except Lack:
        return  # it is matched by its spelling
    try:
        same(tree, tree)
    except (Lack, ArithmeticError, TypeError, ValueError) as error:
        why = error if isinstance(error, Lack) else "the formula has no value"
        raise Lack(f"the expected formula cannot be computed, so no answer could be compared with it: {why}") from None


@builtin()
def boxed(text: str) -> str:
    """What the last `\\boxed{...}` holds. Fails the line when there is none, or it is never closed."""
    start = max((box.end() for box in re.finditer(_BOX, text)), default=None)
    if start is None:
        raise Lack("there is no \\boxed{...} in the text")
    if bare := re.compile(r"[^\s{$][^\s$]*").match(text, start):
        return bare[0].rstrip(".")
    depth = 0
    for token in re.compile(r"\\.|[{}]").finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return text[start + 1 : token.start()].strip()
    raise Lack("the last \\boxed{ is never closed")


@builtin()
def final_formula(text: str) -> str:
    """The last `\\boxed{...}`, else what follows "the answer is", "Answer:" or "####", else the whole text."""
    if re.search(_BOX, text):
        return boxed(text)
    start = max((cue.end() for cue in re.finditer(_CUE, text)), default=None)
    if start is None:
        return text.strip()
    lines = (re.sub(_NEXT_SENTENCE, "", line).strip().rstrip(".").strip("*` ") for line in text[start:].splitlines())
    return next((line for line in lines if line not in ("", "$$", "\\[")), "")


@builtin(packages=("sympy",))
def math_equal(text: str, expected: Formula | float) -> bool:
    """Whether the `final_formula` of two texts is the same mathematics, in LaTeX or plain notation.

    `\\frac{1}{\\sqrt{2}}` equals `sqrt(2)/2`, and `(x+1)^2` equals `x^2+2x+1`; `0.333` is not `1/3`. Equations,
    tuples, intervals and sets are compared too. An answer that cannot be read fails the line. An `expected` that has
    no value, such as `1/0`, is a compile error. It uses sympy.
    """
    from ..algebra.notation import parse, tidy

    try:
        from ..algebra.equality import same
    except ImportError:
        raise GradingError("`math_equal` needs sympy; install it with `pip install sympy`") from None
    answer, wanted = tidy(final_formula(text)), tidy(final_formula(as_text(expected)))
    if answer.split() == wanted.split():
        return True
    try:
        wanted_tree = parse(wanted)
    except Lack:
        # Some answers are words, times or matrices, which only their spelling can match.
        return "".join(answer.lower().split()) == "".join(wanted.lower().split())
    try:
        return same(parse(answer), wanted_tree)
    except (Lack, ArithmeticError, TypeError, ValueError) as error:
        try:
            _check_value(wanted)
        except Lack as fault:  # not the answer's
            raise GradingError(str(fault)) from None
        raise error if isinstance(error, Lack) else Lack("the formula has no value") from None
