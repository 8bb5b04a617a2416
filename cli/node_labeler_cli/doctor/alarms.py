"""Checks that no alarm is firing, and that one which fired would reach someone."""

from collections.abc import Iterator, Mapping
from typing import Any

from node_labeler.reasons import Failure
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.problems import Problem, skip_if_denied
from node_labeler_cli.errors import for_operator
from node_labeler_cli.groups.shell import scope_flags, shell_word
from node_labeler_cli.session.alarms import described_alarms, firing_alarms
from node_labeler_cli.terminal import count

_ADDRESS = "you@example.com"
_PENDING = "PendingConfirmation"
"""Until a subscription is confirmed, this stands in the place of its ARN."""

_Topics = Mapping[str, Any]
"""The first page of each topic's subscriptions, or None for a topic that does not exist."""


def firing(patient: Patient) -> Iterator[Problem]:
    try:
        alarms = firing_alarms(patient.account, patient.working_stack)
    except Failure as failure:
        yield Problem(f"The alarms could not be read. {for_operator(failure)}", serious=False)
        return
    for alarm in alarms:
        yield Problem(f"{alarm.name} is firing. {alarm.description}")


def notifications(patient: Patient) -> Iterator[Problem]:
    deployed = patient.working_stack
    with skip_if_denied():
        alarms = described_alarms(patient.account, deployed)
    if not alarms:
        cause = f"No alarm of the {deployed.title} was found, so nobody is told of a fault."
        yield Problem(cause, _restore(patient), serious=False)
        return

    muted = []
    by_actions: dict[tuple[str, ...], list[str]] = {}
    for name, alarm in sorted(alarms.items()):
        if alarm.get("ActionsEnabled", True):
            by_actions.setdefault(tuple(alarm.get("AlarmActions", [])), []).append(name)
        else:
            muted.append(name)

    def which(names: list[str]) -> str:
        return "The alarms" if len(names) == len(alarms) else ", ".join(names)

    if muted:
        names = " ".join(shell_word(alarms[name]["AlarmName"]) for name in muted)
        fix = _run(patient, f"aws cloudwatch enable-alarm-actions --alarm-names {names}")
        yield Problem(f"{which(muted)} would reach nobody: actions are disabled.", fix, serious=False)
    for actions, alike in by_actions.items():
        topics = _read_topics(patient, actions)
        if dead_end := _dead_end(patient, actions, topics):
            why, fix = dead_end
            yield Problem(f"{which(alike)} would reach nobody: {why}.", fix, serious=False)
        else:
            yield from _unconfirmed(topics)


def _read_topics(patient: Patient, actions: tuple[str, ...]) -> _Topics:
    topics = {}
    for action in actions:
        if ":sns:" in action:
            with skip_if_denied():
                topics[action] = patient.account.find("sns:ListSubscriptionsByTopic", TopicArn=action)
    return topics


def _unconfirmed(topics: _Topics) -> Iterator[Problem]:
    """No subscriber is named, since a pager's URL holds its key."""
    for topic, reply in topics.items():
        subscriptions = reply["Subscriptions"] if reply else []
        if pending := sum(each["SubscriptionArn"] == _PENDING for each in subscriptions):
            yield Problem(
                f"No alarm goes to {count(pending, 'unconfirmed subscription')} of the topic {topic}.",
                "Have the subscriber follow the link that SNS sent it, which lasts 48 hours.",
                serious=False,
            )


def _dead_end(patient: Patient, actions: tuple[str, ...], topics: _Topics) -> tuple[str, str] | None:
    """Return why these actions reach nobody, and the fix. Return None if one of them reaches someone."""
    deployed = patient.working_stack
    if not actions and deployed.by_terraform:
        return "no action is set", "Apply this release's Terraform module, and subscribe to its alarm_topic."
    if not actions:
        return "no action is set", _notify(patient)

    dead_ends = []
    for action in actions:
        # Another kind of action, such as a function, cannot be followed, and is taken to work.
        dead_end = _dead_topic(patient, action, topics[action]) if action in topics else None
        if dead_end is None:
            return None
        dead_ends.append(dead_end)
    return dead_ends[0]


def _dead_topic(patient: Patient, topic: str, reply: Any) -> tuple[str, str] | None:
    deployed = patient.working_stack
    if reply is None:
        fix = f"To name another topic, {deployed.how_to_set('AlarmTopicArn', 'ARN')}"
        return f"the topic {topic} does not exist", fix

    states = [each["SubscriptionArn"] for each in reply["Subscriptions"]]
    if reply.get("NextToken") or any(state.startswith("arn:") for state in states):
        return None
    if deployed.by_terraform:
        subscribe = f"aws sns subscribe --topic-arn {topic} --protocol email"
        fix = _run(patient, f"{subscribe} --notification-endpoint {_ADDRESS}")
    else:
        fix = _notify(patient)
    if _PENDING in states:
        follow = "Follow the link in the e-mail from AWS Notifications, which lasts 48 hours."
        return f"no subscription to the topic {topic} is confirmed", f"{follow} Or ask for another. {fix}"
    return f"the topic {topic} has no subscriber", fix


def _notify(patient: Patient) -> str:
    return f"Run {patient.install_command('--notify', _ADDRESS)}"


def _restore(patient: Patient) -> str:
    if patient.working_stack.by_terraform:
        return "Run terraform apply."
    return "Create them again, as template.yaml has them."


def _run(patient: Patient, command: str) -> str:
    return " ".join(["Run", command, *scope_flags(patient.account.where)])
