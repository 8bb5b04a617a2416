"""Keys as users type them and Nodes store them. They are spelled out here so that a rename fails a test."""

import json

CA = "k8s.io/cluster-autoscaler/node-template/"
GATE = "startup-taint.cluster-autoscaler.kubernetes.io/node-labeler:NoSchedule"
LEDGER = "node-labeler/owned"
PAUSE = "node-restriction.kubernetes.io/node-labeler"
ROLE = "node-role.kubernetes.io/"


def ledger(*keys, source="group"):
    return json.dumps({"labels": {source: keys}})
