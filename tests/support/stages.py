"""The same few moves on the simulation and on the sandbox, so that one state machine can run on either."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from builders import SETTINGS, merged
from node_labeler.model import GROUP_TAG
from node_labeler_cli.sandbox import account
from node_labeler_cli.sandbox.cluster import GATE_TAINT
from simulation import Simulation
from spellings import PAUSE

CLUSTER = "the cluster"
"""This stands in for a group's name or an instance's id, to tag the cluster."""
LIFECYCLE, EC2 = "the hook's event", "EC2's event"


@dataclass(frozen=True)
class Seen:
    """A Node, and whether its instance still waits on our hook."""

    keys: dict
    gated: bool
    marked: bool
    age: timedelta = field(compare=False)
    on_hook: bool
    version: str

    @classmethod
    def of(cls, labels, taints, *rest):
        keys = {("label", key): value for key, value in labels.items() if key != PAUSE}
        for taint in taints - {GATE_TAINT}:
            key, value = taint.removesuffix(":NoSchedule").split("=")
            keys["taint", key] = value
        return cls(keys, GATE_TAINT in taints, *rest)


def _registration(keys):
    return {
        "labels": {key: value for (kind, key), value in keys.items() if kind == "label"},
        "taints": [f"{key}={value}:NoSchedule" for (kind, key), value in keys.items() if kind == "taint"],
    }


class _WithOtherHooks(Simulation):
    """In the `shared` groups, another tool's hook keeps an instance waiting after ours is complete."""

    def __init__(self):
        super().__init__()
        self.shared, self.on_hook = set(), set()

    def proceed(self, action, deadline):
        waited = self.hold(action, deadline)
        self.on_hook.discard(action.instance_id)
        if action.group not in self.shared:
            super().proceed(action, deadline)
        return waited

    def hold(self, action, deadline):
        return super().hold(action, deadline) and action.instance_id in self.on_hook


class SimulatedStage:
    def __init__(self):
        self._world, self._warnings = _WithOtherHooks(), defaultdict(set)
        self._instances = self._world.machines

    @property
    def today(self):
        return self._world.clock().date()

    def age_nodes(self):
        self._world.timer.sleep(180)

    def skip_a_day(self):
        self._world.timer.sleep(24 * 3600)

    def group(self, name, our_hook, other_hook):
        self._world.group(name, timeout=900 if our_hook else 0)
        self._world.tag(name, {f"kubernetes.io/cluster/{SETTINGS.cluster_name}": "owned"})
        if other_hook:
            self._world.shared.add(name)

    def tag(self, name, tags):
        if name == CLUSTER:
            self._world.tag_cluster(**{key.partition(":")[2]: value for key, value in tags.items()})
            self._world.timer.sleep(11)  # A warm function may use the old tags for ten seconds.
        elif instance := self._instances.get(name):
            self._instances[name] = replace(instance, tags=merged(instance.tags, tags))
        else:
            self._world.tag(name, tags)

    def join(self, group, keys, gated):
        if self._world.timeouts[group]:
            instance = self._world.start(group, "Pending:Wait", age=180)
            self._world.on_hook.add(instance.id)
        else:
            instance = self._world.start(group, "InService", age=180)
        self._world.register(instance, gated, **_registration(keys))
        return instance.id

    def detach(self, instance):
        self._leave(instance, tags=merged(self._instances[instance].tags, {GROUP_TAG: None}))

    def terminate(self, instance):
        self._leave(instance, state="terminated")

    def _leave(self, instance, **fields):
        self._instances[instance] = replace(self._instances[instance], **fields)
        self._world.states.pop(instance, None)
        self._world.on_hook.discard(instance)

    def delete_node(self, instance):
        del self._world.cluster[self._instances[instance].dns_name]

    def label(self, instance, labels):
        self._world.edit(self._instances[instance], labels)

    def taint(self, instance, taint):
        self._world.edit(self._instances[instance], add_taints=[taint])

    def kubelet_writes(self, instance, labels, annotations):
        self._world.edit(self._instances[instance], labels, annotations)

    def launch(self, instance, event):
        machine = self._instances[instance]
        if event == EC2:
            self._world.watch(machine)
        elif self._world.timeouts.get(machine.group_name):
            self._world.launch(machine)

    def sweep(self):
        self.blocked = self._world.sweep().blocked
        self.reasons = self._world.reasons
        for notice in self._world.called("warn"):
            self._warnings[notice.node.provider_id].add(notice.reason)
        self._world.timer.sleep(60)

    def warnings(self, instance):
        return self._warnings[instance]

    def look(self):
        world, seen = self._world, {}
        for node in world.cluster.values():
            instance = self._instances[node.provider_id]
            labels, age = world.labels(instance), world.clock() - node.created
            facts = labels != node.labels, age, instance.id in world.on_hook, node.version
            seen[instance.id] = Seen.of(labels, world.taints(instance), *facts)
        return seen


