"""Which parameters `install` chooses, and what it refuses before it makes anything."""

from dataclasses import replace

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import OPERATOR_KEY
from node_labeler_cli.sandbox.server import HttpReply, json_reply
from stack_template import source

OLD = {"MaxRemovals": "5", "ReadClusterTags": "false", "WatchInstances": "false", "WaitSeconds": "60"}
NO_SUCH_RIGHT = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


@pytest.fixture
def refused(install, dry_run, aws_writes, cluster):
    """Return the one problem, and see that it stops a real run before any write."""

    def run(*flags):
        (problem,) = dry_run(*flags)["problems"]
        result = install(*flags)
        assert (result.code, aws_writes()) == (1, [])
        assert problem["cause"] in result.text
        return f"{problem['cause']} {problem['fix']}"

    return run


def test_with_nothing_set_every_parameter_is_the_templates_default_as_a_string(dry_run):
    defaults = {name: str(each.get("Default")) for name, each in source()["Parameters"].items()}
    assert dry_run()["parameters"] == defaults | {"ClusterName": "sandbox"}


def test_set_wins_then_an_old_stacks_new_defaults_then_the_stack(sandbox, dry_run):
    sandbox.deploy(**OLD, LogRetentionDays=7).version = "0.3.0"
    plan = dry_run("--set", "WatchInstances=false", "--set", "LogRetentionDays=90")
    chosen = [plan["parameters"][name] for name in (*OLD, "LogRetentionDays")]
    assert chosen == ["0", "true", "false", "60", "90"]
    assert plan["found"].keys() == {"MaxRemovals", "ReadClusterTags"}


def test_a_current_stack_keeps_what_was_chosen(sandbox, dry_run):
    chosen = OLD | {"MaxRemovals": "unlimited"}
    sandbox.deploy(**chosen, Retired="yes")
    plan = dry_run()
    assert chosen.items() <= plan["parameters"].items()
    assert ("Retired" in plan["parameters"], plan["found"]) == (False, {})


def test_an_upgrade_first_shows_what_the_new_defaults_change_on_nodes(sandbox, cli, cluster):
    instance = sandbox.group("web", hooked=False).launch()
    instance.register()
    sandbox.tag_cluster(roles="worker")
    sandbox.deploy(**OLD).version = "0.3.0"
    run = cli("install", "--dry-run")
    assert "ReadClusterTags=true (was false)" in run.text
    assert "+ label node-role.kubernetes.io/worker=" in run.text
    assert (run.code, cluster.node(instance.node_name).roles) == (0, set())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "Dryrun=true"], "no parameter Dryrun. Did you mean DryRun?"),
        (["--set", "DryRun"], "--set takes NAME=VALUE"),
        (["--set", "DryRun=yes"], "DryRun must be one of true, false"),
        (["--set", "DryRun=true", "--set", "DryRun=false"], "two values"),
        (["--set", "MaxRemovals=5"], "MaxRemovals must be 0 or unlimited"),
        (["--set", "WaitSeconds=841"], "from 0 to 840"),
        (["--set", "ClusterName=other"], "Name the cluster with --cluster"),
        (["--set", "KubeconfigSecret=token: hidden"], "must be a secret's name"),
        (["--notify", "a@example.com,b@example.com"], "is not an e-mail address"),
        (["--server", "https://me:hidden@example.com"], "--server is not a URL"),
        (["--format", "json"], "Add --dry-run"),
    ],
)
def test_a_wrong_flag_is_an_error_before_any_call(sandbox, cli, flags, message):
    run = cli("install", "--yes", *flags)
    assert (run.code, sandbox.aws.calls) == (2, [])
    assert message in run.err
    assert "hidden" not in run.err


def test_a_value_that_only_the_functions_would_refuse_is_a_problem(refused):
    assert "AllowProtected" in refused("--set", "AllowProtected=a/b/c")


def test_a_server_on_eks_is_an_error(install):
    run = install("--server", "https://example.com")
    assert (run.code, "--server is only for" in run.err) == (2, True)


@pytest.mark.parametrize("mode", ["API", "API_AND_CONFIG_MAP"])
def test_a_mode_that_takes_access_entries_gets_one(sandbox, dry_run, mode):
    sandbox.aws.eks.access_config = {"authenticationMode": mode}
    plan = dry_run()
    assert (plan["parameters"]["CreateAccessEntry"], plan["problems"]) == ("true", [])


def test_config_map_mode_is_refused_until_the_operator_maps_the_role(sandbox, refused, dry_run):
    sandbox.aws.eks.access_config = {"authenticationMode": "CONFIG_MAP"}
    assert "--set CreateAccessEntry=false" in refused()
    assert dry_run("--set", "CreateAccessEntry=false")["problems"] == []


