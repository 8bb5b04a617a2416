"""Checks of the lifecycle hooks on the cluster's groups."""

from collections.abc import Iterator

from node_labeler.aws.hooks import LAUNCHING
from node_labeler.model import Hook
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.problems import Problem, Remark
from node_labeler_cli.groups.hook_choice import ABANDON_RISK, SHORTEST_TIMEOUT
from node_labeler_cli.groups.signs import is_control_plane


def hooks(patient: Patient) -> Iterator[Problem]:
    ours = patient.settings.hook_name
    for group, hooks_on_group in patient.inventory.hooks.items():
        for hook in hooks_on_group:
            if hook.name == ours:
                yield from _faults_of_our_hook(patient, group, hook)
            elif "labeler" in hook.name.lower():
                yield Problem(
                    f"{group} has the hook {hook.name}, but the installation answers only {ours}.",
                    f"Run {patient.enroll_command(group)}, release the old hook's instances, and delete it.",
                )


def _faults_of_our_hook(patient: Patient, group: str, hook: Hook) -> Iterator[Problem]:
    def fix(default_result: str) -> str:
        # `enroll` rewrites a hook only if it is given a default result.
        return f"To see the change, run {patient.enroll_command(group, '--default-result', default_result)}"

    if hook.transition != LAUNCHING:
        yield Problem(f"The hook on {group} waits on termination, not on launch.", fix(hook.default_result))
    if hook.timeout < SHORTEST_TIMEOUT:
        yield Problem(
            f"The hook on {group} times out after {hook.timeout} s, which a slow boot or a missed sweep can "
            "outlast.",
            fix(hook.default_result),
        )
    if hook.default_result != "ABANDON":
        return
    if patient.stack is not None and patient.stack.works:
        cause = f"The hook on {group} defaults to ABANDON. {ABANDON_RISK}"
        yield Problem(cause, fix("CONTINUE"), serious=False)
    else:
        yield Problem(
            f"The hook on {group} defaults to ABANDON, and no working installation was found. "
            "Without one, each new instance is terminated.",
            fix("CONTINUE"),
        )


def unhooked(patient: Patient) -> Iterator[Problem]:
    groups = _tagged_groups_without_hook(patient)
    if not groups:
        return
    first = groups[0]
    if len(groups) > 1:
        subject = f"{first} and {len(groups) - 1:,} more have"
    else:
        subject = f"{first} has"
    if patient.stack and not patient.stack.watches_instances:
        risk = "can serve for a minute before it is labelled"
    else:
        risk = "enters service even if it cannot be labelled"
    yield Remark(
        f"{subject} no hook, so a new instance {risk}. A hook would keep it out of service until it is "
        f"labelled. To see that change, run {patient.enroll_command(first)}"
    )


def _tagged_groups_without_hook(patient: Patient) -> list[str]:
    inventory = patient.inventory
    # A group counts as tagged too if another source, such as the cluster, has tags for its instances.
    reached_by_tags = set()
    for row in patient.rows:
        desired = row.decision.desired
        if desired and desired.tagged:
            reached_by_tags.add(row.outcome.group)

    groups = []
    for group in sorted(inventory.hooks):
        tagged = inventory.is_tagged(group) or group in reached_by_tags
        may_be_hooked = not is_control_plane(group, inventory.snapshot.groups[group].tags)
        if tagged and may_be_hooked and not inventory.our_hook(group):
            groups.append(group)
    return groups
