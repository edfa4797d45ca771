"""Inputs past each limit of docs/language.md and docs/data.md, for `benchmarks.refusals` and the tests."""

import gzip
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.scale import by_hand

# A spec's text, or files by their names. A number stands for that many zero bytes.
Input = str | dict[str, str | bytes | int]
SPEC = "spec.tstone"
NEAR_THE_SIZE_LIMIT = 20_800  # cases of 26 words and marks
LONG_TEXT = "let t = \"{{ 'x' * 100000 }}\"\n"
RANGE = "let r = range(100_000)\n"
FEW = "for n in range(5100)"  # of which one in 20 is slow, too few for a sample to show
VARIED = "param p = 1\nmatrix x {{ vary p in range({}) }}\n"
ROW = '{"question": "What is 1234 + 7? End with the number.", "answer": "1241", "tags": ["sums", "easy"], "level": 1}'
CELLS = '"What is 1234 + 7, and why? Think it through, and end with the number on a line of its own.",1241,sums,1\n'


class Limit(NamedTuple):
    words: str  # of its refusal
    small: Callable[[], Input]
    slow: Callable[[], Input] | None = None  # as much work of its own kind as can come before the refusal
    can_come_last: bool = True  # in a spec near the size limit


def write(folder: Path, made: Input) -> Path:
    for name, content in ({SPEC: made} if isinstance(made, str) else made).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as file:
            if isinstance(content, int):
                file.truncate(content)
            else:
                file.write(content.encode() if isinstance(content, str) else content)
    return folder / SPEC


def each(count, text):
    return "".join(text.replace("NEXT", str(n + 1)).replace("THIS", str(n)) for n in range(count))


def cases(count, settings="", loop=""):
    return each(count, f'case aTHIS {loop} {{\nprompt = "?"\n{settings}\nrequire output == "x"\n}}\n')


def written(count):
    return "".join(map(by_hand, range(count)))


def after(count: int, made: Input) -> Input:
    """The same, at the end of so many sound cases."""
    files = {SPEC: made} if isinstance(made, str) else made
    return files | {SPEC: written(count) + files[SPEC]}


def loading(name, content):
    return {SPEC: f'let rows = load("{name}")', name: content}


def importing(count, text):
    return {SPEC: each(count, 'import "THIS.tstone" as fTHIS\n')} | {f"{n}.tstone": text for n in range(count)}


def template(text):
    return f'let x = "{text}"'


def data(words, name, small, slow=None):
    return Limit(words, lambda: loading(name, small()), slow and (lambda: loading(name, slow())), can_come_last=False)


def large_json(last):
    return "[" + f"{ROW},\n" * 2_300_000 + last + "]"


def large_lines(last):
    return f"{ROW}\n" * 1_999_999 + last


