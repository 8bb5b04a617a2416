"""Whether a proposal is safe to merge. The reasons why it may not be are in `objections.py`."""

from collections.abc import Sequence
from dataclasses import dataclass

from node_labeler_cli.options import FailOn
from node_labeler_cli.preview.approvals import (
    ApprovalRequest,
    request_for_condition,
    request_for_next_loss,
    request_for_step,
    requests_for_stranding,
)
from node_labeler_cli.preview.objections import OBJECTIONS, Consequences, Objection
from node_labeler_cli.preview.steps import Step


@dataclass(frozen=True, kw_only=True)
class Verdict:
    objections: Sequence[Objection]
    has_wrong_tags: bool
    changing_nodes: int
    going_nodes: int
    homeless_workloads: int
    """How many would fit no present Node, even if that is approved or a next Node may fit them."""

    @property
    def safe(self) -> bool:
        return not self.objections

    def fails(self, on: FailOn) -> bool:
        match on:
            case FailOn.INVALID:
                return self.has_wrong_tags
            case FailOn.UNAPPROVED:
                return not self.safe
            case FailOn.CHANGE:
                return not self.safe or self.changing_nodes > 0


def reach_verdict(found: Consequences) -> Verdict:
    objections = []
    for look_for in OBJECTIONS:
        if objection := look_for(found):
            objections.append(objection)
    return Verdict(
        objections=objections,
        has_wrong_tags=bool(found.caused.errors),
        changing_nodes=len({step.node for step in found.caused.steps}),
        going_nodes=found.going,
        homeless_workloads=_count_homeless(found),
    )


def requests_to_approve(found: Consequences) -> list[ApprovalRequest]:
    """Return all that approve tags would have to name."""
    requests = [request_for_step(step) for step in _steps_to_approve(found)]
    requests += [request_for_next_loss(loss) for loss in found.next_losses if not loss.approved]
    requests += [request_for_condition(idle) for idle in found.idle_conditions]
    named = {request.subject for request in requests}
    for workload in found.workloads or ():
        stranding = workload.stranding
        if stranding and not stranding.is_allowed and named.isdisjoint(stranding.keys):
            requests += requests_for_stranding(stranding)
    return requests


def _steps_to_approve(found: Consequences) -> list[Step]:
    upsetting = set()
    for workload in found.upset_workloads:
        upsetting |= workload.nodes_and_keys
    steps = []
    for step in found.caused.steps:
        upsets_a_workload = not step.approved and step.node_and_key in upsetting
        if step.needs_approval or upsets_a_workload:
            steps.append(step)
    return steps


def _count_homeless(found: Consequences) -> int:
    """Count the workloads that the proposal, rather than something already pending, leaves with no Node."""
    homeless = [each for each in found.workloads or () if not each.nodes_left]
    if not homeless:
        return 0
    changed = {step.node_and_key for step in found.caused.steps}
    number = 0
    for workload in homeless:
        its_nodes_go = not workload.causes
        if its_nodes_go or not changed.isdisjoint(workload.nodes_and_keys):
            number += 1
    return number
