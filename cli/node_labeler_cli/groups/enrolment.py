"""Decide which tags enrolling sets and removes on a group. No I/O."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from node_labeler.tags.keys import canonical, is_ours
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.groups.copies import plan_copies, template_tags
from node_labeler_cli.groups.edit import GroupEdit
from node_labeler_cli.groups.foresight import SourceTags
from node_labeler_cli.groups.kept import record_keys, spell_record
from node_labeler_cli.groups.signs import is_control_plane, is_made_by_kops
from node_labeler_cli.groups.spelling import read_tags, spell_tags, still_said
from node_labeler_cli.preview.tag_limits import MAX_TAGS
from node_labeler_cli.session.groups import GroupDetails

NEARLY_FULL = MAX_TAGS - 5


class NothingToGive(CannotRun):
    """Neither the command's options nor any tag gives the group's Nodes a label or a taint."""


def plan_enrolment(
    group: GroupDetails,
    asked: Mapping[str, Sequence[str]],
    allowed: Set[str],
    *,
    autoscaler_tags: bool,
    inherited: Sequence[SourceTags],
) -> GroupEdit:
    """Plan the tags. The roles, labels or taints in `asked` replace the group's of the same kind."""
    replaced = _replaced_keys(group, asked)
    ours = _our_tags(group, asked, replaced, allowed)
    requests = read_tags(group.name, ours, allowed)

    before = template_tags(group, allowed)
    others = {key: value for key, value in group.tags.items() if not is_ours(key)}
    copies = plan_copies(group, others | ours, inherited, allowed, add=autoscaler_tags)
    gets_something = ours or before.written or copies.seen.wishes or copies.seen.varying
    if not gets_something:
        nothing = f"No tag gives {group.name} anything yet. Give at least one --role, --label or --taint."
        raise NothingToGive(" ".join([nothing, *copies.warnings]))

    record = spell_record(before.theirs, copies.written.items())
    old_copies = [(key, group.tags[key]) for key in before.written]
    interim_record = spell_record(before.theirs, [*old_copies, *copies.written.items()])
    restored = {key: value for key, value in before.overwritten.items() if key not in copies.written}
    # The record is written first, so that no value is overwritten before it has been saved.
    tags = record | ours | copies.written | restored
    from_earlier_runs = {*replaced, *before.written, *record_keys(group.tags)}
    removed = sorted(from_earlier_runs - tags.keys())
    edit = GroupEdit(
        group=group,
        tags=tags,
        removed=removed,
        propagated=before.propagated_by(group),
        interim_record=interim_record,
    )

    warnings = [*copies.warnings, *requests.warnings]
    for key, value in group.tags.items():
        loses_an_item = key in replaced and not still_said(key, value, requests)
        is_overwritten = key in copies.written and copies.written[key] != value
        if loses_an_item or is_overwritten:
            warnings.append(f"This replaces the tag {key}={value}, which the group has now.")
    return replace(edit, warnings=warnings + _group_warnings(edit))


def _replaced_keys(group: GroupDetails, asked: Mapping[str, Sequence[str]]) -> set[str]:
    """Return the keys of the group's tags that are of a kind that was asked for."""
    replaced = set()
    for key in group.tags:
        if not is_ours(key):
            continue
        kind = canonical(key).split(":")[1]
        if kind in asked:
            replaced.add(key)
    return replaced


def _our_tags(
    group: GroupDetails, asked: Mapping[str, Sequence[str]], replaced: Set[str], allowed: Set[str]
) -> dict[str, str]:
    """Return every node-labeler: tag that the group will have."""
    tags: dict[str, str] = {}
    for kind, values in asked.items():
        tags.update(spell_tags(kind, values, allowed))
    # The tags that stay are given too: pasted over an earlier snippet, a shorter one would delete them.
    for key, value in group.tags.items():
        if is_ours(key) and key not in replaced:
            tags[key] = value
    return tags


def _group_warnings(edit: GroupEdit) -> list[str]:
    group = edit.group
    warnings = []
    if is_control_plane(group.name, group.tags):
        warnings.append(
            f"{group.name} looks like a control-plane group, so it gets only its tags. Never hook one: its "
            "load balancer would wait for the hook, and the hook would wait for the API server behind "
            "that load balancer."
        )
    if edit.tags and is_made_by_kops(group.tags):
        warnings.append(
            "kOps manages this group, and will delete these tags at its next update of the cluster. "
            "To keep them, add them to the cloudLabels of its InstanceGroup."
        )
    if edit.tag_count > NEARLY_FULL:
        warnings.append(f"The group would have {edit.tag_count} tags, and AWS allows {MAX_TAGS}.")
    return warnings
