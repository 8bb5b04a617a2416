"""`plan --terraform-plan`, on plans that real Terraform wrote. record_plans.py says what each one does."""

import json
import re
from unittest.mock import Mock

import pytest

from node_labeler_cli.preview import decisions
from node_labeler_cli.sandbox import faults

ROLE = "node-role.kubernetes.io/"
WEB_ROLES = 'module.groups.aws_autoscaling_group_tag.this["web node-labeler:roles"]'


def changes(run, field="changes"):
    return {(row["group"], x["before"], x["after"]) for row in run.json["results"] for x in row[field]}


def test_a_new_role_is_safe_names_its_address_and_is_not_written(cluster, estate, review):
    cluster.clear_audit()
    run = review("add_role")
    assert (run.code, changes(run)) == (0, {("web", None, f"{ROLE}edge=")})
    assert run.json["results"][-1]["changes"][0]["addresses"] == [WEB_ROLES]
    assert (review("add_role", fail_on="change").code, estate.web.tags["node-labeler:roles"]) == (1, "web")
    assert {each.split()[0] for each in cluster.operator_audit()} - {"get"} == {"list"}


def test_a_plan_gives_what_the_same_edit_by_flag_gives(cli, review):
    by_flag = cli("plan", "--group", "web", "--tag", "node-labeler:roles=frontend", "--format", "json")
    by_plan = review("rename_role")
    assert changes(by_plan, "waiting") == changes(by_flag, "waiting") != set()
    assert [by_plan.json[x] for x in ("verdict", "approvals")] == [
        by_flag.json[x] for x in ("verdict", "approvals")
    ]


@pytest.mark.parametrize("brake", [0, "unlimited"])
def test_a_loss_needs_approval_whatever_the_brake_is(sandbox, estate, review, brake):
    sandbox.deploy(MaxRemovals=brake)
    estate.run_checkout()
    run = review("rename_role", "text")
    assert (run.code, run.out.splitlines()[0]) == (
        1,
        (
            "Not safe to merge: 2 Nodes would lose a label or taint without approval; "
            "1 workload would be left with no Node."
        ),
    )
    assert all(x in run.text for x in (WEB_ROLES, "default/checkout"))
    assert re.search(rf"node-labeler:approve=until:\d+-\d+-\d+ {ROLE}web=$", run.text)
    assert (review("rename_approved").code, review("rename_role", fail_on="invalid").code) == (0, 0)


def test_the_offered_approve_tags_let_the_plan_pass(sandbox, estate, review):
    estate.batch.tag(approve="until:2999-01-01 old")  # This would hide the cluster's tag with the same key.
    run = review("delete_cluster_tag")
    (offer,) = run.json["approvals"]
    assert (run.code, offer["name"], offer["key"]) == (1, "sandbox", "node-labeler:approve:2")
    sandbox.tag_cluster({offer["key"]: offer["value"]})
    assert review("delete_cluster_tag").code == 0


def test_a_typo_fails_and_its_fix_passes(estate, review):
    run = review("typo", fail_on="invalid")
    assert (run.code, run.json["verdict"]["summary"]) == (1, "Not safe to merge: 1 tag would be wrong.")
    estate.batch.tag(taints="batch:NoShedule")
    fix = json.loads(estate.recorded("typo"))
    change = fix["resource_changes"][0]["change"]
    change["before"], change["after"] = change["after"], change["before"]
    assert review(fix).code == 0


def test_default_tags_reach_nodes_through_a_reference_and_unmanaged_tags_stay(sandbox, estate, review):
    sandbox.tag_cluster({"node-labeler:labels:site": "site=lab"})
    estate.sweep()
    run = review("change_default_tags")
    pools = ["web", "batch", estate.system.group.name]  # The lone instance has a Team of its own.
    assert changes(run, "waiting") == {(pool, "team=shop", "team=retail") for pool in pools}
    assert {each["key"] for each in run.json["edits"]} == {"Team"}


def test_node_groups_and_instances_are_sources_and_the_secret_is_only_off_eks(sandbox, cli, estate, review):
    run = review("other_sources")
    assert changes(run) == {(estate.system.group.name, None, f"{ROLE}addons=")}
    assert changes(run, "waiting") == {(None, None, f"{ROLE}bastion=")}
    assert "(1 Node, waits for apply --trust-instance-tags)" in review("other_sources", "markdown").out
    sandbox.deploy(**sandbox.off_eks())
    edits = review("other_sources").json["edits"]
    assert {(x["source"], x["key"]) for x in edits} == {
        ("cluster", "node-labeler:labels:site"),
        ("instance", "node-labeler:roles"),
    }


