"""An upgrade meets Nodes that an earlier release labelled."""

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


def test_neither_function_writes_to_it_with_or_without_a_limit(cluster, scene, machine, launch, sweep):
    instance, before, waits = machine.instance, machine.node, scene["reason"] == "NeedsEviction"

    if instance:
        event = instance.event if machine.group else instance.running_event
        assert launch(event, **machine.parameters).reason == ("NeedsEviction" if waits else "UpToDate")
    swept = [sweep(**machine.parameters, MaxRemovals=limit).reasons for limit in ("", 0, 1)]

    assert swept == [{instance.id: "NeedsEviction"} if waits else {}] * 3
    assert "patch nodes" not in cluster.audit()
    assert machine.node == before


def test_each_tag_that_is_deleted_takes_its_keys_and_only_other_peoples_remain(machine, sweep):
    def keys():
        node = machine.node
        return {*node.labels.items(), *node.markers, *node.taints, *node.annotations.keys() - {LEDGER}}

    for key, delete in machine.deletions:
        if key != "node-labeler:autoscaler-tags":
            before = keys()
            delete()
            sweep(**machine.parameters)
            assert before - keys(), key

    node = machine.node
    assert (node.labels, node.taints, node.markers) == ({"theirs": "1"}, {"theirs:NoSchedule"}, {})
    assert node.annotations == {}
