"""`node-labeler unenroll`: take a group's hook and tags off, or print how. It never reads the cluster."""

from typing import Annotated

import typer
from typer import Argument, Option

from node_labeler_cli import options as opt
from node_labeler_cli.exits import plain_errors
from node_labeler_cli.options import Format, Where


def unenroll(
    group: Annotated[str, Argument(metavar="GROUP", help=opt.GROUP_HELP)],
    write: Annotated[
        bool, Option("--apply", help="Make the changes, instead of printing the commands.")
    ] = False,
    keep_tags: Annotated[
        bool, Option("--keep-tags", help="Remove only the hook, so that Nodes keep their labels and taints.")
    ] = False,
    output: opt.Output = Format.TEXT,
    cluster: opt.Cluster = None,
    stack: opt.Stack = None,
    profile: opt.Profile = None,
    region: opt.Region = None,
) -> None:
    """Safely remove a group's hook and tags.

    This command first releases the instances that are waiting on the hook. If the group's user data still
    registers the gate, the command changes nothing and exits with 1.

    \b
    Examples:
      node-labeler unenroll gpu --cluster prod
      node-labeler unenroll gpu --cluster prod --apply
    """
    # These are imported only now, so that --help loads neither boto3 nor kubernetes.
    from node_labeler_cli.groups.advice import unenrolment_warnings
    from node_labeler_cli.groups.gate import places_with_gate
    from node_labeler_cli.groups.hooks import GroupHooks
    from node_labeler_cli.groups.removal import foresee_unenrolment, unenrol
    from node_labeler_cli.groups.target import find_targets
    from node_labeler_cli.groups.unenrolment import keep_every_tag, plan_unenrolment
    from node_labeler_cli.render.unenrolment import (
        show_cautions,
        show_refusal,
        show_unenrolment,
        unenrolment_json,
    )
    from node_labeler_cli.session.session import Session
    from node_labeler_cli.terminal import print_json

    where = Where(cluster, stack, profile, region)
    with plain_errors():
        session, (target,) = find_targets(Session(where), [group])
        account = session.account
        settings = session.settings
        gated = places_with_gate(account, target)
        if gated:
            show_refusal(gated)
            if output is Format.JSON:
                print_json({"group": target.name, "refused": gated})
            raise typer.Exit(1)

        if keep_tags:
            edit = keep_every_tag(target)
        else:
            edit = plan_unenrolment(target, settings.allow_protected)
        show_cautions(unenrolment_warnings(edit, settings, installed=session.stack is not None))

        hooks = GroupHooks(account, settings.hook_name)
        if write:
            result = unenrol(account, hooks, edit)
        else:
            result = foresee_unenrolment(hooks, edit)

        if output is Format.JSON:
            print_json(unenrolment_json(result, where, settings.cluster_name))
        else:
            show_unenrolment(result, where, settings.cluster_name)
