"""Times a whole run through each provider's format, beside promptfoo and Inspect.

It runs itself in a network namespace that has only loopback, so that no tool can reach anything else. Linux only.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from benchmarks.size import TINY, sized

sys.path.append(str(Path(__file__).with_name("peers")))
from compare import parse_isolated, timed
from tools import environment, write_work

TOUCHSTONE = str(Path(sys.executable).with_name("touchstone"))
SLOW = 0.2  # seconds a call, for the column on latency
SPEC = """
model m {{
  id = "{id}"
  {settings}
}}
tool weather(city: string) {{ returns = "Dry." }}
case sum for row in load("rows.jsonl") {{
  prompt = row.question
  {tools}
  require contains(output, "answer")
  require not contains(output, "sorry")
}}
"""


class Row(NamedTuple):
    title: str
    id: str
    tools: bool = False  # then a case is two calls: one for the tool, and one after its result
    settings: str = ""
    promptfoo: str = ""
    inspect: str = ""


CLAUDE, GEMINI = "claude-sonnet-4-5", "gemini-2.5-flash"
ROWS = {
    "openai": Row("OpenAI", "openai/gpt-4.1"),
    "responses": Row("OpenAI Responses, with tools", "openai/gpt-5.4", True, 'options = { reasoning_effort: "low" }'),
    "anthropic": Row(
        "Anthropic", f"anthropic/{CLAUDE}", False, "", f"anthropic:messages:{CLAUDE}", f"anthropic/{CLAUDE}"
    ),
    "anthropic-tools": Row("Anthropic, with tools", f"anthropic/{CLAUDE}", True),
    "gemini": Row("Gemini", f"gemini/{GEMINI}", False, "", f"google:{GEMINI}", f"google/{GEMINI}"),
    "gemini-tools": Row("Gemini, with tools", f"gemini/{GEMINI}", True),
    "azure": Row("Azure", "azure/gpt-4.1"),
    "litellm": Row("Azure, through LiteLLM", "azure/gpt-4.1", False, "options = { presence_penalty: 0 }"),
}


def reply_to(path, sent):
    """In the format that the path names: a call if there are tools and none has answered yet, or else an answer."""
    calls, text, city = b'"weather"' in sent and b"Dry." not in sent, "The answer is 2.", {"city": "Oslo"}
    whole = {"id": "r", "model": CLAUDE, "usage": {"input_tokens": 14, "output_tokens": 6}}
    if path.endswith("/messages"):
        block = {"type": "tool_use", "id": "t", "name": "weather", "input": city}
        content, stop = (block, "tool_use") if calls else ({"type": "text", "text": text}, "end_turn")
        return whole | {"type": "message", "role": "assistant", "content": [content], "stop_reason": stop}
    if path.endswith("/responses"):
        call = {"type": "function_call", "call_id": "t", "name": "weather", "arguments": json.dumps(city)}
        said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        return whole | {"status": "completed", "output": [call if calls else said]}
    if path.endswith(":generateContent"):
        part = {"functionCall": {"name": "weather", "args": city}} if calls else {"text": text}
        usage = {"promptTokenCount": 14, "candidatesTokenCount": 6, "totalTokenCount": 20}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": usage}
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
    return whole | {"choices": [choice], "usage": {"prompt_tokens": 14, "completion_tokens": 6, "total_tokens": 20}}


class Server:
    """On a thread of this process, whose CPU is not counted."""

    def __init__(self):
        self.calls, self.delay = 0, 0
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, daemon=True).start()
        self.origin = asyncio.run_coroutine_threadsafe(self._start(), loop).result()

    async def _start(self):
        loop = asyncio.get_running_loop()
        listening = await loop.create_server(web.Server(self._answer), "127.0.0.1", 0, backlog=1024)
        return f"http://127.0.0.1:{listening.sockets[0].getsockname()[1]}"

    async def _answer(self, request):
        self.calls += 1
        sent = await request.read()
        await asyncio.sleep(self.delay)
        return web.json_response(reply_to(request.path, sent))


def measure(command, row, calls, server, cache):
    """The CPU seconds of one run from an empty store, and for Touchstone the median latency that it reports."""
    cases, origin = max(calls // (1 + row.tools), 1), server.origin
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_work(folder, cases, origin)
        offered = "tools = [weather]" if row.tools else ""
        (folder / "sums.tstone").write_text(SPEC.format(id=row.id, settings=row.settings, tools=offered))
        config = json.loads((folder / "promptfooconfig.json").read_text())
        config["providers"] = [{"id": row.promptfoo, "config": {"apiBaseUrl": origin}}]
        config["defaultTest"]["assert"][0]["value"] = "answer"
        (folder / "promptfooconfig.json").write_text(json.dumps(config))
        variables = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": cache} | environment(folder, origin)
        variables |= {f"{each}_API_KEY": "none" for each in ("OPENAI", "ANTHROPIC", "GOOGLE", "AZURE")}
        variables |= {f"{each}_BASE_URL": origin for each in ("OPENAI", "ANTHROPIC", "GOOGLE")}
        variables |= {"GEMINI_API_BASE": origin, "AZURE_API_BASE": origin}
        server.calls = 0
        figures = timed(command, cwd=folder, env=variables)
        if server.calls != cases * (1 + row.tools):
            sys.exit(f"{command} made {server.calls} calls for {cases} cases")
        if server.delay:
            stored = subprocess.run([*command, "--json"], cwd=folder, env=variables, capture_output=True, check=True)
            figures["latency"] = json.loads(stored.stdout)["candidates"][0]["latency_p50"] / (1 + row.tools)
        return figures


def commands(row, arguments):
    found = {"Touchstone": [TOUCHSTONE, "run"]}
    if arguments.promptfoo and row.promptfoo:
        found["promptfoo"] = [arguments.promptfoo, "eval", "-j", "64", "--no-table", "--no-progress-bar"]
    if arguments.python and row.inspect:
        found["Inspect"] = [arguments.python, "-m", "inspect_ai", "eval", "with_inspect.py", "--model", row.inspect]
        found["Inspect"] += ["--max-connections", "64", "--display", "none", "--no-log-realtime"]
        found["Inspect"] += ["-M", "streaming=false", "--max-tokens", "1024"]  # for more, Anthropic's SDK must stream
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--promptfoo", help="the promptfoo command")
    parser.add_argument("--python", help="a Python that has inspect-ai, anthropic and google-genai")
    parser.add_argument("--repeats", type=int, default=sized(3, 1), help="a run of over 5 s of CPU is made once")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    arguments = parse_isolated(parser)
    server = Server()
    print(f"| Format | Tool | 1 case, CPU s | 1,000 calls, CPU s | Latency reported for {SLOW} s |\n|{'---|' * 5}")
    with tempfile.TemporaryDirectory() as cache:
        for row in map(ROWS.get, arguments.rows):
            for tool, command in commands(row, arguments).items():
                if not TINY:
                    measure(command, row, 1, server, cache)  # warms bytecode and the disk cache
                cells = []
                for calls in (1, sized(1000, 4)):
                    runs = [measure(command, row, calls, server, cache)["cpu"]]
                    while len(runs) < arguments.repeats and runs[0] < 5:
                        runs.append(measure(command, row, calls, server, cache)["cpu"])
                    cells.append(f"{statistics.median(runs):.3g}")
                server.delay = SLOW
                latency = ""
                if tool == "Touchstone":
                    latency = f"{measure(command, row, sized(500, 2), server, cache)['latency']:.3f}"
                server.delay = 0
                print(f"| {row.title} | {tool} | {' | '.join(cells)} | {latency} |", flush=True)


if __name__ == "__main__":
    main()
