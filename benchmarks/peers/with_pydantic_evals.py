"""The same work in pydantic-evals, with a hand-written aiohttp task. Usage: with_pydantic_evals.py [URL]"""

import asyncio
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator


@dataclass
class Checks(Evaluator):
    def evaluate(self, ctx):
        return {"right": ctx.expected_output in ctx.output, "plain": "sorry" not in ctx.output}


ROWS = [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]
CASES = [Case(inputs=row["question"], expected_output=row["answer"]) for row in ROWS]
DATASET = Dataset(name="sums", cases=CASES, evaluators=[Checks()])


async def evaluate(session, model):
    async def task(question):
        body = {"model": model, "messages": [{"role": "user", "content": question}]}
        async with session.post(f"{sys.argv[1]}/chat/completions", json=body) as response:
            return (await response.json())["choices"][0]["message"]["content"]

    report = await DATASET.evaluate(task, max_concurrency=64, progress=False)
    assert len(report.cases) == len(ROWS)
    assert report.averages().assertions == 1


async def main():
    async with aiohttp.ClientSession() as session:
        for model in ("a", "b"):
            await evaluate(session, model)


if len(sys.argv) > 1:
    asyncio.run(main())
