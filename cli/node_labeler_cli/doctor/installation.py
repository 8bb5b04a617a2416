"""Checks of the installation in AWS: its stack, its version and its quota."""

from collections.abc import Iterator, Sequence

from node_labeler import __version__
from node_labeler.reasons import Failure
from node_labeler.settings import ENVIRONMENT, stack_name
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.prerequisites import quota_problem, read_quota
from node_labeler_cli.doctor.problems import Problem, Skip
from node_labeler_cli.errors import CannotRun, explain, for_operator
from node_labeler_cli.groups.shell import scope_flags
from node_labeler_cli.session.account import UNSEEN, Stack


def stack(patient: Patient) -> Iterator[Problem]:
    deployed = patient.stack
    if deployed is None:
        yield _not_installed(patient)
        return
    if not deployed.works or "FAILED" in deployed.status:
        yield _failed_deployment(patient, deployed, serious=True)
    elif "ROLLBACK" in deployed.status:
        yield _failed_deployment(patient, deployed, serious=False)
    if patient.settings.dry_run:
        yield Problem(
            f"{deployed.spelling('DryRun')} is on, so no Node is labelled.",
            f"To label Nodes, {deployed.how_to_set('DryRun', 'false')}",
            serious=False,
        )


def _not_installed(patient: Patient) -> Problem:
    name = stack_name(patient.settings.cluster_name)
    how_to_install = (
        f"If the stack has another name, pass --stack. To install, run {patient.install_command()}"
    )
    if patient.account.terraform_denied:
        return Problem(UNSEEN, f"Allow lambda:GetFunction. {how_to_install}")
    return Problem(f"There is no stack {name}, and no Terraform installation was found.", how_to_install)


def _stack_fault(patient: Patient, deployed: Stack) -> tuple[str, str]:
    """Return the cause and the fix, which depends on what CloudFormation allows in the stack's state."""
    status, install = deployed.status, patient.install_command()
    cause = f"The stack {deployed.name} is {status}."
    first = "Fix the first failure among its events in CloudFormation."
    if status == "ROLLBACK_COMPLETE":
        cause += " Its first deploy failed, and such a stack cannot be updated."
        return cause, f"{first} Then, to replace it, run {install}"
    if status.endswith("_IN_PROGRESS") and status != "REVIEW_IN_PROGRESS":
        return cause, "Wait for CloudFormation to finish, and run this command again."
    if status == "UPDATE_ROLLBACK_FAILED":
        resume = ["aws cloudformation continue-update-rollback --stack-name", deployed.name]
        return cause, f"{first} Then run {' '.join([*resume, *scope_flags(patient.account.where)])}"
    if status == "DELETE_FAILED":
        return cause, f"{first} Then delete it again."
    if "FAILED" in status or "ROLLBACK" in status:
        return cause, f"{first} Then run {install}"
    missing = " or ".join(deployed.missing_outputs)
    cause = f"The stack {deployed.name} has no output {missing}, so its functions cannot be found."
    return cause, f"If it is another product's stack, name ours with --stack. Otherwise run {install}"


def _failed_deployment(patient: Patient, deployed: Stack, *, serious: bool) -> Problem:
    if not deployed.by_terraform:
        cause, fix = _stack_fault(patient, deployed)
        return Problem(cause, fix, serious=serious)
    function = deployed.outputs["LaunchFunction"]
    verb = "update" if deployed.works else "start"
    return Problem(
        f"Lambda could not {verb} the function {function}.",
        f"Run aws lambda get-function-configuration --function-name {function} to see why, "
        "fix that, and run terraform apply.",
        serious=serious,
    )


def version(patient: Patient) -> Iterator[Problem]:
    deployed = patient.working_stack
    if not deployed.version:
        raise Skip("the function's tag node-labeler.version could not be read")
    if deployed.version != __version__:
        if deployed.by_terraform:
            upgrade = f"move the Terraform module and its package to {__version__}."
        else:
            upgrade = f"upgrade an older stack with {patient.install_command()}"
        yield Problem(
            f"The command is version {__version__} and the {deployed.title} is {deployed.version}, "
            "so plan may not show what the functions do.",
            f"Use version {deployed.version} of the command, or {upgrade}",
            serious=False,
        )


def one_stack(patient: Patient) -> Iterator[Problem]:
    cluster = patient.settings.cluster_name
    known = patient.stack
    installations: list[Stack] = []
    try:
        installations += patient.account.stacks_serving(cluster)
    except Failure as failure:
        yield Problem(
            f"The account's stacks could not be listed. {for_operator(failure)}",
            "Listing them also needs the permission cloudformation:ListStacks.",
            serious=False,
        )
        if known and known.works and not known.by_terraform:
            installations.append(known)

    try:
        module = _terraform_installation(patient)
    except (CannotRun, Failure) as error:
        yield Problem(f"The search for a Terraform installation failed. {explain(error)}", serious=False)
    else:
        if module and module.works and module.settings.cluster_name == cluster:
            installations.append(module)

    if len(installations) > 1:
        yield _rivals(installations)


def _terraform_installation(patient: Patient) -> Stack | None:
    if patient.stack and patient.stack.by_terraform:
        return patient.stack
    return patient.account.terraform_installation(patient.settings.cluster_name)


def _rivals(installations: Sequence[Stack]) -> Problem:
    if any(each.by_terraform for each in installations):
        titles = " and the ".join(each.title for each in installations)
        cause = f"The {titles} serve the same cluster."
        fix = "Remove a stack with node-labeler uninstall, or take the module out and run terraform apply."
    else:
        names = " and ".join(sorted(each.name for each in installations))
        cause = f"The stacks {names} serve the same cluster."
        fix = "Keep one, and remove each other with node-labeler uninstall --stack NAME"

    settings_of_writers = {each.settings for each in installations if not each.settings.dry_run}
    they_disagree = len(settings_of_writers) > 1
    if they_disagree:
        differing = ", ".join(_differing_parameters(installations))
        cause += f" They differ in {differing}, so each can undo the other's work every minute."
    return Problem(cause, fix, serious=they_disagree)


def _differing_parameters(installations: Sequence[Stack]) -> list[str]:
    """Compare the settings, since a stack may leave out a default that the module spells out."""
    differing = []
    for parameter, variable in ENVIRONMENT.items():
        setting = "approves_every_loss" if parameter == "MaxRemovals" else variable.lower()
        values = {getattr(each.settings, setting) for each in installations}
        if len(values) > 1:
            differing.append(parameter)
    return differing


def concurrency(patient: Patient) -> Iterator[Problem]:
    parameters = patient.stack.parameters if patient.stack else {}
    if problem := quota_problem(read_quota(patient.account), parameters, patient.how_to_set):
        yield problem
