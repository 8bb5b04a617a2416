"""Real Terraform plans each pull request, `plan` predicts it, Terraform applies it, and a sweep runs."""

import json
import re
from datetime import timedelta
from typing import NamedTuple

from typer.testing import CliRunner

import estate
import pools_estate
from estate import PASSWORD, Checkout, Estate
from node_labeler.model import ROLE_PREFIX
from node_labeler_cli.main import app
from node_labeler_cli.sandbox.account import CLUSTER
from node_labeler_cli.sandbox.cluster import NOT_READY


def entries(node):
    return {f"label {key}={value}" for key, value in node.labels.items()} | {
        f"taint {x}" for x in node.taints
    }


def predicted_nodes(prediction, nodes):
    going = {name for each in prediction["deleted"] for name in each["nodes"]}
    nodes = {name: set(each) for name, each in nodes.items() if name not in going}
    for result in prediction["results"]:
        for change in result["changes"]:
            before, after = (
                {f"{change['kind']} {change[x]}"} if change[x] else set() for x in ("before", "after")
            )
            nodes[result["node"]] = nodes[result["node"]] - before | after
    return nodes


def troubles(results):
    return {
        (x["node"], x["reason"], x["message"]) for x in results if x["reason"] not in {"Labeled", "UpToDate"}
    }


def review(plan):
    flags = ["--cluster", CLUSTER, "--terraform-plan", "-", "--fail-on", "unapproved", "--format", "json"]
    return CliRunner().invoke(app, ["plan", *flags], input=plan, catch_exceptions=False)


def test_each_prediction_is_exact(sandbox, cluster, tmp_path):
    world = Estate(sandbox)
    checkout = Checkout(sandbox, tmp_path, world.configuration())

    def nodes():
        return {node.name: entries(node) for node in cluster.nodes()}

    def merge(*edits):
        """Give the exit code, how many Nodes the sweep changed, and the prediction."""
        before, plan = nodes(), checkout.plan(*edits)
        run = review(plan)
        assert PASSWORD not in run.output
        prediction = json.loads(run.stdout)
        checkout.apply()
        # This is the cloud controller's part.
        alive = {key for key, _ in _running(sandbox)}
        for instance in world.instances:
            if instance.id not in alive and instance.node_name in before:
                cluster.delete(instance.node_name)
        swept = world.sweep()
        after = nodes()
        assert after == predicted_nodes(prediction, before)
        assert troubles(swept.results) == troubles(prediction["results"])
        return run.exit_code, sum(after[name] != before[name] for name in after), prediction

    def dated(items):
        return f"until:{sandbox.clock().date() + timedelta(days=1)} {items}"

    assert merge(estate.add_role)[:2] == (0, 2)
    code, changed, prediction = merge(estate.rename_role)
    assert (code, changed) == (1, 0)
    assert merge(estate.approve(prediction["approvals"][0]["value"]))[:2] == (0, 2)
    assert merge(estate.rename_role_again, estate.approve(dated("frontend")))[:2] == (0, 2)
    assert merge(estate.typo)[:2] == (1, 0)
    assert merge(estate.fix_typo)[:2] == (0, 1)
    approvals = estate.approve_on_cluster(dated("team")), estate.approve(dated("team"))
    assert merge(estate.change_default_tags, *approvals)[:2] == (0, 3)
    assert merge(estate.delete_cluster_tag, estate.approve(dated("worker")))[:2] == (1, 2)

    # The replacement's Nodes lack the old role and taint, and no approval names those.
    code, changed, prediction = merge(estate.replace_group)
    assert (code, changed, [each["nodes"] for each in prediction["deleted"]]) == (
        1,
        0,
        [["ip-10-0-2-11.ec2.internal"]],
    )
    autoscaling = sandbox.aws.client("autoscaling")
    autoscaling.set_desired_capacity(AutoScalingGroupName="batch-2", DesiredCapacity=1)
    ((key, name),) = _running(sandbox, {"Name": "tag:aws:autoscaling:groupName", "Values": ["batch-2"]})
    cluster.register(name, provider_id=f"aws:///us-east-1a/{key}")
    world.sweep()
    (row,) = [each for each in prediction["new_nodes"] if each["group"] == "batch-2"]
    assert sorted(row["gets"]) == sorted(nodes()[name])


