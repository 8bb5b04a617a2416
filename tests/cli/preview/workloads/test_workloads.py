"""The workloads that the commands name."""

import pytest

from node_labeler_cli.options import Where
from node_labeler_cli.preview.build import build_preview
from node_labeler_cli.preview.edits import TagEdit, propose_for_groups
from node_labeler_cli.preview.selection import Selection
from node_labeler_cli.preview.workloads.find import find_workloads
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.cluster import PODS
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.session import details
from node_labeler_cli.session.session import Session

ROLE = "node-role.kubernetes.io/gpu"
APPS = "/apis/apps/v1/namespaces/default"
TOLERANT = {"tolerations": [{"key": "dedicated", "operator": "Exists"}]}
ON_GPU = {"nodeSelector": {ROLE: ""}, **TOLERANT}
WHERE = Where("sandbox", None, None, None)
RENAME = ("plan", "--group", "gpu", "--tag", "node-labeler:roles=batch")


@pytest.fixture
def spare(sandbox, serving, sweep):
    """A Node with the same role, in another group."""
    group = sandbox.group("spare", roles="gpu")
    group.launch().register()
    sweep()
    return group


@pytest.fixture
def create(cluster):
    """Create a workload of the apps group."""

    def create(resource, name, pod, **spec):
        pod = {"containers": [{"name": "a", "image": "a"}], **pod}
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec |= {"selector": {"matchLabels": {"app": name}}, "template": template}
        cluster.request("POST", f"{APPS}/{resource}", {"metadata": {"name": name}, "spec": spec})

    yield create
    for resource in ("deployments", "replicasets", "daemonsets", "controllerrevisions"):
        cluster.request("DELETE", f"{APPS}/{resource}")


def run_controllers(sandbox, *names, pods):
    """Let real controllers make the pods, and bind those of DaemonSets as the scheduler would."""
    cluster = sandbox.cluster
    with sandbox.plane.controllers(*names):
        wait_for(lambda: len(cluster.placements()) == pods, "the controllers")
    for pod in cluster.request("GET", PODS)["items"]:
        if "nodeName" not in pod["spec"]:
            (required,) = pod["spec"]["affinity"]["nodeAffinity"].values()
            (node,) = required["nodeSelectorTerms"][0]["matchFields"][0]["values"]
            name = pod["metadata"]["name"]
            cluster.request(
                "POST", f"{PODS}/{name}/binding", {"metadata": {"name": name}, "target": {"name": node}}
            )


def named(run):
    return {each["name"]: (each["pods"], each["nodes_left"]) for each in run.json["workloads"]}


def test_a_stranded_deployment_is_named_by_every_command(sandbox, cli, gpu, serving, create):
    create("deployments", "checkout", {"nodeName": serving[0].node_name, **ON_GPU}, replicas=2)
    run_controllers(sandbox, "deployment", "replicaset", pods=2)
    sentence = (
        "Deployment default/checkout: 2 pods would keep running until the kubelet restarts. "
        "No Node would still fit it."
    )
    assert sentence in cli(*RENAME).text
    enrolled = cli("enroll", "gpu", "--role", "batch", "--no-hook", "--apply")
    assert sentence in " ".join(enrolled.err.split())
    assert sentence in cli("plan").text
    assert cli("apply", "--yes", "--format", "json").json["workloads"] == [
        {"kind": "Deployment", "namespace": "default", "name": "checkout", "pods": 2, "nodes_left": 0}
    ]


