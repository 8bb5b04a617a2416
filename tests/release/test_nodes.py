"""An upgrade meets Nodes that an earlier release labelled."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

RECORDED = {
    f"{path.stem} {name}": scene
    for path in sorted(Path(__file__).with_name("nodes").iterdir())
    for name, scene in yaml.safe_load(path.read_text()).items()
}


@pytest.fixture(params=RECORDED)
def released(request, sandbox, cluster):
    """The recorded tags and the recorded Node. None of today's labelling code has run."""
    scene = SimpleNamespace(**RECORDED[request.param])
    scene.group = sandbox.group("pool", scene.group_tags) if scene.group_tags else None
    scene.instance = (scene.group.launch if scene.group else sandbox.instance)(profile=scene.profile)
    scene.instance.tag(scene.instance_tags)
    name = scene.instance.register().name
    scene.node = cluster.patch(name, {"metadata": {"labels": scene.labels}, "spec": {"taints": scene.taints}})
    assert scene.node.markers
    # A newer Node would get its NoExecute at once, and a newer instance's tags might yet be lagging.
    sandbox.clock.advance(minutes=3)
    return scene


def test_neither_function_writes_to_it_with_or_without_a_limit(cluster, released, launch, sweep):
    instance, waits = released.instance, released.reason == "NeedsEviction"

    reason = launch(instance.event if released.group else instance.running_event).reason
    swept = sweep().reasons
    assert sweep(MaxRemovals=0).reasons == swept

    assert (reason, swept) == (("NeedsEviction", {instance.id: reason}) if waits else ("UpToDate", {}))
    assert "patch nodes" not in cluster.audit()
    assert instance.node == released.node


def test_each_tag_that_is_deleted_takes_its_keys_and_only_other_peoples_remain(released, sweep):
    instance = released.instance
    tags = [(instance, key) for key in released.instance_tags]
    tags += [(released.group, key) for key in released.group_tags if key != "node-labeler:autoscaler-tags"]
    for resource, key in tags:
        before = instance.node
        resource.untag(key)
        sweep()
        after = instance.node
        assert {*after.labels.items(), *after.taints} < {*before.labels.items(), *before.taints}, key

    assert (after.labels, after.taints, after.markers) == ({"theirs": "1"}, {"theirs:NoSchedule"}, {})
    assert after.annotations == {}
