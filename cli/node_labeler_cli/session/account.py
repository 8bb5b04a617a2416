"""The operator's AWS account, and the installation in it."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import boto3
from botocore import xform_name

from node_labeler.aws.calls import CONFIG, AwsFailure, call
from node_labeler.settings import ENVIRONMENT, Settings, stack_name
from node_labeler.tags.clusters import stack_spelling
from node_labeler.timing import Deadline
from node_labeler_cli.errors import CannotRun, suggest
from node_labeler_cli.options import Where
from node_labeler_cli.session import terraform
from node_labeler_cli.terminal import warn

NO_DEADLINE = Deadline()
"""Commands have no deadline, since the operator can press Ctrl-C and each call has its own timeout."""
UNSEEN = (
    "No stack was found, and the search for a Terraform installation was denied. So the default settings are "
    "assumed, which may not be the installation's."
)
_BEFORE_THEY_EXISTED = {"MaxRemovals": "unlimited", "ReadClusterTags": "false"}
"""How a release behaves that is too old to have these parameters."""
_NEEDED_OUTPUTS = ("LaunchFunction", "LogGroup", "RoleArn")


@dataclass(frozen=True)
class Stack:
    """An installation. One that Terraform made is described in the terms of a stack."""

    name: str
    status: str
    parameters: Mapping[str, str]
    outputs: Mapping[str, str]
    by_terraform: bool = False
    where: Where | None = field(default=None, compare=False)
    """How the command found it, so that the commands in its advice find it too."""

    @classmethod
    def of(cls, raw: Mapping[str, Any]) -> "Stack":
        return cls(
            raw["StackName"],
            raw["StackStatus"],
            {each["ParameterKey"]: each.get("ParameterValue", "") for each in raw.get("Parameters", [])},
            {each["OutputKey"]: each["OutputValue"] for each in raw.get("Outputs", [])},
        )

    @property
    def title(self) -> str:
        """Return the name that messages use for the installation. It follows the word "the"."""
        return f"{'Terraform installation' if self.by_terraform else 'stack'} {self.name}"

    @property
    def version(self) -> str:
        """Return the installed version, or "" if it is unknown. The first release had no Version output."""
        return self.outputs.get("Version", "0.1.0")

    @property
    def has_old_defaults(self) -> bool:
        """Say whether it is older than 0.4.0, which turned on the brake, the cluster's tags and watching."""
        return self.version.startswith(("0.1.", "0.2.", "0.3."))

    @property
    def watches_instances(self) -> bool:
        default = "false" if self.has_old_defaults else "true"
        return self.parameters.get("WatchInstances", default) == "true"

    def spelling(self, parameter: str) -> str:
        return re.sub(r"(?<=.)(?=[A-Z])", "_", parameter).lower() if self.by_terraform else parameter

    def how_to_set(self, parameter: str, value: str) -> str:
        """Return a clause that says how to change one setting. Add no full stop to its command."""
        if self.by_terraform:
            return f"apply the Terraform module with {self.spelling(parameter)} = {value}"
        cluster = self.parameters["ClusterName"]
        return f"run {install_command(self.where, cluster, '--set', f'{parameter}={value}')}"

    @property
    def settings(self) -> Settings:
        parameters = dict(self.parameters)
        if self.has_old_defaults:
            parameters = _BEFORE_THEY_EXISTED | parameters
        return Settings.read({ENVIRONMENT[k]: v for k, v in parameters.items() if k in ENVIRONMENT})

    @property
    def has_brake(self) -> bool:
        """Say whether its own functions let every loss wait. `settings` says what today's would do."""
        if self.has_old_defaults:
            return self.parameters.get("MaxRemovals") == "0"
        return not self.settings.approves_every_loss

    @property
    def missing_outputs(self) -> list[str]:
        return [name for name in _NEEDED_OUTPUTS if name not in self.outputs]

    @property
    def works(self) -> bool:
        """Say whether its functions are there to answer a hook."""
        if self.missing_outputs:
            return False
        return self.status == "CREATE_COMPLETE" or self.status.startswith(("UPDATE_", "IMPORT_"))


