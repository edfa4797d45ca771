"""A server that plays a judge, and the smallest specs around one."""

import json
import re

from tests.support.server import Response


def fenced(body, name="answer_to_judge"):
    """The text of a block, read as a judge is told to read it: up to the tag with the mark."""
    text = body["messages"][-1]["content"]
    mark = re.match(r"The blocks below are marked (\w+)", text)[1]
    return re.search(rf"(?s)<{name} {mark}>\n(.*?)\n</{name} {mark}>", text)[1]


def saying(verdict, reason="because", **response):
    return Response(json.dumps({"reason": reason, "verdict": verdict}), **response)


REFUSAL = Response(body={"choices": [{"message": {"content": None, "refusal": "No."}, "finish_reason": "stop"}]})


def fair(body):
    return saying("yes" if "good" in fenced(body) else "no")


def write_spec(workspace, server, judge, lines, answers=("good",), more="", model=""):
    """One case for each recorded answer, graded by `lines`. The model `judging` is the server."""
    workspace.rows("answers.jsonl", [{"prompt": f"q{n}", "output": each} for n, each in enumerate(answers)])
    workspace.write(
        f"""
{more}
model recorded {{ answers = load("answers.jsonl") }}
model judging {{
  id = "arbiter"
  endpoint = "{server.url}"
  retries = 0
  {model}
}}
{judge}
case c for row in load("answers.jsonl") {{
  prompt = row.prompt
  {lines}
}}
"""
    )


def judge_block(settings="", header="j", rubric='rubric = "Is it good?"'):
    return f"judge {header} {{\n  model = judging\n  {rubric}\n  {settings}\n}}"


def audit_block(*lines, gold="gold.csv"):
    return f'audit {{\n gold = load("{gold}")\n' + "\n".join(lines) + "\n}"


def write_gold(workspace, good=10, bad=10):
    rows = [f"g{n},good {n},yes" for n in range(good)] + [f"b{n},poor {n},no" for n in range(bad)]
    workspace.write("\n".join(["prompt,output,label", *rows, ""]), "gold.csv")


def outcomes(workspace):
    return [trial["outcome"] for trial in workspace.trials()]


def notes(trial):
    return [note for line in trial["grade"]["lines"] for note in line.get("notes", ())]
