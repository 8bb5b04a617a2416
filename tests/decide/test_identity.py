from dataclasses import replace
from datetime import timedelta

import pytest

from builders import INSTANCE, NODE
from node_labeler.decide.identity import Claims, IdentityRule

EKS = IdentityRule("vpc-1")
OFF_EKS = IdentityRule("vpc-1", short_names=True)
BY_ADDRESS = replace(OFF_EKS, trust_addresses=True)
CUSTOM = replace(NODE, name="worker-7", provider_id="", addresses=("10.0.1.5",))


def match(rule, *nodes, instance=INSTANCE):
    return rule.match(instance, Claims(rule, nodes).on(instance))


@pytest.mark.parametrize("name", [INSTANCE.dns_name, INSTANCE.id])
@pytest.mark.parametrize(
    "provider_id", ["aws:///us-east-1a/i-0bbb", "aws:////i-0bbb", "i-0bbb", "", "k3s://i-0aaa"]
)
def test_the_name_proves_a_node(name, provider_id):
    node = replace(NODE, name=name, provider_id=provider_id)
    assert match(EKS, node).nodes == (node,)


def test_a_short_name_counts_only_off_eks():
    node = replace(NODE, name="ip-10-0-1-5")
    assert match(OFF_EKS, node).nodes == (node,)
    assert "NodeIdentity" in match(EKS, node).objections[0]


@pytest.mark.parametrize("rule", [EKS, BY_ADDRESS])
def test_another_instances_provider_id_vetoes_and_only_a_newer_node_is_lying(rule):
    liar = replace(NODE, provider_id="aws:///us-east-1a/i-0aaa")
    stale = replace(liar, created=INSTANCE.created - timedelta(days=1))
    assert (match(rule, liar).nodes, match(rule, liar).liars) == ((), (liar,))
    assert (match(rule, stale).nodes, match(rule, stale).liars) == ((), ())


@pytest.mark.parametrize(("seconds_older", "accepted"), [(60, True), (61, False)])
def test_without_a_provider_id_the_node_may_not_predate_the_instance(seconds_older, accepted):
    node = replace(NODE, provider_id="", created=INSTANCE.created - timedelta(seconds=seconds_older))
    assert bool(match(OFF_EKS, node).nodes) is accepted


def test_without_a_provider_id_the_instance_must_be_in_the_clusters_vpc():
    found = match(OFF_EKS, replace(NODE, provider_id=""), instance=replace(INSTANCE, vpc_id="vpc-2"))
    assert not found.nodes
    assert "VpcId" in found.objections[0]


def test_by_address_only_a_sole_claimant_is_accepted_and_a_name_beats_it():
    assert match(BY_ADDRESS, CUSTOM).nodes == (CUSTOM,)
    assert match(BY_ADDRESS, CUSTOM, replace(CUSTOM, name="worker-8")).nodes == ()
    assert match(BY_ADDRESS, CUSTOM, NODE).nodes == (NODE,)
    assert match(OFF_EKS, CUSTOM).nodes == ()


def test_a_node_that_changes_its_address_drops_its_old_claim():
    assert match(BY_ADDRESS, CUSTOM, replace(CUSTOM, addresses=("10.0.9.9",))).nodes == ()
