"""What a plan shows of the instances that a pool launches, such as their types."""

import pytest

from handwritten_plans import (
    LATER,
    REPLACE,
    change,
    eks_cluster,
    group,
    mixed_group,
    next_nodes,
    node_group,
    template,
)
from spellings import ROLE

ROLES, TAINTS, LABELS = "node-labeler:roles", "node-labeler:taints", "node-labeler:labels"
GROUP, TEMPLATE, NODE_GROUP = (
    "aws_autoscaling_group.this",
    "aws_launch_template.this",
    "aws_eks_node_group.this",
)
CLUSTER = "aws_eks_cluster.this"
OURS = {"kubernetes.io/cluster/sandbox": "owned"}
BIG = "taint big:NoSchedule"
FOR_M5 = {TAINTS: "if:instance-family=m5 big:NoSchedule"}
FOR_THREE = {TAINTS: "if:instance-family=m5 if:instance-family=g5 if:instance-family=g6e big:NoSchedule"}


def outcome(run):
    return run.code, next_nodes(run, "loses")


def types(families):
    return [f"{family}.xlarge" for family in families.split()]


@pytest.mark.parametrize(
    ("tags", "before", "after", "lost"),
    [
        (FOR_M5, "m5", "m6i", [BIG]),
        (FOR_M5, "m5", "m5 m6i", [BIG]),
        (FOR_M5, "m5 c5", "m5 c5 r5", []),
        (FOR_THREE, "m5 g5 c5", "m5 g6 c5", [BIG]),
        (FOR_THREE, "m5 g5 c5", "m5 g6e c6i", []),
        (FOR_THREE, "m5 g5 c5", "m5 c5", []),
        ({ROLES: "@instance-family"}, "m5", "m6i", [f"label {ROLE}m5="]),
        ({ROLES: "@instance-family"}, "m5 m5a", "m6i m6a", [f"label {ROLE}m5=", f"label {ROLE}m5a="]),
        ({LABELS: "type=@instance-type"}, "m5", "m5 m5a", []),
    ],
)
def test_other_instance_types_must_get_what_those_before_them_got(sandbox, check, tags, before, after, lost):
    sandbox.tag_cluster(tags)
    sandbox.node_group("db", hooked=False)
    old, new = (node_group("db", instance_types=types(each)) for each in (before, after))
    assert outcome(check(change(NODE_GROUP, old, new, REPLACE))) == (int(bool(lost)), lost)


@pytest.mark.parametrize("is_template_in_plan", [True, False])
@pytest.mark.parametrize(("before", "after", "code"), [(100, 50, 1), (50, 0, 1), (None, 0, 1), (50, 20, 0)])
def test_a_move_to_spot_loses_the_role_for_on_demand(
    sandbox, serve, check, before, after, code, is_template_in_plan
):
    sandbox.tag_cluster(roles="if:capacity-type=on-demand stable")
    pool = sandbox.group("pay", OURS)
    serve(pool)
    used = template(pool.template_name)
    changes = [change(GROUP, mixed_group(used, {}, on_demand=before), mixed_group(used, {}, on_demand=after))]
    if is_template_in_plan:
        changes.append(change(TEMPLATE, used, used))
    assert outcome(check(*changes)) == (code, [f"label {ROLE}stable="] * code)


@pytest.mark.parametrize("pool_is", ["in no plan", "free to choose its types", "on two templates"])
def test_a_fact_that_the_pool_may_override_is_not_taken_from_its_template(sandbox, check, pool_is):
    fact = "image-id=ami-2" if pool_is == "on two templates" else "instance-family=g5"
    tags = {TAINTS: f"if:{fact} big:NoSchedule"}
    sandbox.tag_cluster(tags)
    used = template(sandbox.group("pay", OURS).template_name) | {"instance_type": "m5.xlarge"}
    changes = [change(TEMPLATE, used, used), change(CLUSTER, eks_cluster(tags), eks_cluster({}))]
    overrides = {
        "free to choose its types": {"": None},
        "on two templates": {"m6g.xlarge": template("arm", id="lt-00000000000000002")},
    }
    if pool_is in overrides:
        same = mixed_group(used, overrides[pool_is])
        changes.append(change(GROUP, same, same))
    assert outcome(check(*changes)) == (1, [BIG])


def test_a_new_pool_is_told_what_all_of_its_types_get_and_what_only_some_do(sandbox, check):
    sandbox.tag_cluster(FOR_THREE | {ROLES: "@instance-family", LABELS: "if:instance-family=c5 cpu=fast"})
    run = check(change(NODE_GROUP, None, node_group("db", instance_types=types("m5 g5"))))
    assert next_nodes(run, "gets") == [BIG]
    assert next_nodes(run, "may_get") == [f"label {ROLE}g5=", f"label {ROLE}m5="]


def test_an_image_that_is_known_only_after_apply_is_no_loss(sandbox, check):
    sandbox.tag_cluster(labels="image=@image-id", taints="if:image-id=ami-1 big:NoSchedule")
    used = template(sandbox.group("pay", OURS).template_name)
    same = group("pay", OURS, uses=used)
    assert outcome(check(change(TEMPLATE, used, used | {"image_id": LATER}), change(GROUP, same, same))) == (
        0,
        [],
    )


@pytest.mark.parametrize(
    ("condition", "other_types", "has_nodes", "code"),
    [
        ("if:instance-family=g5", "c5", False, 1),
        ("if:instance-family=g5", "c5 r5", False, 1),
        ("if:instance-family=g5", "c5 g5", False, 0),
        ("if:instance-family=g5", "", True, 1),
        ("if:instance-family=g5", "", False, 0),
        ("if:tag:Team=ml", "m5", True, 1),
        ("if:tag:Team=ml", "m5", False, 1),
    ],
)
def test_the_pool_that_meets_a_condition_may_go_only_if_another_can_meet_it(
    sandbox, serve, check, at_rest, condition, other_types, has_nodes, code
):
    sandbox.tag_cluster(roles=f"{condition} ml")
    sandbox.node_group("ml", {"Team": "ml"}, hooked=False)
    web = sandbox.node_group("web", hooked=False)
    if has_nodes:
        serve(web)
    at_rest("Deployment", "train", nodeSelector={f"{ROLE}ml": ""})
    stays = node_group("web", instance_types=types(other_types))
    goes = node_group("ml", {"Team": "ml"}, instance_types=types("g5"))
    run = check(change("aws_eks_node_group.web", stays, stays), change(NODE_GROUP, goes, None))
    assert (run.code, [each["name"] for each in run.json["workloads"]]) == (code, ["train"] * code)


def test_a_role_that_follows_a_fact_does_not_stand_for_every_role_in_a_pool_with_nodes(
    sandbox, serve, check, at_rest
):
    serve(sandbox.group("web", OURS, roles="@zone"))
    sandbox.group("ml", OURS, roles="ml")
    at_rest("Deployment", "train", nodeSelector={f"{ROLE}ml": ""})
    assert check(change(GROUP, group("ml", OURS | {ROLES: "ml"}), None)).code == 1
