"""Plan the write that gives a Node what its tags ask for. The brake then says how much of it may be made.

Beside each key, a Node has a record of who gave it. That is the source whose tag asked for it; or `FOUND`,
for a taint that already had the wished value when a tag first named it; or None, for a key that is someone
else's. Only a key whose record names a source is removed when its tag goes.

Records that a kubelet must not forge are labels, called markers, and a Node with no marker may be new. The
gate is a NoSchedule taint of ours that keeps pods off a Node until the write that labels it.
"""

from dataclasses import replace

from node_labeler.decide.ownership import Ownership
from node_labeler.decide.plan import Change, Plan
from node_labeler.decide.standing import Standing
from node_labeler.model import Effect, Entry, Kind, Node, Owner, Slot
from node_labeler.own_keys import FOUND, GATE, SEAL, belongs_in_ledger, is_gated, markers_on
from node_labeler.tags.autoscaler import TOPOLOGY
from node_labeler.tags.policy import Policy, Wish


def make_plan(node: Node, policy: Policy, standing: Standing, *, lift_gate: bool) -> Plan:
    draft = _Draft(node, policy, standing, lift_gate=lift_gate)
    if not standing.may_evict:
        draft.defer_evictions()
    draft.copy_from_node_group()
    draft.grant()
    draft.revoke()
    draft.open_gate()

    outline = Plan(
        node,
        changes=(),
        markers={},
        deferred=tuple(draft.deferred),
        first_labelling=standing.new,
        may_evict=standing.may_evict,
        seal=_seal(policy),
    )
    plan = outline.making(draft.changes, draft.records)
    return plan.gaining_no_label() if draft.lacks_stand_in else plan


def keep_pods_out(node: Node, policy: Policy, standing: Standing, *, may_gate: bool) -> Plan:
    """Plan the write for a new Node whose tags cannot all be applied.

    Labels attract pods, so it gets none. But it is about to take pods, so its taints cannot wait.
    """
    if is_gated(node):
        return Plan(node, (), {})
    if may_gate and any(fault.may_hold_taint for fault in policy.faults):
        return _back_behind_the_gate(node, standing)
    whole = make_plan(node, policy, standing, lift_gate=False)
    return whole.only(
        {change.entry.slot for change in whole.changes if change.after and change.entry.kind is Kind.TAINT}
    )


def _back_behind_the_gate(node: Node, standing: Standing) -> Plan:
    """Plan to leave the Node with the gate and nothing else of ours.

    With no marker it stays new, so mending the tag needs no approval. If this run has just labelled it from
    older tags, that is taken back.
    """
    gate = Change(None, Entry(GATE, "", Effect.NO_SCHEDULE.value), "a wrong tag may hold a taint")
    if not markers_on(node):
        return Plan(node, (gate,), {}, first_labelling=True)
    undo = make_plan(node, Policy(), standing, lift_gate=False)
    return undo.making([*undo.changes, gate], undo.records)


def strip_labels(node: Node) -> Plan:
    """Plan the write for a Node that lies about its instance.

    Our labels are removed, because they attract pods. The taints stay.
    """
    ownership = Ownership(node)
    ours = {slot: each for slot, each in node.entries.items() if not each.effect and ownership.owner(slot)}
    changes = (Change(entry, None, "its providerID is false") for entry in ours.values())
    return Plan(node, (), {}).making(changes, dict.fromkeys(ours))


def _seal(policy: Policy) -> Owner | None:
    """Name a source for the seal, which is the marker that a Node gets if it would otherwise have none.

    It only shows that the Node has been labelled, so any source that asks for something will do.
    """
    any_wish = next(iter(policy.wishes.values()), None)
    if any_wish:
        return any_wish.owner
    return Owner.NODEGROUP if policy.at_birth else None


