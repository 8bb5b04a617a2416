"""What one source asks of one Node: its rules, applied to what is known of the instance."""

from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace

from node_labeler.model import Slot
from node_labeler.tags import autoscaler, keys
from node_labeler.tags.conditions import Reach
from node_labeler.tags.facts import Facts
from node_labeler.tags.faults import Fault
from node_labeler.tags.items import BadItem
from node_labeler.tags.policy import Wish
from node_labeler.tags.protection import protection_problem
from node_labeler.tags.references import NO_LOOKUP, Item, Lookup
from node_labeler.tags.rules import Answer, Rule, Ruleset, parse_rules
from node_labeler.tags.sources import Source


class SourceWishes:
    def __init__(self, ruleset: Ruleset, answers: Sequence[Answer], allowed: Set[str]) -> None:
        """`answers` has one for each of the variable rules."""
        self.ruleset = ruleset
        self.source = ruleset.source
        self.allowed = allowed

        self.wishes: dict[Slot, Wish] = {}
        self.may_get: list[Wish] = []
        """The wishes that depend on a fact which is not known."""
        self.faults: list[Fault] = list(ruleset.faults)
        self.possible_faults: list[Fault] = []
        self.warnings: list[str] = list(ruleset.warnings)
        self.approved: set[str] = set()
        self.wait: str | None = None
        self.autoscaler_mode = ""
        self.possible_modes: set[str] = set()
        self.skipped: set[Slot] = set()
        """What its skipped node-template tags may have given before."""
        self.applied: list[Rule] = []
        """The rules whose conditions hold, or may."""

        for rule in ruleset.fixed:
            self._apply(rule, Answer(Reach.ALWAYS))
        answered = list(zip(ruleset.variable, answers, strict=True))
        for rule, answer in answered:
            if answer.reach is Reach.ALWAYS:
                self._apply(rule, answer)
        # These come last, since each is tried against all that is certain.
        for rule, answer in answered:
            if answer.reach is Reach.MAYBE:
                self._try_out(rule, answer)

    @classmethod
    def alone(cls, source: Source, allowed: Set[str]) -> "SourceWishes":
        """Read a source with no other beside it, and with nothing known of its instances."""
        ruleset = parse_rules(source, allowed)
        return cls(ruleset, [rule.ask(Facts.unknown()) for rule in ruleset.variable], allowed)

    def add_template_tags(self, sure_mode: str, widest_mode: str) -> None:
        """Read the node-template tags. The two modes differ only if a fact is not known."""
        for key, value in self.source.tags:
            if not key.startswith(autoscaler.PREFIX):
                continue
            if sure_mode and self._add_template_tag(key, value, sure_mode):
                continue
            if widest_mode != sure_mode:
                entry, _ = autoscaler.read_template_tag(key, value, widest_mode, self.allowed)
                if entry:
                    self.may_get.append(Wish(entry, self.source.owner, key, item=key))

    def _add_template_tag(self, key: str, value: str, mode: str) -> bool:
        """Say whether the tag asks for anything."""
        entry, warning = autoscaler.read_template_tag(key, value, mode, self.allowed)
        if warning:
            self.warnings.append(f"{self.source.where(key)}: {warning}.")
        if entry is None:
            self.skipped.update(autoscaler.slots_to_keep(key, value, mode, self.allowed))
            return False
        with self._blaming(key, self.faults):
            _add(self.wishes, Wish(entry, self.source.owner, key, item=key))
        return True

    def _apply(self, rule: Rule, answer: Answer) -> None:
        self.applied.append(rule)
        self.faults += rule.faults
        for item, lookup in self._looked_up(rule, answer):
            with self._blaming(rule.key, self.faults):
                wish = self._wish_for(rule, item, lookup)
                if wish and lookup.is_known:
                    _add(self.wishes, wish)
                elif wish:
                    self.may_get.append(wish)
        with self._blaming(rule.key, self.faults):
            self._apply_words(rule)

    def _try_out(self, rule: Rule, answer: Answer) -> None:
        """Note what the rule would give, and what would be wrong, if its conditions turned out to hold."""
        self.applied.append(rule)
        self.possible_faults += rule.faults
        if rule.kind == keys.AUTOSCALER_TAG:
            self.possible_modes.update(rule.words)
        trial = dict(self.wishes)
        for item, lookup in self._looked_up(rule, answer):
            with self._blaming(rule.key, self.possible_faults):
                if wish := self._wish_for(rule, item, lookup):
                    self.may_get.append(wish)
                    if lookup.is_known:
                        _add(trial, wish)

    def _looked_up(self, rule: Rule, answer: Answer) -> Iterator[tuple[Item, Lookup]]:
        lookups = iter(answer.lookups)
        for item in rule.items:
            lookup = next(lookups) if item.has_reference else NO_LOOKUP
            if lookup.warning:
                self.warnings.append(f"{self.source.where(rule.key)}, item {item.text!a}: {lookup.warning}.")
            yield item, lookup

    def _wish_for(self, rule: Rule, item: Item, lookup: Lookup) -> Wish | None:
        entry = item.resolve(lookup)
        if entry is None:
            return None
        # Only the facts tag may set the facts' labels. Other items were checked as they were parsed.
        if item.has_reference and rule.kind != keys.FACTS_TAG:
            problem = protection_problem(entry, self.allowed)
            if problem:
                raise BadItem(item.text, problem)
        return Wish(
            entry,
            self.source.owner,
            rule.key,
            item=item.text,
            any_value=item.any_value,
            conditional=bool(rule.conditions),
        )

    def _apply_words(self, rule: Rule) -> None:
        match rule.kind:
            case keys.APPROVE_TAG:
                self.approved.update(rule.words)
            case keys.WAIT_TAG:
                self.wait = self.wait or rule.words[0]
            case keys.AUTOSCALER_TAG:
                (mode,) = rule.words
                if self.autoscaler_mode not in {"", mode}:
                    raise BadItem(mode, "another spelling of this tag disagrees; keep one")
                self.autoscaler_mode = mode

    @contextmanager
    def _blaming(self, key: str, faults: list[Fault]) -> Iterator[None]:
        try:
            yield
        except BadItem as bad:
            faults.append(Fault.of_item(self.source, key, bad))


def _add(wishes: dict[Slot, Wish], wish: Wish) -> None:
    """Add a wish to those of the same source, which may repeat each other but not disagree."""
    entry = wish.entry
    first = wishes.setdefault(entry.slot, wish)
    if first.any_value and not (wish.any_value or wish.from_template):
        wishes[entry.slot] = replace(first, any_value=False)
    if first.entry != entry:
        raise BadItem(str(entry), f"it disagrees with {str(first.entry)!a} in tag {first.tag!a}; keep one")
