"""`make picture`: draw the README's picture of `node-labeler plan` from a real run on the sandbox."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

from node_labeler_cli.sandbox import Sandbox

COLUMNS = 100


def plan_output() -> str:
    with Sandbox() as sandbox:
        sandbox.deploy()
        gpu = sandbox.group("gpu", roles="gpu", labels="team=research")
        web = sandbox.group("web", roles="web")
        for host in range(14):
            (gpu if host < 2 else web).launch(address=f"10.0.1.{host + 11}").register()
        sandbox.process("sweep")()
        gpu.tag(labels="team=ml", taints="dedicated=gpu:NoSchedule")
        sandbox.group("batch", taints="spot:NoShedule").launch(address="10.0.2.7").register()
        command = [str(Path(sys.executable).with_name("node-labeler")), "plan", "--cluster", "sandbox"]
        terminal = {"FORCE_COLOR": "1", "NO_COLOR": "", "TERM": "xterm", "COLUMNS": str(COLUMNS)}
        return subprocess.run(command, env=os.environ | terminal, capture_output=True, text=True).stdout


if __name__ == "__main__":
    screen = Console(record=True, width=COLUMNS, file=io.StringIO())
    screen.print(Text.from_ansi(plan_output().rstrip()))
    picture = screen.export_svg(title="node-labeler plan --cluster sandbox", unique_id="plan")
    # The reader's own monospace font will do; Rich would fetch one.
    Path(sys.argv[1]).write_text(re.sub(r"(?s)@font-face \{.*?\}", "", picture))
