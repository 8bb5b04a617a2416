"""Read instances and their groups."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from boto3 import Session

from node_labeler.aws.calls import CONFIG, pages
from node_labeler.model import Group, Instance
from node_labeler.timing import Deadline

if TYPE_CHECKING:
    from mypy_boto3_autoscaling import AutoScalingClient
    from mypy_boto3_ec2.type_defs import InstanceTypeDef

FILTER_VALUES = 199
"""EC2 takes 200 filter values in a call; one is kept for the VPC."""
GROUP_NAMES = 50

_INSTANCE_FIELDS: dict[str, Any] = {
    "InstanceId": None,
    "State": None,
    "LaunchTime": None,
    "PrivateDnsName": None,
    "PrivateIpAddress": None,
    "VpcId": None,
    "IamInstanceProfile": None,
    "InstanceLifecycle": None,
    "Tags": None,
    "NetworkInterfaces": {"Attachment": dict.fromkeys(["AttachTime", "DeviceIndex", "NetworkCardIndex"])},
}
"""All that `_instance` reads."""


def chunks(items: Collection[str], size: int) -> Iterator[Sequence[str]]:
    ordered = sorted(items)
    return (ordered[start : start + size] for start in range(0, len(ordered), size))


class Fleet:
    def __init__(self, session: Session, autoscaling: "AutoScalingClient") -> None:
        self._ec2 = session.client("ec2", config=CONFIG)
        self._autoscaling = autoscaling
        reply = self._ec2.meta.service_model.operation_model("DescribeInstances").output_shape
        _parse_only(reply, {"NextToken": None, "Reservations": {"Instances": _INSTANCE_FIELDS}})

    def instances(self, ids: Collection[str], vpc_id: str, deadline: Deadline) -> dict[str, Instance]:
        """Those of `ids` that EC2 knows. A filter leaves out an unknown id, where InstanceIds would fail."""
        found = self._describe("instance-id", ids, [], deadline)
        # Private DNS names repeat between VPCs, and a kubelet's credentials speak only for the cluster's.
        outside = {each.address for each in found.values() if each.address and each.vpc_id != vpc_id}
        taken = {each.dns_name for each in self.at_addresses(outside, vpc_id, deadline).values()}
        return {
            key: replace(each, name_taken=True) if each.vpc_id != vpc_id and each.dns_name in taken else each
            for key, each in found.items()
        }

    def at_addresses(
        self, addresses: Collection[str], vpc_id: str, deadline: Deadline
    ) -> dict[str, Instance]:
        found = self._describe(
            "private-ip-address", addresses, [{"Name": "vpc-id", "Values": [vpc_id]}], deadline
        )
        return {key: each for key, each in found.items() if not each.gone}

    def groups(self, names: Collection[str], deadline: Deadline) -> dict[str, Group]:
        """The named groups' tags, without their members."""
        found: dict[str, Group] = {}
        for chunk in chunks(names, GROUP_NAMES):
            found |= self._groups(deadline, AutoScalingGroupNames=chunk, IncludeInstances=False)
        return found

    def all_groups(self, deadline: Deadline) -> dict[str, Group]:
        return self._groups(deadline)

    def warm_pool(self, group: Group, deadline: Deadline) -> dict[str, str]:
        """Each pool member's lifecycle state. The group's own listing leaves them out."""
        if not group.has_warm_pool:
            return {}
        method = self._autoscaling.describe_warm_pool
        return {
            member["InstanceId"]: member["LifecycleState"]
            for page in pages(
                "autoscaling:DescribeWarmPool", deadline, method, AutoScalingGroupName=group.name
            )
            for member in page.get("Instances", [])
        }

    def _describe(
        self, field: str, values: Collection[str], filters: list[dict[str, Any]], deadline: Deadline
    ) -> dict[str, Instance]:
        return {
            raw["InstanceId"]: _instance(raw)
            for chunk in chunks(values, FILTER_VALUES)
            for page in pages(
                "ec2:DescribeInstances",
                deadline,
                self._ec2.describe_instances,
                Filters=[{"Name": field, "Values": chunk}, *filters],
                MaxResults=1000,
                IncludeManagedResources=True,  # EKS Auto Mode's instances are hidden otherwise.
            )
            for reservation in page.get("Reservations", [])
            for raw in reservation.get("Instances", [])
        }

    def _groups(self, deadline: Deadline, **arguments: Any) -> dict[str, Group]:
        method = self._autoscaling.describe_auto_scaling_groups
        action = "autoscaling:DescribeAutoScalingGroups"
        return {
            raw["AutoScalingGroupName"]: Group(
                name=raw["AutoScalingGroupName"],
                tags={tag["Key"]: tag.get("Value", "") for tag in raw.get("Tags", [])},
                members={each["InstanceId"]: each["LifecycleState"] for each in raw.get("Instances", [])},
                has_warm_pool="WarmPoolConfiguration" in raw,
            )
            for page in pages(action, deadline, method, MaxRecords=GROUP_NAMES, **arguments)
            for raw in page.get("AutoScalingGroups", [])
        }


def _parse_only(shape: Any, fields: dict[str, Any]) -> None:
    """Cut this client's model of a reply down to `fields`. Parsing the rest took most of a sweep's CPU."""
    members = (shape.member if shape.type_name == "list" else shape).members
    for name in list(members):
        if name not in fields:
            del members[name]
        elif fields[name]:
            _parse_only(members[name], fields[name])


def _instance(raw: "InstanceTypeDef") -> Instance:
    # LaunchTime moves on every stop and start; the primary interface is attached only once.
    attachments = [interface.get("Attachment", {}) for interface in raw.get("NetworkInterfaces", [])]
    primary = [a["AttachTime"] for a in attachments if "AttachTime" in a and _is_primary(a)]
    return Instance(
        id=raw["InstanceId"],
        created=primary[0] if primary else raw["LaunchTime"],
        state=raw["State"]["Name"],
        dns_name=raw.get("PrivateDnsName", ""),
        address=raw.get("PrivateIpAddress", ""),
        vpc_id=raw.get("VpcId", ""),
        profile=raw.get("IamInstanceProfile", {}).get("Arn", "").rpartition("/")[2],
        capacity_type=raw.get("InstanceLifecycle") or "on-demand",
        tags={tag["Key"]: tag.get("Value", "") for tag in raw.get("Tags", [])},
    )


def _is_primary(attachment: Any) -> bool:
    return not attachment.get("DeviceIndex") and not attachment.get("NetworkCardIndex")
