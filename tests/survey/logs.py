"""Logged conversations of a made-up hotel desk, and the survey run on them."""

import json

from tests.support.server import Response

GUESTS = [("Ingrid", "Solberg"), ("Will", "Okafor"), ("Zoë", "Marchetti"), ("Tomas", "Lindqvist")]


def conversation(*parts, **fields):
    """Each part is the user's text, `("say", text)`, or a tool's name, arguments and result."""
    messages = [{"role": "system", "content": "You run a hotel's desk. You will use the tools."}]
    for part in parts:
        if isinstance(part, str):
            messages.append({"role": "user", "content": part})
        elif len(part) == 2:
            messages.append({"role": "assistant", "content": part[1]})
        else:
            name, args, result = part
            call = {"id": "same", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            content = result if isinstance(result, str) else json.dumps(result)
            messages.append({"role": "tool", "tool_call_id": "same", "content": content})
    return {"messages": messages, **fields}


def stay(number, **changes):
    first, last = GUESTS[number % len(GUESTS)]
    guest = {"first_name": first, "last_name": last, "email": f"{last.lower()}@mail.test", "phone": "415-867-5309"}
    return {"stay_id": f"S{number}", "guest": guest, "nights": 2 + number % 9, "status": "booked"} | changes


def lookup(number):
    return "get_stay", {"stay_id": f"S{number}"}, stay(number)


def extension(number, nights=None, **fields):
    nights = nights or 1 + number % 4
    longer = stay(number, nights=stay(number)["nights"] + nights)
    return conversation(
        f"I'm {' '.join(GUESTS[number % len(GUESTS)])}. Please add {nights} nights.",
        ("say", "Which stay?"),
        f"It is S{number}.",
        lookup(number),
        ("extend_stay", {"stay_id": f"S{number}", "extra": nights}, longer),
        ("say", "That is done."),
        **{"success": True} | fields,
    )


def question(number, **fields):
    said = f"You have {stay(number)['nights']} nights."
    return conversation(f"How long is stay S{number}?", lookup(number), ("say", said), **fields)


def refusal(number, answer="That stay is locked, so I cannot extend it."):
    return conversation(f"Extend S{number}.", lookup(number), ("say", answer))


def complaint(number):
    summary = f"The guest in stay S{number} says that the room is too noisy."
    ticket = "create_ticket", {"summary": summary}, {"ticket_id": f"T-{900 + number}"}
    return conversation(f"Room {number} is noisy.", ticket, ("say", f"Your ticket is T-{900 + number}."), success=True)


def hotel():
    return [*map(extension, range(6)), *map(question, range(3, 9)), *map(complaint, range(4))]


def record(workspace, rows):
    workspace.rows("logs.jsonl", rows)
    workspace.touchstone("import", "conversations", "logs.jsonl")


def surveyed(workspace, rows, *arguments):
    record(workspace, rows)
    result = workspace.touchstone("survey", "--json", *arguments)
    assert result.code == 0, result.err
    return result.json


def rows_in(workspace, name):
    return [json.loads(line) for line in (workspace.root / "survey" / name).read_text().splitlines()]


def written(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and ".touchstone" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def following(rows, change=lambda step: step):
    """A model that gives each case's recorded replies, after `change`."""

    def reply(request):
        said = [each["content"] for each in request["messages"] if each["role"] == "user"]
        row = next(row for row in rows if [row["prompt"], *(r["say"] for r in row["replies"])][: len(said)] == said)
        number = sum(each["role"] == "assistant" for each in request["messages"])
        own = row["solution"][number] if number < len(row["solution"]) else {"agent": "Bye."}
        calls = [{"tool": own["call"], "args": own["args"]}] if "call" in own else []
        step = change({"say": own.get("agent", ""), "calls": calls})
        return Response(step["say"], tool_calls=[(call["tool"], call["args"]) for call in step["calls"]])

    return reply


def every_row(workspace):
    return [row for file in workspace.root.glob("survey/cases/*") for row in rows_in(workspace, f"cases/{file.name}")]
