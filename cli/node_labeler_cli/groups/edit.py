"""Decide what enrolling or unenrolling changes on a group. No I/O."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from node_labeler.model import Hook
from node_labeler.tags.clusters import CAPA_PREFIX
from node_labeler.tags.keys import canonical, is_ours
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.groups.copies import evident_copies, plan_copies, template_tags
from node_labeler_cli.groups.foresight import Source
from node_labeler_cli.groups.kept import TemplateTags, record_keys, spell_record
from node_labeler_cli.groups.spelling import read_tags, spell_tags, still_said
from node_labeler_cli.options import Snippet
from node_labeler_cli.preview.tag_limits import MAX_TAGS
from node_labeler_cli.session.groups import GroupRecord

_CONTROL_PLANE = re.compile(r"(^|[^a-z])(control-?plane|masters?|etcd)([^a-z]|$)")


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
    def hook_to_write(self) -> Hook | None:
        return None if self.hook == self.old_hook else self.hook

    @property
    def tag_count(self) -> int:
        """Say how many tags count towards the limit while the edit is made."""
        return sum(not key.startswith("aws:") for key in {**self.group.tags, **self.tags})


def plan_enrolment(
    group: GroupRecord,
    asked: Mapping[str, Sequence[str]],
    allowed: Set[str],
    *,
    autoscaler_tags: bool = True,
    inherited: Sequence[Source] = (),
) -> Edit:
    """Plan the edit. The roles, labels or taints in `asked` replace the group's of the same kind."""
    tags: dict[str, str] = {}
    for kind, values in asked.items():
        tags |= spell_tags(kind, values, allowed)
    replaced = {k: v for k, v in group.tags.items() if is_ours(k) and canonical(k).split(":")[1] in asked}
    # The tags that stay are given too: pasted over an earlier snippet, a shorter one would delete them.
    tags |= {key: value for key, value in group.tags.items() if is_ours(key) and key not in replaced}
    resource = read_tags(group.name, tags, allowed)
    others = {key: value for key, value in group.tags.items() if not is_ours(key)}
    before = template_tags(group, allowed)
    copies = plan_copies(group, others | tags, inherited, allowed, add=autoscaler_tags)
    written, warnings = copies.written, copies.warnings
    if not (tags or before.written or copies.seen.wishes or copies.seen.varying):
        nothing = f"No tag gives {group.name} anything yet. Give at least one --role, --label or --taint."
        raise CannotRun(" ".join([nothing, *warnings]))

    restored = {key: value for key, value in _overwritten(before).items() if key not in written}
    # The record is written first, so that no value is overwritten before it has been saved.
    evident = {key for key, _ in evident_copies(tags, allowed).items() & written.items()}
    tags = spell_record(before.theirs, written, evident) | tags | written | restored
    removed = sorted({*replaced, *before.written, *record_keys(group.tags)} - tags.keys())
    warnings += resource.warnings
    warnings += [
        f"This replaces the tag {key}={value}, which the group has now."
        for key, value in group.tags.items()
        if (key in replaced and not still_said(key, value, resource)) or written.get(key, value) != value
    ]
    if is_control_plane(group.name, group.tags):
        warnings.append(
            f"{group.name} looks like a control-plane group, so it gets only its tags. Never hook one: its "
            "load balancer would wait for the hook, and the hook would wait for the API server behind "
            "that load balancer."
        )
    edit = Edit(group, None, tags, removed, warnings, _propagated(group, before))
    if edit.tag_count > MAX_TAGS - 5:
        warnings.append(f"The group would have {edit.tag_count} tags, and AWS allows {MAX_TAGS}.")
    return edit


def plan_unenrolment(group: GroupRecord, allowed: Set[str]) -> Edit:
    """Remove our tags and the node-template tags that `enroll` added, and put back what it overwrote."""
    found = template_tags(group, allowed)
    ours = {*filter(is_ours, group.tags), *(key for key in found.written if key not in found.theirs)}
    # The record goes last. Without it, a second attempt would take the group's own tags for ours.
    removed = [*sorted(ours), *record_keys(group.tags)]
    return Edit(group, None, _overwritten(found), removed, propagated=_propagated(group, found))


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


def _overwritten(found: TemplateTags) -> dict[str, str]:
    return {key: value for key, value in found.theirs.items() if key in found.written}


def _propagated(group: GroupRecord, found: TemplateTags) -> set[str]:
    return {tag["Key"] for tag in group.raw.get("Tags", []) if tag.get("PropagateAtLaunch")} & {*found.theirs}
