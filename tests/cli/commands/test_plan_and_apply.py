from functools import partial

import pytest

from node_labeler_cli.sandbox import faults


@pytest.fixture
def waiting(gpu):
    instance = gpu.launch()
    instance.register()
    return instance


def test_plan_shows_each_change_beside_its_tag_and_writes_nothing(sandbox, cli, waiting):
    before = waiting.node
    run = cli("plan")
    assert run.code == 1
    assert f"{waiting.id} gpu {waiting.node_name} Pending:Wait Change pending" in run.text
    assert "+ taint dedicated=gpu:NoSchedule group tag node-labeler:taints" in run.text
    assert (waiting.node, waiting.state) == (before, "Pending:Wait")
    assert sandbox.aws.calls
    assert all(
        call.action.partition(":")[2].startswith(("Describe", "Get", "GET ")) for call in sandbox.aws.calls
    )


def test_plan_names_the_node_pool_of_an_instance_that_has_no_group(sandbox, cli):
    instance = sandbox.instance({"karpenter.sh/nodepool": "burst", "node-labeler:roles": "web"})
    instance.register()
    assert f"{instance.id} in the NodePool burst" in cli("plan").text


def test_apply_works_with_no_stack_and_then_there_is_nothing_to_plan(cli, waiting):
    run = cli("apply", "--yes")
    assert (run.code, waiting.node.roles, waiting.state) == (0, {"gpu"}, "InService")
    assert "Changed 1 Node and released 1 instance." in run.out
    assert cli("plan").code == 0


@pytest.mark.parametrize(
    ("answer", "code", "roles"), [("y\n", 0, {"gpu"}), ("n\n", 1, set()), ("", 2, set())]
)
def test_apply_asks_first(cli, waiting, answer, code, roles):
    assert (cli("apply", stdin=answer).code, waiting.node.roles) == (code, roles)


def test_apply_does_nothing_if_the_plan_changed_while_it_asked(cli, gpu, waiting, monkeypatch):
    monkeypatch.setattr("node_labeler_cli.commands.apply._agrees", lambda: gpu.tag(roles="admin") or True)
    assert (cli("apply").code, waiting.node.roles) == (2, set())


def test_apply_evicts_no_pod_that_arrived_while_it_asked(sandbox, cluster, cli, gpu, waiting, monkeypatch):
    gpu.tag(taints="drain:NoExecute")
    arrives = partial(cluster.create_pod, "new", nodeName=waiting.node_name)
    monkeypatch.setattr("node_labeler_cli.commands.apply._agrees", lambda: arrives() or True)
    assert (cli("apply", "--evict").code, waiting.node.taints) == (2, set())


def test_apply_evict_first_lists_the_pods_that_would_go(sandbox, cluster, cli, gpu, waiting):
    tolerations = {
        "plain": [],
        "other-value": [{"key": "drain", "value": "2"}],
        "for-a-while": [{"key": "drain", "value": "1", "effect": "NoExecute", "tolerationSeconds": 30}],
        "daemon": [{"operator": "Exists"}],
    }
    for name, each in tolerations.items():
        cluster.create_pod(name, nodeName=waiting.node_name, tolerations=each)
    cluster.create_pod("elsewhere", nodeName="another")
    gpu.tag(taints="drain=1:NoExecute")
    sandbox.clock.advance(minutes=3)
    assert (cli("apply", "--yes").code, waiting.node.taints) == (1, {"drain=1:NoSchedule"})

    declined = cli("apply", "--evict", stdin="n\n")
    assert "3 pods would be evicted" in declined.out
    assert waiting.node.taints == {"drain=1:NoSchedule"}
    run = cli("apply", "--evict", "--yes", "--format", "json")
    gone = {each["pod"]: each["after_seconds"] for each in run.json["evictions"]}
    assert gone == {"default/plain": 0, "default/other-value": 0, "default/for-a-while": 30}
    assert (run.code, waiting.node.taints) == (0, {"drain=1:NoExecute"})


