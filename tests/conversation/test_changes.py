from copy import deepcopy

from hypothesis import given, settings
from hypothesis import strategies as st

from touchstone_lang.grading.changes import changes_between, with_changes

VALUES = st.recursive(
    st.none() | st.integers(2, 4) | st.sampled_from("ab"),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.sampled_from("xyz"), inner),
    max_leaves=15,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(VALUES, VALUES, VALUES)
def test_changes_rebuild_the_later_state_and_leave_the_earlier_alone(first, second, third):
    kept = deepcopy([first, second, third])
    changes = changes_between(first, second) + changes_between(second, third)
    assert with_changes(first, changes) == third
    assert [first, second, third] == kept


def test_rows_that_only_moved_are_no_change():
    rows = [{"id": n} for n in range(1000)]
    after = [*rows[:10], *rows[11:900], {"id": -1}, *rows[900:]]
    expected = [{"path": [10], "before": {"id": 10}}, {"path": [899], "after": {"id": -1}}]
    assert changes_between(rows, after) == expected
