"""Find all that the labeler has in the account and the cluster. Nothing here writes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from node_labeler.aws.calls import AwsFailure
from node_labeler.kube.api import Api
from node_labeler.kube.nodes import Nodes
from node_labeler.model import Node
from node_labeler.reasons import Cause, Failure
from node_labeler.settings import Settings
from node_labeler.timing import system_clock
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.install.bucket import find_our_bucket, prefix_of
from node_labeler_cli.install.installations import Installations, find_installations
from node_labeler_cli.install.reach import reach_cluster
from node_labeler_cli.install.secret import find_our_secret
from node_labeler_cli.install.uninstall.in_cluster import read_kubernetes
from node_labeler_cli.install.uninstall.model import Footprint, Packages, TagHolder
from node_labeler_cli.install.uninstall.pools import our_tags, read_pools
from node_labeler_cli.install.uninstall.stack import interface_patterns, is_protected
from node_labeler_cli.session.account import NO_DEADLINE, Account, Stack, is_denial

T = TypeVar("T")


def read_footprint(account: Account, *, force: bool) -> tuple[Footprint, Api | None]:
    """Return what is there, and the cluster, unless --force skips it."""
    installations = find_installations(account)
    cluster = installations.cluster
    settings = _own_settings(installations)
    eks = None if settings.kubeconfig_secret else account.eks_cluster(cluster)
    unread: list[str] = []

    secret = None
    if eks is None:
        secret = _unless_denied("A secret", unread, lambda: _our_secret(account, cluster))
    if secret and not settings.kubeconfig_secret:
        # The stack is gone, and the secret still says which cluster this is.
        settings = replace(settings, kubeconfig_secret=secret["ARN"])

    api = None
    try:
        if installations.deployed and not (eks or settings.kubeconfig_secret):
            # Any kubeconfig must then be another cluster's.
            raise CannotRun(f"EKS has no cluster {cluster}, which the {installations.deployed.title} serves.")
        api = reach_cluster(account, settings)
    except CannotRun as error:
        if not force:
            raise CannotRun(
                f"{error} If the cluster is gone, pass --force to skip the Kubernetes steps."
            ) from None
        unread.append(
            f"The Kubernetes steps are skipped, so any gate, RBAC or admission policy stays. {error}"
        )

    try:
        nodes: Sequence[Node] = Nodes(api).all(NO_DEADLINE).nodes if api else []
        kubernetes = read_kubernetes(api, nodes) if api else None
        in_pools = read_pools(account, settings, api, nodes)
    except Failure as failure:
        if failure.cause is not Cause.CLUSTER_RIGHTS:
            raise
        raise CannotRun(
            f"{failure.problem} Connect as a cluster administrator, with --context or --profile."
        ) from None

    cluster_tags, tagged_cluster = _cluster_tags(account, settings, eks)
    others = _other_installations(account, installations)
    stack = installations.stack
    footprint = Footprint(
        installations=installations,
        settings=settings,
        today=system_clock().date(),
        others=[other.title for other in others],
        others_answer_hook=any(other.settings.hook_name == settings.hook_name for other in others),
        is_protected=stack is not None and is_protected(account, stack.name),
        is_on_eks=eks is not None,
        kubernetes=kubernetes,
        in_pools=in_pools,
        cluster_tags=cluster_tags,
        tagged_cluster=tagged_cluster,
        our_secret=_holder_of_secret(secret) if secret else None,
        packages=_unless_denied("A bucket", unread, lambda: _packages(account, cluster)),
        interface_patterns=interface_patterns(account, installations),
        unread=unread,
    )
    return footprint, api


def _own_settings(installations: Installations) -> Settings:
    """If the stack that was named is gone, one that still serves the cluster says where that is."""
    if installations.stack is None and installations.other_stacks:
        return installations.other_stacks[0].settings
    return installations.settings


def _other_installations(account: Account, installations: Installations) -> list[Stack]:
    """A Terraform installation is the one to remove only if no stack is there, and none was named."""
    others = list(installations.other_stacks)
    if installations.terraform and (installations.stack or account.where.stack):
        others.append(installations.terraform)
    return others


def _unless_denied(what: str, unread: list[str], look: Callable[[], T]) -> T | None:
    """Someone who deployed with SAM or Terraform needs no right to what only `install` makes."""
    try:
        return look()
    except AwsFailure as failure:
        if not is_denial(failure):
            raise
        unread.append(
            f"{what} that install may have made could not be looked at, and stays. {failure.message}"
        )
        return None


def _our_secret(account: Account, cluster: str) -> dict[str, Any] | None:
    secret = find_our_secret(account, cluster)
    return None if secret is None or "DeletedDate" in secret else secret


def _tags_of_secret(secret: Mapping[str, Any]) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in secret.get("Tags", [])}


def _holder_of_secret(secret: Mapping[str, Any]) -> TagHolder:
    tags = our_tags(_tags_of_secret(secret))
    return TagHolder(title=f"the secret {secret['Name']}", arn=secret["ARN"], tags=tags, is_secret=True)


def _cluster_tags(account: Account, settings: Settings, eks: Any) -> tuple[dict[str, str], TagHolder | None]:
    """Return all of the cluster's tags, and their holder if any is ours. Off EKS, they are the secret's."""
    if eks:
        tags = eks.get("tags", {})
        holder = TagHolder(title=f"the cluster {eks['name']}", arn=eks["arn"], tags=our_tags(tags))
        return tags, holder if holder.tags else None
    if not settings.kubeconfig_secret:
        return {}, None
    secret = account.find("secretsmanager:DescribeSecret", SecretId=settings.kubeconfig_secret)
    if secret is None or "DeletedDate" in secret:
        return {}, None
    holder = _holder_of_secret(secret)
    return _tags_of_secret(secret), holder if holder.tags else None


def _packages(account: Account, cluster: str) -> Packages | None:
    bucket = find_our_bucket(account)
    if bucket is None:
        return None
    keys = bucket.keys()
    ours = sum(key.startswith(prefix_of(cluster)) for key in keys)
    return Packages(bucket=bucket.name, ours=ours, others=len(keys) - ours)
