"""The tags that each pool's next instance would have and inherit, before and after a proposal."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Group, NodeGroup, Owner
from node_labeler.tags.clusters import clusters_named_by
from node_labeler.tags.facts import NODE_GROUP_TAG, NODE_POOL_TAG
from node_labeler.tags.resolver import Inherited
from node_labeler_cli.preview.live_pools import LivePools, inherited_by, propagated_keys
from node_labeler_cli.preview.next_node import PoolFate
from node_labeler_cli.preview.overlay import CLUSTER, LaunchFacts, PlannedPool, Proposal
from node_labeler_cli.preview.reading import Reading

STAND_IN = "20".ljust(26, "0")
"""This takes the place of the part of a name that is generated at apply. It has the form of Terraform's."""
_OTHER_STAND_IN = "20".ljust(26, "1")


@dataclass(frozen=True)
class NextLaunch:
    """All the tags that would reach one new instance."""

    instance_tags: Mapping[str, str]
    inherited: Inherited
    facts: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The values that the instance may have for each fact that the plan shows."""

    def tags_of(self, owner: Owner) -> Mapping[str, str]:
        if owner is Owner.INSTANCE:
            return self.instance_tags
        if owner is Owner.CLUSTER:
            return self.inherited.cluster_tags or {}
        holder = self.inherited.group if owner is Owner.GROUP else self.inherited.node_group
        return holder.tags if holder else {}


@dataclass(frozen=True, kw_only=True)
class PoolLaunches:
    """One pool's launch on each side of the proposal. None means that the pool does not exist there."""

    pool: str
    group: str | None
    fate: PoolFate
    before: NextLaunch | None
    after: NextLaunch | None
    renamed: NextLaunch | None = None
    """For a created pool, `after` under another generated name. What differs only follows that name."""
    is_node_pool: bool = False
    has_template: bool = False
    """Whether the plan ties a launch template to it."""


def find_launches(reading: Reading, edited: Snapshot, proposal: Proposal) -> list[PoolLaunches]:
    """List every pool. `edited` is the reading's snapshot with the proposal's edits."""
    finder = _LaunchFinder(reading, edited, proposal)
    return [*finder.groups(), *finder.node_pools(), *finder.new_pools()]


class _LaunchFinder:
    def __init__(self, reading: Reading, edited: Snapshot, proposal: Proposal) -> None:
        self._reading = reading
        self._live = reading.snapshot
        self._edited = edited
        self._proposal = proposal
        self._planned = {pool.existing: pool for pool in proposal.pools if pool.existing}
        self._live_pools = LivePools(self._live)

        self._deleted: set[str] = set()
        self._cluster_goes = False
        for deletion in proposal.deletions:
            if deletion.source == CLUSTER:
                self._cluster_goes = not deletion.replaced
            else:
                self._deleted.add(deletion.source.key)

    def groups(self) -> Iterator[PoolLaunches]:
        for name in sorted(self._group_names()):
            yield self._group(name)

    def node_pools(self) -> Iterator[PoolLaunches]:
        for name in sorted({*self._live_pools.newest_in_node_pool, *(self._reading.node_pools or ())}):
            newest = self._live_pools.newest_in_node_pool.get(name)
            tags = newest.tags if newest else {NODE_POOL_TAG: name}
            before = NextLaunch(tags, inherited_by(self._live, None))
            after = NextLaunch(tags, inherited_by(self._edited, None))
            pool = PoolLaunches(
                pool=name, group=None, fate=PoolFate.STAYS, before=before, after=after, is_node_pool=True
            )
            yield _going(pool) if self._cluster_goes else pool

    def new_pools(self) -> Iterator[PoolLaunches]:
        for planned in self._created_pools():
            if planned.existing not in self._live.groups:
                template = planned.template.after if planned.template else {}
                yield PoolLaunches(
                    pool=planned.name or planned.address,
                    group=None,
                    fate=PoolFate.NEW,
                    before=None,
                    after=self._created(planned, template, STAND_IN),
                    renamed=self._created(planned, template, _OTHER_STAND_IN),
                    has_template=planned.template is not None,
                )

    def _created_pools(self) -> list[PlannedPool]:
        created = [pool for pool in self._proposal.pools if pool.is_created]
        if created:
            return created
        # A tag on a group whose name is not known shows that something else makes one.
        for loose in self._proposal.loose_tags:
            if loose.owner is Owner.GROUP:
                created.append(
                    PlannedPool(address=loose.address, existing=None, is_created=True, group_tags=loose.after)
                )
        return created

    def _group_names(self) -> set[str]:
        live = self._live
        names = {*self._reading.groups, *self._planned, *live.groups_of(live.joined)}
        names.update(edit.source.key for edit in self._proposal.edits)
        for name, group in live.groups.items():
            if self._reading.settings.cluster_name in clusters_named_by(group.tags):
                names.add(name)
        return names & live.groups.keys()

    def _group(self, name: str) -> PoolLaunches:
        planned = self._planned.get(name)
        template_before, template_after = self._template(name, planned)
        facts = planned.facts if planned else LaunchFacts()
        live = inherited_by(self._live, name)
        propagates = dict.fromkeys(propagated_keys(self._live.groups[name].description), True)
        pool = PoolLaunches(
            pool=name,
            group=name,
            fate=PoolFate.STAYS,
            before=_launch(template_before, live, propagates, facts.before),
            after=None,
            has_template=bool(planned and planned.template),
        )
        if planned and planned.is_created:
            return replace(
                pool,
                pool=planned.name or planned.address,
                fate=PoolFate.REPLACED,
                after=self._created(planned, template_after, STAND_IN),
                renamed=self._created(planned, template_after, _OTHER_STAND_IN),
            )
        if name in self._deleted or self._cluster_goes:
            return _going(pool)
        if planned:
            propagates.update(planned.propagates)
        edited = inherited_by(self._edited, name)
        return replace(pool, after=_launch(template_after, edited, propagates, facts.after))

    def _template(
        self, name: str, planned: PlannedPool | None
    ) -> tuple[Mapping[str, str], Mapping[str, str]]:
        """Return the tags that a group's launch template gives, before and after."""
        if planned and planned.template:
            return planned.template.before, planned.template.after
        seen = self._live_pools.template_tags(name)
        return seen, seen

    def _created(self, planned: PlannedPool, template: Mapping[str, str], generated: str) -> NextLaunch:
        name = planned.name or (planned.name_prefix or "") + generated
        group = Group(name, planned.group_tags)
        node_group = None
        if planned.is_managed:
            group = Group(f"eks-{name}-{generated}", {**planned.group_tags, NODE_GROUP_TAG: name})
            if self._reading.settings.read_cluster_tags:
                node_group = NodeGroup(name, planned.node_group_tags)
        inherited = Inherited(group=group, node_group=node_group, cluster_tags=CLUSTER.tags(self._edited))
        return _launch(template, inherited, planned.propagates, planned.facts.after)


def _going(pool: PoolLaunches) -> PoolLaunches:
    return replace(pool, fate=PoolFate.GOES, after=None)


def _launch(
    template: Mapping[str, str],
    inherited: Inherited,
    propagates: Mapping[str, bool],
    facts: Mapping[str, frozenset[str]],
) -> NextLaunch:
    tags = dict(template)
    if inherited.group:
        for key, value in inherited.group.tags.items():
            if propagates.get(key):
                tags[key] = value
    return NextLaunch(tags, inherited, facts)
