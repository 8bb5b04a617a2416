"""The policy that a launch would give its Node, for each kind of instance that the pool may launch."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

from node_labeler.tags.conditions import Conditions
from node_labeler.tags.facts import TAG_FACT, Facts
from node_labeler.tags.items import BadItem
from node_labeler.tags.keys import is_ours
from node_labeler.tags.policy import Policy, Wish
from node_labeler.tags.resolver import next_facts, resolve
from node_labeler.tags.rules import split_tag
from node_labeler_cli.preview.launches import NextLaunch
from node_labeler_cli.preview.reading import Reading

Case = Mapping[str, str]
"""One value for each of some facts."""


class Forecast:
    """A launch, and the policy that its Node would get."""

    def __init__(self, launch: NextLaunch, reading: Reading) -> None:
        self.launch = launch
        self._reading = reading
        self.facts = next_facts(launch.instance_tags, launch.inherited, reading.settings)
        self.kinds = list(cases(launch.facts))
        """Each kind of instance that the plan allows. If it shows no fact, there is one."""
        self.policy = _whichever([self.supposing(kind) for kind in self.kinds])

    def supposing(self, case: Case) -> Policy:
        """Return the policy if the facts that are not known turned out to have these values."""
        values = dict(self.facts.values)
        tags = {}
        for fact, value in case.items():
            if fact.startswith(TAG_FACT):
                tags[fact.removeprefix(TAG_FACT)] = value
            elif values.get(fact) is None:
                values[fact] = value
        if "instance-type" in self.launch.facts:
            values["instance-family"] = case["instance-type"].partition(".")[0]
        facts = Facts(values, [*self.facts.tags, tags], may_have_more_tags=True)
        launch, reading = self.launch, self._reading
        name = f"of {facts.get('group') or facts.get('pool')}"
        return resolve(
            name, launch.instance_tags, launch.inherited, facts, reading.settings, reading.now.date()
        )

    def leaves_open(self, fact: str) -> bool:
        """Say whether neither the pool nor the kind of its instance tells this fact."""
        source = "instance-type" if fact == "instance-family" else fact
        return source not in self.launch.facts and self.facts.get(fact) is None

    def conditions_of(self, wish: Wish) -> Conditions:
        if is_ours(wish.tag):
            with suppress(BadItem):
                conditions, _ = split_tag(wish.tag, self.launch.tags_of(wish.owner)[wish.tag])
                return conditions
        return Conditions()

    def needing_unseen_tags(self) -> list[Wish]:
        """List what the Node may get only if its instance has a tag that no source shows."""
        found = []
        for wish in self.policy.may_get:
            asked = [each.fact for each in self.conditions_of(wish).ifs]
            if any(fact.startswith(TAG_FACT) and self.leaves_open(fact) for fact in asked):
                found.append(wish)
        return found


def all_wishes(policy: Policy) -> list[Wish]:
    return [*policy.wishes.values(), *policy.may_get]


def gives(wishes: Iterable[Wish], wanted: Wish) -> bool:
    """A reference that had no known value is still given once its value is known."""
    is_open = "@" in str(wanted.entry)
    for wish in wishes:
        is_same_item = wish.item == wanted.item and wish.entry.kind is wanted.entry.kind
        if wish.entry == wanted.entry or (is_open and is_same_item):
            return True
    return False


def cases(values: Mapping[str, Collection[str]]) -> Iterator[Case]:
    for chosen in product(*map(sorted, values.values())):
        yield dict(zip(values, chosen, strict=True))


def _whichever(policies: Sequence[Policy]) -> Policy:
    """Join the policies of which a Node will get one. Only what they all have is certain."""
    first, *others = policies
    if not others:
        return first
    certain = {}
    for slot, wish in first.wishes.items():
        if all(gives(other.wishes.values(), wish) for other in others):
            certain[slot] = wish
    possible = []
    for policy in policies:
        possible += [wish for wish in all_wishes(policy) if wish.entry.slot not in certain]
    faults = [fault for fault in first.faults if all(fault in other.faults for other in others)]
    return replace(
        first,
        wishes=certain,
        may_get=tuple(dict.fromkeys(possible)),
        faults=tuple(faults),
        approved=first.approved.intersection(*(other.approved for other in others)),
    )
