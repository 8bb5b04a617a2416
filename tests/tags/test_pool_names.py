"""`pool-name` is what a pool's owner typed, whichever tool added to it."""

import pytest

from node_labeler.tags.facts import pool_facts

TIME = "20260102030405060700000001"
LOGICAL_ID = "aws:cloudformation:logical-id"

GENERATED = [
    (f"web-{TIME}", {}, "web"),
    (f"web{TIME}", {}, "web"),
    (f"web_{TIME}", {}, "web"),
    (f"web20{TIME[:-2]}af", {}, "web20"),
    ("web-1a2b3c4", {}, "web"),
    ("web-0123456", {}, "web"),
    ("eks-1", {"eks:nodegroup-name": "ProdNodegroupgpu1A2B3C4D-Qw3Er5Ty7Ui9"}, "ProdNodegroupgpu"),
    ("Prod-GpuASG46ED3070-1QW3ER5TY7UI9", {LOGICAL_ID: "GpuASG46ED3070"}, "Prod-GpuASG"),
    ("gpu-NodeGroup-Qw3Er5Ty7Ui9", {LOGICAL_ID: "NodeGroup"}, "gpu-NodeGroup"),
    ("gpu-NodeGroup-1QW3ER5TY7UI9", {LOGICAL_ID: "NodeGroup"}, "gpu-NodeGroup"),
    (f"web-1a2b3c4-{TIME}", {}, "web-1a2b3c4"),
]


def joined(world, name, tags):
    world.group(name)
    world.tag(name, tags)
    return world.joined(name)[0]


@pytest.mark.parametrize(("group", "tags", "name"), GENERATED)
def test_the_generated_part_is_dropped(group, tags, name):
    assert pool_facts(group, tags)["pool-name"] == name


@pytest.mark.parametrize(
    ("group", "tags"),
    [
        ("web-20260102", {}),
        ("web-abc123", {}),
        ("web-general", {}),
        ("web-1A2B3C4", {}),
        ("gpu-experimental", {}),
        ("gpu20260102-experimental", {}),
        ("gpu-20260102-Experimental", {}),
        ("gpu-NodeGroup-Qw3Er5Ty7Ui9", {}),
        ("gpu-experimental", {LOGICAL_ID: "NodeGroup"}),
        ("web" + "ab" * 13, {}),
        (TIME, {}),
        ("asg", {"alpha.eksctl.io/nodegroup-name": "web-1a2b3c4"}),
        ("", {"karpenter.sh/nodepool": "web-1a2b3c4"}),
    ],
)
def test_a_name_that_was_typed_stays_whole(group, tags):
    facts = pool_facts(group, tags)
    assert facts["pool-name"] == facts["pool"]


@pytest.mark.parametrize(
    ("names", "tags", "role"),
    [
        ([f"web{TIME}", "web20270102030405060700000002"], {}, "web"),
        (["web-1a2b3c4", "web-f00ba12"], {}, "web"),
        (["Gpu1A2B3C4D-Qw3Er5Ty7Ui9", "Gpu1A2B3C4D-As2Df4Gh6Jk8"], {}, "Gpu"),
        (["a-Group-Qw3Er5Ty7Ui9", "a-Group-As2Df4Gh6Jk8"], {LOGICAL_ID: "Group"}, "a-Group"),
    ],
)
def test_a_role_survives_a_replacement_and_a_condition_on_the_full_name_keeps_its_taint(
    world, names, tags, role
):
    world.tag_cluster(roles="@pool-name", taints=f"if:pool-name={names[0]} old:NoSchedule")
    old, new = (joined(world, name, tags) for name in names)
    world.sweep()
    assert (world.roles(old), world.roles(new)) == ({role}, {role})
    assert (world.taints(old), world.taints(new)) == ({"old:NoSchedule"}, set())


def test_a_role_from_the_full_name_is_warned_of(world):
    world.tag_cluster(roles="@pool")
    joined(world, "web-1a2b3c4", {})
    world.sweep()
    (warning,) = [warning for outcome in world.outcomes for warning in outcome.warnings]
    assert "@pool has a generated part" in warning