class _Draft:
    """A plan in the making. Each public method is one step of `make_plan`."""

    def __init__(self, node: Node, policy: Policy, standing: Standing, *, lift_gate: bool) -> None:
        self._node = node
        self._policy = policy
        self._ownership = Ownership(node)
        self._lift_gate = lift_gate and is_gated(node)

        self._wanted: set[Slot] = set(policy.wishes)
        """The keys that must not be revoked."""
        if _seal(policy):
            self._wanted.add(SEAL)
        # Nearly every wish is met already. Leaving those out first is what makes a quiet sweep cheap.
        self._wishes = {slot: wish for slot, wish in policy.wishes.items() if self._is_unmet(slot, wish)}
        self._births: dict[Slot, Entry] = {}
        """The node group's own labels and taints that the Node is to get."""
        stays_gated = is_gated(node) and not lift_gate
        if standing.ahead_of_eks and not stays_gated:
            self._births = {
                each.slot: each for each in policy.at_birth if not self._ownership.owner(each.slot)
            }

        self.changes: list[Change] = []
        self.records: dict[Slot, str | None] = {}
        self.deferred: list[Entry] = []
        self.lacks_stand_in = False
        """Whether a deferred NoExecute has no NoSchedule to stand in for it, as another value is in the way.

        The wrong pods may tolerate that value, so the Node gains no label that would attract pods.
        """

    def defer_evictions(self) -> None:
        """Swap each new NoExecute for NoSchedule, which keeps new pods out and running ones in.

        The NoExecute itself waits for `node-labeler apply --evict`.
        """
        for slot, wish in list(self._wishes.items()):
            if self._evicts(wish.entry) and not self._is_lifted(wish):
                del self._wishes[slot]
                self.deferred.append(wish.entry)
                self._stand_in_for(wish)

        evicting = [entry for entry in self._births.values() if self._evicts(entry)]
        if evicting and self._lift_gate:
            # The gate stays on, in place of the node group's own taint, until EKS has added that taint.
            self.deferred += evicting
            self._births, self._lift_gate = {}, False
        else:
            self._births = {slot: entry for slot, entry in self._births.items() if entry not in evicting}

    def copy_from_node_group(self) -> None:
        for slot, entry in self._births.items():
            before = self._node.entry(slot)
            if slot not in self._wishes and before != entry:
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
        maybe_erased = [key.slot for key in self._policy.skipped]
        for slot, record in sorted(self._ownership.besides(self._wanted, absent=maybe_erased).items()):
            if self._policy.leaves_alone(slot, record):
                continue
            self.records[slot] = None
            entry = self._node.entry(slot)
            if entry and record != FOUND and not self._may_be_a_drivers(slot):
                self.changes.append(Change(entry, None, "no tag asks for it"))

    def open_gate(self) -> None:
        if self._lift_gate:
            self.changes += [Change(each, None, "the gate") for each in self._node.taints if each.key == GATE]

    def _is_unmet(self, slot: Slot, wish: Wish) -> bool:
        record = self._ownership.record(slot)
        if record == wish.owner and self._node.value(slot) == wish.entry.value:
            return False
        return not self._policy.leaves_alone(slot, record)

    def _stand_in_for(self, wish: Wish) -> None:
        stand_in = replace(wish.entry, effect=Effect.NO_SCHEDULE.value)
        if stand_in.slot in self._wanted:
            return
        self._wanted.add(stand_in.slot)
        is_someone_elses = self._node.entry(stand_in.slot) and not self._ownership.owner(stand_in.slot)
        if not is_someone_elses:
            self._wishes[stand_in.slot] = replace(wish, entry=stand_in)
        elif stand_in not in self._node.taints:
            # With the same value, their NoSchedule serves as well, and must not become ours to remove.
            self.lacks_stand_in = True

    def _evicts(self, entry: Entry) -> bool:
        return entry.effect == Effect.NO_EXECUTE and entry not in self._node.taints

    def _is_lifted(self, wish: Wish) -> bool:
        """Say whether its agent has lifted this startup taint. Putting it back would strand the Node."""
        slot = wish.entry.slot
        return wish.from_template and self._ownership.record(slot) == FOUND and self._node.value(slot) is None

    def _may_be_a_drivers(self, slot: Slot) -> bool:
        """Say whether this is a topology label that release 0.1.0 may have taken over from a storage driver.

        Removing it would strand volumes. Later releases record such a label in the ledger, with no marker.
        """
        return slot.key.startswith(TOPOLOGY) and belongs_in_ledger(slot) and self._ownership.has_marker(slot)


def _granted(wish: Wish, before: Entry | None, recorded: str | None) -> tuple[Entry, str | None]:
    """Decide what the Node gets for a wish, and what to record for it."""
    entry = before if before and wish.any_value else wish.entry
    source = wish.owner.value
    if before is None:
        # A found taint that someone erased is put back, but does not become ours by that.
        return entry, FOUND if recorded == FOUND else source
    if recorded not in {None, FOUND}:
        return entry, source

    # Someone else put the key there. If it has the wished value, it is to outlive the tag.
    has_the_value = before == entry
    if entry.kind is Kind.TAINT and (has_the_value or wish.from_template):
        return entry, FOUND
    if has_the_value and belongs_in_ledger(entry.slot):
        return before, None  # It is an annotation, or a label that a kubelet can set.
    if wish.from_template and not has_the_value:
        return before, None  # A node-template tag describes a Node, and never overrules it.
    # Another value is overwritten. A label that no kubelet can set, such as a role, is adopted even with the
    # wished value, since otherwise it could never be revoked.
    return entry, source
