"""`node-labeler package`: check the folder, build the package elsewhere, and then put it in place."""

from pathlib import Path
from typing import Annotated

from typer import Option

from node_labeler_cli.exits import plain_errors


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
    # These are imported only now, so that --help stays quick.
    from node_labeler.reasons import printable
    from node_labeler_cli.errors import CannotRun
    from node_labeler_cli.package import contents, folder
    from node_labeler_cli.package.build import build_package

    with plain_errors():
        if not output:
            raise CannotRun("--output is empty. Name a folder, such as node-labeler-package.")
        target = Path(output)
        folder.check(target, contents.NAMES)
        files = build_package()
        folder.write(target, files)
        for name, data in files.items():
            print(f"{printable(str(target / name))}  {len(data):,} bytes")
