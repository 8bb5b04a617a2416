"""Write interface.txt again, from what this code offers. `make record` runs it at a release."""

import contextlib
import io

from json_fields import json_lines
from node_labeler_cli.sandbox import Sandbox
from public_interface import GOLDEN_FILE, command_lines, stack_lines, terraform_lines

HEADER = """\
# What users can rely on. test_interface.py fails if one of these lines is no longer true.
# `make record` writes this file at a release. Edit a line only for a break that the changelog explains.
"""

if __name__ == "__main__":
    # The functions print their logs and metrics.
    with Sandbox() as sandbox, contextlib.redirect_stdout(io.StringIO()):
        sections = [command_lines(), stack_lines(), terraform_lines(), json_lines(sandbox)]
    GOLDEN_FILE.write_text(HEADER + "".join("\n" + "\n".join(lines) + "\n" for lines in sections))
