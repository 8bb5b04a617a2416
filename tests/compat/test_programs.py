"""What programs and deployed stacks rely on, and a tidy-up could break unnoticed."""

import base64
import sys
from dataclasses import replace

import pytest
from boto3 import Session
from node_labeler.assess import Outcome
from node_labeler.flow.survey import Survey
from node_labeler.identity import address_in_name, id_in_name
from node_labeler_cli.account import Account
from node_labeler_cli.inventory import Inventory, Row
from node_labeler_cli.options import Where
from node_labeler_cli.output import console
from node_labeler_cli.plan_view import row_json, show_plan

import node_labeler
from builders import NODE
from node_labeler.flow.arrivals import arrivals
from node_labeler.flow.labeler import Labeler
from node_labeler.flow.sweep import Sweep, Totals
from node_labeler.kube.errors import Stale, refusal
from node_labeler.model import Action
from node_labeler.reasons import Reason
from node_labeler.settings import Settings
from node_labeler.timing import Deadline
from node_labeler_cli.demo import run_demo
from node_labeler_cli.doctor.checks import Patient
from node_labeler_cli.plan import Selection, select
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


def test_every_declared_name_can_be_imported():
    assert [getattr(node_labeler, name).__name__ for name in node_labeler.__all__] == node_labeler.__all__


def test_a_program_can_still_drive_a_survey_and_a_sweep_by_hand(sandbox, gpu):
    waiting, drifted = gpu.launch(), sandbox.instance({"node-labeler:roles": "spot"})
    waiting.register(gated=True)
    drifted.register()
    labeler, deadline, told = operators_labeler(sandbox), Deadline.after(600), []
    survey = Survey(labeler, deadline)
    sweep = Sweep(labeler, survey, deadline, told.append)
    for case in survey.waiting() + survey.others():
        sweep.settle(case)
    assert [(each.instance, each.hook) for each in told] == [(waiting.id, "continued"), (drifted.id, None)]
    assert (waiting.node.roles, drifted.node.roles, sweep.totals()) == (
        {"gpu"},
        {"spot"},
        Totals(True, 0, 0, []),
    )


def test_a_program_can_still_take_one_launch_step_by_step(sandbox, gpu):
    instance, labeler, deadline = gpu.launch(), operators_labeler(sandbox), Deadline.after(600)
    instance.register(gated=True)
    rule = labeler.rule(deadline)
    (subject,) = labeler.read({instance.id: "gpu"}, rule, deadline).values()
    ((_, claims),) = arrivals(labeler.nodes, rule, [subject.instance], deadline, deadline)
    outcome = labeler.reconcile(replace(subject, claims=claims), rule, deadline)
    assert labeler.answer(outcome, Action("gpu", instance.id), deadline, heartbeat=True).hook == "continued"
    assert (instance.node.roles, instance.state) == ({"gpu"}, "InService")


@pytest.mark.parametrize(("nodes", "reason"), [(1, "NoTags"), (3, "NeedsApproval")])
def test_a_sweep_by_hand_agrees_with_run_sweep_under_a_limit(sandbox, sweep, nodes, reason):
    instances = lose_a_role(sandbox, sweep, nodes)
    labeler, deadline, told = operators_labeler(sandbox, MAX_REMOVALS="2"), Deadline.after(600), []
    survey = Survey(labeler, deadline)
    by_hand = Sweep(labeler, survey, deadline, told.append)
    for case in survey.others():
        by_hand.settle(case)
    assert [each.reason for each in told] == [reason] * nodes
    assert [each.node.roles for each in instances] == [{"web"} if nodes > 2 else set()] * nodes
    assert all("3 Nodes would lose" in each.message for each in told if nodes > 2)


@pytest.mark.parametrize("limit", ["", "5"])
def test_preview_says_what_reconcile_does(sandbox, sweep, limit):
    lose_a_role(sandbox, sweep, 1)
    labeler, deadline = operators_labeler(sandbox, MAX_REMOVALS=limit), Deadline.after(600)
    survey = Survey(labeler, deadline)
    (case,) = survey.others()
    foreseen = labeler.preview(case.found, survey.rule)
    assert foreseen == labeler.reconcile(
        case.found, survey.rule, deadline, seen_before_tags=case.found.claims
    )


def test_a_program_can_still_use_the_commands_inventory_and_rows(sandbox, gpu, capsys):
    instance = gpu.launch()
    instance.register()
    account = Account(Where("sandbox", None, None, None))
    inventory = Inventory(operators_labeler(sandbox))
    (row,) = select(account, inventory, Selection(["gpu"], [], False))
    assert (inventory.cases, list(inventory.survey.groups)) == ([row.case], ["gpu"])
    assert (row.case.found.instance.id, row.case.action.group, row.to_release) == (instance.id, "gpu", True)

    own = Row(row.case, row.outcome, "Mine")
    assert row_json(replace(own, state=row.state))["changes"] == row_json(row)["changes"] != []
    show_plan(console(), [own])
    assert "1 to change, 1 to release" in capsys.readouterr().out
    assert [each.case.instance_id for each in Patient(account, inventory.labeler.settings, None).rows] == [
        instance.id
    ]


def lose_a_role(sandbox, sweep, nodes):
    group = sandbox.group("web", roles="web")
    instances = group.launch_many(nodes)
    for each in instances:
        each.register()
    sweep()
    sandbox.clock.advance(minutes=3)
    group.untag("node-labeler:roles")
    return instances


def operators_labeler(sandbox, **variables):
    return Labeler(Settings.read({"CLUSTER_NAME": "sandbox", **variables}), Session(), sandbox.clock)
