"""An upgrade meets Nodes that an earlier release labelled."""

from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from recorded_machine import Machine
from spellings import LEDGER

RECORDED = {
    f"{path.stem} {name}": scene
    for path in sorted(Path(__file__).with_name("nodes").iterdir())
    for name, scene in yaml.safe_load(path.read_text()).items()
}


@pytest.fixture(params=RECORDED)
def scene(request):
    return RECORDED[request.param]


@pytest.fixture
def machine(scene, sandbox, cluster):
    """The recorded tags and the recorded Node. None of today's labelling code has run."""
    machine = Machine(sandbox, scene)
    machine.register()
    metadata = {"labels": scene["labels"], "annotations": scene.get("annotations", {})}
    cluster.patch(machine.name, {"metadata": metadata, "spec": {"taints": scene["taints"]}})
    assert machine.node.markers or machine.node.annotations
    # A newer Node would get its NoExecute at once, and a newer instance's tags might yet be lagging.
    sandbox.clock.advance(minutes=3)
    return machine


def test_neither_function_writes_to_it(cluster, scene, machine, launch, sweep):
    instance, before, waits = machine.instance, machine.node, scene["reason"] == "NeedsEviction"

    if instance:
        event = instance.event if machine.group else instance.running_event
        assert launch(event).reason == ("NeedsEviction" if waits else "UpToDate")
    assert sweep().reasons == ({instance.id: "NeedsEviction"} if waits else {})

    assert "patch nodes" not in cluster.audit()
    assert machine.node == before


def test_each_deleted_tag_takes_its_keys_once_approved_and_only_other_peoples_remain(sandbox, machine, sweep):
    sweep()  # This releases the hook. Until then the Node is not serving, and no loss waits.
    for key, delete in machine.deletions:
        if key == "node-labeler:autoscaler-tags":
            continue  # The node-template tags have gone by now, so this one gives nothing.
        before = machine.node
        delete()
        reasons = set(sweep().reasons.values())
        unapproved = machine.node

        approvals = approve_tags(machine, until=sandbox.clock() + timedelta(days=7))
        sandbox.tag_cluster(approvals)
        sweep()
        sandbox.untag_cluster(*approvals)
        after = machine.node

        assert keys_of(before) - keys_of(after), key
        # An annotation, or our marker on someone else's taint, goes with no approval.
        if (after.labels, after.taints) != (before.labels, before.taints):
            assert (reasons, unapproved) == ({"NeedsApproval"}, before), key

    node = machine.node
    assert (node.labels, node.taints, node.markers) == ({"theirs": "1"}, {"theirs:NoSchedule"}, {})
    assert node.annotations == {}


def keys_of(node):
    return {*node.labels.items(), *node.markers, *node.taints, *node.annotations.keys() - {LEDGER}}


def approve_tags(machine, until):
    """Cluster tags that approve the loss of each label and taint on the Node, other people's included."""
    node = machine.node
    items = [*(f"{key}={value}" for key, value in node.labels.items()), *node.taints]
    condition = "" if machine.instance else f"if:host={machine.name} "
    tags = {}
    for number, item in enumerate(items):
        tags[f"node-labeler:approve:{number}"] = f"{condition}until:{until.date()} {item}"
    return tags
