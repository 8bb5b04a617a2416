"""The edits that --tag, --untag and the enrolment commands propose."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Owner
from node_labeler.settings import Settings
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.preview.overlay import CLUSTER, Edit, Proposal, Source, lay_over, refused
from node_labeler_cli.session.account import Stack
from node_labeler_cli.session.sources import how_to_read


@dataclass(frozen=True)
class TagEdit:
    """An edit to the tags of one resource."""

    set: Mapping[str, str]
    remove: Collection[str]

    def __bool__(self) -> bool:
        return bool(self.set or self.remove)

    def on(self, source: Source) -> list[Edit]:
        return [Edit(source, *tag) for tag in (dict.fromkeys(self.remove) | dict(self.set)).items()]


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


def propose(
    edit: TagEdit, groups: Sequence[str], snapshot: Snapshot, settings: Settings, stack: Stack | None
) -> Proposal:
    """Aim the edit at these groups or else at the cluster, and refuse one that could never be made."""
    if not groups and CLUSTER.tags(snapshot) is None:
        raise CannotRun(
            "With no --group, this previews an edit to the cluster's tags, which are not read. "
            f"{how_to_read(stack, settings)} Did you mean a group's tags? Name the group with --group."
        )
    targets = [[Source(Owner.GROUP, name), Source(Owner.NODEGROUP, name)] for name in groups] or [[CLUSTER]]
    edits = [Edit(sources[0], *tag) for sources in targets for tag in edit.set.items()]
    for key in edit.remove:
        holders = [[each for each in sources if key in (each.tags(snapshot) or {})] for sources in targets]
        # A mistyped key would otherwise give a preview that says all is well.
        if not any(holders):
            keys = {key for sources in targets for each in sources for key in each.tags(snapshot) or {}}
            known = ", ".join(sorted(keys)) or "none"
            raise CannotRun(f"There is no tag {key!a} to remove. The tags are: {known}.")
        edits += [Edit(sources[0], key, None) for sources in holders if sources]
    if reason := next(refused(snapshot, edits, settings.cluster_name), None):
        raise CannotRun(reason)
    return Proposal(edits)


def with_group_edits(snapshot: Snapshot, edits: Mapping[str, TagEdit]) -> Snapshot:
    """Return the snapshot as it would be after these edits, which are keyed by Auto Scaling group."""
    if missing := sorted(edits.keys() - snapshot.groups.keys()):
        raise CannotRun(f"Auto Scaling does not list the group {missing[0]}. Check its name and --region.")
    return lay_over(snapshot, (x for name, edit in edits.items() for x in edit.on(Source(Owner.GROUP, name))))
