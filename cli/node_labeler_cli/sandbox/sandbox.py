"""The sandbox as a whole."""

import os
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from node_labeler.model import INSTANCE_ID
from node_labeler.settings import ENVIRONMENT
from node_labeler_cli.assets import FUNCTIONS, MANIFESTS
from node_labeler_cli.sandbox.account import (
    CLUSTER,
    FUNCTION_KEY,
    OPERATOR_KEY,
    aws_environment,
    without_accounts,
)
from node_labeler_cli.sandbox.clock import SandboxClock
from node_labeler_cli.sandbox.cloud import Cloud
from node_labeler_cli.sandbox.cluster import NODES, NodeView, SandboxCluster
from node_labeler_cli.sandbox.control_plane import ControlPlane, kubeconfig
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.fleet import SandboxGroup, SandboxInstance, run_instance, spell_tags
from node_labeler_cli.sandbox.functions import LocalFunction, ProcessFunction
from node_labeler_cli.sandbox.node_group import SandboxNodeGroup
from node_labeler_cli.sandbox.proxy import Proxy
from node_labeler_cli.sandbox.stack import Deployment, Stacks
from node_labeler_cli.sandbox.webhook import mutating_webhook

SECRET = "kubeconfig"
GATED_LABELS = {"eks.amazonaws.com/nodegroup": "gpu"}
"""What the shipped admission policy selects."""


