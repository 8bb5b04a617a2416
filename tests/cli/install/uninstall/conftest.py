import json
from dataclasses import dataclass

import pytest

from node_labeler_cli.install.marks import MADE_BY_TAG
from node_labeler_cli.install.objects import path_of
from node_labeler_cli.install.secret import secret_name
from node_labeler_cli.install.service_account import service_account, token_bindings
from node_labeler_cli.options import PolicyVersion
from node_labeler_cli.package.manifests import functions_rbac, gate_policy
from node_labeler_cli.sandbox import Sandbox
from node_labeler_cli.sandbox.account import ACCOUNT, HOOK, REGION
from node_labeler_cli.sandbox.cluster import ApiRefusal
from node_labeler_cli.sandbox.control_plane import kubeconfig
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.server import HttpReply


@dataclass
class Scene:
    """Makes what `install` would have made, and says what is left of it."""

    sandbox: Sandbox
    bucket = f"node-labeler-{ACCOUNT}-{REGION}"
    secret = secret_name("sandbox")

    def create(self, manifest):
        self.sandbox.cluster.request("POST", path_of(manifest).rpartition("/")[0], manifest)

    def has(self, manifest):
        try:
            self.sandbox.cluster.request("GET", path_of(manifest))
        except ApiRefusal as refusal:
            if refusal.status != 404:
                raise
            return False
        return True

    def add_admission_policy(self):
        for manifest in admission_policy():
            self.create(manifest)

    def add_bucket(self, *keys, marked=True):
        s3 = self.sandbox.aws.client("s3")
        s3.create_bucket(Bucket=self.bucket)
        if marked:
            s3.put_bucket_tagging(Bucket=self.bucket, Tagging={"TagSet": [MADE_BY_TAG]})
        for key in keys:
            s3.put_object(Bucket=self.bucket, Key=key, Body=b"zip")

    def keys(self):
        """Return None if there is no bucket."""
        s3 = self.sandbox.aws.client("s3")
        if not s3.list_buckets()["Buckets"]:
            return None
        return [each["Key"] for each in s3.list_objects_v2(Bucket=self.bucket).get("Contents", [])]

    def secrets(self):
        listed = self.sandbox.aws.client("secretsmanager").list_secrets(IncludePlannedDeletion=True)
        return {each["Name"]: each.get("Tags", []) for each in listed["SecretList"]}

    def forget_eks(self):
        self.sandbox.aws.eks_backend.clusters.clear()

    def deploy_off_eks(self, *, marked=True, **parameters):
        """Return the flags with which an administrator connects."""
        self.forget_eks()
        plane = self.sandbox.plane
        account = service_account()
        tags = [{"Key": "node-labeler:roles", "Value": "worker"}]
        if marked:
            tags.append(MADE_BY_TAG)
        else:
            del account["metadata"]["labels"]
        for manifest in [account, *token_bindings()]:
            self.create(manifest)
        stored = kubeconfig(plane.url, plane.authority.certificate, {"token": plane.labeler_token})
        secrets = self.sandbox.aws.client("secretsmanager")
        secrets.create_secret(Name=self.secret, SecretString=stored, Tags=tags)
        self.sandbox.deploy(KubeconfigSecret=self.secret, VpcId=self.sandbox.aws.vpc_id, **parameters)
        return "--kubeconfig", str(plane.kubeconfig)

    def add_interface(self, function="LaunchFunction", stack=HOOK):
        """Return a function that deletes the interface, as Lambda will."""
        ec2 = self.sandbox.aws.client("ec2")
        description = f"AWS Lambda VPC ENI-{stack}-{function}-1A2b3C4d5E6f"
        made = ec2.create_network_interface(SubnetId=self.sandbox.aws.subnet_id, Description=description)
        interface_id = made["NetworkInterface"]["NetworkInterfaceId"]
        return lambda: ec2.delete_network_interface(NetworkInterfaceId=interface_id)

    def hooked(self):
        autoscaling = self.sandbox.aws.client("autoscaling")
        found = {}
        for group in autoscaling.describe_auto_scaling_groups()["AutoScalingGroups"]:
            name = group["AutoScalingGroupName"]
            if hooks := autoscaling.describe_lifecycle_hooks(AutoScalingGroupName=name)["LifecycleHooks"]:
                found[name] = [hook["LifecycleHookName"] for hook in hooks]
        return found

    def left(self):
        """Name each kind of thing that is still there."""
        present = {
            "admission policy": any(map(self.has, admission_policy())),
            "hook": self.hooked(),
            "rbac": any(map(self.has, [*functions_rbac(), *token_bindings()])),
            "service account": self.has(service_account()),
            "gate": any(node.gated for node in self.sandbox.cluster.nodes()),
            "stack": self.sandbox.stacks.deployed,
            "secret": self.secrets(),
            "bucket": self.keys() is not None,
        }
        return {name for name, is_there in present.items() if is_there}

    def writes(self):
        """List the commands' calls that could have changed something."""
        aws = []
        for call in self.sandbox.aws.calls:
            operation = call.action.partition(":")[2]
            if not operation.lower().startswith(("describe", "list", "get")):
                aws.append(call.action)
        reads = ("get ", "list ", "create selfsubjectaccessreviews")
        return aws + [each for each in self.sandbox.cluster.operator_audit() if not each.startswith(reads)]

    def forget_calls(self):
        self.sandbox.aws.calls.clear()
        self.sandbox.cluster.clear_audit()

    def serve(self, proxy, resource, items):
        """Answer a list of a custom resource. Karpenter's definitions are not in the sandbox."""
        body = json.dumps({"items": items, "metadata": {}}).encode()
        proxy.intercept(f"list {resource}", lambda *_: HttpReply(200, body))


def admission_policy():
    return gate_policy("pool=never", PolicyVersion.V1BETA1)


@pytest.fixture
def scene(sandbox, monkeypatch):
    """All tests share one control plane, so this puts its objects back as they were."""
    monkeypatch.setattr("node_labeler_cli.install.uninstall.stack.SECONDS_BETWEEN_LOOKS", 0)
    scene = Scene(sandbox)
    yield scene
    for manifest in filter(scene.has, [service_account(), *token_bindings(), *admission_policy()]):
        sandbox.cluster.request("DELETE", path_of(manifest))
    for manifest in functions_rbac():
        if not scene.has(manifest):
            scene.create(manifest)
    cluster = sandbox.cluster
    wait_for(lambda: cluster.allows("patch", "nodes") and cluster.allows("create", "events"), "RBAC")


@pytest.fixture
def uninstall(cli, scene):
    def run(*flags, **options):
        scene.forget_calls()
        result = cli("uninstall", *flags, **options)
        result.err = " ".join(result.err.split())
        return result

    return run


@pytest.fixture
def waiting(scene, gpu, serving):
    """An instance that waits on an ABANDON hook, with a gated Node. The rest is installed too."""
    gpu.hook(default="ABANDON")
    instance = gpu.launch()
    instance.register(gated=True)
    scene.add_admission_policy()
    scene.add_bucket("sandbox/layer.zip", "sandbox/template.yaml")
    return instance
