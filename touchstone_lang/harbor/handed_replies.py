"""What judges and embedders said to `touchstone run`, handed to a verifier that then asks nobody.

It travels with the grading package, so it keeps to the same rules: Python 3.9 and the standard library.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from ..grading.faults import GradingError
from ..grading.frame import Host
from ..grading.judging.question import Hearing

NOT_HANDED = "the verifier has a question for a judge that `touchstone run` did not ask"


def hand(tests: Path, arguments: Sequence[Any], reply: Any) -> None:
    file = _file(tests, arguments)
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(reply))


def handed_host(tests: Path) -> Host:
    def reply(*arguments: Any) -> Any:
        try:
            return json.loads(_file(tests, arguments).read_bytes())
        except FileNotFoundError:
            raise GradingError(NOT_HANDED) from None

    return {"judge": lambda *arguments: Hearing(*reply(*arguments)), "embed": reply}


def _file(tests: Path, arguments: Sequence[Any]) -> Path:
    """Named by all that was asked, so that no verdict is used for another answer."""
    return tests / "replies" / f"{sha256(json.dumps(arguments, sort_keys=True).encode()).hexdigest()}.json"
