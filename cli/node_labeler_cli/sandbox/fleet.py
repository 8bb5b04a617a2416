"""Handles on the sandbox's groups and instances."""

import base64
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from node_labeler.aws.hooks import LAUNCHING
from node_labeler.model import GROUP_TAG
from node_labeler_cli.sandbox.account import ACCOUNT, HOOK, REGION
from node_labeler_cli.sandbox.cloud import Cloud
from node_labeler_cli.sandbox.cluster import GATE_TAINT, Json, NodeView, SandboxCluster
from node_labeler_cli.sandbox.lifecycle import GROUP, POOL, envelope

IMAGE = "ami-0123456789abcdef0"


def spell_tags(tags: Mapping[str, str] | None, ours: Mapping[str, str]) -> dict[str, str]:
    """Lets a test write `roles="gpu"` for the tag node-labeler:roles."""
    return {**(tags or {}), **{f"node-labeler:{key.replace('_', '-')}": value for key, value in ours.items()}}


class SandboxInstance:
    def __init__(self, cloud: Cloud, cluster: SandboxCluster, raw: Any) -> None:
        self._cloud = cloud
        self._cluster = cluster
        self._raw = raw
        self.id: str = raw.id
        self.address: str = raw.private_ip
        self.dns_name: str = raw.private_dns_name
        self.provider_id = f"aws:///{REGION}a/{self.id}"
        self.node_name = self.dns_name

    @property
    def state(self) -> str:
        """Its lifecycle state in its group."""
        with self._cloud.backend():
            return self._cloud.lifecycle.members[self.id].lifecycle_state

    @property
    def events(self) -> list[Json]:
        return [
            event for event in self._cloud.lifecycle.events if event["detail"]["EC2InstanceId"] == self.id
        ]

    @property
    def event(self) -> Json:
        """The latest lifecycle event for the labeler's hook."""
        return [event for event in self.events if event["detail"]["LifecycleHookName"] == HOOK][-1]

    @property
    def running_event(self) -> Json:
        arn = f"arn:aws:ec2:{REGION}:{ACCOUNT}:instance/{self.id}"
        detail = {"instance-id": self.id, "state": "running"}
        return envelope(
            "aws.ec2", "EC2 Instance State-change Notification", detail, arn, self._raw.launch_time
        )

    @property
    def node(self) -> NodeView:
        return self._cluster.node(self.node_name)

    def register(
        self,
        name: str | None = None,
        *,
        provider_id: str | None = None,
        address: str | None = None,
        gated: bool = False,
        taints: Sequence[str] = (),
        **rest: Any,
    ) -> NodeView:
        """Join the cluster as its kubelet would: by default, as on EKS."""
        self.node_name = name or self.node_name
        if provider_id is None:
            provider_id = self.provider_id
        if address is None:
            address = self.address
        if gated:
            taints = [*taints, GATE_TAINT]
        return self._cluster.register(
            self.node_name, provider_id=provider_id, address=address, taints=taints, **rest
        )

    def tag(self, tags: Mapping[str, str] | None = None, **ours: str) -> None:
        with self._cloud.backend():
            self._raw.add_tags(spell_tags(tags, ours))

    def untag(self, *keys: str) -> None:
        self._cloud.client("ec2").delete_tags(Resources=[self.id], Tags=[{"Key": key} for key in keys])

    def backdate(self, *, minutes: float) -> None:
        """Make the instance look that much older.

        Its LaunchTime stays, as it would after a stop and start.
        """
        self._raw.nics[0].attach_time -= timedelta(minutes=minutes)

    def age(self, *, minutes: float) -> None:
        """Make the instance look as if it was launched that much earlier and has run ever since."""
        self.backdate(minutes=minutes)
        self._raw.launch_time -= timedelta(minutes=minutes)

    def add_interface(self, address: str) -> int:
        """Attach another network interface with this primary address, and give its device index."""
        with self._cloud.backend():
            index = len(self._raw.nics)
            interface = self._cloud.ec2.create_network_interface(self._raw.subnet_id, address)
            self._raw.attach_eni(interface, index)
            return index

    def add_address(self, address: str, *, interface: int = 0) -> None:
        """Give the interface with this device index a secondary IPv4 address, or an IPv6 address."""
        with self._cloud.backend():
            nic = self._raw.nics[interface]
            if ":" in address:
                nic.ipv6_addresses.append(address)
            else:
                nic.private_ip_addresses.append({"Primary": False, "PrivateIpAddress": address})

    def move_to(self, subnet_id: str) -> None:
        """Make the instance look as if it was launched in this subnet."""
        self._raw._subnet_id = subnet_id

    def stop(self) -> None:
        """Stop the instance. It keeps its place in its group, and its Node stays."""
        with self._cloud.backend():
            self._raw.stop()

    def start(self) -> None:
        """Start the instance again. As in EC2, that resets its LaunchTime, but not its first interface's."""
        with self._cloud.backend():
            self._raw.start()
            self._raw.launch_time = self._cloud.clock().replace(tzinfo=None)

    def leave_pool(self) -> None:
        with self._cloud.backend():
            self._cloud.lifecycle.admit(self._cloud.lifecycle.members[self.id], GROUP)

    def detach(self) -> None:
        self._leave_group("Detached")
        self.untag(GROUP_TAG)

    def terminate(self) -> None:
        self._leave_group("Terminated")
        with self._cloud.backend():
            self._raw.terminate()

    def _leave_group(self, state: str) -> None:
        with self._cloud.backend():
            if member := self._cloud.lifecycle.members.get(self.id):
                self._cloud.lifecycle.remove(member, state)


