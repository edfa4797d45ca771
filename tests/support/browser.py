"""The system's Chromium, driven by Playwright."""

import contextlib
import shutil

from tests.support.needs import program

needs_chromium = program("chromium")

# Without these, Chromium calls its maker's hosts as it starts.
FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # This replaces Playwright's own list, so it begins with those of its features that call out or change a request.
    # The rest draw the browser's own window, unseen, which takes a third of the time of each visit.
    "--disable-features=AimEnabled,HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,MediaRouter,"
    "NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch,"
    "DestroyProfileOnBrowserClose,InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess,"
    "WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,WebUIOmniboxPopup,WebUIReloadButton",
)
WIDE = {"width": 1280, "height": 900}
PHONE = {"width": 390, "height": 844}


@contextlib.contextmanager
def chromium(*flags):
    """While it is open, Playwright owns this thread's event loop: run commands before it, or in another process."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*FLAGS, *flags])
        try:
            yield browser
        finally:
            browser.close()


@contextlib.contextmanager
def visit(browser, url, viewport=WIDE, **context):
    """A page in a fresh profile. A script error, a refusal by the page's policy or a dialog fails the test.

    `page.requested` lists every URL that it asked for.
    """
    problems = []
    with browser.new_context(viewport=viewport, **context) as profile:
        page = profile.new_page()
        page.set_default_timeout(15_000)
        page.requested = []
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("dialog", lambda dialog: (problems.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.goto(url)
        yield page
    assert not problems, problems
