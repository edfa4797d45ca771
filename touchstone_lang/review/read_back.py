"""A draft in plain words: the change, the trials that it moves, and its diff."""

from collections.abc import Mapping, Sequence

from touchstone_lang.decide import wording
from touchstone_lang.report.wording import counted
from touchstone_lang.review.drafting import Draft
from touchstone_lang.review.edits import diff
from touchstone_lang.review.narration import Document
from touchstone_lang.review.regraded import Key, Move
from touchstone_lang.store.reviews import Verdict

_MOST_MOVES = 12


def what_moves(moves: Sequence[Move], done: bool) -> str:
    kinds = {
        "pass": [each for each in moves if each.after and each.after.outcome == "passed" != each.before.outcome],
        "fail": [each for each in moves if each.after and each.after.outcome == "failed" != each.before.outcome],
        "lack a grade": [each for each in moves if each.after and each.after.outcome == "error"],
        "need a new run": [each for each in moves if each.after is None],
        "get another score": [each for each in moves if each.after and each.after.outcome == each.before.outcome],
    }
    parts = []
    for verb, own in kinds.items():
        first, space, rest = verb.partition(" ")
        agreeing = f"{first}{'es' if first == 'pass' else 's'}{space}{rest}" if len(own) == 1 else verb
        parts += [f"{counted(len(own), 'trial')} {f'now {agreeing}' if done else f'would now {verb}'}"] if own else []
    return f"{wording.listed(parts, 5)}." if parts else "No score changed." if done else "No score would change."


def draft_document(draft: Draft, key: Key, verdicts: Mapping[Key, Verdict]) -> Document:
    clean = draft.base.clean
    flips = [each for each in draft.moves if each.after and each.after.outcome != each.before.outcome]
    against = [
        each
        for each in flips
        if each.before[:3] != key and (said := verdicts.get(each.before[:3])) and said.wanted == each.before.outcome
    ]
    now, wanted = draft.graded.results.get(key), verdicts[key].wanted if key in verdicts else None
    cautions = [f"That goes against {counted(len(against), 'earlier verdict')}."] if against else []
    if now and wanted and now.outcome != wanted:
        verb, was = "pass" if now.outcome == "passed" else "fail", draft.base.graded.results[key].outcome
        turned = f"now {verb}, though you said that it should have {wanted}"
        cautions.append(f"This trial would {f'still {verb}' if now.outcome == was else turned}.")
    if draft.correction.check and (reading := draft.correction.check.reading):
        cautions.append(reading)
    if draft.correction.action.endswith("instruction"):
        cautions.append("The stored answers were given to the old instruction, so this needs a new run.")
    own = [each for each in draft.moves if each.before[:3] == key]
    listed = list(dict.fromkeys([*own, *against[:_MOST_MOVES], *flips[:_MOST_MOVES], *draft.moves[:_MOST_MOVES]]))
    return {
        "words": clean(draft.words),
        "effect": what_moves(draft.moves, done=False),
        "notes": [clean(each) for each in draft.notes],
        "cautions": cautions,
        "wider": clean(draft.wider),
        "always": draft.correction.always,
        "narrows": not draft.correction.action.endswith("rubric"),
        "files": [
            {"name": each.path.name, "diff": [[sign, at, clean(line, 2000)] for sign, at, line in diff(each)][:400]}
            for each in draft.edits
        ],
        "moved": len(draft.moves),
        "moves": [_move(each, draft, key) for each in listed[:_MOST_MOVES]],
    }


def _move(move: Move, draft: Draft, current: Key) -> Document:
    before, after = move
    attempt, clean = draft.base.graded.detail(before[:3]).attempt, draft.base.clean
    return {
        "case": clean(before.case),
        "candidate": clean(before.candidate),
        "number": before.number if draft.base.original.run.plan.trials > 1 else None,
        "current": before[:3] == current,
        "answer": clean.line(attempt["output"], 140) if attempt else "",
        "before": [before.outcome, before.score],
        "after": [after.outcome, after.score] if after else None,
    }
