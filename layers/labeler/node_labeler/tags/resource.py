"""Read the tags of one resource: the cluster, an instance, a managed node group or an Auto Scaling group."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field, fields, replace
from datetime import date
from difflib import get_close_matches
from functools import lru_cache, partial
from itertools import count

from node_labeler.model import Entry, Owner, Slot
from node_labeler.own_keys import belongs_in_ledger
from node_labeler.reasons import printable
from node_labeler.tags import autoscaler
from node_labeler.tags.approvals import has_expired, last_day, parse_approvals
from node_labeler.tags.conditions import Conditions, split_conditions
from node_labeler.tags.entries import parse_annotation, parse_label, parse_role, parse_taint
from node_labeler.tags.facts import HOST_FACTS, POOL_FACTS, Facts, parse_fact
from node_labeler.tags.faults import Fault, mentions_taint
from node_labeler.tags.items import BadItem, split_items, unquote
from node_labeler.tags.protection import protection_problem
from node_labeler.tags.references import Item, MissingFact, parse_item
from node_labeler.tags.typos import resembled_tag

PREFIX = "node-labeler:"
FACTS_TAG = PREFIX + "facts"
AUTOSCALER_TAG = PREFIX + "autoscaler-tags"
APPROVE_TAG = PREFIX + "approve"
ANNOTATIONS_TAG = PREFIX + "annotations"
WAIT_TAG = PREFIX + "wait"

_PARSERS = {PREFIX + "roles": parse_role, PREFIX + "labels": parse_label, PREFIX + "taints": parse_taint}
TAGS = (*_PARSERS, FACTS_TAG, AUTOSCALER_TAG, APPROVE_TAG, ANNOTATIONS_TAG, WAIT_TAG)
_TAKE_A_SUFFIX = (*_PARSERS, APPROVE_TAG, ANNOTATIONS_TAG)
_TITLES = {Owner.NODEGROUP: "Node group", Owner.HOST: "Cluster"}


@lru_cache(maxsize=4096)
def canonical(key: str) -> str:
    """Normalise the case and spacing of one of our own tag keys. Return any other key as it is."""
    folded = "".join(key.split()).lower()
    return folded if folded.startswith(PREFIX) else key


def is_ours(key: str) -> bool:
    return canonical(key).startswith(PREFIX)


def kind_of(key: str) -> str:
    """Return a tag's canonical key without its suffix, if that kind of tag takes one."""
    stem = ":".join(canonical(key).split(":")[:2])
    return stem if stem in _TAKE_A_SUFFIX else canonical(key)


def without_expired(tags: Mapping[str, str], today: date) -> dict[str, str]:
    """Leave out the approvals that have expired, so that they do not hide a weaker source's either."""
    return {k: v for k, v in tags.items() if not (kind_of(k) == APPROVE_TAG and has_expired(v, today))}


def hides_weaker(key: str, value: str) -> bool:
    """Say whether the tag replaces a weaker source's with the same key. A spoilt approval does not."""
    return kind_of(key) != APPROVE_TAG or last_day(value) is not None


def split_tag(key: str, value: str) -> tuple[Conditions, list[str]]:
    """Return a tag's conditions and its other items. Raises `BadItem` if the two cannot be told apart."""
    bare_keys = kind_of(key) in {PREFIX + "roles", APPROVE_TAG, FACTS_TAG, AUTOSCALER_TAG, WAIT_TAG}
    return split_conditions(split_items(value, bare_keys=bare_keys))


def may_reach_host(name: str, cluster_tags: Mapping[str, str]) -> bool:
    """Say whether a tag's conditions match the host, or cannot be read, whatever else is wrong."""
    facts = Facts.of_host(name, cluster_tags)
    try:
        each_tags = [split_tag(key, value)[0] for key, value in cluster_tags.items() if is_ours(key)]
    except BadItem:
        return True
    return any(conditions.reach_hosts and conditions.hold_for(facts) for conditions in each_tags)


