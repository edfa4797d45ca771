"""Reads what `touchstone train` wrote."""

import json


def rows(out, name):
    return [json.loads(line) for line in (out / name).read_bytes().splitlines()]


def manifest(out):
    return json.loads((out / "manifest.json").read_bytes())


def left_out(out):
    return {reason: count for reason, count in manifest(out)["left_out"].items() if count}


def contents(out):
    return {str(file.relative_to(out)): file.read_bytes() for file in out.rglob("*") if file.is_file()}
