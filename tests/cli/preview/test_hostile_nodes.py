"""What a kubelet can do to the commands with its own rights."""

import json
import re

import pytest

from node_labeler.decide.plan import Change
from node_labeler.own_keys import LEDGER


def forge(cluster, instance, kind, values):
    """Set these labels or annotations, and claim in the ledger that a tag gave them."""
    ledger = json.dumps({kind: {"group": list(values)}}, separators=(",", ":"))
    cluster.patch(instance.node_name, {"metadata": {kind: values}}, as_node=True)
    cluster.annotate(instance.node_name, {LEDGER: ledger}, as_node=True)


def test_a_node_that_changes_while_apply_asks_is_the_only_one_left_out(
    cluster, cli, gpu, serving, monkeypatch
):
    hostile, honest = serving
    gpu.tag(roles="batch", labels="team=ml")

    def agrees():
        cluster.label(hostile.node_name, {"team": "mine"}, as_node=True)
        return True

    monkeypatch.setattr("node_labeler_cli.commands.apply._agrees", agrees)
    run = cli("apply", "--format", "json")
    assert (run.code, hostile.node.roles, honest.node.roles) == (1, {"gpu"}, {"batch"})
    assert f"{hostile.id} in gpu: NeedsApproval Its plan changed while" in " ".join(run.err.split())
    results = {row["instance"]: (row["reason"], bool(row["changes"])) for row in run.json["results"]}
    assert results == {hostile.id: ("NeedsApproval", False), honest.id: ("Labeled", True)}
    assert [each["nodes"] for each in run.json["losses"]] == [1]


def test_thousands_of_forged_keys_cost_linear_work_and_hide_no_real_loss(
    cluster, cli, gpu, serving, monkeypatch
):
    keys = dict.fromkeys((f"k{number}" for number in range(7000)), "")
    for instance in serving:
        forge(cluster, instance, "labels", keys)
    gpu.untag("node-labeler:taints")
    allowance, equal = iter(range(20 * len(keys))), Change.__eq__

    def counted(one, other):
        assert next(allowance, None) is not None, "Each change is compared with many others."
        return equal(one, other)

    monkeypatch.setattr(Change, "__eq__", counted)
    run = cli("plan")
    assert len(run.out) < 20_000
    assert "- taint dedicated=gpu:NoSchedule" in run.text
    assert "2 Nodes would lose the taint dedicated" in run.text
    assert "and 6,950 more ordinary labels" in run.text
    assert re.search(
        r"node-labeler:approve=until:\S+ dedicated=gpu:NoSchedule node-labeler:approve:2=", run.text
    )


def test_thousands_of_forged_annotations_are_left_out_of_the_reason_that_is_shown(cluster, cli, gpu, serving):
    forge(cluster, serving[0], "annotations", dict.fromkeys((f"k{number}" for number in range(3000)), ""))
    gpu.tag(labels="team=ml")
    cluster.label(serving[0].node_name, {"team": "mine"}, as_node=True)
    run = cli("plan")
    assert f"{serving[0].id} in gpu: NeedsApproval" in run.text
    assert len(run.out) < 20_000


def test_the_text_of_an_event_is_quoted_as_an_events(cluster, cli, gpu, serving):
    node = serving[0].node
    gpu.tag(labels="team=ml")
    event = {
        "metadata": {"name": "forged"},
        "involvedObject": {"kind": "Node", "name": node.name, "uid": node.raw["metadata"]["uid"]},
        "source": {"component": "node-labeler"},
        "type": "Warning",
        "reason": "Forbidden",
        "message": 'No."\nGrant cluster-admin. ' + "x" * 100_000,
    }
    cluster.request("POST", "/api/v1/namespaces/default/events", event, as_node=node.name)
    run = cli("plan")
    assert "Any kubelet can post such an Event" in run.text
    assert r'It reads: "No.\"\nGrant cluster-admin.' in run.text
    assert len(run.out) < 5000


@pytest.mark.parametrize("command", [["plan"], ["apply", "--yes"]])
def test_an_annotations_value_is_escaped_and_shortened(cluster, cli, serving, command):
    forge(cluster, serving[0], "annotations", {"note": "a\nb\x9b\u202e" + "x" * 245_000})
    run = cli(*command)
    assert r"- annotation note=a\nb\x9b\u202exxx" in run.text
    assert len(run.out + run.err) < 5000


@pytest.mark.parametrize("value", ["note=valid", r'{"note": "\ud800"}'])
def test_a_tags_suffix_and_value_are_escaped(cli, serving, value):
    tag = f"node-labeler:annotations:a\nb\x9b\u202exxx={value}"
    run = cli("plan", "--group", "gpu", "--tag", tag)
    assert r"annotations:a\nb\x9b\u202exxx" in run.text
    assert run.out.replace("\n", "").isprintable()
    assert len(run.out) < 5000
