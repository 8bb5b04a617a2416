"""`node-labeler unenroll`: take a group's hook and tags off, or print how. It works with the cluster down."""

from typing import Annotated

import typer
from typer import Argument, Option

from node_labeler_cli import options as opt
from node_labeler_cli.exits import plain_errors
from node_labeler_cli.options import Format, Where


def unenroll(
    group: Annotated[str | None, Argument(metavar="GROUP", help=opt.GROUP_HELP)] = None,
    every_group: Annotated[bool, Option("--all", help="Take every group of the cluster.")] = False,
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
    kubeconfig: opt.Kubeconfig = None,
    context: opt.Context = None,
) -> None:
    """Safely remove a group's hook and tags.

    This command first releases the instances that are waiting on the hook. If a group's user data still
    registers the gate, the command changes nothing and exits with 1.

    \b
    Examples:
      node-labeler unenroll gpu --cluster prod
      node-labeler unenroll gpu --cluster prod --apply
      node-labeler unenroll --all --cluster prod --keep-tags --apply
    """
    # These are imported only now, so that --help loads neither boto3 nor kubernetes.
    from node_labeler_cli.groups.every_group import check_choice, groups_of_cluster
    from node_labeler_cli.groups.gate import gated_groups
    from node_labeler_cli.groups.hooks import GroupHooks
    from node_labeler_cli.groups.removal import foresee_unenrolment, unenrol
    from node_labeler_cli.groups.target import find_targets
    from node_labeler_cli.groups.unenrolment import keep_every_tag, plan_unenrolment
    from node_labeler_cli.render.unenrolment import UnenrolmentReport
    from node_labeler_cli.session.session import Session

    where = Where(cluster, stack, profile, region, kubeconfig, context)
    names = [] if group is None else [group]
    with plain_errors():
        check_choice(names, every_group=every_group)
        session = Session(where)
        if every_group:
            groups = groups_of_cluster(session)
        else:
            session, groups = find_targets(session, names)
        account = session.account
        settings = session.settings
        hooks = GroupHooks(account, settings.hook_name)
        if keep_tags:
            edits = [keep_every_tag(each) for each in groups]
        else:
            edits = [plan_unenrolment(each, settings.allow_protected) for each in groups]
        if every_group:
            edits = [edit for edit in edits if edit.removed or hooks.find(edit.group.name)]

        report = UnenrolmentReport(where, settings, as_json=output is Format.JSON, several=every_group)
        gated = gated_groups(account, [edit.group for edit in edits])
        if gated:
            report.refuse(gated)
            raise typer.Exit(1)

        report.caution(edits, installed=session.stack is not None, has_brake=session.has_brake)
        results = []
        for edit in edits:
            if write:
                result = unenrol(account, hooks, edit)
            else:
                result = foresee_unenrolment(hooks, edit)
            report.show(result)
            results.append(result)
        report.finish(results)
