"""Check that Cluster Autoscaler can foresee the Nodes of the groups that it scales up from zero."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from node_labeler.aws.calls import AwsFailure
from node_labeler.model import Entry, Kind, NodeGroup, Owner
from node_labeler.reasons import Failure
from node_labeler.tags.protection import role_of
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.problems import Problem, Remark, skip_if_denied
from node_labeler_cli.groups import calls
from node_labeler_cli.groups.copies import WOULD_OUTLIVE, Copies, plan_copies, template_tags
from node_labeler_cli.groups.foresight import SourceTags
from node_labeler_cli.groups.inherited import Inheritance
from node_labeler_cli.groups.kept import record_keys
from node_labeler_cli.groups.signs import has_discovery_tag
from node_labeler_cli.session.account import NO_DEADLINE, is_denial
from node_labeler_cli.session.groups import GroupDetails

ENABLED_TAG = "k8s.io/cluster-autoscaler/enabled"


def autoscaler(patient: Patient) -> Iterator[Problem]:
    snapshot = patient.reading.snapshot
    inheritance = Inheritance(patient.account, patient.settings, snapshot.cluster_tags)
    for name in snapshot.groups:
        group = patient.group(name)
        from_zero = _scales_from_zero(patient, group)
        has_our_record = name in patient.inventory.hooks and bool(record_keys(group.tags))
        if not from_zero and not has_our_record:
            continue
        node_group = snapshot.node_groups.get(name) or NodeGroup("")
        if isinstance(node_group, Failure):
            continue  # The check of the tags reports a node group that could not be read.
        group = replace(group, node_group_tags=node_group.tags)
        yield from _check_group(patient, group, node_group, inheritance.of(group), from_zero=from_zero)


def _scales_from_zero(patient: Patient, group: GroupDetails) -> bool:
    tags = group.tags
    if tags.get(ENABLED_TAG) == "false" or group.raw["MinSize"] != 0:
        return False
    if has_discovery_tag(tags, patient.settings.cluster_name):
        return True
    return ENABLED_TAG in tags and group.name in patient.inventory.hooks


def _check_group(
    patient: Patient,
    group: GroupDetails,
    node_group: NodeGroup,
    inherited: Sequence[SourceTags],
    *,
    from_zero: bool,
) -> Iterator[Problem]:
    # A reader may not see a launch template, since it holds user data. The other sources still count.
    readable = []
    template_was_denied = False
    for source in inherited:
        if _is_denied_template(source):
            template_was_denied = True
            yield Remark(
                "The tags in launch templates were not checked, and nor were left-over node-template tags. "
                f"{source.tags}"
            )
        else:
            readable.append(source)
    with skip_if_denied():
        for source in readable:
            if isinstance(source.tags, Failure):
                raise source.tags

    copies = plan_copies(group, group.tags, readable, patient.settings.allow_protected, add=from_zero)
    if not copies.complete:
        return  # The check of the tags names the wrong one.
    # A copy that seems left over may be that of a tag in the launch template.
    if not template_was_denied:
        yield from _left_over_copies(patient, group, copies, from_zero=from_zero)
    if from_zero:
        yield from _missing_copies(patient, group, node_group, copies)


def _left_over_copies(
    patient: Patient, group: GroupDetails, copies: Copies, *, from_zero: bool
) -> Iterator[Problem]:
    present = template_tags(group, patient.settings.allow_protected).written
    left_over = sorted(present - copies.written.keys())
    if not left_over:
        return
    if copies.seen.modes:
        harm = "Nodes may keep that"
    elif from_zero:
        harm = "Cluster Autoscaler expects the wrong Nodes"
    else:
        return  # Nothing reads this group's node-template tags.
    yield Problem(
        f"{group.name} has {', '.join(left_over)} from enroll, but no tag gives that now, so {harm}.",
        _enrol_again(patient, group, autoscaler_tags=from_zero),
        serious=False,
    )


def _missing_copies(
    patient: Patient, group: GroupDetails, node_group: NodeGroup, copies: Copies
) -> Iterator[Problem]:
    unknown = {}
    for key, entry in copies.lacking.items():
        is_taint_or_role = entry.kind is Kind.TAINT or role_of(entry) is not None
        # Cluster Autoscaler asks EKS for a managed node group's own labels and taints.
        if is_taint_or_role and entry not in node_group.entries:
            unknown[key] = entry

    by_enroll = unknown.keys() & copies.written.keys()
    if by_enroll:
        fix = _enrol_again(patient, group, autoscaler_tags=True)
        yield Problem(_blind_to(group, unknown, by_enroll), fix, serious=False)

    by_hand = unknown.keys() & copies.withheld.keys()
    if by_hand:
        tags = {key: copies.withheld[key] for key in sorted(by_hand)}
        tagging = calls.set_tags(group.name, tags, propagate=False)
        commands = " && ".join(call.one_line(patient.account.where) for call in tagging)
        fix = f"{WOULD_OUTLIVE} If you accept that, run {commands}"
        yield Problem(_blind_to(group, unknown, by_hand), fix, serious=False)


def _blind_to(group: GroupDetails, unknown: Mapping[str, Entry], keys: Set[str]) -> str:
    entries = ", ".join(str(unknown[key]) for key in sorted(keys))
    return (
        f"Cluster Autoscaler cannot know that the Nodes of {group.name} get {entries}, "
        "so it misjudges the group at zero."
    )


def _enrol_again(patient: Patient, group: GroupDetails, *, autoscaler_tags: bool) -> str:
    """Give the command that mends the copies, and adds no hook to a group that has none."""
    flags = []
    if not patient.inventory.labeler.hooks.ours(group.name, NO_DEADLINE):
        flags.append("--no-hook")
    if not autoscaler_tags:
        flags.append("--no-autoscaler-tags")
    return f"Run {patient.enroll_command(group.name, *flags, '--apply')}"


def _is_denied_template(source: SourceTags) -> bool:
    return source.owner is Owner.INSTANCE and isinstance(source.tags, AwsFailure) and is_denial(source.tags)
