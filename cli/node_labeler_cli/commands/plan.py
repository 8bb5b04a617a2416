"""`node-labeler plan`: connect, read, preview, render."""

from typing import Annotated

import typer
from typer import Option

from node_labeler_cli import options as opt
from node_labeler_cli.exits import plain_errors
from node_labeler_cli.options import FailOn, PlanFormat, Where


def plan(
    cluster: opt.Cluster = None,
    group: opt.Groups = None,
    instance: opt.Instances = None,
    evict: opt.Evict = False,
    trust_instance_tags: opt.TrustInstanceTags = False,
    unfold: opt.Unfold = False,
    output: Annotated[
        PlanFormat,
        Option("--format", help="How to print the result. markdown is a comment for a pull request."),
    ] = PlanFormat.TEXT,
    stack: opt.Stack = None,
    profile: opt.Profile = None,
    region: opt.Region = None,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.Context = None,
    vpc_id: opt.VpcId = None,
    tag: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUE",
            help="Preview setting this tag on the group that --group names, or on the cluster if there is "
            "no --group. You can repeat this option.",
        ),
    ] = None,
    untag: Annotated[
        list[str] | None,
        Option(
            metavar="KEY",
            help="Preview deleting this tag from the group that --group names, or from the cluster if there "
            "is no --group. You can repeat this option.",
        ),
    ] = None,
    read_cluster_tags: opt.ReadClusterTags = None,
    terraform_plan: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="Preview a Terraform plan, as terraform show -json prints it. Use - for standard input. "
            "You can repeat this option, and a file may hold one plan on each line.",
        ),
    ] = None,
    fail_on: Annotated[
        FailOn,
        Option(
            help="When to exit with 1. invalid: a tag would be wrong. unapproved: also if anything else is "
            "not safe, such as a loss with no approval on a Node or on a pool's next Node. change: also on "
            "any change to a Node, or any problem."
        ),
    ] = FailOn.CHANGE,
) -> None:
    """Show each instance, its Node, and what would change.

    It also reports losses, the workloads that they would harm, firing alarms, refused writes, gates that
    nothing will lift, and tags that are not read or are out of date.

    This command changes nothing. By default, it exits with 1 if there are pending changes or problems.

    \b
    Examples:
      node-labeler plan --cluster prod
      node-labeler plan --cluster prod --group gpu --format json
      node-labeler plan --cluster prod --group gpu --untag node-labeler:taints
      node-labeler plan --cluster prod --tag node-labeler:roles=@pool-name
      node-labeler plan --cluster prod --terraform-plan plan.json --fail-on unapproved
    """
    # These are imported only now, so that --help loads neither boto3 nor kubernetes.
    from node_labeler_cli.errors import CannotRun
    from node_labeler_cli.preview.build import build_preview
    from node_labeler_cli.preview.edits import parse_edit
    from node_labeler_cli.preview.selection import Selection
    from node_labeler_cli.preview.terraform.sensitive import without_secrets
    from node_labeler_cli.render.json import plan_json
    from node_labeler_cli.render.markdown import comment
    from node_labeler_cli.render.sentences import why_it_fails
    from node_labeler_cli.render.text import show_plan
    from node_labeler_cli.session.plan_file import read_plans
    from node_labeler_cli.session.proposals import proposal_of_edit, proposal_of_plan
    from node_labeler_cli.session.session import Session
    from node_labeler_cli.terminal import console, note, print_json

    where = Where(cluster, stack, profile, region, kubeconfig, context, vpc_id, read_cluster_tags)
    selection = Selection(
        groups=group or [], instances=instance or [], evict=evict, trust_instance_tags=trust_instance_tags
    )
    with plain_errors():
        edit = parse_edit(tag or [], untag or [])
        if terraform_plan and (edit or selection.is_narrow):
            raise CannotRun(
                "--terraform-plan judges a whole plan. Leave out --tag, --untag, --group and --instance."
            )
        changes = read_plans(terraform_plan) if terraform_plan else None

        session = Session(where)
        session.connect()
        reading = session.read(selection)
        proposal = None
        if changes is not None:
            proposal = proposal_of_plan(session, reading, changes)
        elif edit:
            proposal = proposal_of_edit(session, reading, edit)
        preview = build_preview(reading, proposal, session.details, alarms=session.read_alarms())
        preview = session.with_rbac_warning(preview)
        shown = without_secrets(preview, changes or [], reading.snapshot)

        match output:
            case PlanFormat.JSON:
                print_json(plan_json(shown))
            case PlanFormat.MARKDOWN:
                print(comment(shown))
            case PlanFormat.TEXT:
                with_verdict = proposal is not None or fail_on is not FailOn.CHANGE
                show_plan(console(), shown, with_verdict=with_verdict, unfold=unfold)

        fails = preview.verdict.fails(fail_on)
        if fail_on is FailOn.CHANGE and changes is None and preview.needs_attention:
            fails = True
        if fails and proposal is not None and preview.verdict.safe:
            note(why_it_fails(preview))
    raise typer.Exit(1 if fails else 0)
