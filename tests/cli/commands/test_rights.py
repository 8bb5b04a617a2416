"""The commands run with exactly the shipped rights, and use every one of them."""

import json
import re
from urllib.parse import unquote

import pytest
import yaml

from iam_policy import Policy
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.control_plane import encode, kubeconfig
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.fleet import IMAGE
from node_labeler_cli.sandbox.stack import OUTPUTS

READERS = "node-labeler-readers"
GROUPS = {"reader": [READERS], "operator": [READERS, "node-labeler"]}
SECRET = "node-labeler-sandbox"
PLACE = "us-east-1:123456789012"
LACK = r"(?i)denied|forbidden|may not|could not|cannot be shown"
USER_DATA = {
    "autoscaling:DescribeLaunchConfigurations",
    "ec2:DescribeInstanceAttribute",
    "ec2:DescribeLaunchTemplateVersions",
    "ec2:GetLaunchTemplateData",
}
"""Each of these returns user data."""


def needed(call):
    """Return the actions that IAM checks for a call, and the resource where a policy narrows it."""
    service, _, operation = call.action.partition(":")
    if service == "sns":
        return {call.action}, call.params["TopicArn"]
    if service == "lambda" and operation != "GetPolicy" and "/functions/" in call.request.target:
        name = unquote(call.request.target.split("/")[3])
        actions = ["InvokeFunction"] if operation == "InvokeFunction" else ["GetFunction", "ListTags"]
        return {f"lambda:{each}" for each in actions}, f"arn:aws:lambda:{PLACE}:function:{name}"
    if service == "secretsmanager":
        name = json.loads(call.request.body)["SecretId"]
        return {call.action}, f"arn:aws:secretsmanager:{PLACE}:secret:{name}-a1B2c3"
    if operation == "DescribeStacks" and "StackName" not in call.params:
        return {call.action, "cloudformation:ListStacks"}, "*"
    return {call.action.replace("monitoring:", "cloudwatch:")}, "*"


def verbs(manifest):
    rules = [rule for each in yaml.safe_load_all(manifest) for rule in each.get("rules", [])]
    return {f"{verb} {kind}" for rule in rules for verb in rule["verbs"] for kind in rule["resources"]}


class Person:
    """Someone whose every AWS call is held to a policy, and whose Kubernetes user is in its groups."""

    def __init__(self, name, sandbox, cli, folder):
        self.policy, self.used, self.denied, self.verbs = Policy(name), set(), set(), set()
        self._key, self._cli, self.proxy = f"SHIPPED{name.upper()}", cli, sandbox.proxy()
        sandbox.plane.authenticator.access_entries[self._key] = name, GROUPS[name]
        sandbox.aws.intercept("*", self._authorise)
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.write_text(own_kubeconfig(sandbox.plane, name))

    def _authorise(self, call, forward):
        if self._key not in call.request.headers["authorization"]:
            return forward()
        actions, resource = needed(call)
        if lacking := {each for each in actions if self.policy.effects(each, resource) != {"Allow"}}:
            self.denied |= lacking
            return faults.aws_error_reply(call, "AccessDeniedException", "Not authorized", 403)
        self.used |= actions
        return forward()

    def __call__(self, *arguments):
        self.proxy.calls.clear()
        run = self._cli(*arguments, AWS_ACCESS_KEY_ID=self._key)
        self.verbs |= {call.action for call in self.proxy.calls}
        return run


def own_kubeconfig(plane, name):
    pair = plane.authority.client(name, READERS)
    user = {"client-certificate-data": encode(pair.certificate), "client-key-data": encode(pair.key)}
    return kubeconfig(plane.url, plane.authority.certificate, user)


@pytest.fixture
def person(sandbox, cluster, cli, tmp_path, monkeypatch):
    monkeypatch.setitem(OUTPUTS, "LaunchFunction", "node-labeler-sandbox-LaunchFunction-1A2b3C")
    manifest = cli("manifests", "--reader").out
    cluster.kubectl("apply", "--validate=false", "-f", "-", stdin=manifest)
    attributes = {"verb": "list", "resource": "events", "namespace": "default"}
    review = {"spec": {"groups": [READERS], "resourceAttributes": attributes}}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_for(lambda: cluster.request("POST", reviews, review)["status"]["allowed"], "RBAC")
    yield lambda name: Person(name, sandbox, cli, tmp_path)
    cluster.kubectl("delete", "--wait=false", "-f", "-", stdin=manifest)


