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
    group: Annotated[list[str], Argument(metavar="GROUP", help=opt.GROUP_HELP)],
    role: Annotated[
        list[str] | None, Option(metavar="NAME", help="Give the Nodes this role. You can repeat this option.")
    ] = None,
    label: Annotated[
        list[str] | None, Option(metavar="K=V", help="Give the Nodes this label. You can repeat this option.")
    ] = None,
    taint: Annotated[
        list[str] | None,
        Option(metavar="K=V:EFFECT", help="Give the Nodes this taint. You can repeat this option."),
    ] = None,
    write: Annotated[
        bool, Option("--apply", help="Write the tags and the hook, instead of printing them.")
    ] = False,
    output: Annotated[
        Snippet | None,
        Option(
            "--format",
            help="The format to print. By default, the command works out from the group's tags which tool "
            "manages the group, and uses that tool's format.",
        ),
    ] = None,
    cluster: opt.Cluster = None,
    stack: opt.Stack = None,
    profile: opt.Profile = None,
    region: opt.Region = None,
    no_hook: Annotated[
        bool, Option("--no-hook", help="Add the tags but no hook, so that no launch can be held.")
    ] = False,
    no_autoscaler_tags: Annotated[
        bool, Option("--no-autoscaler-tags", help="Do not add node-template tags for Cluster Autoscaler.")
    ] = False,
    default_result: Annotated[
        DefaultResult | None,
        Option(
            case_sensitive=False,
            help="What happens when the hook times out, as it does if the labeler is down. CONTINUE lets the "
            "instance into service, and ABANDON terminates it. Without this option, a new hook gets "
            "CONTINUE, and a hook that exists stays as it is.",
        ),
    ] = None,
    yes: Annotated[
        bool, Option("--yes", help="Do not ask before adding a hook or making Nodes lose a label or taint.")
    ] = False,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.Context = None,
    vpc_id: opt.VpcId = None,
    read_cluster_tags: opt.ReadClusterTags = None,
) -> None:
    """Give groups their tags and lifecycle hook.

    Without --apply, this command only prints the changes.

    The roles, labels or taints that you give replace those of the same kind on the group. Each option may
    contain references, such as @pool-name, and the conditions if: and unless:. A condition applies only to
    the option that contains it. Give none if other tags, such as the cluster's, already give the group its
    keys.

    \b
    Examples:
      node-labeler enroll gpu --cluster prod --taint gpu=true:NoSchedule
      node-labeler enroll gpu --cluster prod --role gpu --format terraform
      node-labeler enroll gpu --cluster prod --role gpu --apply
      node-labeler enroll web api --cluster prod --role app --no-hook --apply
      node-labeler enroll web api --cluster prod --role @pool-name
      node-labeler enroll web --taint 'if:capacity-type=spot cheap:NoSchedule'
    """
    from node_labeler_cli.commands.enroll import run_enroll

    asked = {
        kind: items for kind, items in {"roles": role, "labels": label, "taints": taint}.items() if items
    }
    with plain_errors():
        code = run_enroll(
            Where(cluster, stack, profile, region, kubeconfig, context, vpc_id, read_cluster_tags),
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
    from node_labeler_cli.commands.unenroll import run_unenroll

    with plain_errors():
        code = run_unenroll(
            Where(cluster, stack, profile, region), group, output, write=write, keep_tags=keep_tags
        )
    raise typer.Exit(code)
