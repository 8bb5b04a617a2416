"""One round of launch's reads. An instance that only EC2 announced costs as few calls as can rule it out."""

from collections.abc import Sequence
from dataclasses import dataclass

from node_labeler.decide.identity import IdentityRule
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.subject import Subject
from node_labeler.flow.budget import HOOK_LOOKUP_SECONDS
from node_labeler.flow.context import Context
from node_labeler.flow.launch.triage import dismiss
from node_labeler.flow.read import Reader, Since
from node_labeler.flow.threads import Workers
from node_labeler.model import Group
from node_labeler.timing import Deadline


@dataclass(frozen=True, slots=True, kw_only=True)
class Wanted:
    """An instance to read."""

    instance_id: str
    hook_group: str | None
    """The group that its lifecycle event names, or None if only EC2 announced it."""
    earlier: Subject | None
    """What the last round gave, if launch then chose to wait for its Node."""


def read_launches(
    context: Context, rule: IdentityRule, wanted: Sequence[Wanted], since: Since, deadline: Deadline
) -> Snapshot:
    event_groups = {each.instance_id: each.hook_group for each in wanted if each.hook_group}
    known_groups: list[Group] = [each.earlier.group for each in wanted if each.earlier and each.earlier.group]
    sure = [each.instance_id for each in wanted if each.hook_group or each.earlier]
    doubtful = [each.instance_id for each in wanted if each.instance_id not in sure]

    with Workers(context.executor) as workers:
        reader = Reader(context, workers, Snapshot(rule, context.clock(), event_groups=event_groups), since)

        def not_dismissed(ids: list[str]) -> list[str]:
            snapshot = reader.snapshot
            subjects = (snapshot.subject(key) for key in ids)
            shown = (each for each in subjects if isinstance(each, Subject))
            return [each.instance_id for each in shown if not dismiss(each, snapshot, context.settings)]

        # No call for an instance that is surely ours waits for another, unless it needs a name from it.
        reader.start_groups({*event_groups.values(), *(group.name for group in known_groups)}, deadline)
        if sure:
            reader.start_sources(known_groups, deadline)
        reader.add_instances([*sure, *doubtful], deadline)

        doubtful = not_dismissed(doubtful)
        reader.add_remembered_hooks(reader.snapshot.groups_of(doubtful), deadline.within(HOOK_LOOKUP_SECONDS))
        doubtful = not_dismissed(doubtful)
        reader.add_groups(reader.snapshot.groups_of([*sure, *doubtful]), deadline)
        doubtful = not_dismissed(doubtful)

        kept = [*sure, *doubtful]
        if not kept:
            return reader.snapshot
        listed = reader.snapshot.groups.keys()
        # A lifecycle event says whether its instance is in a warm pool. For the others, only the pool does.
        without_event = [key for key in kept if key not in event_groups]
        reader.add_pools(reader.snapshot.groups_of(without_event) & listed, deadline)
        return reader.add_sources(reader.snapshot.groups_of(kept) & listed, deadline)
