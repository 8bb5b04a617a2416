"""Edits to tags that exist only in memory, so that their effect can be shown before they are made."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from node_labeler.decide.snapshot import Snapshot
from node_labeler_cli.shared.errors import CannotRun


@dataclass(frozen=True)
class TagEdit:
    """An edit to the tags of one resource."""

    set: Mapping[str, str]
    remove: Collection[str]

    def __bool__(self) -> bool:
        return bool(self.set or self.remove)

    def applied_to(self, tags: Mapping[str, str]) -> dict[str, str]:
        return {key: value for key, value in tags.items() if key not in self.remove} | dict(self.set)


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


def check_cluster_edit(edit: TagEdit) -> None:
    """Refuse to preview a tag that could never be set."""
    for key, value in edit.set.items():
        if bad := re.search(r"[^\w\s+=.:/@-]", key + value):
            raise CannotRun(
                f"The tag {key!a} holds {bad[0]!a}, which EKS and Secrets Manager refuse. "
                "Use letters, digits, spaces and + - = . _ : / @, and separate items with spaces."
            )


def with_group_edits(snapshot: Snapshot, edits: Mapping[str, TagEdit]) -> Snapshot:
    """Return the snapshot as it would be after these edits, which are keyed by Auto Scaling group."""
    if missing := sorted(edits.keys() - snapshot.groups.keys()):
        raise CannotRun(f"Auto Scaling does not list the group {missing[0]}. Check its name and --region.")
    edited = {
        name: replace(snapshot.groups[name], tags=edit.applied_to(snapshot.groups[name].tags))
        for name, edit in edits.items()
    }
    return replace(snapshot, groups={**snapshot.groups, **edited})
