"""Start MiniStack with its gaps bridged. This runs in MiniStack's own environment, not in the project's.

Each bridge replaces a private part of one pinned version, and fails at the start if that part has gone.
"""

import os
import signal
import sys
import threading
from unittest import mock

import boto3
from ministack import app
from ministack.services import eventbridge
from ministack.services.cloudformation import changesets, engine, handlers, provisioners, stacks

SECONDS_IN_A_MINUTE = 10


def split_in_conditions():
    """MiniStack cannot evaluate Fn::Split in a condition, so it is given the list."""
    evaluate = engine._evaluate_conditions

    def with_lists(node, parameters):
        if isinstance(node, list):
            return [with_lists(each, parameters) for each in node]
        if not isinstance(node, dict):
            return node
        if "Fn::Split" in node:
            separator, reference = node["Fn::Split"]
            return parameters[reference["Ref"]]["Value"].split(separator)
        return {key: with_lists(value, parameters) for key, value in node.items()}

    def evaluate_with_lists(template, parameters):
        conditions = with_lists(template.get("Conditions", {}), parameters)
        return evaluate({**template, "Conditions": conditions}, parameters)

    for module in (engine, changesets, handlers, stacks):
        mock.patch.object(module, "_evaluate_conditions", evaluate_with_lists).start()


def alarms_with_metric_math():
    """MiniStack has no metric math, so such an alarm watches the first of its metrics."""
    record = provisioners._cw_metric_alarm_record

    def record_first_metric(name, properties):
        plain = dict(properties)
        if queries := plain.pop("Metrics", None):
            first = next(query["MetricStat"] for query in queries if "MetricStat" in query)
            plain |= first["Metric"] | {"Period": first["Period"], "Statistic": first["Stat"]}
        return record(name, plain)

    provisioners._cw_metric_alarm_record = record_first_metric


def access_entries():
    """MiniStack has no AWS::EKS::AccessEntry, so the resource is made in the sandbox's EKS."""
    eks = boto3.client("eks")

    def create(logical_id, properties, stack_name):
        cluster, role = properties["ClusterName"], properties["PrincipalArn"]
        eks.create_access_entry(
            clusterName=cluster, principalArn=role, kubernetesGroups=properties["KubernetesGroups"]
        )
        return f"{role}|{cluster}", {}

    def delete(physical_id, properties):
        role, cluster = physical_id.split("|")
        eks.delete_access_entry(clusterName=cluster, principalArn=role)

    provisioners._RESOURCE_HANDLERS["AWS::EKS::AccessEntry"] = {"create": create, "delete": delete}


def events_from_aws():
    """The tests send the events that EC2 and Auto Scaling would, and a client may not use their sources."""
    put_events = eventbridge._put_events
    eventbridge._put_events = lambda data, **_: put_events(data, allow_aws_source=True)


def short_minutes():
    """The template's own schedule fires, but sooner."""
    seconds_of = eventbridge._parse_rate_seconds

    def shortened(expression):
        seconds = seconds_of(expression)
        return seconds and seconds * SECONDS_IN_A_MINUTE / 60

    eventbridge._parse_rate_seconds = shortened
    mock.patch.object(eventbridge, "_SCHEDULER_TICK_INTERVAL", 1).start()


def functions_see_only_their_zips():
    """MiniStack's own boto3 and pydantic would otherwise stand in for what a broken layer lacks."""
    sys.executable = os.path.realpath(sys.executable)


def end_with_the_tests():
    """The kernel closes the tests' end of the pipe however they die. The functions go with us."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=end_with_the_tests, daemon=True).start()
    split_in_conditions()
    alarms_with_metric_math()
    access_entries()
    events_from_aws()
    short_minutes()
    functions_see_only_their_zips()
    app.main()
