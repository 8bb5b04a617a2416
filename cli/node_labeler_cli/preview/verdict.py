"""Whether a proposal is safe to merge."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from node_labeler_cli.options import FailOn
from node_labeler_cli.preview.effect import Harm, Outlook, Step
from node_labeler_cli.preview.overlay import Unknown
from node_labeler_cli.preview.workloads import Workload
from node_labeler_cli.render.output import count

_HARMS = {
    Harm.LOSS: "would lose a label or taint without approval",
    Harm.BLANKET_TAINT: "would get a taint from a cluster tag with no condition",
    Harm.EVICTION: "would be due a NoExecute taint, which evicts pods, without approval",
}


@dataclass(frozen=True)
class Verdict:
    caused: Outlook
    unknown: Sequence[Unknown]
    workloads: Sequence[Workload] | None
    """None if they could not be read."""
    going: int = 0
    """How many Nodes go with what the proposal deletes or replaces."""

    @property
    def safe(self) -> bool:
        return not self.objections

    def fails(self, on: FailOn) -> bool:
        if on is FailOn.UNAPPROVED:
            return not self.safe
        return bool(self.caused.errors or (on is FailOn.CHANGE and (self.caused.steps or self.unknown)))

    @cached_property
    def objections(self) -> list[str]:
        """Return a clause for each thing that makes `--fail-on unapproved` fail."""
        unapproved = [step for step in self.caused.steps if step.needs_approval]
        stranded = sum(not each.nodes_left for each in self._upset)
        totals = [
            (len(self.caused.errors), "tag", "would be wrong"),
            *((len({x.node for x in unapproved if x.harm is harm}), "Node", _HARMS[harm]) for harm in Harm),
            (stranded, "workload", "would be left with no Node"),
            (len(self._upset) - stranded, "workload", "would lose pods at once"),
            (len(self.unknown), "change", "would have an unknown effect"),
        ]
        clauses = [f"{count(number, noun)} {fate}" for number, noun, fate in totals if number]
        if self.workloads is None and (self.caused.steps or self.going):
            clauses.append("the workloads could not be read")
        return clauses

    @property
    def to_approve(self) -> list[Step]:
        """Return the steps that an approve tag would have to name."""
        upsetting = {pair for each in self._upset for pair in _causes(each)}
        return [
            step
            for step in self.caused.steps
            if step.needs_approval or (not step.approved and (step.node, step.change.entry.key) in upsetting)
        ]

    def headline(self, action: str) -> str:
        """Say in one line whether it is safe to merge, or whatever else `action` is."""
        if self.objections:
            return f"Not safe to {action}: {'; '.join(self.objections)}."
        nodes = len({step.node for step in self.caused.steps})
        said = (
            f"{count(nodes, 'Node')} would change, with no unapproved loss"
            if nodes
            else "no Node would change"
        )
        # No tag can approve a deletion, so it cannot fail the check. A reviewer must still see its cost.
        if stranded := sum(not each.nodes_left and self._is_caused(each) for each in self.workloads or ()):
            return (
                f"Safe to {action} as to tags, but {count(stranded, 'workload')} would fit no present Node."
            )
        if self.going:
            return f"Safe to {action} as to tags, but {count(self.going, 'Node')} would go."
        return f"Safe to {action}: {said}."

    def _is_caused(self, workload: Workload) -> bool:
        return not workload.causes or not self._changed.isdisjoint(_causes(workload))

    @cached_property
    def _changed(self) -> set[tuple[str, str]]:
        return {(step.node, step.change.entry.key) for step in self.caused.steps}

    @cached_property
    def _upset(self) -> list[Workload]:
        """Return the workloads that lose pods or their last Node to a key that no approve tag names."""
        unapproved = {(step.node, step.change.entry.key) for step in self.caused.steps if not step.approved}
        hit = (each for each in self.workloads or () if each.at_once or not each.nodes_left)
        return [each for each in hit if not unapproved.isdisjoint(_causes(each))]


def _causes(workload: Workload) -> set[tuple[str, str]]:
    return {(node, entry.key) for node in workload.nodes for entry in workload.causes}
