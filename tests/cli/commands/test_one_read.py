"""A command reads the cluster once before it asks or prints, and decides no row more often than it must."""

from unittest.mock import Mock

import pytest

from node_labeler_cli.preview import decisions

RENAME = ("--group", "gpu", "--tag", "node-labeler:roles=batch")


@pytest.fixture
def reads(sandbox, cluster, gpu, serving):
    """Make a change pending. Return a function that counts the lists of Nodes and of groups since then."""
    gpu.tag(roles="gpu web")
    cluster.clear_audit()
    sandbox.aws.calls.clear()
    return lambda: (
        cluster.operator_audit().count("list nodes"),
        sandbox.aws.count("autoscaling:DescribeAutoScalingGroups"),
    )


@pytest.mark.parametrize(
    "flags", [(), RENAME, (*RENAME, "--evict", "--format", "markdown"), ("--format", "json")], ids=" ".join
)
def test_plan_reads_the_cluster_once(cli, reads, flags):
    assert cli("plan", *flags).code == 1
    assert reads() == (1, 1)


def test_apply_reads_the_cluster_once_before_it_asks_and_once_after(cli, reads, monkeypatch):
    when_asked = []

    def agrees():
        when_asked.append(reads())
        return True

    monkeypatch.setattr("node_labeler_cli.commands.apply._agrees", agrees)
    assert "Changed 2 Nodes" in cli("apply").text
    assert (when_asked, reads()) == ([(1, 1)], (2, 2))


def test_apply_reads_the_cluster_once_if_it_does_not_ask(cli, reads):
    assert "Changed 2 Nodes" in cli("apply", "--yes").text
    assert reads() == (1, 1)


@pytest.mark.parametrize(
    ("parameters", "tag", "objection"),
    [
        ({"MaxRemovals": "unlimited"}, "node-labeler:roles=batch", "would lose a label or taint"),
        ({}, "node-labeler:taints=dedicated=gpu:NoSchedule drain:NoExecute", "would be due a NoExecute"),
    ],
)
def test_a_second_look_decides_only_the_rows_that_need_it(
    sandbox, cli, serving, sweep, monkeypatch, parameters, tag, objection
):
    sandbox.group("web", roles="web").launch().register()
    sweep()
    sandbox.deploy(**parameters)
    monkeypatch.setattr(decisions, "plan_work", spy := Mock(wraps=decisions.plan_work))

    assert f"2 Nodes {objection}" in cli("plan", "--group", "gpu", "--tag", tag).text
    assert sorted(len(call.args[1]) for call in spy.call_args_list) == [2, 3, 3]