class Sandbox:
    """While it is open, this process's own AWS settings point at it, and away from any real account."""

    def __enter__(self) -> "Sandbox":
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="node-labeler-")))
            self.clock = SandboxClock()
            self.plane = ControlPlane(self.folder, stack)
            self.cluster = SandboxCluster(self.plane)
            stack.enter_context(mock.patch.dict(os.environ, without_accounts(os.environ), clear=True))
            # If these were unset, the user's own files would be used.
            os.environ.update(AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
            self.aws = Cloud(self.clock, stack)
            os.environ.update(self.operator_environment)
            self._scene = stack.enter_context(ExitStack())
            self._reset_account()
            self.plane.wait_until_ready()
            self.apply_rbac()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def reset(self) -> None:
        """Empty the account and the cluster. This is much faster than starting a new sandbox."""
        self._scene.close()
        self.clock.reset()
        self.plane.authenticator.reset()
        self.cluster.reset()
        self._reset_account()

    @property
    def operator_environment(self) -> dict[str, str]:
        """What the AWS CLI, kubectl and node-labeler need to work on the sandbox."""
        return aws_environment(self.aws.url, OPERATOR_KEY) | {"KUBECONFIG": str(self.plane.kubeconfig)}

    def function_environment(self, **parameters: object) -> dict[str, str]:
        """A function's environment under these stack parameters, such as `WaitSeconds=0`."""
        settings = {
            ENVIRONMENT[name]: str(value) for name, value in {"ClusterName": CLUSTER, **parameters}.items()
        }
        return aws_environment(self.aws.url, FUNCTION_KEY) | settings

    def function(self, name: str, **parameters: object) -> LocalFunction:
        return LocalFunction(name, FUNCTIONS / name, self.function_environment(**parameters), self.clock)

    def process(self, name: str, **parameters: object) -> ProcessFunction:
        return self.host(ProcessFunction(name, FUNCTIONS / name, self.function_environment(**parameters)))

    def host(self, function: ProcessFunction) -> ProcessFunction:
        """Make sure that the function's process is stopped when the sandbox is reset or closed."""
        self._scene.callback(function.close)
        return function

    def group(
        self,
        name: str,
        tags: Mapping[str, str] | None = None,
        *,
        hooked: bool = True,
        template_tags: Mapping[str, str] | None = None,
        user_data: str | bytes = "",
        **ours: str,
    ) -> SandboxGroup:
        """An empty Auto Scaling group. `roles="gpu"` stands for the tag node-labeler:roles, and so on."""
        group = SandboxGroup(self.aws, self.cluster, name, template_tags or {}, user_data)
        group.tag(spell_tags(tags, ours))
        if hooked:
            group.hook()
        return group

    def node_group(
        self,
        name: str,
        tags: Mapping[str, str] | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        taints: Sequence[str] = (),
        ami_type: str = "CUSTOM",
        hooked: bool = True,
        **ours: str,
    ) -> SandboxNodeGroup:
        """An empty managed node group with exactly this name; `terraform_name` gives one with a suffix.

        Whatever its AMI, a Node has the node group's labels and taints only if it registers with them.
        """
        node_group = SandboxNodeGroup(self.aws, self.cluster, name, labels or {}, taints, ami_type)
        node_group.tag(tags, **ours)
        if hooked:
            node_group.group.hook()
        return node_group

    def tag_cluster(self, tags: Mapping[str, str] | None = None, **ours: str) -> None:
        self.aws.client("eks").tag_resource(resourceArn=self.aws.eks.arn, tags=spell_tags(tags, ours))

    def untag_cluster(self, *keys: str) -> None:
        self.aws.client("eks").untag_resource(resourceArn=self.aws.eks.arn, tagKeys=keys)

    def tag_secret(self, tags: Mapping[str, str] | None = None, **ours: str) -> None:
        """Tag the secret that `off_eks` has stored."""
        pairs = [{"Key": key, "Value": value} for key, value in spell_tags(tags, ours).items()]
        self.aws.client("secretsmanager").tag_resource(SecretId=SECRET, Tags=pairs)

    def untag_secret(self, *keys: str) -> None:
        self.aws.client("secretsmanager").untag_resource(SecretId=SECRET, TagKeys=keys)

    def instance(self, tags: Mapping[str, str] | None = None, **options: Any) -> SandboxInstance:
        """An instance in no group, such as Karpenter and Cluster API launch."""
        return run_instance(self.aws, self.cluster, tags or {}, **options)

    def instance_in_another_vpc(
        self, tags: Mapping[str, str] | None = None, **options: Any
    ) -> SandboxInstance:
        """An instance in no group, in a new VPC that has the same addresses as the cluster's."""
        _, subnet_id = self.aws.network()
        return self.instance(tags, subnet_id=subnet_id, **options)

    def proxy(self) -> Proxy:
        """Functions made from now on reach the API server through this."""
        proxy = Proxy(self.plane)
        self._scene.callback(proxy.stop)
        self.aws.point_cluster_at(proxy.url, proxy.authority.certificate)
        return proxy

    def second_cluster(self) -> SandboxCluster:
        """Start another control plane. Functions find the one that `aws.point_cluster_at` last named."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        plane = ControlPlane(folder, self._scene)
        plane.wait_until_ready()
        self.apply_rbac(cluster := SandboxCluster(plane))
        return cluster

    def deploy(self, **parameters: object) -> Deployment:
        """Let commands find a stack with these parameters, and invoke its launch function."""
        given = {name: str(value) for name, value in {"ClusterName": CLUSTER, **parameters}.items()}
        settings = {name: value for name, value in given.items() if name in ENVIRONMENT}
        self.stacks.deployed = Deployment(given, lambda: self.process("launch", **settings))
        return self.stacks.deployed

    def on_outposts(self, *, etcd_instance_type: str | None = None) -> None:
        """Make the cluster a local one on Outposts.

        It takes only tokens that are signed for its id or, if etcd has instances of its own, for its name.
        """
        cluster_id = self.aws.move_cluster_to_outposts(etcd_instance_type)
        self.plane.authenticator.cluster_id = CLUSTER if etcd_instance_type else cluster_id

    def off_eks(self, content: str | None = None) -> dict[str, str]:
        """Store a kubeconfig, by default one with a token, and give the stack parameters that use it."""
        plane = self.plane
        content = content or kubeconfig(
            plane.url, plane.authority.certificate, {"token": plane.labeler_token}
        )
        secret = self.aws.client("secretsmanager").create_secret(Name=SECRET, SecretString=content)
        return {"KubeconfigSecret": secret["Name"], "VpcId": self.aws.vpc_id}

    @contextmanager
    def gate_policy(
        self, manifest: str | None = None, labels: Mapping[str, str] = GATED_LABELS
    ) -> Iterator[None]:
        """Enforce the admission policy inside this block.

        `labels` must be labels that its selector matches.
        """
        manifest = manifest or (MANIFESTS / "gate-v1beta1.yaml").read_text()
        probe = {"metadata": {"name": "probe", "labels": labels}}

        def gates() -> bool:
            return NodeView(self.cluster.request("POST", f"{NODES}?dryRun=All", probe)).gated

        self.cluster.kubectl("apply", "-f", "-", stdin=manifest)
        try:
            wait_for(gates, "the admission policy")
            yield
        finally:
            self.cluster.kubectl(
                "delete", "--wait=false", "mutatingadmissionpolicybinding,mutatingadmissionpolicy", "--all"
            )
            wait_for(lambda: not gates(), "the admission policy to go")

    def webhook(
        self,
        *,
        drop_labels: Collection[str] = (),
        drop_taints: Collection[str] = (),
        selector: Mapping[str, str] | None = None,
        down: bool = False,
        spare_dry_runs: bool = False,
    ) -> AbstractContextManager[None]:
        """For a while, a mutating webhook drops these keys from each Node that the labeler updates.

        `selector` limits it to Nodes with those labels. If it is `down`, the API server cannot reach it and
        refuses the update. With `spare_dry_runs`, only real writes lose keys.
        """
        return mutating_webhook(
            self.cluster,
            drop_labels=drop_labels,
            drop_taints=drop_taints,
            selector=selector or {},
            down=down,
            spare_dry_runs=spare_dry_runs,
        )

    def wait_for_watch(self, count: int = 1) -> None:
        """Wait until this many invocations of launch are waiting for a Node, with all their watches open.

        Each opens either one watch on all Nodes, or two by name: the instance id and the private DNS name.
        """

        def waiting() -> int:
            names = self.cluster.watched_names()
            by_id = [bool(INSTANCE_ID.fullmatch(name)) for name in names if name]
            return names.count(None) + min(by_id.count(True), by_id.count(False))

        wait_for(lambda: waiting() >= count, "the labeler to watch Nodes")

    def apply_rbac(self, cluster: SandboxCluster | None = None) -> None:
        target = cluster or self.cluster
        target.kubectl("apply", "--validate=false", "-f", str(MANIFESTS / "rbac.yaml"))
        wait_for(lambda: target.allows("patch", "nodes") and target.allows("create", "events"), "RBAC")

    @contextmanager
    def without_right(self, verb: str) -> Iterator[None]:
        """Remove this verb from the labeler's ClusterRole inside this block."""
        path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/node-labeler"
        (rule,) = self.cluster.request("GET", path)["rules"]

        def grant(verbs: list[str]) -> None:
            self.cluster.request("PATCH", path, {"rules": [rule | {"verbs": verbs}]})
            wait_for(lambda: self.cluster.allows(verb, "nodes") == (verb in verbs), "RBAC")

        grant([each for each in rule["verbs"] if each != verb])
        try:
            yield
        finally:
            grant(rule["verbs"])

    def _reset_account(self) -> None:
        self.aws.reset()
        self.stacks = Stacks(self.aws)
        self.aws.point_cluster_at(self.plane.url, self.plane.authority.certificate)
