"""The app as a user starts it."""

import contextlib
import io
import re
import signal
import wave
from typing import NamedTuple

import httpx


class Served(NamedTuple):
    url: str  # as printed
    origin: str
    token: str
    client: httpx.Client


@contextlib.contextmanager
def serving(workspace, command, *arguments):
    extra = ["--no-open"] if command == "review" else []
    with workspace.start(command, "spec.tstone", "--port", "0", *extra, *arguments) as process:
        try:
            found = re.search(r"(http://127\.0\.0\.1:\d+)/\w*\?token=(\S+)", process.stdout.readline())
            assert found, process.stderr.read()
            headers = {"authorization": f"Bearer {found[2]}"}
            with httpx.Client(base_url=found[1], headers=headers, trust_env=False, timeout=60) as client:
                yield Served(found[0], found[1], found[2], client)
        finally:
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=30)
        assert "Traceback" not in errors, errors


def silence(seconds=0.2):
    out = io.BytesIO()
    with wave.open(out, "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(2 * int(16_000 * seconds)))
    return out.getvalue()
