"""The evaluator against a plain reading of the language's rules, on seeded random trees."""

import json
import operator
import random
from fractions import Fraction

from touchstone_lang.grading.evaluator import prepare
from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.frame import Frame, Trial
from touchstone_lang.grading.grade import Grader

CONSTANTS = [None, True, False, 0, 1, -1, 2, 2.0, 0.5, "", "a", "ab", [], [1], [True], [1, "a"], {"a": 1}, {"a": True}]
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISONS = [*ORDER, "==", "!=", "in", "not in"]


def some_value(draw, depth):
    form = draw.choice(["const", "operator", "list", "if", "slice", "condition"]) if depth else "const"
    if form == "const":
        return ["const", draw.choice(CONSTANTS)]
    if form == "condition":
        return some_condition(draw, depth)
    left, right = some_value(draw, draw.randrange(depth)), some_value(draw, draw.randrange(depth))
    if form == "operator":
        return ["operator", draw.choice([*ARITHMETIC, "index"]), left, right]
    if form == "slice":
        return ["operator", "slice", left, right, ["const", draw.choice([None, 1, -1])]]
    return ["list", None, left, right] if form == "list" else ["if", None, some_condition(draw, depth - 1), left, right]


def some_condition(draw, depth):
    form = draw.choice(["operator", "operator", "not", "and", "or"]) if depth else "const"
    if form == "const":
        return ["const", draw.random() < 0.5]
    if form == "operator":
        return [form, draw.choice(COMPARISONS), some_value(draw, depth - 1), some_value(draw, depth - 1)]
    return [form, None, *(some_condition(draw, depth - 1) for _ in range(1 if form == "not" else 2))]


def is_number(value):
    return type(value) in (int, float)


def canonical(value):
    return json.dumps(json.loads(json.dumps(value), parse_int=float, parse_float=lambda text: float(text) + 0.0))


def need(condition):
    if not condition:
        raise Lack


def position(value):
    need(is_number(value) and value % 1 == 0)
    return int(value)


def reference(tree):
    form, data, *children = tree
    match form:
        case "const":
            return data
        case "list":
            return [reference(child) for child in children]
        case "not":
            return not reference(children[0])
        case "and":
            return all(map(reference, children))
        case "or":
            return any(map(reference, children))
        case "if":
            return reference(children[1 if reference(children[0]) else 2])
    return operate(data, *map(reference, children))


def operate(symbol, left, right, stop=None):
    numbers = is_number(left) and is_number(right)
    match symbol, left, right:
        case "==" | "!=", _, _:
            return (canonical(left) == canonical(right)) == (symbol == "==")
        case "in" | "not in", _, list():
            return (canonical(left) in map(canonical, right)) == (symbol == "in")
        case "in" | "not in", str(), str() | dict():
            return (left in right) == (symbol == "in")
        case ("+", str(), str()) | ("+", list(), list()):
            return left + right
        case "+", dict(), dict():
            return left | right
        case "index", dict(), str() if right in left:
            return left[right]
        case "index", list() | str(), _ if -len(left) <= position(right) < len(left):
            return left[int(right)]
        case "slice", list() | str(), _:
            return left[None if right is None else position(right) : stop]
        case _ if symbol in ORDER and (numbers or type(left) is type(right) is str):
            return ORDER[symbol](left, right)
    need(symbol in ARITHMETIC and numbers and (symbol != "/" or right != 0))
    return ARITHMETIC[symbol](left, right)


def outcome(evaluate, argument):
    try:
        return canonical(evaluate(argument))
    except Lack:
        return "lack"


def test_expressions_agree_with_the_reference():
    draw = random.Random(4)
    lacking = 0
    for _ in range(10_000):
        tree = some_value(draw, 3)
        expected = outcome(reference, tree)
        assert outcome(prepare(json.loads(json.dumps(tree))), Frame()) == expected, tree
        lacking += expected == "lack"
    assert 2000 < lacking < 8000


LACKING = ["operator", "index", ["const", {}], ["const", "key"]]
BROKEN = ["todo", "not written"]


def scored(lines, threshold=1):
    parts = [part for _, test, weight in lines for part in (test, ["const", weight], ["const", "label"])]
    return ["scored", [kind for kind, _, _ in lines], ["const", threshold], *parts]


def grade(tree):
    return Grader(tree, ()).grade(Trial({"output": "text", "stop": "done"}, [], {}), [])


def passes(lines):
    return ["operator", "index", scored(lines), ["const", "passed"]]


def some_line(draw):
    kind = draw.choice(["require", "score", "score"])
    values = [True, True, True, False] + ([0.1, 0.7, 1] if kind == "score" else [])
    test = draw.choices([["const", draw.choice(values)], LACKING, BROKEN], [20, 2, 1])[0]
    return kind, test, draw.choice([1, 2, 0.1, 0.3])


def reference_grade(lines, threshold):
    earned = possible = Fraction(0)
    for wanted in ("require", "score"):
        for _, test, weight in (line for line in lines if line[0] == wanted):
            if test is BROKEN:
                return "error", None
            value = Fraction(0) if test is LACKING else Fraction(str(float(test[1])))
            if wanted == "require" and not value:
                return "failed", 0
            if wanted == "score":
                earned, possible = earned + value * Fraction(str(weight)), possible + Fraction(str(weight))
    score = earned / possible if possible else 1
    return "passed" if score >= Fraction(str(threshold)) else "failed", float(round(score, 9))


def test_scores_agree_with_exact_arithmetic():
    draw = random.Random(5)
    seen = set()
    for _ in range(3000):
        lines, threshold = [some_line(draw) for _ in range(draw.randint(1, 5))], draw.choice([0, 0.1, 0.5, 0.7, 1])
        found = grade(scored(lines, threshold))
        assert (found["outcome"], found.get("score")) == reference_grade(lines, threshold), (lines, threshold)
        seen.add(found["outcome"])
    assert seen == {"passed", "failed", "error"}


def test_not_gives_the_opposite_unless_the_line_could_not_be_read():
    draw = random.Random(6)
    for _ in range(2000):
        condition = some_condition(draw, 3)
        expected = {"true": ["passed", "failed"], "false": ["failed", "passed"], "lack": ["failed", "failed"]}
        # The same holds when the condition is within a grader, however many graders deep.
        test = condition
        for _ in range(3):
            verdicts = [grade(scored([("require", each, 1)]))["outcome"] for each in (test, ["not", None, test])]
            assert verdicts == expected[outcome(reference, condition)], condition
            test = passes([("require", test, 1)])
