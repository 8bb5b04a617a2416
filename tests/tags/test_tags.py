from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builders import INSTANCE, policy, wished
from node_labeler.model import key_problem, value_problem
from node_labeler.own_keys import GATE, MARKER_PREFIX
from node_labeler.reasons import Failure, Reason
from node_labeler.tags.facts import label_value
from spellings import CA, ROLE

ROLES, LABELS, TAINTS, FACTS = (f"node-labeler:{kind}" for kind in ("roles", "labels", "taints", "facts"))
AUTOSCALER = "node-labeler:autoscaler-tags"


def refusal(*args, **kwargs):
    with pytest.raises(Failure) as caught:
        policy(*args, **kwargs)
    assert caught.value.reason is Reason.INVALID_TAGS
    return caught.value.message


@pytest.mark.parametrize(
    "value",
    [
        "gpu worker=true",
        " gpu,worker=true; ",
        "gpu\u00a0\tworker=true\r\n",
        "gpu\u3000worker = true",
        '"gpu worker=true"',
        "\u201cgpu, worker=true\u201d",
        "'gpu' 'worker=true'",
        'gpu worker="true"',
        '["gpu", "worker=true"]',
        '\'["gpu","worker=true"]\'',
        '"[\\"gpu\\",\\"worker=true\\"]"',
        '{"gpu": "", "worker": true}',
        '{"gpu": null, "worker": "true"}',
        "gpu gpu worker=true gpu=",
        f"{ROLE}gpu {ROLE}worker=true",
    ],
)
def test_roles_are_read_as_people_type_them(value):
    assert wished({ROLES: value}) == {f"{ROLE}gpu=", f"{ROLE}worker=true"}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("team = ml", {"team=ml"}),
        ("team= ml", {"team=ml"}),
        ("team =ml Tier=Gold", {"team=ml", "Tier=Gold"}),
        ("a= b=c", {"a=", "b=c"}),
        ("a= b = c", {"a=", "b=c"}),
        ('{"version": 1.10, "n": 7}', {"version=1.10", "n=7"}),
        ('{"key": "a", "effect": "b"}', {"key=a", "effect=b"}),
        ("", set()),
        ("[]", set()),
    ],
)
def test_labels_are_read_as_people_type_them(value, expected):
    assert wished({LABELS: value}) == expected


@pytest.mark.parametrize(
    "value",
    [
        "dedicated=gpu:NoSchedule spot:PreferNoSchedule",
        "dedicated = gpu : no_schedule, spot=:prefer-no-schedule",
        "dedicated=gpu:NO_SCHEDULE;spot:PREFERNOSCHEDULE",
        '{"dedicated": "gpu:NoSchedule", "spot": "PreferNoSchedule"}',
        '[{"key":"dedicated","value":"gpu","effect":"NO_SCHEDULE"},{"key":"spot","effect":"PreferNoSchedule"}]',
    ],
)
def test_taints_are_read_as_people_type_them(value):
    assert wished({TAINTS: value}) == {"dedicated=gpu:NoSchedule", "spot:PreferNoSchedule"}


def test_tag_keys_take_any_case_and_a_suffix():
    assert wished({"Node-Labeler:LABELS ": "a=1", f"{LABELS}:2": "b=2"}) == {"a=1", "b=2"}


@pytest.mark.parametrize(
    ("tag", "value", "fix"),
    [
        (ROLES, "gpu= worker", "gpu=worker or gpu=,worker"),
        (ROLES, "example.com/gpu", "move it to node-labeler:labels"),
        (ROLES, "gpu:NoSchedule", "move it to node-labeler:taints"),
        (ROLES, "[gpu]", "not valid JSON"),
        (ROLES, '[["gpu"]]', "nests too deeply"),
        (ROLES, "g\u200bpu", "\\u200b"),
        (LABELS, "team", "write key=value"),
        (LABELS, 'team="ml ops"', "not valid"),
        (LABELS, "Example.com/a=b", "lower-case DNS name"),
        (LABELS, "a=" + "x" * 64, "at most 63"),
        (LABELS, "a=1 a=2", "keep one"),
        (LABELS, '{"a": "1", "a": "2"}', "keep one"),
        (TAINTS, "dedicated=gpu", "has no effect"),
        (TAINTS, "dedicated=gpu NoSchedule", "has no effect"),
        (TAINTS, "dedicated=gpu:NoShedule", "use NoSchedule"),
        (TAINTS, "dedicated:NoSchedule-", "is not an effect"),
        (FACTS, "zone", "use instance-profile"),
        (AUTOSCALER, "true", "use roles or all"),
        ("node-labeler:role", "gpu", "did you mean node-labeler:roles?"),
        ("node-labeler:facts:2", "group", "no such tag"),
    ],
)
def test_a_wrong_tag_names_its_resource_and_the_fix(tag, value, fix):
    message = refusal({tag: value})
    assert message.startswith(f"Group gpu, tag '{tag}'")
    assert fix in message


