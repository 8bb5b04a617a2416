"""A pool's name does wherever a group's does."""

import pytest

HERE = {"kubernetes.io/cluster/sandbox": "owned"}
OLD, NEW = "-20260101000000000000000001", "-20260202000000000000000002"
COMMANDS = [("plan", "--group"), ("apply", "--yes", "--group"), ("enroll",), ("unenroll",)]


def joined(instance):
    instance.register()
    return instance


def planned(cli, *names):
    flags = [f"--group={name}" for name in names]
    return {row["instance"] for row in cli("plan", *flags, "--format", "json").json["results"]}


@pytest.fixture(params=["managed", "self-managed", "kops"])
def system(request, sandbox):
    if request.param == "managed":
        return sandbox.node_group(f"system{OLD}", hooked=False).group
    if request.param == "kops":
        return sandbox.group("system.example.com", {"kops.k8s.io/instancegroup": "system"}, hooked=False)
    return sandbox.group(f"system{OLD}", hooked=False)


def test_every_command_takes_a_pool_name(sandbox, cli, system):
    sandbox.group("system", {"kubernetes.io/cluster/other": "owned"}, hooked=False)
    ours = joined(system.launch())
    other = joined(sandbox.group("web", hooked=False, roles="web").launch())
    assert planned(cli, "system") == {ours.id}
    assert cli("enroll", "system", "--role", "a", "--apply").code == 0
    assert cli("apply", "--group", "system", "--yes").code == 0
    assert (ours.node.roles, other.node.roles) == ({"a"}, set())
    assert cli("unenroll", "system", "--apply").code == 0
    assert "node-labeler:roles" not in system.tags


@pytest.mark.parametrize("command", COMMANDS)
def test_a_name_that_two_pools_have_is_refused_with_both(sandbox, cli, command):
    for suffix in (OLD, NEW):
        sandbox.group(f"web{suffix}", HERE, roles="web")
    run = cli(*command, "web")
    assert (run.code, f"web could be web{OLD} or web{NEW}" in run.err) == (2, True)


def test_a_full_name_wins_over_a_pool_name(sandbox, cli):
    exact = joined(sandbox.node_group("web", hooked=False).group.launch())
    joined(sandbox.node_group(f"web{OLD}", hooked=False).group.launch())
    assert planned(cli, "web") == {exact.id}


def test_a_mistyped_name_is_offered_the_pools(cli, system):
    run = cli("plan", "--group", "sistem")
    assert (run.code, "Did you mean system" in run.err) == (2, True)


def test_plan_and_apply_take_a_node_pool(sandbox, cli):
    sandbox.tag_cluster(roles="@pool-name")
    burst, batch = (joined(sandbox.instance({"karpenter.sh/nodepool": name})) for name in ("burst", "batch"))
    web = joined(sandbox.group("web", hooked=False).launch())
    assert planned(cli, "burst") == {burst.id}
    assert planned(cli, "burst", "web") == {burst.id, web.id}
    assert cli("apply", "--group", "burst", "--yes").code == 0
    assert [each.node.roles for each in (burst, batch, web)] == [{"burst"}, set(), set()]

    run = cli("plan", "--group", "burst", "--tag", "node-labeler:labels=a=b")
    assert (run.code, "if:pool=burst" in run.err) == (2, True)
    sandbox.group(f"burst{OLD}", HERE)
    run = cli("plan", "--group", "burst")
    assert (run.code, f"the NodePool burst or the group burst{OLD}" in run.err) == (2, True)
