"""Decide which node-template tags tell Cluster Autoscaler of a group's labels and taints. No I/O."""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field

from node_labeler.model import Entry, Owner
from node_labeler.reasons import Failure
from node_labeler.tags.autoscaler import template_tag
from node_labeler.tags.keys import AUTOSCALER_TAG, is_ours
from node_labeler.tags.policy import Wish
from node_labeler_cli.errors import CannotRun, for_operator
from node_labeler_cli.groups.foresight import Foresight, Source, foresee
from node_labeler_cli.groups.kept import TemplateTags, can_record, read_record
from node_labeler_cli.groups.spelling import read_tags
from node_labeler_cli.preview.tag_limits import MAX_KEY
from node_labeler_cli.session.groups import GroupRecord

WOULD_OUTLIVE = (
    f"{AUTOSCALER_TAG} is on, so a node-template tag gives Nodes its key even after the tag that it copies "
    "is gone."
)


@dataclass
class Copies:
    written: dict[str, str] = field(default_factory=dict)
    """The node-template tags that are `enroll`'s after the edit."""
    lacking: dict[str, Entry] = field(default_factory=dict)
    """What every Node gets, and the group's present tags do not describe, by the key of its copy."""
    withheld: dict[str, str] = field(default_factory=dict)
    """The copies that are not written, because the labeler would apply them."""
    warnings: list[str] = field(default_factory=list)
    seen: Foresight = field(default_factory=Foresight)
    complete: bool = True
    """Whether every source of tags could be used."""


def plan_copies(
    group: GroupRecord, tags: Mapping[str, str], inherited: Sequence[Source], allowed: Set[str], *, add: bool
) -> Copies:
    """Plan the copies for a group that is about to have these tags. Without `add`, none is new."""
    present, before = group.tags, template_tags(group, allowed)
    seen, failure = _foresee([Source(Owner.GROUP, group.name, tags), *inherited], allowed)
    copies = Copies(seen=seen, complete=failure is None)
    if failure:
        copies.warnings.append(f"The node-template tags may be incomplete. {for_operator(failure)}")
        # Nothing shows that these have become wrong.
        unchecked = before.written - evident_copies(present, allowed).keys()
        copies.written = {key: present[key] for key in sorted(unchecked)}
    mirrors, warnings = _mirrors(seen, before)
    for key, wish in mirrors.items():
        value, applied = template_tag(wish.entry)[1], seen.would_apply_copy(wish.entry)
        if present.get(key) == value:
            copies.written |= {key: value} if key in before.written else {}
            continue
        if key not in present or not (applied or wish.any_value):
            copies.lacking[key] = wish.entry
        if add and not applied and before.theirs.get(key) != value:
            copies.written[key] = value
        elif add and applied and key not in before.theirs:
            copies.withheld[key] = value
    if copies.withheld:
        listed = ", ".join(f"{key}={value}" for key, value in copies.withheld.items())
        warnings.append(
            f"{WOULD_OUTLIVE} No copy is added. To scale up from zero, set these yourself: {listed}."
        )
    copies.warnings += warnings if add else []
    return copies


def template_tags(group: GroupRecord, allowed: Set[str]) -> TemplateTags:
    tags = group.tags
    return read_record(tags, {key for key, _ in evident_copies(tags, allowed).items() & tags.items()})


def evident_copies(tags: Mapping[str, str], allowed: Set[str]) -> dict[str, str]:
    """Return the copies of the items in a group's own tags that have no reference and no condition."""
    copies: dict[str, str] = {}
    for key in filter(is_ours, tags):
        with suppress(CannotRun):  # A wrong tag never had a copy.
            for wish in read_tags("", {key: tags[key]}, allowed).wishes.values():
                name, value = template_tag(wish.entry)
                # Of two taints with one key, only one has a copy.
                if not wish.entry.annotation and (name not in copies or tags.get(name) == value):
                    copies[name] = value
    return copies


def _foresee(sources: Sequence[Source], allowed: Set[str]) -> tuple[Foresight, Failure | None]:
    """Go by the strongest sources that can be used, and say why the rest cannot."""
    failure = None
    for usable in range(len(sources), 0, -1):
        try:
            return foresee(sources[:usable], allowed), failure
        except Failure as error:
            failure = error
    return Foresight(), failure


def _mirrors(seen: Foresight, found: TemplateTags) -> tuple[dict[str, Wish], list[str]]:
    """Return what each node-template tag can describe, and a warning for what none can."""
    mirrors: dict[str, Wish] = {}
    warnings = []
    if seen.varying:
        warnings.append(
            "No node-template tag can hold what depends on the instance, so Cluster Autoscaler will not "
            f"foresee {', '.join(seen.varying)}."
        )
    for wish in seen.wishes.values():
        key, _ = template_tag(wish.entry)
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
            mirrors[key] = wish
    return mirrors, warnings
