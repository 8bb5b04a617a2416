"""Each tag value in tag_values.yaml still has the result that it had when it was released."""

from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from builders import INSTANCE, NOW, SETTINGS
from node_labeler.model import Group, NodeGroup
from node_labeler.tags.resolver import Inherited, read_host_policy, read_policy
from spellings import ROLE

TABLE = yaml.safe_load(Path(__file__).with_name("tag_values.yaml").read_text())
EC2_FACTS = {"instance_type": "m5.large", "image_id": "ami-1", "zone": "us-east-1a", "profile": "nodes"}


def read_tags(scene, tags):
    """The one call into the library. `tags` has each source's tags."""
    if "host" in scene:
        return read_host_policy(scene["host"], tags["cluster"], SETTINGS, NOW.date())
    instance = replace(INSTANCE, tags=tags["instance"], **EC2_FACTS | scene.get("ec2", {}))
    name = scene.get("group", "gpu")
    inherited = Inherited(
        group=Group(name, tags["group"]) if name else None,
        node_group=NodeGroup("managed", tags["node group"]) if tags["node group"] else None,
        cluster_tags=tags["cluster"],
    )
    settings = replace(SETTINGS, allow_protected=frozenset(scene.get("allow protected", ())))
    return read_policy(instance, inherited, settings, NOW.date())


def result_of(scene, key, value):
    tags = {}
    for source in ("cluster", "instance", "node group", "group"):
        tags[source] = dict(scene.get(f"{source} has", {}))
    tags[scene.get("source", "group")][key] = value
    policy = read_tags(scene, tags)
    if policy.faults:
        return "wrong"
    given = [spelled(wish) for wish in policy.wishes.values()]
    if policy.wait_ready:
        given.append("wait for Ready")
    return sorted(given)


def spelled(wish):
    entry = wish.entry
    if entry.kind != "label" or not entry.key.startswith(ROLE):
        return f"{entry.kind} {entry}"
    role = entry.key.removeprefix(ROLE)
    return f"role {role}" if wish.any_value else f"role {role}={entry.value}"


@pytest.mark.parametrize("name", TABLE)
def test_each_tag_value_has_its_released_result(name):
    scene = TABLE[name]
    expected, found = {}, {}
    for key, rows in scene["tags"].items():
        for value, result in rows.items():
            expected[key, value] = result
            found[key, value] = result_of(scene, key, value)
    assert expected
    assert found == expected
