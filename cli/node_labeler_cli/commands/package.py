"""Check the folder, build the package elsewhere, and then put it in place."""

import tempfile
from pathlib import Path

from node_labeler.reasons import printable
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.package import contents, folder
from node_labeler_cli.package.layer import build_layer
from node_labeler_cli.render.output import note


def run_package(output: str) -> None:
    if not output:
        raise CannotRun("--output is empty. Name a folder, such as node-labeler-package.")
    target = Path(output)
    folder.check(target, contents.NAMES)
    with tempfile.TemporaryDirectory(prefix="node-labeler-") as scratch:
        build_layer(Path(scratch))
        note("Making the zips")
        files = contents.assemble(Path(scratch))
    folder.write(target, files)
    for name, data in files.items():
        print(f"{printable(str(target / name))}  {len(data):,} bytes")
