"""The manual agrees with the product."""

import importlib.util
import re

import pytest

from tests.support.needs import ROOT
from touchstone_lang.cli import touchstone
from touchstone_lang.syntax.parser import parse
from touchstone_lang.syntax.source import Source

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "examples").glob("*/README.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_reference_pages_are_current():
    spec = importlib.util.spec_from_file_location("generate", ROOT / "docs/generate.py")
    spec.loader.exec_module(generate := importlib.util.module_from_spec(spec))
    assert [path.name for path, text in generate.pages().items() if path.read_text() != text] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme] == []


def test_every_diagnostic_code_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "touchstone_lang").rglob("*.py"))
    codes = set(re.findall(r'(?:Mistake|BadLiteral|session\.error|session\.warn)\(\s*"([a-z-]+)"', source))
    assert len(codes) > 40
    assert codes - set(re.findall(r"`([a-z-]+)`", (ROOT / "docs/diagnostics.md").read_text())) == set()


@every_page
def test_links_lead_somewhere(page):
    text = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@every_page
def test_specs_parse(page):
    for text in blocks(page, "tstone"):
        assert [each.message for each in parse(Source(page.name, text))[1]] == [], text


@every_page
def test_commands_and_their_flags_exist(page):
    for line in (line for text in blocks(page, "sh") for line in text.splitlines()):
        if found := re.search(r"(?:^|\s)touchstone ([a-z]+)([^#|&]*)", line):
            command = touchstone.get_command(None, found[1])
            assert command is not None, line
            if found[1] == "import":
                command = command.get_command(None, found[2].split()[0])
            flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
            assert set(re.findall(r"(?<=\s)--?[a-z][a-z-]*", found[2])) <= flags | {"--help"}, line


@pytest.mark.parametrize("page", ["README.md", "docs/language.md"])
def test_the_first_spec_compiles(workspace, page):
    workspace.write(
        "question,answer\nWhat is 6 * 7?,42\n" + "".join(f"{n} + 0?,{n}\n" for n in range(40)), "problems.csv"
    )
    assert workspace.diagnostics(blocks(ROOT / page, "tstone")[0]) == []


def test_the_tutorial_works_as_written(workspace):
    page = ROOT / "docs/tutorial.md"
    (tickets, answers), (spec, gate) = blocks(page, "csv"), blocks(page, "tstone")
    for name, text in {"tickets.csv": tickets, "answers.csv": answers, "router.tstone": spec}.items():
        workspace.write(text, name)
    results = [workspace.touchstone(*line.split()[1:]) for text in blocks(page, "sh") for line in text.splitlines()]
    assert [(each.code, each.err) for each in results] == [(0, "")] * 5
    assert "75.0%" in results[2].out
    workspace.write(spec + gate, "router.tstone")
    gated = workspace.touchstone("run")
    assert gated.code == 3 and "at least 16" in gated.err


# An excerpt may lean on names and files that its page only describes, or be a block's inside.
OF_AN_EXCERPT = {"unknown-name", "unknown-function", "missing-file", "misplaced", "bad-selector", "bad-python"}


@every_page
def test_every_spec_is_checked(workspace, page):
    for text in blocks(page, "tstone"):
        errors = [each for each in workspace.diagnostics(text) if each.level == "error"]
        assert [each.message for each in errors if each.code not in OF_AN_EXCERPT or "did you mean" in each.hint] == []
