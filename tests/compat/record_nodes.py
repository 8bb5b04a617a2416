"""Write nodes/VERSION.yaml, with Nodes as this code labels them. `make record` runs it at a release."""

import contextlib
import io
from datetime import timedelta
from pathlib import Path

import yaml

from node_labeler import __version__
from node_labeler_cli.sandbox import Sandbox
from recorded_machine import Machine

HEADER = "# Written by record_nodes.py, on the release that this file is named for. Do not edit it.\n"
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
    "cluster": {
        "cluster_tags": {"node-labeler:roles": "@pool", "node-labeler:taints": "shared:NoSchedule"},
        "group_tags": {"node-labeler:labels": "team=web"},
    },
    "node group": {
        "node_group_tags": {
            "node-labeler:roles": "managed",
            "node-labeler:labels": "team=data",
            "node-labeler:taints": "managed=yes:NoSchedule",
        }
    },
    "ledger and no marker": {"group_tags": {"node-labeler:labels": "team=ml tier=gold"}},
    "found taint": {"group_tags": {"node-labeler:roles": "gpu", "node-labeler:taints": "theirs:NoSchedule"}},
    "stand-in of someone else's": {
        "group_tags": {"node-labeler:labels": "team=ml"},
        "later_tags": {"node-labeler:labels": "", "node-labeler:taints": "theirs:NoExecute"},
    },
    "annotations": {
        "instance_tags": {"node-labeler:annotations": "owner=ml karpenter.sh/do-not-disrupt=true"}
    },
    "host": {
        "host": "board-1",
        "cluster_tags": {
            "node-labeler:roles:boards": "if:host-prefix=board- runner",
            "node-labeler:labels:boards": "if:host-prefix=board- rack=3",
            "node-labeler:taints:boards": "if:host=board-1 edge:NoSchedule",
        },
    },
    "pool-name and unless": {
        "cluster_tags": {"node-labeler:roles": "@pool-name unless:pool=burst"},
        "group_tags": {"node-labeler:taints": "unless:capacity-type=spot steady:NoSchedule"},
    },
    "host with a ledger and no marker": {
        "host": "board-2",
        "cluster_tags": {"node-labeler:labels": "if:host=board-2 rack=4"},
    },
}
# This name is no valid label value, so its fact is shortened and ends in a digest.
PROFILE = "nodes+" + "x" * 70


def record(sandbox, old=False, later_tags=None, **scene):
    scene["profile"] = PROFILE
    machine = Machine(sandbox, scene)
    machine.register(labels={"theirs": "1"}, taints=["theirs:NoSchedule"], gated=not old)
    sandbox.clock.advance(minutes=3 if old else 0)
    reason = sandbox.function("sweep")().reason
    if later_tags:
        machine.group.tag(later_tags, approve=f"until:{sandbox.clock().date() + timedelta(days=7)} team")
        scene["group_tags"] = {key: value for key, value in later_tags.items() if value}
        reason = sandbox.function("sweep")().reason
    node = machine.node.raw
    sandbox.reset()
    return scene | {
        "reason": reason,
        "labels": node["metadata"]["labels"],
        "annotations": node["metadata"].get("annotations", {}),
        "taints": node["spec"]["taints"],
    }


if __name__ == "__main__":
    # The functions print their logs and metrics.
    with Sandbox() as running, contextlib.redirect_stdout(io.StringIO()):
        nodes = {name: record(running, **scene) for name, scene in SCENES.items()}
    path = Path(__file__).with_name("nodes") / f"{__version__}.yaml"
    path.write_text(HEADER + yaml.safe_dump(nodes, sort_keys=False))
