"""A review judges the Node that each pool would launch next."""

import json
from unittest.mock import patch

import pytest

from node_labeler.tags.conditions import Condition
from spellings import ROLE

TAINT = "dedicated=gpu:NoSchedule"
SUFFIX = "20260102030405060700000001"
OWNED = {"kubernetes.io/cluster/sandbox": "owned"}


@pytest.fixture
def plan(sandbox, cli):
    sandbox.deploy()

    def run(*flags, changes=None, fail_on="unapproved", output="json"):
        stdin = ""
        if changes is not None:
            flags = ("--terraform-plan", "-")
            stdin = json.dumps({"format_version": "1.2", "planned_values": {}, "resource_changes": changes})
        return cli("plan", *flags, "--fail-on", fail_on, "--format", output, stdin=stdin)

    return run


def group(name=None, tags=None, *, prefix=None):
    pairs = []
    for key, value in (OWNED | (tags or {})).items():
        pairs.append({"key": key, "value": value, "propagate_at_launch": False})
    return {"name": name, "name_prefix": prefix, "tag": pairs}


def change(before, after, address="aws_autoscaling_group.this"):
    actions = ["delete"] * bool(before) + ["create"] * bool(after)
    unknown = {"name": True} if after and after["name"] is None else {}
    body = {"actions": actions, "before": before, "after": after, "after_unknown": unknown}
    return {"address": address, "mode": "managed", "type": "aws_autoscaling_group", "change": body}


def serve(sandbox, pool):
    pool.launch().register()
    sandbox.function("sweep")()


def approve(sandbox, run, *groups):
    """Set the approve tags that the run offers."""
    assert run.json["approvals"]
    holders = {each.name: each.tag for each in groups} | {"sandbox": sandbox.tag_cluster}
    for offer in run.json["approvals"]:
        holders[offer["name"]]({offer["key"]: offer["value"]})


def loses(run):
    return {row["group"]: row["loses"] for row in run.json["new_nodes"] if row["loses"]}


def test_deleting_the_taint_of_an_empty_group_is_not_safe_until_it_is_approved(sandbox, plan):
    gpu = sandbox.group("gpu", roles="gpu", taints=TAINT)
    edit = ("--group", "gpu", "--untag", "node-labeler:taints")
    assert [plan(*edit, fail_on=each).code for each in ("invalid", "unapproved", "change")] == [0, 1, 1]
    run = plan(*edit)
    assert loses(run) == {"gpu": [f"taint {TAINT}"]}
    for output in ("text", "markdown"):
        assert f"The next Node of gpu would lose the taint {TAINT}" in plan(*edit, output=output).text
    approve(sandbox, run, gpu)
    assert plan(*edit).code == 0


def test_deleting_a_propagated_tag_is_a_loss_though_every_instance_has_a_copy(sandbox, plan):
    gpu = sandbox.group("gpu", roles="gpu")
    gpu.tag(taints=TAINT, propagate=True)
    serve(sandbox, gpu)
    run = plan("--group", "gpu", "--untag", "node-labeler:taints")
    assert (run.code, loses(run)) == (1, {"gpu": [f"taint {TAINT}"]})


def test_the_next_node_keeps_what_the_newest_instance_has_from_its_template(sandbox, plan):
    sandbox.tag_cluster({"node-labeler:taints:all": TAINT})
    serve(sandbox, sandbox.group("gpu", roles="gpu", template_tags={"node-labeler:taints": TAINT}))
    run = plan("--untag", "node-labeler:taints:all")
    assert (run.code, run.json["new_nodes"]) == (0, [])


@pytest.mark.parametrize("item", ["labels=zone=@zone", "roles:type=@instance-family", "facts=capacity-type"])
def test_the_offer_for_a_value_that_is_not_known_yet_works(sandbox, plan, item):
    key, _, value = f"node-labeler:{item}".partition("=")
    gpu = sandbox.group("gpu", {key: value}, roles="gpu")
    run = plan("--group", "gpu", "--untag", key)
    assert run.code == 1
    approve(sandbox, run, gpu)
    assert plan("--group", "gpu", "--untag", key).code == 0


