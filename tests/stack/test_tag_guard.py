import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from moto.iam.policy_validation import IAMPolicyDocumentValidator

from iam_policy import Policy
from node_labeler.tags import facts
from node_labeler.tags.keys import PREFIX, TAGS, is_ours
from spellings import CA

GUARD = Policy("guard-tags")
ROLES = "arn:aws:iam::123456789012:role/"
ARNS = {
    "autoscaling": "arn:aws:autoscaling:us-east-1:123456789012:autoScalingGroup:1:autoScalingGroupName/web",
    "ec2": "arn:aws:ec2:us-east-1:123456789012:instance/i-1",
    "eks": "arn:aws:eks:us-east-1:123456789012:nodegroup/prod/web/1",
    "secretsmanager": "arn:aws:secretsmanager:us-east-1:123456789012:secret:kubeconfig-a1B2c3",
}
# EC2 authorises the tags of a new instance as ec2:CreateTags.
WRITES = [
    *(f"autoscaling:{name}" for name in ("CreateAutoScalingGroup", "CreateOrUpdateTags", "DeleteTags")),
    *(f"ec2:{name}" for name in ("CreateTags", "DeleteTags")),
    *(f"eks:{name}" for name in ("CreateCluster", "CreateNodegroup", "TagResource", "UntagResource")),
    *(f"secretsmanager:{name}" for name in ("CreateSecret", "TagResource", "UntagResource")),
]
CHARACTERS = [chr(code) for code in range(sys.maxunicode + 1)]
GAPS = st.text([each for each in CHARACTERS if each.isspace()], max_size=2)


def pool_tags():
    """Return the keys that the labeler looks up to find a pool."""
    asked = set()

    class Tags(dict):
        def get(self, key):
            asked.add(key)

    for group in ("", "web"):
        facts.pool_facts(group, Tags())
    return sorted(asked)


def denied(action, *keys, role="developer"):
    context = {"aws:PrincipalArn": ROLES + role, "aws:TagKeys": keys}
    return GUARD.effects(action, ARNS[action.partition(":")[0]], context) == {"Deny"}


@st.composite
def spellings(draw):
    key = draw(st.sampled_from(TAGS)) + draw(st.sampled_from(["", ":2", ":spot"]))
    return "".join(draw(GAPS) + draw(st.sampled_from([letter, letter.upper()])) for letter in key)


@settings(max_examples=300)
@given(spellings(), st.sampled_from(WRITES))
def test_every_spelling_that_the_labeler_reads_is_reserved(key, action):
    assert is_ours(key)
    assert denied(action, "Name", key)


def test_no_mix_of_case_is_left_out():
    for mix in range(2 ** len(PREFIX)):
        key = "".join(letter.upper() if mix >> at & 1 else letter for at, letter in enumerate(PREFIX))
        assert denied("ec2:CreateTags", f"{key}roles"), key


def test_the_labeler_takes_no_other_character_for_part_of_its_prefix():
    folded = {each for each in CHARACTERS if "".join(each.split()).lower() in PREFIX and not each.isspace()}
    assert folded == {*PREFIX, *PREFIX.upper()}


@pytest.mark.parametrize("action", WRITES)
def test_our_tags_and_the_pool_tags_are_only_for_named_roles_and_aws(action):
    exempt = [
        "YOUR-OPERATOR-ROLE",
        "YOUR-NODE-CONTROLLER-ROLE",
        "aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling",
        "aws-service-role/eks-nodegroup.amazonaws.com/AWSServiceRoleForAmazonEKSNodegroup",
    ]
    for key in [*TAGS, *pool_tags(), *map(str.upper, pool_tags())]:
        assert [role for role in ["developer", *exempt] if denied(action, key, role=role)] == ["developer"]


@pytest.mark.parametrize("kind", ["volume", "snapshot", "network-interface"])
def test_an_instances_tags_may_be_copied_to_what_the_labeler_never_reads(kind):
    context = {"aws:PrincipalArn": ROLES + "backup", "aws:TagKeys": [*TAGS, *pool_tags()]}
    assert GUARD.effects("ec2:CreateTags", ARNS["ec2"].replace("instance", kind), context) == set()


def test_deleting_every_tag_of_an_instance_is_reserved_though_it_names_no_key():
    assert [action for action in WRITES if denied(action)] == ["ec2:DeleteTags"]
    assert not denied("ec2:DeleteTags", role="YOUR-OPERATOR-ROLE")


@pytest.mark.parametrize(
    "key",
    [
        "Name",
        "cost-center:team",
        "aws:cloudformation:stack-name",
        "eks:cluster-name",
        "kubernetes.io/cluster/node-labeler",
        "karpenter.sh/discovery",
        "node.k8s.amazonaws.com/instance_id",
        "node-labeler.version",
        f"{CA}label/node-role.kubernetes.io/worker",
    ],
)
def test_other_tools_tags_are_left_alone(key):
    assert [action for action in WRITES if denied(action, key)] == []


def test_it_names_no_other_action_and_no_other_pool_tag():
    conditions = (each["Condition"].get("ForAnyValue:StringEqualsIgnoreCase") for each in GUARD.statements)
    assert [each["aws:TagKeys"] for each in conditions if each] == [pool_tags()]
    assert GUARD.actions == set(WRITES)


@pytest.mark.parametrize("name", ["reader", "operator", "guard-tags"])
def test_each_policy_is_well_formed_and_leaves_room_in_a_service_control_policy(name):
    text = Policy(name).text
    IAMPolicyDocumentValidator(text).validate()
    assert len(json.dumps(json.loads(text), separators=(",", ":"))) < 5120 - 300