def test_commands_use_the_stacks_settings(sandbox, cli):
    sandbox.group("cp", hooked=False, roles="etcd").launch().register()
    assert cli("plan", "--format", "json").json["results"][0]["reason"] == "InvalidTags"
    sandbox.deploy(AllowProtected="etcd").name = "custom"
    assert cli("plan", "--stack", "custom", "--format", "json").json["results"][0]["reason"] == "Labeled"


def test_apply_refuses_under_a_dry_run_stack(sandbox, cli, waiting):
    sandbox.deploy(DryRun="true")
    assert (cli("apply", "--yes").code, waiting.state) == (2, "Pending:Wait")


def test_group_and_instance_narrow_both_commands(sandbox, cli, waiting):
    other = sandbox.group(
        "eks-web-123", {"eks:nodegroup-name": "web", "eks:cluster-name": "sandbox"}, roles="web"
    ).launch()
    other.register()
    for flags in (["--group", "web"], ["--instance", other.id], ["--instance", other.node_name]):
        assert [row["instance"] for row in cli("plan", "--format", "json", *flags).json["results"]] == [
            other.id
        ]
    cli("apply", "--yes", "--group", "gpu")
    assert (waiting.state, other.state) == ("InService", "Pending:Wait")


def test_plan_shows_an_instance_in_service_with_no_node_but_none_of_another_cluster(sandbox, cli):
    silent = sandbox.group("web", hooked=False, roles="web").launch()
    sandbox.group("theirs", {"kubernetes.io/cluster/other": "owned"}, hooked=False, roles="web").launch()
    run = cli("plan", "--format", "json")
    assert [(row["instance"], row["reason"]) for row in run.json["results"]] == [(silent.id, "NodeNotFound")]
    assert run.code == 1


@pytest.mark.parametrize(("groups", "where"), [(1, "g0"), (15, "15 groups")])
def test_like_rows_are_folded(sandbox, cli, groups, where):
    made = [sandbox.group(f"g{n}", roles="gpu") for n in range(groups)]
    instances = [instance for group in made for instance in group.launch_many(30 // groups)]
    for instance in instances:
        instance.register()
    folded = cli("plan")
    assert len(folded.out.splitlines()) < 12
    assert f"and 28 more in {where}" in folded.out
    unfolded = cli("plan", "--all").out
    assert all(instance.id in unfolded for instance in instances)


@pytest.mark.parametrize("columns", [40, 80, 160])
def test_ids_and_node_names_are_never_cut_or_wrapped(sandbox, cli, columns):
    joined, absent = sandbox.group(
        "eks-a-long-managed-node-group-12345678-90ab-cdef", roles="gpu"
    ).launch_many(2)
    joined.register()
    out = cli("plan", columns=columns).out
    assert {joined.id, joined.node_name, absent.id, absent.dns_name} <= set(out.split())
    assert columns == 40 or max(map(len, out.splitlines())) <= columns


def test_names_and_tag_values_stay_text_on_the_terminal(sandbox, cli):
    sandbox.group("[red]x[/red] \u009b2J", roles="[bold]:smile:").launch()
    out = cli("plan").out
    assert "[red]x[/red] \\x9b2J" in out
    assert "[bold]:smile:" in out


def test_colour_follows_the_terminal_and_no_color(cli, waiting):
    assert "\x1b[32m" in cli("plan", FORCE_COLOR="1", TERM="xterm").out
    assert "\x1b[32m" not in cli("plan", FORCE_COLOR="1", TERM="xterm", NO_COLOR="1").out


def test_a_cluster_off_eks_needs_only_a_context(sandbox, cli):
    instance = sandbox.instance({"node-labeler:roles": "agent"})
    instance.register(instance.dns_name.partition(".")[0], provider_id="k3s://x")
    assert "--context" in cli("apply", "--yes", "--cluster", "k3s").err  # Never the current context, unasked.
    assert (cli("apply", "--yes", "--cluster", "k3s", "--context", "sandbox").code, instance.node.roles) == (
        0,
        {"agent"},
    )


def test_a_refused_patch_is_reported_and_exits_1(sandbox, cli, waiting):
    sandbox.proxy().intercept("patch nodes", faults.kube_status(403, "no"))
    run = cli("apply", "--yes")
    assert (run.code, waiting.state) == (1, "Pending:Wait")
    assert "Forbidden" in run.out
