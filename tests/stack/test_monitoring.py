import json
import re

from node_labeler.flow.report import NAMESPACE
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import ACCOUNT
from node_labeler_cli.sandbox.cluster import GATE_TAINT
from stack_template import Stack


def values(function):
    """The last value of each metric that the process emitted, by namespace, name and dimensions."""
    return {
        (declared["Namespace"], metric["Name"], *sorted(dimensions)): document[metric["Name"]][-1]
        for document in function.metrics
        for declared in document["_aws"]["CloudWatchMetrics"]
        for metric in declared["Metrics"]
        for dimensions in declared["Dimensions"]
    }


def test_every_metric_on_an_alarm_or_the_dashboard_is_one_that_the_functions_emit(sandbox, gpu):
    stack = Stack()
    named = {
        (alarm["Namespace"], alarm["MetricName"], *(each["Name"] for each in alarm["Dimensions"]))
        for alarm in stack.of_type("AWS::CloudWatch::Alarm").values()
        if alarm.get("Namespace") == NAMESPACE
    }
    for widget in json.loads(stack.resources["Dashboard"]["DashboardBody"])["widgets"]:
        for row in widget["properties"].get("metrics", []):
            if isinstance(row[0], str):
                named.add(tuple(row[:3]))
            else:
                schema, name = re.search(r'\{(.*)} MetricName="(\w+)"', row[0]["expression"]).groups()
                named.add((schema.split(",")[0], name, *schema.split(",")[1:]))

    gpu.launch().register()
    function = sandbox.process("sweep")
    function()

    assert named == values(function).keys()
    assert {document["Cluster"] for document in function.metrics} == {stack.parameters["ClusterName"]}


def test_the_six_alarms_notify_the_given_topic_and_the_stack_makes_none():
    topic = "arn:aws:sns:us-east-1:123456789012:oncall"
    stack = Stack(AlarmTopicArn=topic)
    alarms = stack.of_type("AWS::CloudWatch::Alarm").values()
    assert [alarm["AlarmActions"] for alarm in alarms] == [[topic]] * 6
    assert all(0 < len(alarm["AlarmDescription"]) < 800 for alarm in alarms)
    assert stack.outputs["AlarmTopic"] == topic
    assert stack.of_type("AWS::SNS::Topic") == stack.of_type("AWS::SNS::TopicPolicy") == {}


def test_by_default_the_six_alarms_notify_a_topic_that_this_accounts_cloudwatch_may_publish_to():
    stack = Stack()
    topic = stack.outputs["AlarmTopic"]
    alarms = stack.of_type("AWS::CloudWatch::Alarm").values()
    assert [(alarm["AlarmActions"], alarm["OKActions"]) for alarm in alarms] == [([topic], [topic])] * 6
    assert "KmsMasterKeyId" not in stack.of_type("AWS::SNS::Topic")[topic.strip("<>")]

    (policy,) = stack.of_type("AWS::SNS::TopicPolicy").values()
    (statement,) = policy["PolicyDocument"]["Statement"]
    assert (policy["Topics"], statement["Resource"], statement["Action"]) == ([topic], topic, "sns:Publish")
    assert statement["Principal"] == {"Service": "cloudwatch.amazonaws.com"}
    assert statement["Condition"] == {"StringEquals": {"aws:SourceAccount": ACCOUNT}}


def test_the_gauges_count_held_hooks_and_nodes_that_stay_gated(sandbox, cluster, gpu, capsys):
    sandbox.group("typo", roles="!").launch().register(gated=True)
    cluster.register("no-instance", taints=[GATE_TAINT])
    gpu.launch().register(gated=True)
    gpu.launch(into_pool=True).register(gated=True)
    gpu.launch()

    def gauges():
        sandbox.function("sweep")()
        last = json.loads(capsys.readouterr().out.splitlines()[-1])
        return [last.get(name) for name in ("SweepsCompleted", "HeldInstances", "LongGatedNodes")]

    sandbox.clock.advance(minutes=11)
    assert gauges() == [[1], [1], [2]]
    sandbox.proxy().intercept("*", faults.kube_status(403))
    assert gauges() == [[0], [2], None]
    sandbox.aws.intercept("autoscaling:*", faults.aws_error("AccessDenied"))
    assert gauges() == [[0], None, None]


def test_a_sweep_whose_write_is_refused_does_not_count_as_completed(sandbox, capsys):
    sandbox.instance({"node-labeler:roles": "gpu"}).register()
    sandbox.proxy().intercept("patch nodes", faults.kube_status(403))
    sandbox.function("sweep")()
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["SweepsCompleted"] == [0]


def test_one_blocked_node_is_enough_for_the_alarm_which_is_on_the_dashboard():
    stack = Stack()
    alarm = stack.resources["BlockedAlarm"]
    condition = alarm["MetricName"], alarm["ComparisonOperator"], alarm["Threshold"]
    assert condition == ("BlockedNodes", "GreaterThanOrEqualToThreshold", 1)
    assert "<BlockedAlarm.Arn>" in stack.resources["Dashboard"]["DashboardBody"]
