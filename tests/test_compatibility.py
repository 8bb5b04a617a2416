"""What programs and deployed stacks rely on, and a tidy-up could break unnoticed."""

import base64
import sys
from dataclasses import replace

from builders import NODE
from node_labeler.assess import Outcome
from node_labeler.identity import address_in_name, id_in_name
from node_labeler.kube.errors import Stale, refusal
from node_labeler.reasons import Reason
from node_labeler.settings import Settings
from node_labeler_cli.demo import run_demo
from stack_template import Stack


def test_the_dead_letter_queues_policy_keeps_its_logical_id():
    assert Stack().resources["QueuePolicy"]["Queues"] == ["<DeadLetters>"]


def test_fields_keep_their_positions():
    settings = Settings("prod", "hook", "secret", "vpc-1", 5, "address", False, frozenset(), True, ("bad",))
    assert (settings.vpc_id, settings.wait_seconds, settings.problems) == ("vpc-1", 5, ("bad",))
    assert Outcome("i-1", Reason.LABELED, "", None, None, (), (), "held").hook == "held"


def test_a_secret_means_off_eks_however_the_settings_were_made():
    assert [Settings("prod", "hook", secret).off_eks for secret in ("", "secret")] == [False, True]


def test_a_stale_read_carries_its_status():
    stale = refusal("https://127.0.0.1", "GET /", 410, {}, b"", "")
    assert (type(stale), stale.status, Stale(409, "why").message) == (Stale, 410, "why")


def test_a_nodes_name_gives_its_address_or_instance_id():
    assert (address_in_name(NODE), id_in_name(NODE)) == ("10.0.1.5", None)
    assert id_in_name(replace(NODE, name="i-0bbb.ec2.internal")) == "i-0bbb"


def test_run_demo_needs_no_argument_and_returns_the_exit_code(monkeypatch):
    monkeypatch.setitem(sys.modules, "node_labeler_sandbox", None)
    assert run_demo() == 2


def test_the_sandbox_takes_user_data_as_text(sandbox):
    group = sandbox.group("web", user_data="#!/bin/sh")
    reply = sandbox.aws.client("ec2").describe_launch_template_versions(
        LaunchTemplateName=group.template_name
    )
    assert (
        base64.b64decode(reply["LaunchTemplateVersions"][0]["LaunchTemplateData"]["UserData"]) == b"#!/bin/sh"
    )
