"""Edits to the tags of a serving fleet, through the handlers."""

import json
import re
from contextlib import contextmanager

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.cluster import PODS
from node_labeler_cli.sandbox.errors import wait_for
from spellings import CA, PAUSE, ROLE

TAINT = "dedicated=gpu:NoSchedule"
APPS = "/apis/apps/v1/namespaces/default"


def in_service(group, sweep, count=1, **registration):
    instances = group.launch_many(count)
    for instance in instances:
        instance.register(**registration)
    sweep()
    assert {instance.state for instance in instances} == {"InService"}
    return instances


def gauge(capsys, name):
    return json.loads(capsys.readouterr().out.splitlines()[-1]).get(name)


@contextmanager
def daemon_set(sandbox, selector):
    pod = {
        "nodeSelector": selector,
        "tolerations": [{"operator": "Exists"}],
        "containers": [{"name": "driver", "image": "driver"}],
    }
    labels = {"app": "driver"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    sandbox.cluster.request("POST", f"{APPS}/daemonsets", {"metadata": {"name": "driver"}, "spec": spec})
    try:
        with sandbox.plane.controllers("daemonset"):
            yield
    finally:
        for kind in ("daemonsets", "controllerrevisions"):
            sandbox.cluster.request("DELETE", f"{APPS}/{kind}")


def bind_daemon_pods(cluster):
    """Do the scheduler's part. When a Node changes, the controller looks only at the pods bound to it."""
    for pod in cluster.request("GET", PODS)["items"]:
        required = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        (node,) = required["nodeSelectorTerms"][0]["matchFields"][0]["values"]
        name = pod["metadata"]["name"]
        binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": node}}
        cluster.request("POST", f"{PODS}/{name}/binding", binding)


def test_deleting_a_groups_tags_deletes_no_daemon_pod_until_it_is_approved(
    sandbox, cluster, gpu, sweep, capsys
):
    def pods():
        listed = cluster.request("GET", PODS)["items"]
        return {pod["metadata"]["uid"] for pod in listed if "deletionTimestamp" not in pod["metadata"]}

    with daemon_set(sandbox, {ROLE + "gpu": ""}):
        instances = in_service(gpu, sweep, 20)
        wait_for(lambda: len(pods()) == 20, "a pod for each Node")
        bind_daemon_pods(cluster)
        running, nodes = pods(), cluster.nodes()
        gpu.untag("node-labeler:roles", "node-labeler:taints")

        response = sweep()

        # The controller sees Nodes in order, so once a later Node has a pod, it has seen the sweep's work.
        cluster.label(cluster.register("witness").name, {ROLE + "gpu": ""})
        wait_for(lambda: pods() - running, "the witness's pod")
        assert running < pods()
        assert response.reasons == {each.id: "NeedsApproval" for each in instances}
        assert (cluster.nodes()[:20], gauge(capsys, "BlockedNodes")) == (nodes, [20])

        (event,) = cluster.warnings(instances[0].node_name)
        key, value = re.search(r"tag the group or the cluster with `(.+?)=(.+?)`", event["message"]).groups()
        gpu.tag({key: value})
        sweep()
        assert (instances[0].node.roles, gauge(capsys, "BlockedNodes")) == (set(), [0])
        wait_for(lambda: not pods() & running, "the pods to go")


def test_a_misspelled_tag_key_changes_nothing(gpu, serving, sweep):
    before = serving.node
    gpu.untag("node-labeler:taints")
    gpu.tag({"node-labeller:taints": TAINT})
    response = sweep()
    assert (response.reason, serving.node) == ("InvalidTags", before)
    assert "did you mean node-labeler:taints?" in response.message


def test_a_mistyped_node_template_taint_stays(sandbox, sweep, dated):
    group = sandbox.group("gpu", {CA + "taint/dedicated": "gpu:NoSchedule"}, autoscaler_tags="all")
    (instance,) = in_service(group, sweep)
    group.tag({CA + "taint/dedicated": "gpu:NoSchedul"}, approve=dated("dedicated"))
    assert "skipped" in sweep().message
    assert instance.node.taints == {TAINT}


def test_what_the_kubelet_registered_stays_when_the_tags_that_name_it_go(gpu, sweep, dated):
    gpu.tag(labels="team=ml tier=1")
    (instance,) = in_service(gpu, sweep, labels={"team": "ml"}, taints=[TAINT])
    gpu.untag(*gpu.tags)
    gpu.tag(approve=dated("gpu team tier dedicated"))
    sweep()
    node = instance.node
    assert (node.labels, node.taints, node.markers, node.annotations) == ({"team": "ml"}, {TAINT}, {}, {})


def test_a_node_template_tag_moves_no_node_to_another_zone(sandbox, sweep):
    zone = "topology.ebs.csi.aws.com/zone"
    group = sandbox.group("wide", {f"{CA}label/{zone}": "us-east-1b"}, autoscaler_tags="all")
    (instance,) = in_service(group, sweep, labels={zone: "us-east-1a"})
    assert instance.node.labels == {zone: "us-east-1a"}


def test_a_node_template_taint_that_its_agent_lifted_stays_lifted(sandbox, cluster, sweep):
    taint = "cni.istio.io/not-ready:NoSchedule"
    group = sandbox.group("mesh", {CA + "taint/cni.istio.io/not-ready": ":NoSchedule"}, autoscaler_tags="all")
    (instance,) = in_service(group, sweep, taints=[taint])
    lifted = cluster.taint(instance.node_name, remove=taint)
    assert (sweep().results, instance.node) == ([], lifted)


def test_a_role_keeps_the_value_that_someone_else_gave_it(sandbox, cluster, launch):
    instance = sandbox.group("workers", roles="worker").launch()
    cluster.label(instance.register().name, {ROLE + "worker": "true"})
    launch(instance.event)
    assert (instance.node.labels, instance.state) == ({ROLE + "worker": "true"}, "InService")


def test_only_roles_and_taints_cost_a_marker_label(gpu, sweep):
    gpu.tag(labels=" ".join(f"key{n}=1" for n in range(7)))
    (instance,) = in_service(gpu, sweep)
    node = instance.node
    assert (len(node.labels), len(node.markers), list(node.annotations)) == (8, 2, ["node-labeler/owned"])


def test_tags_are_read_as_ansible_prints_them(sandbox, launch):
    instance = sandbox.group("gpu", roles=str(["gpu", "batch"]), labels=str({"team": "ml"})).launch()
    instance.register()
    assert launch(instance.event).reason == "Labeled"
    assert instance.node.labels == {ROLE + "gpu": "", ROLE + "batch": "", "team": "ml"}


def test_a_wrong_tag_on_a_serving_group_moves_a_metric_and_posts_one_warning(
    cluster, gpu, serving, sweep, capsys
):
    gpu.tag(taints="dedicated")
    for _ in range(2):
        response = sweep()
        assert gauge(capsys, "BlockedNodes") == [1]
    posted = [(event["reason"], event["message"]) for event in cluster.warnings(serving.node_name)]
    assert posted == [("InvalidTags", response.message)]
    assert re.search(r"Warning +InvalidTags", cluster.kubectl("describe", "node", serving.node_name))


@pytest.mark.parametrize("fault", [faults.kube_status(403), faults.cut], ids=["refused", "cut"])
def test_a_warning_that_cannot_be_posted_fails_nothing(sandbox, gpu, serving, sweep, capsys, fault):
    gpu.tag(taints="dedicated")
    proxy = sandbox.proxy()
    proxy.intercept("create events", fault)
    assert (sweep().reason, gauge(capsys, "SweepsCompleted")) == ("InvalidTags", [1])
    assert proxy.count("create events") == 1


def test_a_loss_on_several_nodes_is_logged_as_a_warning_with_its_count(sandbox, gpu, sweep, dated):
    in_service(gpu, sweep, 3)
    gpu.untag("node-labeler:taints")
    gpu.tag(approve=dated(TAINT))
    function = sandbox.process("sweep")
    function()
    warnings = [(line["count"], line["message"]) for line in function.logs if line["level"] == "WARNING"]
    assert warnings == [(3, "3 serving Nodes lost the taint dedicated.")]


def test_old_launch_events_get_no_loss_past_the_brake(cluster, gpu, launch, sweep):
    instances = in_service(gpu, sweep, 3)
    before = cluster.nodes()
    gpu.tag(roles="other")
    assert set(sweep().reasons.values()) == {"NeedsApproval"}
    assert {launch(each.event).reason for each in instances} == {"NeedsApproval"}
    assert cluster.nodes() == before


def test_a_role_from_a_node_template_tag_goes_once_it_is_no_longer_allowed_and_that_is_approved(
    sandbox, sweep, dated
):
    group = sandbox.group("etcd", {f"{CA}label/{ROLE}etcd": ""}, autoscaler_tags="all")
    (instance,) = in_service(group, lambda: sweep(AllowProtected="etcd"))
    assert instance.node.roles == {"etcd"}
    assert (sweep().reason, instance.node.roles) == ("NeedsApproval", {"etcd"})
    group.tag(approve=dated("etcd"))
    sweep()
    assert instance.node.roles == set()


def test_a_stray_key_beside_the_right_tags_holds_no_launch(gpu, launch):
    gpu.tag({"node-labeler/labels": "team=ml"})
    instance = gpu.launch()
    instance.register(gated=True)
    response = launch(instance.event)
    assert (response.reason, instance.state, instance.node.taints) == ("Labeled", "InService", {TAINT})
    assert "did you mean node-labeler:labels?" in response.message


@pytest.mark.parametrize("conflicts", [0, 3], ids=["merge patch", "fallback JSON patch"])
def test_a_pause_that_comes_between_the_read_and_the_write_wins(
    sandbox, cluster, gpu, serving, sweep, quick_retries, conflicts, dated
):
    name, bodies = serving.node_name, []

    def get_in_first(call, forward):
        bodies.append(json.loads(call.request.body))
        if len(bodies) > conflicts:
            cluster.label(name, {PAUSE: "paused"})
        else:
            cluster.label(name, {"beat": str(len(bodies))}, as_node=True)
        return forward()

    gpu.tag(roles="other", approve=dated("gpu"))
    sandbox.proxy().intercept("patch nodes", get_in_first)
    assert (sweep().reason, serving.node.roles) == ("Paused", {"gpu"})
    assert [type(body) for body in bodies[conflicts:]] == [list if conflicts else dict]


def test_a_max_removals_that_cannot_be_read_stops_both_functions_from_writing(gpu, serving, launch, sweep):
    before, new = serving.node, gpu.launch()
    born = new.register()
    gpu.tag(roles="gpu other")
    results = [launch(new.event, MaxRemovals="10%").only, *sweep(MaxRemovals="10%").results]
    assert {each["reason"] for each in results} == {"Misconfigured"}
    assert all("MaxRemovals to 0 or unlimited" in each["message"] for each in results)
    assert (serving.node, new.node, new.state) == (before, born, "Pending:Wait")
