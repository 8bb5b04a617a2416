"""Judge each source's tags on their own, so that a fault shows even while no instance reads them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from node_labeler.decide.decision import Decision
from node_labeler.decide.ownership import Ownership
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.subject import Subject
from node_labeler.model import Entry, Group, Kind, Node, NodeGroup, Owner
from node_labeler.settings import Settings
from node_labeler.tags.autoscaler import PREFIX, read_template_tag, template_tag
from node_labeler.tags.keys import is_ours, mistyped_as, near_miss
from node_labeler.tags.policy import Wish
from node_labeler.tags.protection import role_of
from node_labeler.tags.resolver import Inherited, read_next_policy, sources_of
from node_labeler.tags.sources import Source, as_read
from node_labeler.tags.wishes import SourceWishes
from node_labeler_cli.preview.known_pools import KnownPools
from node_labeler_cli.preview.pool_review import review_tag
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.tag_limits import MAX_KEY


@dataclass(frozen=True)
class TagProblems:
    errors: list[str]
    warnings: list[str]


def review_sources(
    snapshot: Snapshot,
    groups: Collection[str],
    rows: Sequence[Row],
    settings: Settings,
    pools: KnownPools,
    *,
    copies: bool,
) -> TagProblems:
    """Judge the cluster, these groups and their node groups, and the instances of these rows.

    `copies` includes the groups' node-template tags.
    """
    decisions: dict[str | None, list[Decision]] = defaultdict(list)
    for row in rows:
        decisions[row.outcome.group].append(row.decision)

    judge = _SourceJudge(snapshot, settings, pools)
    cluster_tags = snapshot.cluster_tags if isinstance(snapshot.cluster_tags, Mapping) else {}
    judge.read(Owner.CLUSTER, settings.cluster_name, cluster_tags)
    for name in groups:
        group, managed = snapshot.groups[name], snapshot.node_groups.get(name)
        node_group = managed if isinstance(managed, NodeGroup) else None
        inherited = Inherited(group=group, node_group=node_group, cluster_tags=cluster_tags)
        if node_group:
            judge.read(Owner.NODEGROUP, node_group.name, node_group.tags)
        own = judge.read(Owner.GROUP, name, group.tags)
        judge.warn_as_next_instance(inherited)
        if copies and own:
            judge.warnings += _stale_copies(group, own, inherited, decisions[name])

    # The instances of one launch template have the same tags, so the first speaks for them all.
    first_with: dict[tuple[tuple[str, str], ...], str] = {}
    for row in rows:
        if row.subject:
            first_with.setdefault(judge.tags_read_from(row.subject), row.instance)
    for tags, instance_id in first_with.items():
        judge.read(Owner.INSTANCE, instance_id, dict(tags))
    return judge.problems()


def review_tags(
    owner: Owner,
    name: str,
    tags: Mapping[str, str],
    snapshot: Snapshot,
    settings: Settings,
    pools: KnownPools,
) -> TagProblems:
    """Judge the tags of a source that does not exist yet."""
    judge = _SourceJudge(snapshot, settings, pools)
    judge.read(owner, name, tags)
    return judge.problems()


class _SourceJudge:
    """Collects the problems of each source that it reads."""

    def __init__(self, snapshot: Snapshot, settings: Settings, pools: KnownPools) -> None:
        self._settings = settings
        self._pools = pools
        self._today = snapshot.read_at.date()
        self.errors: list[str] = []
        self.warnings: list[str] = []

    def problems(self) -> TagProblems:
        return TagProblems(self.errors, list(dict.fromkeys(self.warnings)))

    def read(self, owner: Owner, name: str, tags: Mapping[str, str]) -> SourceWishes | None:
        """Return what the source asks for, or None if one of its tags is wrong."""
        source = Source.of(owner, name, tags, self._today)
        read = SourceWishes.alone(source, self._settings.allow_protected)
        if read.autoscaler_mode and not read.faults:
            read.add_template_tags(read.autoscaler_mode, read.autoscaler_mode)

        first_faults: dict[str, str] = {}
        for fault in [*read.faults, *read.ruleset.conditional_faults]:
            first_faults.setdefault(fault.tag, fault.failure.message)
        self.errors += [first_faults[key] for key in sorted(first_faults)]

        for key, value in source.tags:
            if is_ours(key):
                found = review_tag(key, value, self._pools, on_cluster=owner is Owner.CLUSTER)
                self.warnings += [f"{source.where(key)}: {warning}" for warning in found]
        for key in sorted(tags):
            if not is_ours(key) and not mistyped_as(key) and (near := near_miss(key)):
                self.warnings.append(
                    f"{source.where(key)}: the labeler does not read it; did you mean {near}?"
                )
        self.warnings += read.warnings
        return None if first_faults else read

    def warn_as_next_instance(self, inherited: Inherited) -> None:
        """Give the warnings that an instance of the group would get, even if it has none."""
        self.warnings += read_next_policy({}, inherited, self._settings, self._today).warnings

    def tags_read_from(self, subject: Subject) -> tuple[tuple[str, str], ...]:
        """Return the tags of ours that are read from the instance itself."""
        if not self._settings.trust_instance_tags or not any(map(is_ours, subject.instance.tags)):
            return ()
        stronger = replace(subject.inherited, cluster_tags=None)
        sources = sources_of(subject.instance.tags, stronger, self._settings, self._today)
        instance = as_read(sources, trust_instance_tags=True)[-1]
        return tuple((key, value) for key, value in instance.tags if is_ours(key))


def _stale_copies(
    group: Group, read: SourceWishes, inherited: Inherited, decisions: Sequence[Decision]
) -> list[str]:
    """Warn if the group's node-template tags no longer describe its Nodes."""
    inherited_keys = [
        *(inherited.cluster_tags or {}),
        *(inherited.node_group.tags if inherited.node_group else {}),
    ]
    has_more = bool(read.ruleset.variable) or any(map(is_ours, inherited_keys))
    fixes = list(_disagreements(group, read, decisions, has_more=has_more))
    if not fixes:
        return []
    warning = (
        f"Group {group.name}: its node-template tags no longer agree with its own tags, so "
        f"Cluster Autoscaler expects the wrong Nodes. To fix that, {'; '.join(fixes)}."
    )
    return [warning]


