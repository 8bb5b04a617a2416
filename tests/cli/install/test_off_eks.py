"""Off EKS, `install` also makes the ServiceAccount, and keeps its token in the secret."""

from datetime import UTC, datetime, timedelta

import pytest

from node_labeler.aws.kubeconfig import parse_kubeconfig
from node_labeler_cli.install.marks import MADE_BY_TAG, MANAGED_BY_LABEL
from node_labeler_cli.sandbox.control_plane import kubeconfig

SECRET = "node-labeler/sandbox/kubeconfig"
SERVICE_ACCOUNT = "/api/v1/namespaces/kube-system/serviceaccounts/node-labeler"


@pytest.fixture
def secrets(sandbox):
    return sandbox.aws.client("secretsmanager")


@pytest.fixture
def stored(secrets):
    return lambda: parse_kubeconfig(secrets.get_secret_value(SecretId=SECRET)["SecretString"])


def test_the_functions_label_nodes_with_the_token(sandbox, cluster, off_eks, install, secrets, stored):
    run = install(*off_eks)
    assert (run.code, [node.roles for node in cluster.nodes()]) == (0, [{"gpu"}])
    parameters = sandbox.stacks.deployed.parameters
    assert (parameters["KubeconfigSecret"], parameters["VpcId"]) == (SECRET, sandbox.aws.vpc_id)
    assert secrets.describe_secret(SecretId=SECRET)["Tags"] == [MADE_BY_TAG]
    assert cluster.request("GET", SERVICE_ACCOUNT)["metadata"]["labels"] == MANAGED_BY_LABEL
    assert "+ label node-role.kubernetes.io/gpu=" in run.text
    assert "could not be checked" not in run.text + run.err
    assert stored().token not in run.out + run.err
    assert stored().token != sandbox.plane.admin_token


def test_the_token_is_renewed_once_half_its_life_is_gone(off_eks, install, stored, monkeypatch):
    def install_after(days):
        later = datetime.now(UTC) + timedelta(days=days)
        monkeypatch.setattr("node_labeler_cli.install.discover.system_clock", lambda: later)
        assert install(*off_eks[:2]).code == 0
        return stored().token

    install(*off_eks)
    first = stored().token
    assert install_after(182) == first
    assert install_after(183) != first


def test_a_deleted_service_account_or_secret_is_mended(cluster, off_eks, install, secrets):
    install(*off_eks)
    cluster.request("DELETE", SERVICE_ACCOUNT)
    run = install(*off_eks)
    assert (run.code, "ServiceAccount is gone" in run.text) == (0, True)
    secrets.delete_secret(SecretId=SECRET)
    assert install(*off_eks).code == 0
    assert "DeletedDate" not in secrets.describe_secret(SecretId=SECRET)


def test_a_later_run_keeps_the_server_until_another_is_given(sandbox, off_eks, install, stored):
    with_slash = f"{sandbox.plane.url}/"
    install(*off_eks[:2], "--server", with_slash)
    first = stored()
    install(*off_eks[:2])
    assert (first.server, stored()) == (with_slash, first)
    install(*off_eks)
    assert stored().server == sandbox.plane.url


def test_a_server_on_this_machine_is_refused_until_one_is_named(off_eks, dry_run):
    (problem,) = dry_run(*off_eks[:2])["problems"]
    assert "--server URL" in problem["fix"]
    assert dry_run(*off_eks)["found"].keys() == {"KubeconfigSecret", "VpcId"}


def test_a_private_address_needs_a_security_group_and_gets_the_nodes_subnets(network, off_eks, dry_run):
    subnet = network.subnet("b")
    flags = (*off_eks[:2], "--server", "https://10.0.0.10:6443")
    (problem,) = dry_run(*flags)["problems"]
    assert "--set SecurityGroupIds=" in problem["fix"]
    plan = dry_run(*flags, "--set", f"SecurityGroupIds={network.cluster_group}")
    assert (plan["problems"], plan["parameters"]["SubnetIds"]) == ([], subnet)


def test_nodes_in_two_vpcs_need_the_vpc_named(sandbox, off_eks, dry_run):
    sandbox.instance_in_another_vpc(address="10.0.9.9").register()
    (problem,) = dry_run(*off_eks)["problems"]
    assert "--set VpcId=" in problem["fix"]
    assert dry_run(*off_eks, "--set", f"VpcId={sandbox.aws.vpc_id}")["problems"] == []


def test_someone_elses_secret_is_never_written(sandbox, off_eks, dry_run, install, secrets, stored):
    plane = sandbox.plane
    theirs = kubeconfig(plane.url, plane.authority.certificate, {"token": plane.labeler_token})
    secrets.create_secret(Name=SECRET, SecretString=theirs)
    (problem,) = dry_run(*off_eks[:2])["problems"]
    assert f"--set KubeconfigSecret={SECRET}" in problem["fix"]
    assert install(*off_eks[:2], "--set", f"KubeconfigSecret={SECRET}").code == 0
    assert (stored().token, secrets.describe_secret(SecretId=SECRET).get("Tags")) == (
        plane.labeler_token,
        None,
    )


def test_a_named_secret_must_exist(off_eks, dry_run):
    (problem,) = dry_run(*off_eks[:2], "--set", "KubeconfigSecret=mine")["problems"]
    assert problem["cause"] == "There is no secret mine."


def test_someone_elses_service_account_is_used_and_not_marked(cluster, off_eks, install):
    cluster.kubectl("create", "serviceaccount", "node-labeler", "-n", "kube-system")
    assert install(*off_eks).code == 0
    assert "labels" not in cluster.request("GET", SERVICE_ACCOUNT)["metadata"]


def test_another_clusters_kubeconfig_gives_no_token(sandbox, off_eks, install, secrets, aws_writes):
    elsewhere = kubeconfig("https://127.0.0.1:1", None, {"token": "theirs"})
    secrets.create_secret(Name=SECRET, SecretString=elsewhere, Tags=[MADE_BY_TAG])
    run = install(*off_eks)
    assert (run.code, "another cluster's" in run.err, aws_writes()) == (2, True, [])


@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_a_second_name_for_an_installed_cluster_is_refused(
    sandbox, off_eks, install, cli, aws_writes, command
):
    install(*off_eks)
    sandbox.aws.calls.clear()
    run = cli(command, "--yes", "--cluster", "sandbx", *off_eks[:2])
    assert (run.code, "installed as sandbox" in run.err, aws_writes()) == (2, True, [])