def test_what_depends_on_the_instance_is_only_what_it_may_get(sandbox, plan):
    sandbox.group("gpu", roles="gpu")
    edit = ("--group", "gpu", "--tag", "node-labeler:taints=unless:capacity-type=spot dedicated:NoSchedule")
    run = plan(*edit)
    row = {
        "group": "gpu",
        "gets": [f"label {ROLE}gpu="],
        "may_get": ["taint dedicated:NoSchedule"],
        "loses": [],
    }
    assert (run.code, run.json["new_nodes"]) == (0, [row])
    for output in ("text", "markdown"):
        assert "may get: taint dedicated:NoSchedule" in plan(*edit, output=output).text


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        ("", "if:capacity-type=spot", 1),
        ("if:capacity-type=spot", "if:capacity-type=on-demand", 1),
        ("if:zone=a if:zone=b", "if:zone=a", 1),
        ("unless:zone=a", "unless:zone=a unless:tag:Team=ml", 1),
        ("if:zone=a", "if:zone=a if:zone=b", 0),
        ("if:capacity-type=spot", "", 0),
        ("if:capacity-type=spot", "if:capacity-type=spot more:NoSchedule", 0),
    ],
)
def test_a_condition_that_narrows_is_a_loss_and_one_that_widens_is_not(sandbox, plan, before, after, code):
    sandbox.group("gpu", taints=f"{before} {TAINT}")
    assert plan("--group", "gpu", "--tag", f"node-labeler:taints={after} {TAINT}").code == code


def test_a_tag_that_is_wrong_only_for_an_empty_pool_fails_invalid(sandbox, plan):
    sandbox.group("master", OWNED)
    run = plan("--tag", "node-labeler:roles=@pool-name", fail_on="invalid")
    assert run.code == 1
    assert run.json["errors"][0].startswith("The next Node of master would have a wrong tag.")


def test_a_node_pools_next_node_follows_the_clusters_tags(sandbox, plan):
    sandbox.tag_cluster(labels="if:pool=burst if:capacity-type=spot cheap=true")
    sandbox.instance({"karpenter.sh/nodepool": "burst"}).register()
    sandbox.function("sweep")()
    run = plan("--untag", "node-labeler:labels")
    assert (run.code, loses(run)) == (1, {"burst": ["label cheap=true"]})
    approve(sandbox, run)
    assert plan("--untag", "node-labeler:labels").code == 0


def test_a_new_condition_that_matches_no_pool_is_not_safe_until_it_is_approved(sandbox, plan):
    sandbox.group("ci", OWNED)
    edit = ("--tag", f"node-labeler:taints=if:pool-name=cii {TAINT}")
    run = plan(*edit)
    assert (run.code, plan(*edit, fail_on="change").code) == (1, 1)
    assert ["The nearest is 'ci'." in each for each in run.json["warnings"]] == [True]
    approve(sandbox, run)
    assert plan(*edit).code == 0


@pytest.mark.parametrize("approval", ["", "until:2020-01-01", "until:2999-01-01 old"])
def test_only_a_dated_approval_with_no_item_allows_a_condition(sandbox, plan, approval):
    sandbox.tag_cluster(approve=f"if:pool=cii {approval}")
    assert plan("--tag", f"node-labeler:taints=if:pool=cii {TAINT}").code == 1


def test_a_condition_that_matched_no_pool_already_does_not_count(sandbox, plan):
    sandbox.tag_cluster(taints=f"if:pool=old {TAINT}")
    assert plan("--tag", f"node-labeler:taints=if:pool=old {TAINT} more:NoSchedule").code == 0


def test_a_changed_taint_with_a_copy_warns_with_a_command_that_renews_it(sandbox, cli, plan):
    gpu = sandbox.group("gpu")
    assert cli("enroll", "gpu", "--taint", TAINT, "--apply", "--yes").code == 0
    run = plan("--group", "gpu", "--tag", "node-labeler:taints=dedicated=ml:NoSchedule")
    (warning,) = run.json["warnings"]
    gpu.tag(taints="dedicated=ml:NoSchedule")
    assert cli(*warning.partition("with: node-labeler ")[2].split()).code == 0
    assert gpu.tags["k8s.io/cluster-autoscaler/node-template/taint/dedicated"] == "ml:NoSchedule"


