"""Which launch template each pool uses, and which new pool a tag or a hook is for."""

from collections.abc import Iterator, Mapping, Sequence

from node_labeler.model import Group
from node_labeler_cli.preview.live_pools import template_specifications
from node_labeler_cli.preview.terraform.resources import ResourceChange, ResourceType, TemplateName
from node_labeler_cli.preview.terraform.scope import PlanScope


class Ties:
    def __init__(self, resources: Sequence[ResourceChange], scope: PlanScope) -> None:
        """`resources` includes those that the plans leave as they are."""
        self._by_key = {each.key: each for each in resources}
        self.templates = [each for each in resources if each.kind is ResourceType.LAUNCH_TEMPLATE]
        self._old_templates: dict[str, ResourceChange] = {}
        self._new_templates: dict[str, ResourceChange] = {}
        for template in self.templates:
            for state, index in (
                (template.before, self._old_templates),
                (template.after, self._new_templates),
            ):
                if state:
                    index.update(dict.fromkeys(filter(None, (state.id, state.name)), template))

        self.pools = [each for each in resources if each.is_pool]
        self.pool_of: dict[str, ResourceChange] = {}
        """The resource behind each of this cluster's groups, by the group's Auto Scaling name."""
        self._created_groups: dict[str, ResourceChange] = {}
        for pool in self.pools:
            if pool.before and (source := scope.source(pool.kind, pool.before)):
                self.pool_of[source.key] = pool
            if pool.creates and pool.kind is ResourceType.GROUP and pool.after and pool.after.name:
                self._created_groups[pool.after.name] = pool

    def template_before(self, used: TemplateName | None) -> ResourceChange | None:
        return _look_up(used, self._old_templates)

    def template_after(self, pool: ResourceChange) -> ResourceChange | None:
        used = pool.after.template if pool.after else None
        if used is None:
            return None
        if used.id is not None and (template := _look_up(used, self._new_templates)):
            return template
        referred = self.templates_referred_to(pool)
        if len(referred) == 1:
            return referred[0]
        old = self.template_before(pool.before.template if pool.before else None)
        if old and old.creates and used.id is None:
            return old
        # Beside an id that is not known yet, the provider may leave the old template's name.
        named = _look_up(used, self._new_templates)
        return None if named is old and not pool.creates else named

    def templates_referred_to(self, pool: ResourceChange) -> list[ResourceChange]:
        return [each for each in self._referred(pool) if each.kind is ResourceType.LAUNCH_TEMPLATE]

    def override_after(self, used: TemplateName) -> ResourceChange | None:
        return _look_up(used, self._new_templates)

    def new_pool_for(self, part: ResourceChange) -> ResourceChange | None:
        """Return the new pool or the replacement on which this tag or hook is made."""
        if not (part.creates and part.after):
            return None
        if name := part.group_name(part.after):
            return self._created_groups.get(name)
        referred = [each for each in self._referred(part) if each.is_pool and each.creates]
        if len(referred) == 1:
            return referred[0]
        earlier = self.pool_of.get(part.group_name(part.before) or "") if part.before else None
        return earlier if earlier and earlier.creates else None

    def _referred(self, change: ResourceChange) -> Iterator[ResourceChange]:
        for address in change.refers_to:
            if found := self._by_key.get((change.plan, address)):
                yield found


def live_templates(group: Group) -> list[TemplateName]:
    """Name the group's launch templates. The main one comes first."""
    names = []
    for used in template_specifications(group.description):
        names.append(TemplateName(used.get("LaunchTemplateId", ""), used.get("LaunchTemplateName", "")))
    return names


def is_same_template(was: TemplateName | None, will_be: TemplateName | None) -> bool:
    if was is None or will_be is None:
        return was is will_be
    # If the configuration gives a name, the provider may put the word "unknown" in place of the id.
    if will_be.id and will_be.id.startswith("lt-"):
        return will_be.id == was.id
    return will_be.id is not None and will_be.name == was.name


def _look_up(used: TemplateName | None, templates: Mapping[str, ResourceChange]) -> ResourceChange | None:
    if used is None:
        return None
    return templates.get(used.id or "") or templates.get(used.name or "")
