"""The cases that no training file may hold, settled before any trial is read."""

from collections.abc import Iterator, Sequence

from touchstone_lang.plan.holdout import held_out
from touchstone_lang.plan.questions import questions
from touchstone_lang.results.scratch import DiskMap, Scratch
from touchstone_lang.train.sources import Cases, Posed

# A tie is a group or a question. A held-out case takes along all that have one of its own ties, whole or as a part.
_SCHEMA = """
CREATE TABLE ties (id TEXT, tie TEXT, is_own INTEGER, PRIMARY KEY (id, tie, is_own)) WITHOUT ROWID;
CREATE INDEX by_tie ON ties (tie);
CREATE TABLE held (tie TEXT UNIQUE, id TEXT)"""
_GROUP = "group "


def withheld_cases(cases: Cases, share: float) -> DiskMap:
    """Why each is kept back, by case id. A case that asks what a held-out case asks takes its whole group with it."""
    withheld, scratch = DiskMap(), Scratch(_SCHEMA)

    def withhold(case_id: str, why: str) -> None:
        if withheld.add(case_id, why):
            scratch.execute("INSERT OR IGNORE INTO held SELECT tie, id FROM ties WHERE id = ? AND is_own", (case_id,))

    for case_id, posings in cases.items(answered=False) if share else ():
        case = posings[0].case
        scratch.executemany("INSERT OR IGNORE INTO ties VALUES (?, ?, ?)", ((case_id, *tie) for tie in _ties(posings)))
        if held_out(case, share):
            withhold(case_id, "its id is in the hold-out" if case.group is None else "its group is held out")
    done = 0
    while row := scratch.execute("SELECT rowid, * FROM held WHERE rowid > ? ORDER BY 1 LIMIT 1", (done,)).fetchone():
        done, tie, first = row
        link = "is in the group of" if tie.startswith(_GROUP) else "asks the same as"
        for (case_id,) in scratch.execute("SELECT id FROM ties WHERE tie = ?", (tie,)):
            withhold(case_id, f"it {link} {first}, which is held out")
    return withheld


def _ties(posings: Sequence[Posed]) -> Iterator[tuple[str, bool]]:
    if (group := posings[0].case.group) is not None:
        yield _GROUP + group, True
    # Other people's tasks have no question, since equal instructions can come with different environments.
    for posed in (posed for posed in posings if posed.source.spec):
        whole, parts = questions(posed.source.run.plan, posed.variation, posed.case)
        yield whole, True
        yield from ((part, False) for part in parts)
