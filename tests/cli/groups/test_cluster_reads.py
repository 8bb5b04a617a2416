"""How much `enroll` and `unenroll` depend on the cluster."""

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import HOOK


@pytest.fixture
def web(sandbox, sweep):
    """A serving group whose tags do not name the cluster, so that only its Node shows where it belongs."""
    sandbox.deploy()
    group = sandbox.group("web", hooked=False, roles="old")
    group.launch().register()
    sweep()
    return group


@pytest.fixture
def attempts(sandbox, web):
    """Take the API server down, and keep each request that is made of it."""
    requests = []
    refuse = faults.kube_status(503)

    def down(call, forward):
        requests.append(call)
        return refuse(call, forward)

    sandbox.proxy().intercept("*", down)
    return requests


def test_enroll_reads_the_cluster_once_for_both_the_hook_and_the_losses(cluster, cli, web, monkeypatch):
    monkeypatch.setattr("node_labeler_cli.groups.confirm.can_ask", lambda: True)
    cluster.clear_audit()
    run = cli("enroll", "web", "--role", "new", "--apply", stdin="n\n")
    assert "[y/N]" in run.err
    assert "1 Node would lose the label node-role.kubernetes.io/old" in run.err
    assert "no sign of" not in run.err
    assert cluster.operator_audit().count("list nodes") == 1


def test_enroll_counts_only_what_the_edited_group_loses(sandbox, cli, web, sweep):
    other = sandbox.group("other", hooked=False, roles="other")
    other.launch().register()
    sweep()
    other.tag(roles="renamed")
    assert "would lose" not in cli("enroll", "web", "--role", "old", "--role", "new", "--apply").err
    told = cli("enroll", "web", "--role", "new", "--apply").err
    assert "node-role.kubernetes.io/old" in told
    assert "node-role.kubernetes.io/other" not in told


def test_enroll_prints_its_commands_while_the_cluster_is_down(cli, attempts):
    run = cli("enroll", "web", "--role", "new")
    assert run.code == 0
    assert "create-or-update-tags" in run.out
    assert "put-lifecycle-hook" in run.out
    assert "Could not look for Nodes" in run.err


def test_enroll_does_not_try_the_cluster_to_print_for_a_group_that_names_it(cli, web, attempts):
    web.tag({"kubernetes.io/cluster/sandbox": "owned"})
    run = cli("enroll", "web", "--role", "new")
    assert (run.code, attempts) == (0, [])
    assert "put-lifecycle-hook" in run.out


def test_unenroll_releases_and_removes_while_the_cluster_is_down(cli, web, attempts, hooks_of):
    web.hook()
    waiting = web.launch()
    assert "delete-lifecycle-hook" in cli("unenroll", "web").out
    assert (waiting.state, list(hooks_of(web))) == ("Pending:Wait", [HOOK])
    assert cli("unenroll", "web", "--apply").code == 0
    assert (waiting.state, hooks_of(web), web.tags, attempts) == ("InService", {}, {}, [])
