"""Decide what enrolling or unenrolling changes on a group. No I/O."""

import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field

from node_labeler.model import Hook
from node_labeler.tags.autoscaler import template_tag
from node_labeler.tags.clusters import CAPA_PREFIX
from node_labeler.tags.resource import ANNOTATIONS_TAG, Resource, Wish, canonical, is_ours
from node_labeler_cli._compat import names_that_left
from node_labeler_cli.enrolment.kept import (
    TemplateTags,
    can_record,
    read_record,
    record_keys,
    spell_record,
)
from node_labeler_cli.enrolment.spelling import read_tags, spell_tags, still_said
from node_labeler_cli.shared.errors import CannotRun
from node_labeler_cli.shared.groups import GroupRecord
from node_labeler_cli.shared.options import Snippet
from node_labeler_cli.shared.tag_limits import MAX_KEY, MAX_TAGS

"""This is the longest tag key that AWS accepts, so some labels cannot have a node-template tag."""

_CONTROL_PLANE = re.compile(r"(^|[^a-z])(control-?plane|masters?|etcd)([^a-z]|$)")

__getattr__ = names_that_left(__name__)


@dataclass(frozen=True)
class Edit:
    group: GroupRecord
    hook: Hook | None
    tags: Mapping[str, str] = field(default_factory=dict)
    removed: Sequence[str] = ()
    warnings: Sequence[str] = ()
    propagated: Set[str] = frozenset()
    """The keys of the group's own tags that propagate at launch, and must go on doing so."""
    old_hook: Hook | None = None
    """The hook that the group has before the edit."""

    @property
    def tag_count(self) -> int:
        """Say how many tags count towards the limit while the edit is made."""
        return sum(not key.startswith("aws:") for key in {**self.group.tags, **self.tags})


def plan_enrolment(
    group: GroupRecord,
    hook: Hook | None,
    asked: Mapping[str, Sequence[str]],
    allowed: Set[str],
    *,
    autoscaler_tags: bool = True,
) -> Edit:
    """Plan the edit. The roles, labels or taints in `asked` replace the group's of the same kind."""
    tags: dict[str, str] = {}
    for kind, values in asked.items():
        tags |= spell_tags(kind, values, allowed)
    replaced = {k: v for k, v in group.tags.items() if is_ours(k) and canonical(k).split(":")[1] in asked}
    # The tags that stay are given too: pasted over an earlier snippet, a shorter one would delete them.
    tags |= {key: value for key, value in group.tags.items() if is_ours(key) and key not in replaced}
    resource = read_tags(group.name, tags, allowed)
    if not tags:
        raise CannotRun("Give at least one --role, --label or --taint.")

    before = _template_tags(group, allowed)
    mirrors, warnings = _mirrors(resource, before)
    if autoscaler_tags:
        written = {key: value for key, value in mirrors.items() if before.theirs.get(key) != value}
    else:
        # Node-template tags that were copied earlier stay for as long as they are correct.
        written = {
            key: group.tags[key] for key in sorted(before.written) if mirrors.get(key) == group.tags[key]
        }
        warnings = []
    restored = {key: value for key, value in _overwritten(before).items() if key not in written}
    # The record is written first, so that no value is overwritten before it has been saved.
    tags = spell_record(before.theirs, written) | tags | written | restored
    removed = sorted({*replaced, *before.written, *record_keys(group.tags)} - tags.keys())
    warnings += resource.warnings
    warnings += [
        f"This replaces the tag {key}={value}, which the group has now."
        for key, value in group.tags.items()
        if (key in replaced and not still_said(key, value, resource)) or written.get(key, value) != value
    ]
    if is_control_plane(group.name, group.tags):
        hook = None
        warnings.append(
            f"{group.name} looks like a control-plane group, so it gets only its tags. Never hook one: its "
            "load balancer would wait for the hook, and the hook would wait for the API server behind "
            "that load balancer."
        )
    edit = Edit(group, hook, tags, removed, warnings, _propagated(group, before))
    if edit.tag_count > MAX_TAGS - 5:
        warnings.append(f"The group would have {edit.tag_count} tags, and AWS allows {MAX_TAGS}.")
    return edit


