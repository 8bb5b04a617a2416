"""References (`@pool`) and conditions (`if:capacity-type=spot`), which both name a fact."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from node_labeler.model import MAX_NAME, ROLE_PREFIX, Entry, Instance, kubelet_may_set, value_problem
from node_labeler.records import FACTS
from node_labeler.tags.entries import parse_effect, parse_role
from node_labeler.tags.facts import label_value
from node_labeler.tags.items import BadItem, unquote

TAG_FACT = "tag:"
HOST_FACTS = ("host", "host-prefix")
INSTANCE_FACTS = ("pool", *FACTS, "instance-id", "instance-type", "instance-family", "image-id", "zone")
CAPACITY_TYPES = ("on-demand", "spot", "capacity-block", "scheduled", "interruptible-capacity-reservation")
NODE_GROUP_TAG = "eks:nodegroup-name"
NODE_POOL_TAG = "karpenter.sh/nodepool"

_GROUP_POOL_TAGS = (NODE_GROUP_TAG, "alpha.eksctl.io/nodegroup-name", "kops.k8s.io/instancegroup")
_INSTANCE_POOL_TAGS = (NODE_POOL_TAG, *_GROUP_POOL_TAGS)
_PLACEHOLDER = "x"


@dataclass(frozen=True, slots=True)
class Facts:
    """What a reference or a condition may ask about one instance or host."""

    values: Mapping[str, str]
    tags: Sequence[Mapping[str, str]]
    """The tags of each trusted source, strongest first."""

    @classmethod
    def of_instance(
        cls,
        instance: Instance,
        group_name: str,
        pool_tags: Mapping[str, str],
        tags: Sequence[Mapping[str, str]],
    ) -> "Facts":
        """Collect an instance's facts.

        `pool_tags` are the group's tags. If there is no group, they are the instance's own tags, provided
        that those are trusted.
        """
        keys = _GROUP_POOL_TAGS if group_name else _INSTANCE_POOL_TAGS
        values = {
            "pool": next(filter(None, map(pool_tags.get, keys)), group_name),
            "group": group_name,
            "capacity-type": instance.capacity_type,
            "instance-profile": instance.profile,
            "instance-id": instance.id,
            "instance-type": instance.instance_type,
            "instance-family": instance.instance_type.partition(".")[0],
            "image-id": instance.image_id,
            "zone": instance.zone,
        }
        return cls(values, tags)

    @classmethod
    def of_host(cls, name: str, cluster_tags: Mapping[str, str]) -> "Facts":
        return cls(dict.fromkeys(HOST_FACTS, name), [cluster_tags])

    def get(self, fact: str, *, loosely: bool = False) -> str:
        """Return the fact's value, or "" if it has none.

        `loosely` lets a tag's key differ in case and spaces.
        """
        if not fact.startswith(TAG_FACT):
            return self.values.get(fact, "")
        key = fact.removeprefix(TAG_FACT)
        for tags in self.tags:
            if key in tags:
                return tags[key]
            if loosely and (alike := [each for each in tags if _folded(each) == _folded(key)]):
                return tags[min(alike)]
        return ""


@dataclass(frozen=True, slots=True)
class Conditions:
    """The conditions of one tag.

    Different facts must all match, and a repeated fact may have any of its values.
    """

    choices: tuple[tuple[str, frozenset[str]], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.choices)

    @property
    def name_hosts(self) -> bool:
        return any(fact in HOST_FACTS for fact, _ in self.choices)

    def hold_for(self, facts: Facts) -> bool:
        return all(_matches(fact, facts.get(fact), wanted) for fact, wanted in self.choices)


@dataclass(frozen=True, slots=True)
class Item:
    """One role, label, taint or annotation as it was written.

    Its entry has a placeholder for each reference.
    """

    text: str
    entry: Entry
    name_fact: str = ""
    value_fact: str = ""
    any_value: bool = False

    @property
    def has_reference(self) -> bool:
        return bool(self.name_fact or self.value_fact)

    @property
    def _is_sensitive(self) -> bool:
        """Say whether the item is a taint, or a label that a kubelet cannot set.

        Such an item controls where pods run, so two different names must never give the same value.
        """
        kind = self.entry.kind
        return kind == "taint" or (kind == "label" and not kubelet_may_set(self.entry.key))

    def look_up(self, facts: Facts) -> tuple[str, str]:
        """Return the values of its two references."""
        return facts.get(self.name_fact), facts.get(self.value_fact, loosely=not self._is_sensitive)

    def resolve(self, name: str, value: str) -> Entry | None:
        """Fill in what `look_up` gave. None means that a reference has no value, so the item is left out."""
        entry = self.entry
        if value and entry.kind != "annotation":
            value = label_value(value) if self._is_sensitive else _cleaned(value)
        if missing := (not name and self.name_fact) or (not value and self.value_fact):
            if entry.kind == "taint":
                # Leaving a taint out would open the Node to every pod.
                problem = f"@{missing} has no value here; give it one, or limit the tag with an if: condition"
                raise BadItem(self.text, problem)
            return None
        if self.name_fact:
            entry = replace(entry, key=ROLE_PREFIX + label_value(name))
        return replace(entry, value=value) if self.value_fact else entry


def split_conditions(items: Iterable[str]) -> tuple[Conditions, list[str]]:
    """Separate a tag's conditions from its other items."""
    choices: defaultdict[str, set[str]] = defaultdict(set)
    others = []
    for item in items:
        # `if:NoSchedule` is a taint whose key is `if`.
        if item[:3].lower() != "if:" or parse_effect(item[3:]):
            others.append(item)
            continue
        name, _, value = item[3:].partition("=")
        fact, value = _parse_fact(item, name, (*INSTANCE_FACTS, *HOST_FACTS)), unquote(value)
        if not value or not re.fullmatch(r"[^=*?!]+", value):
            raise BadItem(
                item, "it is not a condition; write if:FACT=VALUE, and repeat it to allow several values"
            )
        if fact == "capacity-type" and (value := value.lower().replace("_", "-")) not in CAPACITY_TYPES:
            raise BadItem(item, f"it is not a capacity type; use {', '.join(CAPACITY_TYPES[:3])}")
        choices[fact].add(value)
    return Conditions(tuple((fact, frozenset(values)) for fact, values in sorted(choices.items()))), others


