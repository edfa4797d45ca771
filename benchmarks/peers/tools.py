"""How each tool is given the same work: sums from a file, two models, two string checks, 64 calls in flight."""

import json
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent

SPEC = """
model a {{
  id = "a"
  endpoint = "{url}"
  concurrency = 32
  price = {{ input: $0, output: $0 }}
}}
model b {{
  id = "b"
  endpoint = "{url}"
  concurrency = 32
  price = {{ input: $0, output: $0 }}
}}
case sum for row in load("rows.jsonl") {{
  prompt = row.question
  require contains(output, row.answer)
  require not contains(output, "sorry")
}}
"""


class Tool(NamedTuple):
    run: list
    validate: list | None = None
    caches: bool = False
    watch: list | None = None
    edited: str = ""  # the file that holds the check on "sorry"
    cycle_ends: str = ""  # what it prints once for each finished cycle of watching


def write_work(folder, cases, url):
    rows = [{"question": f"What is {n} + {n * 7 % 1000}?", "answer": str(n + n * 7 % 1000)} for n in range(cases)]
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "tests.jsonl").write_text("".join(json.dumps({"vars": row}) + "\n" for row in rows))
    (folder / "sums.tstone").write_text(SPEC.format(url=url))
    config = {
        "prompts": ["{{question}}"],
        "providers": [{"id": f"openai:chat:{name}", "config": {"apiBaseUrl": url, "apiKey": "none"}} for name in "ab"],
        "defaultTest": {
            "assert": [{"type": "contains", "value": "{{answer}}"}, {"type": "not-contains", "value": "sorry"}]
        },
        "tests": "file://tests.jsonl",
    }
    (folder / "promptfooconfig.json").write_text(json.dumps(config))
    shutil.copy(HERE / "with_inspect.py", folder)


def environment(folder, url):
    return {
        "HOME": str(folder),
        "PROMPTFOO_CONFIG_DIR": str(folder / "promptfoo"),
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
        "INSPECT_CACHE_DIR": str(folder / "inspect"),
        "LOCAL_API_KEY": "none",
        "LOCAL_BASE_URL": url,
    }


def tools(url, promptfoo, python):
    """Ours, the floor, and whichever peers were given."""
    ours = str(Path(sys.executable).with_name("touchstone"))
    found = {
        "touchstone": Tool(
            [ours, "run"], [ours, "check"], True, [ours, "watch", "--json"], "sums.tstone", '"candidates"'
        ),
        "bare loop": Tool([sys.executable, HERE / "bare_loop.py", url]),
    }
    if promptfoo:
        run = [promptfoo, "eval", "-j", "64", "--no-table", "--no-progress-bar"]
        watch = [*run, "--watch"]
        found["promptfoo"] = Tool(run, [promptfoo, "validate"], True, watch, "promptfooconfig.json", "Duration:")
    if python:
        inspect, script = Path(python).with_name("inspect"), HERE / "with_pydantic_evals.py"
        run = [inspect, "eval", "with_inspect.py", "--model", "openai-api/local/a,openai-api/local/b"]
        run += ["--max-connections", "32", "--display", "none", "--no-log-realtime"]
        found["Inspect"] = Tool(run, [python, "-c", "import with_inspect; with_inspect.sums()"], True)
        found["pydantic-evals"] = Tool([python, script, url], [python, script])
    return found
