"""Judges and embeddings"""

from __future__ import annotations

import math
from typing import Any, cast

from ..faults import GradingError, Lack
from ..frame import Trial
from ..judging.prompt import prompts_for
from ..judging.question import Material, Question
from ..judging.ruling import ruling
from ..table import Share, builtin
from ..values import Value
from .similarity import Reference

Embedder = dict[str, Any]  # a `model` in a spec; here, its settings


@builtin(reads=("judge", "output"), internal=True)
def ask_judge(
    trial: Trial, question: dict[str, Value], wording: dict[str, Value], arguments: dict[str, Value]
) -> Value:
    """What a call of a `judge` block compiles to. A spec calls the judge by its own name."""
    asked = cast(Question, {**question, **wording})
    material = Material([dict(message) for message in trial.messages], trial.attempt["output"], arguments)
    note = ruling(asked, material, trial.reach("judge")(asked, prompts_for(asked, material)))
    trial.notes.append(dict(note))
    return {"score": note["score"], "passed": note["passed"]}


@builtin(reads=("embed",))
def embedding_similarity(trial: Trial, text: str, reference: Reference, model: Embedder) -> Share:
    """How close two texts are in meaning: the cosine of their embeddings by `model`, or 0 if that is negative."""
    if not text.strip():
        raise Lack("the text is blank")
    one, other = trial.reach("embed")(model, [text, reference])
    lengths = math.hypot(*one) * math.hypot(*other)
    if len(one) != len(other) or not 0 < lengths < math.inf:
        raise GradingError(f"model `{model['name']}` gave embeddings that cannot be compared")
    return min(max(round(math.fsum(a * b for a, b in zip(one, other)) / lengths, 12), 0.0), 1.0)
