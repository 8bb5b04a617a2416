"""Nodes outside EC2, which the tags of the kubeconfig's secret match by name."""

from functools import partial

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.cluster import GATE_TAINT
from spellings import ROLE

TAG = "node-labeler:roles:runners"


@pytest.fixture
def sweep(sandbox, sweep):
    parameters = sandbox.off_eks()
    sandbox.tag_secret({TAG: "if:host-prefix=board- gha-runner"})
    return partial(sweep, **parameters)


def test_a_k3s_board_gets_only_the_tags_that_name_it(sandbox, cluster, sweep):
    sandbox.tag_secret(roles="worker")
    cluster.register("board-0", provider_id="k3s://board-0", address="192.168.1.20", taints=[GATE_TAINT])
    other = cluster.register("laptop", provider_id="k3s://laptop", taints=[GATE_TAINT])
    sweep()
    board = cluster.node("board-0")
    assert (board.labels, board.gated, cluster.node("laptop")) == ({ROLE + "gha-runner": ""}, False, other)


@pytest.mark.parametrize(
    ("known_by", "fate"), [("providerID", "unread"), ("providerID", "gone"), ("address", "unread")]
)
def test_a_node_whose_instance_is_unread_or_gone_is_no_host(sandbox, cluster, sweep, known_by, fate):
    instance = sandbox.instance()
    instance.register("board-1", provider_id=None if known_by == "providerID" else "k3s://board-1")
    cluster.register("board-0")
    if fate == "gone":
        instance.terminate()
    else:
        sandbox.aws.intercept("ec2:DescribeInstances", faults.aws_error("UnauthorizedOperation"))
    sweep()
    assert (instance.node.roles, cluster.node("board-0").roles) == (set(), {"gha-runner"})


def test_a_labelled_k3s_node_does_not_become_a_host_when_its_instance_goes(sandbox, sweep, dated):
    instance = sandbox.group("agents", roles="agent").launch()
    instance.register("board-1", provider_id="k3s://board-1")
    sweep(NodeIdentity="address")
    assert instance.node.roles == {"agent"}
    sandbox.tag_secret(approve=dated("if:host-prefix=board- agent"))
    instance.terminate()
    sweep(NodeIdentity="address")
    assert instance.node.roles == {"agent"}


@pytest.mark.parametrize("identity", [{}, {"NodeIdentity": "address"}], ids=["name", "address"])
@pytest.mark.parametrize("claim", ["address", "providerID"])
def test_a_board_that_claims_an_instance_still_loses_its_revoked_role(
    sandbox, cluster, sweep, claim, identity, dated
):
    instance = sandbox.group("gpu", roles="gpu").launch()
    cluster.register("board-0", address="192.168.1.20")
    sweep(**identity)
    assert cluster.node("board-0").roles == {"gha-runner"}
    if claim == "address":
        status = {"status": {"addresses": [{"type": "InternalIP", "address": instance.address}]}}
        cluster.request("PATCH", "/api/v1/nodes/board-0/status", status, as_node="board-0")
    else:
        cluster.patch("board-0", {"spec": {"providerID": instance.provider_id}}, as_node=True)

    sandbox.untag_secret(TAG)
    sandbox.tag_secret(approve=dated("if:host-prefix=board- gha-runner"))
    sweep(**identity)

    assert cluster.node("board-0").roles == set()