def test_a_harmless_edit_says_why_it_exits_with_1(sandbox, plan):
    serve(sandbox, sandbox.group("gpu", roles="gpu"))
    run = plan("--group", "gpu", "--tag", "node-labeler:roles=gpu ml", fail_on="change", output="text")
    assert (run.code, run.out.startswith("Safe to merge")) == (1, True)
    assert "exits with 1 because a Node would change" in " ".join(run.err.split())


def test_enroll_tells_what_the_next_node_of_an_empty_group_loses(sandbox, cli):
    sandbox.deploy()
    sandbox.group("gpu", roles="gpu")
    run = cli("enroll", "gpu", "--role", "ml", "--apply", "--yes")
    assert f"The next Node of gpu would lose the label {ROLE}gpu=" in run.err


def test_renaming_the_pool_that_a_condition_names_is_not_safe_until_it_is_approved(sandbox, plan):
    sandbox.group("backend", OWNED)
    sandbox.tag_cluster(taints="if:pool-name=backend pci=true:NoSchedule")
    changes = [change(group("backend"), group("api"))]
    run = plan(changes=changes)
    assert (run.code, loses(run)) == (1, {"api": ["taint pci=true:NoSchedule"]})
    assert "1 condition would match no pool" in run.json["verdict"]["summary"]
    approve(sandbox, run)
    assert plan(changes=changes).code == 0


def test_the_last_pool_of_a_condition_may_go_if_the_same_tag_names_a_new_one(sandbox, plan):
    sandbox.group("old", OWNED)
    sandbox.tag_cluster(taints=f"if:pool=old if:pool=new {TAINT}")
    goes = change(group("old"), None)
    assert plan(changes=[goes]).code == 1
    run = plan(changes=[goes, change(None, group("new"), "aws_autoscaling_group.new")])
    assert (run.code, run.json["new_nodes"][0]["gets"]) == (0, [f"taint {TAINT}"])


@pytest.mark.parametrize("role", ["@pool-name", "@pool", "@group"])
def test_a_replacement_under_the_same_prefix_loses_nothing(sandbox, plan, role):
    sandbox.group(f"web-{SUFFIX}", OWNED)
    sandbox.tag_cluster(roles=role, taints=f"if:pool-name=web {TAINT}")
    run = plan(changes=[change(group(f"web-{SUFFIX}", prefix="web-"), group(prefix="web-"))])
    (row,) = run.json["new_nodes"]
    assert (run.code, row["loses"]) == (0, [])
    assert row["may_get"] == ([] if role == "@pool-name" else [f"label {ROLE}web-*="])


def test_a_fixed_name_that_becomes_a_generated_one_is_a_loss(sandbox, plan):
    sandbox.group("web", OWNED)
    sandbox.tag_cluster(roles="@pool")
    run = plan(changes=[change(group("web"), group(prefix="web-"))])
    assert (run.code, list(loses(run).values())) == (1, [[f"label {ROLE}web="]])


@pytest.mark.parametrize(("name", "code"), [("web", 0), ("master", 1)])
def test_a_new_pool_is_judged_by_the_clusters_tags(sandbox, plan, name, code):
    sandbox.tag_cluster(roles="@pool-name")
    assert plan(changes=[change(None, group(name))], fail_on="invalid").code == code


def test_ten_times_the_groups_take_at_most_ten_times_the_matching(sandbox, plan):
    def conditions_tried(existing, created):
        for number in existing:
            sandbox.group(f"old-{number}", OWNED, hooked=False, roles="old")
        changes = []
        for number in range(created):
            tags = {"node-labeler:roles": f"if:pool=new-{number} new"}
            changes.append(change(None, group(f"new-{number}", tags), f"aws_autoscaling_group.new[{number}]"))
        with patch.object(Condition, "reach", autospec=True, side_effect=Condition.reach) as reach:
            assert plan(changes=changes).code == 0
        return reach.call_count

    few = conditions_tried(range(4), 2)
    assert 0 < conditions_tried(range(4, 40), 20) <= 10 * few
