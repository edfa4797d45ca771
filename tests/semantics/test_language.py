import gzip
import json

import pytest

from tests.support.workspace import Workspace
from touchstone_lang.errors import UserError
from touchstone_lang.grading.frame import Trial
from touchstone_lang.grading.grade import Grader
from touchstone_lang.grading.trace import single_reply
from touchstone_lang.plan.plan import Plan

GRADED = '\n  require contains(output, "x")\n'
LIVE = 'model m { id = "openai/gpt-5-mini" }\n'


def cases(plan):
    return [case for _, case in plan.all_cases()]


def prompt(workspace, expression, before=""):
    return cases(workspace.plan(f"{before}\ncase a {{\n  prompt = {expression}{GRADED}}}"))[0].messages[-1]["content"]


def grade(plan, output, index=0, **figures):
    case = cases(plan)[index]
    grading = plan.gradings[case.grading]
    return Grader(grading.tree, grading.reads).grade(Trial(single_reply(output) | figures, [], {}), case.values)


def lines(workspace, text, before=""):
    return workspace.plan(f'{before}\ncase a {{\n  prompt = "?"\n  {text}\n}}')


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("string(1_000 + 2 * 3 - 4 / 2)", "1004"),
        ("string(1 <= 3 <= 5 and not 1 < 3 < 2)", "true"),
        ('"yes" if 90s > 1m and 1h == 60m and 500ms < 1s and 1MB == 1024KB else "no"', "yes"),
        ("string([x * 2 for x in [1, 2, 3] if x != 2][-1:])", "[6]"),
        ('{ "Full name": "Ada" }["Full name"][0:2]', "Ad"),
        ('string("b" in ["a", "b"] and "k" not in { a: 1 })', "true"),
        (r'r"{{ x }}\d"', r"{{ x }}\d"),
        ('"""\n    one\n      two\n    """', "one\n  two\n"),
        ("\"{{ [1, true, none] }} {{ {'a': 1.5} }} {# kept #}\"", '[1, true, null] {"a": 1.5} {# kept #}'),
        ('"{% for x in [1, 2] %}{{ loop.index }}={{ x }};{% endfor %}"', "1=1;2=2;"),
        ("\"{{ 'is ' ~ true }} {{ ['<a>'] | tojson }} {{ [1, false] | join('/') }}\"", 'is true ["<a>"] 1/false'),
    ],
)
def test_expressions_and_templates(workspace, expression, text):
    assert prompt(workspace, expression) == text


@pytest.mark.parametrize(
    "use", ["n | trim", "'a' | replace('a', n)", "'%s' | format(n)", "'%s' % n", "[n] | map('upper') | join", "n ~ ''"]
)
def test_no_filter_turns_null_or_a_bool_into_python_words(workspace, use):
    spec = 'let n = %s\ncase a {\n  prompt = "{{ (' + use.replace("%", "%%") + ') | lower }}"' + GRADED + "}"
    assert [each.code for each in workspace.diagnostics(spec % "null")] == ["bad-value"]
    assert (
        cases(workspace.plan(spec.replace(" | lower", "").replace("upper", "trim") % "true"))[0].messages[0]["content"]
        == "true"
    )


def test_a_dot_in_a_template_reads_only_data(workspace):
    before = 'let row = { items: "the column", weight: 2 }'
    assert prompt(workspace, '"{{ row.items }} {{ row.items | upper }} {{ row.weight }}"', before) == (
        "the column THE COLUMN 2"
    )
    (error,) = workspace.diagnostics(f'let s = "a"\ncase a {{\n  prompt = "{{{{ s.__class__ | string }}}}"{GRADED}}}')
    assert error.code == "type-mismatch"


def test_a_template_file_sees_the_names_in_scope_and_a_plain_file_is_left_alone(workspace):
    workspace.write("Hello {{ name }}\n", "greeting.j2")
    assert prompt(workspace, 'template("greeting.j2") + file("greeting.j2")', 'let name = "you"') == (
        "Hello you\nHello {{ name }}\n"
    )


