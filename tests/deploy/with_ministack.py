"""The real commands, template and zips, on MiniStack and the sandbox. `make deploy` runs this file."""

import json
import os
import shutil

import pytest

from doc_examples import script
from emulated_account import EmulatedAccount
from emulator import MiniStack
from node_labeler import __version__
from node_labeler_cli.assets import ROOT
from node_labeler_cli.sandbox import Sandbox, binaries
from node_labeler_cli.sandbox.account import CLUSTER
from node_labeler_cli.sandbox.errors import wait_for

OLD_RELEASE = ROOT / ".aws-sam/release-0.3.0"
TAINT = "dedicated=gpu:NoSchedule"
PATIENCE = 180
KUBERNETES_KINDS = "clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,secrets"


@pytest.fixture(params=["on EKS", "off EKS"])
def account(request, tmp_path, shared_api_models):
    with Sandbox() as sandbox, MiniStack(tmp_path, sandbox.aws.url) as ministack:
        yield EmulatedAccount(sandbox, ministack, tmp_path, on_eks=request.param == "on EKS")
        print(ministack.log.read_text()[-10_000:])


def test_install_labels_nodes_and_uninstall_leaves_nothing(account):
    gpu = pool(account, "gpu", roles="gpu", taints=TAINT)
    first = gpu.launch()
    first.register()
    assert contents_of(account) == {}
    options = ["--yes", "--notify", "oncall@example.com"]
    if not account.on_eks:
        # Unless it is told to, install does not give the functions an address on loopback.
        options += ["--server", account.sandbox.plane.url]

    account.node_labeler("install", *options)
    assert (first.node.roles, first.node.taints) == ({"gpu"}, {TAINT})
    assert outputs_of(account)["Version"] == __version__
    assert contents_of(account)["subscriptions"] == {"oncall@example.com"}
    account.node_labeler("doctor")

    serving = the_schedule_labels_a_node(gpu)
    gpu.hook()
    a_launch_event_releases_its_instance(account, gpu)
    a_second_install_changes_nothing(account, options)
    uninstall_harms_nothing(account, gpu, serving)
    assert contents_of(account) == {}


def test_install_upgrades_a_stack_that_sam_made_with_no_write_to_a_node(account):
    cluster = account.sandbox.cluster
    gpu = pool(account, "gpu", roles="gpu", taints=TAINT)
    deploy_old_release_with_sam(account)
    assert outputs_of(account)["Version"] == "0.3.0"
    serving = the_schedule_labels_a_node(gpu)
    before = serving.node.version
    old_stack = stack_of(account)
    old_layers = layers_of(account)
    made_by_others = contents_of(account)
    cluster.clear_audit()

    account.node_labeler("install", "--yes")

    stack = stack_of(account)
    assert stack["StackId"] == old_stack["StackId"]
    assert {"Key": "team", "Value": "platform"} in stack["Tags"]
    assert outputs_of(account)["Version"] == __version__
    parameters = {each["ParameterKey"]: each["ParameterValue"] for each in stack["Parameters"]}
    new_defaults = {"MaxRemovals": "0", "ReadClusterTags": "true", "WatchInstances": "true"}
    assert parameters.items() >= (new_defaults | {"WaitSeconds": "120"}).items()
    assert layers_of(account).isdisjoint(old_layers)
    assert not {"patch nodes", "update nodes"} & {*cluster.audit(), *cluster.operator_audit()}
    # The sweep that labels this Node has judged the old one too.
    the_schedule_labels_a_node(gpu)
    assert serving.node.version == before

    gpu.hook()
    uninstall_harms_nothing(account, gpu, serving)
    # SAM's own bucket and the stack that holds it are not ours to delete, and nor is the user's secret.
    kept = {kind: made_by_others[kind] for kind in ("buckets", "secrets") if kind in made_by_others}
    assert contents_of(account) == kept | {"stacks": {"aws-sam-cli-managed-default"}}


