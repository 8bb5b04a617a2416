"""Read the cluster's groups, node groups and NodePools. Only the NodePools need the cluster itself."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from node_labeler.kube.api import Api, Json
from node_labeler.model import GROUP_TAG, Entry, Group, Node, NodeGroup
from node_labeler.own_keys import GATE
from node_labeler.settings import Settings, default_name
from node_labeler.tags.clusters import clusters_named_by
from node_labeler.tags.facts import NODE_POOL_TAG, pool_facts
from node_labeler.tags.keys import is_ours
from node_labeler_cli.check.findings import check_content
from node_labeler_cli.groups.gate import gated_groups
from node_labeler_cli.groups.hooks import GroupHooks
from node_labeler_cli.groups.signs import names_cluster
from node_labeler_cli.groups.unenrolment import plan_unenrolment
from node_labeler_cli.install.uninstall.model import InPools, PoolToLeave, TagHolder
from node_labeler_cli.session.account import Account
from node_labeler_cli.session.groups import GroupDetails, all_groups, launch_tags
from node_labeler_cli.session.karpenter import list_node_classes, list_node_pools

Tags = Mapping[str, str]


def read_pools(account: Account, settings: Settings, api: Api | None, nodes: Sequence[Node]) -> InPools:
    eks = None if settings.kubeconfig_secret else account.eks_cluster(settings.cluster_name)
    vpc_id = eks["resourcesVpcConfig"].get("vpcId", "") if eks else settings.vpc_id
    instances = _tags_of_instances(account, nodes, vpc_id)
    node_groups = _node_groups(account, settings.cluster_name) if eks else {}
    with_nodes = {tags[GROUP_TAG] for tags in instances if GROUP_TAG in tags}

    groups = all_groups(account)
    names = {settings.cluster_name}
    if not eks:
        # Off EKS, the stack's name for the cluster need not be the one on its groups' tags.
        for group in groups:
            if group.name in with_nodes:
                names |= clusters_named_by(group.tags)
    candidates = [group for group in groups if not _is_elsewhere(group, names)]

    # Two clusters' stacks can share a chosen HookName. The default has the cluster's name in it.
    has_own_name = settings.hook_name == default_name(settings.cluster_name)
    hooked = _hooked(account, settings.hook_name, groups if has_own_name else candidates)

    members = []
    unclaimed = []
    for group in candidates:
        is_named = any(names_cluster(group.tags, name) for name in names)
        if is_named or group.name in with_nodes or group.name in hooked:
            members.append(group)
        elif any(map(is_ours, group.tags)):
            unclaimed.append(group.name)

    node_pools = list_node_pools(api) if api else []
    pools = [_pool_of_group(account, group, node_groups) for group in members]
    pools += _pools_without_groups(node_pools, instances)

    gate_places = _groups_with_gate(account, members) + _node_groups_with_gate(node_groups)
    if api:
        gate_places += _node_pools_with_gate(api, node_pools)
    return InPools(
        pools=pools,
        hooked=hooked,
        gate_places=gate_places,
        tagged_groups=[
            each.name for each in members if plan_unenrolment(each, settings.allow_protected).removed
        ],
        unclaimed_groups=unclaimed,
        tagged_node_groups=_tagged_node_groups(node_groups),
    )


def our_tags(tags: Tags) -> dict[str, str]:
    return {key: value for key, value in tags.items() if is_ours(key)}


def _is_elsewhere(group: GroupDetails, names: Collection[str]) -> bool:
    named = clusters_named_by(group.tags)
    return bool(named) and named.isdisjoint(names)


def _hooked(account: Account, hook_name: str, groups: Sequence[GroupDetails]) -> dict[str, list[str]]:
    hooks = GroupHooks(account, hook_name)
    return {group.name: hooks.waiting(group.name) for group in groups if hooks.find(group.name)}


def _tags_of_instances(account: Account, nodes: Sequence[Node], vpc_id: str) -> list[Tags]:
    """Return the tags of the Nodes' instances, oldest first. An address means something only in one VPC."""
    if not nodes:
        return []
    ids = {node.claimed_id for node in nodes}
    addresses: set[str] = set()
    filters = [{"Name": "instance-state-name", "Values": ["pending", "running"]}]
    if vpc_id:
        filters.append({"Name": "vpc-id", "Values": [vpc_id]})
        for node in nodes:
            if node.claimed_id is None:
                addresses.update(node.addresses)

    described = account.collect("ec2:DescribeInstances", "Reservations[].Instances[]", Filters=filters)
    found: list[Tags] = []
    for instance in sorted(described, key=lambda each: each["LaunchTime"]):
        if instance["InstanceId"] in ids or instance.get("PrivateIpAddress") in addresses:
            found.append({tag["Key"]: tag["Value"] for tag in instance.get("Tags", [])})
    return found


