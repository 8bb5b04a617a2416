"""How far an instance's own tags are believed once its Node is serving.

Some stock node roles may tag instances. Until the Node is labelled, the tags are taken to be those that it
was launched with. After that, the node may have set them itself. So the tags are read twice: `believed` is
the policy with the instance's tags, and `doubted` is the policy as TrustInstanceTags=false would give it.
"""

from collections.abc import Container
from dataclasses import dataclass, replace

from node_labeler.decide.ownership import Ownership
from node_labeler.decide.plan import Change, Plan
from node_labeler.model import Entry, Kind, Node, Owner, kubelet_may_set
from node_labeler.tags.approvals import approves
from node_labeler.tags.policy import Policy, Wish


@dataclass(frozen=True, slots=True)
class Vetted:
    policy: Policy
    """What the serving Node should have."""
    instance_labels: tuple[Change, ...] = ()
    """The labels that only the instance's tags ask for. The policy has those that have consent."""


def vet(node: Node, believed: Policy, doubted: Policy, consented: Container[Entry]) -> Vetted:
    """Keep the instance's tags from giving the Node a label that a kubelet could not set."""
    wishes = dict(believed.wishes)
    if believed.faults:
        # A wrong tag must not take away what the tag that it hides has given.
        wishes = {**doubted.wishes, **wishes}

    instance_labels = []
    for slot, wish in believed.wishes.items():
        if wish.entry.kind is not Kind.LABEL or kubelet_may_set(wish.entry.key) or _was_given(node, wish):
            continue
        other_wish = doubted.wishes.get(slot)
        if _is_only_the_instances(node, wish, other_wish):
            instance_labels.append(Change(None, wish.entry, f"{wish.owner} tag {wish.tag}"))
            if wish.entry in consented:
                continue
        if other_wish:
            wishes[slot] = other_wish
        else:
            del wishes[slot]

    # A node must not get out of an approval's condition by changing its tags.
    approved = believed.approved | doubted.approved
    return Vetted(replace(believed, wishes=wishes, approved=approved), tuple(instance_labels))


def could_be_the_nodes_doing(believed: Policy, doubted: Policy) -> bool:
    """Say whether the instance's tags could have caused every one of the faults."""
    return all(fault.lacks_fact or fault not in doubted.faults for fault in believed.faults)


def despite_wrong_tag(plan: Plan, policy: Policy) -> Plan:
    """Cut a plan down to what a wrong tag on the instance must not hold up: the loss of labels."""
    ownership = Ownership(plan.node)
    suspects = {Owner.INSTANCE, *(fault.owner for fault in policy.faults)}
    labels = []
    for change in plan.changes:
        if not (change.before and change.takes_away and change.entry.kind is Kind.LABEL):
            continue
        # The wrong tag may be the very one that gave this label, and a typo must cause no loss.
        may_be_the_typos = ownership.record(change.entry.slot) in suspects
        if approves(policy.approved, change.before) or not may_be_the_typos:
            labels.append(change.entry.slot)
    return plan.losing_only(labels)


def _was_given(node: Node, wish: Wish) -> bool:
    """Say whether the Node got this very label earlier, so that keeping or restoring it gives nothing new.

    A label that another source gave does not count. That source has revoked it, and the instance's tag,
    which may be a copy that its group propagated, must not keep it.
    """
    slot = wish.entry.slot
    if Ownership(node).record(slot) not in {wish.owner, Owner.INSTANCE}:
        return False
    return node.value(slot) is None or _has(node, wish)


def _is_only_the_instances(node: Node, wish: Wish, other_wish: Wish | None) -> bool:
    """Say whether the Node would go without the label if the instance's tags were not believed."""
    if other_wish and other_wish.entry == wish.entry:
        return False
    if not _has(node, wish):
        return True
    is_someone_elses = Ownership(node).owner(wish.entry.slot) is None
    return not (is_someone_elses or (other_wish and _has(node, other_wish)))


def _has(node: Node, wish: Wish) -> bool:
    value = node.value(wish.entry.slot)
    return value is not None and (wish.any_value or value == wish.entry.value)
