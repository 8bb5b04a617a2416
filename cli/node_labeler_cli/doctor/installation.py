"""Checks of the installation, and of the cluster as its functions see it."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from node_labeler import __version__
from node_labeler.reasons import Failure, Reason
from node_labeler.settings import ENVIRONMENT, stack_name
from node_labeler_cli.doctor.checks import Problem, Skip, skip_if_denied
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.errors import CannotRun, explain, for_operator
from node_labeler_cli.groups.steps import scope_flags
from node_labeler_cli.session import terraform
from node_labeler_cli.session.account import UNSEEN, Stack, how_to_set
from node_labeler_cli.session.alarms import firing_alarms

LOW_CONCURRENCY = 100
GROUP = "node-labeler"
SCHEDULE = "SweepFunctionEachMinute"
"""The logical id that SAM gives to the sweep's rule."""
EXPIRY_NOTICE = timedelta(weeks=2)


def stack(patient: Patient) -> Iterator[Problem]:
    cluster = patient.settings.cluster_name
    deployed, name = patient.stack, stack_name(cluster)
    if deployed is None:
        blind = patient.account.terraform_denied
        yield Problem(
            UNSEEN if blind else f"There is no stack {name}, and no Terraform installation was found.",
            f"{'Allow lambda:GetFunction. If nothing is installed, run' if blind else 'Run'} "
            f"sam deploy --stack-name {name} --parameter-overrides ClusterName={cluster}, "
            "or apply the Terraform module, as README.md#install describes. "
            "If the stack has another name, pass --stack.",
        )
        return
    if not deployed.works or "FAILED" in deployed.status or "ROLLBACK" in deployed.status:
        cause = f"The stack {deployed.name} is {deployed.status}."
        fix = "Read its events in CloudFormation, fix the first failure, and deploy again."
        if deployed.by_terraform:
            function = deployed.outputs["LaunchFunction"]
            cause = f"Lambda could not {'update' if deployed.works else 'start'} the function {function}."
            fix = (
                f"Run aws lambda get-function-configuration --function-name {function} to see why, "
                "fix that, and run terraform apply."
            )
        yield Problem(cause, fix, serious=not deployed.works or "FAILED" in deployed.status)
    if patient.settings.dry_run:
        yield Problem(
            f"{deployed.spelling('DryRun')} is on, so no Node is labelled.",
            f"To label Nodes, {deployed.how_to_set('DryRun', 'false')}.",
            serious=False,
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
    cluster, known = patient.settings.cluster_name, patient.stack
    stacks: list[Stack] = []
    try:
        stacks += patient.account.stacks_serving(cluster)
    except Failure as failure:
        cause = f"The account's stacks could not be listed. {for_operator(failure)}"
        yield Problem(
            cause, "Listing them also needs the permission cloudformation:ListStacks.", serious=False
        )
        stacks += [known] if known and known.works and not known.by_terraform else []
    try:
        other = known if known and known.by_terraform else patient.account.terraform_installation(cluster)
        stacks += [other] if other and other.works and other.settings.cluster_name == cluster else []
    except (CannotRun, Failure) as error:
        yield Problem(f"The search for a Terraform installation failed. {explain(error)}", serious=False)
    if len(stacks) < 2:
        return
    # Settings are compared, because a stack may leave out a default that the module spells out.
    differing = []
    for name, variable in ENVIRONMENT.items():
        field = "approves_every_loss" if name == "MaxRemovals" else variable.lower()
        if len({getattr(each.settings, field) for each in stacks}) > 1:
            differing.append(name)
    writers = {each.settings for each in stacks if not each.settings.dry_run}
    cause = f"The stacks {' and '.join(sorted(each.name for each in stacks))} serve the same cluster."
    fix = "Delete all but one of them."
    if any(each.by_terraform for each in stacks):
        cause = f"The {' and the '.join(each.title for each in stacks)} serve the same cluster."
        fix = "Keep one. Remove a stack with sam delete, or take the module out and run terraform apply."
    if len(writers) > 1:
        cause += f" They differ in {', '.join(differing)}, so each can undo the other's work every minute."
    yield Problem(cause, fix, serious=len(writers) > 1)


def alarms(patient: Patient) -> Iterator[Problem]:
    try:
        firing = firing_alarms(patient.account, patient.working_stack)
    except Failure as failure:
        yield Problem(f"The alarms could not be read. {for_operator(failure)}", serious=False)
        return
    for alarm in firing:
        yield Problem(f"{alarm.name} is firing. {alarm.description}")


def access_entry(patient: Patient) -> Iterator[Problem]:
    deployed, name = patient.stack, patient.settings.cluster_name
    if patient.settings.off_eks or not (cluster := patient.account.eks_cluster(name)):
        raise Skip("not on EKS")
    own_mapping = deployed is not None and deployed.parameters.get("CreateAccessEntry") == "false"
    if cluster.get("accessConfig", {}).get("authenticationMode", "CONFIG_MAP") == "CONFIG_MAP":
        if own_mapping:
            raise Skip("the role is mapped in aws-auth; the next check tries it")
        yield Problem(
            "The cluster's authentication mode is CONFIG_MAP, which takes no access entry.",
            f"Run aws eks update-cluster-config --name {name} --access-config "
            "authenticationMode=API_AND_CONFIG_MAP "
            f"(it cannot be undone), or {how_to_set(deployed, 'CreateAccessEntry', 'false')} "
            "and map the role in aws-auth.",
        )
        return
    role = patient.working_stack.outputs["RoleArn"]
    reply = patient.account.find("eks:DescribeAccessEntry", clusterName=name, principalArn=role)
    flags = f"--cluster-name {name} --principal-arn {role} --kubernetes-groups {GROUP}"
    if reply is None:
        fix = f"Unless it is mapped in aws-auth, run aws eks create-access-entry {flags}"
        yield Problem(f"The role {role} has no access entry.", fix, serious=not own_mapping)
    elif GROUP not in reply["accessEntry"].get("kubernetesGroups", []):
        yield Problem(
            f"The role's access entry is not in the group {GROUP}.",
            f"Run aws eks update-access-entry {flags}",
        )


def probe(patient: Patient) -> Iterator[Problem]:
    deployed = patient.working_stack
    crashed, answer = patient.probed
    if crashed:
        again = (
            "run node-labeler package and terraform apply"
            if deployed.by_terraform
            else "run sam build and deploy"
        )
        fix = f"Read the log group {deployed.outputs['LogGroup']}, then {again} again."
        yield Problem(f"The function crashed: {answer.get('errorMessage')}", fix)
        return
    for result in answer["results"]:
        if result["reason"] != Reason.UP_TO_DATE:
            recreated = (
                "If the access entry exists but the role was made again after it, delete the entry and "
                "create a new one."
            )
            on_eks = result["reason"] == Reason.UNAUTHORIZED and not patient.settings.off_eks
            yield Problem(f"{result['reason']}: {result['message']}", recreated if on_eks else "")
    if "credentials_expire" in answer:
        yield from _expiry(patient, datetime.fromisoformat(answer["credentials_expire"]).astimezone(UTC))


def _expiry(patient: Patient, end: datetime) -> Iterator[Problem]:
    if (left := end - datetime.now(UTC)) < EXPIRY_NOTICE:
        yield Problem(
            f"The credentials in the secret {patient.settings.kubeconfig_secret} "
            f"{'expire' if left > timedelta() else 'expired'} on {end:%Y-%m-%d at %H:%M} UTC. "
            "After that, no Node is labelled.",
            "Store a kubeconfig with a new token or certificate in the secret.",
            serious=False,
        )


def schedule(patient: Patient) -> Iterator[Problem]:
    deployed, account = patient.working_stack, patient.account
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
