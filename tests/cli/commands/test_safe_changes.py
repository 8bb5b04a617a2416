import pytest

from node_labeler.own_keys import GATE, PAUSE
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.cluster import GATE_TAINT
from spellings import CA

ROLE = "node-role.kubernetes.io/gpu"
DAEMON_SETS = "/apis/apps/v1/namespaces/default/daemonsets"


@pytest.fixture
def daemon_sets(cluster):
    for name, selector in {"driver": {ROLE: ""}, "everywhere": {}}.items():
        pod = {"nodeSelector": selector, "containers": [{"name": "a", "image": "a"}]}
        pod["tolerations"] = [{"key": "dedicated", "operator": "Exists"}]
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
        cluster.request("POST", DAEMON_SETS, {"metadata": {"name": name}, "spec": spec})
    yield
    cluster.request("DELETE", DAEMON_SETS)


def test_plan_shows_a_waiting_loss_and_apply_approves_it(cli, gpu, serving, daemon_sets):
    gpu.tag(roles="batch")
    run = cli("plan")
    assert run.code == 1
    assert "NeedsApproval" in run.text
    assert (
        f"once approved + label node-role.kubernetes.io/batch= group tag node-labeler:roles - label {ROLE}="
        in run.text
    )
    assert f"2 Nodes would lose the label {ROLE} (waiting for approval on 2)." in run.text
    assert "DaemonSet default/driver would lose its pods on 2 Nodes." in run.text
    assert "everywhere" not in run.text

    declined = cli("apply", stdin="n\n")
    assert f"2 Nodes would lose the label {ROLE}. DaemonSet default/driver" in declined.text
    assert [each.node.roles for each in serving] == [{"gpu"}] * 2
    assert (cli("apply", stdin="y\n").code, [each.node.roles for each in serving]) == (0, [{"batch"}] * 2)


def test_apply_approves_only_its_selection(sandbox, cli, sweep):
    groups = [sandbox.group(name, roles="gpu") for name in "ab"]
    one, other = (group.launch() for group in groups)
    one.register(), other.register()
    sweep()
    sandbox.deploy()
    for group in groups:
        group.tag(roles="batch")
    (row,) = cli("plan", "--group", "a", "--format", "json").json["results"]
    assert (row["reason"], row["changes"], len(row["waiting"])) == ("NeedsApproval", [], 2)
    assert [each["before"] for each in row["losses"]] == [f"{ROLE}="]
    cli("apply", "--group", "a", "--yes")
    assert (one.node.roles, other.node.roles) == ({"batch"}, {"gpu"})


@pytest.mark.parametrize("limit", ["0", "unlimited"])
def test_apply_yes_loses_nothing_that_it_did_not_show(sandbox, cluster, cli, gpu, serving, sweep, limit):
    sandbox.deploy(MaxRemovals=limit)
    gpu.tag(labels="team=ml")

    def meanwhile():
        """A sweep with newer tags gets there first, and then the taint's tag is deleted."""
        gpu.tag(roles="gpu batch")
        sandbox.aws.point_cluster_at(sandbox.plane.url, sandbox.plane.authority.certificate)
        sweep()
        gpu.untag("node-labeler:taints")

    sandbox.proxy().intercept("patch nodes", faults.first(meanwhile), times=1)
    run = cli("apply", "--yes", "--instance", serving[0].id)
    assert (run.code, serving[0].node.taints) == (1, {"dedicated=gpu:NoSchedule"})
    assert "more than was shown" in run.text


def test_apply_never_writes_a_paused_node(cluster, cli, gpu, serving):
    paused = cluster.label(serving[0].node_name, {PAUSE: "paused"})
    gpu.tag(roles="batch")
    run = cli("apply", "--yes")
    assert (serving[0].node.version, serving[1].node.roles) == (paused.version, {"batch"})
    assert "1 Node would lose" in run.text


def test_a_taint_for_every_node_waits_and_is_not_shown_as_lost(sandbox, cluster, cli, serving):
    sandbox.tag_cluster({"node-labeler:taints:all": "all:NoSchedule"})
    cluster.label(serving[0].node_name, {PAUSE: "paused"})
    run = cli("plan")
    assert "once approved + taint all:NoSchedule" in run.text
    assert "1 Node would get the taint all (waiting for approval on 1)." in run.text
    assert "lose" not in run.text

    plan = cli("plan", "--format", "json").json
    assert plan["blanket_taints"] == [{"kind": "taint", "key": "all", "nodes": 1, "waiting": 1}]
    assert [plan["losses"], *(row["losses"] for row in plan["results"])] == [[], [], []]

    run = cli("apply", "--yes")
    assert ("1 Node would get the taint all." in run.text, "lose" in run.text) == (True, False)
    assert ["all:NoSchedule" in each.node.taints for each in serving] == [False, True]