def test_each_row_may_choose_its_template(workspace):
    workspace.write("A {{ row.q }}", "a.j2")
    workspace.write("B {{ row.q }}", "b.j2")
    workspace.rows("rows.jsonl", [{"t": "a.j2", "q": "1"}, {"t": "b.j2", "q": "2"}])
    plan = workspace.plan(f'case a for row in load("rows.jsonl") {{\n  prompt = template(row.t){GRADED}}}')
    assert [case.messages[0]["content"] for case in cases(plan)] == ["A 1", "B 2"]


def test_set_values_take_the_type_of_their_default_and_are_never_rendered(workspace):
    params = 'param s = "a"\nparam n = 1\nparam xs = ["a"]\n'
    spec = params + 'case a {\n  prompt = "{{ s }} {{ n }} {{ xs }}"' + GRADED + "}"
    plan = workspace.plan(spec, settings={"s": "{{ n }}", "n": "2.5", "xs": '["{{ s }}"]'})
    assert cases(plan)[0].messages[0]["content"] == '{{ n }} 2.5 ["{{ s }}"]'
    with pytest.raises(UserError, match="takes a number"):
        workspace.plan(settings={"n": "2s"})
    with pytest.raises(UserError) as raised:
        workspace.plan(settings={"xz": "1"})
    assert "there is" not in raised.value.hint and "`xs`" in raised.value.hint


def test_a_suite_serves_its_cases(workspace):
    plan = workspace.plan("""
        suite s {
          let tone = "plainly"
          system = "Speak {{ tone }}."
          prompt = "Define {{ word }}."
          require contains(output, word)
          case a { let word = "cat" }
          case b {
            let word = "dog"
            let tone = "loudly"
            prompt = "What is a {{ word }}?"
            require len(output) < 5
          }
        }
    """)
    first, second = cases(plan)
    assert [message["content"] for message in first.messages] == ["Speak plainly.", "Define cat."]
    assert [message["content"] for message in second.messages] == ["Speak loudly.", "What is a dog?"]
    assert [grade(plan, text, 1)["outcome"] for text in ("dog", "a long dog", "cat")] == ["passed", "failed", "failed"]


def test_imports_keep_their_own_names_and_paths(workspace):
    workspace.write(
        'let words = load("words.json")\ngrader polite() { require contains(output, words[0]) }', "lib/g.tstone"
    )
    workspace.write('["please"]', "lib/words.json")
    plan = lines(workspace, "require ours.polite()", 'import "lib/g.tstone" as ours\nlet words = 1')
    assert grade(plan, "yes please")["outcome"] == "passed"


def test_a_suite_may_share_its_name_with_an_import_or_a_built_in(workspace):
    plan = workspace.plan(f"""
        import std.math
        {LIVE}
        suite math {{ case a {{
          prompt = "?"
          require math.final_number(1)
        }} }}
        suite latency {{ case a {{
          prompt = "?"
          require latency < 1s
        }} }}
        matrix m {{ suites = [math, latency] }}
    """)
    assert [case.id for case in cases(plan)] == ["math/a", "latency/a"]


class TestIds:
    SPEC = 'case a for row in load("rows.jsonl") {\n  prompt = "%s"\n  require output == row.answer\n}'

    def ids(self, workspace, rows, template="{{ row.q }}"):
        workspace.rows("rows.jsonl", rows)
        return [case.id for case in cases(workspace.plan(self.SPEC % template))]

    def test_they_follow_what_the_candidate_sees_of_the_row(self, workspace):
        (first,) = self.ids(workspace, [{"q": "1+1", "answer": "3", "note": "a"}])
        assert self.ids(workspace, [{"q": "1+1", "answer": "2", "note": "b"}], "Please: {{ row.q | trim }}") == [first]
        assert self.ids(workspace, [{"q": "1+2", "answer": "3", "note": "a"}]) != [first]

    def test_equal_rows_are_numbered_and_an_id_column_wins(self, workspace):
        first, second = self.ids(workspace, [{"q": "x", "answer": "1"}, {"q": "x", "answer": "2"}])
        assert second == f"{first}~2"
        assert self.ids(workspace, [{"id": 7, "q": "x", "answer": "1"}]) == ["main/a/7"]

    def test_they_agree_across_variations_that_read_different_columns(self, workspace):
        workspace.rows("rows.jsonl", [{"q": "x", "hint": "h", "answer": "1"}])
        workspace.write("{{ row.q }}", "plain.j2")
        workspace.write("{{ row.q }} {{ row.hint }}", "hinted.j2")
        plan = workspace.plan(f"""
            param path = "plain.j2"
            {LIVE}
            case a for row in load("rows.jsonl") {{
              prompt = template(path)
              require output == row.answer
            }}
            matrix all {{ vary path in {{ plain: "plain.j2", hinted: "hinted.j2" }} }}
        """)
        assert [each.name for each in plan.candidates] == ["m(path: plain)", "m(path: hinted)"]
        assert len({case.id for case in cases(plan)}) == 1


