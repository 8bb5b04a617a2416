"""A message names the real cause, and gives no advice that belongs to another."""

import socket

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.control_plane import kubeconfig


@pytest.fixture
def instance(gpu):
    instance = gpu.launch()
    instance.register()
    return instance


def test_a_kubeconfig_whose_server_is_loopback_gets_advice_about_the_secret(
    sandbox, instance, launch, quick_retries
):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{closed.getsockname()[1]}"
        content = kubeconfig(server, sandbox.plane.authority.certificate, {"token": "unused"})
        sandbox.aws.client("secretsmanager").create_secret(Name="k3s-access", SecretString=content)
        response = launch(instance.event, KubeconfigSecret="k3s-access", VpcId=sandbox.aws.vpc_id)

    assert (response.reason, instance.state) == ("ClusterUnreachable", "Pending:Wait")
    assert "SubnetIds" not in response.message
    assert "NAT" not in response.message
    assert "k3s-access" in response.message
    assert "server" in response.message


@pytest.mark.parametrize("status", [400, 422])
def test_a_patch_refused_as_invalid_is_not_blamed_on_rbac(sandbox, instance, launch, status):
    sandbox.proxy().intercept("patch nodes", faults.kube_status(status, "metadata.labels: Invalid value"))
    response = launch(instance.event)
    assert (response.reason, instance.state) == ("Forbidden", "Pending:Wait")
    assert "metadata.labels: Invalid value" in response.message
    assert "rbac.yaml" not in response.message


def test_a_bad_page_token_is_not_blamed_on_credentials(sandbox, instance, launch, quick_retries):
    sandbox.aws.intercept("autoscaling:DescribeAutoScalingGroups", faults.aws_error("InvalidNextToken"))
    response = launch(instance.event)
    assert (response.reason, instance.state) == ("AwsError", "Pending:Wait")
    assert "InvalidNextToken" in response.message
    assert "credentials" not in response.message.lower()


@pytest.mark.parametrize("name", ["launch", "sweep"])
def test_an_ec2_that_does_not_know_include_managed_resources_is_asked_without_it(
    sandbox, instance, launch, sweep, name
):
    unknown = faults.aws_error("UnknownParameter", "The parameter IncludeManagedResources is not recognized")
    sandbox.aws.intercept(
        "ec2:DescribeInstances",
        lambda call, go: unknown(call, go) if "IncludeManagedResources" in call.params else go(),
    )
    response = launch(instance.event) if name == "launch" else sweep()
    assert (response.reason, instance.state) == ("Labeled", "InService")


@pytest.mark.parametrize("function", ["launch", "sweep"])
def test_a_bug_is_logged_as_one_and_fails_the_invocation(gpu, launch, sweep, monkeypatch, caplog, function):
    def broken(*_):
        raise KeyError("oops")

    monkeypatch.setattr("node_labeler.flow.reconcile.shortfall", broken)
    instance = gpu.launch()
    instance.register(gated=True)
    with pytest.raises(KeyError):
        launch(instance.event) if function == "launch" else sweep()

    (line,) = [record for record in caplog.records if record.name == "node-labeler"]
    assert (line.levelname, line.reason) == ("ERROR", None)
    assert "met a bug (KeyError)" in line.message
    assert (instance.state, instance.node.gated) == ("Pending:Wait", True)
