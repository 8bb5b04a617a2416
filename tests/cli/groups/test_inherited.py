"""Enrol a group whose keys come from the cluster, its node group or its launch template."""

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import HOOK
from spellings import CA

ROLE = "label/node-role.kubernetes.io/"
ENROLL = ("enroll", "web", "--no-hook", "--apply")


@pytest.fixture(autouse=True)
def stack(sandbox):
    return sandbox.deploy()


@pytest.fixture
def web(sandbox):
    return sandbox.group("web", {"kubernetes.io/cluster/sandbox": "owned", "Team": "shop"}, hooked=False)


def copies(group):
    return {key.removeprefix(CA): value for key, value in group.tags.items() if key.startswith(CA)}


def test_an_empty_group_gets_the_hook_and_copies_and_unenroll_takes_them_back(sandbox, cli, web, hooks_of):
    sandbox.tag_cluster(roles="@pool")
    before = web.tags
    assert cli("enroll", "web", "--apply").code == 0
    assert (copies(web), hooks_of(web)) == ({f"{ROLE}web": ""}, {HOOK: (900, "CONTINUE")})
    assert not any(key.startswith("node-labeler:") for key in web.tags)
    cli("unenroll", "web", "--apply")
    assert web.tags == before


@pytest.mark.parametrize(
    ("on_cluster", "on_group", "expected"),
    [
        ({"labels": "team=@tag:Team zone=@zone none=@tag:Absent"}, {}, {"label/team": "shop"}),
        ({"taints": "if:pool=web a=@group:NoSchedule"}, {}, {"taint/a": "web:NoSchedule"}),
        ({"roles": "a", "taints": "unless:pool-name=web a:NoSchedule"}, {}, {f"{ROLE}a": ""}),
        ({"roles": "if:tag:Team=shop a", "roles:2": "if:tag:Team=ml b"}, {}, {f"{ROLE}a": ""}),
        ({"roles": "if:pool=web unless:capacity-type=spot a"}, {}, {}),
        ({"roles": "unless:host=db a", "roles:2": "if:host=db b"}, {}, {f"{ROLE}a": ""}),
        ({"roles": "a", "roles:2": "b"}, {"roles": "c"}, {f"{ROLE}b": "", f"{ROLE}c": ""}),
        ({"labels": "a=1 b=1"}, {"labels:2": "if:capacity-type=spot a=2 b=1"}, {"label/b": "1"}),
        ({"facts": "group capacity-type"}, {}, {"label/node-restriction.kubernetes.io/group": "web"}),
    ],
)
def test_only_what_every_node_gets_is_copied(sandbox, cli, web, sweep, on_cluster, on_group, expected):
    sandbox.tag_cluster(**on_cluster)
    web.tag(**on_group)
    assert (cli(*ENROLL).code, copies(web)) == (0, expected)

    instance = web.launch()
    instance.register()
    sweep()
    has = {f"label/{key}": value for key, value in instance.node.labels.items()}
    has |= dict(f"taint/{taint}".split("=") for taint in instance.node.taints if "=" in taint)
    assert expected.items() <= has.items()


def test_a_node_groups_tags_count_and_a_launch_templates_hide_the_clusters(sandbox, cli):
    sandbox.tag_cluster(roles="@pool-name")
    managed = sandbox.node_group("batch-20260102030405060700000001", hooked=False, taints=[])
    managed.tag(taints="a:NoSchedule")
    plain = sandbox.group("plain", hooked=False, template_tags={"node-labeler:roles": "own"})
    cli("enroll", managed.name, "plain", "--no-hook", "--apply")
    assert copies(managed.group) == {f"{ROLE}batch": "", "taint/a": ":NoSchedule"}
    assert copies(plain) == {f"{ROLE}own": ""}


def test_tags_that_the_installation_does_not_read_give_nothing(sandbox, cli, web, stack):
    stack.parameters["ReadClusterTags"] = "false"
    sandbox.tag_cluster(roles="a")
    run = cli(*ENROLL)
    assert (run.code, "at least one" in run.err, copies(web)) == (2, True, {})


def test_copies_follow_the_clusters_tag_until_it_is_gone(sandbox, cli, web):
    before = web.tags
    for role in ("old", "new"):
        sandbox.tag_cluster(roles=role)
        cli(*ENROLL)
        assert copies(web) == {ROLE + role: ""}
    sandbox.untag_cluster("node-labeler:roles")
    assert (cli(*ENROLL).code, web.tags) == (0, before)


@pytest.mark.parametrize(("mode", "expected"), [("all", {}), ("roles", {"label/a": "1"})])
@pytest.mark.parametrize("own", [False, True])
def test_no_copy_keeps_a_role_where_node_template_tags_are_applied(
    sandbox, cli, web, sweep, mode, expected, own
):
    sandbox.tag_cluster(autoscaler_tags=mode, labels="a=1")
    tag = web.tag if own else sandbox.tag_cluster
    tag(roles="old")
    run = cli(*ENROLL)
    instance = web.launch()
    instance.register()
    sweep()
    tag(roles="new", approve="until:2999-01-01 old")
    sweep()
    assert (instance.node.roles, copies(web), f"{CA}{ROLE}old=" in run.err) == ({"new"}, expected, True)


@pytest.mark.parametrize("cause", ["Allow ec2:DescribeLaunchTemplateVersions", "has no effect"])
def test_a_source_that_cannot_be_used_is_a_warning_and_its_copies_stay(sandbox, cli, web, cause):
    sandbox.tag_cluster(taints="a:NoSchedule")
    cli(*ENROLL, "--role", "old")
    if "Allow" in cause:
        sandbox.aws.intercept("ec2:DescribeLaunchTemplateVersions", faults.aws_error("UnauthorizedOperation"))
    else:
        sandbox.tag_cluster(taints="a")
    run = cli(*ENROLL, "--role", "new")
    assert (run.code, cause in run.err) == (0, True)
    assert copies(web) == {"taint/a": ":NoSchedule", f"{ROLE}new": ""}


def test_with_no_stack_the_clusters_tags_are_copied_on_eks_and_not_missed_off_it(sandbox, cli, web):
    sandbox.stacks.deployed = None
    sandbox.tag_cluster(roles="a")
    assert (cli(*ENROLL).code, copies(web)) == (0, {f"{ROLE}a": ""})

    sandbox.group("agents", {"kubernetes.io/cluster/k3s": "owned"}, hooked=False)
    run = cli("enroll", "agents", "--cluster", "k3s", "--role", "b", "--no-hook", "--format", "json")
    assert (run.code, run.json["warnings"], f"{CA}{ROLE}a" in run.json["tags"]) == (0, [], False)
