"""Lay a proposal over what was read, and work out what it would do. Every preview is made here."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Node, Owner
from node_labeler.tags.autoscaler import PREFIX as TEMPLATE_PREFIX
from node_labeler_cli.preview.advice import deletion_warnings, role_value_warnings
from node_labeler_cli.preview.approvals import approvals_for
from node_labeler_cli.preview.decisions import decide_cluster
from node_labeler_cli.preview.known_pools import KnownPools, known_pools
from node_labeler_cli.preview.launches import find_launches
from node_labeler_cli.preview.losses import (
    Losses,
    find_losses,
    nodes_once_swept,
    unread_warnings,
    with_stranded_workloads,
)
from node_labeler_cli.preview.model import Alarm, Departure, Faults, Preview, TagDiff
from node_labeler_cli.preview.new_nodes import new_nodes, next_errors, next_losses, stale_copy_warnings
from node_labeler_cli.preview.next_node import NextNode
from node_labeler_cli.preview.next_policies import find_next_nodes
from node_labeler_cli.preview.objections import Consequences
from node_labeler_cli.preview.origins import find_origins
from node_labeler_cli.preview.overlay import Holder, Proposal, lay_over, refused, sources_of, without
from node_labeler_cli.preview.pool_conditions import find_idle_conditions
from node_labeler_cli.preview.reading import DetailReader, Reading
from node_labeler_cli.preview.refused_writes import with_refusal
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.steps import Outlook, find_outlook
from node_labeler_cli.preview.stranded import stranded_nodes
from node_labeler_cli.preview.tag_review import review_sources, review_tags
from node_labeler_cli.preview.verdict import reach_verdict, requests_to_approve
from node_labeler_cli.preview.workloads.evictions import find_evictions
from node_labeler_cli.preview.workloads.places import find_places


@dataclass(frozen=True)
class _Side:
    """The cluster on one side of the proposal: before it, or after it."""

    reading: Reading
    """What was read, with this side's tags."""
    snapshot: Snapshot
    """The same, without the instances and Nodes that are gone on this side."""
    rows: Sequence[Row]
    """The rows of the whole cluster, apart from those that are going."""
    going: Sequence[Row]
    """The rows of what the proposal deletes."""

    @property
    def selected(self) -> list[Row]:
        return [row for row in self.rows if self.reading.selection.includes(row)]


