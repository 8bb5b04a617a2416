"""What a message offers must parse, and approve what it was offered for and nothing else."""

from hypothesis import given
from hypothesis import strategies as st

from builders import NOW, policy
from node_labeler.model import Entry
from node_labeler.tags.approvals import LONGEST_TAG_VALUE, MOST_VALUES, approves, offer_approvals
from spellings import ROLE

KEYS = ["gpu", ROLE + "gpu", "if", "unless", "until", "example.com/" + "k" * 60]
VALUES = ["", "a", "NoSchedule", "v" * 63]
ENTRIES = st.builds(
    Entry, st.sampled_from(KEYS), st.sampled_from(VALUES), st.sampled_from(["", "NoSchedule", "NoExecute"])
)


def approved_by_offer(entries):
    values = offer_approvals(entries, NOW.date())
    assert max(map(len, values)) <= LONGEST_TAG_VALUE
    read = policy({f"node-labeler:approve:{number}": value for number, value in enumerate(values)})
    assert read.warnings == ()
    return read.approved


@given(st.sets(ENTRIES, min_size=1, max_size=MOST_VALUES), ENTRIES)
def test_an_offer_approves_its_entries_and_no_other(offered, other):
    approved = approved_by_offer(offered)
    assert all(approves(approved, entry) for entry in offered)
    assert approves(approved, other) == (other in offered)


def test_a_key_with_too_many_values_is_offered_bare():
    entries = [Entry("id", f"i-{number}") for number in range(MOST_VALUES + 1)]
    assert approved_by_offer([*entries, Entry("team", "a")]) == {"id", "team=a"}


def test_a_label_that_would_read_as_the_date_is_offered_bare():
    assert approved_by_offer([Entry("until", "2020-01-05")]) == {"until"}
