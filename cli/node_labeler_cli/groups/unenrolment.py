"""Decide which tags unenrolling removes from a group, and which it puts back. No I/O."""

from collections.abc import Set

from node_labeler.tags.keys import is_ours
from node_labeler_cli.groups.copies import template_tags
from node_labeler_cli.groups.edit import GroupEdit
from node_labeler_cli.groups.kept import record_keys
from node_labeler_cli.session.groups import GroupDetails


def plan_unenrolment(group: GroupDetails, allowed: Set[str]) -> GroupEdit:
    """Remove our tags and the node-template tags that `enroll` added, and put back what it overwrote."""
    found = template_tags(group, allowed)
    ours = {key for key in group.tags if is_ours(key)}
    added_copies = {key for key in found.written if key not in found.theirs}
    removed = [*sorted(ours | added_copies), *record_keys(group.tags)]
    return GroupEdit(
        group=group, tags=found.overwritten, removed=removed, propagated=found.propagated_by(group)
    )


def keep_every_tag(group: GroupDetails) -> GroupEdit:
    return GroupEdit(group=group, tags={}, removed=[], propagated=set())
