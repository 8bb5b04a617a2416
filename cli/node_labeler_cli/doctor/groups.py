"""Checks of the cluster's groups: their hooks, their tags, and who can write those."""

from collections.abc import Iterator

from node_labeler.aws.hooks import LAUNCHING
from node_labeler.model import Hook
from node_labeler.reasons import Reason
from node_labeler_cli.doctor.checks import Problem, Remark
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.groups.edit import is_control_plane
from node_labeler_cli.groups.hook_choice import ABANDON_RISK, SHORTEST_TIMEOUT
from node_labeler_cli.preview.tag_review import review_sources
from node_labeler_cli.session.account import how_to_set


def hooks(patient: Patient) -> Iterator[Problem]:
    inventory, ours = patient.inventory, patient.settings.hook_name
    answered = patient.stack is not None and patient.stack.works
    for group, on_group in inventory.hooks.items():
        for hook in on_group:
            if hook.name != ours and "labeler" in hook.name.lower():
                cause = f"{group} has the hook {hook.name}, but the installation answers only {ours}."
                fix = f"Run {patient.enroll_command(group)}, release the old hook's instances, and delete it."
                yield Problem(cause, fix)
            elif hook.name == ours:
                for cause, result, serious in _hook_faults(hook, answered=answered):
                    command = patient.enroll_command(group, "--default-result", result)
                    yield Problem(
                        f"The hook on {group} {cause}.", f"To see the change, run {command}", serious
                    )


def _hook_faults(hook: Hook, *, answered: bool) -> Iterator[tuple[str, str, bool]]:
    """Give each fault, the default result to enrol with in order to mend it, and whether it is serious."""
    result = hook.default_result
    if hook.transition != LAUNCHING:
        yield "waits on termination, not on launch", result, True
    if hook.timeout < SHORTEST_TIMEOUT:
        yield (
            f"times out after {hook.timeout} s, which a slow boot or a missed sweep can outlast",
            result,
            True,
        )
    if result == "ABANDON" and not answered:
        fate = "Without one, each new instance is terminated"
        yield f"defaults to ABANDON, and no working installation was found. {fate}", "CONTINUE", True
    if result == "ABANDON" and answered:
        yield f"defaults to ABANDON. {ABANDON_RISK.removesuffix('.')}", "CONTINUE", False


def unhooked(patient: Patient) -> Iterator[Problem]:
    inventory = patient.inventory
    served = {row.outcome.group for row in patient.rows if (wanted := row.decision.desired) and wanted.tagged}
    bare = [
        group
        for group in sorted(inventory.hooks)
        if (inventory.is_tagged(group) or group in served) and not inventory.our_hook(group)
        if not is_control_plane(group, inventory.snapshot.groups[group].tags)
    ]
    if bare:
        which = f"{bare[0]} and {len(bare) - 1:,} more have" if len(bare) > 1 else f"{bare[0]} has"
        risk = "enters service even if it cannot be labelled"
        if patient.stack and not patient.stack.watches_instances:
            risk = "can serve for a minute before it is labelled"
        yield Remark(
            f"{which} no hook, so a new instance {risk}. A hook would keep it out of service until it is "
            f"labelled. To see that change, run {patient.enroll_command(bare[0])}"
        )


def tags(patient: Patient) -> Iterator[Problem]:
    snapshot, unread = patient.sources
    review = review_sources(snapshot, patient.inventory.hooks, patient.rows, patient.settings, copies=True)
    errors, warnings = review.errors, [*unread, *review.warnings]
    errors += [row.explanation for row in patient.rows if row.outcome.reason is Reason.INVALID_TAGS]
    warnings += [warning for row in patient.rows for warning in row.outcome.warnings]
    yield from map(Problem, dict.fromkeys(errors))
    yield from (Problem(warning, serious=False) for warning in dict.fromkeys(warnings))


def node_roles(patient: Patient) -> Iterator[Problem]:
    account = patient.account
    subjects = [row.subject for row in patient.rows if row.subject]
    for profile, subject in {
        each.instance.profile: each for each in subjects if each.instance.profile
    }.items():
        reply = account.find("iam:GetInstanceProfile", InstanceProfileName=profile)
        for role in reply["InstanceProfile"]["Roles"] if reply else []:
            _, partition, _, _, number, _ = role["Arn"].split(":", 5)
            place = f"{account.region}:{number}"
            group = f"autoScalingGroup:*:autoScalingGroupName/{subject.group.name if subject.group else '*'}"
            targets = {"autoscaling": (("CreateOrUpdateTags", "DeleteTags"), group)}
            if patient.settings.trust_instance_tags:
                targets["ec2"] = (("CreateTags", "DeleteTags"), f"instance/{subject.instance.id}")
            for service, (operations, resource) in targets.items():
                if allowed := account.collect(
                    "iam:SimulatePrincipalPolicy",
                    "EvaluationResults[?EvalDecision=='allowed'].EvalActionName",
                    PolicySourceArn=role["Arn"],
                    ActionNames=[f"{service}:{operation}" for operation in operations],
                    ResourceArns=[f"arn:{partition}:{service}:{place}:{resource}"],
                ):
                    distrust = how_to_set(patient.stack, "TrustInstanceTags", "false")
                    other_way = f", or {distrust}" if service == "ec2" else ""
                    cause = (
                        f"The node role {role['RoleName']} may call {' and '.join(allowed)}, "
                        "so a node can choose its own role."
                    )
                    yield Problem(cause, f"Remove those permissions from the role{other_way}.")
