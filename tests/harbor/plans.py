"""Small plans built by hand, so that these tests hold whatever the compiler does."""

from touchstone_lang.plan.case import Case, Grading
from touchstone_lang.plan.plan import Plan, Variation

OUTPUT = ["call", ["output"]]
COST = ["call", ["cost"]]


def const(value):
    return ["const", value]


def contains(text):
    return ["call", ["contains"], OUTPUT, text]


def scored(*lines, threshold=1):
    parts = [part for n, (_, test) in enumerate(lines) for part in (test, const(1), const(f"line {n}"))]
    return ["scored", [kind for kind, _ in lines], const(threshold), *parts]


HAS_VALUE = ("require", contains(["slot", 0]))
CHEAP = ["operator", "<", COST, const(0.01)]
GRADINGS = {
    "plain": Grading(tree=scored(HAS_VALUE), reads=("output",)),
    "exact": Grading(tree=scored(("require", ["operator", "==", OUTPUT, ["slot", 0]])), reads=("output",)),
    "partial": Grading(
        tree=scored(HAS_VALUE, ("score", contains(const("because"))), ("score", contains(const("so"))), threshold=0.6),
        reads=("output",),
    ),
    "cheap": Grading(tree=scored(HAS_VALUE, ("require", CHEAP)), reads=("output", "cost")),
}


def case(name="sum", grading="plain", prompt="What is 17 + 25?", system=None, **fields):
    messages = [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": prompt}]
    defaults = {"messages": messages, "values": ["42"], "solution": "42 because so"}
    return Case(id=f"main/{name}", suite="main", grading=grading, **defaults | fields)


def plan(*cases, gradings=None, candidates=(), trials=1):
    return Plan(
        name="quiz",
        trials=trials,
        variations={"": Variation(name="", cases=list(cases))},
        candidates=list(candidates),
        gradings=gradings or GRADINGS,
    )
