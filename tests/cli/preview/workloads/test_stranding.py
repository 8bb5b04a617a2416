"""A workload that fits a Node or a next Node must still fit one, whether or not it has a pod."""

import json

import pytest

from handwritten_plans import REPLACE, change, group, plan
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.server import HttpReply

ROLE = "node-role.kubernetes.io/"
ON_BATCH = {"nodeSelector": {f"{ROLE}batch": ""}}
STRANDED = "1 workload would be left with no Node"


@pytest.fixture
def edit(cli, estate):
    def run(name, *flags, output="json"):
        return cli("plan", "--group", name, *flags, "--fail-on", "unapproved", "--format", output)

    return run


def serve_node_pool(sandbox, name):
    """Karpenter's definitions are not in the sandbox."""
    body = json.dumps({"items": [{"metadata": {"name": name}}], "metadata": {}}).encode()
    sandbox.proxy().intercept("list nodepools", lambda *_: HttpReply(200, body))


def with_role(name, role):
    return group(name, {"node-labeler:roles": role, "kubernetes.io/cluster/sandbox": "owned"})


def deletion(name):
    return change(f"aws_autoscaling_group.{name}", with_role(name, name), None)


def named(run):
    return {(each["kind"], each["name"], each["pods"]) for each in run.json["workloads"]}


def summary(run):
    return run.json["verdict"]["summary"]


def test_deleting_the_only_group_that_a_workload_fits_needs_the_offered_approval(
    sandbox, cluster, estate, review
):
    cluster.place_deployment("reports", [estate.batches[0].node_name], **ON_BATCH)
    run = review("delete_group")
    assert (run.code, summary(run)) == (1, f"Not safe to merge: {STRANDED}.")
    assert f"delete the workload first, or approve {ROLE}batch=." in review("delete_group", "text").text

    (offer,) = run.json["approvals"]
    assert offer["name"] == "sandbox"
    sandbox.tag_cluster({offer["key"]: offer["value"]})
    run = review("delete_group")
    assert (run.code, named(run)) == (0, {("Deployment", "reports", 1)})


def test_an_approval_of_another_key_does_not_allow_it(sandbox, review, at_rest):
    at_rest("CronJob", "nightly", **ON_BATCH)
    sandbox.tag_cluster({"node-labeler:approve": "until:2999-01-01 web"})
    assert review("delete_group").code == 1


def test_a_daemon_set_and_a_bare_pod_whose_group_goes_are_only_named(cluster, estate, review, at_rest):
    at_rest("DaemonSet", "driver", **ON_BATCH)
    cluster.create_pod("debug", nodeName=estate.batches[0].node_name, **ON_BATCH)
    run = review("delete_group")
    assert (run.code, named(run)) == (0, {("DaemonSet", "driver", 0), ("Pod", "debug", 1)})


def test_a_role_that_only_workloads_at_rest_select_names_them(edit, at_rest):
    for kind in ("CronJob", "Deployment", "StatefulSet"):
        at_rest(kind, "idle", **ON_BATCH)
    at_rest("Deployment", "anywhere")
    at_rest("Deployment", "never-fitted", nodeSelector={f"{ROLE}web": ""})
    run = edit("batch", "--untag", "node-labeler:roles")
    assert named(run) == {("CronJob", "idle", 0), ("Deployment", "idle", 0), ("StatefulSet", "idle", 0)}
    assert "3 workloads would be left with no Node" in summary(run)
    assert len(run.json["approvals"]) == 1

    approval = "node-labeler:approve=until:2999-01-01 batch"
    run = edit("batch", "--untag", "node-labeler:roles", "--tag", approval, output="markdown")
    assert (run.code, "CronJob default/idle: its next pod could not start." in run.text) == (0, True)


def test_a_new_taint_that_keeps_out_a_workload_at_rest_needs_the_offered_approval(edit, at_rest):
    at_rest("CronJob", "nightly", **ON_BATCH)
    at_rest("CronJob", "tolerant", tolerations=[{"key": "jobs", "operator": "Exists"}], **ON_BATCH)
    taint = ("--tag", "node-labeler:taints=jobs:NoSchedule")
    run = edit("batch", *taint)
    assert (run.code, named(run)) == (1, {("CronJob", "nightly", 0)})
    (offer,) = run.json["approvals"]
    assert edit("batch", *taint, "--tag", f"{offer['key']}={offer['value']}").code == 0