def parse_item(text: str, parse: Callable[[str], Entry], *, has_effect: bool = True) -> Item:
    """Parse an item that may hold references, by giving `parse` a placeholder in the place of each."""
    any_value = parse is parse_role and "=" not in text
    if "@" not in text:
        return Item(text, parse(text), any_value=any_value)
    pair, colon, effect = text.rpartition(":")
    if not (has_effect and colon and parse_effect(effect)):
        pair, colon, effect = text, "", ""
    key, equals, value = pair.partition("=")
    role = unquote(key).removeprefix(ROLE_PREFIX)
    name_fact = value_fact = ""
    if role.startswith("@") and has_effect and (parse is parse_role or role != unquote(key)):
        name_fact, key = _parse_fact(text, role[1:], INSTANCE_FACTS), ROLE_PREFIX + _PLACEHOLDER
    if unquote(value).startswith("@"):
        value_fact, value = _parse_fact(text, unquote(value)[1:], INSTANCE_FACTS), _PLACEHOLDER
    try:
        return Item(text, parse(key + equals + value + colon + effect), name_fact, value_fact, any_value)
    except BadItem as bad:
        hint = "; a reference can only be a role's whole name or a whole value" if "@" in key + value else ""
        raise BadItem(text, bad.problem + hint) from None


def _parse_fact(item: str, name: str, known: Sequence[str]) -> str:
    if name[: len(TAG_FACT)].lower() == TAG_FACT and name[len(TAG_FACT) :]:
        return TAG_FACT + name[len(TAG_FACT) :]
    if (fact := name.lower().replace("_", "-")) not in known:
        raise BadItem(item, f"{name!a} is not a fact; use {', '.join(known)} or tag:KEY")
    return fact


def _matches(fact: str, value: str, wanted: frozenset[str]) -> bool:
    if fact == "host-prefix":
        return value.startswith(tuple(wanted))
    return value in wanted or _cleaned(value) in wanted


def _cleaned(text: str) -> str:
    if not value_problem(text):
        return text
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-_.")[:MAX_NAME].rstrip("-_.")


def _folded(key: str) -> str:
    return "".join(key.split()).lower()