def _node_groups(account: Account, cluster: str) -> dict[str, Any]:
    found = {}
    for name in account.collect("eks:ListNodegroups", "nodegroups", clusterName=cluster):
        if reply := account.find("eks:DescribeNodegroup", clusterName=cluster, nodegroupName=name):
            found[name] = reply["nodegroup"]
    return found


def _pool_of_group(account: Account, group: GroupDetails, node_groups: Mapping[str, Any]) -> PoolToLeave:
    node_group = None
    own_taints = []
    if managed := node_groups.get(group.node_group or ""):
        node_group = NodeGroup(managed["nodegroupName"], managed.get("tags", {}))
        for taint in managed.get("taints", []):
            # EKS writes NoSchedule as NO_SCHEDULE.
            effect = taint["effect"].title().replace("_", "")
            own_taints.append(Entry(taint["key"], taint.get("value", ""), effect))
    return PoolToLeave(
        name=pool_facts(group.name, group.tags)["pool"],
        group=Group(group.name, group.tags),
        node_group=node_group,
        instance_tags=launch_tags(account, group),
        own_taints=own_taints,
    )


def _pools_without_groups(node_pools: Sequence[Json], instances: Sequence[Tags]) -> list[PoolToLeave]:
    """A NodePool's next instance is taken to have the tags of its newest one."""
    instance_tags: dict[str, Tags] = {}
    own_taints = {}
    for node_pool in node_pools:
        name = node_pool["metadata"]["name"]
        instance_tags[name] = {NODE_POOL_TAG: name}
        taints = _template_of(node_pool).get("taints", [])
        own_taints[name] = [Entry(each["key"], each.get("value", ""), each["effect"]) for each in taints]
    for tags in instances:
        name = pool_facts("", tags)["pool"]
        if name and GROUP_TAG not in tags:
            instance_tags[name] = tags

    pools = []
    for name, tags in instance_tags.items():
        entries = own_taints.get(name, [])
        pools.append(
            PoolToLeave(name=name, group=None, node_group=None, instance_tags=tags, own_taints=entries)
        )
    return pools


def _template_of(node_pool: Json) -> Json:
    return dict(node_pool.get("spec", {}).get("template", {}).get("spec", {}))


def _groups_with_gate(account: Account, groups: Sequence[GroupDetails]) -> list[str]:
    places = []
    for name, templates in gated_groups(account, groups).items():
        places.append(f"the group {name} ({'; '.join(templates)})")
    return places


def _node_groups_with_gate(node_groups: Mapping[str, Any]) -> list[str]:
    return [
        f"the node group {name}" for name, each in node_groups.items() if _has_gate(each.get("taints", []))
    ]


def _node_pools_with_gate(api: Api, node_pools: Sequence[Json]) -> list[str]:
    if not node_pools:
        return []
    gating_classes = set()
    for node_class in list_node_classes(api):
        if check_content(node_class.get("spec", {}).get("userData", "").encode()).has_gate:
            gating_classes.add(node_class["metadata"]["name"])

    places = []
    for node_pool in node_pools:
        name = node_pool["metadata"]["name"]
        template = _template_of(node_pool)
        class_name = template.get("nodeClassRef", {}).get("name")
        if _has_gate([*template.get("taints", []), *template.get("startupTaints", [])]):
            places.append(f"the NodePool {name}")
        elif class_name in gating_classes:
            places.append(f"the NodePool {name} (EC2NodeClass {class_name})")
    return places


def _has_gate(taints: Sequence[Json]) -> bool:
    return any(taint.get("key") == GATE for taint in taints)


def _tagged_node_groups(node_groups: Mapping[str, Any]) -> list[TagHolder]:
    holders = []
    for name, described in node_groups.items():
        if tags := our_tags(described.get("tags", {})):
            holders.append(
                TagHolder(title=f"the node group {name}", arn=described["nodegroupArn"], tags=tags)
            )
    return holders
