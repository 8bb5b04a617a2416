"""Read instances and their groups."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from boto3 import Session

from node_labeler.aws.calls import CONFIG, AwsFailure, ask_for_gzip, pages
from node_labeler.aws.instances import to_instance, trim_replies
from node_labeler.model import Group, Instance
from node_labeler.timing import Deadline

if TYPE_CHECKING:
    from mypy_boto3_autoscaling import AutoScalingClient

FILTER_VALUES = 199
"""EC2 takes 200 filter values in a call; one is kept for the VPC."""
GROUP_NAMES = 50

_ANY_IPV4 = "network-interface.addresses.private-ip-address"
_ANY_IPV6 = "network-interface.ipv6-addresses.ipv6-address"


def chunks(items: Collection[str], size: int) -> Iterator[Sequence[str]]:
    ordered = sorted(items)
    return (ordered[start : start + size] for start in range(0, len(ordered), size))


class Fleet:
    def __init__(
        self, session: Session, autoscaling: "AutoScalingClient", *, all_addresses: bool = False
    ) -> None:
        """With `all_addresses`, secondary and IPv6 addresses are read too.

        They are most of a reply's size.
        """
        self._ec2 = session.client("ec2", config=CONFIG)
        self._autoscaling = autoscaling
        self.keep_descriptions = False
        """Whether each group keeps all that Auto Scaling said of it, for which a function has no use."""
        # EKS Auto Mode's instances are hidden without this.
        self._show_managed = {"IncludeManagedResources": True}
        trim_replies(self._ec2, all_addresses=all_addresses)
        ask_for_gzip(self._ec2, "DescribeInstances")
        ask_for_gzip(autoscaling, "DescribeAutoScalingGroups", "DescribeWarmPool")

    def instances(self, ids: Collection[str], vpc_id: str, deadline: Deadline) -> dict[str, Instance]:
        """Return those of the instances that EC2 knows.

        This uses a filter, which skips an unknown id. The InstanceIds parameter would make the whole call
        fail.
        """
        read = self._describe("instance-id", ids, [], deadline)
        # Private DNS names repeat between VPCs, and a kubelet's credentials prove a name only in the
        # cluster's VPC.
        outside = {each.address for each in read.values() if each.address and each.vpc_id != vpc_id}
        taken = {each.dns_name for each in self.at_addresses(outside, vpc_id, deadline).values()}
        return {
            key: replace(each, name_taken=True) if each.vpc_id != vpc_id and each.dns_name in taken else each
            for key, each in read.items()
        }

    def at_addresses(
        self, addresses: Collection[str], vpc_id: str, deadline: Deadline
    ) -> dict[str, Instance]:
        """Return the VPC's live instances whose primary address is one of these."""
        return self._in_vpc("private-ip-address", addresses, vpc_id, deadline)

    def at_any_address(
        self, addresses: Collection[str], vpc_id: str, deadline: Deadline
    ) -> dict[str, Instance]:
        """Return the VPC's live instances that have one of these IPv4 or IPv6 addresses on any interface."""
        ipv6 = {address for address in addresses if ":" in address}
        read = self._in_vpc(_ANY_IPV4, set(addresses) - ipv6, vpc_id, deadline)
        return read | self._in_vpc(_ANY_IPV6, ipv6, vpc_id, deadline)

    def groups(self, names: Collection[str], deadline: Deadline) -> dict[str, Group]:
        """Return the named groups' tags, without their members."""
        return {
            group.name: group
            for chunk in chunks(names, GROUP_NAMES)
            for group in self._groups(deadline, AutoScalingGroupNames=chunk, IncludeInstances=False)
        }

    def groups_with_members(self, names: Collection[str], deadline: Deadline) -> dict[str, Group]:
        return {
            group.name: group
            for chunk in chunks(names, GROUP_NAMES)
            for group in self._groups(deadline, AutoScalingGroupNames=chunk)
        }

    def each_group(self, deadline: Deadline) -> Iterator[Group]:
        """Yield the region's groups page by page, so that a page that fails loses none before it."""
        return self._groups(deadline)

    def warm_pool(self, group: Group, deadline: Deadline) -> dict[str, str]:
        """Return each pool member's lifecycle state. The group's own listing leaves them out."""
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

    def _in_vpc(
        self, field: str, values: Collection[str], vpc_id: str, deadline: Deadline
    ) -> dict[str, Instance]:
        read = self._describe(field, values, [{"Name": "vpc-id", "Values": [vpc_id]}], deadline)
        return {key: each for key, each in read.items() if not each.gone}

    def _describe(
        self, field: str, values: Collection[str], filters: list[dict[str, Any]], deadline: Deadline
    ) -> dict[str, Instance]:
        show_managed = self._show_managed
        try:
            return {
                raw["InstanceId"]: to_instance(raw)
                for chunk in chunks(values, FILTER_VALUES)
                for page in pages(
                    "ec2:DescribeInstances",
                    deadline,
                    self._ec2.describe_instances,
                    Filters=[{"Name": field, "Values": chunk}, *filters],
                    MaxResults=1000,
                    **show_managed,
                )
                for reservation in page.get("Reservations", [])
                for raw in reservation.get("Instances", [])
            }
        except AwsFailure as failure:
            if not show_managed or not _is_unknown_parameter(failure):
                raise
        # A partition whose EC2 does not know the parameter hides no instances either.
        self._show_managed = {}
        return self._describe(field, values, filters, deadline)

    def _groups(self, deadline: Deadline, **arguments: Any) -> Iterator[Group]:
        method = self._autoscaling.describe_auto_scaling_groups
        action = "autoscaling:DescribeAutoScalingGroups"
        for page in pages(action, deadline, method, MaxRecords=GROUP_NAMES, **arguments):
            for raw in page.get("AutoScalingGroups", []):
                yield Group(
                    name=raw["AutoScalingGroupName"],
                    tags={tag["Key"]: tag.get("Value", "") for tag in raw.get("Tags", [])},
                    members={each["InstanceId"]: each["LifecycleState"] for each in raw.get("Instances", [])},
                    has_warm_pool="WarmPoolConfiguration" in raw,
                    description=raw if self.keep_descriptions else {},
                )


def _is_unknown_parameter(failure: AwsFailure) -> bool:
    # EC2 has several codes for a bad parameter, and the others count only if they name this one.
    return failure.code == "UnknownParameter" or "IncludeManagedResources" in failure.problem
