"""What enrolling or unenrolling changes on one Auto Scaling group, as plain data."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from node_labeler.model import Hook
from node_labeler_cli.session.groups import GroupDetails


@dataclass(frozen=True, kw_only=True)
class GroupEdit:
    group: GroupDetails
    """The group as it is before the edit."""
    tags: Mapping[str, str]
    """The tags to set, in the order in which they must be written."""
    removed: Sequence[str]
    """The keys of the tags to delete, in the order in which they must go."""
    propagated: Set[str]
    """The keys of the group's own tags that propagate at launch, and must go on doing so."""
    interim_record: Mapping[str, str] = field(default_factory=dict)
    """The record that stands while the edit is made. It owns both the old copies and the new."""
    hook: Hook | None = None
    """The hook that the edit gives the group. With None, the edit does not touch any hook."""
    old_hook: Hook | None = None
    """The hook that the group has before the edit."""
    warnings: Sequence[str] = ()

    @property
    def hook_to_write(self) -> Hook | None:
        if self.hook == self.old_hook:
            return None
        return self.hook

    @property
    def new_hook(self) -> Hook | None:
        """Return the hook, if the group has none yet."""
        if self.old_hook:
            return None
        return self.hook

    @property
    def tag_count(self) -> int:
        """Say how many tags count towards the limit while the edit is made."""
        keys = self.group.tags.keys() | self.tags.keys() | self.interim_record.keys()
        counted = [key for key in keys if not key.startswith("aws:")]
        return len(counted)


@dataclass(frozen=True, kw_only=True)
class Unenrolment:
    """What unenrolling one group did, or would do."""

    edit: GroupEdit
    """The changes to the group's tags."""
    hook: Hook | None
    """The hook that goes, if the group has ours."""
    released: Sequence[str]
    """The instances that waited on that hook."""
    applied: bool