def _disagreements(
    group: Group, read: SourceWishes, decisions: Sequence[Decision], *, has_more: bool
) -> Iterator[str]:
    """Give the fix for each node-template tag that is wrong, left over or missing.

    `has_more` says that a reference, a condition or another source may give keys that `read` lacks.
    """
    own: dict[str, list[Wish]] = defaultdict(list)
    for wish in read.wishes.values():
        if not (wish.from_template or wish.entry.annotation):
            key, _ = template_tag(wish.entry)
            own[key].append(wish)

    copies: dict[str, Entry] = {}
    for key in sorted(key for key in group.tags if key.startswith(PREFIX)):
        entry, _ = read_template_tag(key, group.tags[key], "all", read.allowed)
        if entry:
            copies[key] = entry

    left_over = []
    # Where node-template tags are read, one that stands alone is a source, and not a copy.
    if own and not read.autoscaler_mode:
        left_over = [
            key for key in copies if key not in own and _is_left_over(copies[key], decisions, has_more)
        ]
    for key in left_over:
        yield f"delete {key}"

    # A group may do without copies altogether.
    keeps_copies = bool(left_over or copies.keys() & own.keys())
    for key, wishes in own.items():
        if key in copies:
            wrong = not any(wish.any_value or wish.entry == copies[key] for wish in wishes)
        else:
            wrong = keeps_copies and key not in group.tags and len(key) <= MAX_KEY
        if wrong:
            _, value = template_tag(wishes[0].entry)
            yield f"set {key} to {value!a}"


def _is_left_over(copy: Entry, decisions: Sequence[Decision], has_more: bool) -> bool:
    if not _is_role_of_ours(copy, [node for each in decisions for node in each.nodes]):
        return False
    if not has_more:
        return True
    # Only the group's instances can show that no other tag gives the role.
    policies = [each.desired for each in decisions if each.desired]
    return bool(policies) and not any(copy.slot in policy.wishes for policy in policies)


def _is_role_of_ours(entry: Entry, nodes: Sequence[Node]) -> bool:
    """Say whether the entry is a role that the labeler gives.

    Any other key may describe the kubelet's flags, and so may a role that something else gives.
    """
    from_elsewhere = any(entry.key in node.labels and not Ownership(node).owner(entry.slot) for node in nodes)
    return entry.kind is Kind.LABEL and role_of(entry) is not None and not from_elsewhere
