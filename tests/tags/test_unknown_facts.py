"""The resolver is also asked about a pool's next Node, of whose instance little is known."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builders import INSTANCE, NOW, SETTINGS
from node_labeler.model import Group, NodeGroup
from node_labeler.tags.resolver import Inherited, read_next_policy, read_policy
from spellings import CA, ROLE

CONDITIONS = st.lists(
    st.builds(
        "{}:{}".format,
        st.sampled_from(["if", "unless"]),
        st.sampled_from(
            ["pool=gpu", "group=web", "zone=a", "zone=b", "capacity-type=spot", "tag:Team=a", "tag:Late=a"]
        ),
    ),
    max_size=2,
)
ITEMS = {
    "roles": ["a", "a=1", "b", "@pool", "@zone", "@tag:Late", "b=@zone"],
    "labels": ["k=a", "k=b", "k=@zone", "k=@tag:Team", "j=@pool", "j=@tag:Late", "k"],
    "taints": ["t=a:NoSchedule", "t=b:NoSchedule", "t=@zone:NoSchedule", "u=@tag:Late:NoExecute"],
    "facts": ["group", "capacity-type"],
    "autoscaler-tags": ["roles", "all"],
}
OTHERS = {"Team": "a", f"{CA}label/k": "c", f"{CA}label/{ROLE}a": "2", f"{CA}taint/t": "c:NoSchedule"}


@st.composite
def tags_of_a_source(draw):
    tags = {key: OTHERS[key] for key in draw(st.sets(st.sampled_from(sorted(OTHERS)), max_size=2))}
    for kind in draw(st.lists(st.sampled_from(sorted(ITEMS)), max_size=2)):
        suffix = draw(st.sampled_from(["", ":2", ":3"])) if kind in {"roles", "labels", "taints"} else ""
        tags[f"node-labeler:{kind}{suffix}"] = " ".join(
            [*draw(CONDITIONS), draw(st.sampled_from(ITEMS[kind]))]
        )
    return tags


def instances(tags):
    """Every instance that the pool could launch, as far as these tags can tell them apart."""
    for zone in "ab":
        for capacity_type in ("spot", "on-demand"):
            for late in ({}, {"Late": "a"}):
                yield replace(INSTANCE, zone=zone, capacity_type=capacity_type, tags=tags | late)


def could_be(foreseen, entry):
    key_fits = foreseen.key == entry.key or ("@" in foreseen.key and entry.key.startswith(ROLE))
    value_fits = foreseen.value == entry.value or foreseen.value.startswith("@")
    return key_fits and value_fits and foreseen.effect == entry.effect


@settings(max_examples=500)
@given(st.tuples(*[tags_of_a_source()] * 4), st.booleans())
def test_what_is_certain_is_what_every_instance_gets_and_none_gets_what_was_not_foreseen(sources, trusted):
    group, node_group, instance_tags, cluster = sources
    inherited = Inherited(
        group=Group("gpu", group), node_group=NodeGroup("gpu", node_group), cluster_tags=cluster
    )
    options = replace(SETTINGS, trust_instance_tags=trusted)
    foreseen = read_next_policy(instance_tags, inherited, options, NOW.date())
    certain = {wish.entry for wish in foreseen.wishes.values()}

    for instance in instances(instance_tags):
        real = read_policy(instance, inherited, options, NOW.date())
        assert real.may_get == ()
        if foreseen.faults:
            assert real.faults
        elif not real.faults:
            gets = {wish.entry for wish in real.wishes.values()}
            assert certain <= gets
            for entry in gets - certain:
                assert any(could_be(wish.entry, entry) for wish in foreseen.may_get)


@pytest.mark.parametrize(
    ("value", "gets", "may_get"),
    [
        ("if:pool=gpu t:NoSchedule", ["t:NoSchedule"], []),
        ("if:pool=web if:zone=a t:NoSchedule", [], []),
        ("unless:capacity-type=spot t:NoSchedule", [], ["t:NoSchedule"]),
        ("p=@pool:NoSchedule z=@zone:NoSchedule", ["p=gpu:NoSchedule"], ["z=@zone:NoSchedule"]),
        ("if:zone=a t:NoShedule", [], []),
    ],
)
def test_only_what_depends_on_the_instance_is_left_open(value, gets, may_get):
    inherited = Inherited(group=Group("gpu"), node_group=None, cluster_tags={"node-labeler:taints": value})
    policy = read_next_policy({}, inherited, SETTINGS, NOW.date()).checked()
    assert [str(wish.entry) for wish in policy.wishes.values()] == gets
    assert [str(wish.entry) for wish in policy.may_get] == may_get
