"""The CPU that 500 five-step conversations cost, beside pydantic-ai and Inspect, and the bytes that one stores.

    python -m benchmarks.conversations --python PEER_PYTHON

Each conversation is four calls of a Python tool and then an answer, which is checked. It runs itself in a network
namespace that has only loopback, so that no tool can reach anything else. Linux only.
"""

import argparse
import json
import os
import sqlite3
import statistics
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.size import TINY, sized

sys.path.append(str(Path(__file__).with_name("peers")))

from compare import parse_isolated, timed
from tools import environment

OURS = str(Path(sys.executable).with_name("touchstone"))
FILES = {
    "adding.py": "def add(a, b):\n    return a + b\n",
    "sums.tstone": """
model m {
  id = "m"
  endpoint = "URL"
  concurrency = 32
}
tool add(a: integer, b: integer) {
  description = "Add two numbers."
  python = "adding.py:add"
}
case sum for row in load("rows.jsonl") {
  prompt = row.question
  tools = [add]
  max_steps = 1000
  require contains(output, row.answer)
}
""",
    "with_pydantic_ai.py": '''
import asyncio, json
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

agent = Agent(OpenAIChatModel("m", provider=OpenAIProvider(base_url="URL", api_key="none")))

@agent.tool_plain
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b

async def main():
    room = asyncio.Semaphore(32)
    async def one(row):
        async with room:
            return row["answer"] in (await agent.run(row["question"])).output
    assert all(await asyncio.gather(*(one(json.loads(line)) for line in open("rows.jsonl"))))

asyncio.run(main())
''',
    "with_inspect.py": '''
from inspect_ai import Task, eval
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool

@tool
def add():
    async def execute(a: int, b: int):
        """Add two numbers.

        Args:
            a: One number.
            b: The other.
        """
        return a + b
    return execute

dataset = json_dataset("rows.jsonl", FieldSpec(input="question", target="answer"))
task = Task(dataset=dataset, solver=[use_tools(add()), generate()], scorer=includes())
(log,) = eval(task, model="openai-api/local/m", max_connections=32, display="none", log_realtime=False)
assert log.results.scores[0].metrics["accuracy"].value == 1
''',
}


class Counter(BaseHTTPRequestHandler):
    """Answers "Count on from N in S steps" with a call of `add` for each step but the last."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    answered = []

    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        start, steps = (int(word) for word in messages[0]["content"].split() if word.isdigit())
        total = int(messages[-1]["content"]) if len(messages) > 1 else start
        message, ending = {"role": "assistant", "content": f"It comes to {total}."}, "stop"
        if total - start < steps - 1:
            function = {"name": "add", "arguments": json.dumps({"a": total, "b": 1})}
            call = {"id": f"call_{total}", "type": "function", "function": function}
            message, ending = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
        completion = {"id": "c", "object": "chat.completion", "created": 1, "model": "m"}
        completion["choices"] = [{"index": 0, "finish_reason": ending, "message": message}]
        completion["usage"] = {"prompt_tokens": 14, "completion_tokens": 6, "total_tokens": 20}
        body = json.dumps(completion).encode()
        self.answered.append(ending)
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n")
        self.wfile.write(b"content-length: %d\r\n\r\n%s" % (len(body), body))

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def measure(command, url, cache, conversations, steps):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in FILES.items():
            (folder / file).write_text(text.replace("URL", url))
        with (folder / "rows.jsonl").open("w") as rows:
            for n in range(1000, 1000 + conversations):
                row = {"question": f"Count on from {n} in {steps} steps", "answer": str(n + steps - 1)}
                print(json.dumps(row), file=rows)
        Counter.answered.clear()
        variables = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": cache} | environment(folder, url)
        figures = timed(command, cwd=folder, env=variables)
        if (len(Counter.answered), Counter.answered.count("stop")) != (conversations * steps, conversations):
            sys.exit(f"{command} did not finish every conversation")
        for path in folder.glob(".touchstone/*.db"):
            (figures["stored"],) = sqlite3.connect(path).execute("SELECT sum(length(body)) FROM answers").fetchone()
        return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="a Python that has pydantic-ai, inspect-ai and openai")
    parser.add_argument("--repeats", type=int, default=sized(3, 1))
    arguments = parse_isolated(parser)
    server = Server(("127.0.0.1", 0), Counter)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    commands = {"touchstone": [OURS, "run", "sums.tstone"]}
    if arguments.python:
        commands["pydantic-ai"] = [arguments.python, "with_pydantic_ai.py"]
        commands["Inspect"] = [arguments.python, "with_inspect.py"]
    with tempfile.TemporaryDirectory() as cache:
        print("| 500 conversations of 5 steps | CPU s | peak MB |\n|---|---|---|")
        for name, command in commands.items():
            if not TINY:
                measure(command, url, cache, 1, 5)  # warms bytecode and the disk cache
            runs = [measure(command, url, cache, sized(500, 2), 5) for _ in range(arguments.repeats)]
            cpu, memory = (statistics.median(run[figure] for run in runs) for figure in ("cpu", "memory"))
            print(f"| {name} | {cpu:.2f} | {memory:.0f} |", flush=True)
        print("\n| Steps | Bytes stored for each |\n|---|---|")
        for steps in sized((10, 100, 400), (10,)):
            print(f"| {steps} | {measure(commands['touchstone'], url, cache, 1, steps)['stored'] / steps:.0f} |")


if __name__ == "__main__":
    main()
