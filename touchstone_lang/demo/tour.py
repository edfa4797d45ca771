"""The demo's steps before its run."""

import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

from touchstone_lang.errors import UserError
from touchstone_lang.store.episodes import read_episodes
from touchstone_lang.survey.findings import Findings
from touchstone_lang.survey.surveyor import Wishes, survey

APP = "library.py"


def capture(folder: Path, url: str) -> None:
    """Runs the app as a process of its own, as a user would."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not an empty folder", "name a new one")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / APP).write_bytes(files("touchstone_lang.demo.app").joinpath(APP).read_bytes())
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {error.strerror}") from None
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("TOUCHSTONE_", "OPENAI_"))}
    variables |= {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", "no_proxy": "127.0.0.1"}
    done = subprocess.run([sys.executable, APP], cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"the demo's agent stopped: {done.stderr.strip()[-500:]}", "run `touchstone doctor`")


def surveyed(folder: Path) -> Findings:
    """As a replica, which needs no sandbox and starts no process for each trial."""
    return survey(read_episodes(folder / ".touchstone"), folder, folder / "survey", Wishes(agent="replica"))
