"""The same few moves on the simulation and on the sandbox, so that one state machine can run on either."""

import json
from collections import defaultdict
from dataclasses import dataclass

from node_labeler_sandbox.cluster import GATE_TAINT
from simulation import Simulation
from spellings import PAUSE


@dataclass(frozen=True)
class Seen:
    """A Node, and whether its instance is in service."""

    keys: dict
    gated: bool
    in_service: bool
    version: str

    @classmethod
    def of(cls, labels, taints, state, version):
        keys = {("label", key): value for key, value in labels.items() if key != PAUSE}
        for taint in taints - {GATE_TAINT}:
            key, value = taint.removesuffix(":NoSchedule").split("=")
            keys["taint", key] = value
        return cls(keys, GATE_TAINT in taints, state == "InService", version)


def _registration(keys):
    return {
        "labels": {key: value for (kind, key), value in keys.items() if kind == "label"},
        "taints": [f"{key}={value}:NoSchedule" for (kind, key), value in keys.items() if kind == "taint"],
    }


class SimulatedStage:
    def __init__(self, limit):
        self._world, self.limit, self._warnings = Simulation(), limit, defaultdict(set)
        self.group, self.tag = self._world.group, self._world.tag
        self._instances = self._world.machines

    def join(self, group, keys, gated):
        return self._world.register(self._world.start(group, age=180), gated, **_registration(keys))

    def label(self, instance, labels):
        self._world.edit(self._instances[instance], labels)

    def taint(self, instance, taint):
        self._world.edit(self._instances[instance], add_taints=[taint])

    def kubelet_writes(self, instance, labels, annotations):
        self._world.edit(self._instances[instance], labels, annotations)

    def launch(self, instance):
        self._world.launch(self._instances[instance], max_removals=self.limit)

    def sweep(self):
        self._world.timer.sleep(60)
        self.blocked = self._world.sweep(max_removals=self.limit).blocked
        self.reasons = self._world.reasons
        for notice in self._world.called("warn"):
            self._warnings[notice.node.provider_id].add(notice.reason)

    def warnings(self, instance):
        return self._warnings[instance]

    def look(self):
        world = self._world
        return {
            key: Seen.of(world.labels(each), world.taints(each), world.states[key], world.node(each).version)
            for key, each in self._instances.items()
        }


class RealStage:
    def __init__(self, sandbox, capsys, limit):
        sandbox.reset()
        self._sandbox, self._cluster, self._capsys, self.limit = sandbox, sandbox.cluster, capsys, limit
        self._launch = sandbox.function("launch", WaitSeconds=0, MaxRemovals=limit)
        self._sweep = sandbox.function("sweep", MaxRemovals=limit)
        self._groups, self._instances = {}, {}

    def group(self, name):
        self._groups[name] = self._sandbox.group(name)

    def tag(self, name, tags):
        group = self._groups[name]
        group.tag({key: value for key, value in tags.items() if value is not None})
        if gone := [key for key, value in tags.items() if value is None and key in group.tags]:
            group.untag(*gone)

    def join(self, group, keys, gated):
        instance = self._groups[group].launch()
        instance.age(minutes=3)
        instance.register(gated=gated, **_registration(keys))
        self._instances[instance.id] = instance
        return instance

    def label(self, instance, labels):
        self._cluster.label(self._instances[instance].node_name, labels)

    def taint(self, instance, taint):
        self._cluster.taint(self._instances[instance].node_name, add=taint)

    def kubelet_writes(self, instance, labels, annotations):
        patch = {"metadata": {"labels": labels, "annotations": annotations}}
        self._cluster.patch(self._instances[instance].node_name, patch, as_node=True)

    def launch(self, instance):
        self._launch(self._instances[instance].event)

    def sweep(self):
        self.reasons = self._sweep().reasons
        (self.blocked,) = json.loads(self._capsys.readouterr().out.splitlines()[-1])["BlockedNodes"]

    def warnings(self, instance):
        return {event["reason"] for event in self._cluster.warnings(self._instances[instance].node_name)}

    def look(self):
        nodes = {node.name: node for node in self._cluster.nodes()}
        return {
            key: Seen.of(node.labels, node.taints, each.state, node.version)
            for key, each in self._instances.items()
            for node in [nodes[each.node_name]]
        }
