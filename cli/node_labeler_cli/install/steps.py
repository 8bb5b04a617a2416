"""Carry out the plan. Each step does only what is still missing, so a second run finishes the first."""

from collections.abc import Mapping

from node_labeler.kube.api import Api
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.install.bucket import Bucket
from node_labeler_cli.install.choose import InstallPlan
from node_labeler_cli.install.credentials import store_new_token
from node_labeler_cli.install.deploy import Deployer
from node_labeler_cli.install.facts import Presence
from node_labeler_cli.install.first_sweep import run_first_sweep, wait_for_sweep_alarm
from node_labeler_cli.install.notify import subscribe
from node_labeler_cli.install.objects import apply_object, title_of
from node_labeler_cli.install.progress import long_step
from node_labeler_cli.install.rbac import rbac_objects
from node_labeler_cli.install.upload import create_bucket, upload_package
from node_labeler_cli.package.build import build_package
from node_labeler_cli.session.account import Account, Stack
from node_labeler_cli.terminal import note


def carry_out(account: Account, api: Api, plan: InstallPlan) -> str | None:
    """Return why the first sweep failed, if it did."""
    # The build comes first, since it can fail for reasons of this machine and writes nothing.
    note("Building the package...")
    files = build_package()

    _apply_rbac(api, plan)
    _renew_token(account, api, plan)
    template = _upload(account, plan, files)
    stack = _deploy(account, plan, template)
    sweep_failure = _sweep(account, stack)
    _subscribe(account, plan, stack)
    return sweep_failure


def _apply_rbac(api: Api, plan: InstallPlan) -> None:
    if not plan.request.applies_rbac:
        return
    for manifest in rbac_objects(for_token=plan.keeps_token):
        if apply_object(api, manifest):
            note(f"Applied the {title_of(manifest)}.")


def _renew_token(account: Account, api: Api, plan: InstallPlan) -> None:
    if plan.renewal:
        end = store_new_token(account, api, plan.cluster, plan.renewal.address)
        note(f"Stored a token that expires at {end}. Once half its life is gone, this command renews it.", "")


def _upload(account: Account, plan: InstallPlan, files: Mapping[str, bytes]) -> str:
    bucket = Bucket.of(account)
    with long_step("Uploading the package") as report:
        if plan.facts.bucket is Presence.MISSING and bucket.tags() is None:
            report(f"Creating the bucket {bucket.name}")
            create_bucket(bucket)
        return upload_package(bucket, plan.cluster, files, report)


def _deploy(account: Account, plan: InstallPlan, template: str) -> Stack:
    with long_step(f"Deploying the stack {plan.stack_name}") as report:
        deployer = Deployer(account, plan.stack_name, report)
        changed = deployer.deploy(template, plan.parameters, plan.facts.installations.stack)
    note("The stack is deployed." if changed else "The stack was up to date.")
    return Stack.of(account.ask("cloudformation:DescribeStacks", StackName=plan.stack_name)["Stacks"][0])


def _sweep(account: Account, stack: Stack) -> str | None:
    with long_step("Running one sweep") as report:
        failure = run_first_sweep(account, stack, report)
        if failure is None:
            wait_for_sweep_alarm(account, stack, report)
    return failure


def _subscribe(account: Account, plan: InstallPlan, stack: Stack) -> None:
    if not plan.request.addresses:
        return
    if "AlarmTopic" not in stack.outputs:
        raise CannotRun(f"The stack {stack.name} does not show its topic yet. Run this again in a minute.")
    for address in subscribe(account, stack.outputs["AlarmTopic"], plan.request.addresses):
        note(f"Subscribed {address}. It gets no alarm until someone follows the link in AWS's e-mail.", "")
