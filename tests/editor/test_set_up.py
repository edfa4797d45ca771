"""The set-up in docs/editor.md, run. It downloads packages and needs Neovim 0.11 and code-server, so it runs only
where TOUCHSTONE_TEST_EDITORS is set, as it is in CI."""

import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

import pytest

from tests.editor.client import TOUCHSTONE
from tests.support.browser import WIDE, chromium, needs_chromium
from tests.support.needs import ROOT, program
from tests.support.pages import blocks

pytestmark = pytest.mark.skipif(not os.environ.get("TOUCHSTONE_TEST_EDITORS"), reason="set TOUCHSTONE_TEST_EDITORS=1")

PATIENCE = 120_000  # milliseconds
SETTINGS = {
    "touchstone.command": "./touchstone",
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",  # the built-in extensions do not heed --disable-telemetry
    "chat.disableAIFeatures": True,
    "json.schemaDownload.enable": False,
    "remote.autoForwardPorts": False,
    "workbench.enableExperiments": False,
    "workbench.settings.enableNaturalLanguageSearch": False,
}
REPORT = """
vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end)
local found = vim.diagnostic.get(0)[1]
local marked = vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})[1]
vim.lsp.buf.format({ timeout_ms = 60000 })
vim.cmd("silent write")
io.stdout:write(vim.json.encode({ found.code, marked, vim.b.current_syntax }))
"""


def example(piece):
    (text,) = [text for text in blocks(ROOT / "docs" / "editor.md") if piece in text]
    return text


@pytest.fixture
def code(tmp_path):
    """A `code` command: code-server on its own Node, with everything in this test's folder and nothing fetched."""
    server = Path(shutil.which("code-server"))
    (command := tmp_path / "bin" / "code").parent.mkdir()
    command.write_text(f"""#!/bin/sh
        exec env -i HOME={tmp_path} PATH={server.parent}:/usr/bin:/bin EXTENSIONS_GALLERY={{}} PASSWORD="$PASSWORD" \\
          {server} --user-data-dir {tmp_path}/data --extensions-dir {tmp_path}/extensions \\
          --disable-telemetry --disable-update-check --disable-proxy --bind-addr 127.0.0.1:0 "$@"
    """)
    command.chmod(0o755)
    return command


@contextlib.contextmanager
def vs_code(code, spec):
    password = secrets.token_hex()
    options = {"env": {"PASSWORD": password}, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([code], **options) as server:
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"http://127\S+", line)))
            with chromium("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1") as browser:
                page = browser.new_page(viewport=WIDE)
                page.set_default_timeout(PATIENCE)
                page.request.post(f"{url}login", form={"password": password}, max_redirects=0)
                opening = json.dumps([["openFile", f"vscode-remote://{urlsplit(url).netloc}{quote(str(spec))}"]])
                page.goto(f"{url}?{urlencode({'folder': spec.parent, 'payload': opening}, quote_via=quote)}")
                yield page
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@program("npm")
@program("code-server")
@needs_chromium
def test_vs_code_shows_a_mistake_and_highlights(tmp_path, code):
    variables = {"npm_config_audit": "false", "npm_config_fund": "false", "npm_config_prefer_offline": "true"}
    variables["PATH"] = f"{code.parent}{os.pathsep}{os.environ['PATH']}"
    lines = example("vsce").replace("/tmp/", f"{tmp_path}/")
    subprocess.run(["bash", "-ec", lines], cwd=ROOT, env=os.environ | variables, check=True)

    (spec := tmp_path / "my évals" / "a.tstone").parent.mkdir()
    spec.write_text("let a = absent\n")
    (spec.parent / "touchstone").symlink_to(TOUCHSTONE)
    (settings := tmp_path / "data" / "User" / "settings.json").parent.mkdir(parents=True, exist_ok=True)
    settings.write_text(json.dumps(SETTINGS))
    with vs_code(code, spec) as page:
        # The folder is not trusted, so the program in it must not run.
        page.locator(".notification-list-item", has_text=re.compile("not found.*uv tool install.*trust")).wait_for()
        page.get_by_role("button", name="Open Settings").click()
        page.locator('[data-key="touchstone.command"] input').fill(TOUCHSTONE)
        page.locator(".squiggly-error").wait_for()
        page.locator(".monaco-modal-editor-block .codicon-close").first.click()
        page.locator(".view-line span:not(.mtk1)").get_by_text("let", exact=True).click()  # mtk1 is plain text
        page.keyboard.press("F8")
        page.locator(".marker-widget", has_text="there is no name `absent`").wait_for()
        page.keyboard.press("Control+/")
        page.locator(".view-line", has_text="# let a").wait_for()


def test_neovim_shows_a_mistake_highlights_and_formats(tmp_path):
    (tmp_path / "init.lua").write_text(example("vim.lsp").replace("/path/to/touchstone", str(ROOT)))
    (tmp_path / "report.lua").write_text(REPORT)
    (spec := tmp_path / "my évals.tstone").write_bytes('let a=1\r\nlet b = "😀é" + absent\r\n'.encode())
    homes = {f"XDG_{name}_HOME": str(tmp_path / name) for name in ("CONFIG", "DATA", "STATE")}
    path = {"PATH": f"{Path(TOUCHSTONE).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["nvim", "--headless", "-u", "init.lua", spec.name, "-c", "luafile report.lua", "-c", "quitall!"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | homes | path, capture_output=True, text=True)
    assert done.stderr == ""
    assert json.loads(done.stdout) == ["unknown-name", "absent", "touchstone"]
    assert spec.read_bytes().decode() == 'let a = 1\r\nlet b = "😀é" + absent\r\n'
