"""Check that Cluster Autoscaler can foresee the Nodes of the groups that it scales up from zero."""

from collections.abc import Iterator

from node_labeler.aws.calls import AwsFailure
from node_labeler.model import NodeGroup, Owner
from node_labeler.reasons import Failure
from node_labeler.tags.protection import role_of
from node_labeler_cli.doctor.checks import Problem, Remark, skip_if_denied
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.groups import steps
from node_labeler_cli.groups.copies import WOULD_OUTLIVE, plan_copies, template_tags
from node_labeler_cli.groups.foresight import Source
from node_labeler_cli.groups.inherited import Inheritance
from node_labeler_cli.groups.kept import record_keys
from node_labeler_cli.groups.membership import has_discovery_tag
from node_labeler_cli.session.account import NO_DEADLINE, is_denial
from node_labeler_cli.session.groups import GroupRecord, all_groups

ENABLED_TAG = "k8s.io/cluster-autoscaler/enabled"


def autoscaler(patient: Patient) -> Iterator[Problem]:
    snapshot, _ = patient.sources
    inheritance = Inheritance(patient.account, patient.settings)
    for group in all_groups(patient.account):
        here = group.name in patient.inventory.hooks
        managed = has_discovery_tag(group.tags, patient.settings.cluster_name) or (
            here and ENABLED_TAG in group.tags
        )
        from_zero = managed and group.tags.get(ENABLED_TAG) != "false" and group.raw["MinSize"] == 0
        node_group = snapshot.node_groups.get(group.name) or NodeGroup("")
        # The check of the tags reports a node group that could not be read.
        if (from_zero or (here and record_keys(group.tags))) and isinstance(node_group, NodeGroup):
            record = GroupRecord(group.raw, node_group.tags)
            yield from _copies(patient, inheritance, record, node_group, from_zero=from_zero)


def _copies(
    patient: Patient, inheritance: Inheritance, group: GroupRecord, node_group: NodeGroup, *, from_zero: bool
) -> Iterator[Problem]:
    allowed, inherited = patient.settings.allow_protected, inheritance.of(group)
    template = next(filter(_is_unread_template, inherited), None)
    if template:
        # A reader may not see a launch template, since it holds user data. The other sources still count.
        inherited.remove(template)
        yield Remark(
            "The tags in launch templates were not checked, and nor were left-over node-template tags. "
            f"{template.tags}"
        )
    with skip_if_denied():
        for source in inherited:
            if isinstance(source.tags, Failure):
                raise source.tags
    copies = plan_copies(group, group.tags, inherited, allowed, add=from_zero)
    if not copies.complete:  # The check of the tags names the wrong one.
        return
    # Cluster Autoscaler asks EKS for a managed node group's own labels and taints.
    unknown = {
        key: entry
        for key, entry in copies.lacking.items()
        if from_zero and (entry.effect or role_of(entry) is not None) and entry not in node_group.entries
    }

    def enroll(*flags: str) -> str:
        hooked = patient.inventory.labeler.hooks.ours(group.name, NO_DEADLINE)
        flags = flags if hooked else ("--no-hook", *flags)
        return f"Run {patient.enroll_command(group.name, *flags, '--apply')}"

    stale = sorted(template_tags(group, allowed).written - copies.written.keys())
    # A copy that seems left over may be that of a tag in the launch template.
    if stale and not template and (from_zero or copies.seen.modes):
        harm = "Nodes may keep that" if copies.seen.modes else "Cluster Autoscaler expects the wrong Nodes"
        cause = f"{group.name} has {', '.join(stale)} from enroll, but no tag gives that now, so {harm}."
        yield Problem(cause, enroll() if from_zero else enroll("--no-autoscaler-tags"), serious=False)

    def blind_to(keys: set[str]) -> str:
        return (
            f"Cluster Autoscaler cannot know that the Nodes of {group.name} get "
            f"{', '.join(str(unknown[key]) for key in sorted(keys))}, so it misjudges the group at zero."
        )

    if by_enroll := unknown.keys() & copies.written.keys():
        yield Problem(blind_to(by_enroll), enroll(), serious=False)
    if by_hand := unknown.keys() & copies.withheld.keys():
        tagging = steps.set_tags(group.name, {key: copies.withheld[key] for key in sorted(by_hand)})
        commands = " && ".join(step.one_line(patient.account.where) for step in tagging)
        yield Problem(blind_to(by_hand), f"{WOULD_OUTLIVE} If you accept that, run {commands}", serious=False)


def _is_unread_template(source: Source) -> bool:
    return source.owner is Owner.INSTANCE and isinstance(source.tags, AwsFailure) and is_denial(source.tags)
