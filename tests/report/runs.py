"""Runs to report on, and a reader of what an HTML report embeds."""

import gzip
import json
import re
from base64 import b64decode
from dataclasses import replace

from tests.support.decided import made_run
from touchstone_lang.decide.decision import decide
from touchstone_lang.grading.trace import single_reply
from touchstone_lang.report import formats
from touchstone_lang.results.run import TrialDetail

MARKUP = '</script><img src=x onerror="document.title=1"><script>document.title=1</script><!--'

SHOP = """
model old { answers = load("old.jsonl") }
model new { answers = load("new.jsonl") }
suite sums {
  case double for row in load("sums.jsonl") {
    prompt = "Double {{ row.n }}."
    solution = "{{ row.n * 2 }}"
    require last_number(output) == row.n * 2 as "doubled"
  }
}
suite manners {
  case greeting {
    prompt = "Say hello."
    tags = ["tone"]
    require contains(output, "Hello")
  }
}
gate release {
  candidate = new
  baseline = old
  require no_regression()
  require must_pass(tag: "tone")
}
"""


def shop(workspace, greeting="Hello there."):
    """Of 40 sums, `new` gets the first 12 wrong and both get the last one wrong."""
    workspace.rows("sums.jsonl", [{"id": f"n{n}", "n": n} for n in range(1, 41)])
    for name, wrong, cost in (("old", {40}, 0.004), ("new", {*range(1, 13), 40}, 0.001)):
        answers = {f"Double {n}.": f"It is {2 * n + (n in wrong)}." for n in range(1, 41)} | {"Say hello.": greeting}
        figures = {"cost": cost, "latency": cost * 500}
        workspace.rows(f"{name}.jsonl", [{"prompt": key, "output": text, **figures} for key, text in answers.items()])
    workspace.write(SHOP)


def with_text(outcomes, *gates, attempt=None, lines=(), **fields):
    """A made-up run whose trials have text. `attempt` is one for all, or a function of the trial."""

    def details(trials):
        for trial in trials:
            if trial.outcome == "error":
                yield TrialDetail(trial, None, {"outcome": "error", "lines": [], "reason": "the server hung up"})
            else:
                own = attempt(trial) if callable(attempt) else attempt or single_reply("fine")
                yield TrialDetail(trial, own, {"outcome": trial.outcome, "score": trial.score, "lines": list(lines)})

    return replace(made_run(outcomes, *gates, **fields), details=details)


def written(path, run):
    formats.write(path, run, decide(run))
    return path


def embedded(path):
    """The index, and every case."""
    blobs = re.findall(r'<script type="application/octet-stream"[^>]*>([^<]*)', path.read_text())
    index, *chunks = (json.loads(gzip.decompress(b64decode(blob))) for blob in blobs)
    return index, [case for chunk in chunks for case in chunk]
