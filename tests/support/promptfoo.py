"""The model that promptfoo and an imported spec are both run against.

As a program, in a network namespace of its own, it serves that model to the command after the config's path.
"""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.server import ModelServer, Response


def reply(body):
    """Echoes its prompt, or gives the response that `Reply {...}` spells out."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return "All done."
    if not last["content"].startswith("Reply {"):
        return last["content"]
    fields = json.loads(last["content"].removeprefix("Reply "))
    logprobs = [{"token": "x", "logprob": each, "top_logprobs": []} for each in fields.pop("logprobs", ())]
    return Response(**fields, logprobs=logprobs if body.get("logprobs") else None)


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    config = Path(sys.argv[1])
    with ModelServer(reply) as server:
        config.write_text(config.read_text().replace("SERVER", server.url))
        sys.exit(subprocess.run(sys.argv[2:], cwd=config.parent).returncode)
