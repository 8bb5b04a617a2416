"""Check that no node's IAM role can write the tags that decide its labels."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from node_labeler.decide.subject import Subject
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.problems import Problem
from node_labeler_cli.session.account import Account

_GROUP_TAGGING = ["autoscaling:CreateOrUpdateTags", "autoscaling:DeleteTags"]
_INSTANCE_TAGGING = ["ec2:CreateTags", "ec2:DeleteTags"]


def node_roles(patient: Patient) -> Iterator[Problem]:
    for profile, subject in _one_instance_for_each_profile(patient).items():
        reply = patient.account.find("iam:GetInstanceProfile", InstanceProfileName=profile)
        if reply is None:
            continue
        for role in reply["InstanceProfile"]["Roles"]:
            yield from _tagging_rights(patient, role, subject)


def _one_instance_for_each_profile(patient: Patient) -> dict[str, Subject]:
    examples = {}
    for row in patient.rows:
        if row.subject and row.subject.instance.profile:
            examples[row.subject.instance.profile] = row.subject
    return examples


def _tagging_rights(patient: Patient, role: Mapping[str, Any], subject: Subject) -> Iterator[Problem]:
    account = patient.account
    _, partition, _, _, account_id, _ = role["Arn"].split(":", 5)
    place = f"{account.region}:{account_id}"
    remove = "Remove those permissions from the role"

    group = subject.group.name if subject.group else "*"
    group_arn = f"arn:{partition}:autoscaling:{place}:autoScalingGroup:*:autoScalingGroupName/{group}"
    allowed = _allowed_actions(account, role["Arn"], _GROUP_TAGGING, group_arn)
    if allowed:
        yield Problem(f"{_may_call(role, allowed)}, so a node can choose its own role.", f"{remove}.")

    if not patient.settings.trust_instance_tags:
        return
    instance_arn = f"arn:{partition}:ec2:{place}:instance/{subject.instance.id}"
    allowed = _allowed_actions(account, role["Arn"], _INSTANCE_TAGGING, instance_arn)
    if allowed:
        # A serving Node gains no role from its instance's tags without approval, so this only warns.
        yield Problem(
            f"{_may_call(role, allowed)}, so a node can choose the role of a new Node, including its own.",
            f"{remove}, or {patient.how_to_set('TrustInstanceTags', 'false')}",
            serious=False,
        )


def _allowed_actions(account: Account, role_arn: str, actions: Sequence[str], resource_arn: str) -> list[str]:
    return account.collect(
        "iam:SimulatePrincipalPolicy",
        "EvaluationResults[?EvalDecision=='allowed'].EvalActionName",
        PolicySourceArn=role_arn,
        ActionNames=actions,
        ResourceArns=[resource_arn],
    )


def _may_call(role: Mapping[str, Any], allowed: Sequence[str]) -> str:
    return f"The node role {role['RoleName']} may call {' and '.join(allowed)}"