class RealStage:
    def __init__(self, sandbox, capsys):
        sandbox.reset()
        self._sandbox, self._cluster, self._capsys = sandbox, sandbox.cluster, capsys
        self._sweep = sandbox.function("sweep")
        self._groups, self._instances, self._on_hook = {}, {}, {}
        self._aged = False
        sandbox.aws.intercept("autoscaling:CompleteLifecycleAction", self._note_completion)

    def _note_completion(self, call, forward):
        named = {call.params.get("InstanceId"), call.params.get("LifecycleActionToken")}
        for instance, token in list(self._on_hook.items()):
            if {instance, token} & named:
                del self._on_hook[instance]
        return forward()

    @property
    def today(self):
        return self._sandbox.clock().date()

    def age_nodes(self):
        """The clock moves once, since that also ages every Node to come."""
        if not self._aged:
            self._aged = True
            self._sandbox.clock.advance(minutes=3)

    def skip_a_day(self):
        """The hooks would time out, so `today` stays, and the caller must move its dates instead."""
        self.age_nodes()

    def group(self, name, our_hook, other_hook):
        tags = {f"kubernetes.io/cluster/{account.CLUSTER}": "owned"}
        self._groups[name] = self._sandbox.group(name, tags, hooked=our_hook)
        if other_hook:
            self._groups[name].hook("another-tool")

    def tag(self, name, tags):
        written = {key: value for key, value in tags.items() if value is not None}
        gone = [key for key in tags if key not in written]
        if name == CLUSTER:
            if written:
                self._sandbox.tag_cluster(written)
            if gone:
                self._sandbox.untag_cluster(*gone)
        elif instance := self._instances.get(name):
            instance.tag(written)
            if gone:
                instance.untag(*gone)
        else:
            group = self._groups[name]
            group.tag(written)
            if gone := group.tags.keys() & gone:
                group.untag(*gone)

    def join(self, group, keys, gated):
        instance = self._groups[group].launch()
        instance.age(minutes=3)
        instance.register(gated=gated, **_registration(keys))
        self._instances[instance.id] = instance
        if instance.events:
            self._on_hook[instance.id] = instance.event["detail"]["LifecycleActionToken"]
        return instance.id

    def detach(self, instance):
        self._instances[instance].detach()
        self._on_hook.pop(instance, None)

    def terminate(self, instance):
        self._instances[instance].terminate()
        self._on_hook.pop(instance, None)

    def delete_node(self, instance):
        self._cluster.delete(self._instances.pop(instance).node_name)

    def label(self, instance, labels):
        self._cluster.label(self._instances[instance].node_name, labels)

    def taint(self, instance, taint):
        self._cluster.taint(self._instances[instance].node_name, add=taint)

    def kubelet_writes(self, instance, labels, annotations):
        patch = {"metadata": {"labels": labels, "annotations": annotations}}
        self._cluster.patch(self._instances[instance].node_name, patch, as_node=True)

    def launch(self, instance, event):
        """Each starts cold, since a warm function may use the cluster's tags for ten seconds."""
        function, machine = self._sandbox.function("launch", WaitSeconds=0), self._instances[instance]
        if event == EC2:
            function(machine.running_event)
        elif machine.events:
            function(machine.event)

    def sweep(self):
        self.reasons = self._sweep().reasons
        (self.blocked,) = json.loads(self._capsys.readouterr().out.splitlines()[-1])["BlockedNodes"]

    def warnings(self, instance):
        return {event["reason"] for event in self._cluster.warnings(self._instances[instance].node_name)}

    def look(self):
        nodes, seen = {node.name: node for node in self._cluster.nodes()}, {}
        for key, instance in self._instances.items():
            node = nodes[instance.node_name]
            age = self._sandbox.clock() - datetime.fromisoformat(node.raw["metadata"]["creationTimestamp"])
            facts = bool(node.markers), age, key in self._on_hook, node.version
            seen[key] = Seen.of(node.labels, node.taints, *facts)
        return seen
