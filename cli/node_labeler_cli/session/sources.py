"""The cluster and its managed node groups as sources of tags, whether or not the settings read them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from node_labeler.aws.sources import Sources
from node_labeler.decide.snapshot import Snapshot
from node_labeler.flow.context import Context
from node_labeler.flow.labeler import Labeler
from node_labeler.flow.read import Reader
from node_labeler.flow.threads import Workers
from node_labeler.model import NodeGroup
from node_labeler.reasons import Failure
from node_labeler.settings import Settings
from node_labeler.tags.keys import is_ours
from node_labeler_cli.errors import for_operator
from node_labeler_cli.session.account import NO_DEADLINE, Account, Stack


def look_at_sources(
    account: Account, labeler: Labeler, stack: Stack | None, snapshot: Snapshot, groups: Collection[str]
) -> tuple[Snapshot, list[str]]:
    """Return the snapshot with these groups' node groups, if they are read, and warn of what is not read.

    No instance depends on a read that is made here, so one that fails is only a warning.
    """
    settings = labeler.settings
    if settings.unknown_to_eks:
        return snapshot, []
    reading = replace(settings, read_cluster_tags=True)
    sources = Sources(account.session, reading, labeler.clock)
    context = Context(reading, labeler.clock, labeler.fleet, labeler.hooks, labeler.nodes, sources)
    with Workers(labeler.executor) as workers:
        seen = Reader(context, workers, snapshot).add_sources(groups, NO_DEADLINE)
    warnings = list(_failed_looks(seen, settings))
    if settings.read_cluster_tags:
        return seen, warnings
    for holder, keys in _tags_of_ours(seen, settings):
        if keys:
            listed = ", ".join(sorted(keys))
            warnings.append(f"{holder} has tags that are not read: {listed}. {how_to_read(stack, settings)}")
    return snapshot, warnings


def how_to_read(stack: Stack | None, settings: Settings) -> str:
    if stack:
        return f"To have them read, {stack.how_to_set('ReadClusterTags', 'true')}"
    if settings.off_eks:
        way = "deploy a stack, which reads the tags of its KubeconfigSecret"
    else:
        way = "leave out --no-read-cluster-tags"
    return f"To have them read, {way}."


def cluster_title(settings: Settings) -> str:
    secret = settings.kubeconfig_secret
    return f"The secret {secret}" if secret else f"The cluster {settings.cluster_name}"


def _failed_looks(seen: Snapshot, settings: Settings) -> Iterator[str]:
    if isinstance(seen.cluster_tags, Failure):
        yield f"{cluster_title(settings)} could not be checked for tags. {for_operator(seen.cluster_tags)}"
    # One missing right would otherwise be told once for each of a hundred node groups.
    if failed := sorted(name for name, each in seen.node_groups.items() if isinstance(each, Failure)):
        first = seen.node_groups[failed[0]]
        assert isinstance(first, Failure)
        more = f" and {len(failed) - 1:,} more" if len(failed) > 1 else ""
        yield f"The node group of {failed[0]}{more} could not be checked for tags. {for_operator(first)}"


def _tags_of_ours(seen: Snapshot, settings: Settings) -> Iterator[tuple[str, list[str]]]:
    if seen.cluster_tags and not isinstance(seen.cluster_tags, Failure):
        yield cluster_title(settings), list(filter(is_ours, seen.cluster_tags))
    for name, found in sorted(seen.node_groups.items()):
        if isinstance(found, NodeGroup):
            # A tag that has been copied to the Auto Scaling group is read there.
            uncopied = found.tags.items() - seen.groups[name].tags.items()
            yield f"The node group {found.name}", [key for key, _ in uncopied if is_ours(key)]
