"""A fleet too big for moto: EC2 and Auto Scaling pages of realistic size, served beside it."""

import random
import re
import uuid
from dataclasses import dataclass
from functools import cache

from node_labeler_cli.sandbox import Sandbox
from node_labeler_cli.sandbox.account import ACCOUNT, CLUSTER, REGION, terraform_name
from node_labeler_cli.sandbox.boundary import BoundaryCall
from node_labeler_cli.sandbox.cloud import query_reply
from node_labeler_cli.sandbox.server import HttpReply

GROUPS = 100
_TIME = "2026-01-01T00:00:00.000Z"


@dataclass(frozen=True)
class Canned:
    number: int

    @property
    def id(self) -> str:
        return f"i-f{self.number:016x}"

    @property
    def address(self) -> str:
        return f"10.0.{128 + self.number // 250}.{self.number % 250 + 1}"

    @property
    def name(self) -> str:
        return f"ip-{self.address.replace('.', '-')}.ec2.internal"

    @property
    def group(self) -> str:
        return f"group-{self.number % GROUPS}"


class CannedFleet:
    def __init__(self, sandbox: Sandbox) -> None:
        self._cloud = sandbox.aws
        self.instances: dict[str, Canned] = {}
        self.groups = GROUPS
        """How many groups are listed. Only the first `GROUPS` of them can have instances."""
        self.other_tags: dict[str, str] = {}
        self.shown: int | None = None
        """If set, the groups list only this many of the instances."""
        self.role = "first"
        self.more_labels = ""
        self.approval = ""
        self.tags: dict[str, str] | None = None
        """If set, every group has these tags of ours in place of its role, taint and two labels."""
        self.managed = False
        """If set, every group has EKS's tags for a managed node group, and none of ours."""
        self._cloud.intercept("ec2:DescribeInstances", lambda call, _: self._describe_instances(call))
        self._cloud.intercept(
            "autoscaling:DescribeAutoScalingGroups", lambda call, _: self._describe_groups(call)
        )

    def grow_to(self, size: int) -> list[Canned]:
        new = [Canned(number) for number in range(len(self.instances), size)]
        self.instances |= {each.id: each for each in new}
        return new

    def _describe_instances(self, call: BoundaryCall) -> HttpReply:
        asked = [value for name, value in call.params.items() if name.startswith("Filter.1.Value")]
        canned = [
            _instance_xml(self.instances[key], self._cloud.vpc_id) for key in asked if key in self.instances
        ]
        rest = self._from_moto(call, "reservationSet") if len(canned) < len(asked) else ""
        body = f"<reservationSet>{''.join(canned)}{rest}</reservationSet>"
        return HttpReply(200, f"<DescribeInstancesResponse>{body}</DescribeInstancesResponse>".encode())

    def _describe_groups(self, call: BoundaryCall) -> HttpReply:
        asked = {value for name, value in call.params.items() if name.startswith("AutoScalingGroupNames.")}
        names = [f"group-{number}" for number in range(self.groups)]
        if asked:
            names = [name for name in names if name in asked]
        start = int(call.params.get("NextToken", 0))
        end = start + int(call.params.get("MaxRecords", 50))
        groups = "".join(map(self._group_xml, names[start:end]))
        first = self._from_moto(call, "AutoScalingGroups") if not start else ""
        more = f"<NextToken>{end}</NextToken>" if end < len(names) else ""
        return query_reply(call, f"<AutoScalingGroups>{first}{groups}</AutoScalingGroups>{more}")

    def _from_moto(self, call: BoundaryCall, element: str) -> str:
        body = self._cloud.ask_moto(call).body
        assert isinstance(body, bytes)
        found = re.search(rf"(?s)<{element}>(.*)</{element}>", body.decode())
        return found[1] if found else ""

    def _group_xml(self, name: str) -> str:
        tags = {"node-labeler:roles": self.role, "node-labeler:taints": f"dedicated={name}:NoSchedule"}
        tags |= {"node-labeler:labels": f"team={name} tier=gold {self.more_labels}".strip()}
        if self.approval:
            tags["node-labeler:approve"] = self.approval
        from_eks = {"eks:cluster-name": CLUSTER, "eks:nodegroup-name": terraform_name(f"managed-{name}")}
        tags = (from_eks if self.managed else self.tags or tags) | _USUAL_TAGS | self.other_tags
        template = _xml(LaunchTemplateId="lt-0123456789abcdef0", LaunchTemplateName=name, Version="1")
        number = int(name.partition("-")[2])
        instances = list(self.instances.values())[number : self.shown : GROUPS] if number < GROUPS else []
        members = [
            _xml(
                InstanceId=each.id,
                InstanceType="m5.xlarge",
                AvailabilityZone=f"{REGION}a",
                LifecycleState="InService",
                HealthStatus="Healthy",
                LaunchTemplate=template,
                ProtectedFromScaleIn="false",
            )
            for each in instances
        ]
        pairs = [_xml(Key=k, Value=v, ResourceId=name, PropagateAtLaunch="false") for k, v in tags.items()]
        fields = _xml(
            AutoScalingGroupName=name, Instances=_each("member", members), Tags=_each("member", pairs)
        )
        return _xml(member=fields)


