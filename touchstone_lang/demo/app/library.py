"""A library's help desk. The two lines about `touchstone_lang` are all that it takes to record it."""

import json
from typing import Any

from openai import OpenAI

import touchstone_lang

SYSTEM = "You run a library's help desk. Look a loan up before you answer. A loan may be renewed unless it is on hold."
LOAN_ID = {"type": "object", "properties": {"loan_id": {"type": "string"}}, "required": ["loan_id"]}
SCHEMAS: list[Any] = [
    {"type": "function", "function": {"name": "find_loan", "description": "Look up a loan.", "parameters": LOAN_ID}},
    {"type": "function", "function": {"name": "renew_loan", "description": "Add 14 days.", "parameters": LOAN_ID}},
]
LOANS: dict[str, dict[str, Any]] = {
    f"L{100 + n}": {
        "loan_id": f"L{100 + n}",
        "email": f"reader{n}@example.org",
        "days_left": 2 + n,
        "on_hold": n % 2 == 1,
    }
    for n in range(24)
}


def find_loan(loan_id: str) -> dict[str, Any]:
    return LOANS[loan_id]


def renew_loan(loan_id: str) -> dict[str, Any]:
    LOANS[loan_id]["days_left"] += 14
    return LOANS[loan_id]


TOOLS = {"find_loan": find_loan, "renew_loan": renew_loan}


def answer(question: str) -> str:
    client = OpenAI()
    messages: list[Any] = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    while True:
        reply: Any = (
            client.chat.completions.create(model="careful", messages=messages, tools=SCHEMAS).choices[0].message
        )
        if not reply.tool_calls:
            return reply.content or ""
        messages.append(reply)
        for call in reply.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})


if __name__ == "__main__":
    touchstone_lang.trace()
    for number, loan in enumerate(LOANS):
        if number % 3 == 0:
            answer(f"How long do I have left on loan {loan}?")
        answer(f"Please renew loan {loan}.")