def names_pool(cluster_tags: Mapping[str, str], facts: Facts) -> bool:
    """Say whether an `if:` in one of these tags names the pool or the group that the facts describe."""
    for key in filter(is_ours, cluster_tags):
        with suppress(BadItem):
            conditions, _ = split_tag(key, cluster_tags[key])
            if any(each.fact in {*POOL_FACTS, "group"} and each.holds_for(facts) for each in conditions.ifs):
                return True
    return False


def numbered_tag(kind: str, number: int) -> str:
    """Return the key of a resource's nth tag of one kind. The first needs no suffix."""
    return PREFIX + kind + (f":{number}" if number > 1 else "")


def free_approve_keys(taken: Collection[str]) -> Iterator[str]:
    """Yield the keys for new approve tags. With a key that is in use, one would replace or hide another."""
    for number in count(1):
        key = numbered_tag("approve", number)
        if key not in taken:
            yield key


def mistyped_as(key: str) -> str | None:
    """Return the tag of ours that someone else's key nearly spells, such as node_labeler:roles."""
    return None if is_ours(key) else resembled_tag(key, TAGS)


def near_miss(key: str) -> str | None:
    """Return the tag of ours that a key, such as node-labeler/roles, was probably meant to be."""
    near = get_close_matches(canonical(key).lower(), TAGS, n=1, cutoff=0.85) if "label" in key.lower() else []
    return near[0] if near else None


@dataclass(frozen=True, slots=True)
class Wish:
    """An entry, and the tag that asks for it."""

    entry: Entry
    owner: Owner
    tag: str
    any_value: bool = False
    """A role with no '=' accepts whatever value the Node has for it."""
    conditional: bool = False

    @property
    def from_template(self) -> bool:
        """Say whether it comes from a node-template tag, which describes only a newly registered Node."""
        return self.tag.startswith(autoscaler.PREFIX)


@dataclass(frozen=True, slots=True)
class Rule:
    """The part of one tag that depends on the instance or host: it has conditions, references or both."""

    key: str
    kind: str
    conditions: Conditions
    items: tuple[Item, ...] = ()
    words: tuple[str, ...] = ()
    """The value of a tag that names no entry, such as node-labeler:wait."""
    faults: tuple[Fault, ...] = ()
    """What is wrong with the tag, which matters only where its conditions hold."""

    def look_up(self, facts: Facts) -> "Answer":
        if not self.conditions.hold_for(facts):
            return None
        return tuple(item.look_up(facts) for item in self.items if item.has_reference)


Answer = tuple[tuple[str, str, str], ...] | None
"""What each of a rule's references looked up, or None if its conditions do not hold."""


