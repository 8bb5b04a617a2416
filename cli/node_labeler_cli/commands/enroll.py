"""`node-labeler enroll`: plan each group's edit. Then print it, or preview, ask and write."""

from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from node_labeler_cli import options as opt
from node_labeler_cli.exits import plain_errors
from node_labeler_cli.options import Snippet, Where


class DefaultResult(StrEnum):
    ABANDON = "ABANDON"
    CONTINUE = "CONTINUE"


def enroll(
    group: Annotated[list[str] | None, Argument(metavar="GROUP", help=opt.GROUP_HELP)] = None,
    every_group: Annotated[
        bool,
        Option(
            "--all",
            help="Take every group of the cluster. This skips, and names, a control plane's groups, those "
            "whose owner would delete the hook, and those that no tag gives anything.",
        ),
    ] = False,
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
      node-labeler enroll --all --cluster prod --role @pool-name
      node-labeler enroll web --taint 'if:capacity-type=spot cheap:NoSchedule'
    """
    # These are imported only now, so that --help loads neither boto3 nor kubernetes.
    from node_labeler_cli.errors import CannotRun
    from node_labeler_cli.groups.confirm import confirm, count_losses
    from node_labeler_cli.groups.every_group import check_choice
    from node_labeler_cli.groups.prepare import EnrolmentRequest, prepare_enrolments, prepare_every_group
    from node_labeler_cli.groups.signs import owning_tool
    from node_labeler_cli.groups.target import find_targets
    from node_labeler_cli.groups.write import check_tag_limit, write_enrolments
    from node_labeler_cli.render.enrolment import (
        show_cautions,
        show_enrolled,
        show_how_to_approve,
        show_skipped,
    )
    from node_labeler_cli.render.snippets.formats import all_as_json, render, render_all
    from node_labeler_cli.render.text_losses import show_losses
    from node_labeler_cli.session.session import Session
    from node_labeler_cli.terminal import console, note, print_json

    where = Where(cluster, stack, profile, region, kubeconfig, context, vpc_id, read_cluster_tags)
    names = group or []
    several = every_group or len(names) > 1
    as_json = output is Snippet.JSON
    with plain_errors():
        check_choice(names, every_group=every_group)
        request = EnrolmentRequest(
            roles=role or [],
            labels=label or [],
            taints=taint or [],
            autoscaler_tags=not no_autoscaler_tags,
            hook=not no_hook,
            default_result=default_result.value if default_result else None,
        )
        session = Session(where)
        skipped: dict[str, str] = {}
        if every_group:
            edits, skipped = prepare_every_group(session, request)
        else:
            session, groups = find_targets(session, names)
            edits = prepare_enrolments(session, groups, request)
        account = session.account
        settings = session.settings
        show_skipped(skipped)
        if not edits:
            raise CannotRun(
                f"{settings.cluster_name} has no group to enrol. --all finds a group by a tag that names the "
                "cluster, by its hook or by its Nodes. To enrol any other, name it."
            )
        for edit in edits:
            show_cautions(edit, settings, writing=write, format_given=bool(output), name_the_group=several)

        if write:
            check_tag_limit(edits)
            losses = count_losses(session, edits)
            show_losses(console(stderr=True), losses)
            if not yes and not confirm(account, edits, losses):
                note("Nothing was changed.")
                raise typer.Exit(1)
            write_enrolments(account, edits, on_written=None if as_json else show_enrolled)
            if any(key.waiting for key in losses.keys):
                show_how_to_approve(console(stderr=as_json), edits, where, settings.cluster_name)

        if as_json and several:
            print_json(all_as_json(edits, skipped))
        elif as_json or not write:
            kinds = [output or owning_tool(edit.group) for edit in edits]
            if several:
                print(render_all(edits, kinds, where, settings.cluster_name, account.region), end="")
            else:
                print(render(edits[0], kinds[0], where, settings.cluster_name, account.region), end="")
