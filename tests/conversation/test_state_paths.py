import json

import pytest

STATE = {
    "bookings": {"B1": {"status": "open", "nights": [{"rate": 1}]}, "B2": {"status": "open"}},
    "users": {"a@b.test": {"name": "A"}},
    "tickets": [],
    "note": None,
}
SETS = 'state["bookings"][id]["status"] = "cancelled"'


def found(workspace, line, body=SETS, loop=""):
    workspace.write(json.dumps(STATE), "state.json")
    workspace.write(f"def act(state, id):\n    {body}\n", "t.py")
    return workspace.diagnostics(
        'import std.behaviour\ntool act(id: string) { python = "t.py:act" }\n'
        f'case c {loop} {{\nprompt = "Go."\ntools = [act]\nstate = load("state.json")\nrequire {line}\n}}'
    )


@pytest.mark.parametrize(
    ("line", "body", "words"),
    [
        ('not changed("b.B1")', SETS, "`bookings`"),
        ('not changed("bokings.B1")', "state[id] = 1", "did you mean `bookings`?"),
        ('not changed("b.B1")', 'state["bookings"][id] = {}', "`bookings`"),
        ('not changed("bookings.B3")', SETS, "no key `B3`"),
        ('not changed("bookings.*.staus")', SETS, "did you mean `status`?"),
        ('not changed("status")', SETS, "did you mean `bookings.B1.status`?"),
        ('not changed("users.a@b.test.nme")', SETS, "did you mean `name`?"),
        ('changed_only(["tickets", "boking"])', SETS, "did you mean `bookings`?"),
        ('behaviour.changes_exactly(["tikets"])', SETS, "did you mean `tickets`?"),
        ('state.bookings.B1.staus == "x"', SETS, "did you mean `status`?"),
        ('state.bookings.B1.staus == "x"', "row = state['bookings'][id]; row[id] = 1", "did you mean `status`?"),
        ("initial_state.bookings.B1.nights[0].rat == 1", SETS, "did you mean `rate`?"),
        ("state.bookings.B1.nights.rate == 1", SETS, "is a list"),
        ('state.bookings[output].staus == "x"', SETS, "did you mean `status`?"),
        ('own.B1.staus == "x"\nlet own = state.bookings', SETS, "did you mean `status`?"),
    ],
)
def test_a_path_that_the_state_cannot_have_is_a_mistake(workspace, line, body, words):
    (only,) = found(workspace, line, body)
    assert only.code == "unknown-key" and words in f"{only.message} {only.hint}", only


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ('changed("bookings.*.status") and changed("bookings.B?") and changed("users.a@b.test.name")', SETS),
        ('state.users["a@b.test"].name == "A" and changed("users.*.test")', SETS),
        ('state.tickets[0].text == "a" and state.note.text == "a" and changed("bookings.B1.nights.3.rate")', SETS),
        ("state.bookings.B1.refund_id == 1", 'state["bookings"][id]["refund_id"] = 1'),
        ("state.bookings.B1.refund_id == 1", 'state["bookings"][id].update(refund_id=1)'),
        ("len(state.refunds) == 1", 'state.setdefault("refunds", []).append(id)'),
        ('state.bookings.B3.status == "open"', 'state["bookings"][id] = {"status": "open"}'),
        ('changed("bookings.B3")', 'table = state["bookings"]; table[id] = {}'),
        ('changed("anything")', "import shop; shop.apply(state)"),
        ('"extra" not in state or state.extra == 1', SETS),
    ],
)
def test_keys_that_are_there_or_that_a_tool_adds_are_accepted(workspace, line, body):
    assert found(workspace, line, body) == []


def test_each_rows_path_is_checked_unless_the_row_never_reads_it(workspace):
    loop = 'for row in [{ key: "B1", known: true }, { key: "B7", known: false }]'
    (only,) = found(workspace, 'state.bookings[row.key].status == "x"', loop=loop)
    assert "`B7`" in only.message and "item 2" in only.message
    assert found(workspace, 'not row.known or state.bookings[row.key].status == "x"', loop=loop) == []