def test_two_tags_of_one_resource_may_not_disagree():
    message = refusal({}, {ROLES: "gpu=a", LABELS: f"{ROLE}gpu=b"})
    assert all(word in message for word in ("Instance i-0bbb", ROLES, LABELS))


def test_the_group_wins_on_the_same_tag_label_or_taint():
    group = {ROLES: "gpu", LABELS: "team=ml", TAINTS: "t=group:NoSchedule"}
    instance = {"NODE-LABELER:roles": "!typo", f"{LABELS}:2": "team=x own=1", f"{TAINTS}:2": "t=x:NoSchedule"}
    assert wished(group, instance) == {f"{ROLE}gpu=", "team=ml", "own=1", "t=group:NoSchedule"}


@pytest.mark.parametrize(
    ("tag", "value", "key"),
    [
        (ROLES, "master", f"{ROLE}master"),
        (ROLES, "Control-Plane", f"{ROLE}Control-Plane"),
        (LABELS, f"{ROLE}etcd=true", "etcd"),
        (LABELS, "kubernetes.io/role=controlplane", f"{ROLE}controlplane"),
        (LABELS, "node.kubernetes.io/exclude-from-external-load-balancers=", None),
        (LABELS, "topology.kubernetes.io/zone=a", None),
        (TAINTS, "node.kubernetes.io/not-ready:NoSchedule", None),
        (TAINTS, "ebs.csi.aws.com/agent-not-ready:NoExecute", None),
        (TAINTS, "karpenter.sh/unregistered:NoExecute", None),
    ],
)
def test_protected_keys_need_the_stacks_consent(tag, value, key):
    assert "AllowProtected" in refusal({tag: value})
    key = key or value.replace(":", "=").partition("=")[0]
    assert len(wished({tag: value}, allow_protected=frozenset([key]))) == 1


@pytest.mark.parametrize("key", [GATE, f"{MARKER_PREFIX}abc", "node-restriction.kubernetes.io/group"])
def test_the_labelers_own_keys_are_never_settable(key):
    for tags in ({LABELS: f"{key}=x"}, {TAINTS: f"{key}:NoSchedule"}):
        assert "no tag can set" in refusal(tags, allow_protected=frozenset([key]))


def test_facts_come_from_ec2s_record():
    instance = replace(INSTANCE, profile="nodes", capacity_type="spot")
    assert wished({FACTS: "Instance_Profile group capacity-type"}, instance=instance) == {
        "node-restriction.kubernetes.io/instance-profile=nodes",
        "node-restriction.kubernetes.io/group=gpu",
        "node-restriction.kubernetes.io/capacity-type=spot",
    }
    assert wished(None, {FACTS: "instance-profile group"}) == set()


@given(st.text(min_size=1, max_size=140))
def test_a_fact_is_always_a_valid_value_that_no_lookalike_shares(name):
    value = label_value(name)
    assert value_problem(value) is None
    assert value == name or label_value(value) != value
    assert label_value(name + "x") != value


def test_untrusted_instance_tags_give_only_facts_and_cannot_block_the_group():
    own = {ROLES: "admin", FACTS: "capacity-type", "node-labeler:junk": ""}
    assert wished({}, own, trust_instance_tags=False) == {
        "node-restriction.kubernetes.io/capacity-type=on-demand"
    }
    assert wished({LABELS: "a=1"}, {FACTS: "junk"}, trust_instance_tags=False) == {"a=1"}


def test_autoscaler_tags_are_opt_in():
    tags = {f"{CA}label/{ROLE}gpu": "", f"{CA}label/team": "ml", f"{CA}taint/t": "1:NoSchedule"}
    tags[f"{CA}resources/memory"] = "4Gi"
    assert wished(tags) == set()
    assert wished({**tags, AUTOSCALER: "roles"}) == {f"{ROLE}gpu="}
    assert wished({**tags, AUTOSCALER: "ALL"}) == {f"{ROLE}gpu=", "team=ml", "t=1:NoSchedule"}


PIECES = st.sampled_from(
    [*"=:,; \t\"'[]{}/\\-_.\u00a0", "gpu", "a.b", "NoSchedule", "null", "key", "effect", ROLE]
)
VALUES = st.text() | st.lists(PIECES, max_size=12).map("".join)
KEYS = st.sampled_from(
    [ROLES, LABELS, TAINTS, FACTS, AUTOSCALER, f"{CA}label/a", f"{CA}taint/a"]
) | VALUES.map("node-labeler:".__add__)


@settings(max_examples=1500)
@given(st.dictionaries(KEYS, VALUES, max_size=2), st.booleans())
def test_any_tags_give_valid_entries_or_a_printable_refusal(tags, autoscaler):
    try:
        result = policy({AUTOSCALER: "all", **tags} if autoscaler else tags)
    except Failure as failure:
        refused = failure
    else:
        assert not any(
            key_problem(w.entry.key) or value_problem(w.entry.value) for w in result.wishes.values()
        )
        return
    assert refused.reason is Reason.INVALID_TAGS
    assert refused.message.isprintable()
