from pathlib import Path
from random import Random

import pytest
from lsprotocol import types
from pygls.uris import to_fs_path

from tests.editor.client import CURSOR, text_in
from tests.editor.specs import after, in_case
from tests.syntax.sources import damaged


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (in_case("solution = sty‸le"), 'param style: string = "Be brief."\n```\n\nHow to answer.'),
        (in_case("solution = (‸style +"), "param style: string"),
        (in_case('system = "😀 {{ row.ques‸tion }}"'), "question: string"),
        (in_case("solution = r‸ow.answer"), 'row: { question: string, answer: string, "Full name": string }'),
        (in_case("require cont‸ains(output"), "contains(text: "),
        (in_case("require len(trace.cal‸ls) == 0"), "trace.calls: list"),
        (in_case('require ours.pol‸ite("a")'), "Says it politely."),
        (in_case('require ours.polite("a", tim‸es: 2)'), "times: number = 1"),
        (in_case('solu‸tion = "2"'), "The reference answer"),
        (in_case("req‸uire true"), "Must hold."),
        (after("ga‸te g {\n}"), "Keys: `candidate`"),
        (after("gate g {\n  require no_w‸orse(margin: 5%)\n}"), "no_worse(margin: "),
        (after("let tot‸al = 1 + 2"), "let total: number = 1 + 2"),
    ],
    ids=lambda value: value[:24] if CURSOR not in value else "",
)
def test_hover(editor, text, expected):
    assert expected in editor.ask(types.TEXT_DOCUMENT_HOVER, text).contents.value


@pytest.mark.parametrize("line", ["# sty‸le", 'system = "sty‸le"', "solution = unkn‸own", "‸"])
def test_no_hover_where_nothing_is_known(editor, line):
    assert editor.ask(types.TEXT_DOCUMENT_HOVER, in_case(line)) is None


@pytest.mark.parametrize(
    ("text", "file", "line"),
    [
        (in_case("solution = wan‸ted"), "spec.tstone", "    let wanted = row.answer"),
        (in_case("solution = [wan‸ted,"), "spec.tstone", "    let wanted = row.answer"),
        (in_case('system = "{{ ro‸w.answer }}"'), "spec.tstone", "  case sum for row in rows {"),
        (in_case("require ours.pol‸ite("), "ours.tstone", "grader polite(word: string, times: number = 1) {"),
        (in_case("require ou‸rs.polite"), "ours.tstone", "# Says it politely."),
        (in_case("require math.final_num‸ber(2)"), "math.tstone", "grader final_number("),
        (in_case("solution = row.ans‸wer"), "rows.csv", "question,answer"),
        (in_case('system = template("prompts/a‸sk.txt")'), "ask.txt", "Answer"),
        ('import "ou‸rs.tstone"', "ours.tstone", "# Says"),
        (after("matrix m {\n  suites = [su‸ms]\n}"), "spec.tstone", "suite sums {"),
        (after("gate g {\n  candidate = loc‸al(style: terse)\n}"), "spec.tstone", "model local {"),
    ],
    ids=lambda value: value[:24] if CURSOR not in value else "",
)
def test_definition(editor, text, file, line):
    location = editor.ask(types.TEXT_DOCUMENT_DEFINITION, text)
    assert location.uri.endswith(f"/{file}")
    target = text.replace(CURSOR, "") if file == "spec.tstone" else Path(to_fs_path(location.uri)).read_text()
    assert target.split("\n")[location.range.start.line].startswith(line)


def test_references_include_templates(editor):
    text = in_case("solution = sty‸le")
    found = editor.ask(types.TEXT_DOCUMENT_REFERENCES, text, context=types.ReferenceContext(True))
    lines = [text.replace(CURSOR, "").split("\n")[each.range.start.line].split()[0] for each in found]
    assert [word for word in lines if word != "vary"] == ["param", "system", "solution"]
    assert {text_in(text.replace(CURSOR, ""), each.range) for each in found} == {"style"}


@pytest.mark.parametrize(
    ("template", "uses"),
    [("{{ a }} {{ a }}", 2), ("{% if a %}{{ a | upper }}{% endif %}{{ a }}", 3), ("{{ a | default('a') }}", 1)],
)
def test_references_include_repeats_in_a_template(editor, template, uses):
    text = f'let ‸a = "x"\nlet b = "{template}"\n'
    assert len(editor.ask(types.TEXT_DOCUMENT_REFERENCES, text, context=types.ReferenceContext(False))) == uses


@pytest.mark.parametrize(
    ("call", "active"),
    [
        ("ours.polite(‸", "word: string"),
        ('ours.polite("a, ‸b"', "word: string"),
        ('ours.polite(lower("A"), [1, ‸', "times: number = 1"),
        ("ours.polite(times: 2, word: ‸)", "word: string"),
    ],
)
def test_signature_help(editor, call, active):
    answer = editor.ask(types.TEXT_DOCUMENT_SIGNATURE_HELP, in_case(f"require {call}"))
    assert answer.signatures[0].parameters[answer.active_parameter].label == active


def test_the_outline_survives_mistakes(editor):
    editor.type("spec.tstone", in_case("require ((") + 'test "" {\n}')
    symbols = editor.request(
        types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, types.DocumentSymbolParams(editor.document("spec.tstone"))
    )
    assert [symbol.name for symbol in symbols] == ["style", "rows", "local", "nightly", "sums", "test"]
    (case,) = symbols[4].children
    assert (case.detail, case.name, case.children[0].name) == ("case", "sum", "wanted")


def test_no_request_fails_anywhere_in_damaged_text(editor):
    random = Random(0)
    sound = in_case('score ours.polite([r.answer for r in rows][0], times: 2) as "{{ row.answer }}"')
    sound += "gate g {\n  candidate = local(style: terse)\n  require pass_rate.low >= 5%\n}\n"
    methods = [types.TEXT_DOCUMENT_HOVER, types.TEXT_DOCUMENT_DEFINITION, types.TEXT_DOCUMENT_SIGNATURE_HELP]
    answered = 0
    for _ in range(25):
        text = damaged(random, sound)
        assert "internal" not in [each.code for each in editor.type("spec.tstone", text)], text
        for method in random.choices([*methods, types.TEXT_DOCUMENT_COMPLETION], k=12):
            position = types.Position(random.randint(0, text.count("\n") + 1), random.randint(0, 40))
            params = types.METHOD_TO_TYPES[method][2](text_document=editor.document("spec.tstone"), position=position)
            answered += bool(editor.request(method, params))
    assert answered > 30
