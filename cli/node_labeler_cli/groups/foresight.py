"""Work out what every Node of a group would get, even while it has no instance. No I/O."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from node_labeler.model import Entry, Owner, Slot
from node_labeler.own_keys import FACT_PREFIX
from node_labeler.reasons import Failure
from node_labeler.tags.facts import HOST_FACTS, POOL_FACTS, TAG_FACT, Facts, label_value
from node_labeler.tags.protection import role_of
from node_labeler.tags.references import Item
from node_labeler.tags.resource import AUTOSCALER_TAG, FACTS_TAG, Resource, Rule, Wish, canonical
from node_labeler_cli.preview.pool_review import facts_of, known_part

_DECIDED = (*POOL_FACTS, "group", *HOST_FACTS)
"""These facts are the same for all of a group's instances, and so are its tags."""


@dataclass(frozen=True)
class Source:
    owner: Owner
    name: str
    tags: Mapping[str, str] | Failure


@dataclass
class Foresight:
    wishes: dict[Slot, Wish] = field(default_factory=dict)
    """The labels and taints of every Node. Node-template tags do not count as a source of them."""
    varying: list[str] = field(default_factory=list)
    """The items that differ from one instance to the next."""
    modes: set[str] = field(default_factory=set)
    """The values that node-labeler:autoscaler-tags may have for an instance."""

    def would_apply_copy(self, entry: Entry) -> bool:
        """Say whether the labeler would read the entry's node-template tag as a request of its own."""
        return "all" in self.modes or (
            "roles" in self.modes and entry.kind == "label" and role_of(entry) is not None
        )


def foresee(sources: Sequence[Source], allowed: Set[str]) -> Foresight:
    """Join the sources, strongest first, starting with the group. Raises `Failure` if one is unusable."""
    resources, all_tags = [], []
    hidden: set[str] = set()
    for source in sources:
        if isinstance(source.tags, Failure):
            raise source.tags
        resource = Resource(source.owner, source.name, allowed)
        resource.read({k: v for k, v in source.tags.items() if canonical(k) not in hidden})
        resource.raise_fault()
        hidden.update(map(canonical, source.tags))
        resources.append(resource)
        all_tags.append(source.tags)
    facts = facts_of(sources[0].name, all_tags[0], all_tags)
    seen = Foresight()
    for resource in reversed(resources):
        _overlay(seen, resource, facts)
    return seen


def _overlay(seen: Foresight, resource: Resource, facts: Facts) -> None:
    """Lay one source over the weaker ones."""
    sure: list[Rule] = []
    for rule in resource.rules:
        decided = known_part(rule.conditions, _is_decided)
        if not decided.hold_for(facts):
            continue
        certain = decided == rule.conditions
        known = tuple(item for item in rule.items if certain and _is_known(item, facts))
        if certain:
            sure.append(replace(rule, items=known))
        elif rule.kind == AUTOSCALER_TAG:
            seen.modes.update(rule.words)
        for item in rule.items:
            if item not in known and not item.entry.annotation:
                seen.varying.append(item.text)
                # On some Nodes it takes the place of what a weaker source gives.
                weaker = seen.wishes.get(item.entry.slot)
                if weaker and (item.has_reference or weaker.entry != item.entry):
                    del seen.wishes[item.entry.slot]
    resolved = replace(resource, rules=sure).resolve([rule.look_up(facts) for rule in sure])
    resolved.raise_fault()
    seen.wishes |= {wish.entry.slot: wish for wish in _wishes(resolved, facts)}
    if resolved.autoscaler_mode:
        seen.modes.add(resolved.autoscaler_mode)


def _wishes(resolved: Resource, facts: Facts) -> Iterator[Wish]:
    yield from (wish for wish in resolved.wishes.values() if not wish.entry.annotation)
    if "group" in resolved.facts:
        yield Wish(Entry(f"{FACT_PREFIX}group", label_value(facts.get("group"))), resolved.owner, FACTS_TAG)


def _is_decided(fact: str) -> bool:
    return fact in _DECIDED or fact.startswith(TAG_FACT)


def _is_known(item: Item, facts: Facts) -> bool:
    name, value, _ = item.look_up(facts)
    return bool((name or not item.name_fact) and (value or not item.value_fact))
