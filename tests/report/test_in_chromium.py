import pytest
from playwright.sync_api import expect

from tests.report.runs import MARKUP, embedded, shop, with_text, written
from tests.support.browser import PHONE, chromium, needs_chromium, visit
from tests.support.decided import gate, line
from tests.support.workspace import Workspace
from touchstone_lang.grading.trace import single_reply
from touchstone_lang.plan.case import Case

pytestmark = needs_chromium


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("shop"))
    shop(workspace)
    workspace.run("--report", "report.html")
    return (workspace.root / "report.html").as_uri()


@pytest.fixture(scope="module")
def browser(report):
    with chromium() as started:
        yield started


def shows(page, words):
    expect(page.get_by_role("status")).to_have_text(words)


def column(page, candidate):
    return page.get_by_role("region", name=candidate, exact=True)


def test_the_decision_comes_first_and_a_flipped_case_opens_its_trials(browser, report):
    with visit(browser, report, offline=True) as page:
        expect(page.locator("main > section").first.locator("h1")).to_have_text("new fails gate release")
        expect(page.locator(".evidence")).to_contain_text("Ship old: it passes more than new")
        expect(page.locator(".checks .badge")).to_have_text(["fail", "pass"])
        expect(page.locator("#frontier figure")).to_have_count(2)
        expect(page.locator("#suites tbody th")).to_have_text(["sums", "manners"])
        shows(page, "1–25 of 41 cases")
        page.locator("#gates").get_by_text("sums/double/n3", exact=True).click()
        expect(page.locator(".given")).to_contain_text("Double 3.")
        expect(column(page, "new").locator(".values")).to_contain_text("last_number(output)7")
        old, new = (column(page, name).bounding_box() for name in ("old", "new"))
        assert old["y"] == new["y"] and old["x"] < new["x"]
        assert page.requested == [report]


def test_filters_and_search_combine(browser, report):
    with visit(browser, report) as page:
        page.get_by_role("button", name="Next", exact=True).click()
        shows(page, "26–41 of 41 cases")
        for view, status in (("Errors", "No case matches."), ("Disagree", "12 cases"), ("Failed", "13 cases")):
            page.get_by_role("radio", name=view).check()
            shows(page, status)
        page.get_by_role("searchbox").fill("IT IS 81")
        expect(page.locator(".grid a")).to_have_text(["sums/double/n40"])
        page.get_by_role("searchbox").fill("")
        shows(page, "13 cases")
        page.locator("[name=candidate]").select_option("old")
        shows(page, "1 case")
        page.get_by_role("radio", name="All").check()
        page.locator("[name=tag]").select_option("tone")
        expect(page.locator(".grid a")).to_have_text(["manners/greeting"])
        page.locator("[name=suite]").select_option("sums")
        shows(page, "No case matches.")


def test_it_works_by_keyboard_and_an_open_case_has_an_address(browser, report):
    with visit(browser, report) as page:
        shows(page, "1–25 of 41 cases")
        for key in ("/", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.get_by_role("dialog")).to_contain_text("Double 1.")
        page.keyboard.press("ArrowRight")
        expect(page.get_by_role("dialog")).to_contain_text("Double 2.")
        address = page.url
        page.keyboard.press("Escape")
        expect(page.locator(":focus")).to_have_text("sums/double/n2")
    with visit(browser, address) as page:
        expect(page.get_by_role("dialog")).to_contain_text("Double 2.")


def test_it_fits_a_phone_in_dark_mode_even_with_long_names(browser, tmp_path):
    names = ["provider/" + "a" * 70, "b" * 60]
    figures = dict(zip(names, (1.0, 2.0), strict=True))
    outcomes = dict(zip(names, ("1101", "1000"), strict=True))
    release = gate(line("no_worse"), candidate=names[0], baseline=names[1])
    run = with_text(outcomes, release, attempt=single_reply("x" * 5000), costs=figures, latencies=figures)
    with visit(browser, written(tmp_path / "r.html", run).as_uri(), PHONE, color_scheme="dark") as page:
        shows(page, "4 cases")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 27)")
        page.locator(".grid a").first.click()
        page.get_by_role("button", name="Show all 5,000 characters").first.click()
        assert page.locator("[data-part=body]").evaluate("body => body.scrollWidth") == PHONE["width"]


