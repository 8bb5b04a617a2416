"""Write a plan's JSON by hand, in the shape of the plans that real Terraform wrote for terraform_plans/."""

from node_labeler_cli.sandbox.account import CLUSTER, HOOK, REGION

LATER = object()
"""A value that is known after apply."""
REPLACE = ("delete", "create")


def plan(*changes, configuration=None):
    whole = {"format_version": "1.2", "terraform_version": "1.15.5", "planned_values": {"root_module": {}}}
    whole |= {"resource_changes": list(changes), "applyable": True, "complete": True, "errored": False}
    return whole | ({"configuration": {"root_module": configuration}} if configuration else {})


def change(address, before, after, actions=None, *, sensitive=None):
    *module, kind, name = address.partition("[")[0].split(".")
    if actions is None:
        actions = _actions(before, after)
    body = {"actions": list(actions), "before": before, "after": _known(after)}
    body |= {"after_unknown": _unknown(after or {})}
    body |= {"before_sensitive": bool(before) and (sensitive or {})}
    body |= {"after_sensitive": bool(after) and (sensitive or {})}
    where = {"module_address": ".".join(module)} if module else {}
    return {"address": address, **where, "mode": "managed", "type": kind, "name": name, "change": body}


def _actions(before, after):
    if before is None:
        return ["create"]
    if after is None:
        return ["delete"]
    return ["no-op" if before == after else "update"]


def _known(value):
    if isinstance(value, dict):
        return {key: _known(inner) for key, inner in value.items() if inner is not LATER}
    return list(map(_known, value)) if isinstance(value, list) else value


def _unknown(value):
    if isinstance(value, dict):
        marks = {key: _unknown(inner) for key, inner in value.items()}
        return {key: mark for key, mark in marks.items() if mark is not False}
    return list(map(_unknown, value)) if isinstance(value, list) else value is LATER


def _pairs(tags, propagate):
    return [{"key": key, "value": value, "propagate_at_launch": propagate} for key, value in tags.items()]


def group(name, tags=None, *, propagated=None, prefix="", uses=None, hooked=False, **rest):
    hook = {"name": HOOK, "lifecycle_transition": "autoscaling:EC2_INSTANCE_LAUNCHING"}
    return {
        "name": name,
        "name_prefix": prefix,
        "region": REGION,
        "max_size": 10,
        "tag": _pairs(tags or {}, False) + _pairs(propagated or {}, True),
        "launch_template": _used(uses),
        "mixed_instances_policy": [],
        "initial_lifecycle_hook": [hook] if hooked else [],
        **rest,
    }


def mixed_group(main, overrides, *, on_demand=None):
    """The group `pay`. `overrides` gives each instance type's own launch template, or None."""

    def specified(used):
        return [{"launch_template_id": used["id"], "launch_template_name": used["name"]}] if used else []

    blocks = []
    for instance_type, used in overrides.items():
        blocks.append({"instance_type": instance_type, "launch_template_specification": specified(used)})
    policy = {"launch_template": [{"launch_template_specification": specified(main), "override": blocks}]}
    if on_demand is not None:
        shares = {"on_demand_percentage_above_base_capacity": on_demand, "on_demand_base_capacity": 0}
        policy["instances_distribution"] = [shares]
    return group("pay", {f"kubernetes.io/cluster/{CLUSTER}": "owned"}, mixed_instances_policy=[policy])


def node_group(name, tags=None, *, prefix="", uses=None, cluster=CLUSTER, **rest):
    return {
        "cluster_name": cluster,
        "node_group_name": name,
        "node_group_name_prefix": prefix,
        "region": REGION,
        "launch_template": _used(uses),
        "tags": tags,
        "tags_all": tags or {},
        **rest,
    }


def _used(template):
    return [{"id": template["id"], "name": template["name"], "version": "$Latest"}] if template else []


def template(name, tags=None, *, id="lt-0123456789abcdef0", image_id="ami-1"):
    specifications = [{"resource_type": "instance", "tags": tags}] if tags else []
    return {
        "id": id,
        "name": name,
        "image_id": image_id,
        "region": REGION,
        "tag_specifications": specifications,
    }


def group_tag(name, key, value, *, propagate=False):
    return {"autoscaling_group_name": name, "region": REGION, "tag": _pairs({key: value}, propagate)}


def hook(name):
    return {"autoscaling_group_name": name, "name": HOOK, "region": REGION}


def eks_cluster(tags, name=CLUSTER, **rest):
    return {"name": name, "region": REGION, "tags": tags, "tags_all": tags, **rest}


def refers(address, argument, *references):
    """One resource of the plan's configuration, with the references of one argument."""
    expression = {"references": list(references)}
    if argument == "launch_template":
        expression = [{"id": expression, "version": {"constant_value": "$Latest"}}]
    return {"address": address, "mode": "managed", "expressions": {argument: expression}}


def next_nodes(run, field):
    """List what a review of such a plan says that the next Nodes get, may get or lose."""
    return [entry for pool in run.json["new_nodes"] for entry in pool.get(field, [])]