def _adopt(
    cloud: Cloud, cluster: SandboxCluster, raw: Any, address: str | None, profile: str | None
) -> SandboxInstance:
    raw.nics[0].attach_time = raw.launch_time
    if address:
        raw.nics[0].private_ip_address = address
        raw.nics[0].private_ip_addresses = [{"Primary": True, "PrivateIpAddress": address}]
    if profile:
        raw.iam_instance_profile = {
            "Arn": f"arn:aws:iam::{ACCOUNT}:instance-profile/{profile}",
            "Id": "AIPA0",
        }
    return SandboxInstance(cloud, cluster, raw)


def run_instance(
    cloud: Cloud,
    cluster: SandboxCluster,
    tags: Mapping[str, str],
    *,
    address: str | None = None,
    profile: str | None = None,
    subnet_id: str | None = None,
    spot: bool = False,
) -> SandboxInstance:
    with cloud.backend():
        reservation = cloud.ec2.run_instances(
            IMAGE,
            1,
            None,
            [],
            instance_type="m5.xlarge",
            is_instance_type_default=False,
            subnet_id=subnet_id or cloud.subnet_id,
            tags={"instance": dict(tags)},
            region_name=REGION,
            lifecycle="spot" if spot else None,
        )
        return _adopt(cloud, cluster, reservation.instances[0], address, profile)


class SandboxGroup:
    def __init__(
        self,
        cloud: Cloud,
        cluster: SandboxCluster,
        name: str,
        template_tags: Mapping[str, str],
        user_data: str | bytes,
    ) -> None:
        self._cloud = cloud
        self._cluster = cluster
        self._api = cloud.client("autoscaling")
        self.name = name
        data: Json = {"ImageId": IMAGE, "InstanceType": "m5.xlarge"}
        if user_data:
            content = user_data.encode() if isinstance(user_data, str) else user_data
            data["UserData"] = base64.b64encode(content).decode()
        if template_tags:
            pairs = [{"Key": key, "Value": value} for key, value in template_tags.items()]
            data["TagSpecifications"] = [{"ResourceType": "instance", "Tags": pairs}]
        template_name = f"template-{len(cloud.ec2.launch_templates)}"
        cloud.client("ec2").create_launch_template(LaunchTemplateName=template_name, LaunchTemplateData=data)
        self.template_name = template_name
        self._api.create_auto_scaling_group(
            AutoScalingGroupName=name,
            LaunchTemplate={"LaunchTemplateName": template_name, "Version": "$Latest"},
            MinSize=0,
            MaxSize=10_000,
            VPCZoneIdentifier=cloud.subnet_id,
        )
        self._raw: Any = cloud.autoscaling.autoscaling_groups[name]

    @property
    def tags(self) -> dict[str, str]:
        return {tag["Key"]: tag.get("Value", "") for tag in self._raw.tags}

    def tag(self, tags: Mapping[str, str] | None = None, *, propagate: bool = False, **ours: str) -> None:
        common = {
            "ResourceId": self.name,
            "ResourceType": "auto-scaling-group",
            "PropagateAtLaunch": propagate,
        }
        if spelled := spell_tags(tags, ours):
            self._api.create_or_update_tags(
                Tags=[{"Key": k, "Value": v, **common} for k, v in spelled.items()]
            )

    def untag(self, *keys: str) -> None:
        common = {"ResourceId": self.name, "ResourceType": "auto-scaling-group"}
        self._api.delete_tags(Tags=[{"Key": key, **common} for key in keys])

    def hook(self, name: str = HOOK, *, timeout: int = 900, default: str = "CONTINUE") -> None:
        self._api.put_lifecycle_hook(
            AutoScalingGroupName=self.name,
            LifecycleHookName=name,
            LifecycleTransition=LAUNCHING,
            HeartbeatTimeout=timeout,
            DefaultResult=default,
        )

    def launch(
        self, *, address: str | None = None, profile: str | None = None, into_pool: bool = False
    ) -> SandboxInstance:
        with self._cloud.backend():
            if into_pool:
                self._raw.put_warm_pool(None, 0, "Stopped", None)
            self._raw.replace_autoscaling_group_instances(1, self._raw.get_propagated_tags())
            member = self._raw.instance_states[-1]
            self._cloud.lifecycle.admit(member, POOL if into_pool else GROUP)
            self._raw.desired_capacity = len(self._raw.instance_states)
            return _adopt(self._cloud, self._cluster, member.instance, address, profile)

    def launch_many(self, count: int) -> list[SandboxInstance]:
        return [self.launch() for _ in range(count)]