def test_markup_from_anywhere_is_shown_as_text(browser, tmp_path):
    call = {"id": "1", "name": MARKUP, "args": {MARKUP: MARKUP}, "kind": "other", "result": MARKUP}
    step = {"source": "agent", "text": f"{MARKUP}\ud800", "reasoning": MARKUP, "calls": [call]}
    lines = [{"kind": "require", "label": MARKUP, "outcome": "failed", "values": {"x": MARKUP}, "reason": MARKUP}]
    given = {"suite": MARKUP, "messages": [{"role": "user", "content": MARKUP}], "tags": (MARKUP,), "solution": MARKUP}
    run = with_text(
        {MARKUP: "0", "old": "1"},
        gate(line("must_pass"), candidate=MARKUP, name=MARKUP),
        cases=[Case(id=MARKUP, grading="plain", values=[True], **given)],
        attempt={"output": MARKUP, "stop": "done", "steps": [step]},
        lines=lines,
        costs={MARKUP: 1.0, "old": 2.0},
    )
    with visit(browser, written(tmp_path / "r.html", run).as_uri()) as page:
        shows(page, "1 case")
        page.locator("#gates a").first.click()
        expect(column(page, MARKUP).locator(".result pre")).to_have_text(MARKUP)
        assert MARKUP in page.title()
        assert (page.locator("img").count(), page.locator("script:not([type])").count()) == (0, 1)
        assert len(page.requested) == 1


def test_the_policy_refuses_any_other_script(browser, report):
    with browser.new_page() as page:
        page.goto(report)
        with pytest.raises(Exception, match=r"Trusted|Content Security Policy"):
            page.add_script_tag(content="document.title = 'changed'")


def test_calls_results_denials_and_each_trial_are_shown(browser, tmp_path):
    calls = [
        {"id": "1", "name": "find_order", "args": {"id": 7}, "kind": "read", "result": "shipped"},
        {"id": "2", "name": "refund", "args": {}, "kind": "write", "result": "Ask first.", "permission": "denied"},
        {"id": "3", "name": "email", "args": {}, "kind": "other", "unparsed": "{to:", "result": "bad", "failed": True},
    ]
    attempt = {"output": "Done.", "stop": "done", "steps": [{"source": "agent", "text": "", "calls": calls}]}
    with visit(browser, written(tmp_path / "r.html", with_text({"m": ["10e"]}, attempt=attempt)).as_uri()) as page:
        page.locator(".grid td").click()
        expect(page.get_by_role("button", name="Trial 2")).to_have_attribute("aria-pressed", "true")
        expect(page.locator(".call")).to_have_text(
            [
                "find_orderid7Resultshipped",
                "refunddeniedRefusalAsk first.",
                "emailtool errorUnreadable arguments{to:Resultbad",
            ]
        )
        expect(page.locator(".step").last).to_contain_text("Done.")
        page.get_by_role("button", name="Trial 3").click()
        expect(column(page, "m")).to_contain_text("the server hung up")


def test_search_folds_any_letter_case_and_a_shortened_answer_claims_no_length(browser, tmp_path):
    said = {"main/c0": "Straße, İzmir, οδοσήμανση", "main/c1": "long " * 30_000}
    run = with_text({"m": "11"}, attempt=lambda trial: single_reply(said[trial.case]))
    with visit(browser, written(tmp_path / "r.html", run).as_uri()) as page:
        page.get_by_role("searchbox").fill("STRASSE, IZMIR, ΟΔΟΣ")
        shows(page, "1 case")
        page.get_by_role("searchbox").fill("")
        page.get_by_role("link", name="main/c1").click()
        expect(page.get_by_role("button", name="Show its start and end")).to_be_visible()


def test_a_large_run_draws_one_page_and_searches_every_chunk(browser, tmp_path):
    run = with_text({"a": "10" * 2500, "b": "1" * 5000}, attempt=lambda trial: single_reply(f"I saw <{trial.case}>"))
    path = written(tmp_path / "r.html", run)
    assert path.read_text().count("data-first=") > 2 and len(embedded(path)[1]) == 5000
    with visit(browser, path.as_uri()) as page:
        shows(page, "1–25 of 5,000 cases")
        assert page.locator("*").count() < 1000
        page.get_by_role("searchbox").fill("saw <main/c4321>")
        shows(page, "1 case")
        page.locator(".grid a").click()
        expect(column(page, "b")).to_contain_text("I saw <main/c4321>")
