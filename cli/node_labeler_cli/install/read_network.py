"""Read where the Nodes run, and which of a VPC's subnets could take the functions."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from node_labeler.aws.fleet import FILTER_VALUES
from node_labeler.decide.identity import addresses_to_try
from node_labeler.kube.api import Api
from node_labeler.kube.nodes import Nodes
from node_labeler.model import Node
from node_labeler.reasons import Failure, Reason
from node_labeler_cli.install.facts import DefaultRoute, NetworkFacts, NodeFacts, SubnetFacts
from node_labeler_cli.session.account import NO_DEADLINE, Account
from node_labeler_cli.terminal import warn

_EVERYWHERE = "0.0.0.0/0"


def read_nodes(account: Account, api: Api, vpc_id: str) -> NodeFacts:
    """`vpc_id` is empty if it is not known. Other VPCs may then have the same addresses as the Nodes."""
    instance_ids = []
    addresses: list[str] = []
    for node in _visible_nodes(api):
        if node.claimed_id:
            instance_ids.append(node.claimed_id)
        else:
            addresses += addresses_to_try(node)
    instances = _instances(account, "instance-id", instance_ids, vpc_id)
    if not instances:
        instances = _instances(account, "private-ip-address", addresses, vpc_id)

    groups = []
    for instance in instances:
        groups.append({group["GroupId"] for group in instance.get("SecurityGroups", [])})
    return NodeFacts(
        vpc_ids={instance["VpcId"] for instance in instances},
        subnet_ids={instance["SubnetId"] for instance in instances},
        shared_security_groups=set.intersection(*groups) if groups else set(),
    )


def read_network(account: Account, vpc_id: str, subnet_ids: list[str], group_ids: list[str]) -> NetworkFacts:
    """Read the VPC, and look for the subnets and security groups that were named, in any VPC."""
    in_vpc = [{"Name": "vpc-id", "Values": [vpc_id]}]
    tables = account.collect("ec2:DescribeRouteTables", "RouteTables", Filters=in_vpc)
    subnets = {}
    for raw in account.collect("ec2:DescribeSubnets", "Subnets", Filters=in_vpc):
        subnets[raw["SubnetId"]] = SubnetFacts(
            id=raw["SubnetId"],
            zone=raw["AvailabilityZone"],
            route=_default_route(_table_of(raw["SubnetId"], tables)),
            takes_functions=_takes_functions(raw, account.region),
        )

    endpoints = set()
    for endpoint in account.collect("ec2:DescribeVpcEndpoints", "VpcEndpoints", Filters=in_vpc):
        # Without private DNS, the service's usual name still leads to the internet.
        if endpoint["State"].lower() == "available" and endpoint.get("PrivateDnsEnabled"):
            endpoints.add(endpoint["ServiceName"].partition(f".{account.region}.")[2])

    existing = []
    if subnet_ids:
        filters = [{"Name": "subnet-id", "Values": subnet_ids}]
        existing += account.collect("ec2:DescribeSubnets", "Subnets[].SubnetId", Filters=filters)
    if group_ids:
        filters = [{"Name": "group-id", "Values": group_ids}]
        existing += account.collect("ec2:DescribeSecurityGroups", "SecurityGroups[].GroupId", Filters=filters)
    unknown_ids = [each for each in (*subnet_ids, *group_ids) if each not in existing]
    return NetworkFacts(vpc_id=vpc_id, subnets=subnets, endpoints=endpoints, unknown_ids=unknown_ids)


def _visible_nodes(api: Api) -> Sequence[Node]:
    """Someone who may not list the Nodes can still install, with the cluster's subnets or with --set."""
    try:
        return Nodes(api).all(NO_DEADLINE).nodes
    except Failure as failure:
        if failure.reason is not Reason.FORBIDDEN:
            raise
        warn("You may not list the Nodes, so their VPC and subnets are not known.")
        return []


def _instances(account: Account, by: str, values: Sequence[str], vpc_id: str) -> list[Any]:
    """A sample is enough to show where the Nodes run."""
    if not values:
        return []
    # The state counts against EC2's limit on filter values too.
    sample = sorted(values)[: FILTER_VALUES - 1]
    filters = [
        {"Name": by, "Values": sample},
        {"Name": "instance-state-name", "Values": ["running"]},
    ]
    if vpc_id:
        filters.append({"Name": "vpc-id", "Values": [vpc_id]})
    return account.collect("ec2:DescribeInstances", "Reservations[].Instances[]", Filters=filters)


def _table_of(subnet_id: str, tables: Sequence[Any]) -> Mapping[str, Any]:
    """A subnet with no table of its own uses the VPC's main table."""
    main = {}
    for table in tables:
        for association in table.get("Associations", []):
            if association.get("SubnetId") == subnet_id:
                return dict(table)
            if association.get("Main"):
                main = table
    return main


def _default_route(table: Mapping[str, Any]) -> DefaultRoute:
    for route in table.get("Routes", []):
        if route.get("DestinationCidrBlock") != _EVERYWHERE or route.get("State") == "blackhole":
            continue
        if route.get("GatewayId", "").startswith("igw-"):
            return DefaultRoute.INTERNET_GATEWAY
        return DefaultRoute.WAY_OUT
    return DefaultRoute.NONE


def _takes_functions(subnet: Mapping[str, Any], region: str) -> bool:
    in_own_zone = re.fullmatch(rf"{region}[a-z]", subnet["AvailabilityZone"]) and not subnet.get("OutpostArn")
    return bool(in_own_zone) and subnet["AvailableIpAddressCount"] > 0
