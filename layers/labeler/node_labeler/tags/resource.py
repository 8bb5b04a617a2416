"""Read the tags of one group or one instance."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import lru_cache

from node_labeler.model import Entry, Owner, Slot
from node_labeler.reasons import Failure, Reason
from node_labeler.tags import autoscaler
from node_labeler.tags.entries import parse_approval, parse_label, parse_role, parse_taint
from node_labeler.tags.facts import parse_fact
from node_labeler.tags.items import BadItem, split_items
from node_labeler.tags.protection import protection_problem
from node_labeler.tags.typos import resembled_tag

PREFIX = "node-labeler:"
FACTS_TAG = PREFIX + "facts"
AUTOSCALER_TAG = PREFIX + "autoscaler-tags"
APPROVE_TAG = PREFIX + "approve"

_PARSERS = {PREFIX + "roles": parse_role, PREFIX + "labels": parse_label, PREFIX + "taints": parse_taint}
TAGS = (*_PARSERS, FACTS_TAG, AUTOSCALER_TAG, APPROVE_TAG)


@lru_cache(maxsize=4096)
def canonical(key: str) -> str:
    """Our own keys are read in any case and spacing; others are left as they are."""
    folded = "".join(key.split()).lower()
    return folded if folded.startswith(PREFIX) else key


def is_ours(key: str) -> bool:
    return canonical(key).startswith(PREFIX)


def numbered_tag(kind: str, number: int) -> str:
    """The key of a resource's nth tag of one kind. The first needs no suffix."""
    return PREFIX + kind + (f":{number}" if number > 1 else "")


def mistyped_as(key: str) -> str | None:
    """Return the tag of ours that someone else's key nearly spells, such as node_labeler:roles."""
    return None if is_ours(key) else resembled_tag(key, TAGS)


def near_miss(key: str) -> str | None:
    """The tag of ours that a key, such as node-labeler/roles, was probably meant to be."""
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

    @property
    def from_template(self) -> bool:
        """Whether it comes from a node-template tag, which only describes a Node at birth."""
        return self.tag.startswith(autoscaler.PREFIX)


@dataclass(slots=True)
class Resource:
    """What one resource's tags ask for."""

    owner: Owner
    name: str
    allowed: Set[str] = frozenset()
    wishes: dict[Slot, Wish] = field(default_factory=dict)
    facts: set[str] = field(default_factory=set)
    autoscaler_mode: str = ""
    warnings: list[str] = field(default_factory=list)
    approved: set[str] = field(default_factory=set)
    """The roles and keys that may be lost without asking."""
    kept: set[Slot] = field(default_factory=set)
    """What its skipped node-template tags may have given before."""
    typos: dict[str, str] = field(default_factory=dict)
    """For each tag of ours that one of its keys nearly spells, the warning about that key."""

    def read(self, tags: Mapping[str, str]) -> None:
        """Take in the `node-labeler:` tags. Raises `Failure` at the first that is wrong."""
        for key in sorted(filter(is_ours, tags)):
            try:
                self._read_tag(key, tags[key])
            except BadItem as bad:
                raise self._invalid(key, f", item {bad.item!a}: {bad.problem}") from None
        for key in sorted(tags):
            if meant := mistyped_as(key):
                self.typos[meant] = f"{self._where(key)}: the labeler does not read it; did you mean {meant}?"
                self.warnings.append(self.typos[meant])

    def read_autoscaler_tags(self, tags: Mapping[str, str], mode: str) -> None:
        for key in sorted(key for key in tags if key.startswith(autoscaler.PREFIX)):
            entry, warning = autoscaler.read_template_tag(key, tags[key], mode, self.allowed)
            if warning:
                self.warnings.append(f"{self._where(key)}: {warning}.")
            if entry:
                self._add(entry, key)
            else:
                self.kept.update(autoscaler.slots_to_keep(key, tags[key], mode, self.allowed))

    def _read_tag(self, key: str, value: str) -> None:
        name = canonical(key)
        stem = ":".join(name.split(":")[:2])
        if stem in _PARSERS:
            for item in split_items(value, bare_keys=_PARSERS[stem] is parse_role):
                entry = _PARSERS[stem](item)
                if problem := protection_problem(entry, self.allowed):
                    raise BadItem(item, problem)
                self._add(entry, key, any_value=_PARSERS[stem] is parse_role and "=" not in item)
        elif stem == APPROVE_TAG:
            self._read_approval(key, value)
        elif name == FACTS_TAG:
            self.facts.update(map(parse_fact, split_items(value, bare_keys=True)))
        elif name == AUTOSCALER_TAG:
            mode = autoscaler.parse_mode(value)
            if self.autoscaler_mode not in {"", mode}:
                raise BadItem(value, "another spelling of this tag disagrees; keep one")
            self.autoscaler_mode = mode
        else:
            near = near_miss(key)
            fix = f"did you mean {near}?" if near else f"use one of {', '.join(TAGS)}."
            raise Failure(Reason.INVALID_TAGS, f"{self._where(key)}: there is no such tag; {fix}")

    def _read_approval(self, key: str, value: str) -> None:
        # A wrong approval allows nothing, which is safe. So it need not stop any other work.
        try:
            self.approved.update([parse_approval(item) for item in split_items(value, bare_keys=True)])
        except BadItem as bad:
            self.warnings.append(f"{self._where(key)}: it approves nothing; in {bad.item!a}, {bad.problem}.")

    def _add(self, entry: Entry, tag: str, *, any_value: bool = False) -> None:
        wish = Wish(entry, self.owner, tag, any_value)
        first = self.wishes.setdefault(entry.slot, wish)
        if first.any_value and not (any_value or wish.from_template):
            self.wishes[entry.slot] = replace(first, any_value=False)
        if first.entry != entry:
            problem = f"it disagrees with {str(first.entry)!a} in tag {first.tag!a}; keep one"
            raise self._invalid(tag, f", item {str(entry)!a}: {problem}")

    def _invalid(self, key: str, detail: str) -> Failure:
        return Failure(Reason.INVALID_TAGS, f"{self._where(key)}{detail}.")

    def _where(self, key: str) -> str:
        return f"{self.owner.capitalize()} {self.name}, tag {key!a}" if self.name else f"Tag {key!a}"
