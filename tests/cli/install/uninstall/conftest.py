import pytest

from node_labeler_cli.install.objects import path_of
from node_labeler_cli.install.service_account import service_account, token_bindings
from node_labeler_cli.sandbox.cluster import ApiRefusal


@pytest.fixture(autouse=True)
def rbac_comes_back(request):
    """Every test shares one control plane, and these tests delete its RBAC."""
    if "sandbox" not in request.fixturenames:
        yield
        return
    sandbox = request.getfixturevalue("sandbox")
    yield
    for manifest in [service_account(), *token_bindings()]:
        try:
            sandbox.cluster.request("DELETE", path_of(manifest))
        except ApiRefusal as refusal:
            assert refusal.status == 404
    if not (sandbox.cluster.allows("patch", "nodes") and sandbox.cluster.allows("create", "events")):
        sandbox.apply_rbac()


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("node_labeler_cli.install.uninstall.stack.SECONDS_BETWEEN_LOOKS", 0)
