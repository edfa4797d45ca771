"""Recorded answers and gold labels, as spreadsheets and scripts save them."""

import pytest

RECORDED = 'model m { answers = load("answers.csv") }\ncase a {\nprompt = "?"\nrequire output == "x"\n}\n'


@pytest.mark.parametrize(
    ("column", "cell", "value"),
    [
        ("input_tokens", '"1,200"', 1200),
        ("input_tokens", "1.200", 1200),
        ("input_tokens", "1200.0", 1200),
        ("cost", "$0.125", 0.125),
        ("latency", "1.200", 1.2),
    ],
)
def test_a_recorded_figure_keeps_its_value(workspace, column, cell, value):
    (workspace.root / "answers.csv").write_text(f"prompt,output,{column}\n?,x,{cell}\n")
    (answer,) = workspace.plan(RECORDED).candidates[0].recordings["main/a"]
    assert getattr(answer, column) == value


@pytest.mark.parametrize("cell", ["FALSE", "None", "0", "NaN", " "])
def test_a_word_for_no_error_is_no_error(workspace, cell):
    (workspace.root / "answers.csv").write_text(f"prompt,output,error\n?,x,{cell}\n")
    assert workspace.diagnostics(RECORDED) == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("prompt,output,input_tokens\n?,x,1.5\n", '`input_tokens` is "1.5"'),
        ('prompt,output,latency\n?,x,"1,500"\n', '`latency` is "1,500"'),
        ("prompt,output,Output\n?,x,y\n", "`output` and `Output`"),
        ("prompt,output\n", "no recorded answers"),
    ],
)
def test_what_could_be_misread_is_refused(workspace, content, words):
    (workspace.root / "answers.csv").write_text(content)
    assert words in workspace.diagnostics(RECORDED)[0].message


def test_a_gold_row_needs_its_prompt(workspace):
    (workspace.root / "gold.csv").write_text("prompt,output,label\n?,x,yes\n,y,no\n")
    spec = 'model m { id = "openai/m" }\njudge j {\nmodel = m\nrubric = "Right?"\naudit { gold = load("gold.csv") }\n}'
    (found,) = workspace.diagnostics(spec)
    assert "`prompt` is blank" in found.message
    assert found.message.endswith("gold.csv:3)")


def test_a_row_of_a_json_file_is_named_by_its_place_in_that_file(workspace):
    (workspace.root / "rows.json").write_text('[{"q": "a"}, {"q": "b"}, {"q": " "}]')
    (found,) = workspace.diagnostics('case a for r in load("rows.json")[1:] {\nprompt = r.q\nrequire output == "x"\n}')
    assert "(in item 3 of " in found.message
