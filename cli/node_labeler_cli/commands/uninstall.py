"""`node-labeler uninstall`: read what is there, decide, show, ask, and take the steps."""

from typing import Annotated

import typer
from typer import Option

from node_labeler_cli import options as opt
from node_labeler_cli.exits import plain_errors
from node_labeler_cli.options import Where


def uninstall(
    cluster: opt.Cluster = None,
    purge: Annotated[
        bool, Option("--purge", help="Also delete the labeler's tags, and its records on Nodes.")
    ] = False,
    force: Annotated[
        bool,
        Option(
            "--force",
            help="Go on even if new Nodes still get the gate. If the cluster cannot be reached, skip the "
            "Kubernetes steps.",
        ),
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the steps, and change nothing.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Take the steps without asking.")] = False,
    stack: opt.Stack = None,
    profile: opt.Profile = None,
    region: opt.Region = None,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.Context = None,
) -> None:
    """Remove the labeler from a cluster, in a safe order.

    This command removes the admission policy, the hooks, the RBAC, the gates on Nodes and the stack. It
    releases waiting instances first, and Nodes keep their labels and taints. It shows the steps and asks. If
    it stops half way, run it again.

    \b
    Examples:
      node-labeler uninstall --cluster prod --dry-run
      node-labeler uninstall --cluster prod --purge
    """
    # These are imported only now, so that --help loads neither boto3 nor kubernetes.
    from node_labeler_cli.install.question import may_write
    from node_labeler_cli.install.uninstall.decide import decide_removal
    from node_labeler_cli.install.uninstall.read import read_footprint
    from node_labeler_cli.install.uninstall.steps import Remover
    from node_labeler_cli.render.removal import show_end, show_removal, showing_step
    from node_labeler_cli.session.account import Account
    from node_labeler_cli.terminal import note

    with plain_errors():
        account = Account(Where(cluster, stack, profile, region, kubeconfig, context))
        note("Looking for what is installed...")
        footprint, api = read_footprint(account, force=force)
        removal = decide_removal(footprint, purge=purge, force=force)
        show_removal(removal, footprint)
        if removal.refusals:
            raise typer.Exit(1)
        if removal.steps and not may_write("Take these steps?", yes=yes, dry_run=dry_run):
            raise typer.Exit(0 if dry_run else 1)

        remover = Remover(account, api, footprint)
        for step in removal.steps:
            with showing_step(step, footprint) as report:
                remover.take(step, report)
        show_end(removal, footprint)
