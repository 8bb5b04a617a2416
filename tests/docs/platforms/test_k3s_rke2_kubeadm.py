import os
import subprocess

import pytest

from node_labeler_cli.assets import ROOT
from node_labeler_cli.sandbox import binaries
from node_labeler_cli.sandbox.control_plane import encode, kubeconfig
from platform_pages import Page

PAGE = Page("k3s-rke2-kubeadm")
READ_SECRET = "secretsmanager:GetSecretValue"


def join_as_k3s(instance, name=None):
    name = name or short_name(instance)
    return instance.register(name, provider_id=f"k3s://{name}")


def short_name(instance):
    return instance.dns_name.partition(".")[0]


def config_for(sandbox, user):
    return kubeconfig(sandbox.plane.url, sandbox.plane.authority.certificate, user)


@pytest.fixture(params=["launch", "sweep"])
def label(request, launch, sweep):
    """Have the launch function, or the sweep, see to an instance."""
    if request.param == "launch":
        return lambda instance, **parameters: launch(instance.event, **parameters)
    return lambda instance, **parameters: sweep(**parameters)


@pytest.fixture
def page_kubeconfig(sandbox, cluster, tmp_path):
    """What the page's commands store, for SAM or Terraform."""
    environment = sandbox.operator_environment | {
        "PATH": f"{binaries.find('kubectl').parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "TMPDIR": str(tmp_path),
        "SERVER": sandbox.plane.url,
    }
    (commands,) = PAGE.blocks("kubeconfig")
    script = f'aws() {{ "{binaries.find("aws")}" "$@"; }}\n{commands}'
    try:
        subprocess.run(["sh", "-euc", script], cwd=ROOT, env=environment, check=True, timeout=120)
        secrets = sandbox.aws.client("secretsmanager")
        yield secrets.get_secret_value(SecretId="node-labeler-prod")["SecretString"]
    finally:
        cluster.kubectl("delete", "--ignore-not-found", "-n=kube-system", "serviceaccount/node-labeler")
        cluster.kubectl(
            "delete", "--ignore-not-found", "clusterrolebinding,rolebinding", "node-labeler-token"
        )


def test_the_pages_commands_make_a_kubeconfig_that_labels_and_posts_events(
    sandbox, cluster, gpu, launch, page_kubeconfig
):
    parameters = sandbox.off_eks(page_kubeconfig)
    instance = gpu.launch()
    join_as_k3s(instance)

    assert (launch(instance.event, **parameters).reason, instance.state) == ("Labeled", "InService")
    assert len(cluster.events(instance.node_name)) == 1


def test_the_secrets_tags_give_roles_to_a_group_and_to_hosts(sandbox, cluster, sweep):
    parameters = PAGE.parameters | sandbox.off_eks()
    sandbox.tag_secret(PAGE.source_tags)
    worker = join_as_k3s(sandbox.group("workers", hooked=False).launch())
    for name in ("board-0", "laptop"):
        cluster.register(name, provider_id=f"k3s://{name}")

    sweep(**parameters)

    roles = {node.name: node.roles for node in cluster.nodes()}
    assert roles == {worker.name: {"workers"}, "board-0": {"gha-runner"}, "laptop": set()}


@pytest.mark.parametrize("provider_id", ["k3s://{}", "rke2://{}", ""])
@pytest.mark.parametrize("short", [True, False])
def test_a_node_without_an_aws_provider_id_is_matched_by_name(sandbox, gpu, label, provider_id, short):
    instance = gpu.launch()
    name = short_name(instance) if short else instance.dns_name
    instance.register(name, provider_id=provider_id.format(name))

    assert (label(instance, **sandbox.off_eks()).reason, instance.state) == ("Labeled", "InService")
    assert (instance.node.roles, instance.node.taints) == ({"gpu"}, {"dedicated=gpu:NoSchedule"})
    assert not [call for call in sandbox.aws.calls if call.action.startswith("eks:")]


def test_a_node_is_still_matched_after_its_instance_was_stopped_and_started(sandbox, launch, sweep):
    parameters = sandbox.off_eks()
    group = sandbox.group("gpu", roles="gpu", hooked=False)
    instance = group.launch()
    join_as_k3s(instance)
    launch(instance.running_event, **parameters)

    # A Node cannot be backdated, so the restart is put in the future: LaunchTime moves, AttachTime stays.
    instance.stop()
    sandbox.clock.advance(minutes=60)
    instance.start()

    group.tag(roles="gpu by-launch")
    assert launch(instance.running_event, **parameters).reason == "Labeled"
    assert instance.node.roles == {"gpu", "by-launch"}
    group.tag(roles="gpu by-launch by-sweep")
    assert (sweep(**parameters).reason, instance.node.roles) == ("Labeled", {"gpu", "by-launch", "by-sweep"})


def test_a_node_left_by_an_earlier_holder_of_the_address_is_not_matched(sandbox, gpu, label):
    instance = gpu.launch()
    before = join_as_k3s(instance)
    instance.backdate(minutes=-5)
    sandbox.clock.advance(minutes=5)

    response = label(instance, **sandbox.off_eks())

    assert (response.reason, instance.node) == ("IdentityMismatch", before)
    assert "is older than the instance" in response.message


def test_a_custom_name_is_matched_only_under_node_identity_address(sandbox, gpu, label):
    parameters = sandbox.off_eks()
    instance = gpu.launch()
    join_as_k3s(instance, "gpu-worker-1")

    refused = label(instance, **parameters)
    assert (refused.reason, instance.state) == ("IdentityMismatch", "Pending:Wait")
    assert "NodeIdentity to address" in refused.message

    assert label(instance, NodeIdentity="address", **parameters).reason == "Labeled"
    assert (instance.node.roles, instance.state) == ({"gpu"}, "InService")


def test_two_nodes_that_report_one_address_both_get_nothing(sandbox, cluster, gpu, label):
    instance = gpu.launch()
    join_as_k3s(instance, "gpu-worker-1")
    cluster.register("gpu-worker-2", address=instance.address)

    assert label(instance, NodeIdentity="address", **sandbox.off_eks()).reason == "IdentityMismatch"
    assert [node.roles for node in cluster.nodes()] == [set(), set()]


@pytest.mark.parametrize(("group", "reason"), [("node-labeler", "Labeled"), ("others", "Forbidden")])
def test_a_client_certificate_has_the_rights_of_its_organisation(sandbox, gpu, launch, group, reason):
    pair = sandbox.plane.authority.client("lambda", group)
    user = {"client-certificate-data": encode(pair.certificate), "client-key-data": encode(pair.key)}
    instance = gpu.launch()
    join_as_k3s(instance)
    assert launch(instance.event, **sandbox.off_eks(config_for(sandbox, user))).reason == reason


def test_a_warm_function_reads_a_rotated_secret_again_on_401(sandbox, gpu):
    parameters = sandbox.off_eks(config_for(sandbox, {"token": "expired"}))
    function = sandbox.function("launch", WaitSeconds=0, **parameters)
    instance = gpu.launch()
    join_as_k3s(instance)
    assert (function(instance.event).reason, instance.state) == ("Unauthorized", "Pending:Wait")

    sandbox.aws.client("secretsmanager").put_secret_value(
        SecretId=parameters["KubeconfigSecret"],
        SecretString=config_for(sandbox, {"token": sandbox.plane.labeler_token}),
    )
    sandbox.aws.calls.clear()

    assert (function(instance.event).reason, instance.state) == ("Labeled", "InService")
    assert function(instance.event).reason == "UpToDate"
    assert [call.action for call in sandbox.aws.calls].count(READ_SECRET) == 1