_USUAL_TAGS = {f"example.com/usual-tag-{n}": f"a-value-of-the-usual-length-{n}" for n in range(12)}


def _xml(**fields: str) -> str:
    return "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())


def _each(element: str, contents: list[str]) -> str:
    return "".join(f"<{element}>{content}</{element}>" for content in contents)


@cache
def _instance_xml(instance: Canned, vpc: str) -> str:
    """About 10 KB, like an EKS node's: two interfaces, each with the VPC CNI's 15 addresses.

    Its ids and addresses are random, or the replies would compress too well.
    """
    dice = random.Random(instance.number)

    def new_id(kind: str) -> str:
        return f"{kind}-{dice.getrandbits(64):017x}"

    def pod_address() -> str:
        ip = f"10.1.{dice.randrange(256)}.{dice.randrange(256)}"
        return _xml(
            privateIpAddress=ip, privateDnsName=f"ip-{ip.replace('.', '-')}.ec2.internal", primary="false"
        )

    security_groups = _each("item", [_xml(groupId="sg-0123456789abcdef0", groupName="eks-cluster-sg")] * 2)
    address = {"privateIpAddress": instance.address, "privateDnsName": instance.name}
    place = {"subnetId": "subnet-0123456789abcdef0", "vpcId": vpc, "groupSet": security_groups, **address}
    attached = {"status": "attached", "attachTime": _TIME, "deleteOnTermination": "true"}
    interfaces = [
        _xml(
            **place,
            networkInterfaceId=new_id("eni"),
            ownerId=ACCOUNT,
            status="in-use",
            macAddress=dice.randbytes(6).hex(":"),
            sourceDestCheck="true",
            interfaceType="interface",
            attachment=_xml(attachmentId=new_id("eni-attach"), deviceIndex=str(index), **attached),
            privateIpAddressesSet=_each(
                "item", [_xml(**address, primary="false"), *(pod_address() for _ in range(14))]
            ),
        )
        for index in range(2)
    ]
    tags = {"aws:autoscaling:groupName": instance.group, **_USUAL_TAGS}
    item = _xml(
        **place,
        instanceId=instance.id,
        imageId="ami-0123456789abcdef0",
        instanceState=_xml(code="16", name="running"),
        instanceType="m5.xlarge",
        launchTime=_TIME,
        usageOperationUpdateTime=_TIME,
        placement=_xml(availabilityZone=f"{REGION}a", tenancy="default"),
        monitoring=_xml(state="disabled"),
        architecture="x86_64",
        rootDeviceType="ebs",
        rootDeviceName="/dev/xvda",
        blockDeviceMapping=_xml(
            item=_xml(deviceName="/dev/xvda", ebs=_xml(volumeId=new_id("vol"), **attached))
        ),
        virtualizationType="hvm",
        clientToken=f"fleet-{uuid.UUID(int=dice.getrandbits(128))}-0",
        hypervisor="xen",
        iamInstanceProfile=_xml(
            arn=f"arn:aws:iam::{ACCOUNT}:instance-profile/nodes", id="AIPA0123456789ABCDEF0"
        ),
        cpuOptions=_xml(coreCount="2", threadsPerCore="2"),
        metadataOptions=_xml(
            state="applied", httpTokens="required", httpPutResponseHopLimit="2", httpEndpoint="enabled"
        ),
        privateDnsNameOptions=_xml(hostnameType="ip-name", enableResourceNameDnsARecord="false"),
        platformDetails="Linux/UNIX",
        usageOperation="RunInstances",
        tagSet=_each("item", [_xml(key=key, value=value) for key, value in tags.items()]),
        networkInterfaceSet=_each("item", interfaces),
    )
    return _xml(item=_xml(reservationId=new_id("r"), ownerId=ACCOUNT, instancesSet=_xml(item=item)))
