import pytest
from lsprotocol import types

from tests.editor.client import Editor, text_in
from tests.editor.specs import in_case

SPEC = "spec.tstone"


def codes(diagnostics):
    return [each.code for each in diagnostics]


def formatting(editor, text):
    editor.type(SPEC, text)
    params = types.DocumentFormattingParams(editor.document(SPEC), types.FormattingOptions(8, False))
    return editor.request(types.TEXT_DOCUMENT_FORMATTING, params)


def test_a_mistake_appears_as_it_is_typed_and_goes_when_it_is_fixed(editor):
    assert editor.type(SPEC, in_case("")) == []
    text = in_case('solution = "😀\u2028\f" + row.answr\n    require (')
    column, bracket = editor.type(SPEC, text.replace("\n", "\r\n"))
    assert (text_in(text, column.range), column.code) == ("answr", "unknown-column")
    assert "did you mean `answer`?" in column.message
    assert (text_in(text, bracket.range), bracket.severity) == ("(", types.DiagnosticSeverity.Error)
    assert editor.type(SPEC, in_case("")) == []


def test_the_last_of_a_burst_of_edits_is_the_one_checked(editor):
    for length in range(1, 15):
        editor.send(SPEC, in_case("solution = row.answer"[: length + 7]))
    assert editor.published(SPEC) == []


def test_an_unsaved_import_is_used_until_it_is_closed(editor):
    assert editor.type(SPEC, in_case('require ours.polite("a")')) == []
    editor.type("ours.tstone", "grader civil(word: string) {\n  require contains(output, word)\n}\n")
    assert len(editor.diagnostics[editor.uri(SPEC)]) == 1
    editor.close("ours.tstone")
    assert editor.diagnostics[editor.uri(SPEC)] == []


def test_mistakes_in_imported_and_data_files_are_shown_there_and_cleared(editor):
    (editor.folder / "bad.tstone").write_text("let a = 1\nlet b = nothing\n")
    (editor.folder / "bad.jsonl").write_text('{"a": 1}\n{"a": \n')
    editor.type(SPEC, 'import "bad.tstone"\nlet data = load("bad.jsonl")\n' + in_case(""))
    (imported,), (data,) = (editor.diagnostics[editor.uri(name)] for name in ("bad.tstone", "bad.jsonl"))
    assert (imported.code, imported.range.start.line, data.range.start.line) == ("unknown-name", 1, 1)
    assert data.related_information[0].location.uri == editor.uri(SPEC)
    editor.type(SPEC, in_case(""))
    assert editor.diagnostics[editor.uri("bad.tstone")] == editor.diagnostics[editor.uri("bad.jsonl")] == []


def test_a_file_that_appears_on_disk_is_noticed(editor):
    assert codes(editor.type(SPEC, 'let late = load("late.csv")\n' + in_case(""))) == ["missing-file"]
    (editor.folder / "late.csv").write_text("a\n1\n")
    event = types.FileEvent(editor.uri("late.csv"), types.FileChangeType.Created)
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
    assert editor.published(SPEC) == []


def test_a_buffer_that_was_never_saved_is_checked(editor):
    assert editor.type("untitled:Untitled-1", "") == []
    assert codes(editor.type("untitled:Untitled-1", "let a = b")) == ["unknown-name"]


def test_formatting(editor):
    (edit,) = formatting(editor, 'let a=1\r\nlet b="😀"')
    assert edit.new_text == 'let a = 1\r\nlet b = "😀"\r\n'
    assert edit.range == types.Range(types.Position(0, 0), types.Position(1, 10))
    assert not formatting(editor, "let a = 1\n")
    assert not formatting(editor, "let a=1\nlet b=(")


def test_a_client_gets_markdown_and_trees_only_if_it_takes_them(tmp_path, editor):
    text = "let two = 2\nsuite sums {\n  let sum = tw‸o\n}\n"
    assert editor.ask(types.TEXT_DOCUMENT_HOVER, text).contents.value.startswith("```")
    plain = Editor(tmp_path, types.ClientCapabilities())
    try:
        hover = plain.ask(types.TEXT_DOCUMENT_HOVER, text).contents
        symbols = plain.request(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, types.DocumentSymbolParams(plain.document(SPEC)))
    finally:
        plain.quit()
    assert hover.kind == "plaintext" and "two" in hover.value and "```" not in hover.value
    assert [(symbol.name, symbol.container_name) for symbol in symbols] == [
        ("two", None),
        ("sums", None),
        ("sum", "sums"),
    ]


def test_a_client_that_counts_bytes_and_watches_files(tmp_path):
    watching = types.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True, relative_pattern_support=True)
    capabilities = types.ClientCapabilities(
        general=types.GeneralClientCapabilities(position_encodings=["utf-8"]),
        workspace=types.WorkspaceClientCapabilities(did_change_watched_files=watching),
    )
    editor = Editor(tmp_path, capabilities)
    try:
        (diagnostic,) = editor.type(SPEC, 'let a = "😀é" + b')
        assert diagnostic.range.start.character == len('let a = "😀é" + '.encode())
        assert editor.registrations[0].registrations[0].method == types.WORKSPACE_DID_CHANGE_WATCHED_FILES
        for _ in range(2):
            editor.type(SPEC, 'let a = load("../outside/rows.csv")\nlet b = load("inside/rows.csv")')
        (outside,) = editor.registrations[1].registrations[0].register_options["watchers"]
        assert outside["globPattern"] == {"baseUri": (tmp_path.parent / "outside").as_uri(), "pattern": "*"}
        assert len(editor.registrations) == 2
    finally:
        editor.quit()


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_lines_end_where_the_protocol_says(editor, ending):
    (diagnostic,) = editor.type(SPEC, f"# one\u2028line\f{ending}let a = 1{ending}let c = b{ending}")
    assert diagnostic.range.start == types.Position(2, 8)


def test_positions_hold_after_a_byte_order_mark_and_half_a_character(editor):
    (diagnostic,) = editor.type(SPEC, '\ufeffcase a { prompt = "\ud83d" + b }\n')[-1:]
    assert (diagnostic.code, diagnostic.range.start) == ("unknown-name", types.Position(0, 25))


def test_the_editor_says_what_is_a_spec_and_unsaved_buffers_are_kept_apart(editor):
    assert codes(editor.type("a b%20#.txt", "let a = b")) == ["unknown-name"]
    assert codes(editor.type("untitled:Untitled-1", "let a = b")) == ["unknown-name"]
    assert editor.type("untitled:Untitled_1", 'let rows = load("rows.csv")') == []
    assert codes(editor.diagnostics["untitled:Untitled-1"]) == ["unknown-name"]


def test_a_folder_that_goes_takes_its_files_with_it(editor):
    (folder := editor.folder / "old").mkdir()
    (folder / "rows.csv").write_text("a\n1\n")
    assert editor.type(SPEC, 'let rows = load("old/rows.csv")') == []
    folder.rename(editor.folder / "new")
    event = types.FileEvent(folder.as_uri(), types.FileChangeType.Deleted)
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
    assert codes(editor.published(SPEC)) == ["missing-file"]


def test_a_buffer_past_a_limit_is_refused_until_it_is_cut(editor):
    assert editor.type(SPEC, in_case("")) == []
    assert codes(editor.type(SPEC, in_case("\n" * 500_000))) == ["limit"]
    assert editor.type(SPEC, in_case("")) == []
