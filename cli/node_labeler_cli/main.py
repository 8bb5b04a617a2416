"""The command line. Each command imports what it needs, so that --help loads neither boto3 nor kubernetes."""

import gc
from typing import Annotated

import typer
from typer import Argument, Option

from node_labeler import __version__
from node_labeler_cli import options as opt
from node_labeler_cli.commands.apply import apply
from node_labeler_cli.commands.plan import plan
from node_labeler_cli.exits import plain_errors
from node_labeler_cli.groups.options import enroll, unenroll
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
    """Give autoscaled Kubernetes nodes their role labels and taints from AWS tags.

    The exit code is 0 if all is well, 1 if the command found something that needs attention, and 2 if it
    could not run.
    """


@app.command()
def demo(
    keep: Annotated[
        bool, Option("--keep", help="Keep the sandbox running as a playground until you press Ctrl-C.")
    ] = False,
) -> None:
    """Watch instances get labelled in an offline sandbox.

    \b
    Examples:
      node-labeler demo
      node-labeler demo --keep
    """
    from node_labeler_cli.commands.demo import run_demo

    with plain_errors():
        code = run_demo(keep=keep)
    raise typer.Exit(code)


app.command()(plan)
app.command()(apply)
app.command()(enroll)
app.command()(unenroll)


@app.command()
def manifests(
    gate: Annotated[
        str | None,
        Option(
            metavar="SELECTOR",
            help="Also print the admission policy that puts the gate (a startup taint) on new Nodes "
            "that match this label selector.",
        ),
    ] = None,
    api_version: Annotated[
        opt.PolicyVersion,
        Option(
            help="The API version of the admission policy. Use v1 on Kubernetes 1.36 or later, "
            "and v1beta1 on earlier versions."
        ),
    ] = opt.PolicyVersion.V1,
    output: opt.Output = Format.TEXT,
    reader: Annotated[
        bool,
        Option(
            "--reader",
            help="Print the RBAC that plan and doctor need, for the group node-labeler-readers, "
            "in place of the functions' RBAC.",
        ),
    ] = False,
) -> None:
    """Print the Kubernetes manifests that the labeler needs.

    These are its RBAC rules and, with --gate, the admission policy that gates new Nodes.

    \b
    Examples:
      node-labeler manifests | kubectl apply -f -
      node-labeler manifests --reader | kubectl apply -f -
      node-labeler manifests --gate 'eks.amazonaws.com/nodegroup in (gpu,batch)'
    """
    from node_labeler_cli.commands.manifests import run_manifests

    with plain_errors():
        run_manifests(gate, api_version, output, reader=reader)


@app.command()
def package(
    output: Annotated[
        str, Option(metavar="DIR", help="The folder to write to. It is created if it does not exist.")
    ],
) -> None:
    """Build the files that you deploy with Terraform or sam deploy.

    This command writes layer.zip, launch.zip, sweep.zip and template.yaml. It needs a Python package index,
    but no AWS account. It replaces only files that it made itself.

    It compiles the bytecode with LAMBDA_PYTHON, or else with the first Python 3.13 among its own, python3.13
    and python3. If pip has no index set, it takes uv's from the environment or from the user's or system's
    uv.toml. It does not read a project's uv settings, or a password that uv keeps apart from the URL.

    \b
    Examples:
      node-labeler package --output node-labeler-package
    """
    from node_labeler_cli.commands.package import run_package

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
    read_cluster_tags: opt.ReadClusterTags = None,
) -> None:
    """Find what is wrong with an installation, and say how to fix it.

    It checks the stack, its access to the cluster, the hooks, every group's tags, the nodes' IAM roles and
    any stuck instances. If a group's Nodes do not appear, it also checks that group's user data.

    This command changes nothing. If you may invoke the launch function, it does so once, to check what that
    function can reach.

    \b
    Examples:
      node-labeler doctor --cluster prod
    """
    from node_labeler_cli.commands.doctor import run_doctor

    with plain_errors():
        code = run_doctor(
            Where(cluster, stack, profile, region, kubeconfig, context, vpc_id, read_cluster_tags), output
        )
    raise typer.Exit(code)


@app.command()
def check(
    paths: Annotated[
        list[str],
        Argument(metavar="PATH", help="The files or folders to check. Use - for standard input."),
    ],
    output: Annotated[
        opt.CheckFormat, Option("--format", help="How to print the findings.")
    ] = opt.CheckFormat.TEXT,
    strict: Annotated[
        bool, Option("--strict", help="Also exit with 1 if something could not be checked.")
    ] = False,
    allow_protected: Annotated[
        str,
        Option(
            metavar="KEYS",
            help="The protected keys that tags may set. Give the value of the stack's AllowProtected.",
        ),
    ] = "",
) -> None:
    """Search config files for labels that a kubelet would refuse.

    This command also validates any node-labeler: tags in the files. It needs no AWS account and no cluster.

    \b
    Examples:
      node-labeler check cluster.yaml infra/
      helm template ./chart | node-labeler check - --format github
    """
    from node_labeler_cli.commands.check import run_check

    gc.set_threshold(100_000)  # A large file is a large tree, which the collector would walk again and again.
    allowed = frozenset(allow_protected.replace(",", " ").split())
    raise typer.Exit(run_check(paths, output, allowed, strict=strict))
