"""The operator's AWS account, and the stack in it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from boto3 import Session
from botocore import xform_name

from node_labeler.aws.calls import CONFIG, AwsFailure, call
from node_labeler.settings import ENVIRONMENT, Settings, stack_name
from node_labeler.tags.clusters import stack_spelling as stack_spelling
from node_labeler.timing import Deadline
from node_labeler_cli.errors import CannotRun, suggest
from node_labeler_cli.options import Where

NO_DEADLINE = Deadline()
"""An operator can press Ctrl-C, and each call still has its own timeout."""


@dataclass(frozen=True)
class Stack:
    name: str
    status: str
    parameters: Mapping[str, str]
    outputs: Mapping[str, str]

    @classmethod
    def of(cls, raw: Mapping[str, Any]) -> "Stack":
        return cls(
            raw["StackName"],
            raw["StackStatus"],
            {each["ParameterKey"]: each.get("ParameterValue", "") for each in raw.get("Parameters", [])},
            {each["OutputKey"]: each["OutputValue"] for each in raw.get("Outputs", [])},
        )

    @property
    def settings(self) -> Settings:
        return Settings.read({ENVIRONMENT[k]: v for k, v in self.parameters.items() if k in ENVIRONMENT})

    @property
    def works(self) -> bool:
        """Whether its functions are there to answer a hook."""
        return self.status == "CREATE_COMPLETE" or self.status.startswith(("UPDATE_", "IMPORT_"))


class Account:
    def __init__(self, where: Where) -> None:
        self.where = where
        # The AWS CLI reads AWS_REGION, which boto3 does not.
        self.session = Session(
            profile_name=where.profile, region_name=where.region or os.environ.get("AWS_REGION")
        )
        if not self.session.region_name:
            raise CannotRun("No AWS region is set. Pass --region, or set AWS_REGION.")
        self.region = self.session.region_name
        self._clients: dict[str, Any] = {}

    def ask(self, action: str, **arguments: object) -> Any:
        """Make the call that IAM names `action`, such as eks:DescribeCluster."""
        client, method = self._method(action)
        return call(action, NO_DEADLINE, lambda: getattr(client, method)(**arguments))

    def find(self, action: str, **arguments: object) -> Any:
        """As `ask`, but None if there is no such thing."""
        try:
            return self.ask(action, **arguments)
        except AwsFailure as failure:
            if (
                "NotFound" in failure.code
                or failure.code == "NoSuchEntity"
                or "does not exist" in failure.message
            ):
                return None
            raise

    def collect(self, action: str, query: str, **arguments: object) -> list[Any]:
        """What the JMESPath `query` picks from every page."""
        client, method = self._method(action)
        paginator = client.get_paginator(method)
        return call(
            action, NO_DEADLINE, lambda: [*filter(None, paginator.paginate(**arguments).search(query))]
        )

    def eks_cluster(self, name: str) -> Any:
        reply = self.find("eks:DescribeCluster", name=name)
        return reply and reply["cluster"]

    def no_such_cluster(self, name: str, hint: str = "") -> CannotRun:
        near = suggest(name, self.collect("eks:ListClusters", "clusters"))
        return CannotRun(f"There is no EKS cluster {name} in {self.region}, and no stack for it.{near}{hint}")

    def installation(self, cluster: str | None) -> tuple[Settings, Stack | None]:
        """The deployed stack's settings, so that commands agree with the functions, or else the defaults."""
        if not cluster and not self.where.stack:
            raise CannotRun("Name the cluster with --cluster.")
        cluster = stack_spelling(cluster or "")
        settings = Settings.read({"CLUSTER_NAME": cluster})
        if cluster and settings.problems:
            raise CannotRun(
                f"{cluster!a} is not a cluster's name. Give the name alone, not an ARN or a context."
            )
        stack = self._stack(self.where.stack or stack_name(cluster))
        if stack is None:
            return replace(settings, read_cluster_tags=self.where.read_cluster_tags), None
        served = stack.parameters.get("ClusterName")
        if not served:
            raise CannotRun(f"The stack {stack.name} is not node-labeler's. Name the right one with --stack.")
        if cluster and served != cluster:
            raise CannotRun(
                f"The stack {stack.name} serves the cluster {served}, not {cluster}. Check --stack."
            )
        if self.where.read_cluster_tags and not stack.settings.read_cluster_tags:
            raise CannotRun(
                f"--read-cluster-tags is for a cluster with no stack, and {stack.name} does not read them. "
                "Deploy it with ReadClusterTags=true, or leave the flag out."
            )
        return stack.settings, stack

    def stacks_serving(self, cluster: str) -> list[Stack]:
        """Every working stack of ours for this cluster. Other products have a ClusterName parameter too."""
        return [
            stack
            for stack in map(Stack.of, self.collect("cloudformation:DescribeStacks", "Stacks"))
            if stack.works
            and stack.parameters.get("ClusterName") == cluster
            and "LaunchFunction" in stack.outputs
        ]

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
