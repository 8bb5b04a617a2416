"""Work out what a plan says of each pool's next instance."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from node_labeler.model import Owner
from node_labeler.tags.keys import is_ours
from node_labeler_cli.preview.live_pools import LivePools, propagated_keys
from node_labeler_cli.preview.overlay import ChangedFacts, LaunchTemplateTags, LooseTags, PlannedPool, Unknown
from node_labeler_cli.preview.terraform.resources import ResourceChange, ResourceState, ResourceType
from node_labeler_cli.preview.terraform.scope import PlanScope, Relevance
from node_labeler_cli.preview.terraform.ties import Ties, is_same_template, live_template


class PoolPlanner:
    def __init__(
        self, changes: Sequence[ResourceChange], ties: Ties, scope: PlanScope, matters: Relevance
    ) -> None:
        self._ties, self._scope, self._matters = ties, scope, matters
        self._live = LivePools(scope.snapshot)
        self.pools: list[PlannedPool] = []
        self.loose_tags: list[LooseTags] = []
        self.unknown: list[Unknown] = []

        self._tags_on_new: dict[tuple[int, str], list[ResourceState]] = defaultdict(list)
        self._changes_to_live: dict[str, list[ResourceChange]] = defaultdict(list)
        self._unborn: dict[str, list[ResourceChange]] = defaultdict(list)
        for change in changes:
            if change.kind is ResourceType.GROUP and change.after:
                self._sort(change, change.after)

        self._add_created_pools()
        self._add_groups_made_elsewhere()
        self._add_staying_pools()
        for template in self._loose_templates:
            before, after = self._known(template.before), self._known(template.after)
            if before != after:
                self.loose_tags.append(LooseTags(template.address, Owner.INSTANCE, after, before))

    def _sort(self, change: ResourceChange, after: ResourceState) -> None:
        """File a group or a group's tag under the pool that it is for."""
        if change.creates and not change.one_tag:
            return
        if pool := self._ties.new_pool_for(change):
            self._tags_on_new[pool.key].append(after)
        elif after.name is None:
            if tags := self._known(after):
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
                node_group_tags=self._known(pool.after) if is_managed else {},
                template=self._templates(pool, existing),
                facts=self._changed_facts(existing) if existing else ChangedFacts(),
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
            for key, value in self._known(state).items():
                tags[key] = value
                propagates[key] = key in state.propagated
        return replace(pool, group_tags=tags, propagates=propagates)

    def _add_staying_pools(self) -> None:
        for name in dict.fromkeys([*self._scope.groups, *self._changes_to_live]):
            pool = self._ties.pool_of.get(name)
            if pool and pool.deletes:
                continue
            template = self._templates(pool, name) if pool else self._template_of_live_group(name)
            if template and template.before == template.after:
                template = None
            flips = list(self._flips(name))
            facts = self._changed_facts(name)
            addresses = [template.address] if template else [address for address, _, _ in flips]
            if facts.after:
                addresses.append(pool.address if pool else name)
            if addresses:
                self.pools.append(
                    PlannedPool(
                        address=addresses[0],
                        existing=name,
                        is_created=False,
                        propagates={key: propagates for _, key, propagates in flips},
                        template=template,
                        facts=facts,
                    )
                )

    def _changed_facts(self, name: str) -> ChangedFacts:
        """Compare what this group and its launch template set. The pool's own values win."""
        if pool := self._ties.pool_of.get(name):
            old = self._ties.template_before(pool.before.template if pool.before else None)
            new = self._ties.template_after(pool)
            successor = pool if pool.after else self._ties.successor_of(name)
        else:
            old = new = self._ties.template_before(live_template(self._scope.snapshot.groups[name]))
            successor = None
        if successor and successor is not pool:
            new = self._ties.template_after(successor)
        before = _facts_of(old.before if old else None, pool.before if pool else None)
        after = _facts_of(new.after if new else None, successor.after if successor else None)
        changed = [fact for fact in before.keys() & after.keys() if before[fact] != after[fact]]
        return ChangedFacts({fact: before[fact] for fact in changed}, {fact: after[fact] for fact in changed})

    def _flips(self, name: str) -> Iterator[tuple[str, str, bool]]:
        """Give the address, the key and the new flag of each tag that starts or stops being propagated."""
        today = propagated_keys(self._scope.snapshot.groups[name].description)
        for change in self._changes_to_live.get(name, []):
            after = change.after or ResourceState("")
            for key in filter(self._matters, after.tags):
                if (key in after.propagated) != (key in today):
                    yield change.address, key, key in after.propagated

    def _template_of_live_group(self, name: str) -> LaunchTemplateTags | None:
        template = self._ties.template_before(live_template(self._scope.snapshot.groups[name]))
        if template is None or template.after is None:
            return None
        return LaunchTemplateTags(template.address, self._known(template.before), self._known(template.after))

    def _templates(self, pool: ResourceChange, existing: str | None) -> LaunchTemplateTags | None:
        """Any of a group's templates may launch the next Node, so a tag that one of them drops is lost."""
        main = self._template(pool, existing)
        if not (existing and pool.after and pool.after.overrides):
            return main
        if main is None:
            seen = self._tags_of_newest_instance(existing)
            main = LaunchTemplateTags(pool.address, seen, seen)

        earlier_overrides = pool.before.overrides if pool.before else ()
        before, after = dict(main.before), dict(main.after)
        for used in pool.after.overrides:
            template = self._ties.override_after(used)
            will_give = self._known(template.after) if template else {}
            gave = main.before
            if any(is_same_template(was, used) for was in earlier_overrides):
                gave = self._known(template.before) if template else {}
            for key, value in gave.items():
                if key not in will_give:
                    before[key] = value
                    after.pop(key, None)
                elif will_give[key] != value:
                    before[key], after[key] = value, will_give[key]
        return LaunchTemplateTags(main.address, before, after)

    def _template(self, pool: ResourceChange, existing: str | None) -> LaunchTemplateTags | None:
        was = pool.before.template if pool.before else None
        will_be = pool.after.template if pool.after else None
        old, new = self._ties.template_before(was), self._ties.template_after(pool)
        if new is None and (existing is None or is_same_template(was, will_be)):
            return None

        before: Mapping[str, str] = {}
        if old:
            before = self._known(old.before)
        elif existing:
            before = self._tags_of_newest_instance(existing)
        if new and new.after:
            return LaunchTemplateTags(new.address, before, self._known(new.after))
        if will_be is None:
            return LaunchTemplateTags(pool.address, before, {})

        # It changes to a template that the plan does not single out. A new one may be any that is made here.
        candidates = [each for each in self._loose_templates if each.creates]
        if will_be.id is None and candidates:
            shared = set.intersection(*(set(self._known(each.after).items()) for each in candidates))
            return LaunchTemplateTags(pool.address, before, dict(sorted(shared)))
        if before:
            why = (
                "It changes to a launch template that is in no plan here, so its next Nodes may lose what "
                f"{', '.join(sorted(before))} gave. Pass that template's plan too, or put those tags on the "
                "group first."
            )
            self.unknown.append(Unknown(pool.address, why))
        return None

    def _tags_of_newest_instance(self, name: str) -> dict[str, str]:
        """Return the tags that the pool's template seems to give, where no plan shows that template."""
        return self._known(ResourceState(name, self._live.template_tags(name)))

    @cached_property
    def _loose_templates(self) -> list[ResourceChange]:
        """Return the templates that change, and that no pool is known to use."""
        used = [self._ties.template_after(pool) for pool in self._ties.pools]
        for group in self._scope.snapshot.groups.values():
            used.append(self._ties.template_before(live_template(group)))
        tied = {template.key for template in used if template}
        loose = []
        for template in self._ties.templates:
            is_open = template.actions and template.key not in tied
            if is_open and template.after and self._scope.may_join(template.kind, template.after):
                loose.append(template)
        return loose

    def _known(self, state: ResourceState | None) -> dict[str, str]:
        """A tag that is not known yet is left out, since what a next Node may lose counts as lost."""
        tags = state.tags if state else {}
        return {key: value for key, value in tags.items() if value is not None and self._matters(key)}


def _facts_of(template: ResourceState | None, pool: ResourceState | None) -> dict[str, frozenset[str]]:
    facts: dict[str, frozenset[str]] = {}
    for state in (template, pool):
        if state:
            facts.update(state.facts)
    return facts
