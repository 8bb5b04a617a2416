"""Checks of the installation in AWS: its stack, its schedule, its quota and its alarms."""

from collections.abc import Iterator, Sequence

from node_labeler import __version__
from node_labeler.reasons import Failure
from node_labeler.settings import ENVIRONMENT, stack_name
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.problems import Problem, Skip, skip_if_denied
from node_labeler_cli.errors import CannotRun, explain, for_operator
from node_labeler_cli.groups.shell import scope_flags
from node_labeler_cli.session import terraform
from node_labeler_cli.session.account import UNSEEN, Stack, how_to_set
from node_labeler_cli.session.alarms import firing_alarms

LOW_CONCURRENCY = 100
SCHEDULE = "SweepFunctionEachMinute"
"""The logical id that SAM gives to the sweep's rule."""


def stack(patient: Patient) -> Iterator[Problem]:
    deployed = patient.stack
    if deployed is None:
        yield _not_installed(patient)
        return
    if not deployed.works or "FAILED" in deployed.status:
        yield _failed_deployment(deployed, serious=True)
    elif "ROLLBACK" in deployed.status:
        yield _failed_deployment(deployed, serious=False)
    if patient.settings.dry_run:
        yield Problem(
            f"{deployed.spelling('DryRun')} is on, so no Node is labelled.",
            f"To label Nodes, {deployed.how_to_set('DryRun', 'false')}.",
            serious=False,
        )


def _not_installed(patient: Patient) -> Problem:
    cluster = patient.settings.cluster_name
    name = stack_name(cluster)
    how_to_install = (
        f"sam deploy --stack-name {name} --parameter-overrides ClusterName={cluster}, "
        "or apply the Terraform module, as README.md#install describes. "
        "If the stack has another name, pass --stack."
    )
    if patient.account.terraform_denied:
        return Problem(UNSEEN, f"Allow lambda:GetFunction. If nothing is installed, run {how_to_install}")
    return Problem(
        f"There is no stack {name}, and no Terraform installation was found.", f"Run {how_to_install}"
    )


def _failed_deployment(deployed: Stack, *, serious: bool) -> Problem:
    if not deployed.by_terraform:
        return Problem(
            f"The stack {deployed.name} is {deployed.status}.",
            "Read its events in CloudFormation, fix the first failure, and deploy again.",
            serious=serious,
        )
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
        upgrade = "the Terraform module and its package" if deployed.by_terraform else "the stack"
        yield Problem(
            f"The command is version {__version__} and the {deployed.title} is {deployed.version}, "
            "so plan may not show what the functions do.",
            f"Use version {deployed.version} of the command, or move {upgrade} to {__version__} "
            "as docs/guides/upgrade.md describes.",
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
        fix = "Keep one. Remove a stack with sam delete, or take the module out and run terraform apply."
    else:
        names = " and ".join(sorted(each.name for each in installations))
        cause = f"The stacks {names} serve the same cluster."
        fix = "Delete all but one of them."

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


def alarms(patient: Patient) -> Iterator[Problem]:
    try:
        firing = firing_alarms(patient.account, patient.working_stack)
    except Failure as failure:
        yield Problem(f"The alarms could not be read. {for_operator(failure)}", serious=False)
        return
    for alarm in firing:
        yield Problem(f"{alarm.name} is firing. {alarm.description}")


def schedule(patient: Patient) -> Iterator[Problem]:
    deployed = patient.working_stack
    account = patient.account
    with skip_if_denied():
        if deployed.by_terraform:
            name = terraform.sweep_name(patient.settings.cluster_name)
        else:
            reply = account.ask(
                "cloudformation:DescribeStackResource", StackName=deployed.name, LogicalResourceId=SCHEDULE
            )
            name = reply["StackResourceDetail"]["PhysicalResourceId"]
        rule = account.find("events:DescribeRule", Name=name)
    if rule is None:
        fix = "Run terraform apply." if deployed.by_terraform else "Create it again, as template.yaml has it."
        yield Problem(f"The schedule {name} has been deleted, so no sweep runs.", fix)
    elif rule["State"] == "DISABLED":
        command = " ".join(["aws events enable-rule --name", name, *scope_flags(account.where)])
        yield Problem(f"The schedule {name} is disabled, so no sweep runs.", f"Run {command}")


def concurrency(patient: Patient) -> Iterator[Problem]:
    quota = patient.account.ask("lambda:GetAccountSettings")["AccountLimit"]["UnreservedConcurrentExecutions"]
    batches = patient.stack is not None and patient.stack.parameters.get("BatchLaunches") == "true"
    if quota < LOW_CONCURRENCY and not batches:
        yield Problem(
            f"Lambda runs at most {quota} functions at once here. Each launch takes one while it waits, "
            "so a burst of launches could keep the sweep from running.",
            "Ask Service Quotas for more concurrent executions. "
            f"If taints may come late, you can instead {how_to_set(patient.stack, 'BatchLaunches', 'true')}.",
        )
