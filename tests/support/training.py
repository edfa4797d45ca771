"""Specs to train on, and readers of what `touchstone train` wrote."""

import json


def rows(out, name):
    return [json.loads(line) for line in (out / name).read_bytes().splitlines()]


def manifest(out):
    return json.loads((out / "manifest.json").read_bytes())


def left_out(out):
    return {reason: count for reason, count in manifest(out)["left_out"].items() if count}


def contents(out):
    return {str(file.relative_to(out)): file.read_bytes() for file in out.rglob("*") if file.is_file()}


def sums_spec(folder, count, more_lines=""):
    """A spec with `count` sums, which one recorded model gets right and another wrong."""
    for name, miss in (("right", 0), ("wrong", 1)):
        answers = (
            {"id": n, "prompt": f"What is {n} plus 2?", "output": f"It is {n + 2 + miss}."} for n in range(count)
        )
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in answers))
    spec = folder / "sums.tstone"
    spec.write_text(
        'model right { answers = load("right.jsonl") }\nmodel wrong { answers = load("wrong.jsonl") }\n'
        'case sum for row in load("right.jsonl") {\n prompt = row.prompt\n'
        f" require last_number(output) == last_number(row.output)\n{more_lines}}}\n"
    )
    return spec
