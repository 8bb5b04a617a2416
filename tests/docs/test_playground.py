"""A reader can follow the README, and the guides, in the playground."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from doc_examples import marked, script
from node_labeler_cli.sandbox.account import without_accounts

pytestmark = pytest.mark.server

NODES = "kubectl get nodes --no-headers\n"


class Reader:
    """Someone who has watched the demo, and pasted its lines into a second terminal."""

    def __init__(self, demo, home):
        self._environment = without_accounts(os.environ) | {"HOME": str(home)}
        self.watched = self._pasted = ""
        for line in demo.stdout:
            self.watched += line
            self._pasted += line if line.startswith(("unset ", "export ")) else ""
            if line.startswith("export PATH="):
                break
        assert "AWS_ENDPOINT_URL=http://127.0.0.1" in self._pasted

    def run(self, steps):
        """Return what the steps print, on one line. The reader answers yes to each question."""
        steps = self._pasted + re.sub("node-labeler (apply|uninstall)", r"\g<0> --yes", steps)
        done = subprocess.run(["sh"], input=steps, env=self._environment, capture_output=True, text=True)
        assert not re.search("(?i)error", done.stderr), done.stderr
        return " ".join(done.stdout.split())

    def wait_for_roles(self, *wanted):
        """Wait for the sweep, until the ROLES column has just these values."""
        for _ in range(60):
            if (roles := {*self.run(NODES).split()[2::5]}) == {*wanted}:
                break
            time.sleep(1)
        assert roles == {*wanted}


@pytest.fixture
def reader(tmp_path):
    command = [Path(sys.executable).with_name("node-labeler"), "demo", "--keep"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            yield Reader(demo, tmp_path)
        finally:
            demo.send_signal(signal.SIGTERM)


def without_ages(text):
    return " ".join(re.sub(r" \d+s +v[\d.]+", "", text).split())


def test_the_readme_can_be_followed_from_the_demo_to_the_uninstall(reader):
    (excerpt,) = marked("README.md", "demo")
    shown = [without_ages(line) for line in excerpt.splitlines() if line.strip() != "..."]
    assert [line for line in shown if line not in without_ages(reader.watched)] == []

    previewed = reader.run(script("README.md", "install").rstrip() + " --dry-run\n")
    assert "oncall@example.com" in previewed

    others = ["gpu,inference", "batch", "shop", "reports", "system", "ingress"]
    reader.run(script("README.md", "one-tag") + script("README.md", "mend"))
    reader.wait_for_roles(*others, "burst")
    find_arn = script("README.md", "one-tag").splitlines(keepends=True)[0]
    reader.run(find_arn + script("README.md", "taint"))
    reader.run(find_arn + script("README.md", "exception"))
    reader.wait_for_roles(*others, "<none>")

    # The exception's `apply` has written the taint too, if no sweep had.
    taints = "kubectl get nodes -o 'jsonpath={.items[*].spec.taints[*].value}'"
    assert reader.run(taints).split().count("ingress") == 1
    assert reader.run(taints + " -l node-role.kubernetes.io/ingress") == "ingress"

    hooks = "aws autoscaling describe-lifecycle-hooks --auto-scaling-group-name shop\n"
    assert '"DefaultResult": "CONTINUE"' in reader.run(script("README.md", "hook") + hooks)

    pager = "PAGER_URL=https://127.0.0.1/pager\n"
    subscribers = 'aws sns list-subscriptions-by-topic --topic-arn "$TOPIC"\n'
    told = reader.run(pager + script("README.md", "page") + subscribers + "node-labeler doctor\n")
    assert '"Protocol": "https", "Endpoint": "https://127.0.0.1/pager"' in told
    assert "SweepAlarm is firing" in told
    assert "1 unconfirmed subscription" in told

    told = reader.run(find_arn + script("README.md", "strip") + script("README.md", "uninstall"))
    assert ("is uninstalled" in told, "the tags stay" in told) == (True, False)
    assert reader.run("aws cloudwatch describe-alarms --query MetricAlarms") == "[]"
    nodes = reader.run("kubectl get nodes -o json")
    assert [
        each for each in ("node-role", "node-restriction", "node-labeler", "ingress") if each in nodes
    ] == []


def test_the_guides_work_as_written(reader):
    assert "Update the stack" in reader.run("node-labeler install --dry-run")
    tags = "aws eks describe-cluster --name sandbox --query '{cluster_tags: cluster.tags}'\n"
    assert '"cluster_tags": {}' in reader.run(tags)
    assert "Run one sweep" in reader.run(script("docs/guides/install.md", "dry-run"))

    told = reader.run(script("docs/guides/troubleshoot.md", "playground"))
    assert all(beat in told for beat in ["FAIL Tags Group", "team:finance", "the Nodes of ci get"]), told
    assert "NeedsApproval" not in told
    reader.run(script("README.md", "mend"))

    assert "Enrolled web" in reader.run(script("docs/guides/hook.md", "playground"))
    reader.wait_for_roles("web", "gpu,inference", "<none>")

    told = reader.run(script("docs/guides/scale-from-zero.md", "playground"))
    assert "Enrolled ci" in told
    assert [beat for beat in ["FAIL", "Cluster Autoscaler cannot know"] if beat in told] == [], told

    assert "Unenrolled web" in reader.run(script("docs/guides/hook.md", "unhook"))
    assert "is uninstalled" in reader.run(script("docs/guides/uninstall.md", "uninstall"))
    assert "nothing to remove" in reader.run(script("docs/guides/uninstall.md", "uninstall"))
    reader.wait_for_roles("web", "gpu,inference", "<none>")