def test_what_is_pending_anyway_is_not_held_against_an_edit(estate, edit, at_rest):
    at_rest("CronJob", "nightly", **ON_BATCH)
    estate.batch.tag(roles="jobs")
    run = edit("batch", "--tag", "node-labeler:labels:tier=tier=low")
    assert (run.code, named(run)) == (0, set())


def test_a_pod_whose_label_goes_runs_until_the_kubelet_restarts(estate, edit):
    estate.run_checkout()
    run = edit("web", "--untag", "node-labeler:roles", output="text")
    assert "default/checkout: 2 pods would keep running until the kubelet restarts." in run.text


def test_workloads_are_read_page_by_page(sandbox, edit, at_rest, monkeypatch):
    monkeypatch.setattr("node_labeler_cli.session.details.PAGE", 2)
    for number in range(5):
        at_rest("Deployment", f"idle-{number}", **ON_BATCH)
    proxy = sandbox.proxy()
    run = edit("batch", "--untag", "node-labeler:roles")
    assert (len(named(run)), proxy.count("list deployments")) == (5, 3)


def test_an_old_reader_gets_a_review_that_says_what_it_could_not_read(sandbox, cluster, estate, review):
    proxy = sandbox.proxy()
    for resource in ("deployments", "statefulsets", "cronjobs", "nodepools"):
        proxy.intercept(f"list {resource}", faults.kube_status(403, "no"))
    run = review("delete_group", "markdown")
    assert run.code == 0
    assert "You may not list deployments, statefulsets, cronjobs in all namespaces." in run.text
    assert "You may not list nodepools." in run.text

    cluster.place_deployment("reports", [estate.batches[0].node_name], **ON_BATCH)
    assert STRANDED in summary(review("delete_group"))


def test_a_list_that_fails_for_another_reason_is_not_safe(sandbox, review):
    sandbox.proxy().intercept("list cronjobs", faults.kube_status(410, "expired"))
    run = review("delete_group")
    assert (run.code, run.json["workloads"]) == (1, None)


def test_an_empty_node_pool_can_be_named(sandbox, cli, estate):
    assert cli("plan", "--group", "burst").code == 2
    serve_node_pool(sandbox, "burst")
    assert cli("plan", "--group", "burst").code == 0


def test_a_pool_that_takes_over_the_role_keeps_it_safe(cluster, estate, review, at_rest):
    cluster.place_deployment("reports", [estate.batches[0].node_name], **ON_BATCH)
    at_rest("CronJob", "nightly", **ON_BATCH)
    same = with_role("batch", "batch")
    run = review(plan(change("aws_autoscaling_group.batch", same, same, REPLACE)), "text")
    assert (run.code, "It would have to wait for a pool's next Node." in run.text) == (0, True)
    successor = change("aws_autoscaling_group.jobs", None, with_role("jobs", "batch"))
    assert review(plan(deletion("batch"), successor)).code == 0


def test_deleting_an_empty_group_strands_the_workload_that_would_scale_it_up(sandbox, review, at_rest):
    at_rest("CronJob", "nightly", nodeSelector={f"{ROLE}spare": ""})
    run = review(plan(deletion("spare")))
    assert (run.code, summary(run)) == (1, f"Not safe to merge: {STRANDED}.")
    (offer,) = run.json["approvals"]
    sandbox.tag_cluster({offer["key"]: offer["value"]})
    assert review(plan(deletion("spare"))).code == 0


def test_a_next_node_may_have_a_label_that_no_tag_gives(cluster, estate, review):
    node = estate.batches[0].node_name
    cluster.label(node, {"disk": "fast"})
    cluster.place_deployment("reports", [node], nodeSelector={"disk": "fast"})
    run = review("delete_group")
    assert (run.code, named(run)) == (0, {("Deployment", "reports", 1)})


def test_a_node_pools_next_node_offers_none_of_our_labels(sandbox, review, at_rest):
    serve_node_pool(sandbox, "burst")
    sandbox.tag_cluster({"node-labeler:roles:burst": "if:pool=burst batch"})
    at_rest("CronJob", "nightly", **ON_BATCH)
    assert summary(review("delete_group")) == f"Not safe to merge: {STRANDED}."

    sandbox.tag_cluster({"node-labeler:roles:spare": "if:pool=spare batch"})
    assert review("delete_group").code == 0