def build_preview(
    reading: Reading, proposal: Proposal | None, details: DetailReader, *, alarms: Sequence[Alarm] = ()
) -> Preview:
    """With no proposal, the live tags themselves are judged, so all that is pending counts as caused."""
    selection = reading.selection
    proposed = proposal or Proposal()
    groups = _groups_to_judge(reading, proposed)
    # `enroll` keeps the node-template copies in step, so a proposal answers only for its edits to them.
    copies = proposal is None or any(edit.key.startswith(TEMPLATE_PREFIX) for edit in proposed.edits)

    after = _decide_after(reading, proposed)
    rows = after.selected
    stranded = _stranded(after)
    # With --instance, the preview is about those instances alone.
    looks_ahead = proposal is not None and not selection.instances
    launches = find_launches(reading, after.reading.snapshot, proposed) if looks_ahead else []
    next_nodes = find_next_nodes(launches, proposed.loose_tags, reading)
    pools = known_pools(after.reading, launches)
    idle_conditions = find_idle_conditions(reading, after.reading, launches, pools) if looks_ahead else []

    source_errors, source_warnings = _judge_sources(
        after.reading, after.snapshot, after.rows, groups, pools, copies=copies
    )
    newcomer_errors, newcomer_warnings = _judge_newcomers(after, proposed, pools, earlier=False)
    refused_edits = refused(reading.snapshot, proposed.edits, reading.settings.cluster_name)
    errors = [*source_errors, *refused_edits, *newcomer_errors]

    before = Outlook()
    if proposal is not None:
        before = _outlook_before(reading, proposal, after, groups, pools, copies=copies)
    outlook = find_outlook(after.reading, rows, errors)
    caused, already = outlook.split(before)
    errors_ahead = list(next_errors(next_nodes, told=caused.errors))
    errors += errors_ahead
    caused = replace(caused, errors=[*caused.errors, *errors_ahead])
    losses_ahead = list(next_losses(next_nodes, caused.steps))

    going_with = _by_source(after.going)
    departures = _departures(after, proposed, going_with)
    losses = _losses(after, proposed, caused, next_nodes, details)
    losses = replace(losses, of_next_nodes=[loss for loss in losses_ahead if not loss.shows_on_nodes])
    going = sum(len(row.decision.nodes) for row in after.going)
    consequences = Consequences(
        caused, proposed.unknown, losses.workloads, going, next_nodes, losses_ahead, idle_conditions
    )
    edited = {edit.source for edit in proposed.edits}
    approvals = approvals_for(requests_to_approve(consequences), edited, after.snapshot, reading)

    warnings = [
        *proposed.warnings,
        *deletion_warnings(proposed.deletions, going_with, after.snapshot, reading.settings.cluster_name),
        *(idle.message for idle in idle_conditions),
        *stale_copy_warnings(next_nodes, after.reading),
        *source_warnings,
        *newcomer_warnings,
        *role_value_warnings(rows),
        *unread_warnings(losses, reading.node_pools_unread if proposal else None),
    ]
    warnings = [*reading.warnings, *dict.fromkeys(warnings)]
    if proposal is None and not selection.applying:
        rows = _with_refusals(rows, details)

    return Preview(
        selection=selection,
        proposal=proposal,
        tag_diffs=_tag_diffs(reading, proposed),
        departures=departures,
        unknown=proposed.unknown,
        rows=rows,
        losses=losses,
        evictions=find_evictions(details, rows) if selection.applying and selection.evict else [],
        new_nodes=list(new_nodes(next_nodes)),
        faults=Faults(_untold(errors, rows), _untold(warnings, rows), stranded, alarms),
        source_errors=source_errors,
        source_warnings=source_warnings,
        caused=caused,
        already=already,
        origins=find_origins(proposed.edits, caused.steps, before.rows),
        approvals=approvals,
        verdict=reach_verdict(consequences),
    )


def _decide_after(reading: Reading, proposal: Proposal) -> _Side:
    if proposal.edits:
        reading = replace(reading, snapshot=lay_over(reading.snapshot, proposal.edits))
    staying, going = _split_off_deleted(decide_cluster(reading), proposal)
    snapshot = without(reading.snapshot, going) if going else reading.snapshot
    return _Side(reading, snapshot, staying, going)


def _outlook_before(
    reading: Reading,
    proposal: Proposal,
    after: _Side,
    groups: Sequence[str],
    pools: KnownPools,
    *,
    copies: bool,
) -> Outlook:
    """Find what is wrong or pending anyway, so that it is not held against the proposal."""
    rows = after.rows
    if proposal.edits:
        rows, _ = _split_off_deleted(decide_cluster(reading), proposal)
    source_errors, _ = _judge_sources(reading, reading.snapshot, rows, groups, pools, copies=copies)
    newcomer_errors, _ = _judge_newcomers(after, proposal, pools, earlier=True)
    selected = [row for row in rows if reading.selection.includes(row)]
    return find_outlook(reading, selected, [*source_errors, *newcomer_errors])


def _split_off_deleted(rows: list[Row], proposal: Proposal) -> tuple[list[Row], list[Row]]:
    """Return the rows that stay, and those that go with what the proposal deletes."""
    deleted = {deletion.source for deletion in proposal.deletions}
    if not deleted:
        return rows, []
    staying, going = [], []
    for row in rows:
        if deleted.isdisjoint(sources_of(row)):
            staying.append(row)
        else:
            going.append(row)
    return staying, going


def _groups_to_judge(reading: Reading, proposal: Proposal) -> list[str]:
    edited = sorted(edit.source.key for edit in proposal.edits if edit.source.owner is Owner.GROUP)
    deleted = {deletion.source.key for deletion in proposal.deletions}
    return [name for name in dict.fromkeys([*reading.groups, *edited]) if name not in deleted]


