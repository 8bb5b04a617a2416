"""SAM falls back on the source template in a clone with no build. Its layer has no dependencies."""

import os
import shutil
import subprocess

import pytest

from node_labeler_cli.assets import ROOT
from node_labeler_cli.sandbox import faults

SAM = ROOT / ".venv-sam/bin/sam"
DEPLOY = ["deploy", "--stack-name", "node-labeler-prod", "--parameter-overrides", "ClusterName=prod"]

pytestmark = pytest.mark.skipif(not SAM.exists(), reason="make build installs SAM")


@pytest.fixture
def sam(sandbox, tmp_path):
    """Run SAM in a fresh clone, on the sandbox's account, which refuses whatever SAM asks."""
    for name in ("template.yaml", "samconfig.toml"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("functions", "layers"):
        shutil.copytree(ROOT / name, tmp_path / name)
    sandbox.aws.intercept("*", faults.aws_error("AccessDenied", status=403))
    environment = os.environ | sandbox.operator_environment | {"SAM_CLI_TELEMETRY": "0"}

    def run(*arguments):
        command = [SAM, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("command", [DEPLOY, ["package", "--resolve-s3"]], ids=["deploy", "package"])
def test_with_no_build_sam_stops_before_it_calls_aws(sandbox, sam, command):
    done = sam(*command)
    assert sandbox.aws.calls == []
    assert (done.returncode, ".aws-sam/build/template.yaml" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("folder", "flags"), [(".aws-sam/build", []), ("package", ["--template-file", "package/template.yaml"])]
)
def test_a_built_or_a_packaged_template_goes_on_to_aws(sandbox, sam, tmp_path, folder, flags):
    (tmp_path / folder).mkdir(parents=True)
    shutil.copy(ROOT / "template.yaml", tmp_path / folder)
    sam(*DEPLOY, "--resolve-s3", *flags)
    assert sandbox.aws.count("cloudformation:*") > 0
