from fnmatch import fnmatchcase

import pytest

from change_sets import ChangeSets
from networks import SandboxNetwork
from node_labeler_cli.package import contents

WRITES = (
    "*:Create*",
    "*:Put*",
    "*:Delete*",
    "*:Execute*",
    "*:Subscribe",
    "*:Restore*",
    "s3:PUT*",
    "s3:DELETE*",
)


@pytest.fixture
def layer_folder(tmp_path):
    """It stands for the built layer, which takes too long to make for each test."""
    folder = tmp_path / "layer"
    folder.mkdir()
    (folder / "library.py").write_text("one")
    return folder


@pytest.fixture
def formation(sandbox, monkeypatch, layer_folder):
    monkeypatch.setattr(
        "node_labeler_cli.install.steps.build_package", lambda: contents.assemble(layer_folder)
    )
    monkeypatch.setattr("node_labeler_cli.install.deploy.POLL_SECONDS", 0)
    monkeypatch.setattr("node_labeler_cli.install.first_sweep.PAUSE_SECONDS", 0)
    return ChangeSets(sandbox)


@pytest.fixture
def install(cli, formation):
    return lambda *flags, **options: cli("install", "--yes", *flags, **options)


@pytest.fixture
def dry_run(cli):
    """Return the JSON of a dry run, whose exit code must say whether there is a problem."""

    def run(*flags, **options):
        result = cli("install", "--dry-run", "--format", "json", *flags, **options)
        assert result.code in {0, 1}, result.err
        assert result.code == bool(result.json["problems"])
        return result.json

    return run


@pytest.fixture
def aws_writes(sandbox):
    def writes():
        actions = [call.action for call in sandbox.aws.calls]
        return [each for each in actions if any(fnmatchcase(each, pattern) for pattern in WRITES)]

    return writes


@pytest.fixture
def no_rbac_yet(sandbox, cluster):
    """Start with no RBAC, and leave the shared cluster as it was."""

    def clear():
        kinds = "clusterrole,clusterrolebinding,role,rolebinding"
        cluster.kubectl("delete", "--ignore-not-found", kinds, "node-labeler", "node-labeler-token")
        cluster.kubectl("delete", "--ignore-not-found", "-n", "kube-system", "serviceaccount", "node-labeler")

    clear()
    yield
    clear()
    sandbox.apply_rbac()


@pytest.fixture
def network(sandbox):
    return SandboxNetwork(sandbox)


@pytest.fixture
def off_eks(sandbox, no_rbac_yet):
    """A cluster with one Node, that EKS does not know. Return the flags with which to install there."""
    sandbox.group("gpu", roles="gpu", hooked=False).launch().register()
    sandbox.aws.eks_backend.clusters.clear()
    return "--kubeconfig", str(sandbox.plane.kubeconfig), "--server", sandbox.plane.url


@pytest.fixture
def topic(sandbox):
    return sandbox.aws.client("sns").create_topic(Name="pager")["TopicArn"]
