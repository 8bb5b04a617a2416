"""`node-labeler install`: find the facts, choose, show, ask, write, and check."""

from typing import Annotated

import typer
from typer import Option

from node_labeler_cli import options as opt
from node_labeler_cli.exits import plain_errors
from node_labeler_cli.options import Format, Where


def install(
    cluster: opt.Cluster = None,
    notify: Annotated[
        list[str] | None,
        Option(metavar="ADDRESS", help="Send the alarms to this e-mail address. You can repeat this option."),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Set a stack parameter. You can repeat this option."),
    ] = None,
    no_rbac: Annotated[bool, Option("--no-rbac", help="Leave the RBAC to another tool.")] = False,
    server: Annotated[
        str | None,
        Option(metavar="URL", help="Off EKS, the API server's address as the functions reach it."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would be done, and stop.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    output: opt.Output = Format.TEXT,
    stack: opt.Stack = None,
    profile: opt.Profile = None,
    region: opt.Region = None,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.Context = None,
) -> None:
    """Install the labeler for a cluster, or upgrade it.

    It finds how the functions can reach the cluster, shows what it will do, and asks. It then applies the
    RBAC, deploys the stack, runs one sweep, and makes doctor's checks. You can run it again at any time, to
    upgrade, to change a parameter, or to go on after a failure.

    If the cluster's endpoint is private, run this in a network that reaches it. The functions then go in the
    cluster's VPC, in subnets that have a NAT gateway or endpoints for ec2, autoscaling and eks.

    For a cluster that is not on EKS, pass an administrator's --kubeconfig or --context.

    \b
    Examples:
      node-labeler install --cluster prod --notify oncall@example.com
      node-labeler install --cluster prod --set WaitSeconds=120 --dry-run
      node-labeler install --cluster edge --context edge --server https://edge.example.com:6443
    """
    # These are imported only now, so that --help loads neither boto3 nor kubernetes.
    from node_labeler_cli.errors import CannotRun
    from node_labeler_cli.install.choose import choose
    from node_labeler_cli.install.discover import discover
    from node_labeler_cli.install.installations import find_installations
    from node_labeler_cli.install.outlook import check_health, preview_install
    from node_labeler_cli.install.parameters import given_values, settings_of
    from node_labeler_cli.install.question import may_write
    from node_labeler_cli.install.reach import reach_cluster
    from node_labeler_cli.install.request import parse_request
    from node_labeler_cli.install.steps import carry_out
    from node_labeler_cli.render.install import install_json, show_health, show_install_plan
    from node_labeler_cli.session.account import Account
    from node_labeler_cli.terminal import console, note, print_json

    where = Where(cluster, stack, profile, region, kubeconfig, context)
    with plain_errors():
        if output is Format.JSON and not dry_run:
            raise CannotRun("--format json prints what would be done. Add --dry-run.")
        request = parse_request(
            assignments=assignments or [], addresses=notify or [], server=server, applies_rbac=not no_rbac
        )
        account = Account(where)
        installations = find_installations(account)
        api = reach_cluster(account, settings_of(given_values(request, installations)))
        plan = choose(request, discover(account, api, installations, request))

        if output is Format.JSON:
            print_json(install_json(plan))
        else:
            show_install_plan(console(), plan, preview_install(account, plan))
        if plan.problems:
            raise typer.Exit(1)
        question = f"Install node-labeler for {plan.cluster} in {account.region}?"
        if not may_write(question, yes=yes, dry_run=dry_run):
            raise typer.Exit(0 if dry_run else 1)

        try:
            sweep_failure = carry_out(account, api, plan)
        except KeyboardInterrupt:
            note(
                "Stopped. A deploy that has begun goes on in AWS. Run install again, or uninstall.", "yellow"
            )
            raise typer.Exit(130) from None
        note("Checking the installation...")
        health = check_health(where, plan, sweep_failure)
        show_health(console(), health)
    raise typer.Exit(health.exit_code)
