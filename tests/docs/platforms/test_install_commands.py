"""Each page's install command would give the stack that the page's other tests assume."""

import json
import shlex

import pytest
import yaml
from typer.testing import CliRunner

from doc_examples import script
from node_labeler_cli.main import app
from node_labeler_cli.sandbox.account import CLUSTER
from platform_pages import Page


def parameters_from(command):
    words = shlex.split(command.replace("--cluster prod", f"--cluster {CLUSTER}"))
    result = CliRunner().invoke(app, [*words[1:], "--dry-run", "--format", "json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["parameters"]


@pytest.mark.parametrize("name", ["cluster-api", "k3s-rke2-kubeadm"])
def test_off_eks_install_makes_the_secret_that_the_page_tags(sandbox, name):
    page = Page(name)
    sandbox.aws.eks_backend.clusters.clear()
    sandbox.group("workers", hooked=False).launch().register()
    context = yaml.safe_load(sandbox.plane.kubeconfig.read_text())["current-context"]

    parameters = parameters_from(page.install_command.replace("--context prod", f"--context {context}"))

    assert parameters.items() >= (page.parameters | {"VpcId": sandbox.aws.vpc_id}).items()
    secret = parameters["KubeconfigSecret"].replace(CLUSTER, "prod")
    assert f"--secret-id {secret} " in "".join(page.blocks("commands"))


def test_the_guide_changes_one_parameter_and_keeps_the_others(sandbox):
    sandbox.deploy(WaitSeconds=120)
    parameters = parameters_from(script("docs/guides/install.md", "set"))
    assert (parameters["LogRetentionDays"], parameters["WaitSeconds"]) == ("90", "120")
