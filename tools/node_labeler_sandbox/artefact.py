"""What `sam build` made, run on the sandbox."""

import json
import os
import subprocess
from pathlib import Path

import yaml

from node_labeler_sandbox import binaries
from node_labeler_sandbox.account import CLUSTER, FUNCTION_KEY, REGION, aws_environment
from node_labeler_sandbox.errors import SandboxError
from node_labeler_sandbox.functions import ProcessFunction, Response
from node_labeler_sandbox.sandbox import Sandbox


def on_layer(sandbox: Sandbox, name: str, code: Path, layer: Path, **parameters: object) -> ProcessFunction:
    """A function on Python 3.13 that sees only the built layer, and can write no bytecode."""
    environment = sandbox.function_environment(**parameters) | {"PYTHONPATH": str(layer / "python")}
    return sandbox.host(ProcessFunction(name, code, environment, binaries.find("python3.13")))


def sam_invoke(sandbox: Sandbox, sam: Path, build: Path, function: str, event: object) -> Response:
    """Invoke a built function with `sam local invoke`, on whatever container engine answers."""
    # --env-vars drops in silence what the template does not declare, and the function would call real AWS.
    template = yaml.safe_load((build / "template.yaml").read_text())
    template["Globals"]["Function"]["Environment"]["Variables"]["AWS_ENDPOINT_URL"] = sandbox.aws.url
    for resource in template["Resources"].values():
        for key in {"CodeUri", "ContentUri"} & resource["Properties"].keys():
            resource["Properties"][key] = str((build / resource["Properties"][key]).resolve())
    copy = sandbox.folder / "template.json"
    copy.write_text(json.dumps(template))

    command = [str(sam.resolve()), "local", "invoke", function, "--template", str(copy), "--event", "-"]
    command += [
        "--parameter-overrides",
        f"ClusterName={CLUSTER}",
        "--region",
        REGION,
        "--docker-network",
        "host",
    ]
    if image := os.environ.get("LAMBDA_INVOKE_IMAGE"):
        command += ["--invoke-image", image, "--skip-pull-image"]
    environment = os.environ | aws_environment(sandbox.aws.url, FUNCTION_KEY) | {"SAM_CLI_TELEMETRY": "0"}
    done = subprocess.run(
        command, input=json.dumps(event), env=environment, cwd=sandbox.folder, capture_output=True, text=True
    )
    if done.returncode or '"results"' not in done.stdout:
        raise SandboxError(f"sam local invoke {function} failed:\n{done.stdout}\n{done.stderr[-4000:]}")
    return Response(json.loads(done.stdout.splitlines()[-1]))
