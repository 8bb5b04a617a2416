"""`node-labeler plan`."""

from collections.abc import Sequence
from dataclasses import replace

from node_labeler.flow.labeler import Labeler
from node_labeler.reasons import Failure
from node_labeler_cli.errors import CannotRun, for_operator
from node_labeler_cli.options import FailOn, PlanFormat, Where
from node_labeler_cli.preview.edits import TagEdit, propose
from node_labeler_cli.preview.overlay import Unknown
from node_labeler_cli.preview.review import Review
from node_labeler_cli.preview.selection import Selection, take_in
from node_labeler_cli.preview.stranded import stranded_nodes
from node_labeler_cli.preview.terraform.plan_file import read_plan
from node_labeler_cli.preview.terraform.proposal import propose_plan
from node_labeler_cli.preview.terraform.scope import Scope
from node_labeler_cli.render.findings import Findings
from node_labeler_cli.render.json_view import plan_json
from node_labeler_cli.render.markdown import comment
from node_labeler_cli.render.output import console, note, print_json, warn
from node_labeler_cli.render.review_view import show_approvals, show_review
from node_labeler_cli.render.view import show_plan
from node_labeler_cli.session.account import Account, Stack
from node_labeler_cli.session.alarms import Alarm, firing_alarms
from node_labeler_cli.session.connect import connect
from node_labeler_cli.session.inventory import Inventory, Row
from node_labeler_cli.session.refusals import with_refusals
from node_labeler_cli.session.sources import look_at_sources

UNSEEN_SETTINGS = Unknown(
    "the labeler's settings", "They could not be read, so the defaults were used. Allow lambda:GetFunction."
)


def run_plan(
    where: Where,
    selection: Selection,
    output: PlanFormat,
    *,
    unfold: bool,
    edit: TagEdit,
    terraform_plan: str | None,
    fail_on: FailOn,
) -> int:
    if terraform_plan is not None and (edit or selection.is_narrow):
        raise CannotRun(
            "--terraform-plan judges a whole plan. Leave out --tag, --untag, --group and --instance."
        )
    changes = None if terraform_plan is None else read_plan(terraform_plan)
    account, labeler, stack = open_cluster(where)
    inventory = Inventory(labeler)
    selection = take_in(account, inventory, selection)
    groups = selection.groups or ([] if selection.instances else list(inventory.hooks))
    live, unread = look_at_sources(account, labeler, stack, inventory.snapshot, groups)

    proposal = None
    if changes is not None:
        scope = Scope(live, labeler.settings, account.region, inventory.hooks, stack.name if stack else None)
        proposal = propose_plan(changes, scope)
        if stack is None and account.terraform_denied:
            proposal = replace(proposal, unknown=[*proposal.unknown, UNSEEN_SETTINGS])
    elif edit:
        proposal = propose(edit, selection.groups, live, labeler.settings, stack)
        whose = "" if selection.groups else " to the cluster's tags"
        note(f"This previews the edit{whose}. No tag and no Node is changed.")

    review = Review(inventory, live, selection, groups, proposal)
    rows = review.rows if review.previews else with_refusals(labeler.api, review.rows)
    findings = _findings(review, rows, unread, _alarms(account, stack))
    if output == PlanFormat.JSON:
        print_json(plan_json(review, rows, findings))
    elif output == PlanFormat.MARKDOWN:
        print(comment(review, rows, findings))
    else:
        if review.previews or fail_on is not FailOn.CHANGE:
            show_review(console(), review, unfold=unfold)
        show_plan(console(), rows, unfold=unfold, findings=findings, keys=unfold or bool(selection.instances))
        show_approvals(console(), review)

    if fail_on is FailOn.CHANGE and changes is None:
        return int(bool(findings.problems) or any(row.to_do or row.is_problem for row in rows))
    return int(review.verdict.fails(fail_on))


def open_cluster(where: Where, *, always_brake: bool = False) -> tuple[Account, Labeler, Stack | None]:
    account = Account(where)
    settings, stack = account.installation(where.cluster)
    if always_brake:
        settings = replace(settings, approves_every_loss=False)
    labeler = connect(account, settings)
    if stack is None and not account.terraform_denied:
        note("No stack is deployed for this cluster, so the default settings apply.")
    return account, labeler, stack


def _findings(
    review: Review, rows: Sequence[Row], unread: Sequence[str], alarms: Sequence[Alarm]
) -> Findings:
    selection = review.selection
    stranded = stranded_nodes(review.snapshot.nodes, review.everything)
    selection.check(review.everything, also_known=[node.name for node in stranded])
    told = {text for row in rows for text in (row.outcome.message, *row.outcome.warnings)}
    return Findings(
        review.losses,
        [node for node in stranded if not selection.is_narrow or node.name in selection.instances],
        alarms,
        [error for error in review.errors if error not in told],
        [warning for warning in [*unread, *review.warnings] if warning not in told],
    )


def _alarms(account: Account, stack: Stack | None) -> list[Alarm]:
    try:
        return firing_alarms(account, stack) if stack else []
    except Failure as failure:
        warn(f"The alarms could not be read. {for_operator(failure)}")
        return []
