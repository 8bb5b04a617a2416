from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builders import INSTANCE, NODE, NOW, SETTINGS, patched
from node_labeler.decide.assess import decide
from node_labeler.decide.consent import NO_CONSENT
from node_labeler.decide.identity import IdentityRule
from node_labeler.decide.standing import ON_HOOK
from node_labeler.decide.subject import Subject
from node_labeler.model import GROUP_TAG, Group, NodeGroup, Slot
from node_labeler.reasons import Failure, Reason
from node_labeler.tags.resolver import Inherited, read_policy
from spellings import CA, ROLE

MACHINE = replace(
    INSTANCE,
    instance_type="g5.xlarge",
    image_id="ami-1",
    zone="us-east-1a",
    capacity_type="spot",
    profile="nodes",
)


def spelled(tags):
    """A key that starts with a colon is one of ours."""
    return {f"node-labeler{key}" if key.startswith(":") else key: value for key, value in tags.items()}


def read(cluster=None, instance=None, node_group=None, group=None, **options):
    inherited = Inherited(
        group=None if group is None else Group("asg-1", spelled(group)),
        node_group=node_group and NodeGroup("managed", spelled(node_group)),
        cluster_tags=spelled(cluster or {}),
    )
    machine = replace(MACHINE, tags=spelled(instance or {}))
    return read_policy(machine, inherited, replace(SETTINGS, **options), NOW.date()).checked()


def given_by(**sources):
    return {str(wish.entry).removeprefix(ROLE) for wish in read(**sources).wishes.values()}


def test_the_stronger_source_wins_on_a_tag_or_a_key_and_the_rest_add_up():
    names = ["cluster", "instance", "node_group", "group"]
    for count in range(1, 5):
        sources = {
            name: {":roles": name[0], f":labels:{name}": f"who={name} {name}=1"} for name in names[:count]
        }
        strongest = names[count - 1]
        assert given_by(**sources) == {
            f"{strongest[0]}=",
            f"who={strongest}",
            *(f"{n}=1" for n in names[:count]),
        }
        assert read(**sources).wishes[Slot.label("who")].owner == strongest.replace("_", "")


@pytest.mark.parametrize(
    ("sources", "pool"),
    [
        ({"group": {"eks:nodegroup-name": "gpu"}}, {"gpu="}),
        ({"group": {"alpha.eksctl.io/nodegroup-name": "gpu"}}, {"gpu="}),
        ({"group": {"kops.k8s.io/instancegroup": "gpu"}}, {"gpu="}),
        ({"instance": {"karpenter.sh/nodepool": "gpu"}}, {"gpu="}),
        ({"group": {}, "instance": {"karpenter.sh/nodepool": "vault"}}, {"asg-1="}),
        ({"instance": {"karpenter.sh/nodepool": "vault"}, "trust_instance_tags": False}, set()),
        ({}, set()),
    ],
)
def test_the_pool_is_the_name_that_its_owner_gave_it(sources, pool):
    assert given_by(cluster={":roles": "@pool"}, **sources) == pool


@pytest.mark.parametrize(
    ("tag", "value", "expected"),
    [
        (":labels", "t=@instance-type f=@instance-family i=@image-id", {"t=g5.xlarge", "f=g5", "i=ami-1"}),
        (":labels", "z=@zone p=@instance-profile id=@instance-id", {"z=us-east-1a", "p=nodes", "id=i-0bbb"}),
        (":labels", "team=@tag:team c=@tag:CostCenter none=@tag:Missing", {"team=ML-Platform", "c=42"}),
        (":labels", "node-restriction.kubernetes.io/team=@tag:team", set()),
        (":roles", "@tag:team worker=@capacity-type", {"worker=spot"}),
        (
            ":taints",
            "a=@tag:x:y:NoSchedule " + ROLE + "@group:NO_EXECUTE",
            {"a=z:NoSchedule", "asg-1:NoExecute"},
        ),
        (
            ":annotations",
            "owner=@tag:Team url=https://x.io/?a=b",
            {"owner=ML Platform", "url=https://x.io/?a=b"},
        ),
        (":annotations", '{"a.io/tags": "[\\"x\\", \\"y\\"]"}', {'a.io/tags=["x", "y"]'}),
        (":taints", "if:capacity-type=spot spot:PreferNoSchedule", {"spot:PreferNoSchedule"}),
        (":taints", "if:capacity-type=ON_DEMAND t=@tag:Missing:NoSchedule", set()),
        (":roles", "if:zone=a if:zone=us-east-1a if:tag:Team=ML-Platform yes", {"yes="}),
        (":roles", "if:zone=us-east-1a if:instance-family=m5 no", set()),
        (":roles", "if:host-prefix=ip- no", set()),
        (":facts", "if:group=asg-1 group", {"node-restriction.kubernetes.io/group=asg-1"}),
    ],
)
def test_references_and_conditions(tag, value, expected):
    assert (
        given_by(cluster={tag: value}, group={"Team": "ML Platform", "Cost Center": "42", "x:y": "z"})
        == expected
    )


