"""Stop before any write if the cluster cannot be reached, or if the kubeconfig is another cluster's."""

import base64
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from node_labeler.aws.fleet import FILTER_VALUES
from node_labeler.aws.secret import SecretAccess
from node_labeler.flow.labeler import cluster_access
from node_labeler.kube.api import Api, Request
from node_labeler.model import INSTANCE_ID, Access
from node_labeler.reasons import Failure, Reason
from node_labeler.settings import Settings
from node_labeler.tags.clusters import clusters_named_by
from node_labeler.timing import system_clock
from node_labeler_cli.errors import CannotRun, for_operator
from node_labeler_cli.install.objects import may
from node_labeler_cli.install.secret import secret_name
from node_labeler_cli.install.service_account import (
    CLUSTER_ANNOTATION,
    find_our_service_account,
    service_account,
)
from node_labeler_cli.session.account import NO_DEADLINE, Account
from node_labeler_cli.session.connect import LocalAccess

_EKS_DOMAINS = (".eks.amazonaws.com", ".eks.amazonaws.com.cn")


def reach_cluster(account: Account, settings: Settings) -> Api:
    """Connect as the operator. The functions' own kubeconfig is never used, since it cannot change RBAC."""
    where = account.where
    name = settings.cluster_name
    has_kubeconfig = bool(where.kubeconfig or where.context)
    eks = None if settings.kubeconfig_secret else account.eks_cluster(name)
    if has_kubeconfig:
        api = Api(LocalAccess(where.kubeconfig, where.context))
    elif eks:
        api = Api(cluster_access(settings, account.session, system_clock))
    elif settings.kubeconfig_secret:
        raise CannotRun(
            f"{name} is not on EKS. Pass an administrator's kubeconfig with --kubeconfig or --context."
        )
    else:
        hint = " For a cluster off EKS, pass --context or --kubeconfig."
        raise account.no_such_cluster(name, hint)

    try:
        # Every user that the cluster knows may read this, and nobody else.
        api.call(Request("GET", "/api"), NO_DEADLINE)
    except Failure as failure:
        raise CannotRun(_why_unreachable(name, failure, has_kubeconfig)) from None

    if has_kubeconfig and eks:
        _refuse_unless_same(account, api, name, _access_of(eks))
    elif has_kubeconfig:
        _refuse_eks_cluster(account, api, name)
        if stored := _stored_access(account, settings):
            _refuse_unless_same(account, api, name, stored)
        else:
            _refuse_second_name(api, name)
    return api


def _why_unreachable(name: str, failure: Failure, has_kubeconfig: bool) -> str:
    if failure.reason is Reason.UNAUTHORIZED and not has_kubeconfig:
        return (
            f"The cluster {name} does not know your AWS identity. Use a cluster administrator's, with "
            "--profile, or pass their kubeconfig with --kubeconfig or --context."
        )
    return for_operator(failure)


def _access_of(eks: Mapping[str, Any]) -> Access:
    ca = base64.b64decode(eks.get("certificateAuthority", {}).get("data", ""))
    return Access(eks.get("endpoint", ""), ca.decode("ascii", "replace"))


def _stored_access(account: Account, settings: Settings) -> Access | None:
    """A secret that is gone or broken is what `install` mends, so it says nothing about the cluster."""
    # An install that stopped early has left a secret, and no stack that names it.
    secret = settings.kubeconfig_secret or secret_name(settings.cluster_name)
    try:
        return SecretAccess(account.session, secret, system_clock).get(NO_DEADLINE)
    except Failure as failure:
        if failure.reason is Reason.MISCONFIGURED:
            return None
        raise


def _is_same_cluster(one: Access, other: Access) -> bool:
    """A tunnel changes the address, and keeps the certificate authority."""
    if one.server.rstrip("/").lower() == other.server.rstrip("/").lower():
        return True
    return bool(one.ca and other.ca and one.ca.split() == other.ca.split())


def _refuse_unless_same(account: Account, api: Api, name: str, known: Access) -> None:
    ours = api.source.get(NO_DEADLINE)
    # A proxy such as Rancher's has an address and an authority of its own, so only the Nodes can tell.
    if _is_same_cluster(ours, known) or name in _clusters_of_nodes(account, api):
        return
    raise CannotRun(
        f"The kubeconfig is another cluster's: it leads to {ours.server}, and {name} is at {known.server}. "
        "Choose the right context with --context."
    )


def _refuse_eks_cluster(account: Account, api: Api, name: str) -> None:
    """A mistyped name or region must not make an EKS cluster look like one that is not on EKS."""
    ours = api.source.get(NO_DEADLINE)
    names = account.collect("eks:ListClusters", "clusters")
    for other in names:
        eks = account.eks_cluster(other)
        if eks and _is_same_cluster(ours, _access_of(eks)):
            if other == name:
                return
            raise CannotRun(
                f"The kubeconfig is another cluster's: it leads to the EKS cluster {other}, not to {name}. "
                "Check --cluster and --context."
            )
    if (urlsplit(ours.server).hostname or "").endswith(_EKS_DOMAINS):
        raise CannotRun(
            f"The kubeconfig is another cluster's: it leads to an EKS cluster that this account does not "
            f"have in {account.region}. Check --context, --region and --profile."
        )


def _refuse_second_name(api: Api, name: str) -> None:
    """Two installations in one cluster would share the RBAC, and removing either would stop the other."""
    if not may(api, "get", service_account()):
        return
    found = find_our_service_account(api)
    annotations = found["metadata"].get("annotations", {}) if found else {}
    installed_as = annotations.get(CLUSTER_ANNOTATION, name)
    if installed_as != name:
        raise CannotRun(
            f"The kubeconfig is another cluster's: it leads to the one that is installed as {installed_as}, "
            f"not to {name}. Check --cluster and --context."
        )


def _clusters_of_nodes(account: Account, api: Api) -> set[str]:
    """Return the clusters that the tags of some of the Nodes' instances name."""
    page = api.call(Request("GET", "/api/v1/nodes", {"limit": FILTER_VALUES}), NO_DEADLINE)
    instance_ids = []
    for node in page["items"]:
        last_part = node.get("spec", {}).get("providerID", "").rpartition("/")[2]
        if INSTANCE_ID.fullmatch(last_part):
            instance_ids.append(last_part)
    if not instance_ids:
        return set()
    filters = [{"Name": "instance-id", "Values": instance_ids}]
    clusters: set[str] = set()
    for tags in account.collect("ec2:DescribeInstances", "Reservations[].Instances[].Tags", Filters=filters):
        clusters.update(clusters_named_by({tag["Key"]: tag["Value"] for tag in tags}))
    return clusters
