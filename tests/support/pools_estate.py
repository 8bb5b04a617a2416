"""A cluster whose pools get their tags in every way, and pull requests that change their next Nodes."""

from estate import add, imported_cluster
from node_labeler_cli.sandbox.account import CLUSTER, REGION
from node_labeler_cli.sandbox.fleet import IMAGE

CLUSTER_TAGS = {
    "node-labeler:roles:pool": "@pool-name",
    "node-labeler:taints:pci": "if:pool-name=backend pci=true:NoSchedule",
    "node-labeler:labels:where": "zone=@zone",
    "node-labeler:taints:steady": "if:pool-name=ci unless:capacity-type=spot steady:NoSchedule",
    "node-labeler:taints:spot": "if:capacity-type=spot spot:NoSchedule",
}


def configuration(sandbox):
    """Terraform imports the cluster, and makes the rest. The condition on `ci` names no pool at first."""
    sandbox.tag_cluster(CLUSTER_TAGS)
    subnets = [sandbox.aws.subnet_id]
    cluster = imported_cluster(subnets, CLUSTER_TAGS)
    made = {
        "provider": {"aws": {"region": REGION}},
        "locals": {"subnets": subnets},
        "resource": {"aws_eks_cluster": {"this": cluster}},
        "import": [{"to": "aws_eks_cluster.this", "id": CLUSTER}],
    }
    add(made, "terraform_data", "generation", input="1")
    _add_template(made, "plain", {})
    _add_template(made, "tagged", {"node-labeler:labels": "disk=ssd", "node-labeler:taints": "db:NoSchedule"})

    replaceable = {"replace_triggered_by": ["terraform_data.generation"]}
    _add_group(made, "renamed", name="backend")
    _add_group(made, "prefixed", name_prefix="web", lifecycle=replaceable)
    _add_group(made, "remade", name="batch", lifecycle=replaceable)
    _add_group(made, "propagating", name="edge")
    _add_group(made, "templated", name="db", launch_template=_template("tagged"))
    _tags(made, "remade").append(_tag("node-labeler:labels", "queue=slow"))
    _tags(made, "propagating").append(_tag("node-labeler:taints", "edge:NoSchedule", propagate=True))
    return made


def rename_a_pool(made):
    _group(made, "renamed")["name"] = "api"


def replace_two_groups(made):
    """One gets a new generated name, and the other keeps its name and changes a label."""
    made["resource"]["terraform_data"]["generation"]["input"] = "2"
    _tags(made, "remade")[-1]["value"] = "queue=fast"


def delete_a_propagated_tag(made):
    _tags(made, "propagating").pop()


def edit_a_launch_template(made):
    _add_template(made, "tagged", {"node-labeler:labels": "disk=nvme"})


def add_a_group(made):
    _add_group(made, "new", name="ci")


def add_a_propagated_tag(made):
    """The group's older instances still have the tag that it propagated before."""
    _tags(made, "propagating").append(_tag("node-labeler:labels", "tier=edge", propagate=True))


def move_a_group_to_a_tagged_template(made):
    _group(made, "renamed")["launch_template"] = _template("tagged")


def add_a_group_with_its_own_template(made):
    _add_template(made, "gpu", {"node-labeler:taints": "gpu:NoSchedule"})
    _add_group(made, "gpu", name_prefix="gpu-", launch_template=_template("gpu"))


def _add_template(made, label, tags):
    arguments = {"name": label, "image_id": IMAGE, "instance_type": "m5.xlarge"}
    # moto gives an instance the default version's tags, whichever version its group asks for.
    arguments["update_default_version"] = True
    if tags:
        arguments["tag_specifications"] = [{"resource_type": "instance", "tags": tags}]
    add(made, "aws_launch_template", label, **arguments)


def _template(label):
    return {"id": f"${{aws_launch_template.{label}.id}}", "version": "$Latest"}


def _add_group(made, label, **arguments):
    defaults = {
        "min_size": 0,
        "max_size": 10,
        "force_delete": True,
        "wait_for_capacity_timeout": "0",
        "vpc_zone_identifier": "${local.subnets}",
        "launch_template": _template("plain"),
        "tag": [_tag(f"kubernetes.io/cluster/{CLUSTER}", "owned", propagate=True)],
    }
    add(made, "aws_autoscaling_group", label, **defaults | arguments)


def _group(made, label):
    return made["resource"]["aws_autoscaling_group"][label]


def _tags(made, label):
    return _group(made, label)["tag"]


def _tag(key, value, *, propagate=False):
    return {"key": key, "value": value, "propagate_at_launch": propagate}
