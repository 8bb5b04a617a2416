"""`node-labeler apply`: connect, read, preview, render, confirm, write."""

from dataclasses import replace
from typing import Annotated

import typer
from typer import Option

from node_labeler_cli import options as opt
from node_labeler_cli.exits import plain_errors
from node_labeler_cli.options import Format, Where


def apply(
    cluster: opt.Cluster = None,
    group: opt.Groups = None,
    instance: opt.Instances = None,
    evict: opt.Evict = False,
    trust_instance_tags: opt.TrustInstanceTags = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Apply the plan without asking.")] = False,
    output: opt.Output = Format.TEXT,
    stack: opt.Stack = None,
    profile: opt.Profile = None,
    region: opt.Region = None,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.Context = None,
    vpc_id: opt.VpcId = None,
    read_cluster_tags: opt.ReadClusterTags = None,
) -> None:
    """Show the plan, and apply it if you agree.

    This command runs the same code as the Lambda functions, with your credentials, so it needs no stack.
    Applying the plan approves every loss of a label or taint that it shows. A role that only an instance's
    own tags give its serving Node also needs --trust-instance-tags. A Node whose plan changes before you
    answer, or would then harm a workload more than was shown, is left out.

    \b
    Examples:
      node-labeler apply --cluster prod
      node-labeler apply --cluster prod --group gpu --evict
    """
    # These are imported only now, so that --help loads neither boto3 nor kubernetes.
    from node_labeler_cli.errors import CannotRun
    from node_labeler_cli.preview.build import build_preview
    from node_labeler_cli.preview.recheck import leave_out, rows_beyond
    from node_labeler_cli.preview.selection import Selection
    from node_labeler_cli.render.json import apply_json
    from node_labeler_cli.render.text import show_applied, show_pending
    from node_labeler_cli.render.text_rows import count_rows, show_problems
    from node_labeler_cli.session.writing import WritingSession
    from node_labeler_cli.terminal import console, note, print_json

    where = Where(cluster, stack, profile, region, kubeconfig, context, vpc_id, read_cluster_tags)
    selection = Selection(
        groups=group or [],
        instances=instance or [],
        evict=evict,
        trust_instance_tags=trust_instance_tags,
        applying=True,
    )
    out = console(stderr=output is Format.JSON)
    with plain_errors():
        session = WritingSession(where)
        session.connect()
        session.refuse_dry_run()
        preview = build_preview(session.read(selection), None, session.details)
        show_pending(out, preview)

        left_out = []
        if preview.pending and not yes:
            if not _agrees():
                note("Nothing was changed.")
                raise typer.Exit(1)
            # A kubelet can change its own Node's plan at any time, so one that has must not stop the others.
            shown, reading = preview, session.read_again(selection)
            preview = build_preview(reading, None, session.details)
            left_out = rows_beyond(shown, preview)
            if left_out:
                preview = leave_out(preview, left_out, reading, session.details)
                if not preview.pending:
                    raise CannotRun(
                        "The plan changed while you were deciding, so nothing was applied. Run it again."
                    )
                show_problems(out, left_out)

        written = {}
        if preview.pending:
            note(f"Applying to {count_rows(preview.pending)}...")
            written = session.write(preview.pending)
            show_applied(out, list(written.values()))
        rows = [written.get(row.key, row) for row in preview.rows]
        if output is Format.JSON:
            print_json(apply_json(replace(preview, rows=[*rows, *left_out])))
        fails = bool(left_out) or any(row.is_problem for row in rows)
    raise typer.Exit(1 if fails else 0)


def _agrees() -> bool:
    from node_labeler_cli.errors import CannotRun
    from node_labeler_cli.terminal import ask

    answer = ask("Apply this plan?")
    if answer is None:
        raise CannotRun("There is no input to read an answer from. Pass --yes to apply without asking.")
    return answer