def plan_unenrolment(group: GroupRecord, allowed: Set[str]) -> Edit:
    """Remove our tags and the node-template tags that `enroll` added, and put back what it overwrote."""
    found = _template_tags(group, allowed)
    ours = {*filter(is_ours, group.tags), *(key for key in found.written if key not in found.theirs)}
    # The record goes last. Without it, a second attempt would take the group's own tags for ours.
    removed = [*sorted(ours), *record_keys(group.tags)]
    return Edit(group, None, _overwritten(found), removed, propagated=_propagated(group, found))


def tags_to_remove(group: GroupRecord, allowed: Set[str]) -> list[str]:
    return list(plan_unenrolment(group, allowed).removed)


def owning_tool(group: GroupRecord) -> Snippet:
    tags = {**group.node_group_tags, **group.tags}
    # eksctl works through CloudFormation, so it must be looked for first.
    if "alpha.eksctl.io/nodegroup-name" in tags:
        return Snippet.EKSCTL
    if any(key.startswith(CAPA_PREFIX) for key in tags):
        return Snippet.CAPA
    if "aws:cloudformation:stack-name" in tags:
        return Snippet.CLOUDFORMATION
    if any(re.search("terraform|opentofu", text.lower()) for text in (group.name, *tags, *tags.values())):
        return Snippet.TERRAFORM
    return Snippet.AWS_CLI


def is_control_plane(name: str, tags: Mapping[str, str]) -> bool:
    roles = [f"{key} {value}" for key, value in tags.items() if "role" in key.lower()]
    return any(_CONTROL_PLANE.search(text.lower()) for text in (name, *roles))


def _copyable(resource: Resource) -> list[Wish]:
    """List the labels and taints that every Node of the group gets.

    A node-template tag can describe only those.
    """
    return [wish for wish in resource.wishes.values() if wish.entry.kind != "annotation"]


def _mirrors(resource: Resource, found: TemplateTags) -> tuple[dict[str, str], list[str]]:
    """Return the node-template tags that describe our tags, and a warning for what they cannot describe."""
    mirrors: dict[str, str] = {}
    warnings = []
    if varying := [
        item.text for rule in resource.rules if rule.kind != ANNOTATIONS_TAG for item in rule.items
    ]:
        warnings.append(
            "No node-template tag can hold a reference or a condition, so Cluster Autoscaler will not "
            f"foresee {', '.join(varying)}."
        )
    for wish in _copyable(resource):
        key, value = template_tag(wish.entry)
        if len(key) > MAX_KEY or key in mirrors:
            warnings.append(
                f"No node-template tag can hold {wish.entry}, so Cluster Autoscaler will not foresee it."
            )
        elif not can_record(key, found.theirs.get(key, "")):
            warnings.append(
                f"The value of the tag {key} is too long to save, so it stays, and Cluster Autoscaler will "
                f"not foresee {wish.entry}. Delete that tag, and enrol again."
            )
        else:
            mirrors[key] = value
    return mirrors, warnings


def _template_tags(group: GroupRecord, allowed: Set[str]) -> TemplateTags:
    tags = group.tags
    copies: list[tuple[str, str]] = []
    for key in filter(is_ours, tags):
        with suppress(CannotRun):  # A wrong tag never had a mirror.
            resource = read_tags(group.name, {key: tags[key]}, allowed)
            copies += [template_tag(wish.entry) for wish in _copyable(resource)]
    return read_record(tags, {key for key, value in copies if tags.get(key) == value})


def _overwritten(found: TemplateTags) -> dict[str, str]:
    return {key: value for key, value in found.theirs.items() if key in found.written}


def _propagated(group: GroupRecord, found: TemplateTags) -> set[str]:
    return {tag["Key"] for tag in group.raw.get("Tags", []) if tag.get("PropagateAtLaunch")} & {*found.theirs}
