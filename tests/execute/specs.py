"""Specs and scripted models that the interpreter's tests share."""

import re


def sums(workspace, url, count=1, *, model="", extra="", lines="require last_number(output) == row.answer"):
    workspace.rows("rows.jsonl", [{"q": f"{n} + 1?", "answer": n + 1} for n in range(count)])
    settings = "\n".join(model.split("; "))
    workspace.write(
        f'model m {{\nid = "m"\nendpoint = "{url}"\n{settings}\n}}\n'
        f'case sum for row in load("rows.jsonl") {{\nprompt = row.q\n{lines}\n}}\n{extra}\n'
    )


def asked(body):
    return body["messages"][-1]["content"]


def right(body):
    return f"It is {int(re.match(r'\d+', asked(body))[0]) + 1}."
