"""`test`: graders have tests of their own."""

from dataclasses import replace

from touchstone_lang.grading.changes import changes_between
from touchstone_lang.grading.trace import single_reply
from touchstone_lang.plan.plan import Plan
from touchstone_lang.plan.spec_test import Expectation, SpecTest
from touchstone_lang.semantics.bindings import check_names
from touchstone_lang.semantics.blocks.environment import MADE
from touchstone_lang.semantics.body import read_body
from touchstone_lang.semantics.kinds import KINDS, Key, Kind, register
from touchstone_lang.semantics.lines import lower_lines, store_grading
from touchstone_lang.semantics.scope import Scope, Symbol
from touchstone_lang.semantics.session import Abandoned
from touchstone_lang.semantics.types import DURATION, MAP, MONEY, NUMBER, STRING, WHOLE, list_of
from touchstone_lang.semantics.written_steps import checked_steps
from touchstone_lang.syntax import tree
from touchstone_lang.syntax.diagnostic import Mistake
from touchstone_lang.syntax.inline import inline


def _conclude(symbol: Symbol, plan: Plan) -> SpecTest:
    body = read_body(symbol.node, symbol.scope)
    scope = body.enter(symbol.scope)
    expectations = []
    for line in body.lines:
        with scope.session.recovering():
            assert isinstance(line, tree.Line)
            expectations.append(_expectation(line, scope))
    check_names(scope)
    values = body.values(scope)
    if not body.lines:
        raise Mistake("nothing-to-grade", "this test expects nothing", symbol.span, "add an `expect` line")
    if len(expectations) < len(body.lines):
        raise Abandoned
    if "final_state" in values and "state" not in values:
        raise Mistake(
            "missing-key",
            "a `final_state` needs a `state` before it",
            body.span("final_state"),
            "add `state = { ... }`",
        )
    messages = [{"role": "user", "content": values.pop("prompt")}] if "prompt" in values else []
    setting = {key: values.pop(key, None) for key in ("state", "environment", "script")}
    setting["environment"] = setting["environment"] and MADE[scope.module.world][setting["environment"]]
    reply = single_reply(values.pop("output"))
    if "logprobs" in values:
        reply["steps"][0]["logprobs"] = [{"token": "", "logprob": each} for each in values.pop("logprobs")]
    reply["steps"][:0] = values.pop("steps", [])
    if setting["state"] is not None:
        reply["changes"] = changes_between(setting["state"], values.pop("final_state", setting["state"]))
    attempt = {**reply, **values}
    return SpecTest(name=symbol.name, attempt=attempt, messages=messages, expectations=tuple(expectations), **setting)


def _expectation(line: tree.Line, scope: Scope) -> Expectation:
    test = line.test
    positive = test.operand if isinstance(test, tree.Unary) and test.operator == "not" else test
    key, _ = store_grading(lower_lines([replace(line, test=positive)], None, scope, scope.span(line)), scope.session)
    label = line.label.value if line.label else inline(test)
    return Expectation(label=label, grading=scope.session.gradings[key], passes=positive is test)


register(
    Kind(
        "test",
        "An answer written by hand, and what graders should make of it. `touchstone test` runs it.",
        keys={
            "output": Key(STRING, "The answer to grade.", required=True),
            "prompt": Key(STRING, "What was asked, for graders and judges that read it."),
            "steps": Key(
                list_of(MAP),
                'What came before the answer: `{ agent: "..." }`, `{ user: "..." }`, or `{ call: "name" }` with any of '
                "`args`, `result`, `failed`, `kind` and `permission`.",
                convert=checked_steps,
            ),
            "state": Key(MAP, "The state before the first tool call."),
            "final_state": Key(MAP, "The state that the tools left. By default it is unchanged."),
            "environment": replace(
                KINDS["environment"].case_keys["environment"],
                doc="Where `workspace` lines look. An empty sandbox by default.",
                given=False,
            ),
            "script": Key(STRING, "Shell commands that stand for what an agent did in the workspace."),
            "logprobs": Key(list_of(NUMBER), "The log probability of each token of the answer, for `perplexity`."),
            "cost": Key(MONEY, "What the answer cost."),
            "latency": Key(DURATION, "How long it took."),
            "input_tokens": Key(WHOLE, "The tokens that it read."),
            "output_tokens": Key(WHOLE, "The tokens that it wrote."),
        },
        statements=("let", "expect"),
        title="string",
        referable=False,
        conclude=_conclude,
        plan_field="tests",
    )
)
