"""The manual agrees with the product."""

import importlib.util
import re

import pytest

from tests.support.needs import ROOT
from tests.support.pages import PAGES, blocks

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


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


def test_every_page_with_examples_is_followed():
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    followed = {ROOT / name for name in re.findall(r'^@pytest\.mark\.follows\("(.+)"\)', tests, re.MULTILINE)}
    assert {page for page in PAGES if blocks(page)} == followed
