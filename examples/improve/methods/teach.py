"""Adds the practice tickets that the router gets wrong to its examples, with their right queues."""

from touchstone_lang.improve.methods.climbing import climb


def propose(round_):
    file = round_.harness / "examples.tsv"
    known = file.read_text().splitlines()
    failed = [trial for trial in round_.trials if trial["outcome"] == "failed"]
    lessons = [f"{trial['solution']}\t{trial['messages'][-1]['content']}" for trial in failed]
    new = [lesson for lesson in lessons if lesson not in known]
    if not new:
        return None
    file.write_text("\n".join(known + new) + "\n")
    return f"examples added: {len(new)}"


climb(propose)
