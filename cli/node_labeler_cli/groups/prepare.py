"""Read what enrolling some groups depends on, and work out each group's edit. Nothing is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from node_labeler_cli.errors import CannotRun
from node_labeler_cli.groups.edit import GroupEdit
from node_labeler_cli.groups.enrolment import NothingToGive, plan_enrolment
from node_labeler_cli.groups.every_group import groups_of_cluster, reasons_to_skip
from node_labeler_cli.groups.hook_choice import choose_hook
from node_labeler_cli.groups.hooks import GroupHooks
from node_labeler_cli.groups.inherited import Inheritance, read_cluster_tags
from node_labeler_cli.groups.membership import groups_in_cluster
from node_labeler_cli.groups.signs import is_control_plane
from node_labeler_cli.session.groups import GroupDetails
from node_labeler_cli.session.session import Session

_HOOK_STAYS = (
    "The group already has the hook, which stays. To remove only the hook, run unenroll --keep-tags."
)


@dataclass(frozen=True, kw_only=True)
class EnrolmentRequest:
    """What the operator asks for, whichever groups it is for."""

    roles: Sequence[str]
    labels: Sequence[str]
    taints: Sequence[str]
    autoscaler_tags: bool
    hook: bool
    default_result: str | None
    """With None, a new hook gets CONTINUE, and one that exists stays as it is."""

    def __post_init__(self) -> None:
        if self.default_result and not self.hook:
            raise CannotRun("--default-result is a setting of the hook. Leave out either it or --no-hook.")

    @property
    def items_by_kind(self) -> Mapping[str, Sequence[str]]:
        """Leave out the kinds that were not given, since the group keeps its own tags of those."""
        kinds = {"roles": self.roles, "labels": self.labels, "taints": self.taints}
        return {kind: items for kind, items in kinds.items() if items}


def prepare_enrolments(
    session: Session, groups: Sequence[GroupDetails], request: EnrolmentRequest
) -> list[GroupEdit]:
    """Raises `CannotRun` if any group's tags would be wrong, or would give it nothing."""
    inheritance = _inheritance(session)
    edits = [_plan_tags(session, group, request, inheritance) for group in groups]
    return _plan_hooks(session, edits, request)


def prepare_every_group(
    session: Session, request: EnrolmentRequest
) -> tuple[list[GroupEdit], dict[str, str]]:
    """Return the edits for the cluster's groups, and by each one's name, why the others are skipped."""
    groups = groups_of_cluster(session)
    skipped = reasons_to_skip(session, groups)
    inheritance = _inheritance(session)
    edits = []
    for group in groups:
        if group.name in skipped:
            continue
        try:
            edits.append(_plan_tags(session, group, request, inheritance))
        except NothingToGive as reason:
            skipped[group.name] = str(reason)
    return _plan_hooks(session, edits, request), skipped


def _inheritance(session: Session) -> Inheritance:
    cluster_tags = read_cluster_tags(session.account, session.settings)
    return Inheritance(session.account, session.settings, cluster_tags)


def _plan_tags(
    session: Session, group: GroupDetails, request: EnrolmentRequest, inheritance: Inheritance
) -> GroupEdit:
    return plan_enrolment(
        group,
        request.items_by_kind,
        session.settings.allow_protected,
        autoscaler_tags=request.autoscaler_tags,
        inherited=inheritance.of(group),
    )


def _plan_hooks(session: Session, edits: Sequence[GroupEdit], request: EnrolmentRequest) -> list[GroupEdit]:
    hooks = GroupHooks(session.account, session.settings.hook_name)
    edits = [replace(edit, old_hook=hooks.find(edit.group.name)) for edit in edits]
    if request.hook:
        return _with_hooks(session, edits, request.default_result)
    return [_without_hook(edit) for edit in edits]


def _with_hooks(session: Session, edits: Sequence[GroupEdit], default_result: str | None) -> list[GroupEdit]:
    """Give each group a hook, except a control plane's."""
    workers = [edit.group for edit in edits if not is_control_plane(edit.group.name, edit.group.tags)]
    members = groups_in_cluster(session, workers)
    answered = session.stack is not None and session.stack.works
    hooked = []
    for edit in edits:
        if edit.group not in workers:
            hooked.append(edit)
            continue
        hook, warnings = choose_hook(
            session.settings,
            edit.old_hook,
            default_result,
            answered=answered,
            in_cluster=edit.group.name in members,
        )
        hooked.append(replace(edit, hook=hook, warnings=[*warnings, *edit.warnings]))
    return hooked


def _without_hook(edit: GroupEdit) -> GroupEdit:
    if edit.old_hook is None:
        return edit
    return replace(edit, warnings=[_HOOK_STAYS, *edit.warnings])
