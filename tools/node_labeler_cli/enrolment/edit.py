"""Decide what enrolling or unenrolling changes on a group. No I/O."""

import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field

from node_labeler.aws.hooks import Hook
from node_labeler.model import Owner
from node_labeler.reasons import Failure
from node_labeler.syntax import ROLE_PREFIX
from node_labeler.tags.autoscaler import template_tag
from node_labeler.tags.resource import PREFIX, Resource, Wish, canonical, is_ours, numbered_tag
from node_labeler_cli.enrolment.kept import MAX_VALUE as MAX_VALUE
from node_labeler_cli.enrolment.kept import TemplateTags, can_record, read_record, record_keys, spell_record
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.groups import CAPA_PREFIX, GroupRecord
from node_labeler_cli.options import Snippet

MAX_TAGS = 50
MAX_KEY = 128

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

    @property
    def tag_count(self) -> int:
        """How many tags count towards the limit while the edit is made."""
        return sum(not key.startswith("aws:") for key in {**self.group.tags, **self.tags})


def plan_enrolment(
    group: GroupRecord,
    hook: Hook | None,
    asked: Mapping[str, Sequence[str]],
    allowed: Set[str],
    *,
    autoscaler_tags: bool = True,
) -> Edit:
    """`asked` has the items of each kind given: roles, labels or taints. Each replaces that kind."""
    tags: dict[str, str] = {}
    for kind, values in asked.items():
        tags |= _spread(
            kind, _read("", {f"{PREFIX}{kind}:{n}": v for n, v in enumerate(values)}, allowed, kind)
        )
    replaced = {k: v for k, v in group.tags.items() if is_ours(k) and canonical(k).split(":")[1] in asked}
    # The tags that stay are given too: pasted over an earlier snippet, a shorter one would delete them.
    tags |= {key: value for key, value in group.tags.items() if is_ours(key) and key not in replaced}
    wishes = _read(group.name, tags, allowed)
    if not tags:
        raise CannotRun("Give at least one --role, --label or --taint.")

    before = _template_tags(group, allowed)
    mirrors, warnings = _mirrors(wishes, before)
    if autoscaler_tags:
        written = {key: value for key, value in mirrors.items() if before.theirs.get(key) != value}
    else:
        # Earlier copies stay for as long as they are true.
        written = {
            key: group.tags[key] for key in sorted(before.written) if mirrors.get(key) == group.tags[key]
        }
        warnings = []
    restored = {key: value for key, value in _overwritten(before).items() if key not in written}
    # The record is written first, so that no value is overwritten before it has been saved.
    tags = spell_record(before.theirs, written) | tags | written | restored
    removed = sorted({*replaced, *before.written, *record_keys(group.tags)} - tags.keys())
    warnings += [
        f"This replaces the tag {key}={value}."
        for key, value in group.tags.items()
        if (key in replaced or key in written) and tags.get(key) != value
    ]
    if is_control_plane(group.name, group.tags):
        hook = None
        warnings.append(
            f"{group.name} looks like a control-plane group. Never hook one: its load balancer waits for the "
            "hook, which waits for the API behind it. It gets only its tags."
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


def _read(name: str, tags: Mapping[str, str], allowed: Set[str], kind: str = "") -> list[Wish]:
    resource = Resource(Owner.GROUP, name, allowed)
    try:
        resource.read(tags)
    except Failure as failure:
        flag = f"--{kind.removesuffix('s')}"
        message = re.sub(r"[Tt]ag 'node-labeler:\w+:\d+'", flag, failure.message) if kind else failure.message
        raise CannotRun(message) from None
    return list(resource.wishes.values())


def _spread(kind: str, wishes: Sequence[Wish]) -> dict[str, str]:
    items = [str(wish.entry) for wish in wishes]
    if kind == "roles":
        items = [
            item.removeprefix(ROLE_PREFIX).removesuffix("=" if wish.any_value else "")
            for item, wish in zip(items, wishes, strict=True)
        ]
        # `worker= gpu` has two readings, so a role with an empty value comes after the others.
        items.sort(key=lambda item: item.endswith("="))
    values = [""]
    for item in items:
        if len(item) > MAX_VALUE:
            raise CannotRun(f"{item} is longer than the {MAX_VALUE} characters of a tag. Shorten its prefix.")
        joined = f"{values[-1]} {item}".lstrip()
        values[-1:] = [joined] if len(joined) <= MAX_VALUE else [values[-1], item]
    return {numbered_tag(kind, n): value for n, value in enumerate(values, 1)}


def _mirrors(wishes: Sequence[Wish], found: TemplateTags) -> tuple[dict[str, str], list[str]]:
    """Return the node-template tags that describe these wishes, and a warning for each that has none."""
    mirrors: dict[str, str] = {}
    warnings = []
    for wish in wishes:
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
            copies += [template_tag(wish.entry) for wish in _read(group.name, {key: tags[key]}, allowed)]
    return read_record(tags, {key for key, value in copies if tags.get(key) == value})


def _overwritten(found: TemplateTags) -> dict[str, str]:
    return {key: value for key, value in found.theirs.items() if key in found.written}


def _propagated(group: GroupRecord, found: TemplateTags) -> set[str]:
    return {tag["Key"] for tag in group.raw.get("Tags", []) if tag.get("PropagateAtLaunch")} & {*found.theirs}