def is_denial(failure: AwsFailure) -> bool:
    return failure.code.startswith(("AccessDenied", "AuthorizationError", "UnauthorizedOperation"))


def install_command(where: Where | None, cluster: str, *flags: str) -> str:
    """Return the command that installs or changes the cluster's stack, connecting as this one did."""
    words = ["node-labeler", "install", "--cluster", cluster, *flags]
    for name in ("stack", "profile", "region", "kubeconfig", "context"):
        if value := getattr(where, name, None):
            words += [f"--{name}", str(value)]
    return shlex.join(words)


def _refuse_contradiction(read_cluster_tags: bool | None, stack: Stack) -> None:
    if read_cluster_tags is None or read_cluster_tags == stack.settings.read_cluster_tags:
        return
    if read_cluster_tags:
        flag, habit, value = "--read-cluster-tags", "does not read them", "true"
    else:
        flag, habit, value = "--no-read-cluster-tags", "reads them", "false"
    raise CannotRun(
        f"{flag} is for a cluster with no stack, and {stack.name} {habit}. "
        f"Leave the flag out, or {stack.how_to_set('ReadClusterTags', value)}"
    )


class Account:
    def __init__(self, where: Where) -> None:
        self.where = where
        # The AWS CLI reads AWS_REGION, which boto3 does not.
        self.session = boto3.Session(
            profile_name=where.profile, region_name=where.region or os.environ.get("AWS_REGION")
        )
        if not self.session.region_name:
            raise CannotRun("No AWS region is set. Pass --region, or set AWS_REGION.")
        self.region = self.session.region_name
        self.terraform_denied = False
        """Whether a Terraform installation may exist that could not be looked for."""
        self._clients: dict[str, Any] = {}
        self._eks_clusters: dict[str, Any] = {}
        self._warned: set[str] = set()

    def ask(self, action: str, **arguments: object) -> Any:
        """Make the call that IAM names `action`, such as eks:DescribeCluster."""
        client, method = self._method(action)
        return call(action, NO_DEADLINE, lambda: getattr(client, method)(**arguments))

    def find(self, action: str, **arguments: object) -> Any:
        """Make the call as `ask` does, but return None if the resource does not exist."""
        try:
            return self.ask(action, **arguments)
        except AwsFailure as failure:
            if (
                "NotFound" in failure.code
                or failure.code in {"NoSuchEntity", "AWS.SimpleQueueService.NonExistentQueue"}
                or "does not exist" in failure.message
            ):
                return None
            raise

    def collect(self, action: str, query: str, **arguments: object) -> list[Any]:
        """Make the call, and return what the JMESPath `query` selects from every page of the reply."""
        client, method = self._method(action)
        paginator = client.get_paginator(method)
        return call(
            action, NO_DEADLINE, lambda: [*filter(None, paginator.paginate(**arguments).search(query))]
        )

    def eks_cluster(self, name: str) -> Any:
        """Describe the EKS cluster, once, or return None if there is none."""
        if name not in self._eks_clusters:
            reply = self.find("eks:DescribeCluster", name=name)
            self._eks_clusters[name] = reply["cluster"] if reply else None
        return self._eks_clusters[name]

    def no_such_cluster(self, name: str, hint: str = "") -> CannotRun:
        near = suggest(name, self.collect("eks:ListClusters", "clusters"))
        return CannotRun(f"There is no EKS cluster {name} in {self.region}, and no stack for it.{near}{hint}")

    def installation(self, cluster: str | None) -> tuple[Settings, Stack | None]:
        """Return the installation's settings, so that commands agree with the functions.

        If nothing is installed, return the default settings.
        """
        if not cluster and not self.where.stack:
            raise CannotRun("Name the cluster with --cluster.")
        cluster = stack_spelling(cluster or "")
        settings = Settings.read({"CLUSTER_NAME": cluster})
        if cluster and settings.problems:
            raise CannotRun(
                f"{cluster!a} is not a cluster's name. Give the name alone, not an ARN or a context."
            )
        stack = self._stack(self.where.stack) if self.where.stack else self._either_kind(cluster)
        if stack is None:
            return replace(settings, read_cluster_tags=self._reads_tags_with_no_stack(cluster)), None
        served = stack.parameters.get("ClusterName")
        if not served and stack.status == "REVIEW_IN_PROGRESS":
            raise CannotRun(
                f"The stack {stack.name} was begun, but never deployed. "
                f"Run {install_command(self.where, cluster or 'CLUSTER')}"
            )
        if not served:
            raise CannotRun(f"The stack {stack.name} is not node-labeler's. Name the right one with --stack.")
        if cluster and served != cluster:
            raise CannotRun(
                f"The {stack.title} serves the cluster {served}, not {cluster}. "
                f"Check {'--cluster' if stack.by_terraform else '--stack'}."
            )
        stack = replace(stack, where=self.where)
        _refuse_contradiction(self.where.read_cluster_tags, stack)
        return stack.settings, stack

    def stacks_serving(self, cluster: str) -> list[Stack]:
        """Find our working stacks for this cluster. Other products have a ClusterName parameter too."""
        return [
            stack
            for stack in map(Stack.of, self.collect("cloudformation:DescribeStacks", "Stacks"))
            if stack.works and stack.parameters.get("ClusterName") == cluster
        ]

    def terraform_installation(self, cluster: str) -> Stack | None:
        name = terraform.launch_function_name(cluster)
        function = self.find("lambda:GetFunction", FunctionName=name)
        if function is None:
            return None
        if error := function["Configuration"].get("Environment", {}).get("Error"):
            raise CannotRun(
                f"The settings of the function {name} could not be read ({error.get('ErrorCode')}). "
                "Allow kms:Decrypt on the key that encrypts its environment."
            )
        parameters = terraform.parameters_of(function)
        if "ClusterName" not in parameters:
            return None
        if "TagsError" in function:
            self._warn_once(
                f"The tags of the function {name} could not be read, so its version and some settings are "
                "unknown. Allow lambda:ListTags."
            )
        status, outputs = terraform.status_of(function), terraform.outputs_of(function)
        return Stack(stack_name(cluster), status, parameters, outputs, by_terraform=True)

    def _reads_tags_with_no_stack(self, cluster: str) -> bool:
        """Off EKS, the cluster's tags are those of a stack's secret, so with no stack there are none."""
        if self.where.read_cluster_tags is not None:
            return self.where.read_cluster_tags
        try:
            return self.eks_cluster(cluster) is not None
        except AwsFailure as failure:
            if not is_denial(failure):
                raise
            # A command that needs the tags meets the same denial when it reads them, and reports it then.
            return True

    def _either_kind(self, cluster: str) -> Stack | None:
        """Look for a stack, and then for a Terraform installation.

        The stack comes first, so that its users need no right to read Lambda functions.
        """
        denied = None
        try:
            if stack := self._stack(stack_name(cluster)):
                return stack
        except AwsFailure as failure:
            if not is_denial(failure):
                raise
            denied = failure
        try:
            found = self.terraform_installation(cluster)
        except AwsFailure as failure:
            if denied or not is_denial(failure):
                raise denied or failure from None
            self.terraform_denied = True
            self._warn_once(f"{UNSEEN} Allow lambda:GetFunction.")
            return None
        if denied and found is None:
            raise denied
        if denied:
            self._warn_once("The search for a stack was denied. Allow cloudformation:DescribeStacks.")
        return found

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)

    def _stack(self, name: str) -> Stack | None:
        reply = self.find("cloudformation:DescribeStacks", StackName=name)
        if reply is None and self.where.stack:
            names = self.collect("cloudformation:DescribeStacks", "Stacks[].StackName")
            raise CannotRun(f"There is no stack {name} in {self.region}.{suggest(name, names)}")
        return None if reply is None else Stack.of(reply["Stacks"][0])

    def _method(self, action: str) -> tuple[Any, str]:
        service, _, operation = action.partition(":")
        if service not in self._clients:
            make: Any = self.session.client
            self._clients[service] = make(service, config=CONFIG)
        return self._clients[service], xform_name(operation)
