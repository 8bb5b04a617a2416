"""The places where a pod could run, before and after a proposal: each Node, and each pool's next Node."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from node_labeler.decide.plan import Change
from node_labeler.model import Entry, Kind, Node, Owner
from node_labeler.tags.policy import Policy, Wish
from node_labeler.tags.resolver import read_next_policy
from node_labeler_cli.preview.forecast import gives
from node_labeler_cli.preview.live_pools import inherited_by
from node_labeler_cli.preview.next_node import NextNode, PoolFate
from node_labeler_cli.preview.overlay import CLUSTER, Deletion, Holder, sources_of
from node_labeler_cli.preview.reading import Reading
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.steps import Step
from node_labeler_cli.preview.workloads.fit import Needs, Requirement, repels

OurLabels = Mapping[str, Collection[str]]
"""The values that some tag gives to each key, on any Node and on either side of the proposal."""


@dataclass(frozen=True)
class Offer:
    """What a place offers a pod. For a next Node, `node` has only what is certain."""

    node: Node
    is_next: bool = False
    possible: tuple[Entry, ...] = ()
    """The labels that depend on a fact which is not known. A reference stands for what is not."""

    def suits(self, needs: Needs, ours: OurLabels) -> bool:
        if not self.is_next:
            return needs.fits(self.node)
        return needs.fits_if(self.node, lambda requirement: self._may_meet(requirement, ours))

    def look(self, keys: Iterable[str], *, by_name: bool) -> object:
        """Two offers with the same look are alike to a pod that asks only about these keys."""
        node = self.node
        return self.is_next, self.possible, by_name and node.name, node.taints, *map(node.labels.get, keys)

    def _may_meet(self, requirement: Requirement, ours: OurLabels) -> bool:
        if requirement.on_name or requirement.is_met(self.node):
            return True
        if requirement.key in self.node.labels:
            return False
        if any(self._may_give(label, requirement) for label in self.possible):
            return True
        # A kubelet or an agent may set any label that no tag gives.
        if requirement.operator == "In":
            return not any(value in ours.get(requirement.key, ()) for value in requirement.values)
        return requirement.key not in ours

    def _may_give(self, label: Entry, requirement: Requirement) -> bool:
        known_start, reference, _ = label.key.partition("@")
        if reference:
            return requirement.key.startswith(known_start)
        if label.key != requirement.key:
            return False
        return "@" in label.value or requirement.is_met(replace(self.node, labels={label.key: label.value}))


@dataclass(frozen=True, kw_only=True)
class PodPlace:
    before: Offer | None
    """None if it is new."""
    after: Offer | None
    """None if it goes."""
    policy: Policy
    """What the tags ask for there once they are edited. It has the approvals."""
    approver: Holder | None
    """Where an approve tag for it belongs. None if no tag that is read reaches it."""

    @property
    def may_suit_less(self) -> bool:
        before, after = self.before, self.after
        if before is None or before is after:
            return False
        if after is None:
            return True
        new_taints = set(after.node.taints).difference(before.node.taints)
        has_other_labels = (before.node.labels, before.possible) != (after.node.labels, after.possible)
        return has_other_labels or any(map(repels, new_taints))


@dataclass(frozen=True)
class Places:
    all: Sequence[PodPlace]
    ours: OurLabels


def find_places(
    *,
    edited: Reading,
    nodes: Sequence[Node],
    rows: Sequence[Row],
    going: Sequence[Row],
    deletions: Sequence[Deletion],
    caused: Sequence[Step],
    next_nodes: Sequence[NextNode],
) -> Places:
    """`nodes` are those that stay, as they will be. `rows` are theirs, and `going` are the other rows."""
    if any(deletion.source == CLUSTER for deletion in deletions):
        return Places([], {})  # The workloads go with their cluster.
    places = _staying_nodes(edited, nodes, rows, caused)
    places += _going_nodes(edited, going, deletions, next_nodes)
    on_nodes = _wishes_by_group(rows)
    places += [_next_node(edited, each, on_nodes.get(each.group or "")) for each in next_nodes]
    return Places(places, _our_labels([*rows, *going], caused, next_nodes))


def _staying_nodes(
    edited: Reading, nodes: Sequence[Node], rows: Sequence[Row], caused: Sequence[Step]
) -> list[PodPlace]:
    changes: dict[str, list[Change]] = defaultdict(list)
    for step in caused:
        changes[step.node].append(step.change)
    row_of = {}
    for row in rows:
        for node in row.decision.nodes:
            row_of[node.name] = row

    no_tags = Policy()
    places = []
    for node in nodes:
        after = Offer(node)
        if node.name not in changes or node.name not in row_of:
            places.append(PodPlace(before=after, after=after, policy=no_tags, approver=None))
            continue
        row = row_of[node.name]
        before = Offer(_undo(node, changes[node.name]))
        approver = _approver(edited, row.outcome.group, stays=True)
        policy = row.decision.desired or no_tags
        places.append(PodPlace(before=before, after=after, policy=policy, approver=approver))
    return places


def _undo(node: Node, changes: Sequence[Change]) -> Node:
    """Return the Node as it would be without the proposal, so that what is pending anyway does not count."""
    entries = node.entries
    for change in changes:
        if change.verb == "adopt":
            continue
        entries.pop(change.entry.slot, None)
        if change.before:
            entries[change.before.slot] = change.before
    return _with_entries(node, entries.values())


def _going_nodes(
    edited: Reading, going: Sequence[Row], deletions: Sequence[Deletion], next_nodes: Sequence[NextNode]
) -> list[PodPlace]:
    replaced = {deletion.source for deletion in deletions if deletion.replaced}
    pools = {each.group for each in next_nodes if each.group}
    places = []
    for row in going:
        group = row.outcome.group
        # A lone instance has no next Node to judge. Its replacement has the same tags, or is an `Unknown`.
        comes_back = group not in pools and not replaced.isdisjoint(sources_of(row))
        policy = row.decision.desired or Policy()
        approver = _approver(edited, group, stays=False)
        for node in row.decision.nodes:
            before = Offer(node)
            after = before if comes_back else None
            places.append(PodPlace(before=before, after=after, policy=policy, approver=approver))
    return places


def _wishes_by_group(rows: Sequence[Row]) -> dict[str, set[Wish]]:
    """Return what the tags will give the Nodes of each group that keeps some."""
    wishes: dict[str, set[Wish]] = {}
    for row in rows:
        if row.outcome.group and row.decision.nodes and row.decision.desired:
            wishes.setdefault(row.outcome.group, set()).update(row.decision.desired.wishes.values())
    return wishes


def _next_node(edited: Reading, pool: NextNode, on_nodes: Collection[Wish] | None) -> PodPlace:
    likely = _likely_labels(pool, on_nodes)
    return PodPlace(
        before=_next_offer(edited, pool, pool.before, likely),
        after=_next_offer(edited, pool, pool.after, likely),
        policy=pool.after or _last_policy(edited, pool.group),
        approver=_approver(edited, pool.group, stays=pool.fate is PoolFate.STAYS),
    )


def _likely_labels(pool: NextNode, on_nodes: Collection[Wish] | None) -> dict[Wish, list[Entry]]:
    """Narrow what the pool may get, since a workload must not be left to count on a mere chance.

    The pool's Nodes show what comes of each such wish. Both sides are narrowed alike, so that this alone
    never looks like a change.
    """
    likely: dict[Wish, list[Entry]] = {wish: [] for wish in pool.unlikely}
    if pool.after and on_nodes is not None:
        for wish in pool.after.may_get:
            likely[wish] = sorted({each.entry for each in on_nodes if gives([each], wish)}, key=str)
    return likely


def _next_offer(
    edited: Reading, pool: NextNode, policy: Policy | None, likely: Mapping[Wish, Sequence[Entry]]
) -> Offer | None:
    if policy is None:
        return None
    certain = [*policy.at_birth, *(wish.entry for wish in policy.wishes.values())]
    possible: list[Entry] = []
    for wish in policy.may_get:
        if wish.entry.kind is Kind.LABEL:
            possible += likely.get(wish, [wish.entry])
    if pool.is_node_pool:
        # Karpenter knows nothing of our labels, so it launches no instance for a pod that needs one.
        certain = [entry for entry in certain if entry.kind is Kind.TAINT]
        possible = []
    return Offer(_with_entries(Node("", edited.now), certain), is_next=True, possible=tuple(possible))


def _last_policy(edited: Reading, name: str | None) -> Policy:
    """Resolve a pool that goes under the edited tags, since the same proposal may bring its approval."""
    return read_next_policy({}, inherited_by(edited.snapshot, name), edited.settings, edited.now.date())


def _approver(edited: Reading, group: str | None, *, stays: bool) -> Holder | None:
    """A group that goes takes its tags with it, so the cluster's are the better place."""
    cluster = None if CLUSTER.tags(edited.snapshot) is None else CLUSTER
    if group and (stays or cluster is None):
        return Holder(Owner.GROUP, group)
    return cluster


def _with_entries(node: Node, entries: Iterable[Entry]) -> Node:
    labels, taints = {}, []
    for entry in entries:
        if entry.kind is Kind.LABEL:
            labels[entry.key] = entry.value
        elif entry.kind is Kind.TAINT:
            taints.append(entry)
    return replace(node, labels=labels, taints=tuple(taints))


def _our_labels(rows: Sequence[Row], caused: Sequence[Step], next_nodes: Sequence[NextNode]) -> OurLabels:
    policies = [row.decision.desired for row in rows]
    for pool in next_nodes:
        policies += [pool.before, pool.after]
    entries = {step.to_name for step in caused}
    for policy in filter(None, policies):
        entries.update(wish.entry for wish in policy.wishes.values())
        entries.update(wish.entry for wish in policy.may_get)

    ours: dict[str, set[str]] = {}
    for entry in entries:
        if entry.kind is Kind.LABEL:
            ours.setdefault(entry.key, set()).add(entry.value)
    return ours
