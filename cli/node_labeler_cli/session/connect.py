"""Build the functions' own `Labeler`, with the operator's credentials."""

import os
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from kubernetes.client.configuration import Configuration
from kubernetes.config.kube_config import load_kube_config

from node_labeler.aws.calls import AwsFailure
from node_labeler.aws.fleet import FILTER_VALUES
from node_labeler.aws.secret import SecretAccess
from node_labeler.decide.identity import addresses_to_try
from node_labeler.flow.labeler import Labeler
from node_labeler.kube.api import Api
from node_labeler.kube.nodes import Nodes
from node_labeler.model import Access
from node_labeler.settings import Settings
from node_labeler.timing import Deadline, system_clock
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.session.account import NO_DEADLINE, Account, is_denial
from node_labeler_cli.terminal import note


class LocalAccess:
    """A kubeconfig on this machine, read as kubectl would: exec plugins and file paths included."""

    unauthorized_fix = "Renew the credentials of that kubeconfig context."

    def __init__(self, path: str | None, context: str | None) -> None:
        self._path = path or os.environ.get("KUBECONFIG") or "~/.kube/config"
        self._context = context
        self._lock = threading.Lock()
        self._access: Access | None = None

    def get(self, deadline: Deadline) -> Access:
        with self._lock:
            self._access = self._access or self._load()
            return self._access

    def forget_credentials(self) -> None:
        self._access = None

    def forget_server(self) -> None:
        self._access = None

    def _load(self) -> Access:
        found: Any = Configuration()
        try:
            load_kube_config(self._path, self._context, found, persist_config=False)  # type: ignore[no-untyped-call]
            ca, certificate, key = (
                Path(file).read_text() if file else None
                for file in (found.ssl_ca_cert, found.cert_file, found.key_file)
            )
        except Exception as error:  # noqa: BLE001 - the loader raises all kinds, and may quote credentials.
            which = f"the context {self._context}" if self._context else "a current context"
            raise CannotRun(
                f"Could not read {which} from {self._path} ({type(error).__name__}). "
                "Check the path, and the name with kubectl config get-contexts."
            ) from None
        token = next(iter(found.api_key.values()), "").removeprefix("Bearer ")
        return Access(
            found.host,
            ca,
            token or None,
            f"{certificate}\n{key}" if certificate and key else None,
            server_name=found.tls_server_name,
            proxy=found.proxy,
            verify=found.verify_ssl,
        )


class _StoredAccess(SecretAccess):
    """The functions' kubeconfig. It can patch Nodes, so a reader should not be told to ask for it."""

    def get(self, deadline: Deadline) -> Access:
        try:
            return super().get(deadline)
        except AwsFailure as failure:
            if not is_denial(failure):
                raise
            raise AwsFailure(
                "You may not read the functions' kubeconfig. Pass your own with --kubeconfig or --context. "
                "Only an operator should be allowed secretsmanager:GetSecretValue on that secret.",
                failure.code,
            ) from None


def connect(account: Account, settings: Settings) -> Labeler:
    where = account.where
    local = None
    if where.kubeconfig or where.context:
        local = LocalAccess(where.kubeconfig, where.context)
    # DryRun applies only to the functions. A plan should show what the tags really ask for.
    settings = replace(settings, vpc_id=where.vpc_id or settings.vpc_id, dry_run=False)
    if not settings.off_eks:
        settings = _locate(account, settings, local)

    access: LocalAccess | _StoredAccess | None = local
    if local is None and settings.kubeconfig_secret:
        access = _StoredAccess(account.session, settings.kubeconfig_secret, system_clock)
    labeler = Labeler(settings, account.session, system_clock, access)
    labeler.fleet.keep_descriptions = True
    return labeler


def _locate(account: Account, settings: Settings, local: LocalAccess | None) -> Settings:
    """Find out whether EKS knows the cluster, and which VPC it is in."""
    name = settings.cluster_name
    if cluster := account.eks_cluster(name):
        return replace(settings, vpc_id=settings.vpc_id or cluster["resourcesVpcConfig"].get("vpcId", ""))
    if local is None:
        raise account.no_such_cluster(name, " For a cluster off EKS, pass --context or --kubeconfig.")
    if settings.read_cluster_tags:
        raise CannotRun(
            f"{name} is not on EKS, so its tags are those of a stack's KubeconfigSecret. "
            "Name that stack with --stack, or leave out --read-cluster-tags."
        )
    return replace(settings, unknown_to_eks=True, vpc_id=settings.vpc_id or _only_vpc(account, local))


def _only_vpc(account: Account, access: LocalAccess) -> str:
    nodes = Nodes(Api(access)).all(NO_DEADLINE).nodes
    all_addresses: set[str] = set()
    for node in nodes:
        all_addresses.update(addresses_to_try(node))
    addresses = sorted(all_addresses)[:FILTER_VALUES]
    filters = [{"Name": "private-ip-address", "Values": addresses}]
    query = "Reservations[].Instances[].VpcId"
    vpcs = set(account.collect("ec2:DescribeInstances", query, Filters=filters)) if addresses else set()
    if len(vpcs) != 1:
        raise CannotRun(
            f"The Nodes' addresses are found in {len(vpcs)} VPCs. Name the cluster's VPC with --vpc-id."
        )
    (vpc,) = vpcs
    note(f"Taking {vpc} as the cluster's VPC, since the Nodes' addresses are found only there.")
    return str(vpc)
