"""The command line. Each command imports what it needs, so that --help loads neither boto3 nor kubernetes."""

from typing import Annotated

import typer
from typer import Option

from node_labeler import __version__
from node_labeler_cli.commands.apply import apply
from node_labeler_cli.commands.check import check
from node_labeler_cli.commands.demo import demo
from node_labeler_cli.commands.doctor import doctor
from node_labeler_cli.commands.enroll import enroll
from node_labeler_cli.commands.install import install
from node_labeler_cli.commands.manifests import manifests
from node_labeler_cli.commands.package import package
from node_labeler_cli.commands.plan import plan
from node_labeler_cli.commands.unenroll import unenroll
from node_labeler_cli.commands.uninstall import uninstall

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


app.command()(demo)
app.command()(install)
app.command()(plan)
app.command()(apply)
app.command()(enroll)
app.command()(unenroll)
app.command()(manifests)
app.command()(package)
app.command()(doctor)
app.command()(check)
app.command()(uninstall)