def test_an_edit_to_tags_that_are_not_read_is_a_warning(sandbox, review):
    sandbox.deploy(ReadClusterTags="false")
    run = review("delete_cluster_tag", "text")
    assert (run.code, "node-labeler:roles:all, but its tags are not read" in run.text) == (0, True)


def test_an_import_that_deletes_a_tag_is_a_loss(review):
    run = review("import_instance")
    assert (run.code, changes(run, "waiting")) == (1, {(None, f"{ROLE}lone=", None)})


@pytest.mark.parametrize("plan", ["moved", "forget", "elsewhere"])
def test_a_plan_that_touches_nothing_of_this_cluster_says_so_and_passes(estate, review, plan):
    estate.web.tag(roles="web pending")
    run = review(plan, "markdown", fail_on="change")
    assert (run.code, run.out.splitlines()[0]) == (
        0,
        "**Safe to merge: the plan changes no tag that matters to this cluster's Nodes.**",
    )


def test_a_plan_that_errored_is_refused(review):
    run = review("errored")
    assert (run.code, run.out, "Terraform failed" in run.err) == (2, "", True)


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ("race", {"aws_autoscaling_group_tag.new": "Add a moved block"}),
        ("settings", {"aws_lambda_function.sweep": "settings (MaxRemovals)"}),
        ("unknown_tags_all", {"aws_eks_cluster.this": "not all known"}),
        (
            "unknown_values",
            {
                "aws_autoscaling_group.batch": "'node-labeler:roles'",
                "aws_autoscaling_group_tag.old": "labels:tier",
            },
        ),
    ],
)
def test_what_is_unknown_fails_and_is_never_taken_for_absent(estate, review, plan, expected):
    estate.web.tag({"node-labeler:labels:tier": "tier=front"})
    estate.sweep()
    run = review(plan)
    assert [each["address"] for each in run.json["unknown"]] == list(expected)
    assert all(expected[each["address"]] in each["why"] for each in run.json["unknown"])
    assert (run.code, run.json["losses"]) == (1, [])
    assert [review(plan, fail_on=each).code for each in ("invalid", "change")] == [0, 1]


def test_unknown_tags_on_something_new_are_only_a_warning(review):
    run = review("unknown_tags_all_elsewhere")
    assert (run.code, run.json["unknown"]) == (0, [])
    assert any("aws_instance.new are not all known" in each for each in run.json["warnings"])


def test_a_group_whose_name_is_not_known_is_new_and_is_validated(review):
    run = review("new_group")
    assert (run.code, run.json["unknown"]) == (0, [])
    assert f"label {ROLE}new=" in run.json["new_nodes"][0]["gets"]
    run = review("new_typos", fail_on="invalid")
    template, group = sorted(run.json["errors"], reverse=True)
    assert (run.code, "aws_launch_template.new" in template, "NoShedule" in group) == (1, True, True)


@pytest.mark.parametrize(("plan", "verb"), [("delete_group", "deletes"), ("replace_group", "replaces")])
def test_a_group_that_goes_is_named_with_the_workloads_that_only_it_fits(cluster, estate, review, plan, verb):
    nodes = [estate.batches[0].node_name]
    cluster.place_deployment("reports", nodes, nodeSelector={f"{ROLE}batch": ""})
    cluster.place_deployment("anywhere", nodes)
    run = review(plan, "text")
    assert "No Node would still fit it." in run.text
    assert f"aws_autoscaling_group.batch {verb} the group batch, so its 1 Node would go." in run.text
    assert ("default/reports" in run.text, "default/anywhere" in run.text) == (True, False)
    assert (run.code, "1 workload would be left with no Node" in run.text) == (1, True)


def test_the_nodes_that_go_are_not_among_those_that_lose_a_key(estate, review):
    plan = json.loads(estate.recorded("delete_cluster_tag"))
    assert [(each["nodes"], each["waiting"]) for each in review(plan).json["losses"]] == [(5, 5)]
    plan["resource_changes"] += json.loads(estate.recorded("delete_group"))["resource_changes"]
    assert [(each["nodes"], each["waiting"]) for each in review(plan).json["losses"]] == [(4, 4)]


