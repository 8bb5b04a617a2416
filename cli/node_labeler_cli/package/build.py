"""Build the package in a scratch folder."""

import tempfile
from pathlib import Path

from node_labeler_cli.package import contents
from node_labeler_cli.package.layer import build_layer
from node_labeler_cli.terminal import note


def build_package() -> dict[str, bytes]:
    """Return the content of each file, by its name."""
    with tempfile.TemporaryDirectory(prefix="node-labeler-") as scratch:
        build_layer(Path(scratch))
        note("Making the zips")
        return contents.assemble(Path(scratch))
