"""The same work as an Inspect task."""

from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import Score, accuracy, includes, scorer
from inspect_ai.solver import generate


@scorer(metrics=[accuracy()])
def plain():
    async def score(state, target):
        return Score(value="sorry" not in state.output.completion)

    return score


@task
def sums():
    dataset = json_dataset("rows.jsonl", FieldSpec(input="question", target="answer"))
    return Task(dataset=dataset, solver=generate(cache=True), scorer=[includes(), plain()])
