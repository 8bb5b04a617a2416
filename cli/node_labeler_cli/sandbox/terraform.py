"""Real Terraform on the sandbox, with providers from the cache and no registry."""

import json
import os
import subprocess
import zipfile
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from moto.awslambda.models import lambda_backends

from node_labeler_cli.sandbox import binaries
from node_labeler_cli.sandbox.account import ACCOUNT, CLUSTER, FUNCTION_KEY, REGION, aws_environment
from node_labeler_cli.sandbox.boundary import BoundaryCall
from node_labeler_cli.sandbox.errors import SandboxError
from node_labeler_cli.sandbox.faults import aws_error_reply
from node_labeler_cli.sandbox.functions import ProcessFunction
from node_labeler_cli.sandbox.sandbox import Sandbox
from node_labeler_cli.sandbox.server import HttpReply, json_reply


class Terraform:
    """Runs Terraform, or the program `tofu`, in one folder.

    Open the sandbox first, so that the AWS provider can reach nothing else.
    """

    def __init__(self, sandbox: Sandbox, folder: Path, program: str = "terraform") -> None:
        self._folder = folder
        self._program = binaries.find(program)
        mirror = json.dumps(str(binaries.find("terraform").parents[1] / "plugins"))
        settings = sandbox.folder / "terraformrc"
        settings.write_text(f"provider_installation {{\n  filesystem_mirror {{ path = {mirror} }}\n}}\n")
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(("TF_", "KUBE_"))},
            **sandbox.operator_environment,
            "CHECKPOINT_DISABLE": "1",
            "KUBE_TOKEN": sandbox.plane.admin_token,
            "TF_CLI_CONFIG_FILE": str(settings),
            "TF_INPUT": "0",
        }

    def attempt(self, command: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self._program, command, "-no-color", *arguments],
            cwd=self._folder,
            env=self.environment,
            capture_output=True,
            text=True,
        )

    def run(self, command: str, *arguments: str) -> str:
        done = self.attempt(command, *arguments)
        if done.returncode:
            raise SandboxError(f"terraform {command} failed:\n{done.stdout[-4000:]}\n{done.stderr}")
        return done.stdout


class AccessEntries:
    """EKS access entries, which moto lacks. The functions reach the cluster only while there is one."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.entries: dict[str, dict[str, Any]] = {}
        self._stand_ins = sandbox.aws.stand_ins
        self._users = sandbox.plane.authenticator.access_entries
        self._user, _ = self._users.pop(FUNCTION_KEY)
        self._stand_ins["eks:CreateAccessEntry"] = self._create
        self._stand_ins["eks:DescribeAccessEntry"] = self._describe
        self._stand_ins["eks:DeleteAccessEntry"] = self._delete

    def _create(self, call: BoundaryCall) -> HttpReply:
        entry = {"clusterName": CLUSTER, "username": self._user, **json.loads(call.request.body)}
        entry["accessEntryArn"] = f"arn:aws:eks:{REGION}:{ACCOUNT}:access-entry/{CLUSTER}/{len(self.entries)}"
        self.entries[entry["principalArn"]] = entry
        self._users[FUNCTION_KEY] = (self._user, entry["kubernetesGroups"])
        return json_reply({"accessEntry": entry})

    def _describe(self, call: BoundaryCall) -> HttpReply:
        if entry := self.entries.get(_principal(call)):
            return json_reply({"accessEntry": entry})
        return aws_error_reply(call, "ResourceNotFoundException", "No such access entry", 404)

    def _delete(self, call: BoundaryCall) -> HttpReply:
        del self.entries[_principal(call)], self._users[FUNCTION_KEY]
        return HttpReply(200, b"{}")


def deployed_function(sandbox: Sandbox, function_name: str, folder: Path) -> ProcessFunction:
    """Run the code and the layer that Lambda was given, with the function's own environment."""
    backend = lambda_backends[ACCOUNT][REGION]
    function = backend.get_function(function_name)
    (layer,) = function.layers
    version: Any = backend.layers_versions_by_arn(layer["Arn"])
    for name, content in {"code": function.code_bytes, "layer": version.code_bytes}.items():
        zipfile.ZipFile(BytesIO(content)).extractall(folder / name)
    environment = function.environment_vars | aws_environment(sandbox.aws.url, FUNCTION_KEY)
    environment["PYTHONPATH"] = str(folder / "layer/python")
    kind = function_name.rpartition("-")[2]
    return sandbox.host(ProcessFunction(kind, folder / "code", environment, binaries.find("python3.13")))


def _principal(call: BoundaryCall) -> str:
    return unquote(call.request.target.partition("/access-entries/")[2])
