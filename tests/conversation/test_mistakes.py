import pytest

REFUND = 'tool refund(order_id: string, amount: number) { returns = "ok" }\ntool look() { returns = 1 }\n'


def case(line, settings="tools = [refund]", loop=""):
    return f'{REFUND}case c {loop} {{\nprompt = "Go."\n{settings}\nrequire {line}\n}}\n'


def responder(rules, settings=""):
    return case("trace.called(refund)", f"tools = [refund]\nresponder = r\n{settings}") + f"responder r {{\n{rules}\n}}"


ROWS = 'for row in [{ calls: [{ name: "refund", args: {} }] }, { calls: [{ name: "%s", args: { %s: 1 } }] }]'
EACH = "all([trace.called(each.name, args: each.args) for each in row.calls])"
MISTAKES = [
    (case("trace.called(refnd)"), "unknown-name", "did you mean `refund`?"),
    (case('trace.called("refnd")'), "unknown-tool", "did you mean `refund`?"),
    (case('not trace.asked(before: "refnd")'), "unknown-tool", "`refund`"),
    (case('trace.in_order(["refund", "refnd"])'), "unknown-tool", "`refund`"),
    (case('trace.before(refund, "refnd")'), "unknown-tool", "`refund`"),
    (case('"refnd" not in trace.tools'), "unknown-tool", "`refund`"),
    (case('all([each.name != "refnd" for each in trace.calls])'), "unknown-tool", "`refund`"),
    ("import std.behaviour\n" + case('behaviour.avoids(["refnd"])'), "unknown-tool", "`refund`"),
    (case(EACH, loop=ROWS % ("refnd", "amount")), "unknown-tool", "item 2"),
    (case(EACH, loop=ROWS % ("refund", "amout")), "unknown-parameter", "`amount`"),
    (case('trace.called(refund, args: { order: "1" })'), "unknown-parameter", "`order_id`"),
    (case("trace.count(args: { amout: 1 }) == 0"), "unknown-parameter", "`amount`"),
    (case("trace.f1([refund], args: [{ amout: 1 }]) == 1"), "unknown-parameter", "`amount`"),
    (case("trace.f1([refund], args: [{}, {}]) == 1"), "bad-arguments", "one map for each"),
    (case("trace.called(refund, args: { order_id: 1182 })"), "type-mismatch", "expected string"),
    (case("trace.last(refund).args.amout > 1"), "unknown-key", "`amount`"),
    (case("trace.called(look)"), "tool-not-offered", "`tools`"),
    (case("trace.called(look)", ""), "tool-not-offered", "`tools`"),
    (case("changed_only([])"), "missing-key", "state"),
    (case("trace.called(refund)", "tools = [refund, refund]"), "bad-value", "two of these"),
    (case('output == "a"', "turn { require len(output) > 1 }"), "missing-key", "prompt"),
    (case('output == "a"', "turn { prompt = output }"), "grading-only", "output"),
    (case('output == "a"', 'turn { prompt = ["a", 1] }'), "bad-value", "image"),
    (case('output == "a"', 'turn { prompt = [image("a.png")] }'), "missing-file", "a.png"),
    (case('output == "a"', 'turn { prompt = [image("spec.tstone")] }'), "bad-file", "PNG"),
    (responder('deny when call.name == "refnd"'), "unknown-word", "`refund`"),
    (responder("deny when call.args.amout > 1"), "unknown-key", "`amount`"),
    (responder('rewrite { amount: "1" }'), "type-mismatch", "number"),
    (responder('deny when "a" in message'), "grading-only", "`call`"),
    (responder("reply output"), "grading-only", "`message`"),
    (responder("reply"), "bad-rule", "needs a value"),
    (responder("allow\ndeny when call.kind == write"), "bad-rule", "never be reached"),
    (responder('reply "{{ facts.order }}"', "facts = { ordr: 1 }"), "unknown-key", "`ordr`"),
    (responder('persona = "Curt."'), "missing-key", "`model`"),
    ('tool t() { description = "a" }', "missing-key", "`returns"),
    ('tool t() {\nreturns = 1\nmcp = "a"\n}', "conflicting-keys", "not both"),
    ('tool t(a: string) { python = "t.py:t" }', "unknown-parameter", "`a`"),
    ('tool t() { python = "t.py:t" }', "bad-arguments", "`b`"),
    ("tool t(a: model) { returns = 1 }", "unknown-type", "cannot pass"),
    ('tool t() {\nreturns = 1\nschema = { type: "objet" }\n}', "bad-value", "object"),
    ('tool t() { replay = [{ result: "a" }] }', "bad-recording", "`args`"),
    ('tool t {\nmcp = "server"\nenv = { API_KEY: "abc" }\n}', "literal-secret", "env("),
    (
        case("trace.called(refund)") + 'model m { answers = [{ prompt: "Go.", output: "a" }] }',
        "bad-recording",
        "live models",
    ),
]


@pytest.mark.parametrize(("spec", "code", "words"), MISTAKES, ids=range(len(MISTAKES)))
def test_mistake(workspace, spec, code, words):
    workspace.write("def t(state, b): pass\n", "t.py")
    (found,) = workspace.diagnostics(spec)
    assert found.code == code and words in f"{found.message} {found.hint}", found


@pytest.mark.parametrize(
    "spec",
    [
        case('trace.called("Bash", args: { command: "ls" })', ""),
        case('trace.called("anything")', "tools = [refund, all]") + 'tool all { mcp = "server" }',
        case("all([trace.called(name) for name in trace.tools])"),
        case("all([trace.called(each) for each in [refund]])"),
        case(EACH, loop=ROWS % ("refund", "amount")),
        case("trace.called(row.tool)", loop="for row in [{ tool: refund }]"),
    ],
)
def test_names_that_cannot_be_known_stay_free(workspace, spec):
    assert workspace.diagnostics(spec) == []
    assert workspace.plan().to_json()


def test_only_what_can_change_an_attempt_changes_its_input(workspace):
    def given(spec):
        plan = workspace.plan(spec)
        return [plan.input_of(*each) for each in plan.all_cases()]

    spec = responder('reply "a"', 'facts = "x"\nstate = { n: 1 }\nmax_steps = 4\nturn { prompt = "More." }')
    assert given(spec) == given(
        spec.replace("called(refund)", "succeeded(refund)").replace("= r\n", "= s\n").replace("r r", "r s")
    )
    edits = [
        ('"ok"', '"no"'),
        ('"a"', '"b"'),
        ('"x"', '"y"'),
        ("n: 1", "n: 2"),
        ("= 4", "= 5"),
        ("More", "Less"),
        (": number", ": integer"),
    ]
    assert all(given(spec.replace(*edit)) != given(spec) for edit in edits)


def test_a_tool_can_be_varied_and_a_responder_cannot(workspace):
    matrix = 'param word = "a"\nmodel m { id = "openai/m" }\n'
    matrix += 'matrix x {\nmodels = [m]\nvary word in { a: "a", b: "b" }\n}\n'
    plan = workspace.plan(matrix + responder("allow").replace('returns = "ok"', "returns = word"))
    assert len({each.tools["refund"].identity for each in plan.variations.values()}) == 2
    assert plan.from_json(plan.to_json()) == plan
    assert "bad-vary" in [each.code for each in workspace.diagnostics(matrix + responder("reply word"))]