@pytest.mark.parametrize("account", ["on EKS"], indirect=True)
def test_the_guides_sam_recipe_deploys_functions_that_work(account, tmp_path, monkeypatch):
    for name in ("functions", "layers"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("template.yaml", "samconfig.toml"):
        shutil.copy(ROOT / name, tmp_path)
    monkeypatch.setenv("PATH", str(binaries.find("python3.13").parent), prepend=os.pathsep)
    monkeypatch.chdir(ROOT)
    rbac, build, deploy = (line.split()[1:] for line in script("docs/guides/install.md", "sam").splitlines())

    account.sandbox.cluster.kubectl(*rbac)
    account.sam(*build)
    account.sam(*deploy, "--no-confirm-changeset", "--no-progressbar")

    the_schedule_labels_a_node(pool(account, "gpu", roles="gpu", taints=TAINT))


def pool(account, name, **ours):
    tags = {f"kubernetes.io/cluster/{CLUSTER}": "owned"}
    group = account.sandbox.group(name, hooked=False, **ours)
    group.tag(tags, propagate=True)
    return group


def deploy_old_release_with_sam(account):
    parameters = {"ClusterName": CLUSTER, "WaitSeconds": "120"}
    if not account.on_eks:
        secret = account.client("secretsmanager").create_secret(
            Name="kubeconfig", SecretString=account.functions_kubeconfig()
        )
        parameters |= {"KubeconfigSecret": secret["Name"], "VpcId": account.sandbox.aws.vpc_id}
    account.sandbox.cluster.kubectl("apply", "-f", str(OLD_RELEASE / "manifests/rbac.yaml"))
    account.sam(
        "deploy",
        f"--template-file={OLD_RELEASE}/package/template.yaml",
        "--stack-name=labeler-made-by-sam",
        "--capabilities=CAPABILITY_IAM",
        "--resolve-s3",
        "--no-confirm-changeset",
        "--no-progressbar",
        "--tags=team=platform",
        "--parameter-overrides",
        *(f"{name}={value}" for name, value in parameters.items()),
    )


def the_schedule_labels_a_node(group):
    """No event is sent, and the test invokes nothing."""
    instance = group.launch()
    instance.register()
    wait_for(lambda: instance.node.roles, "the schedule to label a Node", PATIENCE)
    assert (instance.node.roles, instance.node.taints) == ({"gpu"}, {TAINT})
    return instance


def a_launch_event_releases_its_instance(account, group):
    instance = group.launch()
    instance.register()
    token = instance.event["detail"]["LifecycleActionToken"]

    def answered_with_token():
        """A sweep may get there first, but only the launch function has the event's token."""
        return any(call.params.get("LifecycleActionToken") == token for call in account.sandbox.aws.calls)

    account.send(instance.event)

    wait_for(answered_with_token, "the launch function to answer the hook", PATIENCE)
    wait_for(lambda: instance.state == "InService", "the instance to enter service", PATIENCE)
    assert (instance.node.roles, instance.node.taints) == ({"gpu"}, {TAINT})


def a_second_install_changes_nothing(account, options):
    before = contents_of(account), revisions_of(account)

    account.node_labeler("install", *options)

    assert (contents_of(account), revisions_of(account)) == before


def uninstall_harms_nothing(account, hooked, serving):
    # Deleting a hook abandons its waiting instances, and this one has no Node that could end its wait.
    waiting = hooked.launch()
    # No sweep lifts this Node's gate, since its taint cannot be read.
    gated = pool(account, "mistyped", taints="dedicated=gpu:NoSuchEffect").launch()
    gated.register(gated=True)
    cluster = account.sandbox.cluster
    wait_for(lambda: cluster.warnings(gated.node_name), "a sweep to warn of the wrong tag", PATIENCE)
    assert waiting.state == "Pending:Wait"
    assert gated.node.gated

    account.node_labeler("uninstall", "--yes")

    members = account.sandbox.aws.lifecycle.members.values()
    assert waiting.state == "InService"
    assert {(each.lifecycle_state, each.instance.state) for each in members} == {("InService", "running")}
    assert not gated.node.gated
    assert (serving.node.roles, serving.node.taints) == ({"gpu"}, {TAINT})


def live_stacks(account):
    stacks = account.client("cloudformation").describe_stacks()["Stacks"]
    return [stack for stack in stacks if stack["StackStatus"] != "DELETE_COMPLETE"]


def stack_of(account):
    (stack,) = [each for each in live_stacks(account) if "labeler" in each["StackName"]]
    assert stack["StackStatus"] in {"CREATE_COMPLETE", "UPDATE_COMPLETE"}
    return stack


def outputs_of(account):
    return {each["OutputKey"]: each["OutputValue"] for each in stack_of(account)["Outputs"]}


def layers_of(account):
    layers = set()
    for function in account.client("lambda").list_functions()["Functions"]:
        (layer,) = function["Layers"]
        layers.add(layer["Arn"])
    assert len(layers) == 1
    return layers


def our_kubernetes_objects(account):
    """Return the version of each, by its kind and name."""
    listed = account.sandbox.cluster.kubectl("get", KUBERNETES_KINDS, "--all-namespaces", "--output=json")
    versions = {}
    for item in json.loads(listed)["items"]:
        metadata = item["metadata"]
        if "node-labeler" in metadata["name"]:
            versions[f"{item['kind']} {metadata['name']}"] = metadata["resourceVersion"]
    return versions


def contents_of(account):
    """Name what the account and the cluster hold, by kind. A kind with nothing in it is left out."""

    def names(service, call, collection, field):
        return {each[field] for each in getattr(account.client(service), call)().get(collection, [])}

    contents = {
        "stacks": {stack["StackName"] for stack in live_stacks(account)},
        "buckets": names("s3", "list_buckets", "Buckets", "Name"),
        "functions": names("lambda", "list_functions", "Functions", "FunctionName"),
        "rules": names("events", "list_rules", "Rules", "Name"),
        "roles": names("iam", "list_roles", "Roles", "RoleName"),
        "alarms": names("cloudwatch", "describe_alarms", "MetricAlarms", "AlarmName"),
        "topics": names("sns", "list_topics", "Topics", "TopicArn"),
        "subscriptions": names("sns", "list_subscriptions", "Subscriptions", "Endpoint"),
        "secrets": names("secretsmanager", "list_secrets", "SecretList", "Name"),
        "queues": set(account.client("sqs").list_queues().get("QueueUrls", [])),
        "access entries": set(account.access_entries.by_role),
        "hooks": set(account.sandbox.aws.autoscaling.lifecycle_hooks),
        "gates": {node.name for node in account.sandbox.cluster.nodes() if node.gated},
        "kubernetes": set(our_kubernetes_objects(account)),
    }
    return {kind: found for kind, found in contents.items() if found}


def revisions_of(account):
    """Return what any write would change, even one that leaves every name as it was."""
    cloudformation, s3, secrets = map(account.client, ("cloudformation", "s3", "secretsmanager"))
    name = stack_of(account)["StackName"]
    (bucket,) = s3.list_buckets()["Buckets"]
    revisions = {
        "stack events": cloudformation.describe_stack_events(StackName=name)["StackEvents"],
        "change sets": cloudformation.list_change_sets(StackName=name)["Summaries"],
        "objects": s3.list_objects_v2(Bucket=bucket["Name"])["Contents"],
        "subscriptions": account.client("sns").list_subscriptions()["Subscriptions"],
        "kubernetes": our_kubernetes_objects(account),
        "nodes": {node.name: node.version for node in account.sandbox.cluster.nodes()},
    }
    for secret in secrets.list_secrets()["SecretList"]:
        revisions[secret["Name"]] = secrets.describe_secret(SecretId=secret["ARN"])["VersionIdsToStages"]
    return revisions