def test_a_daemon_set_is_judged_by_its_template(sandbox, cluster, cli, gpu, serving, spare, create):
    terms = [{"matchExpressions": [{"key": ROLE, "operator": "Exists"}]}]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    for node in cluster.nodes():
        cluster.taint(node.name, remove="node.kubernetes.io/not-ready:NoSchedule")
    create("daemonsets", "driver", {"affinity": {"nodeAffinity": required}, **TOLERANT})
    create("daemonsets", "kept-out", {"nodeSelector": {ROLE: ""}})
    run_controllers(sandbox, "daemonset", pods=4)

    assert (
        "DaemonSet default/driver: 2 pods would be deleted at once. 1 Node would still" in cli(*RENAME).text
    )
    assert [each["name"] for each in cli(*RENAME, "--format", "json").json["daemon_sets"]] == [
        "default/driver"
    ]

    gpu.tag(taints="dedicated=gpu:NoSchedule drain:NoExecute")
    run = cli("plan")
    assert ("driver: 2 pods would keep running" in run.text, "lose its pods" in run.text) == (True, False)
    assert "DaemonSet default/driver would lose its pods on 2 Nodes." in cli("plan", "--evict").text

    # These pods outlive the taint, so they are there to be lost with the label.
    assert cli("apply", "--yes").code == 1
    assert "DaemonSet default/driver would lose its pods on 2 Nodes." in cli(*RENAME).text


def test_only_a_no_execute_taint_evicts_at_once(cluster, cli, gpu, serving):
    cluster.create_pod("plain", nodeName=serving[0].node_name, **TOLERANT)
    cluster.create_pod("tolerant", nodeName=serving[0].node_name, tolerations=[{"operator": "Exists"}])
    gpu.tag(taints="drain:NoExecute")
    assert "Pod default/plain: 1 pod would keep running" in cli("plan").text
    run = cli("plan", "--evict")
    assert ("plain: 1 pod would be evicted at once." in run.text, "tolerant" in run.text) == (True, False)


def test_mirror_finished_deleted_and_already_unfit_pods_are_left_out(cluster, cli, serving):
    node = serving[0].node_name
    for name in ("running", "finished", "deleted"):
        cluster.create_pod(name, nodeName=node, **ON_GPU)
    cluster.create_pod("unfit", nodeName=node, nodeSelector={"absent": ""})
    cluster.request("PATCH", f"{PODS}/finished/status", {"status": {"phase": "Succeeded"}})
    cluster.request("DELETE", f"{PODS}/deleted")
    metadata = {"name": "static", "annotations": {"kubernetes.io/config.mirror": "a"}}
    spec = {"nodeName": node, "containers": [{"name": "a", "image": "a"}], **ON_GPU}
    cluster.request("POST", PODS, {"metadata": metadata, "spec": spec})
    assert named(cli(*RENAME, "--format", "json")) == {"running": (1, 0)}


def test_a_node_that_the_plan_does_not_show_is_counted_as_it_will_be(cluster, cli, serving, spare):
    cluster.create_pod("trainer", nodeName=serving[0].node_name, **ON_GPU)
    assert named(cli(*RENAME, "--format", "json")) == {"trainer": (1, 1)}
    spare.tag(roles="batch")
    assert named(cli(*RENAME, "--format", "json")) == {"trainer": (1, 0)}


def test_the_causes_are_the_keys_that_the_pod_minds(cluster, serving):
    cluster.create_pod("trainer", nodeName=serving[0].node_name, **ON_GPU)
    edit = TagEdit({"node-labeler:roles": "batch", "node-labeler:taints": "new=1:NoSchedule"}, ())
    session = Session(WHERE)
    reading = session.read(Selection(groups=["gpu"]))
    preview = build_preview(reading, propose_for_groups({"gpu": edit}, reading), session.details)
    (trainer,) = preview.losses.workloads
    assert list(map(str, trainer.causes)) == ["new=1:NoSchedule", f"{ROLE}="]


def test_nodes_that_disappear_name_only_the_workloads_that_fit_no_other(cluster, serving, spare):
    names = [each.node_name for each in serving]
    cluster.label(names[0], {"disk": "fast"})
    cluster.create_pod("moves", nodeName=names[0], **ON_GPU)
    cluster.create_pod("stuck", nodeName=names[0], nodeSelector={"disk": "fast"}, **TOLERANT)
    session = Session(WHERE)
    (stuck,) = find_workloads(session.details, session.inventory.snapshot.nodes, [], gone=names)
    assert (stuck.name, stuck.nodes_left, stuck.at_once, stuck.causes) == ("stuck", 0, 1, ())


