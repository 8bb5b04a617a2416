"""What there is to tell of the next Nodes that a proposal changes."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from node_labeler.model import ROLE_PREFIX, Entry, Owner
from node_labeler.tags.approvals import approves
from node_labeler.tags.autoscaler import template_tag
from node_labeler.tags.policy import Policy, Wish
from node_labeler_cli.preview.launches import STAND_IN
from node_labeler_cli.preview.next_node import NextNode, PoolFate
from node_labeler_cli.preview.next_policies import without_holder
from node_labeler_cli.preview.reading import Reading
from node_labeler_cli.preview.steps import Harm, Step


@dataclass(frozen=True)
class NewNodes:
    group: str
    """The name of the group or NodePool, or the address of a pool whose name is not known."""
    gets: Sequence[Entry]
    may_get: Sequence[Entry]
    """What depends on a fact that is not known yet, such as the zone."""
    loses: Sequence[Entry]


@dataclass(frozen=True, kw_only=True)
class NextLoss:
    """A label or taint that a pool's next Node would lose, or may."""

    node: NextNode
    entry: Entry
    to_name: Entry
    """What an approve tag must name."""
    approved: bool
    from_cluster: bool
    shows_on_nodes: bool
    """Whether the pool's running Nodes would lose it too, so that it is told there."""


def new_nodes(next_nodes: Sequence[NextNode]) -> Iterator[NewNodes]:
    """Describe the next Node of each pool that is created, or whose next Node changes."""
    for node in next_nodes:
        if node.after is None or node.after.faults:
            continue
        gets, may_get = _entries(node.after)
        if node.fate is PoolFate.STAYS and not node.loses and (gets, may_get) == _entries(node.before):
            continue
        yield NewNodes(node.pool, gets, may_get, _listed(node.loses))


def next_losses(next_nodes: Sequence[NextNode], caused: Sequence[Step]) -> Iterator[NextLoss]:
    on_nodes = set()
    for step in caused:
        if step.harm is Harm.LOSS and (subject := step.row.subject):
            on_nodes.add((step.row.outcome.group or subject.pool, step.to_name.slot, step.approved))

    for node in next_nodes:
        approved_items = node.after.approved if node.after else frozenset()
        for wish in node.loses:
            to_name = _nameable(wish.entry)
            approved = approves(approved_items, to_name)
            yield NextLoss(
                node=node,
                entry=wish.entry,
                to_name=to_name,
                approved=approved,
                from_cluster=wish.owner is Owner.CLUSTER,
                shows_on_nodes=(node.group or node.pool, wish.entry.slot, approved) in on_nodes,
            )


def next_errors(next_nodes: Sequence[NextNode], told: Iterable[str]) -> Iterator[str]:
    """Give each wrong tag that only a next Node shows."""
    known = set(map(without_holder, told))
    for node in next_nodes:
        for fault in node.new_faults:
            if without_holder(fault.message) not in known:
                known.add(without_holder(fault.message))
                message = fault.message.replace(STAND_IN, "*")
                yield f"The next Node of {node.pool} would have a wrong tag. {message}"


def stale_copy_warnings(next_nodes: Sequence[NextNode], edited: Reading) -> Iterator[str]:
    """Warn where a node-template tag would still describe what the next Node loses."""
    for node in next_nodes:
        if node.group is None or node.fate is not PoolFate.STAYS:
            continue
        tags = edited.snapshot.groups[node.group].tags
        stale = []
        for wish in node.loses:
            key, value = template_tag(wish.entry)
            if tags.get(key) == value and not wish.from_template:
                stale.append(f"the {wish.entry.kind} {wish.entry}")
        if stale:
            words = ["node-labeler", "enroll", node.group, "--cluster", edited.settings.cluster_name]
            yield (
                f"Group {node.group}: its node-template tags would still describe {' and '.join(stale)}, so "
                "Cluster Autoscaler would expect the wrong Nodes. Change them too, or renew them after this "
                f"change with: {shlex.join(words)} --no-hook --apply"
            )


def _nameable(entry: Entry) -> Entry:
    """An approve tag cannot hold a reference, so a role such as `@zone` goes by the name of its fact."""
    if not entry.key.startswith(ROLE_PREFIX + "@"):
        return entry
    fact = entry.key.removeprefix(ROLE_PREFIX)
    return replace(entry, key=ROLE_PREFIX + re.sub(r"[^A-Za-z0-9]+", "-", fact).strip("-"))


def _entries(policy: Policy | None) -> tuple[list[Entry], list[Entry]]:
    if policy is None:
        return [], []
    return _listed(policy.wishes.values()), _listed(policy.may_get)


def _listed(wishes: Iterable[Wish]) -> list[Entry]:
    entries = set()
    for wish in wishes:
        key, value = wish.entry.key.replace(STAND_IN, "*"), wish.entry.value.replace(STAND_IN, "*")
        entries.add(replace(wish.entry, key=key, value=value))
    return sorted(entries, key=lambda entry: (entry.kind, entry.slot, entry.value))
