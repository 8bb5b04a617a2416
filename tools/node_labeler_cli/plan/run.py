"""`node-labeler plan`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from node_labeler.decide.snapshot import Snapshot
from node_labeler.flow.labeler import Labeler
from node_labeler.model import INSTANCE_ID
from node_labeler.reasons import Failure
from node_labeler.tags.autoscaler import PREFIX as TEMPLATE_PREFIX
from node_labeler_cli.plan.edits import TagEdit, check_cluster_edit, with_group_edits
from node_labeler_cli.plan.findings import Findings, findings_json
from node_labeler_cli.plan.json_view import row_json
from node_labeler_cli.plan.losses import find_losses, nodes_once_swept
from node_labeler_cli.plan.view import show_plan
from node_labeler_cli.shared.account import Account, Stack
from node_labeler_cli.shared.alarms import Alarm, firing_alarms
from node_labeler_cli.shared.connect import connect
from node_labeler_cli.shared.errors import CannotRun, for_operator, suggest
from node_labeler_cli.shared.groups import find_group
from node_labeler_cli.shared.inventory import Inventory, Row
from node_labeler_cli.shared.options import Format, Where
from node_labeler_cli.shared.output import console, note, print_json, warn
from node_labeler_cli.shared.refusals import with_refusals
from node_labeler_cli.shared.sources import how_to_read, look_at_sources
from node_labeler_cli.shared.stranded import stranded_nodes
from node_labeler_cli.shared.tag_review import review_sources


@dataclass(frozen=True)
class Selection:
    groups: Sequence[str]
    instances: Sequence[str]
    evict: bool


def run_plan(
    where: Where, selection: Selection, output: Format, *, unfold: bool, edit: TagEdit | None = None
) -> int:
    account, labeler, stack = open_cluster(where)
    inventory = Inventory(labeler)
    selection = _take_in(account, inventory, selection)
    snapshot = inventory.snapshot
    if edit:
        snapshot = _edited(snapshot, selection, edit, stack)
    everything = inventory.rows(evict=selection.evict, snapshot=snapshot)
    stranded = stranded_nodes(snapshot.nodes, everything)
    rows = _narrow(everything, selection, also_known=[node.name for node in stranded])
    if selection.groups or selection.instances:
        stranded = [node for node in stranded if node.name in selection.instances]
    if not edit:
        rows = with_refusals(labeler.api, rows)

    groups = selection.groups or ([] if selection.instances else list(inventory.hooks))
    snapshot, unread = look_at_sources(account, labeler, stack, snapshot, groups)
    # `enroll` keeps the node-template copies in step, so a preview judges them only if it edits them.
    copies = not edit or any(key.startswith(TEMPLATE_PREFIX) for key in [*edit.set, *edit.remove])
    chosen = {row.key for row in rows}
    judged = [row for row in everything if row.key in chosen or row.outcome.group in groups]
    review = review_sources(snapshot, groups, judged, labeler.settings, copies=copies)
    told = {text for row in rows for text in (row.outcome.message, *row.outcome.warnings)}
    findings = Findings(
        find_losses(labeler.api, rows, nodes_once_swept(snapshot, everything)),
        stranded,
        _alarms(account, stack),
        [error for error in review.errors if error not in told],
        [warning for warning in [*unread, *review.warnings] if warning not in told],
    )
    if output is Format.JSON:
        print_json({"results": [row_json(row) for row in rows], **findings_json(findings)})
    else:
        show_plan(console(), rows, unfold=unfold, findings=findings, keys=unfold or bool(selection.instances))
    return int(bool(findings.problems) or any(row.to_do or row.is_problem for row in rows))


def open_cluster(where: Where) -> tuple[Account, Labeler, Stack | None]:
    account = Account(where)
    settings, stack = account.installation(where.cluster)
    labeler = connect(account, settings)
    if stack is None and not account.terraform_denied:
        note("No stack is deployed for this cluster, so the default settings apply.")
    return account, labeler, stack


def select(
    account: Account, inventory: Inventory, selection: Selection, *, approve: bool = False
) -> list[Row]:
    """Pick the selection's rows. The brake still counts over the whole cluster."""
    selection = _take_in(account, inventory, selection)
    return _narrow(inventory.rows(evict=selection.evict, approve=approve), selection)


def _take_in(account: Account, inventory: Inventory, selection: Selection) -> Selection:
    """Add the selected instances to the inventory, and call each group by its Auto Scaling name."""
    cluster, known = inventory.labeler.settings.cluster_name, inventory.snapshot.groups
    groups = {name if name in known else find_group(account, name, cluster).name for name in selection.groups}
    if late := sorted(groups - known.keys()):
        raise CannotRun(
            f"The group {late[0]} appeared while the cluster was being read. Run the command again."
        )
    inventory.add([key for name in groups for key in known[name].members])
    inventory.add(list(filter(INSTANCE_ID.fullmatch, selection.instances)))
    return replace(selection, groups=sorted(groups))


def _edited(snapshot: Snapshot, selection: Selection, edit: TagEdit, stack: Stack | None) -> Snapshot:
    if selection.groups:
        keys = {key for name in selection.groups for key in snapshot.groups[name].tags}
        edited = with_group_edits(snapshot, dict.fromkeys(selection.groups, edit))
    elif isinstance(tags := snapshot.cluster_tags, Mapping):
        check_cluster_edit(edit)
        keys, edited = set(tags), replace(snapshot, cluster_tags=edit.applied_to(tags))
    else:
        raise CannotRun(
            "With no --group, this previews an edit to the cluster's tags, which are not read. "
            f"{how_to_read(stack)} Did you mean a group's tags? Name the group with --group."
        )
    # A mistyped key would otherwise give a preview that says all is well.
    for key in edit.remove:
        if key not in keys:
            known = ", ".join(sorted(keys)) or "none"
            raise CannotRun(f"There is no tag {key!a} to remove. The tags are: {known}.")
    whose = "" if selection.groups else " to the cluster's tags"
    note(f"This previews the edit{whose}. No tag and no Node is changed.")
    return edited


def _alarms(account: Account, stack: Stack | None) -> list[Alarm]:
    try:
        return firing_alarms(account, stack) if stack else []
    except Failure as failure:
        warn(f"The alarms could not be read. {for_operator(failure)}")
        return []


def _narrow(rows: list[Row], selection: Selection, also_known: Sequence[str] = ()) -> list[Row]:
    names = {name for row in rows for name in (row.instance, row.outcome.node) if name} | set(also_known)
    for name in selection.instances:
        if name not in names:
            raise CannotRun(f"No instance or matched Node is called {name}.{suggest(name, names)}")
    groups, wanted = selection.groups, set(selection.instances)
    return [
        row
        for row in rows
        if (not groups or row.outcome.group in groups)
        and (not wanted or {row.instance, row.outcome.node} & wanted)
    ]
