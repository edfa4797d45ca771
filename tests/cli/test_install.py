"""The package works outside its checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from tests.support.needs import ROOT


@pytest.mark.skipif(
    shutil.which("uv") is None and "UV" not in os.environ, reason="missing program: uv; `pip install uv`"
)
def test_the_wheel_runs_the_quickstart(tmp_path):
    uv = os.environ.get("UV") or shutil.which("uv")
    subprocess.run([uv, "build", "-q", "--wheel", "-o", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("touchstone_lang-*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    shutil.copytree(ROOT / "examples/quickstart", tmp_path / "work", ignore=shutil.ignore_patterns(".touchstone"))
    # Without `site`, the checkout's editable install is out of sight and only the dependencies are shared.
    path = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    program = "from touchstone_lang import bundled, cli; print(bundled.STDLIB); cli.main()"
    done = subprocess.run(
        [sys.executable, "-S", "-c", program, "run"],
        cwd=tmp_path / "work",
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(tmp_path / "site"))
    assert "Ship smol_360m" in done.stdout
