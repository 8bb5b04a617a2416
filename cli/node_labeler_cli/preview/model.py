"""A preview, as plain data. Every format is rendered from this alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from node_labeler.decide.plan import Change
from node_labeler.model import Node
from node_labeler_cli.preview.approvals import Approval
from node_labeler_cli.preview.losses import Losses
from node_labeler_cli.preview.new_nodes import NewNodes
from node_labeler_cli.preview.overlay import HolderName, Proposal, Unknown
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.selection import Selection
from node_labeler_cli.preview.steps import Outlook
from node_labeler_cli.preview.verdict import Verdict
from node_labeler_cli.preview.workloads.evictions import Eviction


@dataclass(frozen=True)
class Alarm:
    name: str
    description: str
    """The description names the command that shows the cause."""


@dataclass(frozen=True)
class TagDiff:
    """One tag, before and after the proposal. None means that there is no such tag."""

    holder: HolderName
    address: str | None
    key: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Departure:
    """Something that the proposal deletes or replaces, and the Nodes that go with it."""

    holder: HolderName
    address: str
    replaced: bool
    nodes: Sequence[str]


@dataclass(frozen=True)
class Faults:
    """What is wrong, besides what the rows report."""

    errors: Sequence[str]
    """The errors in tags that apply to no instance yet."""
    warnings: Sequence[str]
    stranded: Sequence[Node]
    """The gated Nodes whose gate nothing will lift."""
    alarms: Sequence[Alarm]


@dataclass(frozen=True, kw_only=True)
class Preview:
    selection: Selection
    proposal: Proposal | None
    """None if the live tags themselves are judged."""
    tag_diffs: Sequence[TagDiff]
    departures: Sequence[Departure]
    unknown: Sequence[Unknown]

    rows: Sequence[Row]
    """The selected instances and hosts, as they would be decided after the proposal."""
    losses: Losses
    """What their Nodes would lose, and the workloads that this would harm."""
    evictions: Sequence[Eviction]
    """The pods that `apply --evict` would evict. No other command lists them."""
    new_nodes: Sequence[NewNodes]

    faults: Faults
    source_errors: Sequence[str]
    """Every error in the tags of an existing source, whether or not a row reports it too."""
    source_warnings: Sequence[str]

    caused: Outlook
    """What the proposal causes. With no proposal, it is all that the live tags ask for."""
    already: Outlook
    """What was wrong or pending before the proposal, and still would be."""
    origins: Mapping[tuple[str, Change], Sequence[str]]
    """The Terraform resources behind each change, by the key of its row."""
    approvals: Sequence[Approval]
    verdict: Verdict

    @property
    def pending(self) -> list[Row]:
        """Return the rows whose Node `apply` would write, or whose hook it would release."""
        return [row for row in self.rows if row.to_do]

    @property
    def needs_attention(self) -> bool:
        """Say whether anything is pending or wrong, whatever its cause."""
        if self.faults.errors or self.faults.stranded or self.faults.alarms:
            return True
        return any(row.to_do or row.is_problem for row in self.rows)

    def addresses_behind(self, row: Row, change: Change) -> Sequence[str]:
        return self.origins.get((row.key, change), ())
