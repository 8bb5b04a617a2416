"""Which launch template gives a pool's next instance its tags."""

import pytest

from handwritten_plans import (
    LATER,
    REPLACE,
    change,
    group,
    mixed_group,
    next_nodes,
    node_group,
    refers,
    template,
)
from spellings import ROLE

ROLES, TAINTS, LABELS = "node-labeler:roles", "node-labeler:taints", "node-labeler:labels"
GROUP, TEMPLATE, NODE_GROUP = (
    "aws_autoscaling_group.this",
    "aws_launch_template.this",
    "aws_eks_node_group.this",
)
OURS = {"kubernetes.io/cluster/sandbox": "owned"}
PCI = {TAINTS: "pci=true:NoSchedule"}
LOSES_PCI = (1, ["taint pci=true:NoSchedule"])
OTHER_ID = "lt-00000000000000002"


def outcome(run):
    return run.code, next_nodes(run, "loses")


def test_deleting_an_empty_group_whose_role_is_in_its_template_strands_a_workload(
    sandbox, serve, check, at_rest
):
    serve(sandbox.group("web", OURS, roles="web"))
    pool = sandbox.group("gpu", OURS, template_tags={ROLES: "gpu"})
    at_rest("Deployment", "train", nodeSelector={f"{ROLE}gpu": ""})
    used = template(pool.template_name, {ROLES: "gpu"})
    run = check(change(TEMPLATE, used, None), change(GROUP, group("gpu", OURS, uses=used), None))
    assert (run.code, [each["name"] for each in run.json["workloads"]]) == (1, ["train"])


def test_a_groups_tag_that_hides_the_taint_of_its_unchanged_template_is_a_loss(sandbox, check):
    used = template(sandbox.group("pay", OURS, template_tags=PCI).template_name, PCI)
    hiding = group("pay", OURS, propagated={TAINTS: "spot:NoSchedule"}, uses=used)
    run = check(change(TEMPLATE, used, used), change(GROUP, group("pay", OURS, uses=used), hiding))
    assert outcome(run) == LOSES_PCI


@pytest.mark.parametrize(("in_template", "expected"), [(None, LOSES_PCI), (PCI, (0, []))])
def test_a_groups_tag_may_go_only_if_its_unchanged_template_gives_it(
    sandbox, serve, check, in_template, expected
):
    pool = sandbox.group("pay", OURS | PCI, template_tags=in_template)
    if in_template is None:
        serve(pool, tags={f"{TAINTS}:old": PCI[TAINTS]})
    used = template(pool.template_name, in_template)
    drop = change(GROUP, group("pay", OURS | PCI, uses=used), group("pay", OURS, uses=used))
    assert outcome(check(change(TEMPLATE, used, used), drop)) == expected


def test_an_empty_group_that_is_made_again_at_another_address_is_held_to_its_old_template(sandbox, check):
    old = template(sandbox.group("pay", OURS, template_tags=PCI).template_name, PCI)
    new = template("bare", id=OTHER_ID)
    run = check(
        change(TEMPLATE, old, None),
        change(GROUP, group("pay", OURS, uses=old), None),
        change("aws_launch_template.bare", new, new),
        change("aws_autoscaling_group.moved", None, group("pay", OURS, uses=new)),
    )
    assert outcome(run) == LOSES_PCI


def test_a_plan_that_leaves_a_pool_and_its_template_alone_changes_nothing(sandbox, check):
    used = template(sandbox.group("pay", OURS, template_tags=PCI).template_name, PCI)
    same = group("pay", OURS, uses=used)
    run = check(change(TEMPLATE, used, used), change(GROUP, same, same | {"max_size": 20}))
    assert "the plan changes no tag that matters" in run.json["verdict"]["summary"]


@pytest.mark.parametrize("newer", [{}, {LABELS: "disk=ssd"}])
def test_a_node_group_in_no_plan_loses_the_tag_that_its_instance_has_from_a_template(
    sandbox, serve, check, newer
):
    serve(sandbox.node_group("pay", hooked=False), tags=PCI)
    assert outcome(check(change(TEMPLATE, template("pay", PCI | newer), template("pay", newer)))) == LOSES_PCI


