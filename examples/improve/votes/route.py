"""Each word of a ticket votes for the queues whose examples use it. A word that several use splits its vote."""

import json
from collections import Counter

with open("settings.json") as one, open("examples.tsv") as other:  # noqa: PTH123  (pathlib is slow to import)
    settings = json.load(one)
    examples = [line.split("\t") for line in other.read().splitlines()]


def words(text):
    found = (word.strip(".,?!") for word in text.lower().split())
    return {word[: settings["word_length"]] for word in found if len(word) >= settings["min_length"]}


votes = Counter(dict.fromkeys((queue for queue, _ in examples), 0))
for word in sorted(words(input())):
    queues = {queue for queue, text in examples if word in words(text)}
    votes.update(dict.fromkeys(queues, 1 / max(len(queues), 1)))
print(max(votes, key=votes.get))
