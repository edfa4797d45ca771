"""A stand-in for an agent, which needs no model. It skips every empty part, and so accepts too much."""

from pathlib import Path


def run(workspace: str) -> str:
    file = Path(workspace, "numbers_list.py")
    file.write_text(file.read_text().replace('text.split(",")', 'text.split(",") if part.strip()'))
    return "Empty parts are now skipped."
