"""Run the output of `sam build` on the sandbox."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from node_labeler_cli.sandbox import binaries, tunnel
from node_labeler_cli.sandbox.account import CLUSTER, FUNCTION_KEY, REGION, aws_environment
from node_labeler_cli.sandbox.errors import SandboxError
from node_labeler_cli.sandbox.functions import ProcessFunction, Response
from node_labeler_cli.sandbox.sandbox import Sandbox

_TUNNELLED_HANDLER = """
import pathlib, tunnel
tunnel.take_offers(pathlib.Path(__file__).parent)
from app import handler
"""


def on_layer(sandbox: Sandbox, name: str, code: Path, layer: Path, **parameters: object) -> ProcessFunction:
    """A function on Python 3.13 that sees only the built layer, and can write no bytecode."""
    environment = sandbox.function_environment(**parameters) | {"PYTHONPATH": str(layer / "python")}
    return sandbox.host(ProcessFunction(name, code, environment, binaries.find("python3.13")))


def sam_invoke(sandbox: Sandbox, sam: Path, build: Path, function: str, event: object) -> Response:
    """Invoke a built function with `sam local invoke`, on whatever container engine answers."""
    code = Path(shutil.copytree(build / function, Path(tempfile.mkdtemp(dir=sandbox.folder)) / function))
    shutil.copy(tunnel.__file__, code)
    (code / "tunnelled.py").write_text(_TUNNELLED_HANDLER)
    template = sandbox.folder / "template.json"
    template.write_text(json.dumps(_on_sandbox(build, function, code, sandbox.aws.url)))

    command = [str(sam.resolve()), "local", "invoke", function, "--template", str(template), "--event", "-"]
    command += ["--parameter-overrides", f"ClusterName={CLUSTER}", "--region", REGION]
    if image := os.environ.get("LAMBDA_INVOKE_IMAGE"):
        command += ["--invoke-image", image, "--skip-pull-image"]
    environment = os.environ | aws_environment(sandbox.aws.url, FUNCTION_KEY) | {"SAM_CLI_TELEMETRY": "0"}
    aws_port, kube_port = (int(url.rpartition(":")[2]) for url in (sandbox.aws.url, sandbox.plane.url))
    with tunnel.offer(aws_port, code), tunnel.offer(kube_port, code):
        done = subprocess.run(
            command,
            input=json.dumps(event),
            env=environment,
            cwd=sandbox.folder,
            capture_output=True,
            text=True,
        )
    if done.returncode or '"results"' not in done.stdout:
        raise SandboxError(f"sam local invoke {function} failed:\n{done.stdout}\n{done.stderr[-4000:]}")
    return Response(json.loads(done.stdout.splitlines()[-1]))


def _on_sandbox(build: Path, function: str, code: Path, endpoint: str) -> object:
    template = yaml.safe_load((build / "template.yaml").read_text())
    # --env-vars drops in silence what the template does not declare, and the function would call real AWS.
    template["Globals"]["Function"]["Environment"]["Variables"]["AWS_ENDPOINT_URL"] = endpoint
    resources = template["Resources"]
    resources[function]["Properties"] |= {"CodeUri": str(code), "Handler": "tunnelled.handler"}
    resources["LabelerLayer"]["Properties"]["ContentUri"] = str((build / "LabelerLayer").resolve())
    return template
