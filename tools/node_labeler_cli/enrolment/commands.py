"""The options of `enroll` and `unenroll`.

Each imports its work only when it runs, so that --help is quick.
"""

from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from node_labeler_cli import options as opt
from node_labeler_cli.exits import plain_errors
from node_labeler_cli.options import Format, Snippet, Where


class DefaultResult(StrEnum):
    ABANDON = "ABANDON"
    CONTINUE = "CONTINUE"


def enroll(
    group: Annotated[list[str], Argument(metavar="GROUP...", help=opt.GROUP_HELP)],
    role: Annotated[list[str] | None, Option(metavar="NAME", help="A role. Repeatable.")] = None,
    label: Annotated[list[str] | None, Option(metavar="K=V", help="A label. Repeatable.")] = None,
    taint: Annotated[list[str] | None, Option(metavar="K=V:EFFECT", help="A taint. Repeatable.")] = None,
    write: Annotated[bool, Option("--apply", help="Write the tags and the hook now.")] = False,
    output: Annotated[
        Snippet | None, Option("--format", help="By default, the tool that the group's tags point to.")
    ] = None,
    cluster: opt.Cluster = None,
    stack: opt.Stack = None,
    profile: opt.Profile = None,
    region: opt.Region = None,
    no_hook: Annotated[bool, Option("--no-hook", help="Only tags, so that no launch can be held.")] = False,
    no_autoscaler_tags: Annotated[
        bool, Option("--no-autoscaler-tags", help="Add no node-template tags for Cluster Autoscaler.")
    ] = False,
    default_result: Annotated[
        DefaultResult | None, Option(case_sensitive=False, help="What happens when the hook times out.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask before a loss or a new hook.")] = False,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.Context = None,
    vpc_id: opt.VpcId = None,
) -> None:
    """Print the tags and hook of one or more groups, or write them.

    The roles, labels or taints that you give replace those of the same kind on the group. Each may
    hold references, such as @pool, and conditions, which limit only the option that they stand in.

    \b
    Examples:
      node-labeler enroll gpu --cluster prod --taint gpu=true:NoSchedule
      node-labeler enroll gpu --cluster prod --role gpu --format terraform
      node-labeler enroll gpu --cluster prod --role gpu --apply
      node-labeler enroll web api --cluster prod --role app --no-hook --apply
      node-labeler enroll web api --cluster prod --role @pool
      node-labeler enroll web --taint 'if:capacity-type=spot spot:NoSchedule'
    """
    from node_labeler_cli.enrolment.enroll import run_enroll

    asked = {
        kind: items for kind, items in {"roles": role, "labels": label, "taints": taint}.items() if items
    }
    with plain_errors():
        code = run_enroll(
            Where(cluster, stack, profile, region, kubeconfig, context, vpc_id),
            group,
            asked,
            output,
            write=write,
            hook=not no_hook,
            autoscaler_tags=not no_autoscaler_tags,
            default_result=default_result.value if default_result else None,
            yes=yes,
        )
    if code:
        raise typer.Exit(code)


def unenroll(
    group: Annotated[str, Argument(metavar="GROUP", help=opt.GROUP_HELP)],
    write: Annotated[bool, Option("--apply", help="Do it now, instead of printing the commands.")] = False,
    keep_tags: Annotated[
        bool, Option("--keep-tags", help="Remove only the hook, so that Nodes keep their labels and taints.")
    ] = False,
    output: opt.Output = Format.TEXT,
    cluster: opt.Cluster = None,
    stack: opt.Stack = None,
    profile: opt.Profile = None,
    region: opt.Region = None,
) -> None:
    """Remove a group's hook and tags, safely.

    Releases its waiting instances first. Refuses, with exit code 1, while the group's user data
    still registers the gate.

    \b
    Examples:
      node-labeler unenroll gpu --cluster prod
      node-labeler unenroll gpu --cluster prod --apply
    """
    from node_labeler_cli.enrolment.unenroll import run_unenroll

    with plain_errors():
        code = run_unenroll(
            Where(cluster, stack, profile, region), group, output, write=write, keep_tags=keep_tags
        )
    raise typer.Exit(code)