def test_no_pod_is_read_unless_a_change_could_unsettle_one(sandbox, cli, gpu, serving):
    proxy = sandbox.proxy()
    assert cli("plan", "--format", "json").json["workloads"] == []
    cli("plan", "--group", "gpu", "--untag", "node-labeler:taints", "--tag", "node-labeler:annotations=a=b")
    assert (proxy.count("list pods"), proxy.count("list deployments")) == (0, 0)
    cli(*RENAME)
    assert (proxy.count("list pods"), proxy.count("list deployments")) == (2, 1)


def test_many_nodes_share_one_list_of_pods_which_shows_progress(sandbox, cluster, cli, serving, monkeypatch):
    for name, value in {"FEW_NODES": 1, "PAGE": 10, "PROGRESS_EVERY": 20}.items():
        monkeypatch.setattr(details, name, value)
    for number in range(22):
        cluster.create_pod(f"pod-{number}", nodeName=serving[0].node_name, **ON_GPU)
    cluster.create_pod("elsewhere", nodeName="another", **ON_GPU)
    cluster.create_pod("pending", **ON_GPU)
    proxy = sandbox.proxy()
    run = cli(*RENAME)
    assert (proxy.count("list pods"), "Read 20 pods so far" in run.err) == (3, True)
    assert "... and 2 more workloads (plan --all lists them)" in run.text
    assert cli(*RENAME, "--all").text.count("No Node would still fit it.") == 22


def test_pods_that_may_not_be_listed_are_not_taken_for_none(sandbox, cli, gpu, serving):
    sandbox.proxy().intercept("list pods", faults.kube_status(403, "no"))
    gpu.tag(taints="dedicated=gpu:NoSchedule new:NoSchedule")
    assert "Workloads were not checked. You may not list pods in all namespaces." in cli("plan").text
    run = cli("apply", "--yes", "--format", "json")
    assert (run.code, run.json["workloads"], run.json["daemon_sets"]) == (0, None, [])


def test_a_daemon_set_that_may_not_be_listed_is_judged_by_its_pods(
    sandbox, cluster, cli, serving, spare, create
):
    create("daemonsets", "driver", {**ON_GPU, "tolerations": [{"operator": "Exists"}]})
    run_controllers(sandbox, "daemonset", pods=3)
    sandbox.proxy().intercept("list daemonsets", faults.kube_status(403, "no"))
    run = cli(*RENAME, "--format", "json")
    assert (named(run), run.json["daemon_sets"]) == ({"driver": (2, 1)}, None)


def test_a_workload_that_arrives_while_apply_asks_stops_only_its_node(
    cluster, cli, gpu, serving, monkeypatch
):
    def agrees():
        cluster.create_pod("late", nodeName=serving[0].node_name, **ON_GPU)
        cluster.create_pod("unharmed", nodeName=serving[1].node_name, **TOLERANT)
        return True

    gpu.tag(roles="batch")
    monkeypatch.setattr("node_labeler_cli.commands.apply._agrees", agrees)
    run = cli("apply", "--format", "json")
    assert (run.code, named(run), [each.node.roles for each in serving]) == (1, {}, [{"gpu"}, {"batch"}])


def test_apply_strands_no_workload_that_it_showed_with_a_node_left(cluster, cli, gpu, serving, monkeypatch):
    cluster.register("last")
    cluster.label("last", {ROLE: ""})
    cluster.create_pod("trainer", nodeName=serving[0].node_name, **ON_GPU)
    gpu.tag(roles="batch")
    monkeypatch.setattr("node_labeler_cli.commands.apply._agrees", lambda: cluster.delete("last") or True)
    assert (cli("apply").code, [each.node.roles for each in serving]) == (1, [{"gpu"}, {"batch"}])


def test_a_preview_says_so_if_no_workload_is_affected(cli, serving):
    assert "No other workload would stop fitting its Nodes." in cli(*RENAME).text
