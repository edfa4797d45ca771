"""From LaTeX or plain notation to a tree of `(operation, *operands)`."""

from __future__ import annotations

import re
from typing import Any
from unicodedata import normalize

from ..faults import Lack
from ..typography import as_typed

Node = tuple[Any, ...]

MAX_LENGTH = 1000
_MAX_DEPTH = 40
FUNCTIONS = (
    *("arcsin", "arccos", "arctan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
    *("sin", "cos", "tan", "sec", "csc", "cot", "exp", "log", "ln", "abs"),
)
_GREEK = ("alpha", "beta", "gamma", "delta", "theta", "lambda", "mu", "sigma", "phi", "omega", "rho", "tau")
_WORDS = "|".join((*FUNCTIONS, *_GREEK, "sqrt", "pi", "infinity", "infty", "inf"))
_TOKEN = rf"[0-9]+\.?[0-9]*(?:[eE]-?[0-9]+)?|\.[0-9]+|\\[{{}}]|\\[A-Za-z]+|{_WORDS}|[<>]=|\S"
_TEXT = r"\\(?:text|mathrm|textbf|mathbf|mbox|operatorname)\s*"
_REWRITES = (
    (r"\\(?:left|right|displaystyle|[Bb]igg?)(?![A-Za-z])|\\?\$|\\[()\[\]!]", ""),
    (r"\\[,;: ]|~|\\q?quad", " "),
    (r"\^\s*\{?\\circ\}?|°|\\?%", ""),
    (rf"{_TEXT}\{{\s*(?:or|and)\s*\}}|,?\s(?:or|and)\s", ","),
    (
        rf"(?<=[\d}}])\s*{_TEXT}\{{(?!\s*(?:[ei]\}}|hundred|thousand|[mb]illion))[A-Za-z /]+\}}(?:\^\{{?\d\}}?)?\s*\Z",
        "",
    ),
    (rf"{_TEXT}\{{([^{{}}]*)\}}", r" \1 "),
    (r"\{,\}", ","),
    (r"\\[dt](frac|binom)", r"\\\1"),
    (r"\\(frac|binom)\s*([0-9])", r"\\\1{\2}"),
    (r"(\\(?:frac|binom)\{[^{}]*\}|\\sqrt)\s*([0-9])", r"\1{\2}"),
    (r"\\(?:cdot|times)|[×·]", "*"),
    (r"\\div|÷", "/"),
    (r"\*\*", "^"),
    (r"\\leq?(?![a-z])|≤", "<="),
    (r"\\geq?(?![a-z])|≥", ">="),
    (r"\\[lr]?vert", "|"),
)
_SYMBOLS = str.maketrans(
    {"\u2013": "-", "π": " pi ", "√": " sqrt ", "∞": " inf ", "²": "^2", "³": "^3", "±": r"\pm "}
    | {each: r"\frac" + normalize("NFKC", each).replace("\u2044", "") for each in "¼½¾⅓⅔⅛⅜⅝⅞"}
)
_RELATIONS = ("=", "<", ">", "<=", ">=")
_CLOSERS = {"(": (")", "]"), "[": (")", "]"), "{": ("}",), r"\{": (r"\}",)}


def tidy(text: str) -> str:
    """`text` without what only affects its look: delimiters, spacing, degree signs and a trailing unit."""
    if len(text) > MAX_LENGTH:
        raise Lack(f"a formula has at most {MAX_LENGTH:,} characters; pick it out with `boxed` or `after`")
    text = as_typed(text).translate(_SYMBOLS).strip().rstrip(".")
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    text = text.strip()
    return re.sub("[, ]", "", text) if re.fullmatch(r"-?[1-9]\d{0,2}(?:[, ]\d{3})+(?:\.\d+)?", text) else text


def parse(text: str) -> Node:
    """`text` is tidy."""
    if re.search("[A-Za-z]{4}", re.sub(rf"\\[A-Za-z]+|{_WORDS}", " ", text)):
        raise Lack("the text is words, not a formula")
    # "1 \pm x" is the two answers "1 + x" and "1 - x".
    readings = [text.replace(r"\pm", sign) for sign in "+-"] if r"\pm" in text else [text]
    items = [item for reading in readings for item in _Parser(reading).whole()]
    return items[0] if len(items) == 1 else ("set", *items)


class _Parser:
    def __init__(self, text: str) -> None:
        tokens = re.findall(_TOKEN, text)
        self._tokens: list[str] = [
            token[1:] if re.fullmatch(r"\\[A-Za-z]{2,}", token) else token for token in reversed(tokens)
        ]
        self._depth = 0
        self._in_bars = False

    def whole(self) -> list[Node]:
        items = self._items()
        if self._tokens:
            raise self._stuck()
        return items

    def _peek(self) -> str:
        return self._tokens[-1] if self._tokens else ""

    def _take(self, *wanted: str) -> str:
        return self._tokens.pop() if self._peek() in wanted else ""

    def _need(self, *wanted: str) -> str:
        if self._peek() not in wanted:
            raise self._stuck()
        return self._tokens.pop()

    def _stuck(self) -> Lack:
        return Lack(f"the formula cannot be read at `{self._peek()}`" if self._tokens else "the formula ends too early")

    def _items(self) -> list[Node]:
        items = [self._relation()]
        while self._take(","):
            items.append(self._relation())
        return items

    def _relation(self) -> Node:
        sides = [self._sum()]
        if self._peek() == "cup":
            while self._take("cup"):
                sides.append(self._sum())
            return ("union", *sides)
        symbols = []
        while symbol := self._take(*_RELATIONS):
            symbols.append(symbol)
            sides.append(self._sum())
        if not symbols:
            return sides[0]
        if all(symbol[0] == ">" for symbol in symbols):
            symbols, sides = [symbol.replace(">", "<") for symbol in reversed(symbols)], sides[::-1]
        return (" ".join(symbols), *sides)

    def _sum(self) -> Node:
        terms = [self._product()]
        while self._peek() in ("+", "-"):
            terms.append(self._product())
        return terms[0] if len(terms) == 1 else ("+", *terms)

    def _product(self) -> Node:
        factors = [self._signed()]
        while True:
            if symbol := self._take("*", "/"):
                factor = self._signed()
                factors.append(factor if symbol == "*" else _inverse(factor))
            elif self._begins_factor():
                factors.append(self._signed())
            else:
                return factors[0] if len(factors) == 1 else ("*", *factors)

    def _begins_factor(self) -> bool:
        token = self._peek()
        return (token.isalpha() and token != "cup") or token in ("(", "{") or (token == "|" and not self._in_bars)

    def _signed(self) -> Node:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise Lack("the formula is nested too deeply")
        if sign := self._take("+", "-"):
            node = self._signed() if sign == "+" else ("*", ("number", "-1"), self._signed())
        else:
            node = self._atom()
            if self._take("!"):
                node = ("factorial", node)
            if self._take("^"):
                node = ("^", node, self._signed())
        self._depth -= 1
        return node

    def _atom(self) -> Node:
        token = self._peek()
        if token in _CLOSERS:
            return self._bracketed()
        if not (token.isalpha() or token == "|" or re.match(r"\.?[0-9]", token)):
            raise self._stuck()
        self._tokens.pop()
        if token == "|":
            self._in_bars = True
            inside = self._sum()
            self._in_bars = not self._need("|")
            return ("abs", inside)
        if not token.isalpha():
            return self._number(token)
        return self._word(token)

    def _number(self, token: str) -> Node:
        ahead = " ".join(reversed(self._tokens[-7:]))
        mixed = re.match(r"frac \{ (\d+) \} \{ (\d+) \}|(\d+) / (\d+)(?!\S)", ahead) if token.isdigit() else None
        if not mixed:
            return ("number", token)
        del self._tokens[-len(mixed[0].split()) :]
        top, bottom = (("number", digits) for digits in mixed.groups() if digits)
        return ("+", ("number", token), ("*", top, _inverse(bottom)))

    def _word(self, word: str) -> Node:
        if word in ("frac", "binom"):
            top, bottom = self._argument(), self._argument()
            if word == "frac":
                return ("*", top, _inverse(bottom))
            rest = ("+", top, ("*", ("number", "-1"), bottom))
            return ("*", ("factorial", top), _inverse(("factorial", bottom)), _inverse(("factorial", rest)))
        if word == "sqrt":
            degree = self._bracketed() if self._peek() == "[" else ("number", "2")
            return ("^", self._argument(), _inverse(degree))
        if word in FUNCTIONS:
            return self._application(word)
        if word in ("pi", "e", "i") or word.startswith("inf"):
            return ("constant", word[:3])
        if len(word) > 1 and word not in _GREEK:
            raise Lack(f"the formula uses `\\{word}`, which cannot be read")
        return ("variable", f"{word}_{self._argument()}" if self._take("_") else word)

    def _application(self, function: str) -> Node:
        base = self._argument() if function == "log" and self._take("_") else None
        power = self._argument() if self._take("^") else None
        if self._peek() in ("(", "{"):
            argument = self._bracketed()
        else:
            factors = [self._signed()]
            while self._peek().isalpha() and self._peek() not in FUNCTIONS:
                factors.append(self._signed())
            argument = ("*", *factors)
        if power == ("*", ("number", "-1"), ("number", "1")) and f"a{function}" in FUNCTIONS:
            return (f"a{function}", argument)
        node: Node = ("log" if function == "ln" else function.replace("arc", "a"), argument)
        if base:
            node = ("*", node, _inverse(("log", base)))
        return ("^", node, power) if power else node

    def _argument(self) -> Node:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise Lack("the formula is nested too deeply")
        node = ("number", self._tokens.pop()) if re.fullmatch("[0-9]+", self._peek()) else self._atom()
        self._depth -= 1
        return node

    def _bracketed(self) -> Node:
        opener = self._tokens.pop()
        in_bars, self._in_bars = self._in_bars, False
        items = self._items()
        closer = self._need(*_CLOSERS[opener])
        self._in_bars = in_bars
        if len(items) == 1:
            return items[0]
        return ("set" if "{" in opener else opener + closer, *items)


def _inverse(node: Node) -> Node:
    return ("^", node, ("number", "-1"))
