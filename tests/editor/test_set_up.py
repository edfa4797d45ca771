"""The set-up in docs/editor.md, run. It downloads packages and needs Neovim 0.11, so it runs only where
TOUCHSTONE_TEST_EDITORS is set, as it is in CI."""

import json
import os
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.editor.client import TOUCHSTONE
from tests.support.needs import ROOT, program
from tests.support.pages import blocks

pytestmark = pytest.mark.skipif(not os.environ.get("TOUCHSTONE_TEST_EDITORS"), reason="set TOUCHSTONE_TEST_EDITORS=1")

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


@program("npm")
def test_the_vs_code_extension_is_packaged_with_all_that_it_loads(tmp_path):
    *building, installing = example("vsce").replace("/tmp/", f"{tmp_path}/").splitlines()
    quiet = {"npm_config_audit": "false", "npm_config_fund": "false", "npm_config_prefer_offline": "true"}
    subprocess.run(["bash", "-ec", "\n".join(building)], cwd=ROOT, env=os.environ | quiet, check=True)
    (package,) = tmp_path.glob(f"*/{installing.split()[-1]}")
    with zipfile.ZipFile(package) as archive:
        archive.extractall(tmp_path / "installed")
    extension = tmp_path / "installed" / "extension"
    manifest = json.loads((extension / "package.json").read_text())
    (language,), (grammar,) = manifest["contributes"]["languages"], manifest["contributes"]["grammars"]
    assert all((extension / path).is_file() for path in (language["configuration"], grammar["path"]))
    # VS Code supplies the module `vscode`. Here each of its members is an empty class.
    (extension / "node_modules" / "vscode.js").write_text("module.exports = new Proxy({}, { get: () => class {} });")
    loaded = subprocess.check_output(["node", "-p", "typeof require('./').activate"], cwd=extension)
    assert loaded == b"function\n"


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
