"""Parse one source's tags into rules. No fact about an instance is needed yet, so the result is shared."""

import re
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from node_labeler.model import Entry, Kind, Owner, kubelet_may_set
from node_labeler.own_keys import FACT_PREFIX
from node_labeler.reasons import printable
from node_labeler.tags import autoscaler, keys
from node_labeler.tags.approvals import parse_approvals
from node_labeler.tags.conditions import Conditions, Reach, split_conditions
from node_labeler.tags.entries import parse_annotation, parse_label, parse_role, parse_taint
from node_labeler.tags.facts import HOST_FACTS, POOL_FACTS, Facts, parse_fact
from node_labeler.tags.faults import Fault
from node_labeler.tags.items import BadItem, split_items, unquote
from node_labeler.tags.protection import protection_problem
from node_labeler.tags.references import Item, Lookup, parse_item
from node_labeler.tags.sources import Source

_PARSERS = {keys.ROLES_TAG: parse_role, keys.LABELS_TAG: parse_label, keys.TAINTS_TAG: parse_taint}
_HAVE_BARE_WORDS = {keys.ROLES_TAG, keys.APPROVE_TAG, keys.FACTS_TAG, keys.AUTOSCALER_TAG, keys.WAIT_TAG}


class Answer(NamedTuple):
    """All that one rule needs to know of an instance. Instances with the same answers get the same."""

    reach: Reach
    lookups: tuple[Lookup, ...] = ()
    """What each item with a reference looked up."""


@dataclass(frozen=True, slots=True)
class Rule:
    """What one tag asks for, or a part of that."""

    key: str
    kind: str
    conditions: Conditions
    items: tuple[Item, ...] = ()
    words: tuple[str, ...] = ()
    """The value of a tag that names no entry, such as node-labeler:wait."""
    faults: tuple[Fault, ...] = ()
    """What is wrong with the tag. It matters only where the conditions hold."""

    def ask(self, facts: Facts) -> Answer:
        reach = self.conditions.reach(facts)
        if reach is Reach.NEVER:
            return Answer(reach)
        return Answer(reach, tuple(item.look_up(facts) for item in self.items if item.has_reference))


@dataclass(slots=True)
class Ruleset:
    """The rules of one source."""

    source: Source
    fixed: list[Rule] = field(default_factory=list)
    """The rules that give every Node the same."""
    variable: list[Rule] = field(default_factory=list)
    """The rules with a condition or a reference."""
    faults: list[Fault] = field(default_factory=list)
    """The faults that reach every Node of the source."""
    warnings: list[str] = field(default_factory=list)
    typos: dict[str, str] = field(default_factory=dict)
    """For each tag of ours that one of its keys nearly spells, the warning about that key."""

    @property
    def conditional_faults(self) -> list[Fault]:
        return [fault for rule in self.variable for fault in rule.faults]


def parse_rules(source: Source, allowed: Set[str]) -> Ruleset:
    """`allowed` has the protected keys that tags may set. A wrong tag's right items still count."""
    ruleset = Ruleset(source, warnings=list(source.ignored))
    for key, value in source.tags:
        if keys.is_ours(key):
            _add_tag(ruleset, key, value, allowed)
        elif meant := keys.mistyped_as(key):
            warning = f"{source.where(key)}: the labeler does not read it; did you mean {printable(meant)}?"
            ruleset.typos[meant] = warning
            ruleset.warnings.append(warning)
    return ruleset


def split_tag(key: str, value: str) -> tuple[Conditions, list[str]]:
    """Return a tag's conditions and its other items. Raises `BadItem` if the two cannot be told apart."""
    return split_conditions(split_items(value, bare_keys=keys.kind_of(key) in _HAVE_BARE_WORDS))


def may_reach_host(name: str, cluster_tags: Mapping[str, str]) -> bool:
    """Say whether a tag's conditions match the host, or cannot be read, whatever else is wrong."""
    facts = Facts.of_host(name, cluster_tags)
    for key in filter(keys.is_ours, cluster_tags):
        try:
            conditions, _ = split_tag(key, cluster_tags[key])
        except BadItem:
            return True
        if conditions.name_hosts and conditions.reach(facts) is Reach.ALWAYS:
            return True
    return False


def names_pool(cluster_tags: Mapping[str, str], facts: Facts) -> bool:
    """Say whether an `if:` in one of these tags names the pool or the group that the facts describe."""
    for key in filter(keys.is_ours, cluster_tags):
        with suppress(BadItem):
            conditions, _ = split_tag(key, cluster_tags[key])
            by_name = [each for each in conditions.ifs if each.fact in {*POOL_FACTS, "group"}]
            if any(each.holds_for(facts) for each in by_name):
                return True
    return False


