import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from node_labeler_cli.sandbox.account import terraform_name
from node_labeler_cli.sandbox.cluster import GATE_TAINT
from node_labeler_cli.sandbox.errors import wait_for

COMMAND = Path(sys.executable).with_name("node-labeler")


def processes_using(folder):
    listing = subprocess.run(["ps", "-axww", "-o", "command"], capture_output=True, text=True, check=True)
    return [line for line in listing.stdout.splitlines() if str(folder) in line]


@pytest.mark.server
def test_the_demo_tells_the_whole_story_and_cleans_up(tmp_path):
    done = subprocess.run(
        [COMMAND, "demo"], env=os.environ | {"TMPDIR": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    story = " ".join(done.stdout.split())
    beats = [
        "403",
        "EC2 reports that they run",
        "Ready gpu",
        "3 Taints: dedicated=gpu:NoSchedule",
        "use NoSchedule",
        "Pending:Wait",
        f"whose Node has the taint {GATE_TAINT}",
        "InService",
        "whose Node has the taint dedicated=batch:NoSchedule",
        "Ready gpu,inference",
        "Deployment default/recommender: 3 pods",
        "No Node would still fit it.",
        "NeedsApproval: The Node would lose",
        "node-labeler:approve=until:",
        f"managed node group {terraform_name('system')}.",
        "node-labeler:roles=@pool-name",
        "Ready system ",
        "Ready ingress",
        "Ready burst",
    ]
    assert story.partition("NeedsApproval")[2].count("Ready gpu,inference") >= 3
    assert all(beat in story for beat in beats)
    assert (processes_using(tmp_path), list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.server
def test_an_interrupted_demo_leaves_no_process_behind(tmp_path, ending):
    # A shell starts background jobs, such as a CI run, with SIGINT ignored.
    as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([COMMAND, "demo"], env=environment, preexec_fn=as_in_a_terminal) as demo:
        wait_for(
            lambda: any("kube-apiserver" in line for line in processes_using(tmp_path)), "the API server"
        )
        demo.send_signal(ending)
    assert demo.returncode != 0
    assert wait_for(lambda: not processes_using(tmp_path), "the control plane to end")


def test_without_the_extra_the_demo_says_how_to_install_it():
    script = "import sys; sys.modules['moto'] = None; from node_labeler_cli.main import app; app(['demo'])"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install '.[sandbox]'" in done.stderr
