"""The floor: the same calls and checks with aiohttp alone, storing nothing. Usage: bare_loop.py URL"""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp

ROWS = [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]


async def main():
    jobs, passed = iter([(model, row) for model in ("a", "b") for row in ROWS]), 0

    async def work(session):
        nonlocal passed
        for model, row in jobs:
            body = {"model": model, "messages": [{"role": "user", "content": row["question"]}]}
            async with session.post(f"{sys.argv[1]}/chat/completions", json=body) as response:
                text = (await response.json())["choices"][0]["message"]["content"]
            passed += row["answer"] in text and "sorry" not in text

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(work(session) for _ in range(64)))
    assert passed == 2 * len(ROWS)


asyncio.run(main())
