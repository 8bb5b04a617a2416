"""The stack's settings, read from the environment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from node_labeler.model import key_problem
from node_labeler.reasons import Failure, Reason

MAX_WAIT_SECONDS = 840

ENVIRONMENT = {
    "ClusterName": "CLUSTER_NAME",
    "HookName": "HOOK_NAME",
    "KubeconfigSecret": "KUBECONFIG_SECRET",
    "VpcId": "VPC_ID",
    "WaitSeconds": "WAIT_SECONDS",
    "NodeIdentity": "NODE_IDENTITY",
    "TrustInstanceTags": "TRUST_INSTANCE_TAGS",
    "AllowProtected": "ALLOW_PROTECTED",
    "DryRun": "DRY_RUN",
    "MaxRemovals": "MAX_REMOVALS",
    "ReadClusterTags": "READ_CLUSTER_TAGS",
}
"""Each stack parameter's environment variable."""


def default_name(cluster: str) -> str:
    """Return what the hook is called unless the operator says otherwise."""
    return f"node-labeler-{cluster}"


def stack_name(cluster: str) -> str:
    """Return the stack's default name. A cluster's name may contain underscores, but a stack's may not."""
    return default_name(cluster).replace("_", "-")


@dataclass(frozen=True, slots=True)
class Settings:
    cluster_name: str
    hook_name: str
    kubeconfig_secret: str = ""
    vpc_id: str = ""
    wait_seconds: int = 300
    node_identity: str = "name"
    trust_instance_tags: bool = True
    allow_protected: frozenset[str] = frozenset()
    dry_run: bool = False
    problems: tuple[str, ...] = ()
    unknown_to_eks: bool = False
    """A command sets this when it uses the operator's kubeconfig for a cluster that is not on EKS."""
    approves_every_loss: bool = False
    """Whether MaxRemovals is unlimited. Otherwise every loss waits for approval."""
    read_cluster_tags: bool = True

    @property
    def off_eks(self) -> bool:
        return bool(self.kubeconfig_secret) or self.unknown_to_eks

    @classmethod
    def read(cls, environment: Mapping[str, str]) -> "Settings":
        """Collect the problems instead of raising, so that a misconfigured sweep can still hold hooks."""
        reader = _Environment(environment)
        cluster = reader.text("ClusterName", r"[0-9A-Za-z][\w-]{0,99}", "the cluster's name", required=True)
        hook = reader.text("HookName", r"[\w/-]{1,255}", "letters, digits, '-', '_' and '/'")
        secret = reader.text("KubeconfigSecret", r"\S+", "a secret's name or ARN")
        vpc = reader.text(
            "VpcId", r"vpc-[0-9a-f]+", "the id of the nodes' VPC, such as vpc-0a1b2c3d", required=bool(secret)
        )
        # An earlier release's stack may have any number here, and each means 0.
        removals = reader.text("MaxRemovals", r"(?i)\d{1,9}|unlimited", "0 or unlimited")
        return cls(
            cluster_name=cluster,
            hook_name=hook or (cluster and default_name(cluster)),
            kubeconfig_secret=secret,
            vpc_id=vpc,
            wait_seconds=reader.seconds("WaitSeconds", default=300, most=MAX_WAIT_SECONDS),
            node_identity=reader.choice("NodeIdentity", "name", "address"),
            trust_instance_tags=reader.choice("TrustInstanceTags", "true", "false") == "true",
            allow_protected=reader.keys("AllowProtected"),
            dry_run=reader.choice("DryRun", "false", "true") == "true",
            approves_every_loss=removals.lower() == "unlimited",
            read_cluster_tags=reader.choice("ReadClusterTags", "true", "false") == "true",
            problems=tuple(reader.problems),
        )

    def check(self) -> None:
        if self.problems:
            raise Failure(Reason.MISCONFIGURED, " ".join(self.problems))


class _Environment:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self.problems: list[str] = []

    def text(self, parameter: str, pattern: str, expected: str, *, required: bool = False) -> str:
        value = self._raw(parameter)
        if re.fullmatch(pattern, value, re.ASCII):
            return value
        if value or required:
            self._reject(parameter, expected)
        return ""

    def choice(self, parameter: str, default: str, other: str) -> str:
        return self.text(parameter, f"(?i){default}|{other}", f"{default} or {other}").lower() or default

    def seconds(self, parameter: str, *, default: int, most: int) -> int:
        expected = f"a whole number from 0 to {most}"
        value = int(self.text(parameter, r"\d{1,9}", expected) or default)
        if value > most:
            self._reject(parameter, expected)
        return min(value, most)

    def keys(self, parameter: str) -> frozenset[str]:
        keys = frozenset(self._raw(parameter).replace(",", " ").split())
        if any(map(key_problem, keys)):
            self._reject(parameter, "label or taint keys, separated by commas")
        return keys

    def _raw(self, parameter: str) -> str:
        return self._environment.get(ENVIRONMENT[parameter], "").strip()

    def _reject(self, parameter: str, expected: str) -> None:
        value = self._raw(parameter)
        # Someone may paste the kubeconfig itself where its secret's name belongs.
        state = "not valid" if parameter == "KubeconfigSecret" else ascii(value)
        if not value:
            state = "not set"
        self.problems.append(
            f"{ENVIRONMENT[parameter]} is {state}: set the stack parameter {parameter} to {expected}."
        )
