"""From the event to the person who is told: each break is named once, with a fix that can be followed."""

import json

import pytest

from node_labeler_cli.doctor.rules import admits
from node_labeler_cli.sandbox import faults

INSTALL = "node-labeler install --cluster sandbox"
CHECK_OF_RULE = {
    "LaunchRule": "launch-rule",
    "InstanceRule": "instance-rule",
    "SweepFunctionEachMinute": "schedule",
}


@pytest.fixture
def trouble(cli, stack):
    def run(*flags):
        """The exit code, and the status and the words of each check that did not pass."""
        result = cli("doctor", "--format", "json", *flags)
        found = {}
        for check in result.json["checks"]:
            if check["status"] not in {"ok", "skip"}:
                words = " ".join(f"{each['cause']} {each['fix']}" for each in check["problems"])
                found[check["check"]] = f"{check['status']}: {words}"
        return result.code, found

    return run


@pytest.mark.parametrize(
    ("part", "fix"),
    [
        ("exists", "has been deleted"),
        ("enabled", "aws events enable-rule"),
        ("has_target", "aws events put-targets"),
        ("has_permission", "aws lambda add-permission"),
    ],
)
def test_a_broken_rule_fails_its_own_check_alone(stack, trouble, part, fix):
    for rule, check in CHECK_OF_RULE.items():
        setattr(stack.rules[rule], part, False)
        code, found = trouble()
        assert (code, list(found)) == (1, [check])
        assert fix in found[check]
        assert stack.name_of(rule) in found[check]
        setattr(stack.rules[rule], part, True)


def test_with_batches_the_way_is_followed_through_the_queue(stack, trouble):
    stack.parameters["BatchLaunches"] = "true"
    assert trouble() == (0, {})

    stack.rules["LaunchRule"].has_target = False
    stack.rules["InstanceRule"].has_permission = False
    _, found = trouble()
    assert f'"Arn":"{stack.arn_of("sqs", "LaunchQueue")}"' in found["launch-rule"]
    assert "no permission to send to the queue" in found["instance-rule"]


@pytest.mark.parametrize(("state", "fix"), [("Disabled", "--enabled"), (None, "LaunchBatches")])
def test_a_queue_that_the_function_does_not_read_fails(stack, trouble, state, fix):
    stack.parameters["BatchLaunches"] = "true"
    stack.mapping_state = state
    code, found = trouble()
    assert (code, list(found)) == (1, ["launch-rule", "instance-rule"])
    assert fix in found["launch-rule"]


@pytest.mark.parametrize(
    ("change", "admitted"),
    [
        ({}, True),
        ({"Condition": {}}, True),
        ({"Condition": {"ArnEquals": {"aws:SourceArn": ["rule/other", "rule/ours"]}}}, True),
        ({"Condition": {"ArnLike": {"AWS:SourceArn": "rule/other"}}}, False),
        ({"Principal": {"Service": "s3.amazonaws.com"}}, False),
        ({"Action": "lambda:GetFunction"}, False),
        ({"Effect": "Deny"}, False),
    ],
)
def test_a_permission_counts_only_if_it_is_for_this_rule(change, admitted):
    statement = {
        "Effect": "Allow",
        "Principal": {"Service": "events.amazonaws.com"},
        "Action": "lambda:*",
        "Condition": {"ArnLike": {"AWS:SourceArn": "rule/o?rs"}},
    }
    policy = json.dumps({"Statement": [statement | change]})
    assert admits(policy, "lambda:InvokeFunction", "rule/ours") == admitted


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("alarms_have_actions", False, "no action is set"),
        ("subscribers", {}, "has no subscriber"),
        ("subscribers", {"oncall@example.com": False}, "Follow the link"),
    ],
)
def test_alarms_that_reach_nobody_are_one_warning_with_the_fix(stack, trouble, field, value, cause):
    setattr(stack, field, value)
    code, found = trouble()
    assert (code, list(found)) == (0, ["notifications"])
    assert found["notifications"].startswith("warn: The alarms would reach nobody")
    assert found["notifications"].count(cause) == 1
    assert f"{INSTALL} --notify " in found["notifications"]


def test_a_pager_that_has_not_confirmed_is_a_warning_that_does_not_show_its_url(stack, trouble):
    stack.subscribers["https://127.0.0.1/hunter2"] = False
    code, found = trouble()
    assert (code, list(found)) == (0, ["notifications"])
    assert "1 unconfirmed subscription" in found["notifications"]
    assert "hunter2" not in found["notifications"]


