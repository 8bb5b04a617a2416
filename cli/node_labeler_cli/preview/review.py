"""Judge a proposal against the live cluster. With no proposal, the live tags themselves are judged."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Owner
from node_labeler.tags.autoscaler import PREFIX as TEMPLATE_PREFIX
from node_labeler_cli.preview import tag_review
from node_labeler_cli.preview.advice import advice
from node_labeler_cli.preview.approvals import Approval, approvals_for
from node_labeler_cli.preview.effect import Outlook, Sweeps
from node_labeler_cli.preview.losses import Losses, find_losses, nodes_once_swept
from node_labeler_cli.preview.new_nodes import NewNodes, new_nodes
from node_labeler_cli.preview.origins import Origins
from node_labeler_cli.preview.overlay import (
    Deletion,
    Proposal,
    Source,
    lay_over,
    refused,
    sources_of,
    without,
)
from node_labeler_cli.preview.selection import Selection
from node_labeler_cli.preview.verdict import Verdict
from node_labeler_cli.session.inventory import Inventory, Row


class Review:
    """Each part is worked out when it is first asked for."""

    def __init__(
        self,
        inventory: Inventory,
        live: Snapshot,
        selection: Selection,
        groups: Collection[str],
        proposal: Proposal | None,
    ) -> None:
        """The tags of `groups` are judged whether or not they have Nodes."""
        self._inventory, self._live, self._settings = inventory, live, inventory.labeler.settings
        self.selection, self.previews, self.proposal = selection, proposal is not None, proposal or Proposal()
        self._edited = {edit.source for edit in self.proposal.edits}
        self._deleted = {each.source for each in self.proposal.deletions}
        edited_groups = (source.key for source in self._edited if source.owner is Owner.GROUP)
        going = {source.key for source in self._deleted}
        self._groups = [
            name for name in dict.fromkeys([*groups, *sorted(edited_groups)]) if name not in going
        ]
        self.snapshot = lay_over(live, self.proposal.edits) if self.proposal.edits else live
        self._now = Sweeps(inventory, live, selection.consent)
        self._then = Sweeps(inventory, self.snapshot, selection.consent) if self.proposal.edits else self._now
        decided = self._then.as_set()
        self._going = [row for row in decided if self._is_deleted(row)]
        self.everything = [row for row in decided if not self._is_deleted(row)]
        if self._going:
            self.snapshot = without(self.snapshot, self._going)
        self.rows = list(filter(self._is_chosen, self.everything))

    def name(self, source: Source) -> str:
        return source.name(self.snapshot, self._settings.cluster_name)

    def title(self, source: Source) -> str:
        return source.title(self.snapshot, self._settings.cluster_name)

    def live_tags(self, source: Source) -> Mapping[str, str]:
        return source.tags(self._live) or {}

    def nodes_of(self, deletion: Deletion) -> list[str]:
        return [node.name for row in self._rows_of(deletion) for node in row.decision.nodes]

    @cached_property
    def losses(self) -> Losses:
        gone = [name for deletion in self.proposal.deletions for name in self.nodes_of(deletion)]
        nodes = nodes_once_swept(self.snapshot, self.everything)
        return find_losses(self._inventory.labeler.api, self.rows, nodes, gone)

    @cached_property
    def verdict(self) -> Verdict:
        going = sum(len(row.decision.nodes) for row in self._going)
        return Verdict(self._split[0], self.proposal.unknown, self.losses.workloads, going)

    @property
    def already(self) -> Outlook:
        """Return what was wrong or pending before the proposal, and still would be."""
        return self._split[1]

    @cached_property
    def origins(self) -> Origins:
        return Origins(self.proposal.edits, self.verdict.caused.steps, self._before.rows)

    @cached_property
    def approvals(self) -> list[Approval]:
        today = self._inventory.labeler.clock().date()
        return approvals_for(self.verdict.to_approve, self._edited, self.snapshot, today)

    @cached_property
    def new_nodes(self) -> list[NewNodes]:
        empty = set(self._groups) - {row.outcome.group for row in self.everything if row.decision.nodes}
        return list(new_nodes(self.proposal, self._live, self.snapshot, empty, self._settings))

    @cached_property
    def errors(self) -> list[str]:
        """Return the errors in each source's tags, whether or not a row reports them too."""
        errors = [
            *self._faults.errors,
            *refused(self._live, self.proposal.edits, self._settings.cluster_name),
        ]
        return errors + [error for faults in self._newcomers(earlier=False) for error in faults.errors]

    @cached_property
    def warnings(self) -> list[str]:
        of_newcomers = (warning for faults in self._newcomers(earlier=False) for warning in faults.warnings)
        others = [*self._untagged_first(), *self._faults.warnings, *of_newcomers, *advice(self.rows)]
        return list(dict.fromkeys([*self.proposal.warnings, *others]))

    @cached_property
    def _split(self) -> tuple[Outlook, Outlook]:
        return Outlook.of(self._then, self._is_chosen, self.errors).split(self._before)

    @cached_property
    def _before(self) -> Outlook:
        if not self.previews:
            return Outlook()
        errors = self._judge(self._live, self._now.strict(evict=False)).errors
        errors += [error for faults in self._newcomers(earlier=True) for error in faults.errors]
        return Outlook.of(self._now, self._is_chosen, errors)

    @cached_property
    def _faults(self) -> tag_review.Review:
        return self._judge(self.snapshot, self.everything)

    def _judge(self, snapshot: Snapshot, rows: Sequence[Row]) -> tag_review.Review:
        # `enroll` keeps the node-template copies in step, so a preview judges them only if it edits them.
        copies = not self.previews or any(x.key.startswith(TEMPLATE_PREFIX) for x in self.proposal.edits)
        groups = set(self._groups)
        judged = [row for row in rows if self._is_chosen(row) or row.outcome.group in groups]
        return tag_review.review_sources(snapshot, self._groups, judged, self._settings, copies=copies)

    def _newcomers(self, *, earlier: bool) -> Iterator[tag_review.Review]:
        for new in self.proposal.newcomers:
            tags = new.earlier_tags if earlier else new.tags
            yield tag_review.review_tags(new.owner, new.name, tags, self.snapshot, self._settings)

    def _is_chosen(self, row: Row) -> bool:
        return self.selection.includes(row) and not self._is_deleted(row)

    def _is_deleted(self, row: Row) -> bool:
        return not self._deleted.isdisjoint(sources_of(row))

    def _rows_of(self, deletion: Deletion) -> list[Row]:
        return [row for row in self._going if deletion.source in sources_of(row)]

    def _untagged_first(self) -> Iterator[str]:
        for deletion in self.proposal.deletions:
            if any(
                loss.change in row.outcome.changes for row in self._rows_of(deletion) for loss in row.losses
            ):
                yield (
                    f"The Nodes of the {self.title(deletion.source)} may lose labels or taints while they "
                    "still serve, because Terraform deletes a group's tag resources before the group. "
                    "MaxRemovals=0 prevents that, and so do tags on the cluster."
                )