def test_a_terraform_installation_is_refused(sandbox, refused):
    configuration = {
        "FunctionName": "node-labeler-sandbox-launch",
        "Role": "arn:aws:iam::123456789012:role/node-labeler",
        "Environment": {"Variables": {"CLUSTER_NAME": "sandbox"}},
    }
    sandbox.aws.intercept("lambda:*functions/*", lambda *_: json_reply({"Configuration": configuration}))
    assert "terraform apply" in refused()


@pytest.mark.usefixtures("new_tokens")
def test_no_right_to_apply_the_rbac_is_refused_until_it_is_left_out(sandbox, no_rbac_yet, refused, dry_run):
    sandbox.plane.authenticator.access_entries[OPERATOR_KEY] = ("visitor", ["visitors"])
    assert "--no-rbac" in refused()
    assert dry_run("--no-rbac")["problems"] == []


@pytest.mark.parametrize(
    ("status", "version", "advice"),
    [
        ("CREATE_COMPLETE", "0.10.0", "Use version 0.10.0"),
        ("UPDATE_IN_PROGRESS", "0.3.0", "Wait until"),
        ("DELETE_IN_PROGRESS", "0.3.0", "Wait until"),
        ("UPDATE_ROLLBACK_FAILED", "0.3.0", "continue-update-rollback"),
        ("DELETE_FAILED", "0.3.0", "delete-stack"),
    ],
)
def test_a_stack_that_is_newer_busy_or_stuck_is_refused(sandbox, refused, status, version, advice):
    stack = sandbox.deploy()
    stack.status, stack.version = status, version
    assert advice in refused()


def test_a_bucket_of_another_account_is_refused(sandbox, refused):
    sandbox.aws.intercept("s3:*", lambda *_: HttpReply(403, NO_SUCH_RIGHT))
    assert "another account owns it" in refused()


def test_a_low_quota_warns_and_turns_nothing_on(sandbox, dry_run):
    sandbox.stacks.concurrency_quota = 10
    plan = dry_run()
    assert (plan["parameters"]["BatchLaunches"], plan["problems"]) == ("false", [])
    assert "concurrent executions" in plan["warnings"][0]["fix"].lower()


def test_a_mistyped_cluster_is_an_error(install, aws_writes):
    run = install("--cluster", "sandbx")
    assert (run.code, "Did you mean sandbox?" in run.err, aws_writes()) == (2, True, [])


def test_a_cluster_that_does_not_answer_stops_it(sandbox, install, aws_writes, quick_retries):
    sandbox.proxy().intercept("*", faults.cut)
    run = install()
    assert (run.code, "Cannot reach the API server" in run.err, aws_writes()) == (2, True, [])


@pytest.mark.usefixtures("new_tokens")
def test_a_cluster_that_does_not_know_the_operator_stops_it(sandbox, install):
    del sandbox.plane.authenticator.access_entries[OPERATOR_KEY]
    run = install()
    assert (run.code, "does not know your AWS identity" in run.err) == (2, True)


def test_another_clusters_kubeconfig_stops_it(sandbox, install, aws_writes):
    own = ("--kubeconfig", str(sandbox.plane.kubeconfig))
    mistyped = install("--cluster", "sandbx", *own)
    assert (mistyped.code, "leads to the EKS cluster sandbox" in mistyped.err) == (2, True)
    sandbox.proxy()
    run = install(*own)
    assert (run.code, "another cluster's" in run.err, aws_writes()) == (2, True, [])


def test_a_kubeconfig_through_a_tunnel_or_a_proxy_is_the_same_cluster(sandbox, dry_run):
    own = ("--kubeconfig", str(sandbox.plane.kubeconfig))
    sandbox.aws.point_cluster_at("https://127.0.0.1:1", sandbox.plane.authority.certificate)
    assert dry_run(*own)["problems"] == []
    sandbox.proxy()
    sandbox.instance({"eks:cluster-name": "sandbox"}).register()
    assert dry_run(*own)["problems"] == []


def test_two_stacks_with_other_names_need_a_choice(sandbox, install, dry_run):
    stack = sandbox.deploy()
    stack.name = "one"
    sandbox.stacks.others = [replace(stack, name="two")]
    assert "Name one of them with --stack" in install().err
    assert "The stack two also serves" in dry_run("--stack", "one")["warnings"][0]["cause"]


def test_another_products_stack_is_never_taken_over(sandbox, install, aws_writes):
    sandbox.deploy().parameters = {"Size": "large"}
    run = install()
    assert (run.code, "is not node-labeler's" in run.err, aws_writes()) == (2, True, [])
