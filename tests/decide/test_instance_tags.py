"""A serving node may have tagged its own instance, so those tags are doubted. No server runs."""

import pytest

from spellings import ROLE

PCI = "node-restriction.kubernetes.io/pci"
TAINT = "dedicated=gpu:NoSchedule"


def serving_with(world, group, tags=None, **ours):
    instance = world.start(group, "InService")
    world.tag_instance(instance, tags, **ours)
    world.register(instance)
    world.sweep()
    world.timer.sleep(300)
    return instance


def test_a_withheld_label_delays_nothing_else(world):
    (instance,) = world.serving("gpu")
    world.tag_instance(instance, {"node-labeler:roles:x": "payments"}, labels="own=1")
    world.tag("gpu", roles="gpu more")
    world.sweep()
    assert world.labels(instance) == {ROLE + "gpu": "", ROLE + "more": "", "own": "1"}
    assert world.reasons == {instance.id: "NeedsApproval"}


def test_a_tag_that_a_condition_reads_gives_no_role_either(world):
    world.tag_cluster(**{"roles:pay": "if:tag:Team=pay payments"})
    (instance,) = world.serving("gpu")
    world.tag_instance(instance, {"Team": "pay"})
    world.sweep(approves_every_loss=True)
    assert (world.roles(instance), world.reasons) == ({"gpu"}, {instance.id: "NeedsApproval"})


def test_a_new_value_does_not_replace_the_one_that_the_cluster_gave(world):
    world.tag_cluster(labels=f"{PCI}=false")
    (instance,) = world.serving("gpu")
    world.tag_instance(instance, labels=f"{PCI}=true")
    world.sweep(approves_every_loss=True)
    assert (world.labels(instance)[PCI], world.called("patch")) == ("false", [])


def test_copying_the_clusters_tag_does_not_make_its_role_the_instances_own(world):
    world.tag_cluster(**{"roles:all": "web"})
    (instance,) = world.serving("gpu")
    world.tag_instance(instance, **{"roles:all": "web"})
    world.sweep()
    assert (world.reasons, world.called("patch")) == ({}, [])
    world.tag_cluster(**{"roles:all": None}, approve="web until:2027-01-05")
    world.sweep()
    assert world.roles(instance) == {"gpu"}


def test_what_they_gave_at_launch_stays_and_is_put_back(world):
    instance = serving_with(world, "gpu", **{"roles:x": "canary"})
    world.edit(instance, {ROLE + "canary": None})
    world.sweep()
    assert (world.roles(instance), world.reasons) == ({"gpu", "canary"}, {instance.id: "Labeled"})


@pytest.mark.parametrize(("off_eks", "roles"), [(False, {"batch"}), (True, set())])
def test_the_pool_tag_is_believed_only_on_eks(world, off_eks, roles):
    instance = serving_with(world, None, {"karpenter.sh/nodepool": "batch"})
    world.tag_cluster(roles="@pool")
    world.sweep(unknown_to_eks=off_eks)
    assert world.roles(instance) == roles


@pytest.mark.parametrize("source", ["instance", "cluster"])
def test_a_typo_on_the_instance_causes_no_loss_even_if_every_loss_is_approved(world, source):
    world.group("web")
    world.tag_cluster(roles="web" if source == "cluster" else None)
    instance = serving_with(world, "web", roles="web" if source == "instance" else None)
    world.tag_instance(instance, roles="web!")
    world.sweep(approves_every_loss=True)
    assert (world.roles(instance), world.reasons) == ({"web"}, {instance.id: "InvalidTags"})


@pytest.mark.parametrize(
    "forged",
    [{"node-labeler:nonsense": "1"}, {"Team": None}, {"Role": "master"}, {"Skip": "1"}],
    ids=["a wrong tag", "a taint's value gone", "a protected role", "out of the approval's condition"],
)
def test_no_tag_of_its_own_keeps_a_role_that_is_revoked_and_approved(world, forged):
    world.tag_cluster(**{"taints:team": "if:pool=gpu team=@tag:Team:NoSchedule", "roles:own": "@tag:Role"})
    instance = serving_with(world, "gpu", {"Team": "ml"})
    world.tag_instance(instance, forged)
    world.tag("gpu", roles=None)
    world.approve("gpu", "gpu unless:tag:Skip=1")
    world.sweep()
    assert (world.roles(instance), world.taints(instance)) == (set(), {TAINT, "team=ml:NoSchedule"})


def test_naming_a_protected_role_as_its_pool_keeps_no_role_that_is_revoked_and_approved(world):
    world.tag_cluster(roles="@pool-name", **{"roles:all": "payments"})
    instance = serving_with(world, None, {"Name": "lone"})
    world.tag_instance(instance, {"kops.k8s.io/instancegroup": "master"})
    world.tag_cluster(**{"roles:all": None}, approve="payments until:2027-01-05")
    world.sweep()
    assert (world.roles(instance), world.reasons) == (set(), {instance.id: "InvalidTags"})


def test_a_wrong_tag_outside_the_instance_holds_up_even_an_approved_loss(world):
    (instance,) = world.serving("gpu")
    world.tag("gpu", roles="gpu!")
    world.approve("gpu", "gpu")
    world.sweep()
    assert (world.roles(instance), world.reasons) == ({"gpu"}, {instance.id: "InvalidTags"})


def test_a_typo_behind_a_condition_on_the_instances_tag_causes_no_loss(world):
    world.tag_cluster(**{"roles:ml": "if:tag:Team=ml train"})
    instance = serving_with(world, "gpu", {"Team": "ml"})
    world.tag_cluster(**{"roles:ml": "if:tag:Team=ml train=!"})
    world.sweep(approves_every_loss=True)
    assert (world.roles(instance), world.reasons) == ({"gpu", "train"}, {instance.id: "InvalidTags"})
