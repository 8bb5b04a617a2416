"""Work out what a plan says of each pool's next instance."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from node_labeler.model import Owner
from node_labeler.tags.keys import is_ours
from node_labeler_cli.preview.live_pools import LivePools, propagated_keys
from node_labeler_cli.preview.overlay import LooseTags, PlannedPool
from node_labeler_cli.preview.terraform.facts import FactReader
from node_labeler_cli.preview.terraform.loose import LooseTemplates
from node_labeler_cli.preview.terraform.resources import ResourceChange, ResourceState, ResourceType
from node_labeler_cli.preview.terraform.scope import PlanScope, Relevance
from node_labeler_cli.preview.terraform.templates import TemplateReader
from node_labeler_cli.preview.terraform.ties import Ties


class PoolPlanner:
    def __init__(
        self, changes: Sequence[ResourceChange], ties: Ties, scope: PlanScope, matters: Relevance
    ) -> None:
        self._ties, self._scope, self._matters = ties, scope, matters
        live = LivePools(scope.snapshot)
        self._loose = LooseTemplates(ties, scope, matters, live)
        self._templates = TemplateReader(ties, self._loose, live, matters)
        self._facts = FactReader(ties, self._loose, live)
        self.pools: list[PlannedPool] = []
        self.loose_tags: list[LooseTags] = []

        self._tags_on_new: dict[tuple[int, str], list[ResourceState]] = defaultdict(list)
        self._changes_to_live: dict[str, list[ResourceChange]] = defaultdict(list)
        self._unborn: dict[str, list[ResourceChange]] = defaultdict(list)
        for change in changes:
            if change.kind is ResourceType.GROUP and change.after:
                self._sort(change, change.after)

        self._add_created_pools()
        self._add_groups_made_elsewhere()
        self._add_other_pools()
        self.loose_tags += self._loose.tags()
        self.unknown = self._templates.unknown
        self.warnings = self._loose.warnings()

    def _sort(self, change: ResourceChange, after: ResourceState) -> None:
        """File a group or a group's tag under the pool that it is for."""
        if change.creates and not change.one_tag:
            return
        if pool := self._ties.new_pool_for(change):
            self._tags_on_new[pool.key].append(after)
        elif after.name is None:
            if tags := self._matters.known_tags(after):
                self.loose_tags.append(LooseTags(change.address, Owner.GROUP, tags))
        elif self._scope.source(change.kind, after):
            self._changes_to_live[after.name].append(change)
        elif change.creates and after.name not in self._scope.snapshot.groups:
            self._unborn[after.name].append(change)

    def _add_created_pools(self) -> None:
        for pool in self._ties.pools:
            if not (pool.creates and pool.after):
                continue
            is_managed = pool.kind is ResourceType.NODE_GROUP
            on_group = self._tags_on_new[pool.key]
            if not is_managed:
                on_group = [pool.after, *on_group]
            existing = self._predecessor(pool, pool.after)
            if not self._may_join(pool, pool.after, on_group):
                continue
            planned = PlannedPool(
                address=pool.address,
                existing=existing,
                is_created=True,
                is_managed=is_managed,
                name=pool.after.name,
                name_prefix=None if pool.after.name else pool.after.name_prefix,
                node_group_tags=self._matters.known_tags(pool.after) if is_managed else {},
                template=self._templates.of_pool(pool, existing),
                facts=self._facts.of_pool(pool, existing),
            )
            self.pools.append(self._with_group_tags(planned, on_group))

    def _predecessor(self, pool: ResourceChange, after: ResourceState) -> str | None:
        """Name the group that it replaces. One that takes the name of a group that goes is that group too."""
        source = self._scope.source(pool.kind, pool.before or after)
        old = self._ties.pool_of.get(source.key) if source else None
        return source.key if source and old and old.deletes else None

    def _may_join(self, pool: ResourceChange, after: ResourceState, parts: Sequence[ResourceState]) -> bool:
        tags = dict(after.tags)
        template = self._ties.template_after(pool)
        if template and template.after:
            tags.update(template.after.tags)
        for state in parts:
            tags.update(state.tags)
        is_ours_today = pool.before is not None and self._scope.source(pool.kind, pool.before) is not None
        if is_ours_today and self._scope.settings.off_eks:
            return True  # Off EKS, the tags need not call the cluster what we call it.
        return self._scope.may_join(pool.kind, replace(after, tags=tags))

    def _add_groups_made_elsewhere(self) -> None:
        """A tag may name a group that does not exist yet, and that no plan here creates."""
        for name, changes in self._unborn.items():
            states = [each.after for each in changes if each.after]
            if all(self._scope.may_join(ResourceType.GROUP, each) for each in states):
                planned = PlannedPool(address=changes[0].address, existing=None, is_created=True, name=name)
                planned = self._with_group_tags(planned, states)
                if any(map(is_ours, planned.group_tags)):
                    self.pools.append(planned)

    def _with_group_tags(self, pool: PlannedPool, states: Sequence[ResourceState]) -> PlannedPool:
        tags: dict[str, str] = {}
        propagates: dict[str, bool] = {}
        for state in states:
            for key, value in self._matters.known_tags(state).items():
                tags[key] = value
                propagates[key] = key in state.propagated
        return replace(pool, group_tags=tags, propagates=propagates)

    def _add_other_pools(self) -> None:
        """Even what the plan leaves as it is counts, since it shows more than the pool's instances do."""
        replaced = {pool.existing for pool in self.pools}
        for name in dict.fromkeys([*self._scope.groups, *self._changes_to_live]):
            if name in replaced:
                continue
            pool = self._ties.pool_of.get(name)
            if pool is None:
                group = self._scope.snapshot.groups[name]
                template = self._templates.of_group_in_no_plan(group)
                facts = self._facts.of_group_in_no_plan(group)
            elif pool.deletes:
                template = self._templates.of_deleted_pool(pool)
                facts = self._facts.of_deleted_pool(pool)
            else:
                template = self._templates.of_pool(pool, name)
                facts = self._facts.of_pool(pool, name)
            planned = PlannedPool(
                address=pool.address if pool else name,
                existing=name,
                is_created=False,
                propagates=self._flips(name),
                template=template,
                facts=facts,
            )
            if pool or template or planned.is_changed:
                self.pools.append(planned)

    def _flips(self, name: str) -> dict[str, bool]:
        """Return the new flag of each tag that starts or stops being propagated."""
        today = propagated_keys(self._scope.snapshot.groups[name].description)
        flips = {}
        for change in self._changes_to_live.get(name, []):
            after = change.after or ResourceState("")
            for key in filter(self._matters, after.tags):
                if (key in after.propagated) != (key in today):
                    flips[key] = key in after.propagated
        return flips
