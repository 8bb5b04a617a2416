"""One tag on the cluster, on pools as people name them. No server runs."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from node_labeler.model import Node
from spellings import PAUSE

SUFFIX = "-20260102030405060700000001"


@pytest.fixture
def world(world):
    world.tags["gpu"].clear()
    return world


def alone(world, tags):
    """An instance in no group, as Karpenter and Auto Mode launch."""
    instance = world.start(None, "InService")
    world.machines[instance.id] = instance = replace(instance, tags=tags)
    return world.register(instance)


def in_group(world, name, tags=None, **options):
    world.group(name)
    world.tag(name, tags)
    if managed := (tags or {}).get("eks:nodegroup-name"):
        world.manage(name)
        world.tag(name, tags)
        world.node_groups[managed] = world.node_groups[f"managed-{name}"]
    return world.joined(name, **options)[0]


def host(world, name):
    world.store(Node(name, world.clock(), f"uid-{name}"))
    return SimpleNamespace(dns_name=name)


def warnings(world):
    return " ".join(warning for outcome in world.outcomes for warning in outcome.warnings)


def test_a_condition_takes_a_terraform_pools_short_name_and_a_suffixed_role_is_warned_of(world):
    world.tag_cluster(roles="@pool", taints="if:pool=gpu dedicated=gpu:NoSchedule")
    instance = in_group(world, "eks-1", {"eks:nodegroup-name": f"gpu{SUFFIX}"}, gated=True)
    world.sweep()
    assert (world.roles(instance), world.taints(instance)) == ({f"gpu{SUFFIX}"}, {"dedicated=gpu:NoSchedule"})
    assert "tag 'node-labeler:roles'" in warnings(world)
    assert "use @pool-name" in warnings(world)


@pytest.mark.parametrize(
    ("group", "tags", "name"),
    [
        (f"web{SUFFIX}", {}, "web"),
        ("eks-1", {"eks:nodegroup-name": f"web-2{SUFFIX}"}, "web-2"),
        (f"web{SUFFIX[:-1]}", {}, f"web{SUFFIX[:-1]}"),
        (f"web{SUFFIX}0", {}, f"web{SUFFIX}0"),
        (f"web{SUFFIX}-b", {}, f"web{SUFFIX}-b"),
        (f"asg{SUFFIX}", {"kops.k8s.io/instancegroup": f"web{SUFFIX}"}, f"web{SUFFIX}"),
        ("asg", {"alpha.eksctl.io/nodegroup-name": f"web{SUFFIX}"}, f"web{SUFFIX}"),
        (None, {"karpenter.sh/nodepool": f"web{SUFFIX}"}, f"web{SUFFIX}"),
    ],
)
def test_only_a_whole_generated_suffix_is_left_out_of_a_pools_name(world, group, tags, name):
    world.tag_cluster(
        roles="@pool-name", labels=f"if:pool={name} a=1", **{"labels:2": "if:pool-name=asg b=1"}
    )
    instance = in_group(world, group, tags) if group else alone(world, tags)
    world.sweep()
    assert (world.roles(instance), world.labels(instance).keys() & "ab", warnings(world)) == (
        {name},
        {"a"},
        "",
    )


def test_an_auto_mode_instance_has_its_pools_name(world):
    world.tag_cluster(roles="@pool")
    instance = alone(world, {"eks:kubernetes-node-pool-name": "general-purpose"})
    world.sweep()
    assert world.roles(instance) == {"general-purpose"}


@pytest.mark.parametrize(
    ("conditions", "pools"),
    [
        ("unless:pool=burst", {"gpu", "web"}),
        ("UNLESS:Pool=burst unless:pool=web", {"gpu"}),
        ("unless:pool=burst unless:tag:Team=ml", {"web"}),
        (f"unless:pool=web{SUFFIX}", {"gpu", "burst"}),
        ("if:pool=web if:pool=gpu unless:tag:Team=ml", {"web"}),
        ("unless:host=board-0", {"gpu", "web", "burst"}),
    ],
)
def test_a_tag_does_not_apply_where_any_exception_matches(world, conditions, pools):
    world.tag_cluster(roles=f"@pool-name {conditions}")
    machines = [
        in_group(world, "gpu", {"Team": "ml"}),
        in_group(world, f"web{SUFFIX}"),
        alone(world, {"karpenter.sh/nodepool": "burst"}),
        host(world, "board-1"),
    ]
    world.sweep()
    assert set().union(*map(world.roles, machines)) == pools


def test_an_instance_that_may_be_in_an_excepted_pool_gets_the_taint_but_no_role_or_approval(world):
    restricted = "node-restriction.kubernetes.io/pci=1"
    world.tag_cluster(
        roles="worker unless:pool=burst",
        labels=f"a=1 {restricted} unless:pool=burst",
        taints="t:NoSchedule unless:pool=burst",
        approve=f"until:{world.clock().date()} t unless:pool-name=burst",
    )
    instance = alone(world, {"karpenter.sh/nodepool": "burst"})
    world.timer.sleep(180)
    world.sweep(trust_instance_tags=False)
    assert (world.labels(instance), world.taints(instance)) == ({"a": "1"}, {"t:NoSchedule"})
    world.tag_cluster(taints=None)
    assert world.sweep(trust_instance_tags=False).blocked == 1


def test_a_host_can_be_excepted(world):
    world.tag_cluster(roles="if:host-prefix=board- unless:host=board-1 unless:pool=burst runner")
    hosts = [host(world, f"board-{n}") for n in range(2)]
    world.sweep()
    assert list(map(world.roles, hosts)) == [{"runner"}, set()]


@pytest.mark.parametrize(
    "value",
    [
        "if:pool=gpu dedicated=gpu:NoShedule",
        "unless:pool=web dedicated=gpu",
        "if:pool=gpu ok:NoSchedule node.kubernetes.io/not-ready:NoSchedule",
        "if:pool=gpu dedicated",
        "if:pool=gpu dedicated=gpu NoSchedule",
        "if:pool=gpu,ml dedicated:NoSchedule",
        "unless:pool=web,ml dedicated:NoSchedule",
    ],
)
def test_a_wrong_item_holds_only_the_machines_that_its_tag_reaches(world, value):
    world.tag_cluster(roles="@pool", taints=value)
    gpu, web = (in_group(world, name, state="Pending:Wait") for name in ("gpu", "web"))
    host(world, "fargate-1")
    world.sweep()
    assert world.reasons == {gpu.id: "InvalidTags", web.id: "Labeled"}
    assert (world.states[gpu.id], world.states[web.id]) == ("Pending:Wait", "InService")


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("unless:pool t:NoSchedule", "item 'unless:pool': it is not a condition; write unless:FACT=VALUE"),
        ("unless:pol=gpu t:NoSchedule", "item 'unless:pol=gpu': 'pol' is not a fact"),
        ("unless:pool=g* t:NoSchedule", "it is not a condition"),
    ],
)
def test_a_condition_that_cannot_be_read_is_an_error_for_every_machine_and_removes_nothing(
    world, value, said
):
    world.tag_cluster(taints="t:NoSchedule")
    instance = in_group(world, "web")
    world.sweep()
    world.tag_cluster(taints=value)
    world.sweep()
    (outcome,) = world.outcomes
    assert (outcome.reason, world.taints(instance)) == ("InvalidTags", {"t:NoSchedule"})
    assert outcome.message.startswith("Cluster prod, tag 'node-labeler:taints'")
    assert said in outcome.message


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("if:pool=gpu,ml t:NoSchedule", "item 'ml'"),
        ("if:pool=gpu t:NoSchedule ml", "item 'ml'"),
        ("if:pool=gpu or ml t:NoSchedule", "item 'or'"),
        ("if:tag:Team=Machine Learning Lab t:NoSchedule", "item 'Learning'"),
    ],
)
def test_a_stray_word_is_an_error_where_it_may_be_a_conditions_value_and_removes_nothing(world, value, said):
    world.tag_cluster(taints="t:NoSchedule")
    instance = in_group(world, "ml", {"Team": "Machine Learning Lab"})
    world.sweep()
    world.tag_cluster(taints=value)
    world.sweep(approves_every_loss=True)
    (outcome,) = world.outcomes
    assert (outcome.reason, world.taints(instance)) == ("InvalidTags", {"t:NoSchedule"})
    assert said in outcome.message


@pytest.mark.parametrize("item", ["site=@tag:Site:NoSchedule", "site:NoShedule", "site"])
def test_a_new_host_that_a_wrong_tag_reaches_is_shown_and_counted(world, item):
    world.tag_cluster(taints=f"if:host-prefix=mi- {item}")
    host(world, "mi-1")
    host(world, "fargate-1")
    assert world.sweep().blocked == 1
    assert [(each.node.name, each.reason) for each in world.called("warn")] == [("mi-1", "InvalidTags")]


@pytest.mark.parametrize(
    ("fact", "wanted", "holds"),
    [
        *((fact, "prod", False) for fact in ("_prod", "!prod", "非prod", "prod!", "prod.", "-prod", "Prod")),
        ("!prod", "-prod", False),
        ("p" * 64, "p" * 63, False),
        ("p" * 64, "p" * 64, True),
        ("ML / Platform", "ML-Platform", True),
        (" [ML] (Berlin) ", "ML-Berlin", True),
        ("a/b", "a/b", True),
    ],
)
def test_a_condition_means_what_it_says(world, fact, wanted, holds):
    world.tag_cluster(roles=f"if:tag:Env={wanted} yes", **{"roles:2": f"unless:tag:Env={wanted} no"})
    instance = in_group(world, "web", {"Env": fact})
    world.sweep()
    assert world.roles(instance) == {"yes" if holds else "no"}


@pytest.mark.parametrize(("group", "tags"), [("vault_", {}), ("web", {"Env": "_prod"})])
def test_a_name_that_only_resembles_the_condition_gets_no_role(world, group, tags):
    world.tag_cluster(roles="if:group=vault vault", **{"roles:2": "if:tag:Env=prod payments"})
    instance = in_group(world, group, tags)
    world.sweep()
    assert world.roles(instance) == set()


def test_a_value_that_leaves_nothing_in_a_label_is_warned_of(world):
    world.tag_cluster(labels="team=@tag:Team")
    instance = in_group(world, "web", {"Team": "研究"})
    world.sweep()
    assert world.labels(instance) == {}
    assert "tag 'node-labeler:labels', item 'team=@tag:Team': no character" in warnings(world)


@pytest.mark.parametrize("source", ["group", "node group"])
def test_a_detached_instance_keeps_its_groups_taint_until_the_change_is_approved(world, source):
    own = {"taints:own": "dedicated=gpu:NoSchedule", "roles:own": "gpu=yes"}
    world.manage("gpu", **own) if source == "node group" else world.group("gpu", **own)
    world.tag_cluster(taints="dedicated=shared:NoSchedule", roles="gpu=no")
    (instance,) = world.joined("gpu")
    world.sweep()
    before = world.node(instance)
    world.machines[instance.id] = replace(instance, tags={"Name": "detached"})
    world.sweep()
    assert (world.node(instance), world.taints(instance)) == (before, {"dedicated=gpu:NoSchedule"})
    world.tag_instance(instance, taints="dedicated=debug:NoSchedule")
    world.sweep()
    assert (world.reasons, world.node(instance)) == ({instance.id: "NeedsApproval"}, before)
    world.tag_cluster(approve=f"until:{world.clock().date()} dedicated=gpu:NoSchedule gpu")
    world.sweep()
    assert world.taints(instance) == {"dedicated=debug:NoSchedule"}


@pytest.mark.parametrize("value", ["no", "", "paused", "@pool"])
def test_no_tag_may_set_the_pause_label(world, value):
    world.tag("gpu", labels=f"{PAUSE}={value}")
    (instance,) = world.joined("gpu")
    world.sweep()
    assert world.reasons == {instance.id: "InvalidTags"}


@pytest.mark.parametrize("stem", ["node-labeler:roles:", "node_labeler:taints:"])
@pytest.mark.parametrize("suffix", ["a\nb", "\x9b", "\u202e", "\ud800"], ids=ascii)
def test_a_tags_suffix_cannot_forge_a_row_or_break_the_log(world, stem, suffix):
    world.tag("gpu", {stem + suffix: "web"}, labels="a=1")
    world.joined("gpu")
    world.sweep()
    (outcome,) = world.outcomes
    assert all(
        each.isprintable() for each in [outcome.message, *outcome.warnings, *map(str, outcome.changes)]
    )