class TestScoring:
    def test_requires_gate_and_scores_weigh(self, workspace):
        text = 'score len(output) < 9 weight 2\nscore not contains(output, "sorry")\nrequire contains(output, "42")'
        plan = lines(workspace, f"{text}\nthreshold = 60%")
        found = [grade(plan, answer) for answer in ("42", "sorry 42", "it is 42, I think", "41")]
        assert [(each["outcome"], each["score"]) for each in found] == [
            ("passed", 1),
            ("passed", 0.666666667),
            ("failed", 0.333333333),
            ("failed", 0),
        ]
        assert [line["outcome"] for line in found[3]["lines"]] == ["failed", "skipped", "skipped"]

    @pytest.mark.parametrize(
        "test",
        ["not json(output).a == 1", "not one()", "one() == false", "false if one() else true", "not (one() or one())"],
    )
    def test_what_an_answer_lacks_fails_the_line_however_it_is_negated(self, workspace, test):
        plan = lines(workspace, f"require {test}", "grader one() { require json(output).a == 1 }")
        assert [grade(plan, text)["outcome"] for text in ('{"a": 2}', '{"a": 1}', "{}", "no")] == [
            "passed",
            *["failed"] * 3,
        ]

    def test_a_weight_of_zero_from_data_does_not_drop_a_line_unnoticed(self, workspace):
        spec = 'case a for n in [0, 1] {\nprompt = string(n)\nrequire len(output) > 0\nscore output == "x" weight %s\n}'
        plan = workspace.plan(spec % "n when n > 0")
        assert [grade(plan, "y", index)["score"] for index in (0, 1)] == [1, 0]
        assert [each.code for each in workspace.diagnostics(spec % "n")] == ["bad-value"]

    def test_one_grader_may_make_up_for_another(self, workspace):
        graders = 'grader a() { require json(output).a == 1 }\ngrader b() { require output == "one" }'
        assert grade(lines(workspace, "require a() or b()", graders), "one")["outcome"] == "passed"

    def test_an_unknown_cost_is_an_error_and_an_empty_answer_fails(self, workspace):
        plan = lines(workspace, 'score cost < $1\nscore not contains(output, "x")\nthreshold = 50%')
        assert grade(plan, "a")["outcome"] == "error"
        assert grade(plan, "a", cost=0.5)["outcome"] == "passed"
        assert grade(plan, " \n", cost=0.5)["outcome"] == "failed"

    def test_a_branch_that_a_row_never_takes_is_not_checked_against_it(self, workspace):
        workspace.rows("rows.jsonl", [{"kind": "number", "answer": "4"}, {"kind": "text", "answer": "four"}])
        plan = workspace.plan("""
            case a for row in load("rows.jsonl") {
              prompt = row.kind
              require row.kind != "number" or last_number(output) == number(row.answer)
              require output == row.answer if row.kind == "text" else last_number(output) == number(row.answer)
            }
        """)
        assert [grade(plan, "4", 0)["outcome"], grade(plan, "four", 1)["outcome"]] == ["passed", "passed"]

    def test_graders_in_a_loop_get_each_item(self, workspace):
        grader = "grader has(word: string) { let w = lower(word)\n require contains(output, w) }"
        plan = lines(workspace, 'score share([has(x) for x in ["A", "B"]])\nthreshold = 100%', grader)
        assert [grade(plan, text)["score"] for text in ("ab", "b", "c")] == [1, 0.5, 0]

    def test_a_failed_line_shows_its_parts(self, workspace):
        plan = lines(workspace, 'let n = last_number(output)\nrequire n + 1 == number("7")')
        (line,) = grade(plan, "Of 100, 20%")["lines"]
        assert line["values"] == {"output": '"Of 100, 20%"', "n": "20", "n + 1": "21", 'number("7")': "7"}

    def test_a_template_in_a_line_may_read_the_answer(self, workspace):
        assert grade(lines(workspace, 'require "<{{ output }}>" == "<{x}>"'), "{x}")["outcome"] == "passed"


