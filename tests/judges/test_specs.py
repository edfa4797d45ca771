"""Mistakes in judges and audits are found before any call."""

import pytest

from tests.judges.judging import audit_block, judge_block, write_gold, write_spec
from touchstone_lang.bundled import STDLIB
from touchstone_lang.plan.plan import Plan


@pytest.mark.parametrize(
    ("judge", "line", "code"),
    [
        ('judge j { rubric = "?" }', "require j()", "missing-key"),
        ("judge j { model = judging }", "require j()", "missing-key"),
        ('judge j {\n model = recorded\n rubric = "?"\n}', "require j()", "bad-value"),
        ('judge j {\n jury = [judging, judging]\n rubric = "?"\n}', "require j()", "bad-value"),
        (judge_block("jury = [judging]"), "require j()", "conflicting-keys"),
        (judge_block("scale = 1..5\n choices = { a: 1, b: 0 }"), "require j()", "conflicting-keys"),
        (judge_block("scale = 5..1"), "require j()", "bad-value"),
        (judge_block("choices = { a: 1, b: 4 }"), "require j()", "bad-value"),
        (judge_block("choices = { a: 1, A: 0 }"), "require j()", "bad-value"),
        (judge_block("scale = 1..5\n passing = 6"), "require j()", "bad-value"),
        (judge_block("scale = 1..5"), "require j()", "missing-threshold"),
        (judge_block("scale = 1..5"), "score j()", "missing-threshold"),
        (judge_block("against = other"), "require j()", "bad-value"),
        (judge_block(rubric='rubric = "Is {{ output }} good?"'), "require j()", "grading-only"),
        (judge_block(header="j(x: string)", rubric="rubric = x"), "require j(output)", "grading-only"),
        (judge_block(header="j(x: string)"), "require j()", "bad-arguments"),
        (judge_block("extends = j", rubric=""), "require j()", "cycle"),
        (judge_block("extends = judges.relevant"), "require j()", "conflicting-keys"),
        ("", "require judges.relevant()", "bad-arguments"),
        ("", "require judges.relevant(row.prompt)", "type-mismatch"),
        ("", 'require embedding_similarity(output, " ", judging) > 0.5', "bad-value"),
        ("", "require ask_judge({}, {}, {}).passed", "not-a-function"),
        (judge_block(audit_block("require kapa >= 0.6")), "require j()", "unknown-name"),
        (judge_block(audit_block("require kappa <= 0.6")), "require j()", "bad-audit"),
        (judge_block(audit_block("require kappa >= 60")), "require j()", "bad-value"),
        (judge_block(audit_block("require consistency >= 90%")), "require j()", "bad-audit"),
        (judge_block(audit_block(), header="j(context: string)"), 'require j("c")', "missing-column"),
    ],
)
def test_a_mistake_has_one_diagnostic(workspace, server, judge, line, code):
    write_gold(workspace)
    write_spec(workspace, server, judge, line, more="import std.judges")
    assert [each.code for each in workspace.diagnostics()] == [code]


def test_gold_files_read_the_same_however_they_are_saved(workspace, server):
    write_spec(workspace, server, judge_block(audit_block(), header="j(limit: number = 3)"), "require j()")
    workspace.write("prompt,output,label,limit\na,b,yes,5\nc,d,no,3\ne,f,yes,3\n", "gold.csv")
    clean = workspace.plan().judges["j"].audit
    workspace.write("\ufeffPrompt;Output;LABEL;Limit\r\na;b; TRUE ;5\r\nc;d;N;\r\ne;f;Pass;3\r\n", "gold.csv")
    assert workspace.plan().judges["j"].audit == clean
    assert (clean.path, clean.gold[0].arguments, clean.gold[1].row) == ("gold.csv", {"limit": 5}, 3)
    assert Plan.from_json(workspace.plan().to_json()) == workspace.plan()


@pytest.mark.parametrize(("label", "said"), [("maybe", '"maybe" is not one of'), ("", "has no label")])
def test_an_unknown_label_names_its_row(workspace, server, label, said):
    workspace.write(f"prompt,output,label\na,b,yes\nc,d,{label}\n", "gold.csv")
    write_spec(workspace, server, judge_block(audit_block()), "require j()")
    (diagnostic,) = workspace.diagnostics()
    assert diagnostic.code == "unknown-label" and said in diagnostic.message and "gold.csv:3" in diagnostic.message


def test_a_judge_used_only_by_a_test_is_in_the_plan(workspace, server):
    test = 'test "t" {\n output = "good"\n expect judges.relevant(judging)\n}'
    write_spec(workspace, server, test, "require len(output) > 0", more="import std.judges")
    assert [model.name for model in workspace.plan().judges["judges.relevant(judging)"].models] == ["judging"]


def test_the_ready_judges_are_formatted(workspace):
    assert workspace.touchstone("fmt", "--check", STDLIB / "judges.tstone").code == 0
