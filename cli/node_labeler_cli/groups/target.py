"""The group that `enroll` or `unenroll` was given, and the installation that it belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from node_labeler.aws.calls import CONFIG
from node_labeler.aws.fleet import Fleet
from node_labeler.aws.hooks import Hooks
from node_labeler.settings import Settings
from node_labeler.tags.clusters import clusters_named_by
from node_labeler.timing import system_clock
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.options import Where
from node_labeler_cli.render.output import warn
from node_labeler_cli.session.account import Account, Stack
from node_labeler_cli.session.groups import GroupRecord, find_group


@dataclass(frozen=True)
class Target:
    account: Account
    group: GroupRecord
    settings: Settings
    stack: Stack | None
    hooks: Hooks

    @cached_property
    def fleet(self) -> Fleet:
        session = self.account.session
        return Fleet(session, session.client("autoscaling", config=CONFIG))


def find_targets(where: Where, names: Sequence[str]) -> list[Target]:
    """Find each group once, however often it is named. All must belong to one cluster."""
    account = Account(where)
    found = [_find(account, name) for name in names]
    if len(clusters := sorted({target.settings.cluster_name for target in found})) > 1:
        raise CannotRun(
            f"These groups are in {' and '.join(clusters)}. Enrol one cluster's groups at a time."
        )
    return list({target.group.name: target for target in found}.values())


def find_target(where: Where, name: str) -> Target:
    return _find(Account(where), name)


def _find(account: Account, name: str) -> Target:
    where = account.where
    group = find_group(account, name, where.cluster)
    named = clusters_named_by(group.tags)
    implied = next(iter(named)) if len(named) == 1 and not where.stack else None
    settings, stack = account.installation(where.cluster or implied)
    cluster = settings.cluster_name
    unconfirmed = stack is None and cluster not in named and not account.eks_cluster(cluster)
    # It may be a cluster off EKS, which nothing here can confirm. Only a likely typo is refused.
    if unconfirmed and get_close_matches(
        cluster, account.collect("eks:ListClusters", "clusters"), cutoff=0.75
    ):
        raise account.no_such_cluster(cluster)
    if named and cluster not in named:
        elsewhere = f"The tags of {group.name} put it in {' and '.join(sorted(named))}, not {cluster}."
        # Off EKS, the stack's name for a cluster need not be the one on its tags.
        if not settings.off_eks or any(map(account.eks_cluster, named)) or group.node_group:
            raise CannotRun(f"{elsewhere} Check --cluster.")
        warn(f"{elsewhere} If that is another cluster, a hook would hold its launches.")
    hooks = Hooks(account.session.client("autoscaling", config=CONFIG), settings.hook_name, system_clock)
    return Target(account, group, settings, stack, hooks)