def _add_tag(ruleset: Ruleset, key: str, value: str, allowed: Set[str]) -> None:
    source = ruleset.source
    try:
        rule = _parse_tag(ruleset, key, value, allowed)
    except BadItem as bad:
        if keys.kind_of(key) == keys.APPROVE_TAG:
            # A wrong approval allows nothing, which is safe. So it need not stop any other work.
            warning = f"{source.where(key)}: it approves nothing; in {bad.item!a}, {bad.problem}."
            ruleset.warnings.append(warning)
        else:
            ruleset.faults.append(Fault.of_item(source, key, bad))
        return

    if not rule.conditions:
        ruleset.faults += rule.faults
        rule = replace(rule, faults=())

    if source.owner is Owner.HOST:
        # A host gets only the tags that name it.
        if rule.conditions.name_hosts or rule.kind == keys.APPROVE_TAG:
            ruleset.variable.append(rule)
    elif rule.conditions:
        ruleset.variable += _careful_with_missing_pools(rule)
    else:
        plain = tuple(item for item in rule.items if not item.has_reference)
        referring = tuple(item for item in rule.items if item.has_reference)
        ruleset.fixed.append(replace(rule, items=plain))
        if referring:
            ruleset.variable.append(replace(rule, items=referring))


def _parse_tag(ruleset: Ruleset, key: str, value: str, allowed: Set[str]) -> Rule:
    """Raises `BadItem` if nothing in the tag can be used."""
    kind = keys.kind_of(key)
    if kind not in keys.TAGS:
        return _parse_unknown_tag(ruleset.source, key, value)

    conditions, texts = split_tag(key, value)
    asks_about_hosts = any(each.fact in HOST_FACTS for each in conditions.ifs | conditions.unlesses)
    if asks_about_hosts and ruleset.source.owner not in {Owner.CLUSTER, Owner.HOST}:
        raise BadItem(value, "a host condition works only in the cluster's tags; move the tag there")

    rule = Rule(key, kind, conditions)
    match kind:
        case keys.APPROVE_TAG:
            items, _ = parse_approvals(texts)
            return replace(rule, words=tuple(items))
        case keys.AUTOSCALER_TAG:
            return replace(rule, words=(autoscaler.parse_mode(" ".join(texts)),))
        case keys.WAIT_TAG:
            return replace(rule, words=(_parse_wait(" ".join(texts)),))
        case keys.FACTS_TAG:
            return replace(rule, items=tuple(map(_fact_item, texts)))
        case keys.ANNOTATIONS_TAG:
            parse = partial(parse_annotation, verbatim=unquote(value).startswith("{"))
            return _with_items(ruleset, rule, texts, parse, allowed)
        case _:
            return _with_items(ruleset, rule, texts, _PARSERS[kind], allowed)


def _parse_unknown_tag(source: Source, key: str, value: str) -> Rule:
    """Return a rule that gives nothing, and is a fault wherever the tag's conditions hold."""
    conditions = Conditions()
    with suppress(BadItem):
        conditions, _ = split_tag(key, value)
    return Rule(key, keys.kind_of(key), conditions, faults=(Fault.of_unknown_key(source, key),))


def _with_items(
    ruleset: Ruleset, rule: Rule, texts: list[str], parse: Callable[[str], Entry], allowed: Set[str]
) -> Rule:
    items, faults, bare_words = [], [], []
    for text in texts:
        try:
            item = parse_item(text, parse, has_effect=rule.kind != keys.ANNOTATIONS_TAG)
            # If a key is protected whatever values its references have, it is refused at once.
            if not item.name_fact and (problem := protection_problem(item.entry, allowed)):
                raise BadItem(text, problem)
            items.append(item)
        except BadItem as bad:
            faults.append(Fault.of_item(ruleset.source, rule.key, bad))
            if not re.search("[=:]", bad.item):
                bare_words.append(bad.item)
    # A wrong bare word may be the stray half of a condition, so the fault also reaches the Nodes it may name.
    conditions = rule.conditions.with_stray_words(bare_words)
    return replace(rule, conditions=conditions, items=tuple(items), faults=tuple(faults))


def _fact_item(text: str) -> Item:
    """An item of the facts tag is short for a label whose value is a reference."""
    fact = parse_fact(text)
    return Item(text, Entry(FACT_PREFIX + fact), value_fact=fact)


def _parse_wait(value: str) -> str:
    if value.lower() not in {"", "ready"}:
        raise BadItem(value, "it is not something to wait for; use ready, or leave it empty")
    return value.lower()


def _careful_with_missing_pools(rule: Rule) -> list[Rule]:
    """Split the rule so that an instance which may be in an excepted pool gets no role and no approval.

    That is an instance whose tags do not say which pool it is in. It still gets the taints.
    """
    stricter = rule.conditions.sure_of_pool()
    if stricter == rule.conditions or rule.faults or rule.kind == keys.FACTS_TAG:
        return [rule]
    if rule.kind == keys.APPROVE_TAG:
        return [replace(rule, conditions=stricter)]

    roles, others = [], []
    for item in rule.items:
        if item.entry.kind is Kind.LABEL and not kubelet_may_set(item.entry.key):
            roles.append(item)
        else:
            others.append(item)
    if not roles:
        return [rule]
    rules = [replace(rule, conditions=stricter, items=tuple(roles))]
    if others:
        rules.append(replace(rule, items=tuple(others)))
    return rules
