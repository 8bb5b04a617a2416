"""The commands find what the Terraform module makes: a launch function, and no stack."""

import json

import pytest

from node_labeler import __version__
from node_labeler.flow.launch.events import PROBE_EVENT
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.stack import Deployment
from node_labeler_cli.session.terraform import launch_function_name
from terraform_functions import add_launch_function

GET_FUNCTION = "lambda:G[Ee][Tt]*[Ff]unction*"
SCHEDULE = "node-labeler-sandbox-sweep"
DENIED = faults.aws_error("AccessDeniedException", status=403)
LAUNCH = "node-labeler-sandbox-launch"
RULES = {SCHEDULE: SCHEDULE, LAUNCH: LAUNCH, "node-labeler-sandbox-watch": LAUNCH}


def connect(sandbox, rule, function):
    events, lambdas = sandbox.aws.client("events"), sandbox.aws.client("lambda")
    rule_arn = events.put_rule(Name=rule, ScheduleExpression="rate(1 minute)")["RuleArn"]
    function_arn = lambdas.get_function(FunctionName=function)["Configuration"]["FunctionArn"]
    events.put_targets(Rule=rule, Targets=[{"Id": "target", "Arn": function_arn}])
    lambdas.add_permission(
        FunctionName=function,
        StatementId=rule,
        Action="lambda:InvokeFunction",
        Principal="events.amazonaws.com",
        SourceArn=rule_arn,
    )


@pytest.fixture
def install(sandbox, launch):
    launch(PROBE_EVENT)  # The logger keeps the stream that it first meets, which must not be a command's.

    def install(tags=None, **variables):
        tags = {"node-labeler.version": __version__, **(tags or {})}
        role_and_code = add_launch_function(sandbox, tags, **{"MAX_REMOVALS": "0", **variables})
        sandbox.aws.client("lambda").create_function(FunctionName=SCHEDULE, **role_and_code)
        for rule, function in RULES.items():
            connect(sandbox, rule, function)
        topic = sandbox.aws.client("sns").create_topic(Name="pages")["TopicArn"]
        sandbox.aws.client("sns").subscribe(TopicArn=topic, Protocol="email", Endpoint="oncall@example.com")
        sandbox.aws.client("cloudwatch").put_metric_alarm(
            AlarmName="node-labeler-sandbox-SweepAlarm-terraform",
            AlarmActions=[topic],
            ActionsEnabled=True,
            EvaluationPeriods=1,
            ComparisonOperator="LessThanThreshold",
        )
        sandbox.stacks.terraform = Deployment({}, lambda: sandbox.function("launch"))

    return install


def findings(cli):
    checks = cli("doctor", "--format", "json").json["checks"]
    return {each["check"]: json.dumps(each) for each in checks if each["status"] != "ok"}


def test_a_long_name_is_shortened_to_fit_lambda_and_stays_unique():
    assert launch_function_name("a_b") == "node-labeler-a-b-launch"
    assert launch_function_name("x" * 44) == f"node-labeler-{'x' * 44}-launch"
    first, second = launch_function_name("x" * 45), launch_function_name("x" * 46)
    assert (len(first), first[:49] == second[:49], first == second) == (64, True, False)


def test_doctor_makes_every_check_on_it(cli, install):
    install()
    assert findings(cli) == {}


def test_doctor_names_a_disabled_or_deleted_schedule(sandbox, cli, install, shell):
    install()
    events = sandbox.aws.client("events")
    events.disable_rule(Name=SCHEDULE)
    (problem,) = json.loads(findings(cli)["schedule"])["problems"]
    shell(problem["fix"].removeprefix("Run "))
    assert findings(cli) == {}
    events.remove_targets(Rule=SCHEDULE, Ids=["target"])
    events.delete_rule(Name=SCHEDULE)
    assert f"{SCHEDULE} has been deleted" in findings(cli)["schedule"]


def test_doctor_names_a_lost_target_or_permission_and_leaves_them_to_terraform(sandbox, cli, install):
    install()
    sandbox.aws.client("events").remove_targets(Rule=LAUNCH, Ids=["target"])
    sandbox.aws.client("lambda").remove_permission(
        FunctionName=LAUNCH, StatementId="node-labeler-sandbox-watch"
    )
    found = findings(cli)
    assert list(found) == ["launch-rule", "instance-rule"]
    assert "has lost its target" in found["launch-rule"]
    assert "has no permission to invoke" in found["instance-rule"]
    assert all("Run terraform apply." in each for each in found.values())


def test_the_command_for_a_topic_with_no_subscriber_mends_it(sandbox, cli, install, shell):
    install()
    sns = sandbox.aws.client("sns")
    (subscription,) = sns.list_subscriptions()["Subscriptions"]
    sns.unsubscribe(SubscriptionArn=subscription["SubscriptionArn"])
    (problem,) = json.loads(findings(cli)["notifications"])["problems"]
    shell(problem["fix"].removeprefix("Run "))
    assert findings(cli) == {}


def test_enroll_takes_the_hook_name_from_it(sandbox, cli, install, hooks_of):
    install(HOOK_NAME="mine")
    group = sandbox.group("web", hooked=False)
    group.tag({"kubernetes.io/cluster/sandbox": "owned"})
    assert cli("enroll", "web", "--role", "web", "--apply").code == 0
    assert {name: result for name, (_, result) in hooks_of(group).items()} == {"mine": "CONTINUE"}


def test_doctor_words_its_fixes_for_terraform(sandbox, cli, install):
    install({"node-labeler.version": "9.0.0"}, DRY_RUN="true", MAX_REMOVALS="unlimited")
    sandbox.stacks.concurrency_quota = 10
    sandbox.stacks.set_alarm("HeldAlarm", "ALARM")
    found = findings(cli)
    assert "dry_run = false" in found["stack"]
    assert "max_removals = 0" in found["brake"]
    assert "batch_launches = true" in found["concurrency"]
    assert "Terraform installation node-labeler-sandbox is 9.0.0" in found["version"]
    assert "HeldAlarm is firing" in found["alarms"]


def test_settings_outside_the_environment_are_read_from_tags(sandbox, cli, install):
    install({"node-labeler.BatchLaunches": "true"})
    sandbox.stacks.concurrency_quota = 10
    assert findings(cli) == {}


def test_a_stack_comes_first_and_doctor_names_both(sandbox, cli, install):
    install(TRUST_INSTANCE_TAGS="false", HOOK_NAME="node-labeler-sandbox")
    sandbox.deploy().launch_function = lambda: sandbox.function("launch")
    cli("plan")
    assert sandbox.aws.count("lambda:*") == 0
    both = findings(cli)["one-stack"]
    assert "stack node-labeler-sandbox and the Terraform installation node-labeler-sandbox" in both
    assert "differ in TrustInstanceTags, so" in both


def test_a_denied_search_for_it_warns_and_names_the_right(sandbox, cli):
    sandbox.aws.intercept(GET_FUNCTION, DENIED)
    run = cli("plan")
    assert (run.code, "Allow lambda:GetFunction" in run.err) == (0, True)
    assert ("No stack is deployed" in run.err, "default settings are assumed" in run.err) == (False, True)
    assert "was denied" in findings(cli)["stack"]


def test_it_is_found_without_the_right_to_read_stacks(sandbox, cli, install):
    sandbox.aws.intercept("cloudformation:*", faults.aws_error("AccessDenied", status=403))
    assert cli("plan").code == 2
    install()
    run = cli("plan")
    assert (run.code, "Allow cloudformation:DescribeStacks" in run.err) == (0, True)
