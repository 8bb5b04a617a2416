"""Read EC2's descriptions of instances cheaply, since parsing them is most of a sweep's CPU."""

import re
from datetime import UTC, datetime
from typing import Any

from node_labeler.decide.identity import plain_address
from node_labeler.model import Instance

_FIELDS: dict[str, Any] = {
    "InstanceId": None,
    "State": {"Name": None},
    "LaunchTime": None,
    "PrivateDnsName": None,
    "PrivateIpAddress": None,
    "VpcId": None,
    "IamInstanceProfile": {"Arn": None},
    "InstanceLifecycle": None,
    "InstanceType": None,
    "ImageId": None,
    "Placement": {"AvailabilityZone": None},
    "Tags": None,
}
_INTERFACE_FIELDS = {"Attachment": dict.fromkeys(["AttachTime", "DeviceIndex", "NetworkCardIndex"])}
_ADDRESS_FIELDS = {"PrivateIpAddresses": {"PrivateIpAddress": None}, "Ipv6Addresses": {"Ipv6Address": None}}
_ADDRESS_LIST = re.compile(rb"(?s)<privateIpAddressesSet>.*?</privateIpAddressesSet>")


def trim_replies(ec2: Any, *, all_addresses: bool) -> None:
    """Make this client parse only the fields that `to_instance` reads."""
    fields = _FIELDS | {"NetworkInterfaces": _INTERFACE_FIELDS | (_ADDRESS_FIELDS if all_addresses else {})}
    reply = ec2.meta.service_model.operation_model("DescribeInstances").output_shape
    _parse_only(reply, {"NextToken": None, "Reservations": {"Instances": fields}})
    if not all_addresses:
        ec2.meta.events.register("before-parse.ec2.DescribeInstances", _drop_address_lists)


def to_instance(raw: Any) -> Instance:
    interfaces = raw.get("NetworkInterfaces", [])
    ipv4 = [each["PrivateIpAddress"] for eni in interfaces for each in eni.get("PrivateIpAddresses", [])]
    ipv6 = [plain_address(each["Ipv6Address"]) for eni in interfaces for each in eni.get("Ipv6Addresses", [])]
    # LaunchTime moves on every stop and start; the primary interface is attached only once.
    attachments = [interface.get("Attachment", {}) for interface in interfaces]
    primary = [each["AttachTime"] for each in attachments if "AttachTime" in each and _is_primary(each)]
    return Instance(
        id=raw["InstanceId"],
        created=_time(primary[0] if primary else raw["LaunchTime"]),
        launched=_time(raw["LaunchTime"]),
        state=raw["State"]["Name"],
        dns_name=raw.get("PrivateDnsName", ""),
        address=raw.get("PrivateIpAddress", ""),
        vpc_id=raw.get("VpcId", ""),
        profile=raw.get("IamInstanceProfile", {}).get("Arn", "").rpartition("/")[2],
        capacity_type=raw.get("InstanceLifecycle") or "on-demand",
        tags={tag["Key"]: tag.get("Value", "") for tag in raw.get("Tags", [])},
        other_addresses=frozenset(ipv4 + ipv6),
        instance_type=raw.get("InstanceType", ""),
        image_id=raw.get("ImageId", ""),
        zone=raw.get("Placement", {}).get("AvailabilityZone", ""),
    )


def _time(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _parse_only(shape: Any, fields: dict[str, Any]) -> None:
    members = (shape.member if shape.type_name == "list" else shape).members
    for name in list(members):
        if name not in fields:
            del members[name]
        elif fields[name]:
            _parse_only(members[name], fields[name])
        elif members[name].type_name == "timestamp":
            members[name].type_name = "string"  # botocore's general date parser is many times slower.


def _drop_address_lists(response_dict: dict[str, Any], **_: object) -> None:
    # The addresses of a node's pods are about half of the XML.
    response_dict["body"] = _ADDRESS_LIST.sub(b"", response_dict["body"])


def _is_primary(attachment: Any) -> bool:
    return not attachment.get("DeviceIndex") and not attachment.get("NetworkCardIndex")
