from dataclasses import replace
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from builders import NODE, NOW, patched, plan_for, policy
from node_labeler.model import Effect, Entry, Owner, Slot
from node_labeler.own_keys import GATE, MARKER_PREFIX, SEAL, ledger_on, marker, markers_on
from node_labeler.tags.policy import Policy, Wish

OLD = replace(NODE, created=NOW - timedelta(hours=1))
LABELS, TAINTS = "node-labeler:labels", "node-labeler:taints"

ENTRIES = st.lists(
    st.builds(
        Entry, st.sampled_from("abcd"), st.sampled_from(["", "1", "2"]), st.sampled_from(["", *Effect])
    ),
    unique_by=lambda entry: entry.slot,
    max_size=6,
)
POLICIES = st.builds(
    lambda entries, owner: Policy({entry.slot: Wish(entry, owner, "tag") for entry in entries}),
    ENTRIES,
    st.sampled_from(Owner),
)
NODES = st.builds(
    lambda node, entries, gated: replace(
        node,
        labels={entry.key: entry.value for entry in entries if not entry.effect},
        taints=(
            *(replace(entry, time_added="2026-01-01T00:00:00Z") for entry in entries if entry.effect),
            *[Entry(GATE, "", "NoSchedule")] * gated,
        ),
    ),
    st.sampled_from([NODE, OLD]),
    ENTRIES,
    st.booleans(),
)


def apply(node, wanted, **options):
    return patched(plan_for(node, wanted, **options))


def taints(node):
    return set(map(str, node.taints))


@settings(max_examples=300)
@given(NODES, st.lists(POLICIES, min_size=1, max_size=3))
def test_a_plan_applied_twice_changes_nothing(node, policies):
    for wanted in policies:
        node = apply(node, wanted)
        assert not plan_for(node, wanted).writes


@settings(max_examples=300)
@given(NODES, st.lists(POLICIES, min_size=1, max_size=3))
def test_keys_that_no_tag_named_are_untouched(node, policies):
    named = {slot for wanted in policies for slot in wanted.wishes} | {Slot.taint(GATE, "NoSchedule")}
    foreign = {slot: (e.value, e.time_added) for slot, e in node.entries.items() if slot not in named}
    for wanted in policies:
        node = apply(node, wanted)
        assert foreign.items() <= {slot: (e.value, e.time_added) for slot, e in node.entries.items()}.items()


@given(NODES, POLICIES, POLICIES)
def test_with_consent_a_node_ends_with_the_last_tags_and_owns_nothing_else(node, first, last):
    node = apply(apply(node, first), last, evict=True)
    assert all(node.entries[slot] == wish.entry for slot, wish in last.wishes.items())
    assert markers_on(node).keys() <= {
        marker(slot) for slot in [*last.wishes, SEAL] if slot.kind != "label" and last.wishes
    }
    assert ledger_on(node).keys() <= last.wishes.keys()


@given(NODES, POLICIES)
def test_a_serving_node_never_gains_or_changes_a_noexecute_unasked(node, wanted):
    node = replace(node, created=OLD.created, taints=tuple(t for t in node.taints if t.key != GATE))
    evicting = {taint for taint in apply(node, wanted).taints if taint.effect == "NoExecute"}
    assert evicting <= set(node.taints)


def test_noschedule_stands_in_for_noexecute_until_eviction_is_asked_for():
    wanted = policy({TAINTS: "t=1:NoExecute"})
    waiting = apply(OLD, wanted)
    assert taints(waiting) == {"t=1:NoSchedule"}
    assert taints(apply(waiting, wanted, evict=True)) == {"t=1:NoExecute"}
    assert taints(apply(NODE, wanted)) == {"t=1:NoExecute"}


def test_a_noexecute_keeps_its_old_value_until_eviction_is_asked_for():
    node = apply(OLD, policy({TAINTS: "t=1:NoExecute"}), evict=True)
    node = apply(node, policy({TAINTS: "t=2:NoExecute"}))
    assert taints(node) == {"t=1:NoExecute", "t=2:NoSchedule"}
    assert apply(node, policy({})) == OLD


def test_a_node_that_loses_its_last_key_does_not_pass_for_a_new_one():
    node = apply(replace(NODE, taints=(Entry("t", "", "NoSchedule"),)), policy({LABELS: "a=1"}))
    for _ in range(2):
        node = apply(node, policy({TAINTS: "t:NoExecute"}))
    assert taints(node) == taints(apply(node, policy({}))) == {"t:NoSchedule"}


def test_an_instance_that_left_its_group_is_due_to_lose_what_the_group_gave():
    node = apply(NODE, policy({LABELS: "given=1"}, {f"{LABELS}:2": "own=1"}))
    assert {"given", "own"} & apply(node, policy(None, {f"{LABELS}:2": "own=1"})).labels.keys() == {"own"}


def test_markers_keep_their_spelling_because_nodes_store_them():
    assert (
        marker(Slot.label("node-role.kubernetes.io/gpu"))
        == f"{MARKER_PREFIX}6ae75baae2abfca9116a03730377c0c7"
    )
    assert marker(Slot.taint("dedicated", "NoSchedule")) == f"{MARKER_PREFIX}2dd84518417ead042e35f2e915bf6542"


def test_a_topology_label_that_the_release_took_over_stays_when_the_tags_go():
    zone = "topology.ebs.csi.aws.com/zone"
    node = replace(OLD, labels={zone: "us-east-1a", marker(Slot.label(zone)): "group"})
    assert apply(node, policy({})).labels == {zone: "us-east-1a"}
