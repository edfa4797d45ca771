import threading

from playwright.sync_api import expect

from tests.review.shop import ANSWERS, SPEC, stock
from tests.support.browser import PHONE, chromium, needs_chromium, visit
from tests.support.server import ModelServer
from tests.web.serving import serving

pytestmark = needs_chromium
expect.set_options(timeout=15_000)
MARKUP = '<img src=x onerror="alert(1)">'


def press(page, key):
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.keyboard.press(key)
    expect(page.locator("#room")).to_have_attribute("aria-busy", "false")


def test_a_reviewer_disagrees_corrects_the_spec_and_undoes_it(workspace):
    stock(workspace, answers=ANSWERS | {"terse": [f"Lima. {MARKUP}", *ANSWERS["terse"][1:]]})
    with serving(workspace, "review") as served, chromium() as browser, visit(browser, served.url) as page:
        expect(page.locator("#opening")).to_contain_text("Does the assistant name capitals?")
        assert "token" not in page.url
        page.get_by_role("button", name="Start").click()
        answers, answer = set(), page.locator(".answer")
        while (text := answer.inner_text()) != "Sorry, it is Nairobi.":
            answers.add(text)
            press(page, "y")
        overview = page.context.new_page()
        overview.goto(f"{served.origin}/")
        expect(overview.locator("#candidates")).to_contain_text("25.0%")
        page.bring_to_front()

        press(page, "n")
        expect(page.locator("#said")).to_contain_text("it should have failed")
        page.locator("[name=kind]").select_option("avoids")
        page.locator("[name=value]").fill("sorry")
        page.get_by_label("Always: for every case in geography").check()
        page.get_by_role("button", name="Preview the change").click()
        expect(page.locator(".diff .added")).to_contain_text('require not contains_word(output, "sorry")')
        expect(page.locator(".effect")).to_contain_text("2 trials would now fail")
        assert workspace.spec.read_text() == SPEC.lstrip()

        press(page, "y")
        expect(page.locator("#outcome")).to_have_text("failed")
        assert 'require not contains_word(output, "sorry")' in workspace.spec.read_text()
        expect(overview.locator(".notice").last).to_contain_text("graded by the spec as it is now")
        expect(overview.locator("#candidates .value").last).to_contain_text("0.0%")

        page.locator("#changes").get_by_role("button", name="Undo").click()
        expect(page.locator("#outcome")).to_have_text("passed")
        assert workspace.spec.read_text() == SPEC.lstrip()
        expect(overview.locator("#candidates .value").last).to_contain_text("25.0%")

        page.set_viewport_size(PHONE)
        press(page, "s")
        while page.locator("#desk").is_visible():
            answers.add(answer.inner_text())
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
            page.locator("[name=words]").fill("I agree")
            press(page, "Enter")
        assert f"Lima. {MARKUP}" in answers and not page.locator("img").count()
        expect(page.locator("#figures")).to_contain_text("Agreed on 7 of 8 drawn at random")
        assert all(url.startswith(served.origin) for url in page.requested)


def test_the_keyboard_alone_reviews_and_no_single_key_rewrites_the_spec(workspace):
    stock(workspace)
    workspace.run("--only", "geography/greeting")
    with serving(workspace, "review") as served, chromium() as browser, visit(browser, served.url) as page:
        expect(page.locator("#standing")).to_contain_text("This is the latest complete run")
        press(page, "Enter")
        expect(page.locator("#figures")).to_contain_text("None yetThey are counted apart from trust")
        field = page.locator("[name=words]")
        press(page, "n")
        expect(field).to_be_focused()
        for words in ("always, it must not say sorry", "y"):
            page.keyboard.type(words)
            press(page, "Enter")
        corrected = workspace.spec.read_text()
        assert "sorry" in corrected

        page.keyboard.press("Escape")
        page.keyboard.type("it must")
        expect(field).to_have_value("it must")
        page.keyboard.press("Escape")
        for key in "unu":
            press(page, key)
        expect(page.locator("#said")).to_contain_text("Shall I undo it?")
        assert workspace.spec.read_text() == corrected
        press(page, "y")
        assert workspace.spec.read_text() == SPEC.lstrip()

        while page.locator("#desk").is_visible():
            press(page, "s")
        expect(page.locator("#opening")).to_contain_text("All done")
        press(page, "b")
        expect(page.locator("#desk")).to_be_visible()


def test_the_pages_follow_a_run_as_it_goes(workspace):
    released = threading.Event()

    def reply(body):
        assert body["messages"][0]["content"] != "3" or released.wait(60)
        return "ok"

    with ModelServer(reply) as server:
        model = f'model m {{\n id = "m"\n endpoint = "{server.url}"\n concurrency = 1\n}}\n'
        workspace.write(model + 'case c for n in [1, 2, 3] {\n prompt = "{{ n }}"\n require output == "ok"\n}')
        with serving(workspace, "serve") as served, chromium() as browser, visit(browser, served.url) as page:
            expect(page.locator("h1")).to_have_text("Nothing has been run yet")
            with workspace.start("run") as run:
                try:
                    expect(page.locator(".masthead")).to_contain_text("running")
                    page.get_by_role("link", name="Cases").click()
                    expect(page.locator(".grid tbody tr").first).to_be_visible()
                    assert page.locator(".grid tbody tr").count() < 3
                finally:
                    released.set()
                    run.communicate(timeout=60)
            expect(page.locator(".grid tbody tr")).to_have_count(3)
            expect(page.locator(".masthead")).not_to_contain_text("running")
            page.locator(".grid a").first.click()
            expect(page.locator("[data-part=place]")).to_have_text("1 of 3")
            page.keyboard.press("j")
            expect(page.locator("[data-part=place]")).to_have_text("2 of 3")
            expect(page.locator("dialog .column")).to_contain_text("ok")
            page.keyboard.press("Escape")
            page.get_by_role("searchbox").fill("nothing says this")
            expect(page.locator("[data-part=status]")).to_have_text("No case matches.")


def test_the_form_corrects_a_line_of_a_grader_and_a_later_turn(workspace):
    with ModelServer("ok") as server:
        workspace.write(f"""
            model m {{
              id = "m"
              endpoint = "{server.url}"
            }}
            grader kind {{
              require output != ""
              require contains_word(output, "please")
            }}
            case chat {{
              turn {{ prompt = "One." }}
              turn {{ prompt = "Two." }}
              require kind()
            }}""")
        workspace.run()
    with serving(workspace, "review") as served, chromium() as browser, visit(browser, served.url) as page:
        page.get_by_role("button", name="Start").click()
        expect(page.locator(".checklist .inner.failed-line")).to_contain_text("Mentions “please”")
        press(page, "n")
        expect(page.locator("[name=line]")).to_have_value("3")
        page.locator("[name=action]").select_option("instruction")
        page.get_by_label("Which turn").select_option("2")
        expect(page.locator("[name=text]")).to_have_value("Two.")
        page.locator("[name=text]").fill("Say please.")
        page.get_by_role("button", name="Preview the change").click()
        expect(page.locator(".diff .added")).to_contain_text('turn { prompt = "Say please." }')
        press(page, "n")
        page.locator("[name=action]").select_option("remove")
        page.get_by_label("Always: for every case that this grader grades").check()
        page.get_by_role("button", name="Preview the change").click()
        expect(page.locator(".reach")).to_have_text("The grader kind grades 1 case, in the suite main.")
        press(page, "y")
        expect(page.locator("#outcome")).to_have_text("passed")
        expect(page.locator("#standing")).to_contain_text("touchstone run spec.tstone")
        assert "please" not in workspace.spec.read_text()
