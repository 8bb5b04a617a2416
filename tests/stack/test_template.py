import json

import pytest
from moto.events.models import EventPattern

from node_labeler.assess import Outcome
from node_labeler.events import parse_event
from node_labeler.reasons import Reason
from node_labeler_assets import ROOT
from stack_template import Stack

SAMPLES = {path.stem: json.loads(path.read_text()) for path in (ROOT / "events").glob("*.json")}
LAUNCHES = {"launch", "warm-pool-entry", "warm-pool-exit"}


def matched(rule):
    pattern = EventPattern.load(json.dumps(rule["EventPattern"]))
    return {name for name, event in SAMPLES.items() if pattern.matches_event(event)}


def test_the_rule_matches_only_our_hooks_launch_events():
    assert matched(Stack().resources["LaunchRule"]) == LAUNCHES
    assert matched(Stack(HookName="Launch-LC-Hook").resources["LaunchRule"]) == {"other-hook"}
    assert matched(Stack(ClusterName="another").resources["LaunchRule"]) == set()


@pytest.mark.parametrize("name", sorted(SAMPLES))
def test_the_function_agrees_with_the_rule_about_each_sample(name):
    parsed = parse_event(SAMPLES[name], Stack().outputs["HookName"])
    assert (parsed.reason if isinstance(parsed, Outcome) else None) is (
        None if name in LAUNCHES else Reason.IGNORED
    )


def test_the_access_entry_puts_the_shared_role_in_the_rbacs_group():
    entry = Stack().resources["AccessEntry"]
    assert (entry["PrincipalArn"], entry["KubernetesGroups"]) == ("<Role.Arn>", ["node-labeler"])
    assert "AccessEntry" not in Stack(CreateAccessEntry="false").resources


def test_vpc_attachment_is_optional_and_needs_both_its_parameters():
    inside = Stack(SubnetIds="subnet-1,subnet-2", SecurityGroupIds="sg-1")
    for function in inside.of_type("AWS::Lambda::Function").values():
        assert function["VpcConfig"] == {"SubnetIds": ["subnet-1", "subnet-2"], "SecurityGroupIds": ["sg-1"]}
    assert not any("VpcConfig" in function for function in Stack().of_type("AWS::Lambda::Function").values())
    assert "ec2:CreateNetworkInterface" in inside.actions("lambda") - Stack().actions("lambda")
    assert (inside.broken_rules, Stack(SubnetIds="subnet-1").broken_rules) == (
        [],
        ["SubnetsNeedSecurityGroups"],
    )