def test_each_pools_next_node_is_as_predicted(sandbox, tmp_path):
    """Terraform is slow, so each pull request holds several scenarios, each in a pool of its own."""
    sandbox.deploy()
    checkout = Checkout(sandbox, tmp_path, pools_estate.configuration(sandbox))
    newest = launch_in_every_pool(sandbox, checkout)

    def merge(*edits):
        """Give the exit code, and what each pool's new Node has gained and lost beside its last one."""
        nonlocal newest
        run = review(checkout.plan(*edits))
        rows = json.loads(run.stdout)["new_nodes"]
        checkout.apply()
        earlier, newest = newest, launch_in_every_pool(sandbox, checkout)

        wrong, differences = [], {}
        for label, node in newest.items():
            had = earlier[label].entries if label in earlier else set()
            row = row_of(label, node, rows)
            wrong += [f"{label}: {each}" for each in mistakes(row, had, node.entries)]
            if had != node.entries:
                differences[label] = (node.entries - had, had - node.entries)
        assert not wrong, "\n".join([*wrong, json.dumps(rows, indent=1)])
        return run.exit_code, differences

    zone = "label zone=us-east-1a"
    assert merge(
        pools_estate.rename_a_pool,
        pools_estate.replace_two_groups,
        pools_estate.delete_a_propagated_tag,
        pools_estate.edit_a_launch_template,
        pools_estate.add_a_group,
    ) == (
        1,
        {
            "renamed": ({role("api")}, {role("backend"), "taint pci=true:NoSchedule"}),
            "remade": ({"label queue=fast"}, {"label queue=slow"}),
            "propagating": (set(), {"taint edge:NoSchedule"}),
            "templated": ({"label disk=nvme"}, {"label disk=ssd", "taint db:NoSchedule"}),
            "new": ({role("ci"), zone, "taint steady:NoSchedule"}, set()),
        },
    )
    assert merge(
        pools_estate.add_a_propagated_tag,
        pools_estate.move_a_group_to_a_tagged_template,
        pools_estate.add_a_group_with_its_own_template,
    ) == (
        0,
        {
            "propagating": ({"label tier=edge"}, set()),
            "renamed": ({"label disk=nvme"}, set()),
            "gpu": ({role("gpu"), zone, "taint gpu:NoSchedule"}, set()),
        },
    )


class Launched(NamedTuple):
    group: str
    entries: set


def role(name):
    return f"label {ROLE_PREFIX}{name}="


def launch_in_every_pool(sandbox, checkout):
    """Grow each group by one instance, and give what its Node then has, by the group's label in Terraform."""
    forget_empty_user_data(sandbox)
    autoscaling = sandbox.aws.client("autoscaling")
    alive = {name for _, name in _running(sandbox)}
    for node in sandbox.cluster.nodes():
        if node.name not in alive:
            sandbox.cluster.delete(node.name)

    names = {}
    for label, group in checkout.names("aws_autoscaling_group").items():
        in_group = {"Name": "tag:aws:autoscaling:groupName", "Values": [group]}
        older = _running(sandbox, in_group)
        autoscaling.set_desired_capacity(AutoScalingGroupName=group, DesiredCapacity=len(older) + 1)
        ((key, name),) = set(_running(sandbox, in_group)) - set(older)
        sandbox.cluster.register(name, provider_id=f"aws:///us-east-1a/{key}")
        sandbox.cluster.taint(name, remove=NOT_READY)
        names[label] = (group, name)

    sandbox.function("sweep")()
    launched = {}
    for label, (group, name) in names.items():
        launched[label] = Launched(group, entries(sandbox.cluster.node(name)))
    return launched


def forget_empty_user_data(sandbox):
    """The provider sends empty user data with a template's new version, and moto cannot launch from that."""
    with sandbox.aws.backend():
        for template in sandbox.aws.ec2.launch_templates.values():
            for version in template.versions:
                version.data["UserData"] = None


def row_of(label, node, rows):
    """A group whose name is generated at the apply is known to the prediction by its address."""
    found = [row for row in rows if row["group"] in {node.group, f"aws_autoscaling_group.{label}"}]
    assert len(found) <= 1, found
    return found[0] if found else None


def mistakes(row, had, has):
    """Say how a pool's new Node differs from its prediction. No row predicts no change."""
    if row is None:
        return [f"{each} changed, and the pool has no row" for each in sorted(had ^ has)]

    found = [f"{each} was certain, and is missing" for each in sorted(set(row["gets"]) - has)]
    for each in sorted(has - set(row["gets"])):
        if not any(stands_for(possible, each) for possible in row["may_get"]):
            found.append(f"{each} was not foreseen")
    for each in sorted((had - has) ^ set(row["loses"])):
        found.append(f"the loss of {each} was predicted wrongly")
    return found


def stands_for(possible, entry):
    """A reference to a fact that was not known stands for any value."""
    pattern = "[^=:]+".join(map(re.escape, re.split(r"@[a-z-]+", possible)))
    return re.fullmatch(pattern, entry)


def _running(sandbox, *filters):
    running = {"Name": "instance-state-name", "Values": ["running"]}
    found = sandbox.aws.client("ec2").describe_instances(Filters=[running, *filters])["Reservations"]
    return [(each["InstanceId"], each["PrivateDnsName"]) for one in found for each in one["Instances"]]