@pytest.fixture(autouse=True)
def fleet(sandbox, cluster, gpu, sweep):
    """A cluster that gives `plan` and `doctor` cause to read everything that they can."""
    iam, autoscaling = sandbox.aws.client("iam"), sandbox.aws.client("autoscaling")
    iam.create_role(RoleName="nodes", AssumeRolePolicyDocument="{}")
    iam.create_instance_profile(InstanceProfileName="nodes")
    iam.add_role_to_instance_profile(InstanceProfileName="nodes", RoleName="nodes")
    serving = gpu.launch(profile="nodes")
    serving.register()
    sweep()
    gpu.launch(into_pool=True)
    cluster.create_pod(
        "trainer", nodeName=serving.node_name, nodeSelector={"node-role.kubernetes.io/gpu": ""}
    )
    gpu.tag(roles="batch")
    sandbox.group("empty", {"kubernetes.io/cluster/sandbox": "owned"}, roles="web")
    sandbox.group("old", {"kubernetes.io/cluster/sandbox": "owned"}, roles="web")
    autoscaling.create_launch_configuration(
        LaunchConfigurationName="old", ImageId=IMAGE, InstanceType="m5.large"
    )
    autoscaling.update_auto_scaling_group(AutoScalingGroupName="old", LaunchConfigurationName="old")
    sandbox.node_group("managed", roles="system").launch().register()


def deploy(sandbox, *, on_eks):
    parameters = {}
    if not on_eks:
        plane, secrets = sandbox.plane, sandbox.aws.client("secretsmanager")
        stored = kubeconfig(plane.url, plane.authority.certificate, {"token": plane.labeler_token})
        secrets.create_secret(Name=SECRET, SecretString=stored)
        parameters |= {"KubeconfigSecret": SECRET, "VpcId": sandbox.aws.vpc_id}
    deployed = sandbox.deploy(BatchLaunches="true", **parameters)
    deployed.launch_function = lambda: sandbox.function("launch", **parameters)


def is_skipped_probe(check):
    return check["check"] == "probe" and check["status"] == "skip"


def review(person, *flags):
    """Run `plan` and `doctor`. Return the reason of each check that was denied something, by its name."""
    plan, doctor = (person(command, "--format", "json", *flags) for command in ("plan", "doctor"))
    assert [each["name"] for each in plan.json["workloads"]] == ["trainer"]
    assert not re.search(LACK, plan.out + plan.err + doctor.err)
    checks = doctor.json["checks"]
    statuses = {each["check"]: each["status"] for each in checks}
    assert "unknown" not in statuses.values()
    assert statuses["probe"] in {"ok", "skip"}
    assert not re.search(LACK, json.dumps([each["problems"] for each in checks]))
    lacking = [each for each in checks if re.search(LACK, each["why"] or "") or is_skipped_probe(each)]
    return {each["check"]: each["why"] for each in lacking}


def mistype_the_cluster(person):
    assert "Did you mean sandbox?" in person("plan", "--cluster", "sandbx").err


def test_a_reader_reviews_on_eks_and_off_it_with_every_right_it_has_and_no_other(sandbox, cli, person):
    reader = person("reader")
    mistype_the_cluster(reader)
    deploy(sandbox, on_eks=True)
    assert review(reader).keys() == {"probe", "autoscaler", "unmatched"}
    deploy(sandbox, on_eks=False)
    lacking = review(reader, "--kubeconfig", str(reader.kubeconfig))
    assert lacking.keys() == {"probe", "autoscaler", "unmatched"}
    assert "User data was not searched" in lacking["unmatched"]

    assert reader.used == reader.policy.actions
    assert reader.denied == {"lambda:InvokeFunction", "ec2:DescribeLaunchTemplateVersions"}
    assert reader.verbs == verbs(cli("manifests", "--reader").out)


def test_only_an_operator_may_read_user_data():
    def allowed(name):
        return {action for action in USER_DATA if Policy(name).effects(action, "*") == {"Allow"}}

    assert allowed("reader") == set()
    assert "ec2:DescribeLaunchTemplateVersions" in allowed("operator")


def test_a_reader_off_eks_is_told_to_bring_its_own_kubeconfig(sandbox, person):
    deploy(sandbox, on_eks=False)
    run = person("reader")("plan")
    assert (run.code, "Pass your own with --kubeconfig" in " ".join(run.err.split())) == (2, True)


def test_a_probe_that_fails_for_another_reason_is_not_skipped(sandbox, cli):
    deploy(sandbox, on_eks=True)
    sandbox.aws.intercept("lambda:InvokeFunction", faults.aws_error("ResourceNotFoundException", status=404))
    statuses = {each["check"]: each["status"] for each in cli("doctor", "--format", "json").json["checks"]}
    assert statuses["probe"] == "unknown"


def test_an_operator_runs_every_command_with_every_right_it_has_and_no_other(sandbox, person):
    operator = person("operator")
    mistype_the_cluster(operator)
    deploy(sandbox, on_eks=True)
    assert review(operator) == {}
    # An instance whose write is refused stays held, and so gets a heartbeat.
    operator.proxy.intercept("patch nodes", faults.kube_status(403))
    assert operator("apply", "--yes", "--group", "managed").code == 1
    operator.proxy.heal()
    assert "Changed 2 Nodes" in operator("apply", "--yes", "--evict").text
    sandbox.group("new", hooked=False)
    assert operator("enroll", "new", "--role", "web", "--apply").code == 0
    assert operator("unenroll", "new", "--apply").code == 0
    deploy(sandbox, on_eks=False)
    assert operator("plan", "--format", "json").json["results"]

    assert operator.denied == set()
    assert operator.used == operator.policy.actions
