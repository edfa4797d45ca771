"""A ticket goes to the queue of the example that shares the largest part of its words."""

import json

with open("settings.json") as one, open("examples.tsv") as other:  # noqa: PTH123  (pathlib is slow to import)
    settings = json.load(one)
    examples = [line.split("\t") for line in other.read().splitlines()]


def words(text):
    found = (word.strip(".,?!") for word in text.lower().split())
    return {word[: settings["word_length"]] for word in found if len(word) >= settings["min_length"]}


ticket = words(input())
print(max(examples, key=lambda example: len(ticket & words(example[1])) / len(ticket | words(example[1])))[0])