def test_two_names_never_share_a_role():
    roles = [
        given_by(group={":roles": "@tag:Team", "Team": name})
        for name in ("ML Platform", "ML/Platform", "ML-Platform")
    ]
    assert len(set.union(*roles)) == 3


@pytest.mark.parametrize(
    ("tag", "value", "said"),
    [
        (":roles", "@poll", "item '@poll': 'poll' is not a fact"),
        (":roles", "@host", "'host' is not a fact"),
        (":roles", "if:spot gpu", "item 'if:spot'"),
        (":roles", "gpu if:zone=", "it is not a condition"),
        (":taints", "if:capacity-type=ondemand t:NoSchedule", "it is not a capacity type"),
        (":taints", "if:zone=us-east-1a t:NoShedule", "is not an effect"),
        (":taints", "t=@tag:Missing:NoSchedule", "@tag:Missing has no value"),
        (":labels", "a=x-@pool", "a reference can only be"),
        (":roles", "@pool", "item '@pool': node-role.kubernetes.io/master is protected"),
        (":labels", "kubernetes.io/role=@pool", "is protected"),
        (":labels", "node-restriction.kubernetes.io/node-labeler=@tag:State", "the labeler's own key"),
        (":roles", "if:host=board-0 runner", "only in the cluster's tags"),
        (":annotations", "node-labeler/owned=x", "the labeler's own key"),
        (":annotations", "k3s.io/node-args=x", "is protected"),
        (":wait", "healthy", "use ready"),
    ],
)
def test_a_wrong_item_is_named_with_its_source_and_tag(tag, value, said):
    with pytest.raises(Failure) as raised:
        read(node_group={tag: value}, group={"eks:nodegroup-name": "master", "State": "paused"})
    assert raised.value.reason is Reason.INVALID_TAGS
    assert raised.value.message.startswith(f"Node group managed, tag 'node-labeler{tag}'")
    assert said in raised.value.message


TRUSTED = st.dictionaries(
    st.sampled_from([":roles", ":roles:2", ":labels", ":taints", ":annotations", ":autoscaler-tags", "Team"]),
    st.none(),
).flatmap(
    lambda keys: st.fixed_dictionaries(
        {
            key: st.sampled_from(
                {
                    ":labels": ["team=@tag:Team", "a=1"],
                    ":taints": ["if:tag:Team=red t:NoSchedule", "p=@pool:NoSchedule", "t:NoSchedule"],
                    ":annotations": ["a=@tag:team"],
                    ":autoscaler-tags": ["all"],
                    "Team": ["red"],
                }.get(key, ["@pool", "@tag:Team", "if:pool=red admin", "gpu"])
            )
            for key in keys
        }
    )
)
FORGED = st.dictionaries(
    st.sampled_from(
        [
            *(":roles", ":roles:2", ":labels", ":taints", ":approve", ":annotations", ":wait", ":oops"),
            *("node_labeler:roles", "Team", "team", "karpenter.sh/nodepool", "eks:nodegroup-name"),
            *(":autoscaler-tags", f"{CA}label/{ROLE}gpu", f"{CA}taint/t"),
        ]
    ),
    st.sampled_from(["", "red", "admin", "gpu", "a=2", "t:NoSchedule", "all", "ready", "!"]),
)


@settings(max_examples=300)
@given(st.lists(st.tuples(TRUSTED, TRUSTED, FORGED), min_size=2, max_size=2), st.booleans())
def test_an_untrusted_instance_tag_can_add_keep_change_or_remove_no_key(edits, in_group):
    options = replace(SETTINGS, trust_instance_tags=False)

    def after_edits(*, forged):
        node, reasons = NODE, []
        for cluster, group, own in edits:
            tags = (spelled(own) if forged else {}) | ({GROUP_TAG: "asg-1"} if in_group else {})
            subject = Subject(
                replace(MACHINE, tags=tags),
                NOW,
                Group("asg-1", spelled(group)) if in_group else None,
                (node,),
                cluster_tags=spelled(cluster),
                on_hook=True,
            )
            decision = decide(
                subject, IdentityRule("vpc-1"), options, NOW, consent=NO_CONSENT, evidence=ON_HOOK
            )
            reasons.append((decision.reason, decision.desired and decision.desired.approved))
            node = patched(decision.plans[0]) if decision.plans else node
        return node, reasons

    assert after_edits(forged=True) == after_edits(forged=False)
