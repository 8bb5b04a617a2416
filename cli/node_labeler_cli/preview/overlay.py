"""Lay proposed edits over the live tags. Every preview does this, and then decides as a sweep does."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import NodeGroup, Owner
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.tag_limits import refusals


@dataclass(frozen=True)
class HolderName:
    """A holder of tags, under the name by which its owner knows it."""

    owner: Owner
    name: str

    @property
    def title(self) -> str:
        kind = "node group" if self.owner is Owner.NODEGROUP else self.owner
        return f"{kind} {self.name}"


class Holder(NamedTuple):
    """A resource whose tags reach Nodes. A managed node group goes by its Auto Scaling group's name."""

    owner: Owner
    key: str = ""

    def tags(self, snapshot: Snapshot) -> Mapping[str, str] | None:
        """Return its tags, or None if they are not read."""
        if self.owner is Owner.CLUSTER:
            return snapshot.cluster_tags if isinstance(snapshot.cluster_tags, Mapping) else None
        if self.owner is Owner.NODEGROUP:
            managed = snapshot.node_groups.get(self.key)
            return managed.tags if isinstance(managed, NodeGroup) else None
        found = (snapshot.groups if self.owner is Owner.GROUP else snapshot.instances).get(self.key)
        return found.tags if found else None

    def named(self, snapshot: Snapshot, cluster: str) -> HolderName:
        if self.owner is Owner.NODEGROUP:
            managed = snapshot.node_groups.get(self.key)
            if isinstance(managed, NodeGroup):
                return HolderName(self.owner, managed.name)
        return HolderName(self.owner, self.key or cluster)


CLUSTER = Holder(Owner.CLUSTER)


def sources_of(row: Row) -> list[Holder]:
    """List the sources that the row's Node may get tags from, strongest first."""
    sources = []
    if group := row.outcome.group:
        sources += [Holder(Owner.GROUP, group), Holder(Owner.NODEGROUP, group)]
    if row.instance:
        sources.append(Holder(Owner.INSTANCE, row.instance))
    return [*sources, CLUSTER]


@dataclass(frozen=True)
class Edit:
    """A change to one tag of one source."""

    source: Holder
    key: str
    value: str | None
    """None deletes the tag."""
    address: str | None = None
    """The Terraform resource that makes the change."""


@dataclass(frozen=True)
class Unknown:
    """Something whose effect cannot be told until it is applied."""

    address: str
    why: str


@dataclass(frozen=True)
class Deletion:
    """A group, an instance or the cluster that goes, and takes its Nodes with it."""

    address: str
    source: Holder
    replaced: bool


@dataclass(frozen=True)
class Newcomer:
    """The tags of something that has no Node yet: a new source, or a launch template.

    They are only judged on their own. What a next Node gets follows from `PlannedPool` and `LooseTags`.
    """

    owner: Owner
    name: str
    tags: Mapping[str, str]
    earlier_tags: Mapping[str, str] = field(default_factory=dict)
    """The tags of what it takes the place of. A fault in these is not new."""


@dataclass(frozen=True)
class LaunchTemplateTags:
    """The tags that a launch template gives its instances. An edit counts at once, whatever its version."""

    before: Mapping[str, str]
    """It is empty if the template is new. A pool that changes templates has the old one's tags here."""
    after: Mapping[str, str]