def test_tags_that_are_deleted_before_their_group_are_a_warning_unless_the_brake_holds(
    sandbox, estate, review
):
    estate.system.group.tag({"node-labeler:roles:dns": "dns"})
    estate.sweep()
    assert "may lose labels" not in review("replace_tagged_group", "text").text
    sandbox.deploy(MaxRemovals="unlimited")
    run = review("replace_tagged_group")
    assert (run.code, run.json["unknown"], [x["name"] for x in run.json["deleted"]]) == (0, [], ["system"])
    assert any("may lose labels" in each for each in run.json["warnings"])


def test_a_group_with_no_node_is_told_what_its_nodes_will_get(estate, review):
    (told,) = review("empty_group").json["new_nodes"]
    estate.spare.tag(roles="reports", taints="reports:NoSchedule")
    instance = estate.spare.launch()
    instance.register()
    estate.sweep()
    labels = [f"label {key}={value}" for key, value in sorted(instance.node.labels.items())]
    assert told == {
        "group": "spare",
        "gets": [*labels, *(f"taint {x}" for x in instance.node.taints)],
        "may_get": [],
        "loses": [f"label {ROLE}spare="],
    }


def test_deleting_our_hook_is_a_warning(review):
    run = review("delete_hook", "text")
    assert (run.code, "deletes the labeler's hook from the group web" in run.text) == (0, True)


def test_a_typo_a_loss_and_an_eviction_that_were_waiting_are_shown_and_do_not_count(cli, estate, review):
    estate.run_checkout()
    estate.batch.tag(taints="batch:NoShedule")
    estate.web.tag({"node-labeler:taints:drain": "drain:NoExecute"})
    estate.sweep()
    estate.lone.untag("node-labeler:roles")
    run = review("add_role", "markdown")
    assert (run.code, run.out.startswith("**Safe to merge: 2 Nodes would change")) == (0, True)
    assert all(
        x in run.out.partition("#### Already")[2] for x in ("NoShedule", "drain:NoExecute", f"{ROLE}lone")
    )
    assert cli("plan", "--fail-on", "unapproved").code == 1


def test_if_pods_or_nodes_cannot_be_listed_it_never_says_safe(sandbox, review):
    proxy = sandbox.proxy()
    proxy.intercept("list pods", faults.kube_status(403, "no"))
    run = review("add_role")
    assert (run.code, run.json["verdict"]["summary"]) == (
        1,
        "Not safe to merge: the workloads could not be read.",
    )
    proxy.intercept("list nodes", faults.kube_status(403, "no"))
    run = review("elsewhere", "markdown")
    assert (run.code, run.out) == (2, "")


def test_if_the_installations_settings_may_not_be_read_it_never_says_safe(sandbox, review):
    sandbox.stacks.deployed = None
    sandbox.aws.intercept("lambda:*", faults.aws_error("AccessDeniedException", status=403))
    run = review("delete_cluster_tag")
    assert (run.code, "lambda:GetFunction" in run.json["unknown"][0]["why"]) == (1, True)


@pytest.mark.parametrize(("plan", "passes"), [("elsewhere", 1), ("rename_role", 2)])
def test_a_review_decides_about_each_set_of_tags_once(monkeypatch, review, plan, passes):
    monkeypatch.setattr(decisions, "plan_work", spy := Mock(wraps=decisions.plan_work))
    review(plan)
    assert spy.call_count == passes


def test_the_first_line_says_that_nodes_go_even_if_every_workload_can_move(review):
    run = review("delete_group")
    assert (run.code, run.json["verdict"]["summary"]) == (0, "Safe to merge as to tags, but 1 Node would go.")


def test_a_group_that_is_made_again_without_its_separate_tags_is_a_warning(estate, review):
    estate.batch.tag(taints="batch:NoSchedule")
    plan = json.loads(estate.recorded("replace_group").replace("batch-2", "batch"))
    (warning,) = review(plan).json["warnings"]
    assert "makes the group batch again, without node-labeler:taints." in warning


def test_an_unknown_tag_that_is_not_ours_on_something_new_is_only_a_warning(estate, review):
    plan = json.loads(estate.recorded("replace_group").replace('"jobs"', '"batch"'))
    change = plan["resource_changes"][0]["change"]
    change["after"]["tag"].append({"key": "Team"})
    change["after_unknown"]["tag"].append({"value": True})
    run = review(plan)
    assert (run.code, "not all known" in run.json["warnings"][0]) == (0, True)
