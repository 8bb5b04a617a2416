"""Recipes that the docs and `enroll` print, run as printed with real Terraform."""

import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from typer.testing import CliRunner

from doc_examples import script
from node_labeler_cli.assets import ROOT
from node_labeler_cli.main import app
from node_labeler_cli.sandbox import binaries
from node_labeler_cli.sandbox.account import CLUSTER, HOOK
from node_labeler_cli.sandbox.terraform import AccessEntries, Terraform


def test_the_review_job_passes_in_a_repository_that_holds_the_module(sandbox, tmp_path):
    shutil.copytree(ROOT / "terraform", tmp_path / "node-labeler/terraform")
    providers = f'provider "kubernetes" {{ config_path = "{sandbox.plane.kubeconfig}" }}\n'
    (tmp_path / "main.tf").write_text(providers + script("terraform/README.md", "module"))
    sandbox.group(f"{CLUSTER}-web", hooked=False, roles="web")
    AccessEntries(sandbox)
    terraform = Terraform(sandbox, tmp_path)
    summary = tmp_path / "summary.md"
    folders = [binaries.find("terraform").parent, Path(sys.executable).parent, terraform.environment["PATH"]]
    environment = terraform.environment | {
        "PATH": ":".join(map(str, folders)),
        "GITHUB_STEP_SUMMARY": str(summary),
    }

    def run(commands):
        done = subprocess.run(
            ["bash", "-e", "-c", commands], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    _, build = script("terraform/README.md", "package").splitlines()
    run(build)
    terraform.run("init")
    # The rest of the README's configuration is the pull request.
    terraform.run("apply", "-auto-approve", "-target=module.node_labeler")
    # A runner's checkout has nothing that was built.
    shutil.rmtree(tmp_path / "node-labeler/package")

    steps = yaml.safe_load(script("docs/guides/review.md", "job"))["jobs"]["nodes"]["steps"]
    install, *rest = [step["run"] for step in steps if "run" in step]
    assert install.startswith("pipx install")
    for commands in rest:
        run(commands)

    assert summary.read_text().startswith("**Safe to merge")


def test_the_hook_that_enroll_prints_can_move_to_another_group(sandbox, tmp_path):
    for name in ("web", "web-2"):
        sandbox.group(name, hooked=False)
    asked = ["enroll", "web", "--cluster", CLUSTER, "--role", "app", "--format", "terraform"]
    printed = CliRunner().invoke(app, asked, catch_exceptions=False).stdout
    terraform = Terraform(sandbox, tmp_path)
    (tmp_path / "main.tf").write_text(printed)
    terraform.run("init")
    terraform.run("apply", "-auto-approve")

    (tmp_path / "main.tf").write_text(printed.replace('"web"', '"web-2"'))
    terraform.run("apply", "-auto-approve")

    # moto describes every hook with a notification target, so each plan has one change in place.
    assert "0 to add, 1 to change, 0 to destroy" in terraform.run("plan")
    autoscaling = sandbox.aws.client("autoscaling")
    hooks = autoscaling.describe_lifecycle_hooks(AutoScalingGroupName="web-2")["LifecycleHooks"]
    assert [hook["LifecycleHookName"] for hook in hooks] == [HOOK]