@dataclass(frozen=True)
class LaunchFacts:
    """The values that a pool allows for each fact that a plan shows. Both sides have the same facts."""

    before: Mapping[str, frozenset[str]] = field(default_factory=dict)
    after: Mapping[str, frozenset[str]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class PlannedPool:
    """What a plan says of one pool's next instance.

    The tags of a pool that stays change through `Edit`s. One that is deleted or replaced needs a `Deletion`
    too, for the Nodes of today.
    """

    address: str
    existing: str | None
    """The Auto Scaling name of the group that it is, or replaces at the same address. None if it is new."""
    is_created: bool
    """Whether it is new or a replacement. If not, only `propagates`, `template` and `facts` are read."""
    is_managed: bool = False
    """Whether it is a managed node group, so that `name` and `name_prefix` are the node group's."""
    name: str | None = None
    """None if the name is generated."""
    name_prefix: str | None = None
    group_tags: Mapping[str, str] = field(default_factory=dict)
    """All the known tags of the Auto Scaling group, with those that are resources of their own."""
    node_group_tags: Mapping[str, str] = field(default_factory=dict)
    propagates: Mapping[str, bool] = field(default_factory=dict)
    """Whether each tag of the group goes to new instances. A key that is left out stays as it is."""
    template: LaunchTemplateTags | None = None
    """None if the plan ties no launch template to the pool. Its newest instance then gives the tags."""
    facts: LaunchFacts = LaunchFacts()

    @property
    def is_changed(self) -> bool:
        """Say whether it would launch other instances, rather than only being shown by the plan."""
        if self.template and self.template.before != self.template.after:
            return True
        return self.is_created or bool(self.propagates) or self.facts.before != self.facts.after


@dataclass(frozen=True)
class LooseTags:
    """A launch template or a group's tag that the plan ties to no pool. It may reach any new pool."""

    address: str
    owner: Owner
    """It is INSTANCE for a launch template, and GROUP for a tag on a group whose name is not known."""
    after: Mapping[str, str]


@dataclass(frozen=True)
class Proposal:
    """What someone is about to do to this cluster's tags."""

    edits: Sequence[Edit] = ()
    deletions: Sequence[Deletion] = ()
    newcomers: Sequence[Newcomer] = ()
    unknown: Sequence[Unknown] = ()
    warnings: Sequence[str] = ()
    pools: Sequence[PlannedPool] = ()
    """Every pool of which the plan shows something, whether or not that changes."""
    loose_tags: Sequence[LooseTags] = ()

    @property
    def is_empty(self) -> bool:
        if self.loose_tags or any(pool.is_changed for pool in self.pools):
            return False
        return not (self.edits or self.deletions or self.newcomers or self.unknown or self.warnings)


def lay_over(snapshot: Snapshot, edits: Iterable[Edit]) -> Snapshot:
    """Return the snapshot as it would be after these edits. Every other tag stays."""
    groups, instances = dict(snapshot.groups), dict(snapshot.instances)
    node_groups, cluster_tags = dict(snapshot.node_groups), snapshot.cluster_tags
    for (owner, key), _, tags in _edited(snapshot, edits):
        if owner is Owner.CLUSTER:
            cluster_tags = tags
        elif owner is Owner.GROUP:
            groups[key] = replace(groups[key], tags=tags)
        elif owner is Owner.INSTANCE:
            instances[key] = replace(instances[key], tags=tags)
        elif isinstance(managed := node_groups[key], NodeGroup):
            node_groups[key] = replace(managed, tags=tags)
    return replace(
        snapshot, groups=groups, instances=instances, node_groups=node_groups, cluster_tags=cluster_tags
    )


def without(snapshot: Snapshot, rows: Sequence[Row]) -> Snapshot:
    """Return the snapshot as it would be once these rows' instances and Nodes have gone."""
    ids: set[str] = set()
    names: set[str] = set()
    for row in rows:
        ids.add(row.instance)
        names.update(node.name for node in row.decision.nodes)
    return replace(
        snapshot,
        instances={key: each for key, each in snapshot.instances.items() if key not in ids},
        nodes=[node for node in snapshot.nodes if node.name not in names],
    )


def refused(snapshot: Snapshot, edits: Iterable[Edit], cluster: str) -> Iterator[str]:
    """Give each reason that AWS would refuse these edits."""
    for source, values, tags in _edited(snapshot, edits):
        title = source.named(snapshot, cluster).title
        for reason in refusals(source.owner, values, tags):
            yield f"AWS would refuse the edit to the {title}. {reason}"


def _edited(
    snapshot: Snapshot, edits: Iterable[Edit]
) -> Iterator[tuple[Holder, dict[str, str | None], dict[str, str]]]:
    """Give each edited source, with its edits and with all the tags that it would then have."""
    by_source: dict[Holder, dict[str, str | None]] = {}
    for edit in edits:
        by_source.setdefault(edit.source, {})[edit.key] = edit.value
    for source, values in by_source.items():
        merged = {**(source.tags(snapshot) or {}), **values}
        yield source, values, {key: value for key, value in merged.items() if value is not None}