def test_equal_input_gives_equal_bytes_wherever_it_lies(tmp_path):
    plans = []
    for name, extra in (("one", ""), ("two", "# a comment\n\nlet unused = [x for x in [1]]\n")):
        (tmp_path / name).mkdir()
        workspace = Workspace(tmp_path / name)
        (workspace.root / "rows.jsonl.gz").write_bytes(gzip.compress(b'{"q": "?", "words": ["a", "b"]}\n'))
        plans.append(
            workspace.plan(f"""{extra}{LIVE}
                case a for row in load("rows.jsonl.gz") {{
                  let text = lower(output)
                  prompt = row.q
                  require all([contains(text, word) for word in row.words])
                }}
            """).to_json()
        )
    assert plans[0] == plans[1]
    assert Plan.from_json(plans[0]).to_json() == plans[0]


def test_a_plan_from_a_newer_version_is_refused():
    with pytest.raises(UserError, match="format 99"):
        Plan.from_json(json.dumps({"format": 99}))


def test_only_the_chosen_matrix_runs(workspace):
    spec = f'{LIVE}case a {{\n  prompt = "?"{GRADED}}}\nmatrix quick {{}}\nmatrix deep {{ trials = 5 }}'
    assert workspace.plan(spec, matrix="deep").trials == 5
    with pytest.raises(UserError, match="several matrices"):
        workspace.plan()
    assert workspace.diagnostics() == []


@pytest.mark.parametrize(
    "text",
    [
        "let a = " + "[" * 500 + "]" * 500,
        "let a = " + " + ".join(["1"] * 5000),
        "".join(f"let a{n} = a{n + 1}\n" for n in range(500)) + "let a500 = 1",
        "grader g0() { require len(output) > 0 }\n"
        + "".join(f"grader g{n + 1}() {{ require g{n}() and g{n}() and g{n}() }}\n" for n in range(40)),
        f"case a for n in range(20_000) {{\n  prompt = string(n){GRADED}}}\n{LIVE}"
        "param p = 1\nmatrix m { vary p in range(51) }",
    ],
    ids=["brackets", "operators", "definitions", "graders", "cases"],
)
def test_input_past_a_limit_is_refused(workspace, text):
    assert "limit" in {each.code for each in workspace.diagnostics(text)}


WHEN = """
grader brief() { score len(output) < 5 }
case a for row in [{ kind: "sum", answer: "4" }, { kind: "chat", answer: "" }] {
  prompt = row.kind
  require last_number(output) == number(row.answer) when row.kind == "sum"
  score brief() weight 3 when row.kind != "sum" as "short"
  %s
}
"""


def test_a_line_counts_only_when_its_condition_holds(workspace):
    plan = workspace.plan(WHEN % 'score contains(output, "!")')
    assert [grade(plan, "It is 4!", index)["score"] for index in (0, 1)] == [1, 0.25]
    assert [line["outcome"] for line in grade(plan, "Hi", 1)["lines"]] == ["skipped", "passed", "failed"]


@pytest.mark.parametrize(
    ("spec", "code"),
    [
        (WHEN.replace('!= "sum"', '== "sum"') % "", "nothing-to-grade"),
        (WHEN % 'require true when output == ""', "grading-only"),
        (LIVE + WHEN % "" + "gate g { require must_pass() when true }", "misplaced"),
    ],
)
def test_a_condition_cannot_hide_a_mistake(workspace, spec, code):
    assert [each.code for each in workspace.diagnostics(spec)] == [code]
