"""Real Terraform plans each pull request, `plan` predicts it, Terraform applies it, and a sweep runs."""

import json
from datetime import timedelta

from typer.testing import CliRunner

import estate
from estate import PASSWORD, Checkout, Estate
from node_labeler_cli.main import app
from node_labeler_cli.sandbox.account import CLUSTER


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


def test_each_prediction_is_exact(sandbox, cluster, tmp_path):
    world = Estate(sandbox)
    checkout = Checkout(sandbox, tmp_path, world.configuration())

    def nodes():
        return {node.name: entries(node) for node in cluster.nodes()}

    def merge(*edits):
        """Give the exit code, how many Nodes the sweep changed, and the prediction."""
        before, plan = nodes(), checkout.plan(*edits)
        flags = ["--cluster", CLUSTER, "--terraform-plan", "-", "--fail-on", "unapproved", "--format", "json"]
        run = CliRunner().invoke(app, ["plan", *flags], input=plan, catch_exceptions=False)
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

    code, changed, prediction = merge(estate.replace_group)
    assert (code, changed, [each["nodes"] for each in prediction["deleted"]]) == (
        0,
        0,
        [["ip-10-0-2-11.ec2.internal"]],
    )
    autoscaling = sandbox.aws.client("autoscaling")
    autoscaling.set_desired_capacity(AutoScalingGroupName="batch-2", DesiredCapacity=1)
    ((key, name),) = _running(sandbox, {"Name": "tag:aws:autoscaling:groupName", "Values": ["batch-2"]})
    cluster.register(name, provider_id=f"aws:///us-east-1a/{key}")
    world.sweep()
    assert prediction["new_nodes"] == [{"group": "batch-2", "gets": sorted(nodes()[name])}]


def _running(sandbox, *filters):
    running = {"Name": "instance-state-name", "Values": ["running"]}
    found = sandbox.aws.client("ec2").describe_instances(Filters=[running, *filters])["Reservations"]
    return [(each["InstanceId"], each["PrivateDnsName"]) for one in found for each in one["Instances"]]
