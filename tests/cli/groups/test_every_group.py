"""`enroll --all` and `unenroll --all`."""

import shlex

import pytest

from node_labeler_cli.sandbox.account import HOOK
from spellings import GATE, ROLE

HERE = {"kubernetes.io/cluster/sandbox": "owned"}
CAPA = {"sigs.k8s.io/cluster-api-provider-aws/cluster/sandbox": "owned"}


@pytest.fixture
def strangers(sandbox):
    """Two groups that are not this cluster's, though each has a tag of ours."""
    theirs = sandbox.group("theirs", {"kubernetes.io/cluster/other": "owned"}, hooked=False, roles="a")
    jenkins = sandbox.group("jenkins", hooked=False, roles="a")
    jenkins.launch()
    return theirs, jenkins


def test_enroll_takes_the_clusters_groups_and_names_those_that_it_skips(sandbox, cli, hooks_of, strangers):
    sandbox.deploy()
    joined = sandbox.group("joined", hooked=False)
    joined.launch().register()
    taken = [
        joined,
        sandbox.group("tagged", HERE, hooked=False),
        sandbox.group("hooked"),
        sandbox.node_group("managed", hooked=False).group,
        sandbox.group("capa-managed", CAPA | {"eks:nodegroup-name": "capa"}, hooked=False),
    ]
    left = [sandbox.group("control-plane", HERE, hooked=False), sandbox.group("capa", CAPA, hooked=False)]
    before = [group.tags for group in (*left, *strangers)]

    run = cli("enroll", "--all", "--role", "@pool-name", "--apply", "--format", "json")

    assert {result["group"] for result in run.json["results"]} == {group.name for group in taken}
    assert [each["group"] for each in run.json["skipped"]] == ["capa", "control-plane"]
    assert "Skipped capa. Cluster API would delete the hook" in run.err
    assert "Skipped control-plane. It looks like a control-plane group" in run.err
    for group in taken:
        assert (group.tags["node-labeler:roles"], list(hooks_of(group))) == ("@pool-name", [HOOK])
    assert [group.tags for group in (*left, *strangers)] == before
    assert not any(hooks_of(group) for group in (*left, *strangers))


def test_off_eks_a_control_plane_is_known_by_its_nodes(sandbox, cli, hooks_of):
    sandbox.deploy(**sandbox.off_eks())
    servers, agents = (sandbox.group(name, HERE, hooked=False) for name in ("servers", "agents"))
    server = servers.launch()
    server.register()
    sandbox.cluster.label(server.node_name, {f"{ROLE}control-plane": "true"})
    agents.launch().register()
    run = cli("enroll", "--all", "--role", "worker", "--apply")
    assert (hooks_of(servers), list(hooks_of(agents)), "Skipped servers" in run.err) == ({}, [HOOK], True)


def test_a_bastion_group_is_skipped_since_the_hook_would_hold_it_for_a_node(sandbox, cli, hooks_of):
    bastions = sandbox.group("bastions", HERE | {"k8s.io/role/bastion": "1"}, hooked=False)
    web = sandbox.group("web", HERE, hooked=False)
    run = cli("enroll", "--all", "--role", "@pool-name", "--apply")
    assert (hooks_of(bastions), list(hooks_of(web)), "Skipped bastions" in run.err) == ({}, [HOOK], True)


def test_a_group_that_no_tag_gives_anything_is_skipped(sandbox, cli, hooks_of):
    web, gpu = (sandbox.group(name, HERE, hooked=False) for name in ("web", "gpu"))
    run = cli("enroll", "--all", "--apply")
    assert (run.code, "no group to enrol" in run.err) == (2, True)
    sandbox.tag_cluster(taints="if:pool=gpu gpu:NoSchedule")
    run = cli("enroll", "--all", "--apply")
    assert (run.code, hooks_of(web), list(hooks_of(gpu)), "Skipped web" in run.err) == (0, {}, [HOOK], True)


@pytest.mark.parametrize("printed", [False, True])
def test_unenroll_frees_the_clusters_groups_and_no_other(sandbox, cli, shell, hooks_of, strangers, printed):
    sandbox.deploy()
    hooked = sandbox.group("hooked", roles="a")
    waiting = hooked.launch()
    joined = sandbox.group("joined", hooked=False, roles="b")
    joined.launch().register()
    if printed:
        shell(cli("unenroll", "--all").out)
    else:
        finish = cli("unenroll", "--all", "--apply").out.splitlines()[-1]
        assert shlex.split(finish)[-4:] == ["--group", "hooked", "--group", "joined"]
    assert (waiting.state, hooks_of(hooked), hooked.tags, joined.tags) == ("InService", {}, {}, {})
    assert [group.tags["node-labeler:roles"] for group in strangers] == ["a", "a"]
    again = cli("unenroll", "--all", "--apply", "--format", "json")
    assert (again.code, again.json) == (0, {"results": []})


def test_one_gated_group_stops_unenroll_before_any_is_changed(sandbox, cli, hooks_of):
    first = sandbox.group("first", roles="a")
    sandbox.group("gated", roles="a", user_data=f"kubelet --register-with-taints={GATE}")
    run = cli("unenroll", "--all", "--apply", "--format", "json")
    assert (run.code, [result["group"] for result in run.json["results"]]) == (1, ["gated"])
    assert (list(hooks_of(first)), first.tags) == ([HOOK], {"node-labeler:roles": "a"})


@pytest.mark.parametrize("command", ["enroll", "unenroll"])
@pytest.mark.parametrize(
    ("words", "told"),
    [([], "or pass --all"), (["gpu", "--all"], "Leave out"), (["--all", "--cluster", "sandbux"], "sandbox")],
)
def test_an_unclear_choice_of_groups_changes_nothing(cli, gpu, hooks_of, command, words, told):
    run = cli(command, *words, "--apply")
    assert (run.code, told in run.err, list(hooks_of(gpu))) == (2, True, [HOOK])
