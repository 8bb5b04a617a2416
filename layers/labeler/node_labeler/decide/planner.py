"""Plan the write that gives a Node what its tags ask for."""

from dataclasses import replace
from datetime import datetime, timedelta

from node_labeler.decide.ownership import Ownership
from node_labeler.decide.plan import Change, Plan
from node_labeler.model import Effect, Entry, Node, Slot
from node_labeler.own_keys import FOUND, GATE, SEAL, belongs_in_ledger, is_gated, markers_on
from node_labeler.tags.autoscaler import TOPOLOGY
from node_labeler.tags.policy import Policy
from node_labeler.tags.resource import Wish

NEW_NODE = timedelta(minutes=2)
JOIN_WINDOW = timedelta(minutes=15)
"""A Node that registers later than this after its instance's launch may have registered before."""


def make_plan(
    node: Node,
    policy: Policy,
    now: datetime,
    *,
    lift_gate: bool,
    evict: bool = False,
    launched: datetime | None = None,
    on_hook: bool = False,
) -> Plan:
    """Plan the write. `evict` is consent to new NoExecute taints, and `launched` is the instance's launch."""
    new = (is_gated(node) or now - node.created < NEW_NODE) and not markers_on(node)
    # A new Node object does not prove that no pod runs there. Pods stay bound to a Node that is deleted and
    # registers again, and the gate can be put on a Node that has run for long.
    joined_at_launch = launched is None or node.created - launched <= JOIN_WINDOW
    may_evict = evict or (new and joined_at_launch and (on_hook or now - node.created < JOIN_WINDOW))

    draft = _Draft(node, policy, lift_gate=lift_gate and is_gated(node))
    if not may_evict:
        draft.defer_evictions()
    draft.copy_from_node_group()
    draft.grant()
    draft.revoke()
    draft.open_gate()
    seal = next((wish.owner for wish in policy.wishes.values()), None)
    plan = Plan(node, (), {}, tuple(draft.deferred), new, may_evict, seal=seal).making(
        draft.changes, draft.records
    )
    return plan.gaining_no_label() if draft.open_to_others else plan


def strip_labels(node: Node) -> Plan:
    """Plan the write for a Node that lies about its instance.

    Our labels are removed, because they attract pods. The taints stay.
    """
    ownership = Ownership(node)
    ours = {slot: each for slot, each in node.entries.items() if not each.effect and ownership.owner(slot)}
    changes = (Change(entry, None, "its providerID is false") for entry in ours.values())
    return Plan(node, (), {}).making(changes, dict.fromkeys(ours))


class _Draft:
    """A plan in the making. Each public method is one step of `make_plan`."""

    def __init__(self, node: Node, policy: Policy, *, lift_gate: bool) -> None:
        self._node, self._policy, self._lift_gate = node, policy, lift_gate
        self._ownership = ownership = Ownership(node)
        self._named = {*policy.wishes, SEAL} if policy.wishes else set()
        # Nearly every wish is met already. Leaving those out first is what makes a quiet sweep cheap.
        self._wishes = {
            slot: wish
            for slot, wish in policy.wishes.items()
            if node.value(slot) != wish.entry.value or ownership.record(slot) != wish.owner
            if not policy.leaves_alone(slot, ownership.record(slot))
        }
        at_birth = policy.at_birth if lift_gate else ()
        self._births = {entry.slot: entry for entry in at_birth if not ownership.owner(entry.slot)}
        self.changes: list[Change] = []
        self.records: dict[Slot, str | None] = {}
        self.deferred: list[Entry] = []
        self.open_to_others = False
        """Whether a deferred taint's place is taken by another value, which a kubelet may have chosen."""

    def defer_evictions(self) -> None:
        """Swap each new NoExecute for NoSchedule, which keeps new pods out and running ones in."""
        for slot, wish in list(self._wishes.items()):
            if self._evicts(wish.entry) and not self._is_lifted(wish):
                self.deferred.append(self._wishes.pop(slot).entry)
                stand_in = replace(wish.entry, effect=Effect.NO_SCHEDULE.value)
                # Someone else's NoSchedule serves as well, and must not become ours to remove.
                is_free = self._node.value(stand_in.slot) is None or self._ownership.owner(stand_in.slot)
                if is_free and stand_in.slot not in self._named:
                    self._wishes[stand_in.slot] = replace(wish, entry=stand_in)
                elif stand_in.slot not in self._named:
                    self.open_to_others |= stand_in not in self._node.taints
                self._named.add(stand_in.slot)
        if evicting := list(filter(self._evicts, self._births.values())):
            # The gate stays on, in place of the node group's own taint, until EKS has added that taint.
            self.deferred += evicting
            self._births, self._lift_gate = {}, False

    def copy_from_node_group(self) -> None:
        for slot, entry in self._births.items():
            if slot not in self._wishes and (before := self._node.entry(slot)) != entry:
                self.changes.append(Change(before, entry, "the node group's own"))

    def grant(self) -> None:
        for slot, wish in self._wishes.items():
            if self._is_lifted(wish):
                continue
            before, recorded = self._node.entry(slot), self._ownership.record(slot)
            after, record = _granted(wish, self._births.get(slot, before), recorded)
            adopts = record not in {None, FOUND} and recorded is None
            if before != after or adopts:
                self.changes.append(Change(before, after, f"{wish.owner} tag {wish.tag}"))
            if record != recorded:
                self.records[slot] = record

    def revoke(self) -> None:
        spared = (gap.slot for gap in self._policy.gaps if gap.slot)
        for slot, record in sorted(self._ownership.besides(self._named, spared).items()):
            if self._policy.leaves_alone(slot, record):
                continue
            self.records[slot] = None
            entry = self._node.entry(slot)
            if entry and record != FOUND and not self._may_be_a_drivers(slot):
                self.changes.append(Change(entry, None, "no tag asks for it"))

    def open_gate(self) -> None:
        if self._lift_gate:
            self.changes += [Change(each, None, "the gate") for each in self._node.taints if each.key == GATE]

    def _evicts(self, entry: Entry) -> bool:
        return entry.effect == Effect.NO_EXECUTE and entry not in self._node.taints

    def _is_lifted(self, wish: Wish) -> bool:
        """Say whether its agent has lifted this startup taint. Putting it back would strand the Node."""
        slot = wish.entry.slot
        return wish.from_template and self._ownership.record(slot) == FOUND and self._node.value(slot) is None

    def _may_be_a_drivers(self, slot: Slot) -> bool:
        # Only release 0.1.0 gave a topology label a marker, and it may have taken it from a storage driver.
        return slot[0].startswith(TOPOLOGY) and belongs_in_ledger(slot) and self._ownership.has_marker(slot)


def _granted(wish: Wish, before: Entry | None, recorded: str | None) -> tuple[Entry, str | None]:
    """Decide what the Node gets for a wish, and what to record. None leaves the key to someone else."""
    entry = before if before and wish.any_value else wish.entry
    if before is None or recorded not in {None, FOUND}:
        return entry, FOUND if recorded == FOUND else wish.owner.value
    # A key that was already on the Node stays when its tag is deleted. Roles are the exception, since
    # otherwise they could never be revoked.
    if entry.kind == "taint" and (wish.from_template or before == entry):
        return entry, FOUND
    if (wish.from_template and before != entry) or (before == entry and belongs_in_ledger(entry.slot)):
        return before, None
    return entry, wish.owner.value
