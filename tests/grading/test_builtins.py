import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.grading.builtin_examples import EXAMPLES, LACK, mismatches, result
from tests.support.needs import ROOT, shared_data
from touchstone_lang.grading import numerals
from touchstone_lang.grading.builtins.similarity import edit_distance, rouge_l


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples(name):
    assert mismatches(name) == []


def test_examples_hold_on_the_oldest_python_of_a_verifier():
    python = next(Path.home().glob(".pyenv/versions/3.9*/bin/python"), None) or shutil.which("python3.9")
    if python is None:
        pytest.skip("Python 3.9 is not installed")
    script = "from tests.grading.builtin_examples import *; print([m for name in EXAMPLES for m in mismatches(name)])"
    done = subprocess.run([python, "-S", "-B", "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "[]\n", "")


@pytest.mark.parametrize(("system", "correct"), [("6b_finetuning", 286), ("175b_verification", 742)])
def test_last_number_agrees_with_every_gsm8k_flag(system, correct):
    problems, answers = (
        [json.loads(line) for line in shared_data(f"gsm8k/{name}.jsonl").read_bytes().splitlines()]
        for name in ("problems", f"answers-{system}")
    )
    verdicts = [
        result("last_number", [answer["output"]]) == numerals.last(problem["answer"])
        for problem, answer in zip(problems, answers, strict=True)
    ]
    assert verdicts == [answer["is_correct"] for answer in answers]
    assert sum(verdicts) == correct


def test_reading_from_the_end_finds_the_last_of_all_numbers():
    draw = random.Random(1)
    pieces = ["1", "20", "300", ",", ".", "-", " ", "/", "$", "\u202f", "\\,", "x", "^", "words " * 7, r"\frac{1}{2}"]
    pieces += [" × 10^3", r" \times 10^2", " million", "= ", "[1]", "://"]
    for _ in range(3000):
        text = "".join(draw.choices(pieces, k=draw.randrange(40)))
        if (last := result("last_number", [text])) != LACK or "^" not in text:  # a power may be too large
            assert last == [LACK, *numerals.every(text)][-1], text


def _table(left, right, border, cell):
    row = [border(column) for column in range(len(right) + 1)]
    for index, item in enumerate(left, 1):
        above, row = row, [border(index)]
        for column, other in enumerate(right):
            row.append(cell(item == other, above[column], above[column + 1], row[-1]))
    return row[-1]


def test_bit_parallel_measures_agree_with_the_textbook_tables():
    draw = random.Random(2)
    for _ in range(300):
        left, right = ("".join(draw.choices("xyz", k=draw.randrange(1, 40))) for _ in range(2))
        edits = _table(left, right, lambda n: n, lambda same, corner, up, back: min(corner - same, up, back) + 1)
        common = _table(left, right, lambda n: 0, lambda same, corner, up, back: max(corner + same, up, back))
        assert edit_distance(left, right) == edits
        assert rouge_l(" ".join(left), " ".join(right)) == 2 * common / (len(left) + len(right))