def test_an_empty_node_group_in_no_plan_may_lose_what_any_loose_template_drops(sandbox, check):
    sandbox.node_group("pay", hooked=False)
    drop = change(TEMPLATE, template("pay", PCI), template("pay"))
    assert outcome(check(drop)) == LOSES_PCI
    assert outcome(check(drop, change(NODE_GROUP, node_group("pay"), node_group("pay")))) == (0, [])


def test_a_loose_template_may_take_a_node_group_out_of_a_condition(sandbox, serve, check):
    sandbox.tag_cluster(taints=f"if:instance-family=m5 {PCI[TAINTS]}")
    serve(sandbox.node_group("pay", hooked=False))

    def changing(instance_type):
        old = template("pay") | {"instance_type": instance_type}
        return outcome(check(change(TEMPLATE, old, old | {"instance_type": "m6i.xlarge"})))

    assert changing("m5.xlarge") == LOSES_PCI
    assert changing("m5.large") == (0, [])


def test_a_tag_that_a_loose_template_gains_may_hide_the_clusters_taint(sandbox, serve, check):
    sandbox.tag_cluster(PCI)
    role = {ROLES: "pay"}
    serve(sandbox.node_group("pay", hooked=False), tags=role)
    run = check(change(TEMPLATE, template("pay", role), template("pay", role | {TAINTS: "a:NoSchedule"})))
    assert outcome(run) == LOSES_PCI


def test_a_loose_template_may_hide_the_clusters_taint_from_a_replacement(sandbox, serve, check):
    sandbox.tag_cluster(PCI)
    serve(sandbox.node_group("pay", hooked=False))
    new = template(LATER, {TAINTS: "other:NoSchedule"}, id=LATER)
    replaced = change(NODE_GROUP, node_group("pay"), node_group("pay", uses=new), REPLACE)
    assert outcome(check(change(TEMPLATE, None, new), replaced)) == LOSES_PCI


def test_a_template_that_no_pool_uses_is_only_a_warning(sandbox, serve, check):
    sandbox.tag_cluster(labels="team=@tag:Team")
    serve(sandbox.group("web", OURS, template_tags={"Team": "shop"}))
    old, new = (template("bastion", {"Team": team}, id=OTHER_ID) for team in ("shop", "ops"))
    run = check(change(TEMPLATE, old, new))
    (warning,) = run.json["warnings"]
    assert (run.code, warning.startswith(f"{TEMPLATE} removes or changes Team, but no pool")) == (0, True)


def test_a_group_in_no_plan_loses_what_its_second_template_drops(sandbox, check):
    pool, other = sandbox.group("pay", OURS), sandbox.group("other", {"kubernetes.io/cluster/other": "owned"})
    main, second = ({"LaunchTemplateName": each.template_name, "Version": "1"} for each in (pool, other))
    overrides = [{"InstanceType": "m6g.xlarge", "LaunchTemplateSpecification": second}]
    policy = {"LaunchTemplate": {"LaunchTemplateSpecification": main, "Overrides": overrides}}
    with sandbox.aws.backend():
        sandbox.aws.autoscaling.autoscaling_groups["pay"].mixed_instances_policy = policy
    run = check(change(TEMPLATE, template(other.template_name, PCI), template(other.template_name)))
    assert outcome(run) == LOSES_PCI


@pytest.mark.parametrize("is_referred_to", [True, False])
@pytest.mark.parametrize(("tags", "expected"), [(PCI, (0, [])), (None, LOSES_PCI)])
def test_a_second_template_that_the_plan_creates_needs_the_tags_of_the_first(
    sandbox, serve, check, tags, expected, is_referred_to
):
    pool = sandbox.group("pay", OURS, template_tags=PCI)
    serve(pool)
    main, arm = template(pool.template_name, PCI), template(LATER, tags, id=LATER)
    one = mixed_group(main, {"m5.xlarge": None})
    two = mixed_group(main, {"m5.xlarge": None, "m6g.xlarge": arm})
    changes = [
        change(TEMPLATE, main, main),
        change("aws_launch_template.arm", None, arm),
        change(GROUP, one, two),
    ]
    ties = []
    if is_referred_to:
        ties.append(refers(GROUP, "mixed_instances_policy", f"{TEMPLATE}.id", "aws_launch_template.arm.id"))
        changes.append(change("aws_launch_template.bastion", None, template(LATER, id=LATER)))
    assert outcome(check(*changes, configuration={"resources": ties})) == expected
