"""Work out the tags that a pool's launch templates give its next instance, before and after a plan."""

from collections.abc import Mapping, Sequence

from node_labeler.model import Group
from node_labeler_cli.preview.live_pools import LivePools
from node_labeler_cli.preview.overlay import LaunchTemplateTags, Unknown
from node_labeler_cli.preview.terraform.loose import LooseTemplates
from node_labeler_cli.preview.terraform.references import without_index
from node_labeler_cli.preview.terraform.resources import ResourceChange, ResourceState, TemplateName
from node_labeler_cli.preview.terraform.scope import Relevance
from node_labeler_cli.preview.terraform.ties import Ties, is_same_template, live_templates


class TemplateReader:
    """Each answer is None if the plan ties no template to the pool."""

    def __init__(self, ties: Ties, loose: LooseTemplates, live: LivePools, matters: Relevance) -> None:
        self._ties, self._loose, self._live = ties, loose, live
        self._known = matters.known_tags
        self.unknown: list[Unknown] = []

    def of_pool(self, pool: ResourceChange, existing: str | None) -> LaunchTemplateTags | None:
        """Read a pool that stays or is created. `existing` is the group that it is or replaces."""
        earlier = self._ties.pool_of[existing].before if existing else None
        tags = self._main(pool, earlier.template if earlier else None, existing)
        if not (existing and pool.after and pool.after.overrides):
            return tags
        tags = tags or self._as_seen(existing)

        main_gave = tags.before
        earlier_overrides = earlier.overrides if earlier else ()
        for used in pool.after.overrides:
            template = self._ties.override_after(used)
            if template:
                will_give = self._known(template.after)
            else:
                will_give = self._shared(self._candidates(pool, used))
            gave = main_gave
            if any(is_same_template(was, used) for was in earlier_overrides):
                gave = self._known(template.before) if template else {}
            tags = _with_override(tags, gave, will_give)
        return tags

    def of_deleted_pool(self, pool: ResourceChange) -> LaunchTemplateTags | None:
        template = self._ties.template_before(pool.before.template if pool.before else None)
        return LaunchTemplateTags(self._known(template.before), {}) if template else None

    def of_group_in_no_plan(self, group: Group) -> LaunchTemplateTags | None:
        tags = None
        for position, used in enumerate(live_templates(group)):
            template = self._ties.template_before(used)
            if template is None or template.after is None:
                continue
            gave, will_give = self._known(template.before), self._known(template.after)
            if position == 0:
                tags = LaunchTemplateTags(gave, will_give)
            else:
                tags = _with_override(tags or self._as_seen(group.name), gave, will_give)
        for template in self._loose.guessed.get(group.name, ()):
            gave, will_give = self._known(template.before), self._known(template.after)
            tags = _with_guess(tags or self._as_seen(group.name), gave, will_give)
        return tags

    def _main(
        self, pool: ResourceChange, was: TemplateName | None, existing: str | None
    ) -> LaunchTemplateTags | None:
        will_be = pool.after.template if pool.after else None
        old, new = self._ties.template_before(was), self._ties.template_after(pool)
        if new is None and (existing is None or is_same_template(was, will_be)):
            return None

        before: Mapping[str, str] = {}
        if old:
            before = self._known(old.before)
        elif existing:
            before = self._as_seen(existing).before
        if new and new.after:
            return LaunchTemplateTags(before, self._known(new.after))
        if will_be is None:
            return LaunchTemplateTags(before, {})
        if candidates := self._candidates(pool, will_be):
            return LaunchTemplateTags(before, self._shared(candidates))
        if before:
            why = (
                "It changes to a launch template that is in no plan here, so its next Nodes may lose what "
                f"{', '.join(sorted(before))} gave. Pass that template's plan too, or put those tags on the "
                "group first."
            )
            self.unknown.append(Unknown(pool.address, why))
        return None

    def _candidates(self, pool: ResourceChange, used: TemplateName) -> Sequence[ResourceChange]:
        """A template whose id is not known is a new one that the pool refers to, or else any new one."""
        if used.id is not None:
            return []
        main = self._ties.template_after(pool)
        referred = [
            each for each in self._ties.templates_referred_to(pool) if each.creates and each is not main
        ]
        # Two of a block's instances stand for all of them, so a reference to a block may reach others.
        blocks = {_block_of(each) for each in referred}
        loose = [each for each in self._loose.created if not blocks or _block_of(each) in blocks]
        return [*referred, *loose]

    def _shared(self, templates: Sequence[ResourceChange]) -> dict[str, str]:
        """Return the tags that an instance gets from whichever of these launches it."""
        if not templates:
            return {}
        shared = set.intersection(*(set(self._known(each.after).items()) for each in templates))
        return dict(sorted(shared))

    def _as_seen(self, name: str) -> LaunchTemplateTags:
        seen = self._known(ResourceState(name, self._live.template_tags(name)))
        return LaunchTemplateTags(seen, seen)


def _block_of(template: ResourceChange) -> tuple[int, str]:
    return template.plan, without_index(template.address)


def _with_override(
    tags: LaunchTemplateTags, gave: Mapping[str, str], will_give: Mapping[str, str]
) -> LaunchTemplateTags:
    """Any of a group's templates may launch the next Node, so a tag that one of them drops is lost."""
    before, after = dict(tags.before), dict(tags.after)
    for key, value in gave.items():
        if key not in will_give:
            before[key] = value
            after.pop(key, None)
        elif will_give[key] != value:
            before[key], after[key] = value, will_give[key]
    return LaunchTemplateTags(before, after)


def _with_guess(
    tags: LaunchTemplateTags, gave: Mapping[str, str], will_give: Mapping[str, str]
) -> LaunchTemplateTags:
    """The pool may use another template, so only the edit counts, and not the tags that it leaves."""
    added = {key: value for key, value in will_give.items() if key not in gave}
    edited = _with_override(tags, gave, will_give)
    return LaunchTemplateTags(edited.before, {**edited.after, **added})
