"""A handle on a managed node group."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from node_labeler_cli.sandbox.account import ACCOUNT, CLUSTER
from node_labeler_cli.sandbox.cloud import Cloud
from node_labeler_cli.sandbox.cluster import SandboxCluster, taint_json
from node_labeler_cli.sandbox.fleet import SandboxGroup, SandboxInstance, spell_tags


class SandboxNodeGroup:
    """`tags` are the node group's own. As on EKS, they do not reach `group`, its Auto Scaling group."""

    def __init__(
        self,
        cloud: Cloud,
        cluster: SandboxCluster,
        name: str,
        labels: Mapping[str, str],
        taints: Sequence[str],
        ami_type: str = "CUSTOM",
    ) -> None:
        self._api = cloud.client("eks")
        self.name = name
        self.group = SandboxGroup(cloud, cluster, f"eks-{name}-1ac5e2f0", {}, "")
        from_eks = {
            "eks:cluster-name": CLUSTER,
            "eks:nodegroup-name": name,
            f"kubernetes.io/cluster/{CLUSTER}": "owned",
            f"k8s.io/cluster-autoscaler/{CLUSTER}": "owned",
            "k8s.io/cluster-autoscaler/enabled": "true",
        }
        self.group.tag(from_eks, propagate=True)
        with cloud.backend():
            self._raw: Any = cloud.eks_backend.create_nodegroup(
                CLUSTER,
                f"arn:aws:iam::{ACCOUNT}:role/nodes",
                name,
                [cloud.subnet_id],
                ami_type=ami_type,
                labels=dict(labels),
                taints=[_as_eks_spells(taint) for taint in taints],
                tags={},
            )
            self._raw.resources = {"autoScalingGroups": [{"name": self.group.name}]}
        self.arn: str = self._raw.arn

    @property
    def tags(self) -> dict[str, str]:
        return dict(self._raw.tags)

    def tag(self, tags: Mapping[str, str] | None = None, **ours: str) -> None:
        if spelled := spell_tags(tags, ours):
            self._api.tag_resource(resourceArn=self.arn, tags=spelled)

    def untag(self, *keys: str) -> None:
        self._api.untag_resource(resourceArn=self.arn, tagKeys=keys)

    def still_creating(self) -> None:
        """EKS does not name the Auto Scaling group yet, although its first instances may be running."""
        self._raw.status, self._raw.resources = "CREATING", None

    def launch(self, **options: Any) -> SandboxInstance:
        return self.group.launch(**options)

    def launch_many(self, count: int) -> list[SandboxInstance]:
        return self.group.launch_many(count)


def _as_eks_spells(taint: str) -> dict[str, str]:
    fields = taint_json(taint)
    fields["effect"] = re.sub("(?<=[a-z])(?=[A-Z])", "_", fields["effect"]).upper()
    return {name: value for name, value in fields.items() if value}
