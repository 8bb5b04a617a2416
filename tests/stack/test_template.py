import json
import re
from collections import ChainMap
from itertools import compress, product

import pytest
from moto.events.models import EventPattern

from node_labeler.decide.decision import Outcome
from node_labeler.flow.launch.events import PROBE_EVENT, parse_batch, parse_event
from node_labeler.reasons import Reason
from node_labeler.settings import ENVIRONMENT, Settings
from node_labeler_cli.assets import ROOT
from node_labeler_cli.sandbox.functions import TIMEOUTS
from node_labeler_cli.sandbox.stack import OUTPUTS
from stack_template import Stack, source

SAMPLES = {path.stem: json.loads(path.read_text()) for path in (ROOT / "events").glob("*.json")}
BATCH, PROBE = SAMPLES.pop("sqs-batch"), SAMPLES.pop("probe")
LAUNCHES = {"launch", "warm-pool-entry", "warm-pool-exit"}


def matched(rule):
    pattern = EventPattern.load(json.dumps(rule["EventPattern"]))
    return {name for name, event in SAMPLES.items() if pattern.matches_event(event)}


def both_functions(stack):
    launch, sweep = stack.of_type("AWS::Lambda::Function").values()
    return launch, sweep


def test_the_rule_matches_only_our_hooks_launch_events():
    assert matched(Stack().resources["LaunchRule"]) == LAUNCHES
    assert matched(Stack(HookName="Launch-LC-Hook").resources["LaunchRule"]) == {"other-hook"}
    assert matched(Stack(ClusterName="another").resources["LaunchRule"]) == set()


@pytest.mark.parametrize("name", sorted(SAMPLES))
def test_the_function_agrees_with_the_rule_about_each_sample(name):
    parsed = parse_event(SAMPLES[name], Stack().outputs["HookName"])
    assert (parsed.reason if isinstance(parsed, Outcome) else None) is (
        None if name in {*LAUNCHES, "instance-running"} else Reason.IGNORED
    )


def test_the_sample_probe_is_what_doctor_sends_and_the_outputs_are_what_it_reads():
    assert PROBE == PROBE_EVENT
    assert OUTPUTS.keys() <= Stack().outputs.keys()


def test_the_sample_batch_carries_the_sample_launch():
    hook = Stack().outputs["HookName"]
    assert [message.content for message in parse_batch(BATCH, hook)] == [parse_event(SAMPLES["launch"], hook)]


OPTIONS = [
    {"BatchLaunches": "true"},
    {"WatchInstances": "false"},
    {"KubeconfigSecret": "k3s", "VpcId": "vpc-1"},
    {"SubnetIds": "subnet-1", "SecurityGroupIds": "sg-1"},
    {"CreateAccessEntry": "false"},
    {"AlarmTopicArn": "arn:aws:sns:us-east-1:123456789012:oncall"},
    {"Architecture": "arm64"},
    {"HookName": "custom"},
]


def test_under_every_mix_of_options_each_rule_reaches_its_target_and_the_settings_are_valid():
    for switches in product([False, True], repeat=len(OPTIONS)):
        stack = Stack(**ChainMap(*compress(OPTIONS, switches)))
        batches = stack.parameters["BatchLaunches"] == "true"
        rules = {f"<{name}.Arn>" for name in {"LaunchRule", "InstanceRule"} & stack.resources.keys()}
        invokers = {each["SourceArn"] for each in stack.of_type("AWS::Lambda::Permission").values()}
        targets = {stack.resources[rule[1:-5]]["Targets"][0]["Arn"] for rule in rules}

        assert stack.broken_rules == []
        assert targets == {"<LaunchQueue.Arn>" if batches else "<LaunchFunction.Arn>"}
        assert invokers - {"<SweepFunctionEachMinute.Arn>"} == (set() if batches else rules)
        assert (
            ("LaunchBatches" in stack.resources)
            == ("sqs:ReceiveMessage" in stack.actions("lambda"))
            == batches
        )
        queue_policies = stack.of_type("AWS::SQS::QueuePolicy").values()
        assert queue_policies
        for policy in queue_policies:
            assert (
                set(policy["PolicyDocument"]["Statement"][0]["Condition"]["ArnEquals"]["aws:SourceArn"])
                == rules
            )
        for function in both_functions(stack):
            variables = {name: str(value) for name, value in function["Environment"]["Variables"].items()}
            settings = Settings.read(variables)
            assert (variables.keys(), settings.problems) == (set(ENVIRONMENT.values()), ())
            assert settings.hook_name == stack.outputs["HookName"]
            assert function["Architectures"] == [stack.parameters["Architecture"]]


