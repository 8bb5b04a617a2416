"""An empty account that MiniStack and the sandbox serve together, and the programs that a user runs."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import boto3

from emulator import FUNCTIONS_KEY
from node_labeler_cli.assets import MANIFESTS, ROOT
from node_labeler_cli.sandbox import binaries
from node_labeler_cli.sandbox.account import CLUSTER, OPERATOR_KEY, REGION, SECRET_KEY, SETUP_KEY
from node_labeler_cli.sandbox.authenticator import LABELER
from node_labeler_cli.sandbox.control_plane import kubeconfig
from node_labeler_cli.sandbox.faults import aws_error_reply
from node_labeler_cli.sandbox.server import json_reply

NODE_LABELER = Path(sys.executable).with_name("node-labeler")
SAM = ROOT / ".venv-sam/bin/sam"


class AccessEntries:
    """EKS access entries, which moto lacks. The cluster admits the functions only while they have one."""

    def __init__(self, sandbox):
        self.by_role = {}
        self._admitted = sandbox.plane.authenticator.access_entries
        sandbox.aws.stand_ins |= {
            "eks:CreateAccessEntry": self._create,
            "eks:DescribeAccessEntry": self._describe,
            "eks:DeleteAccessEntry": self._delete,
        }

    def _create(self, call):
        entry = json.loads(call.request.body)
        self.by_role[entry["principalArn"]] = entry
        self._admitted[FUNCTIONS_KEY] = (LABELER, entry["kubernetesGroups"])
        return json_reply({"accessEntry": entry})

    def _describe(self, call):
        if entry := self.by_role.get(self._role_in(call)):
            return json_reply({"accessEntry": entry})
        return aws_error_reply(call, "ResourceNotFoundException", "No such access entry", 404)

    def _delete(self, call):
        del self.by_role[self._role_in(call)]
        del self._admitted[FUNCTIONS_KEY]
        return json_reply({})

    def _role_in(self, call):
        return unquote(call.request.target.partition("/access-entries/")[2])


class EmulatedAccount:
    def __init__(self, sandbox, ministack, folder, *, on_eks):
        self.sandbox = sandbox
        self.on_eks = on_eks
        self.access_entries = AccessEntries(sandbox)
        self._ministack = ministack
        self._folder = folder
        self._session = boto3.Session(SETUP_KEY, SECRET_KEY, region_name=REGION)
        sandbox.cluster.kubectl("delete", "-f", str(MANIFESTS / "rbac.yaml"))
        if not on_eks:
            sandbox.aws.eks_backend.clusters.clear()

    def client(self, service):
        """A client for one of MiniStack's services."""
        return self._session.client(service, endpoint_url=self._ministack.url)

    def node_labeler(self, command, *arguments):
        where = ["--cluster", CLUSTER]
        if not self.on_eks:
            where += ["--kubeconfig", self.sandbox.plane.kubeconfig]
        self._run(NODE_LABELER, command, *where, *arguments)

    def sam(self, *arguments):
        self._run(SAM, *arguments)

    def functions_kubeconfig(self):
        """What a user off EKS would store for the functions by hand."""
        plane = self.sandbox.plane
        return kubeconfig(plane.url, plane.authority.certificate, {"token": plane.labeler_token})

    def send(self, event):
        """Put an event of EC2 or Auto Scaling on the default bus, as AWS would."""
        entry = {
            "Source": event["source"],
            "DetailType": event["detail-type"],
            "Resources": event["resources"],
            "Detail": json.dumps(event["detail"]),
        }
        assert self.client("events").put_events(Entries=[entry])["FailedEntryCount"] == 0

    def _run(self, *command):
        """The program must succeed. pytest shows what it printed if the test fails."""
        environment = os.environ | self._ministack.environment(OPERATOR_KEY)
        environment |= {
            "KUBECONFIG": os.devnull,
            "LAMBDA_PYTHON": str(binaries.find("python3.13")),
            "SAM_CLI_TELEMETRY": "0",
            "__SAM_CLI_APP_DIR": str(self._folder),
        }
        done = subprocess.run(
            command,
            env=environment,
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        print("$", *command)
        print(done.stdout)
        assert done.returncode == 0, f"{command[0].name} {command[1]} exited with {done.returncode}."
