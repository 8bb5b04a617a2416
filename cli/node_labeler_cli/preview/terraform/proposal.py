"""Work out what a plan's changes propose for this cluster."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from node_labeler.model import Owner
from node_labeler.tags.keys import is_ours, mistyped_as
from node_labeler_cli.preview.overlay import Deletion, Edit, Holder, Newcomer, Proposal, Unknown
from node_labeler_cli.preview.terraform.resources import ResourceChange, ResourceState, ResourceType
from node_labeler_cli.preview.terraform.scope import PlanScope, Relevance

_OWNERS = {ResourceType.GROUP: Owner.GROUP, ResourceType.NODE_GROUP: Owner.NODEGROUP}
_NOTHING = ResourceState("")


def propose_plan(changes: Sequence[ResourceChange], scope: PlanScope) -> Proposal:
    here = [each for each in changes if each.region in {scope.region, None}]
    planned_tags = [each.after.tags for each in here if each.after]
    draft = _ProposalDraft(scope, Relevance([*scope.live_tags(), *planned_tags]))
    # What is deleted must be known first, since a tag on a group of the same name is on its replacement.
    for change in here:
        draft.note_deletion(change)
    for change in here:
        if change.kind in {ResourceType.FUNCTION, ResourceType.STACK}:
            draft.note_settings(change)
        elif change.kind is not ResourceType.HOOK:
            draft.note_tags(change)
    draft.note_hooks([each for each in here if each.kind is ResourceType.HOOK])
    for change in here:
        draft.note_tags_left_behind(change)
    return draft.finish()


class _ProposalDraft:
    """A proposal in the making."""

    def __init__(self, scope: PlanScope, matters: Relevance) -> None:
        self._scope, self._matters = scope, matters
        self._edits: dict[tuple[Holder, str], list[Edit]] = defaultdict(list)
        self._deletions: dict[Holder, Deletion] = {}
        self._newcomers: dict[tuple[Owner, str], Newcomer] = {}
        self._unknown: list[Unknown] = []
        self._warnings: list[str] = []

    def note_deletion(self, change: ResourceChange) -> None:
        source = change.before and self._scope.source(change.kind, change.before)
        if not (source and change.deletes) or change.one_tag:
            return
        if change.kind is ResourceType.SECRET:
            self._doubt(change, "It deletes the secret through which the functions reach the cluster.")
        else:
            self._deletions[source] = Deletion(change.address, source, change.creates)

    def note_tags(self, change: ResourceChange) -> None:
        before, after = change.before, change.after
        old = self._scope.source(change.kind, before) if before else None
        new = self._scope.source(change.kind, after) if after else None
        if change.creates and not change.one_tag:
            new = None  # What is created is not the source that has its name today.

        if change.one_tag and change.deletes and before and old:
            # Where the new tag is made first, deleting the old one deletes it too.
            is_remade = new == old and change.actions[0] == "delete"
            remade = after.tags if after and is_remade else {}
            self._edit(change, old, {key: None for key in before.tags if key not in remade})
        if not after:
            return

        is_on_replacement = change.creates and new in self._deletions
        if new and not is_on_replacement:
            earlier = before if before and not change.creates else _NOTHING
            self._update(change, new, earlier, after)
        elif self._is_newcomer(change, after, replaces=bool(old or new)):
            self._welcome(change, before or _NOTHING, after)

    def note_settings(self, change: ResourceChange) -> None:
        names = set(self._scope.functions)
        if change.kind is ResourceType.STACK:
            names = {self._scope.stack}
        before, after = change.before or _NOTHING, change.after or _NOTHING
        if names.isdisjoint({before.name, after.name}):
            return
        changed = sorted(
            key for key in {*before.tags, *after.tags} if before.tags.get(key, "") != after.tags.get(key, "")
        )
        if changed or not after.complete:
            listed = f" ({', '.join(changed)})" if change.before and change.after and after.complete else ""
            self._doubt(
                change,
                f"It changes the labeler's settings{listed}, and this preview uses those of today. "
                "Merge that change by itself, and then plan again.",
            )

    def note_hooks(self, changes: Sequence[ResourceChange]) -> None:
        ours = self._scope.settings.hook_name
        kept = {each.after.parent for each in changes if each.after and each.after.name == ours}
        going = {source.key for source in self._deletions}
        for change in changes:
            hook = change.before
            if hook and hook.name == ours and hook.parent not in kept | going:
                self._warnings.append(
                    f"{change.address} deletes the labeler's hook from the group {hook.parent}, so its new "
                    "instances go into service without waiting for their labels and taints."
                )

    def note_tags_left_behind(self, change: ResourceChange) -> None:
        """Terraform sees no change in a tag resource if its group is replaced under the same name."""
        name = change.after.name if change.after else None
        source = Holder(Owner.GROUP, name or "")
        if change.kind is not ResourceType.GROUP or change.one_tag or source not in self._deletions:
            return
        new = self._newcomers.get(source)
        live = filter(is_ours, source.tags(self._scope.snapshot) or {})
        if lacking := sorted(set(live).difference(new.tags if new else ())):
            self._warnings.append(
                f"{change.address} makes the group {name} again, without {', '.join(lacking)}. A tag or a "
                "hook in a resource of its own comes back only with the next apply, so new Nodes may join "
                "without their labels and taints. Replace those resources too, with -replace."
            )

    def finish(self) -> Proposal:
        edits = []
        for (_, key), rivals in self._edits.items():
            if len({each.value for each in rivals}) == 1:
                edits.append(rivals[0])
            else:
                self._unknown.append(_race(key, rivals))
        newcomers = [each for each in self._newcomers.values() if each.tags]
        return Proposal(edits, [*self._deletions.values()], newcomers, self._unknown, self._warnings)

    def _update(
        self, change: ResourceChange, source: Holder, before: ResourceState, after: ResourceState
    ) -> None:
        known = self._known(change, after.tags)
        gone = [key for key in before.tags if key not in after.tags] if after.complete else []
        self._edit(change, source, {k: v for k, v in known.items() if before.tags.get(k) != v})
        self._edit(change, source, dict.fromkeys(gone))
        if not after.complete and source.tags(self._scope.snapshot) is not None:
            self._doubt(
                change,
                "Its tags are not all known until apply, so any of ours may change. "
                "Apply what they depend on first, or set the unknown tag in a resource of its own.",
            )

    def _edit(self, change: ResourceChange, source: Holder, values: Mapping[str, str | None]) -> None:
        if source.tags(self._scope.snapshot) is not None:
            for key in filter(self._matters, values):
                self._edits[source, key].append(Edit(source, key, values[key], change.address))
        elif self._scope.settings.read_cluster_tags and any(map(self._matters, values)):
            self._doubt(change, "Its present tags could not be read.")
        elif unread := sorted(filter(is_ours, values)):
            self._warnings.append(
                f"{change.address} changes {', '.join(unread)}, but its tags are not read. No Node changes."
            )

    def _is_newcomer(self, change: ResourceChange, after: ResourceState, *, replaces: bool) -> bool:
        if change.kind is ResourceType.LAUNCH_TEMPLATE:
            is_new = not change.before or change.before.tags != after.tags or not after.complete
        elif change.one_tag:
            # Only a group can be named before it exists, so any other name belongs to someone else.
            unborn = change.kind is ResourceType.GROUP and after.name not in self._scope.snapshot.groups
            is_new = replaces or unborn or after.name is None
        else:
            is_new = change.creates
        return is_new and self._scope.may_join(change.kind, after)

    def _welcome(self, change: ResourceChange, before: ResourceState, after: ResourceState) -> None:
        # No Node depends on it yet, so only an unknown value of ours is worth more than a warning.
        later = {key for key, value in after.tags.items() if value is None and not is_ours(key)}
        if not after.complete or any(map(self._matters, later)):
            self._warnings.append(
                f"The tags of {change.address} are not all known until apply, so they were not all checked."
            )
        tags = self._known(change, {key: value for key, value in after.tags.items() if key not in later})
        if not any(is_ours(key) or mistyped_as(key) for key in tags) and change.kind not in _OWNERS:
            return
        owner = _OWNERS.get(change.kind, Owner.INSTANCE)
        name = after.name if after.name and change.kind in _OWNERS else change.address
        earlier = {key: value or "" for key, value in before.tags.items() if self._matters(key)}
        same = self._newcomers.get((owner, name), Newcomer(owner, name, {}))
        self._newcomers[owner, name] = replace(
            same, tags={**same.tags, **tags}, earlier_tags={**same.earlier_tags, **earlier}
        )

    def _known(self, change: ResourceChange, planned: Mapping[str, str | None]) -> dict[str, str]:
        """Return the tags that matter and are known, and report those that matter and are not."""
        tags = {key: value for key, value in planned.items() if self._matters(key)}
        for key in (key for key, value in tags.items() if value is None):
            self._doubt(change, f"The value of its tag {key!a} is not known until apply.")
        return {key: value for key, value in tags.items() if value is not None}

    def _doubt(self, change: ResourceChange, why: str) -> None:
        self._unknown.append(Unknown(change.address, why))


def _race(key: str, rivals: Sequence[Edit]) -> Unknown:
    """Terraform does not know that two resources are one tag, so it changes them in any order."""
    deleting = [each.address or "" for each in rivals if each.value is None]
    setting = [each.address or "" for each in rivals if each.value is not None]
    if not deleting:
        return Unknown(setting[0], f"It and {setting[-1]} give the tag {key!a} different values. Keep one.")
    if deleting[0] == setting[0]:
        why = f"It sets the tag {key!a} and then deletes it. Do not replace it with create_before_destroy."
        return Unknown(setting[0], why)
    return Unknown(
        setting[0],
        f"It sets the tag {key!a} while {deleting[0]} deletes it, and either may finish last. "
        "Add a moved block from the old address to the new one, or make the change in two steps.",
    )
