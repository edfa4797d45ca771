"""A ticket goes to the queue of the example that shares the largest part of its words."""

import json
from pathlib import Path

settings = json.loads(Path("settings.json").read_text())
examples = [line.split("\t") for line in Path("examples.tsv").read_text().splitlines()]


def words(text):
    found = (word.strip(".,?!") for word in text.lower().split())
    return {word[: settings["word_length"]] for word in found if len(word) >= settings["min_length"]}


ticket = words(input())
print(max(examples, key=lambda example: len(ticket & words(example[1])) / len(ticket | words(example[1])))[0])
