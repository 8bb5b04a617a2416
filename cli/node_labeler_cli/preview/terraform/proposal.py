"""Work out what a plan's changes propose for this cluster."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from node_labeler.model import Owner
from node_labeler.tags.keys import is_ours, mistyped_as
from node_labeler_cli.preview.overlay import CLUSTER, Deletion, Edit, Holder, Newcomer, Proposal, Unknown
from node_labeler_cli.preview.terraform.hooks import hook_warnings
from node_labeler_cli.preview.terraform.instances import replaced_with_other_tags
from node_labeler_cli.preview.terraform.pools import PoolPlanner
from node_labeler_cli.preview.terraform.resources import ResourceChange, ResourceState, ResourceType
from node_labeler_cli.preview.terraform.scope import PlanScope, Relevance
from node_labeler_cli.preview.terraform.ties import Ties

_OWNERS = {ResourceType.GROUP: Owner.GROUP, ResourceType.NODE_GROUP: Owner.NODEGROUP}
_NOTHING = ResourceState("")


def propose_plan(resources: Sequence[ResourceChange], scope: PlanScope) -> Proposal:
    here = [each for each in resources if each.region in {scope.region, None}]
    changes = [each for each in here if each.actions]
    ties = Ties(here, scope)
    matters = Relevance([*scope.live_tags(), *_planned_tags(changes, ties, scope)])
    draft = _ProposalDraft(scope, matters)
    # What is deleted must be known first, since a tag on a group of the same name is on its replacement.
    for change in changes:
        draft.note_deletion(change)
    for change in changes:
        if change.kind is ResourceType.CLUSTER and change.creates:
            draft.note_new_cluster(change)
        elif change.kind not in {ResourceType.HOOK, ResourceType.FUNCTION, ResourceType.STACK}:
            draft.note_tags(change)
    for change in changes:
        draft.note_tags_left_behind(change)

    planner = PoolPlanner(changes, ties, scope, matters)
    proposal = replace(draft.finish(), pools=planner.pools, loose_tags=planner.loose_tags)
    retagged = replaced_with_other_tags(changes, scope, matters)
    settings = _settings_changes(changes, scope, is_alone=proposal.is_empty)
    return replace(
        proposal,
        unknown=[*proposal.unknown, *planner.unknown, *retagged, *settings],
        warnings=[*proposal.warnings, *planner.warnings, *hook_warnings(changes, ties, scope)],
    )


def _planned_tags(
    changes: Sequence[ResourceChange], ties: Ties, scope: PlanScope
) -> Iterator[Mapping[str, str | None]]:
    """Give the planned tags that may be this cluster's. What another cluster's refer to is none of ours."""
    ours, theirs = [], []
    for pool in ties.pools:
        template = ties.template_after(pool)
        if template and _may_be_ours(pool, ties, scope):
            ours.append(template)
        elif template:
            theirs.append(template)
    only_theirs = {each.key for each in theirs} - {each.key for each in ours}
    for change in [*changes, *ours]:
        if change.after and change.key not in only_theirs and _may_be_ours(change, ties, scope):
            yield change.after.tags


def _may_be_ours(change: ResourceChange, ties: Ties, scope: PlanScope) -> bool:
    if any(scope.source(change.kind, state) for state in (change.before, change.after) if state):
        return True
    if change.after is None or not scope.may_join(change.kind, change.after):
        return False
    if change.one_tag:
        pool = ties.new_pool_for(change)
        return _may_be_ours(pool, ties, scope) if pool else change.after.name not in scope.snapshot.groups
    return change.creates or change.kind is ResourceType.LAUNCH_TEMPLATE


def _settings_changes(
    changes: Sequence[ResourceChange], scope: PlanScope, *, is_alone: bool
) -> Iterator[Unknown]:
    advice = (
        "No tag can approve that. Have someone check the new values, and merge past this check, or use "
        "--fail-on invalid for this change. After the apply, run node-labeler plan to see what waits."
    )
    if not is_alone:
        advice = f"Move the other changes to a later pull request. {advice}"
    names = {ResourceType.FUNCTION: set(scope.functions), ResourceType.STACK: {scope.stack}}
    for change in changes:
        before, after = change.before or _NOTHING, change.after or _NOTHING
        if names.get(change.kind, set()).isdisjoint({before.name, after.name}):
            continue
        changed = sorted(
            key for key in {*before.tags, *after.tags} if before.tags.get(key, "") != after.tags.get(key, "")
        )
        if changed or not after.complete:
            listed = f" ({', '.join(changed)})" if change.before and change.after and after.complete else ""
            why = f"It changes the labeler's settings{listed}, and this preview uses those of today."
            yield Unknown(change.address, f"{why} {advice}")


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

    def note_new_cluster(self, change: ResourceChange) -> None:
        """A replacement has only the plan's tags, so those that Terraform did not manage go too."""
        sides = [state for state in (change.before, change.after) if state]
        if change.after and any(self._scope.source(change.kind, state) for state in sides):
            live = ResourceState("", CLUSTER.tags(self._scope.snapshot) or {})
            self._update(change, CLUSTER, live, change.after)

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
