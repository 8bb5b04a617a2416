"""Work out which instances a pool may launch, before and after a plan."""

from collections.abc import Mapping, Sequence

from node_labeler.model import Group, Instance
from node_labeler.tags.facts import Facts
from node_labeler_cli.preview.live_pools import LivePools
from node_labeler_cli.preview.overlay import LaunchFacts
from node_labeler_cli.preview.terraform.loose import LooseTemplates
from node_labeler_cli.preview.terraform.resources import ResourceChange, ResourceState
from node_labeler_cli.preview.terraform.ties import Ties, live_templates

_Values = Mapping[str, frozenset[str]]


class FactReader:
    def __init__(self, ties: Ties, loose: LooseTemplates, live: LivePools) -> None:
        self._ties, self._loose, self._live = ties, loose, live

    def of_pool(self, pool: ResourceChange, existing: str | None) -> LaunchFacts:
        """Read a pool that stays or is created. `existing` is the group that it is or replaces."""
        template = self._ties.template_after(pool)
        after = _facts_of(template.after if template else None, pool.after)
        sides = [pool.after]
        before = after
        if existing:
            earlier = self._ties.pool_of[existing].before
            sides.append(earlier)
            before = {**_seen_on(self._live.instances(existing), after), **self._before(earlier)}
        # An override's template has an image and a profile of its own.
        has_overrides = any(side and side.overrides for side in sides)
        return _changed(before, after) if has_overrides else _on_both_sides(before, after)

    def of_deleted_pool(self, pool: ResourceChange) -> LaunchFacts:
        if pool.before is None or pool.before.overrides:
            return LaunchFacts()
        facts = self._before(pool.before)
        return LaunchFacts(facts, facts)

    def of_group_in_no_plan(self, group: Group) -> LaunchFacts:
        """The pool may override any fact of its template, so only a change is worth telling."""
        main = map(self._ties.template_before, live_templates(group)[:1])
        before: dict[str, frozenset[str]] = {}
        after: dict[str, frozenset[str]] = {}
        for template in filter(None, [*main, *self._loose.guessed.get(group.name, ())]):
            changed = _changed(_facts_of(template.before), _facts_of(template.after))
            before.update(changed.before)
            after.update(changed.after)
        return LaunchFacts(before, after)

    def _before(self, pool: ResourceState | None) -> _Values:
        template = self._ties.template_before(pool.template if pool else None)
        return _facts_of(template.before if template else None, pool)


def _facts_of(template: ResourceState | None, pool: ResourceState | None = None) -> _Values:
    """The pool's own values win, even where they are not known."""
    facts: dict[str, frozenset[str]] = {}
    for state in filter(None, (template, pool)):
        facts.update(state.facts)
    return {fact: values for fact, values in facts.items() if values}


def _seen_on(instances: Sequence[Instance], wanted: _Values) -> _Values:
    """Return the values that a pool's instances have for these facts."""
    known = [Facts.of_instance(instance, "", {}, ()) for instance in instances]
    seen = {}
    for fact in wanted:
        if values := frozenset(filter(None, (each.get(fact) for each in known))):
            seen[fact] = values
    return seen


def _on_both_sides(before: _Values, after: _Values) -> LaunchFacts:
    """A fact that only one side shows would look like a change, so it is left as not known on either."""
    shown = sorted(before.keys() & after.keys())
    return LaunchFacts({fact: before[fact] for fact in shown}, {fact: after[fact] for fact in shown})


def _changed(before: _Values, after: _Values) -> LaunchFacts:
    return _on_both_sides(dict(before.items() - after.items()), after)
