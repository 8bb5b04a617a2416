"""Find the groups that a command was given, and the installation that they belong to."""

from collections.abc import Sequence
from difflib import get_close_matches

from node_labeler.tags.clusters import clusters_named_by
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.session.groups import GroupDetails, find_group
from node_labeler_cli.session.session import Session
from node_labeler_cli.terminal import warn

_LIKELY_TYPO = 0.75
"""A name that is at least this similar to an EKS cluster's is taken for a typo."""


def find_targets(session: Session, names: Sequence[str]) -> tuple[Session, list[GroupDetails]]:
    """Return the session of the groups' one cluster, and each group once, however often it is named."""
    sessions: dict[str | None, Session] = {None: session}
    groups = {}
    by_cluster = {}
    for name in names:
        group = find_group(session.account, name, session.where.cluster)
        implied = _implied_cluster(session, group)
        if implied and implied not in sessions:
            sessions[implied] = session.for_cluster(implied)
        its_session = sessions[implied]
        _refuse_mistyped_cluster(its_session, group)
        _refuse_another_clusters_group(its_session, group)
        groups[group.name] = group
        by_cluster[its_session.settings.cluster_name] = its_session

    if len(by_cluster) > 1:
        clusters = " and ".join(sorted(by_cluster))
        raise CannotRun(f"These groups are in {clusters}. Enrol one cluster's groups at a time.")
    (only_session,) = by_cluster.values()
    return only_session, list(groups.values())


def _implied_cluster(session: Session, group: GroupDetails) -> str | None:
    """Return the one cluster that the group's tags name, unless the operator has named one."""
    if session.where.cluster or session.where.stack:
        return None
    named = clusters_named_by(group.tags)
    if len(named) != 1:
        return None
    return next(iter(named))


def _refuse_mistyped_cluster(session: Session, group: GroupDetails) -> None:
    account = session.account
    cluster = session.settings.cluster_name
    if session.stack or cluster in clusters_named_by(group.tags) or account.eks_cluster(cluster):
        return
    # It may be a cluster off EKS, which nothing here can confirm. Only a likely typo is refused.
    known = account.collect("eks:ListClusters", "clusters")
    if get_close_matches(cluster, known, cutoff=_LIKELY_TYPO):
        raise account.no_such_cluster(cluster)


def _refuse_another_clusters_group(session: Session, group: GroupDetails) -> None:
    cluster = session.settings.cluster_name
    named = clusters_named_by(group.tags)
    if not named or cluster in named:
        return
    elsewhere = f"The tags of {group.name} put it in {' and '.join(sorted(named))}, not {cluster}."
    # Off EKS, the stack's name for a cluster need not be the one on its tags.
    may_be_an_alias = (
        session.settings.off_eks
        and not group.node_group
        and not any(session.account.eks_cluster(name) for name in named)
    )
    if not may_be_an_alias:
        raise CannotRun(f"{elsewhere} Check --cluster.")
    warn(f"{elsewhere} If that is another cluster, a hook would hold its launches.")