def test_a_labelled_node_is_serving_behind_the_gate_or_another_hook(
    cluster, cli, gpu, serving, daemon_sets, sweep
):
    gpu.hook("theirs")
    waiting = gpu.launch()
    waiting.register()
    sweep()
    assert waiting.state == "Pending:Wait"
    cluster.taint(serving[0].node_name, add=GATE_TAINT)
    gpu.tag(roles="batch")
    run = cli("plan")
    assert f"3 Nodes would lose the label {ROLE}" in run.text
    assert "DaemonSet default/driver would lose its pods on 3 Nodes." in run.text
    cli("apply", "--yes")
    assert waiting.node.roles == {"batch"}


def test_a_preview_shows_the_edit_and_writes_nothing(sandbox, cluster, cli, gpu, serving):
    tags = gpu.tags
    cluster.clear_audit()
    edit = ["--tag", "node-labeler:labels=team=ml", "--untag", "node-labeler:taints"]
    run = cli("plan", "--group", "gpu", *edit, "--format", "json")
    assert run.json["losses"] == [{"kind": "taint", "key": "dedicated", "nodes": 2, "waiting": 2}]
    assert "team=ml" in [each["after"] for each in run.json["results"][0]["waiting"]]
    assert (run.code, gpu.tags) == (1, tags)
    assert {each.split()[0] for each in cluster.operator_audit()} - {"get"} == {"list"}


def test_a_preview_finds_a_wrong_tag_on_an_empty_group(cli, gpu):
    run = cli("plan", "--group", "gpu", "--tag", "node-labeler:taints=a")
    assert (run.code, "has no effect" in run.text) == (1, True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--no-read-cluster-tags --tag a=b", "Name the group with --group"),
        ("--group gpu --tag a", "is not KEY=VALUE"),
        ("--group gpu --tag a=b --untag a", "in two ways"),
        ("--group gpu --untag node-labeler:taint", "The tags are: node-labeler:roles, node-labeler:taints"),
    ],
)
def test_a_preview_that_makes_no_sense_is_refused(cli, gpu, flags, cause):
    run = cli("plan", *flags.split())
    assert (run.code, cause in run.err) == (2, True)


def test_plan_says_what_it_may_not_list(sandbox, cli, gpu, serving):
    proxy = sandbox.proxy()
    for resource in ("daemonsets", "events"):
        proxy.intercept(f"list {resource}", faults.kube_status(403, "no"))
    gpu.tag(roles="batch", approve="until:2999-01-01 gpu")
    run = cli("plan")
    assert "DaemonSets were not checked. You may not list daemonsets" in run.text
    assert (run.code, "You may not list events" in run.err) == (1, True)


def test_json_gives_the_tag_behind_each_key_when_nothing_is_pending(cli, serving):
    run = cli("plan", "--format", "json")
    assert run.code == 0
    assert [(each["key"], each["source"], each["tag"]) for each in run.json["results"][0]["desired"]] == [
        ("dedicated", "group", "node-labeler:taints"),
        (ROLE, "group", "node-labeler:roles"),
    ]


def test_plan_shows_why_the_sweep_could_not_write(sandbox, cli, gpu, serving, sweep):
    gpu.tag(labels="team=ml")
    with sandbox.without_right("patch"):
        sweep()
    assert "in gpu: Forbidden An Event says that a sweep could not write the Node." in cli("plan").text
    assert (cli("apply", "--yes").code, cli("plan").code) == (0, 0)


def test_a_gated_node_with_no_instance_is_listed_with_the_way_out(cluster, cli, serving):
    cluster.register("stray", taints=[GATE_TAINT])
    run = cli("plan")
    assert (run.code, f"kubectl taint node stray {GATE}-" in run.text) == (1, True)
    assert cli("plan", "--instance", "stray", "--format", "json").json["stranded"][0]["node"] == "stray"
    cluster.kubectl("taint", "node", "stray", f"{GATE}-")
    assert cli("plan").code == 0


def test_plan_warns_when_node_template_copies_do_not_follow_the_tags(cli, gpu):
    theirs = {f"{CA}label/team": "ml"}
    gpu.tag({f"{CA}label/{ROLE}": "", f"{CA}taint/dedicated": "gpu:NoSchedule", **theirs})
    assert "Warning" not in cli("plan").out
    gpu.tag(roles="batch", taints="dedicated=batch:NoSchedule")
    run = cli("plan")
    assert run.code == 0
    assert (
        f"delete {CA}label/{ROLE}; set {CA}label/node-role.kubernetes.io/batch to ''; "
        f"set {CA}taint/dedicated to 'batch:NoSchedule'."
    ) in run.text