@dataclass(slots=True)
class Resource:
    """What one resource's tags ask for. Whatever depends on the instance waits in `rules` until `resolve`."""

    owner: Owner
    name: str
    allowed: Set[str] = frozenset()
    wishes: dict[Slot, Wish] = field(default_factory=dict)
    facts: set[str] = field(default_factory=set)
    autoscaler_mode: str = ""
    warnings: list[str] = field(default_factory=list)
    approved: set[str] = field(default_factory=set)
    """The items of its approve tags."""
    skipped: set[Slot] = field(default_factory=set)
    """What its skipped node-template tags may have given before."""
    typos: dict[str, str] = field(default_factory=dict)
    """For each tag of ours that one of its keys nearly spells, the warning about that key."""
    wait: str | None = None
    rules: list[Rule] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    tags: dict[str, str] = field(default_factory=dict)
    """The tags that have been read."""

    def read(self, tags: Mapping[str, str]) -> None:
        """Take in the `node-labeler:` tags. A wrong one adds a fault, and its right items still count."""
        self.tags.update(tags)
        for key in sorted(tags):
            if is_ours(key):
                with self._blaming(key):
                    self._read_tag(key, tags[key])
            elif meant := mistyped_as(key):
                advice = f"the labeler does not read it; did you mean {printable(meant)}?"
                self.typos[meant] = f"{self.where(key)}: {advice}"
                self.warnings.append(self.typos[meant])

    def check(self, tags: Mapping[str, str]) -> None:
        """Read these tags, and raise `Failure` if one is wrong, whichever Nodes its conditions match."""
        earlier_faults, earlier_rules = len(self.faults), len(self.rules)
        self.read(tags)
        faults = self.faults[earlier_faults:]
        for rule in self.rules[earlier_rules:]:
            faults += rule.faults
        if faults:
            raise faults[0].failure

    def raise_fault(self) -> None:
        if self.faults:
            raise self.faults[0].failure

    def resolve(self, answers: Sequence[Answer]) -> "Resource":
        """Return a copy with its rules applied, given what each rule's `look_up` said."""
        resolved = Resource(**{each.name: copy(getattr(self, each.name)) for each in fields(self)})
        for rule, answer in zip(self.rules, answers, strict=True):
            if answer is not None:
                resolved._apply(rule, iter(answer))
        return resolved

    def read_autoscaler_tags(self, tags: Mapping[str, str], mode: str) -> None:
        for key in sorted(key for key in tags if key.startswith(autoscaler.PREFIX)):
            entry, warning = autoscaler.read_template_tag(key, tags[key], mode, self.allowed)
            if warning:
                self.warnings.append(f"{self.where(key)}: {warning}.")
            if entry:
                with self._blaming(key):
                    self._add(Wish(entry, self.owner, key))
            else:
                self.skipped.update(autoscaler.slots_to_keep(key, tags[key], mode, self.allowed))

    def _read_tag(self, key: str, value: str) -> None:
        if kind_of(key) in TAGS:
            rule = self._parse_tag(key, value)
        else:
            rule = self._parse_unknown_tag(key, value)

        if not rule.conditions:
            self.faults += rule.faults
            rule = replace(rule, faults=())

        if self.owner is Owner.HOST:
            if rule.conditions.reach_hosts or rule.kind == APPROVE_TAG:
                self.rules.append(rule)
        elif rule.conditions:
            self.rules += _careful_with_unknown_pools(rule)
        else:
            plain = tuple(item for item in rule.items if not item.has_reference)
            self._apply(replace(rule, items=plain), iter(()))
            if later := tuple(item for item in rule.items if item.has_reference):
                self.rules.append(replace(rule, items=later))

    def _parse_unknown_tag(self, key: str, value: str) -> Rule:
        """Return a rule that gives nothing, and is a fault wherever the tag's conditions hold."""
        near = near_miss(key)
        fix = f"did you mean {near}?" if near else f"use one of {', '.join(TAGS)}."
        fault = self._fault(key, f": there is no such tag; {fix}")
        conditions = Conditions()
        with suppress(BadItem):
            conditions, _ = split_tag(key, value)
        return Rule(key, kind_of(key), conditions, faults=(fault,))

    def _parse_tag(self, key: str, value: str) -> Rule:
        kind = kind_of(key)
        conditions, texts = split_tag(key, value)
        names_hosts = any(each.fact in HOST_FACTS for each in conditions.ifs | conditions.unlesses)
        if names_hosts and self.owner not in {Owner.CLUSTER, Owner.HOST}:
            raise BadItem(value, "a host condition works only in the cluster's tags; move the tag there")

        if kind == ANNOTATIONS_TAG:
            parse: Callable[[str], Entry] = partial(parse_annotation, verbatim=unquote(value).startswith("{"))
        elif kind in _PARSERS:
            parse = _PARSERS[kind]
        else:
            return Rule(key, kind, conditions, words=_parse_words(kind, texts))

        items, faults = [], []
        for text in texts:
            try:
                item = parse_item(text, parse, has_effect=kind != ANNOTATIONS_TAG)
                # If a key is protected whatever values its references have, it is refused at once.
                if not item.name_fact:
                    self._check_protection(item, item.entry)
                items.append(item)
            except BadItem as bad:
                if conditions and not re.search("[=:]", bad.item):
                    # A bare word may be the stray half of a condition, as in `if:pool=gpu,ml`, so nobody
                    # knows which Nodes the tag was meant for.
                    self.faults.append(self._fault_of_item(key, bad))
                else:
                    faults.append(self._fault_of_item(key, bad))
        return Rule(key, kind, conditions, items=tuple(items), faults=tuple(faults))

    def _check_protection(self, item: Item, entry: Entry) -> None:
        if problem := protection_problem(entry, self.allowed):
            raise BadItem(item.text, problem)

    def _apply(self, rule: Rule, values: Iterator[tuple[str, str, str]]) -> None:
        self.faults += rule.faults
        for item in rule.items:
            name, value, warning = next(values) if item.has_reference else ("", "", "")
            if warning:
                self.warnings.append(f"{self.where(rule.key)}, item {item.text!a}: {warning}.")
            with self._blaming(rule.key):
                if entry := item.resolve(name, value):
                    self._check_protection(item, entry)
                    self._add(Wish(entry, self.owner, rule.key, item.any_value, bool(rule.conditions)))
        with self._blaming(rule.key):
            self._apply_words(rule)

    def _apply_words(self, rule: Rule) -> None:
        word = "".join(rule.words)
        if rule.kind == FACTS_TAG:
            self.facts.update(rule.words)
        elif rule.kind == APPROVE_TAG:
            self.approved.update(rule.words)
        elif rule.kind == WAIT_TAG:
            self.wait = self.wait or word
        elif rule.kind == AUTOSCALER_TAG:
            if self.autoscaler_mode not in {"", word}:
                raise BadItem(word, "another spelling of this tag disagrees; keep one")
            self.autoscaler_mode = word

    def _add(self, wish: Wish) -> None:
        entry = wish.entry
        first = self.wishes.setdefault(entry.slot, wish)
        if first.any_value and not (wish.any_value or wish.from_template):
            self.wishes[entry.slot] = replace(first, any_value=False)
        if first.entry != entry:
            raise BadItem(
                str(entry), f"it disagrees with {str(first.entry)!a} in tag {first.tag!a}; keep one"
            )

    @contextmanager
    def _blaming(self, key: str) -> Iterator[None]:
        """Turn a bad item into a fault of this tag."""
        try:
            yield
        except BadItem as bad:
            if kind_of(key) == APPROVE_TAG:
                # A wrong approval allows nothing, which is safe. So it need not stop any other work.
                warning = f"{self.where(key)}: it approves nothing; in {bad.item!a}, {bad.problem}."
                self.warnings.append(warning)
            else:
                self.faults.append(self._fault_of_item(key, bad))

    def _fault_of_item(self, key: str, bad: BadItem) -> Fault:
        fault = self._fault(key, f", item {bad.item!a}: {bad.problem}.")
        return replace(fault, lacks_fact=isinstance(bad, MissingFact))

    def _fault(self, key: str, detail: str) -> Fault:
        meant = kind_of(key) if kind_of(key) in TAGS else near_miss(key)
        may_hold_taint = meant == AUTOSCALER_TAG or mentions_taint(key, self.tags.get(key, ""))
        return Fault(self.owner, self.where(key) + detail, may_hold_taint, lacks_fact=False)

    def where(self, key: str) -> str:
        """Name the tag and its resource, to begin a message."""
        title = _TITLES.get(self.owner, self.owner.capitalize())
        return f"{title} {self.name}, tag {key!a}" if self.name else f"Tag {key!a}"


def _careful_with_unknown_pools(rule: Rule) -> list[Rule]:
    """Split the rule so that an instance which may be in an excepted pool gets no role and no approval."""
    sure = rule.conditions.sure_of_pool()
    if sure == rule.conditions or rule.faults:
        return [rule]
    roles = tuple(
        item for item in rule.items if not (item.entry.effect or belongs_in_ledger(item.entry.slot))
    )
    rest = replace(rule, items=tuple(item for item in rule.items if item not in roles))
    careful = [replace(rule, conditions=sure, items=roles)] if roles or rule.kind == APPROVE_TAG else []
    return [*careful, rest] if rest.items or not careful else careful


def _parse_words(kind: str, texts: list[str]) -> tuple[str, ...]:
    if kind == APPROVE_TAG:
        return tuple(parse_approvals(texts)[0])
    if kind == FACTS_TAG:
        return tuple(map(parse_fact, texts))
    return ((autoscaler.parse_mode if kind == AUTOSCALER_TAG else _parse_wait)(" ".join(texts)),)


def _parse_wait(value: str) -> str:
    if value.lower() not in {"", "ready"}:
        raise BadItem(value, "it is not something to wait for; use ready, or leave it empty")
    return value.lower()
