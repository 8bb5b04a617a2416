"""The command line. Each command imports what it needs, so that --help loads neither boto3 nor kubernetes."""

import io
import sys
from collections import Counter
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand, TyperOption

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
from node_labeler_cli.exits import plain_errors

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


class _StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a second value for an option that takes one. Typer would drop the first without a word."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                ctx.fail(f"{option.opts[0]} takes one value, and was given {times}. Pass it once.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Python exits with 1 on an error that nothing catches, such as one in a command's imports."""
        with plain_errors():
            return super().invoke(ctx)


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
    # A pipe on Windows cannot hold every name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


for command in (demo, install, plan, apply, enroll, unenroll, manifests, package, doctor, check, uninstall):
    app.command(cls=_StrictCommand)(command)
