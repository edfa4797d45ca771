import pytest
from lsprotocol import types

from tests.editor.client import CURSOR, text_in
from tests.editor.specs import after, in_case

# The text, labels that must be offered, and labels that must not.
PLACES = {
    "the top of a file": (after("‸"), "case suite model let import", "prompt require"),
    "a half-typed kind": (after("mod‸"), "model", "prompt"),
    "keys not yet set": (in_case("‸"), "solution threshold require score let", "prompt model endpoint"),
    "a half-typed key": (in_case("sol‸"), "solution", "contains"),
    "a suite": (after("suite t {\n  ‸\n}"), "case prompt", "model"),
    "an unclosed block": (after("model m {\n  ‸"), "id endpoint", "prompt"),
    "a block with a broken header": (after("model my-model {\n  ‸\n}"), "endpoint", "prompt"),
    "a one-line block": (after("model m { ‸ }"), "endpoint", "prompt"),
    "after a broken line": (in_case('system = "oops\n    ‸'), "solution", "contains"),
    "a grading line": (in_case("require ‸"), "contains output trace row wanted style ours true", "solution"),
    "a prompt": (in_case("solution = ‸"), "row file", "output latency"),
    "an open call": (in_case("require contains(out‸"), "output", ""),
    "a call over several lines": (in_case("require contains(\n      output,\n      row.‸\n    )"), "answer", "output"),
    "columns": (in_case("solution = row.‸"), "question answer", "contains row"),
    "columns after an emoji": (in_case('require "😀😀" == row.an‸'), "answer", "row"),
    "columns by index": (in_case("solution = rows[0].‸"), "question", ""),
    "columns in a string key": (in_case('solution = row["‸"]'), "question", "row"),
    "columns for get": (in_case('solution = get(row, "‸'), "question", "row"),
    "columns in a header": (after("case c for r in rows if r.‸"), "question", ""),
    "a broken comprehension": (in_case("solution = [r.‸ for r in rows]"), "question", ""),
    "a comprehension's condition": (in_case("solution = [1 for r in rows if ‸"), "r row", ""),
    "names in a template": (in_case('system = "Say {{ ‸ }}"'), "row style wanted", "contains local"),
    "columns in an open template": (in_case('system = "{{ style }} {{ row.‸'), "question", "style"),
    "a long template": (in_case('system = """\n  {% for r in rows %}\n  {{ r.‸ }}\n"""'), "answer", ""),
    "a suite's template": (in_case("").replace("{{ style", "{{ row.‸"), "question", ""),
    "a grader's parameters": (after("grader g(limit: number) {\n  require ‸\n}"), "limit", "row"),
    "a module": (in_case("require ours.‸"), "polite greeting", "contains"),
    "the standard library": (in_case("require math.‸"), "final_number", "polite"),
    "a namespace": (in_case("require trace.‸"), "calls", "contains"),
    "a grader's result": (in_case('require ours.polite("a").‸'), "score passed", ""),
    "named arguments": (in_case('require ours.polite("a", ‸'), "times: row", "word:"),
    "a map's keys": (after("model m {\n  price = { input: $1, ‸ }\n}"), "output:", "input: rows"),
    "models": (after("matrix m {\n  models = [‸]\n}"), "local", "contains sums"),
    "suites": (after("matrix m {\n  suites = [‸\n}"), "sums", "local"),
    "params": (after("matrix m {\n  vary ‸\n}"), "style", "rows"),
    "a gate": (after("gate g {\n  require ‸\n}"), "no_regression pass_rate", "contains"),
    "a figure": (after("gate g {\n  require pass_rate.‸\n}"), "low high", ""),
    "a variation": (after("gate g {\n  candidate = local(style: ‸)\n}"), "terse wordy", ""),
    "after a value": (in_case("score true ‸"), "weight as and", "contains"),
    "types": (after("grader g(x: ‸"), "string number", "rows"),
    "standard modules": ("import std.‸", "math", "contains"),
    "files to import": ('import "‸"', "ours.tstone prompts/", "rows.csv"),
    "files to load": ('let a = load("‸")', "rows.csv", "ours.tstone"),
    "files in a folder": ('let a = file("prompts/‸")', "ask.txt", "rows.csv"),
}


def offered(editor, text):
    return {item.label: item for item in editor.ask(types.TEXT_DOCUMENT_COMPLETION, text)}


@pytest.mark.parametrize("place", PLACES)
def test_offers(editor, place):
    text, present, absent = PLACES[place]
    labels = offered(editor, text).keys()
    assert labels >= set(present.split())
    assert not labels & set(absent.split())


@pytest.mark.parametrize(
    "line", ["# row.‸", 'system = "row.‸"', 'system = r"{{ row.‸ }}"', 'system = "{{ a }} ‸"', "x = 1‸"]
)
def test_nothing_is_offered_in_comments_plain_text_and_numbers(editor, line):
    assert not offered(editor, in_case(line))


@pytest.mark.parametrize(
    ("line", "label", "replaced", "inserted"),
    [
        ("sol‸", "solution", "sol", "solution = "),
        ('require "😀" == row.Fu‸', "Full name", ".Fu", '["Full name"]'),
        ('system = "{{ row.‸ }}"', "Full name", ".", "['Full name']"),
    ],
)
def test_edits(editor, line, label, replaced, inserted):
    edit = offered(editor, in_case(line))[label].text_edit
    assert (text_in(in_case(line).replace(CURSOR, ""), edit.range), edit.new_text) == (replaced, inserted)


def test_items_carry_signatures_and_comments(editor):
    item = offered(editor, in_case("require ours.‸"))["polite"]
    assert item.detail == "grader polite(word: string, times: number = 1) -> grade"
    assert item.documentation.value == "Says it politely."


@pytest.mark.parametrize(("line", "offers"), [('solution = "Hi"‸', False), ('solution = row["‸"]', True)])
def test_only_an_opening_quote_brings_up_suggestions(editor, line, offers):
    typed = types.CompletionContext(types.CompletionTriggerKind.TriggerCharacter, '"')
    assert bool(editor.ask(types.TEXT_DOCUMENT_COMPLETION, in_case(line), context=typed)) == offers
