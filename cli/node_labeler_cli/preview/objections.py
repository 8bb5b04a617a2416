"""Everything that makes a proposal unsafe. To add an objection, write a function and list it at the end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from node_labeler_cli.preview.new_nodes import NextLoss
from node_labeler_cli.preview.next_node import NextNode
from node_labeler_cli.preview.overlay import Unknown
from node_labeler_cli.preview.pool_conditions import IdleCondition
from node_labeler_cli.preview.steps import Harm, Outlook
from node_labeler_cli.preview.workloads.find import Workload


@dataclass(frozen=True)
class Consequences:
    """What a proposal causes. An objection looks at nothing else."""

    caused: Outlook
    unknown: Sequence[Unknown]
    workloads: Sequence[Workload] | None
    """None if they could not be read."""
    going: int
    """How many Nodes go with what the proposal deletes or replaces."""
    next_nodes: Sequence[NextNode]
    """The next Node of every pool, changed or not. It is empty if there is no proposal."""
    next_losses: Sequence[NextLoss]
    idle_conditions: Sequence[IdleCondition]

    @cached_property
    def upset_workloads(self) -> list[Workload]:
        """Return the workloads that lose pods or their last Node to a key that no approve tag names."""
        if not self.workloads:
            return []
        unapproved = {step.node_and_key for step in self.caused.steps if not step.approved}
        upset = []
        for workload in self.workloads:
            is_harmed = workload.at_once or not workload.nodes_left
            if is_harmed and not unapproved.isdisjoint(workload.nodes_and_keys):
                upset.append(workload)
        return upset


@dataclass(frozen=True)
class Objection:
    """It reads as a clause, such as "2 Nodes would lose a label"."""

    number: int | None
    """None if there is nothing to count."""
    noun: str
    fate: str


def wrong_tags(found: Consequences) -> Objection | None:
    return _if_any(len(found.caused.errors), "tag", "would be wrong")


def unapproved_losses(found: Consequences) -> Objection | None:
    nodes = _nodes_harmed(found, Harm.LOSS)
    return _if_any(nodes, "Node", "would lose a label or taint without approval")


def unapproved_next_losses(found: Consequences) -> Objection | None:
    """A loss that the pool's running Nodes show has an objection already."""
    pools = {loss.node.pool for loss in found.next_losses if not (loss.approved or loss.shows_on_nodes)}
    return _if_any(len(pools), "pool", "would launch Nodes that lose a label or taint without approval")


def idle_conditions(found: Consequences) -> Objection | None:
    conditions = {each.condition for each in found.idle_conditions}
    return _if_any(len(conditions), "condition", "would match no pool")


def taints_for_every_node(found: Consequences) -> Objection | None:
    nodes = _nodes_harmed(found, Harm.BLANKET_TAINT)
    return _if_any(nodes, "Node", "would get a taint from a cluster tag with no condition")


def unapproved_evictions(found: Consequences) -> Objection | None:
    nodes = _nodes_harmed(found, Harm.EVICTION)
    return _if_any(nodes, "Node", "would be due a NoExecute taint, which evicts pods, without approval")


def workloads_with_no_node(found: Consequences) -> Objection | None:
    homeless = [each for each in found.upset_workloads if not each.nodes_left]
    stranded = [each for each in found.workloads or () if each.is_stranded_unapproved]
    workloads = {(each.kind, each.namespace, each.name) for each in [*homeless, *stranded]}
    return _if_any(len(workloads), "workload", "would be left with no Node")


def workloads_that_lose_pods(found: Consequences) -> Objection | None:
    workloads = [each for each in found.upset_workloads if each.nodes_left]
    return _if_any(len(workloads), "workload", "would lose pods at once")


def unknown_effects(found: Consequences) -> Objection | None:
    return _if_any(len(found.unknown), "change", "would have an unknown effect")


def unread_workloads(found: Consequences) -> Objection | None:
    changes_a_pool = any(each.before and each.before != each.after for each in found.next_nodes)
    if found.workloads is None and (found.caused.steps or found.going or changes_a_pool):
        return Objection(None, "the workloads", "could not be read")
    return None


def _if_any(number: int, noun: str, fate: str) -> Objection | None:
    return Objection(number, noun, fate) if number else None


def _nodes_harmed(found: Consequences, harm: Harm) -> int:
    return len({step.node for step in found.caused.steps if step.harm is harm and step.needs_approval})


OBJECTIONS: Sequence[Callable[[Consequences], Objection | None]] = (
    wrong_tags,
    unapproved_losses,
    unapproved_next_losses,
    idle_conditions,
    taints_for_every_node,
    unapproved_evictions,
    workloads_with_no_node,
    workloads_that_lose_pods,
    unknown_effects,
    unread_workloads,
)
"""The verdict names them in this order."""
