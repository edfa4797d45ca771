"""Links in a folder that is copied out of an environment, by us or by Harbor. Neither copies an absolute one."""

import shlex
from pathlib import PurePosixPath

_RELINK = """find . -type l -lname "$PWD/*" -printf '%P\\0%l\\0' | while IFS= read -rd '' at && IFS= read -rd '' to; \
do up=${at//[!\\/]}; ln -sfn -- "${up//\\//../}${to#"$PWD"/}" "$at"; done"""


def relink(folder: str) -> str:
    """A bash command that never fails. It makes the absolute links that lead into `folder` relative, so they last."""
    return f"(cd {shlex.quote(folder)} && {_RELINK}) 2>/dev/null || true"


def stays_inside(link: str, depth: int) -> bool:
    """`..` is allowed only at the start: after a name, which may be a link itself, it could lead anywhere."""
    parts = PurePosixPath(link).parts
    climbs = parts.count("..")
    return not link.startswith("/") and climbs <= depth and ".." not in parts[climbs:]
