"""`node-labeler check`: check each file, and report in the format asked for."""

import gc
from typing import Annotated

import typer
from typer import Argument, Option

from node_labeler_cli.exits import plain_errors
from node_labeler_cli.options import CheckFormat


def check(
    paths: Annotated[
        list[str],
        Argument(metavar="PATH", help="The files or folders to check. Use - for standard input."),
    ],
    output: Annotated[CheckFormat, Option("--format", help="How to print the findings.")] = CheckFormat.TEXT,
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
    # These are imported only now, so that --help stays quick.
    from node_labeler_cli.check.report import check_paths
    from node_labeler_cli.render.check_report import show_report

    gc.set_threshold(100_000)  # A large file is a large tree, which the collector would walk again and again.
    allowed = frozenset(allow_protected.replace(",", " ").split())
    with plain_errors():
        report = check_paths(paths, allowed)
        show_report(report, output)
    raise typer.Exit(report.exit_code(strict=strict))
