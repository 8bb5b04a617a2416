from dataclasses import replace

import pytest

from builders import NODE
from node_labeler.model import Entry
from node_labeler_cli.preview.workloads.fit import Needs
from node_labeler_cli.preview.workloads.owners import workload_of


def requiring(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}
    return {"affinity": {"nodeAffinity": required}}


def term(key, operator, *values, kind="matchExpressions"):
    return {kind: [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("pod", "fits"),
    [
        ({}, True),
        ({"nodeSelector": {"role": ""}}, True),
        ({"nodeSelector": {"role": "", "team": "web"}}, False),
        (requiring(term("team", "In", "ml", "web")), True),
        (requiring(term("team", "NotIn", "ml")), False),
        (requiring(term("absent", "NotIn", "ml")), True),
        (requiring(term("role", "Exists")), True),
        (requiring(term("role", "DoesNotExist")), False),
        (requiring(term("gpus", "Gt", "3")), True),
        (requiring(term("gpus", "Lt", "3")), False),
        (requiring(term("team", "Gt", "3")), False),
        (requiring({}), False),
        (requiring(term("absent", "Exists"), term("role", "Exists")), True),
        (requiring(term("role", "Exists") | term("metadata.name", "In", "b", kind="matchFields")), False),
        ({"nodeSelector": {"team": "web"}} | requiring(term("role", "Exists")), False),
    ],
)
def test_a_pod_fits_by_node_selector_and_required_affinity(pod, fits):
    assert Needs.of(pod).fits(replace(NODE, labels={"role": "", "team": "ml", "gpus": "4"})) is fits


def node(*taints, **labels):
    return replace(NODE, labels=labels, taints=tuple(Entry(*each.split(":")) for each in taints))


EITHER = requiring(term("a", "In", "1"), term("b", "In", "1"))


@pytest.mark.parametrize(
    ("pod", "before", "after", "keys"),
    [
        ({"nodeSelector": {"a": "1"}}, node(a="2"), node(), ""),
        ({"nodeSelector": {"a": "1", "b": "1"}}, node(b="1"), node(), "b"),
        (EITHER, node(a="1", b="1"), node(b="1"), ""),
        (EITHER, node(a="1", b="2"), node(b="3"), "a"),
        (EITHER, node(a="1", b="1"), node(), "ab"),
        (requiring(term("a", "DoesNotExist")), node(), node(a="1"), "a"),
        ({}, node("a:1:NoSchedule"), node("a:2:NoSchedule", "b::NoSchedule"), "b"),
        ({}, node("a::NoSchedule"), node("a::NoExecute"), "a"),
        ({"tolerations": [{"key": "a", "value": "1"}]}, node("a:1:NoSchedule"), node("a:2:NoSchedule"), "a"),
        ({}, node(), node("a::PreferNoSchedule", "node.kubernetes.io/unschedulable::NoSchedule"), ""),
    ],
)
def test_only_an_added_reason_counts(pod, before, after, keys):
    assert {slot.key for slot in Needs.of(pod).broken_by(before, after)} == set(keys)


@pytest.mark.parametrize(
    ("owner", "workload"),
    [
        ("ReplicaSet web-shop-5d8f7", "Deployment web-shop"),
        ("ReplicaSet web-shop", "ReplicaSet web-shop"),
        ("Job backup-29671920", "CronJob backup"),
        ("Job migrate-20260601", "Job migrate-20260601"),
        ("StatefulSet db-5d8f7", "StatefulSet db-5d8f7"),
    ],
)
def test_a_pod_is_named_for_its_topmost_owner(owner, workload):
    kind, name = owner.split()
    metadata = {
        "name": "pod",
        "namespace": "shop",
        "creationTimestamp": "2026-06-01T12:00:01Z",
        "labels": {"pod-template-hash": "5d8f7"},
        "ownerReferences": [{"kind": "Other", "name": "a"}, {"kind": kind, "name": name, "controller": True}],
    }
    found = workload_of({"metadata": metadata})
    assert f"{found.kind} {found.name}" == workload
