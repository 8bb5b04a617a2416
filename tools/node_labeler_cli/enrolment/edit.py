"""Decide what enrolling or unenrolling changes on a group. No I/O."""

import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field

from node_labeler.aws.hooks import Hook
from node_labeler.model import Entry, Owner
from node_labeler.reasons import Failure
from node_labeler.syntax import ROLE_PREFIX
from node_labeler.tags.autoscaler import template_tag
from node_labeler.tags.resource import PREFIX, Resource, canonical, is_ours, numbered_tag
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.groups import CAPA_PREFIX, GroupRecord
from node_labeler_cli.options import Snippet

MAX_TAGS = 50
MAX_KEY = 128
MAX_VALUE = 256

_CONTROL_PLANE = re.compile(r"(^|[^a-z])(control-?plane|masters?|etcd)([^a-z]|$)")


@dataclass(frozen=True)
class Edit:
    group: GroupRecord
    hook: Hook
    tags: Mapping[str, str] = field(default_factory=dict)
    removed: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def tag_count(self) -> int:
        """How many tags count towards the limit while the edit is made."""
        return sum(not key.startswith("aws:") for key in {**self.group.tags, **self.tags})


def plan_enrolment(
    group: GroupRecord, hook: Hook, asked: Mapping[str, Sequence[str]], allowed: Set[str]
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
    entries = _read(group.name, tags, allowed)
    if not tags:
        raise CannotRun("Give at least one --role, --label or --taint.")

    warnings = []
    mirrors: dict[str, str] = {}
    for entry in entries:
        key, value = template_tag(entry)
        if len(key) > MAX_KEY or key in mirrors:
            warnings.append(
                f"No node-template tag can hold {entry}, so Cluster Autoscaler will not foresee it."
            )
        else:
            mirrors[key] = value
    removed = sorted((replaced.keys() | _mirrors_on(group, replaced, allowed)) - tags.keys() - mirrors.keys())
    warnings += [
        f"This replaces the tag {key}={value}."
        for key, value in group.tags.items()
        if (key in replaced or key in mirrors) and (tags | mirrors).get(key) != value
    ]
    if is_control_plane(group.name, group.tags):
        warnings.append(
            f"{group.name} looks like a control-plane group. Never hook one: its load balancer waits for the "
            "hook, which waits for the API behind it. --apply writes only its tags."
        )
    edit = Edit(group, hook, tags | mirrors, removed, warnings)
    if edit.tag_count > MAX_TAGS - 5:
        warnings.append(f"The group would have {edit.tag_count} tags, and AWS allows {MAX_TAGS}.")
    return edit


def tags_to_remove(group: GroupRecord, allowed: Set[str]) -> list[str]:
    """Ours, and the node-template tags that would go on promising what ours gave."""
    ours = {key: value for key, value in group.tags.items() if is_ours(key)}
    return sorted(ours.keys() | _mirrors_on(group, ours, allowed))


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


def _read(name: str, tags: Mapping[str, str], allowed: Set[str], kind: str = "") -> list[Entry]:
    resource = Resource(Owner.GROUP, name, allowed)
    try:
        resource.read(tags)
    except Failure as failure:
        flag = f"--{kind.removesuffix('s')}"
        message = re.sub(r"[Tt]ag 'node-labeler:\w+:\d+'", flag, failure.message) if kind else failure.message
        raise CannotRun(message) from None
    return [wish.entry for wish in resource.wishes.values()]


def _spread(kind: str, entries: Sequence[Entry]) -> dict[str, str]:
    values = [""]
    for entry in entries:
        item = str(entry).removeprefix(ROLE_PREFIX).removesuffix("=") if kind == "roles" else str(entry)
        if len(item) > MAX_VALUE:
            raise CannotRun(f"{item} is longer than the {MAX_VALUE} characters of a tag. Shorten its prefix.")
        joined = f"{values[-1]} {item}".lstrip()
        values[-1:] = [joined] if len(joined) <= MAX_VALUE else [values[-1], item]
    return {numbered_tag(kind, n): value for n, value in enumerate(values, 1)}


def _mirrors_on(group: GroupRecord, tags: Mapping[str, str], allowed: Set[str]) -> set[str]:
    entries: list[Entry] = []
    for key, value in tags.items():
        with suppress(CannotRun):  # A wrong tag never had a mirror.
            entries += _read(group.name, {key: value}, allowed)
    return {key for key, value in map(template_tag, entries) if group.tags.get(key) == value}
