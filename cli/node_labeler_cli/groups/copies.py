"""Decide which node-template tags tell Cluster Autoscaler of a group's labels and taints. No I/O."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from node_labeler.model import Entry, Owner
from node_labeler.reasons import Failure
from node_labeler.tags.autoscaler import template_tag
from node_labeler.tags.keys import AUTOSCALER_TAG, is_ours
from node_labeler.tags.policy import Wish
from node_labeler_cli.errors import CannotRun, for_operator
from node_labeler_cli.groups.foresight import Foresight, SourceTags, foresee
from node_labeler_cli.groups.kept import TemplateTags, can_record, read_record
from node_labeler_cli.groups.spelling import read_tags
from node_labeler_cli.preview.tag_limits import MAX_KEY
from node_labeler_cli.session.groups import GroupDetails

WOULD_OUTLIVE = (
    f"{AUTOSCALER_TAG} is on, so a node-template tag gives Nodes its key even after the tag that it copies "
    "is gone."
)


@dataclass(kw_only=True)
class Copies:
    """A copy is a node-template tag that repeats a label or taint that our tags give."""

    seen: Foresight
    complete: bool
    """Whether every source of tags could be used."""
    written: dict[str, str]
    """The node-template tags that are `enroll`'s after the edit."""
    lacking: dict[str, Entry]
    """What every Node gets, and the group's present tags do not describe, by the key of its copy."""
    withheld: dict[str, str]
    """The copies that are not written, because the labeler would apply them."""
    warnings: list[str]


def plan_copies(
    group: GroupDetails,
    tags: Mapping[str, str],
    inherited: Sequence[SourceTags],
    allowed: Set[str],
    *,
    add: bool,
) -> Copies:
    """Plan the copies for a group that is about to have these tags. Without `add`, none is new."""
    present = group.tags
    before = template_tags(group, allowed)
    seen, failure = _foresee([SourceTags(Owner.GROUP, group.name, tags), *inherited], allowed)
    copies = Copies(seen=seen, complete=failure is None, written={}, lacking={}, withheld={}, warnings=[])
    if failure:
        copies.warnings.append(f"The node-template tags may be incomplete. {for_operator(failure)}")
        # These may copy a source that could not be used, so nothing shows that they have become wrong.
        unchecked = before.written - _evident_copies(present, allowed).keys()
        for key in sorted(unchecked):
            copies.written[key] = present[key]

    copyable, warnings = _copyable(seen, before)
    for wish in copyable:
        _plan_copy(copies, wish, present, before, add=add)
    if add:
        copies.warnings += warnings
    if copies.withheld:
        listed = ", ".join(f"{key}={value}" for key, value in copies.withheld.items())
        copies.warnings.append(
            f"{WOULD_OUTLIVE} No copy is added. To scale up from zero, set these yourself: {listed}."
        )
    return copies


def _plan_copy(
    copies: Copies, wish: Wish, present: Mapping[str, str], before: TemplateTags, *, add: bool
) -> None:
    """Add to `copies` what becomes of the node-template tag for one label or taint."""
    key, value = template_tag(wish.entry)
    if present.get(key) == value:
        # The tag is right already, and stays with whoever wrote it.
        if key in before.written:
            copies.written[key] = value
        return

    labeler_would_apply_it = copies.seen.would_apply_copy(wish.entry)
    another_value_will_do = labeler_would_apply_it or wish.any_value
    if key not in present or not another_value_will_do:
        copies.lacking[key] = wish.entry

    if not add:
        return
    if labeler_would_apply_it:
        if key not in before.theirs:
            copies.withheld[key] = value
    elif before.theirs.get(key) != value:
        # If the group's own earlier value is right, it is put back, and needs no copy.
        copies.written[key] = value


def template_tags(group: GroupDetails, allowed: Set[str]) -> TemplateTags:
    tags = group.tags
    evident = _evident_copies(tags, allowed)
    exact_copies = {key for key, value in evident.items() if tags.get(key) == value}
    return read_record(tags, exact_copies)


def _evident_copies(tags: Mapping[str, str], allowed: Set[str]) -> dict[str, str]:
    """Return the copies of the items in a group's own tags that have no reference and no condition."""
    copies: dict[str, str] = {}
    for wish in _plain_wishes(tags, allowed):
        if wish.entry.annotation:
            continue
        key, value = template_tag(wish.entry)
        # Of two taints with one key, only one has a copy. The group's tag shows which.
        if key not in copies or tags.get(key) == value:
            copies[key] = value
    return copies


def _plain_wishes(tags: Mapping[str, str], allowed: Set[str]) -> list[Wish]:
    """Read each tag by itself, so that a wrong one hides no other."""
    wishes: list[Wish] = []
    for key, value in tags.items():
        if not is_ours(key):
            continue
        try:
            wishes += read_tags("", {key: value}, allowed).wishes.values()
        except CannotRun:
            continue  # A wrong tag never had a copy.
    return wishes


def _foresee(sources: Sequence[SourceTags], allowed: Set[str]) -> tuple[Foresight, Failure | None]:
    """Go by the strongest sources that can be used, and say why the rest cannot."""
    failure = None
    for usable in range(len(sources), 0, -1):
        try:
            return foresee(sources[:usable], allowed), failure
        except Failure as error:
            failure = error
    return Foresight(), failure


def _copyable(seen: Foresight, found: TemplateTags) -> tuple[list[Wish], list[str]]:
    """Return what a node-template tag can describe, and a warning for what none can."""
    by_key: dict[str, Wish] = {}
    warnings = []
    if seen.varying:
        warnings.append(
            "No node-template tag can hold what depends on the instance, so Cluster Autoscaler will not "
            f"foresee {', '.join(seen.varying)}."
        )
    for wish in seen.wishes.values():
        key, _ = template_tag(wish.entry)
        if len(key) > MAX_KEY or key in by_key:
            warnings.append(
                f"No node-template tag can hold {wish.entry}, so Cluster Autoscaler will not foresee it."
            )
        elif not can_record(key, found.theirs.get(key, "")):
            warnings.append(
                f"The value of the tag {key} is too long to save, so it stays, and Cluster Autoscaler will "
                f"not foresee {wish.entry}. Delete that tag, and enrol again."
            )
        else:
            by_key[key] = wish
    return list(by_key.values()), warnings