def _judge_sources(
    reading: Reading,
    snapshot: Snapshot,
    rows: Sequence[Row],
    groups: Sequence[str],
    pools: KnownPools,
    *,
    copies: bool,
) -> tuple[list[str], list[str]]:
    """Return the errors and the warnings in the tags of the sources that exist."""
    names = set(groups)
    judged = [row for row in rows if reading.selection.includes(row) or row.outcome.group in names]
    found = review_sources(snapshot, groups, judged, reading.settings, pools, copies=copies)
    return found.errors, found.warnings


def _judge_newcomers(
    after: _Side, proposal: Proposal, pools: KnownPools, *, earlier: bool
) -> tuple[list[str], list[str]]:
    """Return the errors and the warnings in the tags of what has no Node yet, or of what that replaces."""
    errors, warnings = [], []
    for new in proposal.newcomers:
        tags = new.earlier_tags if earlier else new.tags
        found = review_tags(new.owner, new.name, tags, after.snapshot, after.reading.settings, pools)
        errors += found.errors
        warnings += found.warnings
    return errors, warnings


def _stranded(after: _Side) -> list[Node]:
    """List the selected Nodes whose gate nothing will lift, and refuse an --instance that names nothing."""
    selection = after.reading.selection
    # Such a Node has no row, so there is nothing that `apply` could do for it.
    stranded = [] if selection.applying else stranded_nodes(after.snapshot.nodes, after.rows)
    selection.check(after.rows, also_known=[node.name for node in stranded])
    if selection.is_narrow:
        return [node for node in stranded if node.name in selection.instances]
    return stranded


def _losses(
    after: _Side, proposal: Proposal, caused: Outlook, next_nodes: Sequence[NextNode], details: DetailReader
) -> Losses:
    gone: list[str] = []
    for row in after.going:
        gone += [node.name for node in row.decision.nodes]
    # A sweep follows an edit on every Node, but `apply` writes only the selected ones.
    written = after.selected if after.reading.selection.applying else after.rows
    nodes = nodes_once_swept(after.snapshot, written)
    places = find_places(
        edited=after.reading,
        nodes=nodes,
        rows=after.rows,
        going=after.going,
        deletions=proposal.deletions,
        caused=caused.steps,
        next_nodes=next_nodes,
    )
    return with_stranded_workloads(find_losses(details, after.selected, nodes, gone), details, places)


def _tag_diffs(reading: Reading, proposal: Proposal) -> list[TagDiff]:
    diffs = []
    for edit in proposal.edits:
        holder = edit.source.named(reading.snapshot, reading.settings.cluster_name)
        live = edit.source.tags(reading.snapshot) or {}
        diffs.append(TagDiff(holder, edit.address, edit.key, live.get(edit.key), edit.value))
    return diffs


def _by_source(rows: Sequence[Row]) -> dict[Holder, list[Row]]:
    by_source = defaultdict(list)
    for row in rows:
        for source in sources_of(row):
            by_source[source].append(row)
    return by_source


def _departures(after: _Side, proposal: Proposal, going: Mapping[Holder, Sequence[Row]]) -> list[Departure]:
    departures = []
    for deletion in proposal.deletions:
        nodes = []
        for row in going.get(deletion.source, ()):
            nodes += [node.name for node in row.decision.nodes]
        holder = deletion.source.named(after.snapshot, after.reading.settings.cluster_name)
        departures.append(Departure(holder, deletion.address, deletion.replaced, nodes))
    return departures


def _with_refusals(rows: list[Row], details: DetailReader) -> list[Row]:
    if not any(row.outcome.plans for row in rows):
        return rows
    refused_writes = details.refused_writes()
    return [with_refusal(row, refused_writes) for row in rows]


def _untold(messages: Sequence[str], rows: Sequence[Row]) -> list[str]:
    """Leave out the messages that some row already shows."""
    told = set()
    for row in rows:
        told.add(row.outcome.message)
        told.update(row.outcome.warnings)
    return [message for message in messages if message not in told]
