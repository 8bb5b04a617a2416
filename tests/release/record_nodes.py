"""Print Nodes as the code on PYTHONPATH labels them. Run it on a release, and keep the output in nodes/."""

import contextlib
import sys

import yaml

from node_labeler_sandbox import Sandbox

TEMPLATE = "k8s.io/cluster-autoscaler/node-template"
SCENES = {
    "group": {
        "group_tags": {
            "node-labeler:roles": "gpu worker=true",
            "node-labeler:labels": "team=ml spot=",
            "node-labeler:labels:2": "node-restriction.kubernetes.io/pci=true",
            "node-labeler:taints": "dedicated=gpu:NoSchedule spot:PreferNoSchedule only=gpu:NoExecute",
            "node-labeler:facts": "group capacity-type instance-profile",
        }
    },
    "group and instance": {
        "group_tags": {"node-labeler:labels": "team=web"},
        "instance_tags": {
            "node-labeler:roles": "canary",
            "node-labeler:labels:2": "team=mine tier=edge",
            "node-labeler:taints": "canary:NoSchedule",
        },
    },
    "no group": {
        "instance_tags": {
            "node-labeler:roles": "batch",
            "node-labeler:taints": "batch=true:NoSchedule",
            "node-labeler:facts": "capacity-type instance-profile",
        }
    },
    "node-template": {
        "group_tags": {
            f"{TEMPLATE}/label/node-role.kubernetes.io/ingress": "",
            f"{TEMPLATE}/label/pool": "ingress",
            f"{TEMPLATE}/taint/ingress": "true:NoSchedule",
            "node-labeler:autoscaler-tags": "all",
        }
    },
    "stand-in": {"group_tags": {"node-labeler:taints": "drain=now:NoExecute"}, "old": True},
}
# This name is no valid label value, so its fact is shortened and ends in a digest.
PROFILE = "nodes+" + "x" * 70


def record(sandbox, group_tags=None, instance_tags=None, old=False):
    if group_tags:
        instance = sandbox.group("pool", group_tags).launch(profile=PROFILE)
    else:
        instance = sandbox.instance(profile=PROFILE)
    instance.tag(instance_tags or {})
    instance.register(labels={"theirs": "1"}, taints=["theirs:NoSchedule"], gated=not old)
    sandbox.clock.advance(minutes=3 if old else 0)
    reason = sandbox.function("sweep")().reason
    node = instance.node.raw
    sandbox.reset()
    return {
        "group_tags": group_tags or {},
        "instance_tags": instance_tags or {},
        "profile": PROFILE,
        "reason": reason,
        "labels": node["metadata"]["labels"],
        "taints": node["spec"]["taints"],
    }


if __name__ == "__main__":
    with Sandbox() as running, contextlib.redirect_stdout(sys.stderr):
        nodes = {name: record(running, **scene) for name, scene in SCENES.items()}
    print("# Written by record_nodes.py, on the release that this file is named for. Do not edit it.")
    print(yaml.safe_dump(nodes, sort_keys=False), end="")