def test_a_given_topic_must_exist_and_have_a_subscriber(sandbox, stack, trouble):
    sns = sandbox.aws.client("sns")
    topic = stack.parameters["AlarmTopicArn"] = sns.create_topic(Name="pages")["TopicArn"]
    assert f"{topic} has no subscriber" in trouble()[1]["notifications"]
    sns.subscribe(TopicArn=topic, Protocol="email", Endpoint="oncall@example.com")
    assert trouble() == (0, {})
    sns.delete_topic(TopicArn=topic)
    assert f"{topic} does not exist" in trouble()[1]["notifications"]


def test_a_topic_that_may_not_be_read_is_skipped_and_the_right_is_named(sandbox, cli, stack):
    sandbox.aws.intercept("sns:*", faults.aws_error("AuthorizationError", status=403))
    run = cli("doctor")
    assert (run.code, "sns:ListSubscriptionsByTopic" in run.text.partition("skip Alarm")[2]) == (0, True)


def test_a_stack_that_rolled_back_is_left_to_install(stack, trouble):
    stack.status, stack.has_outputs = "ROLLBACK_COMPLETE", False
    code, found = trouble("--region", "us-east-1")
    assert code == 1
    assert found["stack"].endswith(f"to replace it, run {INSTALL} --region us-east-1")


def test_a_stack_with_no_outputs_gets_a_message(stack, trouble):
    stack.has_outputs = False
    code, found = trouble()
    assert (code, list(found)) == (1, ["stack"])
    assert "has no output LaunchFunction" in found["stack"]


def test_with_no_stack_the_advice_is_install_and_not_sam(sandbox, trouble):
    sandbox.stacks.deployed = None
    _, found = trouble()
    assert "sam " not in found["stack"]
    assert found["stack"].endswith(INSTALL)


@pytest.mark.parametrize(
    ("parameter", "check", "risk"),
    [
        ("ReadClusterTags", "cluster-tags", "is ignored"),
        ("WatchInstances", "instance-rule", "before it has its taints"),
    ],
)
def test_an_old_default_is_a_warning_that_names_its_risk(stack, trouble, parameter, check, risk):
    stack.parameters[parameter] = "false"
    code, found = trouble()
    assert (code, list(found)) == (0, [check])
    assert risk in found[check]
    assert found[check].endswith(f"{INSTALL} --set {parameter}=true")


@pytest.mark.parametrize("command", ["doctor", "plan"])
def test_one_typo_that_holds_many_groups_is_told_once_with_a_count(sandbox, cli, command):
    sandbox.deploy(ReadClusterTags="true")
    sandbox.aws.intercept("lambda:Invoke*", faults.aws_error("AccessDeniedException", status=403))
    sandbox.tag_cluster({"node-labeler:taints": "dedicated=gpu:NoShedule"})
    for number in range(10):
        for instance in sandbox.group(f"pool-{number}", roles="web").launch_many(2 if number else 1):
            instance.register(gated=number > 7)
    sandbox.clock.advance(minutes=6)

    run = cli(command)

    assert run.text.count("is not an effect") == 1
    assert "and 18 more in 10 groups" in run.text
    assert "19 instances" in run.text


def test_a_title_claims_nothing_that_its_failure_denies(gpu, cli, stack):
    passing = cli("doctor").out
    gpu.launch().register("custom-name")
    failing = cli("doctor").out
    assert "FAIL  No " not in failing
    assert "ok    Release of new instances" in passing
    assert "FAIL  Release of new instances" in failing
    assert failing.splitlines()[-1] == "1 check failed: Release of new instances."


@pytest.mark.parametrize("kind", ["clusterrole", "clusterrolebinding"])
def test_plan_says_that_the_sweep_cannot_make_a_pending_change_with_no_rbac(sandbox, cluster, gpu, cli, kind):
    sandbox.deploy()
    gpu.launch().register()
    assert "sweep cannot" not in cli("plan").text

    cluster.kubectl("delete", kind, "node-labeler")
    try:
        run, report = cli("plan"), cli("plan", "--format", "json").json
    finally:
        sandbox.apply_rbac()

    assert "The sweep cannot make these changes" in run.text
    assert f"is missing. Run {INSTALL}" in run.text
    assert ("Change pending" in run.text, "Labeled" in run.text) == (True, False)
    assert [each["reason"] for each in report["results"]] == ["Labeled"]


def test_plan_names_a_right_that_was_taken_from_the_sweep(sandbox, gpu, cli):
    sandbox.deploy()
    gpu.launch().register()
    with sandbox.without_right("patch"):
        assert "ClusterRole node-labeler may not patch Nodes" in cli("plan").text
