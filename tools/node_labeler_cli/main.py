"""The command line. Each command imports what it needs, so that --help loads neither boto3 nor kubernetes."""

from typing import Annotated

import typer
from typer import Argument, Option

from node_labeler import __version__
from node_labeler_cli import options as opt
from node_labeler_cli.enrolment.commands import enroll as enroll
from node_labeler_cli.enrolment.commands import unenroll as unenroll
from node_labeler_cli.exits import plain_errors
from node_labeler_cli.options import Format, Where

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"node-labeler {__version__}")
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Role labels and taints for autoscaled Kubernetes nodes, from AWS tags.

    Exit codes: 0 fine, 1 findings, 2 could not run.
    """


@app.command()
def demo(
    keep: Annotated[
        bool, Option("--keep", help="Leave the sandbox up as a playground, until Ctrl-C.")
    ] = False,
) -> None:
    """Watch instances get labelled, offline.

    \b
    Examples:
      node-labeler demo
      node-labeler demo --keep
    """
    from node_labeler_cli.demo import run_demo

    with plain_errors():
        code = run_demo(keep=keep)
    raise typer.Exit(code)


@app.command()
def plan(
    cluster: opt.Cluster = None,
    group: opt.Groups = None,
    instance: opt.Instances = None,
    evict: opt.Evict = False,
    unfold: opt.Unfold = False,
    output: opt.Output = Format.TEXT,
    stack: opt.Stack = None,
    profile: opt.Profile = None,
    region: opt.Region = None,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.Context = None,
    vpc_id: opt.VpcId = None,
    tag: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUE", help="Preview setting this tag on --group, or else the cluster. Repeatable."
        ),
    ] = None,
    untag: Annotated[
        list[str] | None,
        Option(
            metavar="KEY", help="Preview deleting this tag from --group, or else the cluster. Repeatable."
        ),
    ] = None,
    read_cluster_tags: opt.ReadClusterTags = False,
) -> None:
    """Show each instance, its Node, and what would change.

    Writes nothing. Exits 1 if changes or problems are pending.

    \b
    Examples:
      node-labeler plan --cluster prod
      node-labeler plan --cluster prod --group gpu --format json
      node-labeler plan --cluster prod --group gpu --untag node-labeler:taints
      node-labeler plan --cluster prod --read-cluster-tags --tag node-labeler:roles=@pool
    """
    from node_labeler_cli.edits import parse_edit
    from node_labeler_cli.plan import Selection, run_plan

    where = Where(cluster, stack, profile, region, kubeconfig, context, vpc_id, read_cluster_tags)
    with plain_errors():
        selection, edit = Selection(group or [], instance or [], evict), parse_edit(tag or [], untag or [])
        code = run_plan(where, selection, output, unfold=unfold, edit=edit)
    raise typer.Exit(code)


@app.command()
def apply(
    cluster: opt.Cluster = None,
    group: opt.Groups = None,
    instance: opt.Instances = None,
    evict: opt.Evict = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    output: opt.Output = Format.TEXT,
    stack: opt.Stack = None,
    profile: opt.Profile = None,
    region: opt.Region = None,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.Context = None,
    vpc_id: opt.VpcId = None,
    read_cluster_tags: opt.ReadClusterTags = False,
) -> None:
    """Show the plan, ask, and make it so.

    Runs the functions' own flow with your credentials, so it needs no stack. It approves the losses
    that it shows, whatever MaxRemovals is.

    \b
    Examples:
      node-labeler apply --cluster prod
      node-labeler apply --cluster prod --group gpu --evict
    """
    from node_labeler_cli.apply import run_apply
    from node_labeler_cli.plan import Selection

    where = Where(cluster, stack, profile, region, kubeconfig, context, vpc_id, read_cluster_tags)
    with plain_errors():
        code = run_apply(where, Selection(group or [], instance or [], evict), output, yes=yes)
    raise typer.Exit(code)


app.command()(enroll)
app.command()(unenroll)


@app.command()
def manifests(
    gate: Annotated[
        str | None,
        Option(metavar="SELECTOR", help="Also print the policy that gates Nodes with these labels."),
    ] = None,
    api_version: Annotated[
        opt.PolicyVersion, Option(help="The policy's: v1 from Kubernetes 1.36, v1beta1 before.")
    ] = opt.PolicyVersion.V1,
    output: opt.Output = Format.TEXT,
) -> None:
    """Print the RBAC, and the gate's admission policy.

    \b
    Examples:
      node-labeler manifests | kubectl apply -f -
      node-labeler manifests --gate 'eks.amazonaws.com/nodegroup in (gpu,batch)'
    """
    from node_labeler_cli.manifests import run_manifests

    with plain_errors():
        run_manifests(gate, api_version, output)


@app.command()
def package(
    output: Annotated[str, Option(metavar="DIR", help="The folder to write to. It is made if need be.")],
) -> None:
    """Build the zips and the template that Terraform or sam deploy takes.

    Writes layer.zip, launch.zip, sweep.zip and template.yaml. Needs a Python package index, and no AWS
    account. It replaces only files that it made.

    \b
    Examples:
      node-labeler package --output node-labeler-package
    """
    from node_labeler_cli.package.run import run_package

    with plain_errors():
        run_package(output)


@app.command()
def doctor(
    cluster: opt.Cluster = None,
    output: opt.Output = Format.TEXT,
    stack: opt.Stack = None,
    profile: opt.Profile = None,
    region: opt.Region = None,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.Context = None,
    vpc_id: opt.VpcId = None,
    read_cluster_tags: opt.ReadClusterTags = False,
) -> None:
    """Find what is wrong with an installation, and say how to fix it.

    Writes nothing. Invokes the launch function once, to see the cluster as it does.

    \b
    Examples:
      node-labeler doctor --cluster prod
    """
    from node_labeler_cli.doctor.run import run_doctor

    with plain_errors():
        code = run_doctor(
            Where(cluster, stack, profile, region, kubeconfig, context, vpc_id, read_cluster_tags), output
        )
    raise typer.Exit(code)


@app.command()
def check(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Files, folders, or - for standard input.")],
    output: Annotated[
        opt.CheckFormat, Option("--format", help="How to print the findings.")
    ] = opt.CheckFormat.TEXT,
    strict: Annotated[bool, Option("--strict", help="Exit 1 for what could not be judged, too.")] = False,
    allow_protected: Annotated[
        str, Option(metavar="KEYS", help="The stack's AllowProtected, for judging tags.")
    ] = "",
) -> None:
    """Find labels that a kubelet would refuse, in config files.

    Also validates any node-labeler: tags. Needs no AWS account and no cluster.

    \b
    Examples:
      node-labeler check cluster.yaml infra/
      helm template ./chart | node-labeler check - --format github
    """
    from node_labeler_cli.check.run import run_check

    allowed = frozenset(allow_protected.replace(",", " ").split())
    raise typer.Exit(run_check(paths, output, allowed, strict=strict))
