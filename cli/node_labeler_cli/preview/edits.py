"""The edits that --tag, --untag and the enrolment commands propose."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Owner
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.preview.overlay import CLUSTER, Edit, Holder, Proposal, refused
from node_labeler_cli.preview.reading import Reading


@dataclass(frozen=True)
class TagEdit:
    """An edit to the tags of one resource."""

    set: Mapping[str, str]
    remove: Collection[str]

    def __bool__(self) -> bool:
        return bool(self.set or self.remove)

    def on(self, source: Holder) -> list[Edit]:
        values: dict[str, str | None] = dict.fromkeys(self.remove)
        values.update(self.set)
        return [Edit(source, key, value) for key, value in values.items()]


def parse_edit(tags: Sequence[str], untags: Sequence[str]) -> TagEdit:
    """Read the values of --tag and --untag."""
    values: dict[str, str] = {}
    for tag in tags:
        key, equals, value = tag.partition("=")
        if not (key and equals):
            raise CannotRun(
                f"--tag {tag!a} is not KEY=VALUE. For example, --tag node-labeler:roles=web sets a role."
            )
        if key in untags or values.setdefault(key, value) != value:
            raise CannotRun(f"The tag {key!a} is edited in two ways. Keep one of them.")
    return TagEdit(values, tuple(untags))


def propose(edit: TagEdit, reading: Reading, *, how_to_read: str) -> Proposal:
    """Aim the edit at the selected groups or else at the cluster, and refuse one that could never be made.

    `how_to_read` tells the operator how to have the cluster's tags read.
    """
    snapshot, groups = reading.snapshot, reading.selection.groups
    if reading.selection.node_pools:
        name = reading.selection.node_pools[0]
        raise CannotRun(
            f"{name} is a NodePool, which has no group to tag. Leave out --group to preview a tag on the "
            f"cluster, and put if:pool={name} in its value."
        )
    # Each target is a list of the sources that may hold its tags. A new tag goes on the first.
    if groups:
        targets = [[Holder(Owner.GROUP, name), Holder(Owner.NODEGROUP, name)] for name in groups]
    elif CLUSTER.tags(snapshot) is not None:
        targets = [[CLUSTER]]
    else:
        raise CannotRun(
            "With no --group, this previews an edit to the cluster's tags, which are not read. "
            f"{how_to_read} Did you mean a group's tags? Name the group with --group."
        )

    edits = []
    for sources in targets:
        for key, value in edit.set.items():
            edits.append(Edit(sources[0], key, value))
    for key in edit.remove:
        edits += _removals(key, targets, snapshot)
    if reason := next(refused(snapshot, edits, reading.settings.cluster_name), None):
        raise CannotRun(reason)
    return Proposal(edits)


def propose_for_groups(edits: Mapping[str, TagEdit], reading: Reading) -> Proposal:
    """Propose an edit of its own for each of these Auto Scaling groups."""
    proposed = []
    for name, edit in edits.items():
        if name not in reading.snapshot.groups:
            raise CannotRun(f"Auto Scaling does not list the group {name}. Check its name and --region.")
        proposed += edit.on(Holder(Owner.GROUP, name))
    return Proposal(proposed)


def _removals(key: str, targets: Sequence[Sequence[Holder]], snapshot: Snapshot) -> list[Edit]:
    """Remove the tag from the strongest source of each target that has it."""
    removals = []
    other_keys: set[str] = set()
    for sources in targets:
        for source in sources:
            tags = source.tags(snapshot) or {}
            if key in tags:
                removals.append(Edit(source, key, None))
                break
            other_keys.update(tags)
    # A mistyped key would otherwise give a preview that says all is well.
    if not removals:
        known = ", ".join(sorted(other_keys)) or "none"
        raise CannotRun(f"There is no tag {key!a} to remove. The tags are: {known}.")
    return removals
