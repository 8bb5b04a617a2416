"""Turn the operator's edit or Terraform plan into a proposal for this installation."""

from collections.abc import Sequence
from dataclasses import replace

from node_labeler.settings import stack_name
from node_labeler_cli.preview.edits import TagEdit, propose
from node_labeler_cli.preview.overlay import Proposal, Unknown
from node_labeler_cli.preview.reading import Reading
from node_labeler_cli.preview.terraform.proposal import propose_plan
from node_labeler_cli.preview.terraform.resources import ResourceChange
from node_labeler_cli.preview.terraform.scope import PlanScope
from node_labeler_cli.session.session import Session
from node_labeler_cli.session.sources import how_to_read
from node_labeler_cli.session.terraform import launch_function_name, sweep_name
from node_labeler_cli.terminal import note

UNSEEN_SETTINGS = Unknown(
    "the labeler's settings", "They could not be read, so the defaults were used. Allow lambda:GetFunction."
)


def proposal_of_edit(session: Session, reading: Reading, edit: TagEdit) -> Proposal:
    proposal = propose(edit, reading, how_to_read=how_to_read(session.stack, reading.settings))
    whose = "" if reading.selection.groups else " to the cluster's tags"
    note(f"This previews the edit{whose}. No tag and no Node is changed.")
    return proposal


def proposal_of_plan(session: Session, reading: Reading, changes: Sequence[ResourceChange]) -> Proposal:
    cluster = reading.settings.cluster_name
    scope = PlanScope(
        snapshot=reading.snapshot,
        settings=reading.settings,
        region=session.account.region,
        groups=session.inventory.hooks,
        hooked=set(filter(session.inventory.our_hook, session.inventory.hooks)),
        stack=session.stack.name if session.stack else stack_name(cluster),
        functions=(launch_function_name(cluster), sweep_name(cluster)),
    )
    proposal = propose_plan(changes, scope)
    if session.stack is None and session.account.terraform_denied:
        return replace(proposal, unknown=[*proposal.unknown, UNSEEN_SETTINGS])
    return proposal