# These are also for `fmt` and editors.
TEXTS = {
    "characters": Limit("10,000,000 characters", lambda: "# " + "x" * 10_000_000, lambda: {SPEC: 2**32}, False),
    "lines": Limit("500,000 lines", lambda: 'let x = """' + "a\n" * 500_001 + '"""', can_come_last=False),
    "tokens": Limit(
        "550,000 words and marks", lambda: "let x = [" + "1," * 4_000_000 + "]", lambda: written(21_200), False
    ),
    "statement": Limit(
        "statement is longer than 200,000",
        lambda: "let x = [" + "\n" * 200_000 + "1]\nlet y = 1",
        lambda: after(13_000, "let x = [" + "1," * 100_000 + "]"),
        can_come_last=False,
    ),
    "brackets": Limit("64 deep", lambda: "let x = " + "[" * 65 + "]" * 65, lambda: "let x = " + "[" * 500_000),
    "blocks": Limit("64 deep", lambda: "suite s {\n" * 65 + "}\n" * 65),
    "operators": Limit("64 deep", lambda: "let x = 1" + " + 1" * 2000),
}
STRUCTURE = {
    "statements": Limit(
        "10,000 statements",
        lambda: "grader g {\n" + "require a\n" * 10_001 + "}",
        lambda: "grader g {\n" + "require a\n" * 180_000 + "}",
        can_come_last=False,
    ),
    "models": Limit("1,000 `model`", lambda: each(1001, 'model mTHIS { id = "openai/mTHIS" }\n')),
    "gates": Limit("100 `gate`", lambda: each(101, "gate gTHIS {}\n")),
    "matrices": Limit("100 `matrix`", lambda: each(101, "matrix mTHIS {}\n")),
    "imports": Limit(
        "32 deep",
        lambda: (
            {SPEC: 'import "0.tstone" as first'}
            | {f"{n}.tstone": f'import "{n + 1}.tstone" as next' for n in range(40)}
        ),
    ),
    "large import": Limit("10,000,000 characters", lambda: {SPEC: 'import "large.tstone"', "large.tstone": 2**32}),
    "many imports": Limit(
        "with its imports",
        lambda: importing(30, "#\n" * 10_000),
        lambda: importing(10, written(NEAR_THE_SIZE_LIMIT)),
        can_come_last=False,
    ),
    "definitions": Limit("100 deep", lambda: each(200, "let xTHIS = xNEXT\n") + "let x200 = 1\n"),
    "expression": Limit(
        "200,000 parts", lambda: cases(1, "let a0 = output\n" + each(18, "let aNEXT = aTHIS + aTHIS\n"))
    ),
    "graders": Limit(
        "10,000 parts",
        lambda: (
            'grader g0 { require output == "x" }\n' + each(40, "grader gNEXT {\nrequire gTHIS()\nrequire gTHIS()\n}\n")
        ),
    ),
    "names written out": Limit(
        "average more than 1,000 parts",
        lambda: cases(1, "let a0 = output\n" + each(15, "let aNEXT = aTHIS + aTHIS\n") + "require a15 == a14\n" * 3),
        can_come_last=False,  # small cases leave parts to spare
    ),
    "suite's lines": Limit(
        "average more than 1,000 parts",
        lambda: "suite s {\n" + each(2000, 'require output != "THIS"\n') + cases(100) + "}",
        lambda: "suite s {\n" + each(220, 'require output != "THIS"\n') + cases(10_000) + "}",
        can_come_last=False,
    ),
    "grader's lines": Limit(
        "average more than 1,000 parts",
        lambda: "grader g {\n" + each(1500, 'require output != "THIS"\n') + "}\n" + cases(100, "require g()"),
        lambda: "grader g {\n" + each(220, 'require output != "THIS"\n') + "}\n" + cases(10_000, "require g()"),
        can_come_last=False,
    ),
    "varied parts": Limit(
        "2,000,000 parts",
        lambda: VARIED.format(1000) + cases(600),
        lambda: VARIED.format(20) + written(NEAR_THE_SIZE_LIMIT),
        False,
    ),
    "grading's depth": Limit(
        "nested too deeply",
        lambda: cases(1, "let a0 = output\n" + each(70, "let aNEXT = lower(aTHIS)\n") + 'require a70 == "x"'),
    ),
    "template tags": Limit(
        "10,000 tags", lambda: template("{{ y }}" * 10_001), lambda: template("{{ y }}" * 1_000_000)
    ),
    "template tokens": Limit(
        "20,000 words and marks",
        lambda: template("{{ [" + "1," * 10_000 + "] }}"),
        lambda: template("{{ [" + "1," * 4_000_000 + "] }}"),
    ),
    "template blocks": Limit("nested too deeply", lambda: template("{% for a in [1] %}" * 30 + "{% endfor %}" * 30)),
    "template keys": Limit("64 keys", lambda: "let v = {}\n" + template("{{ v" + ".a" * 30_000 + " }}")),
    "template number": Limit("too long", lambda: template("{{ " + "9" * 5000 + " }}")),
    "cases": Limit(
        "1,000,000 cases",
        lambda: {SPEC: cases(1, loop='for x in load("rows.json")'), "rows.json": str([0] * 1_000_001)},
        lambda: {SPEC: cases(1, loop='for x in load("rows.jsonl")'), "rows.jsonl": f"{ROW}\n" * 1_000_001},
    ),
    "varied cases": Limit(
        "1,000,000 cases", lambda: VARIED.format(11) + cases(1, loop="for n in range(100_000)"), None, False
    ),
    "variations": Limit("1,000 variations", lambda: VARIED.format(1001), lambda: VARIED.format(1_000_000)),
    "candidates": Limit(
        "10,000 candidates",
        lambda: VARIED.format(101) + each(100, 'model mTHIS { id = "openai/mTHIS" }\n'),
        lambda: VARIED.format(1000) + each(1000, 'model mTHIS { id = "openai/mTHIS" }\n'),
        can_come_last=False,  # it would have too many parts
    ),
    "trials": Limit("10,000 trials", lambda: 'model m { id = "openai/m" }\nmatrix x { trials = 10_001 }'),
}
COMPUTATION = {
    "loops": Limit(
        "5,000,000 steps",
        lambda: RANGE + "let x = [len([m for m in r if m < 0]) for n in r]",
        lambda: "let r = range(2237)\nlet x = [len([m for m in r if m < 0]) for n in r]",
    ),
    "searches": Limit("5,000,000 steps", lambda: RANGE + "let x = [n for n in r if n in r]"),
    "template loops": Limit(
        "5,000,000 steps",
        lambda: "let r = range(99999)\n" + template("{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}"),
    ),
    "many long lists": Limit("250 MB", lambda: RANGE + "let x = [r[1:] for n in r]"),
    "many long texts": Limit("250 MB", lambda: LONG_TEXT + "let x = [t + string(n) for n in range(100_000)]"),
    "template doubling": Limit(
        "250 MB",
        lambda: template("{% set n = namespace(x=[1]) %}{% for a in range(60) %}{% set n.x = n.x + n.x %}{% endfor %}"),
    ),
    "doubling text": Limit(
        "longer than", lambda: 'let x0 = "xxxxxxxx"\n' + each(40, "let xNEXT = xTHIS + xTHIS\n"), None, False
    ),
    "many loops": Limit(
        "10,000,000 steps",
        lambda: RANGE + each(3, "let xTHIS = [0 in r for n in range(950)]\n"),
        lambda: RANGE + each(101, "let xTHIS = [n for n in r if n < 0]\n"),
    ),
    "many values": Limit("250 MB", lambda: RANGE + each(60, "let xTHIS = r[1:]\n")),
    "slow cases": Limit(
        "25,000,000 steps",
        lambda: RANGE + cases(1, "system = string(0 in r and n >= 0)", loop="for n in r"),
        lambda: RANGE + cases(1, "system = string([m for m in r if m == n])", loop="for n in range(254)"),
    ),
    "a few slow cases": Limit(
        "25,000,000 steps",
        lambda: (
            RANGE + cases(1, "system = string([0 in r for m in range(900 if n == 20 * round(n / 20) else 0)])", FEW)
        ),
        lambda: RANGE + cases(1, "system = string([m for m in (r if n == 20 * round(n / 20) else []) if m == n])", FEW),
    ),
    "long cases": Limit(
        "1,000 MB",
        lambda: LONG_TEXT + cases(1, "system = t + string(n)", loop="for n in range(100_000)"),
        lambda: LONG_TEXT + cases(1, "system = t + string(n)", loop="for n in range(10_001)"),
    ),
    "doubling list": Limit(
        "300,000,000 characters", lambda: "let x0 = [1]\n" + each(60, "let xNEXT = [xTHIS, xTHIS]\n")
    ),
    "deep value": Limit("128 deep", lambda: "let x0 = [1]\n" + each(60, "let xNEXT = [[[[xTHIS]]]]\n")),
    "template characters": Limit(
        "32,000,000 characters", lambda: LONG_TEXT + template("{% for a in range(321) %}{{ t }}{% endfor %}")
    ),
    "template pieces": Limit(
        "pieces", lambda: template("{% for a in range(99999) %}{% for b in range(99) %}x{% endfor %}{% endfor %}")
    ),
    "template squaring": Limit(
        "too large",
        lambda: template("{% set n = namespace(x=99) %}{% for a in range(60) %}{% set n.x = n.x * n.x %}{% endfor %}"),
    ),
    "template width": Limit("at most 100,000", lambda: template("{{ 'x' | center(10000000000) }}")),
    "template format": Limit("at most 100,000", lambda: template("{{ '%10000000000s' | format('x') }}")),
}
DATA = {
    "large file": data("256 MB", "large.csv", lambda: 2**32),
    "compressed file": data(
        "256 MB",
        "bomb.jsonl.gz",
        lambda: gzip.compress(b"0" * 2**22) * 1000,
        lambda: gzip.compress("".join(f"{[*range(n, 10**6, 9973)]}\n" for n in range(9973)).encode()) * 40,
    ),
    "rows": data("2,000,000 rows", "rows.jsonl", lambda: "\n" * 2_000_000 + "{}", lambda: f"{ROW}\n" * 2_000_001),
    "table rows": data(
        "2,000,000 rows", "rows.csv", lambda: "a" + "\n" * 2_000_000 + "x", lambda: "a,b,c,d\n" + CELLS * 2_000_000
    ),
    "values": data(
        "20,000,000 values",
        "values.json",
        lambda: "[" + "0," * 20_000_001 + "0]",
        lambda: "[" + '"a, b and c",' * 20_000_001 + "0]",
    ),
    "values in a line": data("20,000,000 values", "values.jsonl", lambda: "[" + "0," * 20_000_001 + "0]"),
    "nested data": data("100 deep", "deep.json", lambda: "[" * 1_000_000, lambda: large_json("[" * 100 + "]" * 100)),
    "nested line": data(
        "100 deep", "deep.jsonl", lambda: "[" * 101 + "]" * 101, lambda: large_lines("[" * 101 + "]" * 101)
    ),
    "long integer": data("1,000 digits", "long.json", lambda: "9" * 1_000_000, lambda: large_json("9" * 1001)),
    "long integer in a line": data("1,000 digits", "long.jsonl", lambda: "9" * 1001, lambda: large_lines("9" * 1001)),
}
LIMITS = TEXTS | STRUCTURE | COMPUTATION | DATA