def test_by_default_a_rule_watches_running_instances_alone():
    assert matched(Stack().resources["InstanceRule"]) == {"instance-running"}
    assert "InstanceRule" not in Stack(WatchInstances="false").resources


def test_off_eks_the_role_reads_one_secret_and_has_no_access_entry():
    arn = "arn:aws:secretsmanager:us-east-1:123456789012:secret:k3s-AbCdEf"
    for secret, resource in {"k3s": arn.replace("AbCdEf", "??????"), arn: arn}.items():
        stack = Stack(KubeconfigSecret=secret, VpcId="vpc-1")
        assert (
            stack.resources["Role"]["Policies"][0]["PolicyDocument"]["Statement"][-1]["Resource"] == resource
        )
        assert "AccessEntry" not in stack.resources
    assert Stack(KubeconfigSecret="k3s").broken_rules == ["SecretNeedsVpc"]


def test_the_sweep_runs_each_minute_and_is_never_retried():
    stack = Stack()
    (config,) = stack.of_type("AWS::Lambda::EventInvokeConfig").values()
    assert (config["MaximumEventAgeInSeconds"], config["MaximumRetryAttempts"]) == (60, 0)
    assert stack.resources["SweepFunctionEachMinute"]["ScheduleExpression"] == "rate(1 minute)"
    assert {name: stack.resources[f"{name.title()}Function"]["Timeout"] for name in TIMEOUTS} == TIMEOUTS


def test_the_access_entry_puts_the_shared_role_in_the_rbacs_group():
    entry = Stack().resources["AccessEntry"]
    assert (entry["PrincipalArn"], entry["KubernetesGroups"]) == ("<Role.Arn>", ["node-labeler"])
    assert "AccessEntry" not in Stack(CreateAccessEntry="false").resources


def test_vpc_attachment_is_optional_and_needs_both_its_parameters():
    inside = Stack(SubnetIds="subnet-1,subnet-2", SecurityGroupIds="sg-1")
    for function in both_functions(inside):
        assert function["VpcConfig"] == {"SubnetIds": ["subnet-1", "subnet-2"], "SecurityGroupIds": ["sg-1"]}
    assert not any("VpcConfig" in function for function in both_functions(Stack()))
    assert "ec2:CreateNetworkInterface" in inside.actions("lambda") - Stack().actions("lambda")
    assert (inside.broken_rules, Stack(SubnetIds="subnet-1").broken_rules) == (
        [],
        ["SubnetsNeedSecurityGroups"],
    )


@pytest.mark.parametrize("value", ["", "0", "unlimited"])
def test_max_removals_may_be_empty_or_0_or_unlimited_and_reaches_both_functions(value):
    assert re.fullmatch(source()["Parameters"]["MaxRemovals"]["AllowedPattern"], value)
    functions = Stack(MaxRemovals=value).of_type("AWS::Lambda::Function").values()
    assert [each["Environment"]["Variables"]["MAX_REMOVALS"] for each in functions] == [value] * 2
    assert Settings.read({"CLUSTER_NAME": "prod", "MAX_REMOVALS": value}).problems == ()


@pytest.mark.parametrize("value", ["1", "10", "999999999", "-1", "1.5", "10%", "Unlimited", "\u0660"])
def test_a_deploy_refuses_any_other_max_removals_and_says_why(value):
    parameter = source()["Parameters"]["MaxRemovals"]
    assert not re.fullmatch(parameter["AllowedPattern"], value)
    assert "must be 0 or unlimited. Losses are not counted, because" in parameter["ConstraintDescription"]


def test_by_default_every_loss_waits_and_the_clusters_tags_are_read():
    for function in both_functions(Stack()):
        variables = function["Environment"]["Variables"]
        assert (variables["MAX_REMOVALS"], variables["READ_CLUSTER_TAGS"]) == ("0", "true")


def test_the_role_may_still_delete_its_network_interfaces_once_the_subnets_are_cleared():
    actions = Stack().actions("lambda")
    assert {"ec2:DeleteNetworkInterface", "ec2:DescribeNetworkInterfaces"} <= actions
    assert "ec2:CreateNetworkInterface" not in actions


def test_a_permissions_boundary_and_a_retention_reach_their_resources():
    boundary = "arn:aws:iam::123456789012:policy/limit"
    resources = Stack(PermissionsBoundary=boundary, LogRetentionDays=7).resources
    assert (resources["Role"]["PermissionsBoundary"], resources["Logs"]["RetentionInDays"]) == (boundary, 7)
    assert "PermissionsBoundary" not in Stack().resources["Role"]
