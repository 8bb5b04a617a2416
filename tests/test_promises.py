"""A seeded walk through launches, lost events, edits, rivals and faults, against a model of the promises."""

import random
from collections import Counter
from datetime import datetime, timedelta
from itertools import count

import pytest

from node_labeler_sandbox import faults

COMPLETE = "autoscaling:CompleteLifecycleAction"
EVICTING = "c=1:NoExecute"
TAINTS = ["a=1:NoSchedule", "b:PreferNoSchedule", EVICTING]
HOOK_CALLS = 100
"""Auto Scaling throttles a run once it has made this many completions and heartbeats."""


class World:
    def __init__(self, sandbox, seed, held):
        self.random = random.Random(seed)
        self.sandbox, self.cluster, self.proxy = sandbox, sandbox.cluster, sandbox.proxy()
        self.launch = sandbox.function("launch", WaitSeconds=0)
        self.sweeper = sandbox.function("sweep")
        self.held = sandbox.group("held", taints="oops").launch_many(held)
        self.groups = {name: sandbox.group(name) for name in ("one", "two")}
        self.wanted, self.mistyped = {}, set()
        self.group_of, self.foreign, self.impostors = {}, {}, []
        self.old_instances = set()
        self.violations, self.completions = [], 0
        for name in self.groups:
            self.edit_tags(name)
        self.heal()

    # Moves

    def launch_instance(self):
        name = self.random.choice(sorted(self.groups))
        instance = self.groups[name].launch()
        self.group_of[instance] = name
        if self.random.random() < 0.25:
            instance.age(minutes=20)
            self.old_instances.add(instance)
        return instance

    def register(self):
        """For the first time if any instance has yet to, or else again, bare."""
        instance = self.random.choice(
            [each for each in self.group_of if each not in self.foreign] or [*self.group_of]
        )
        if instance in self.foreign:
            self.cluster.delete(instance.node_name)
        self.join(instance)

    def join(self, instance):
        self.foreign[instance] = set()
        return instance.register(gated=self.random.random() < 0.5, labels={"pool": self.group_of[instance]})

    def deliver_event(self):
        """Any instance's, so that some come early, some twice and some never."""
        self.labeler_runs(lambda: self.launch(self.random.choice([*self.group_of]).event))

    def edit_tags(self, name=None):
        name = name or self.random.choice(sorted(self.groups))
        roles, taints = self.random.sample("wxyz", 2), self.random.sample(TAINTS, self.random.randint(0, 2))
        self.groups[name].tag(roles=" ".join(roles), taints=" ".join(taints))
        self.wanted[name] = set(roles), set(taints)
        self.mistyped.discard(name)

    def edit_tags_during_a_wait(self):
        instance = self.launch_instance()
        self.edit_tags(self.group_of[instance])
        self.cluster.clear_audit()
        run = self.sandbox.function("launch").start(instance.event)
        self.sandbox.wait_for_watch()
        self.edit_tags(self.group_of[instance])
        self.sandbox.clock.advance(seconds=11)
        born = self.join(instance)
        run.result()
        self.heal()
        self.check_change(instance, born, may_evict=self.is_new(instance, born, slack=timedelta(seconds=30)))
        assert (self.is_right(instance), instance.state) == (True, "InService")

    def mistype(self):
        name = self.random.choice(sorted(self.groups))
        self.groups[name].tag(taints="oops")
        self.mistyped.add(name)

    def rival_writes(self):
        self.write_as_rival(self.random.choice([*self.foreign]), f"rival-{self.random.getrandbits(32)}")

    def write_as_rival(self, instance, key):
        self.cluster.label(instance.node_name, {key: "1"})
        self.cluster.taint(instance.node_name, add=f"{key}:NoSchedule")
        self.foreign[instance].add(key)

    def rival_erases(self):
        instance = self.random.choice([*self.foreign])
        self.cluster.taint(instance.node_name, remove=self.random.choice(TAINTS))

    def impostor_registers(self):
        victim, name = self.random.choice([*self.group_of]), f"impostor-{len(self.impostors)}"
        self.impostors.append(
            self.cluster.register(name, provider_id=victim.provider_id, address=victim.address)
        )

    def sweep(self, broken=None):
        self.labeler_runs(self.sweeper)
        # One group's typo, webhook or held instances, or one instance's missing Node, delays no other.
        for instance in self.foreign:
            if self.group_of[instance] not in {*self.mistyped, broken}:
                assert (self.is_right(instance), instance.state) == (True, "InService")

    def webhook_drops_a_key(self):
        instance = self.launch_instance()
        self.join(instance)
        name = self.group_of[instance]
        roles, taints = self.wanted[name]
        keys = [f"node-role.kubernetes.io/{role}" for role in roles] + [taint[0] for taint in taints]
        key = self.random.choice(sorted(keys))
        with self.sandbox.webhook(drop_labels=[key], drop_taints=[key], selector={"pool": name}):
            self.labeler_runs(lambda: self.launch(instance.event))
            self.sweep(broken=name)
        assert instance.state == "Pending:Wait"

    def sweep_and_launch_at_once(self):
        event = self.random.choice([*self.group_of]).event
        self.labeler_runs(lambda: [run.result() for run in [self.sweeper.start(), self.launch.start(event)]])

    def sweep_with_a_rival_in_between(self):
        victim = self.random.choice([*self.foreign])
        key = f"rival-{self.random.getrandbits(32)}"

        def interfere(call, forward):
            if victim.node_name in call.request.target and key not in self.foreign[victim]:
                self.write_as_rival(victim, key)
            return forward()

        self.proxy.intercept("patch nodes", interfere)
        self.sweep()

    def sweep_fails_half_way(self):
        if self.random.random() < 0.5:
            self.proxy.intercept(
                "patch nodes", self.random.choice([faults.cut_reply, faults.kube_status(403)])
            )
        else:
            self.sandbox.aws.intercept(COMPLETE, faults.aws_error("AccessDenied"))
        self.labeler_runs(self.sweeper)

    # The promises

    def heal(self):
        self.proxy.heal()
        self.sandbox.aws.heal()
        calls = count()
        self.sandbox.aws.intercept(
            "autoscaling:*LifecycleAction*",
            lambda call, forward: forward() if next(calls) < HOOK_CALLS else faults.throttle(call, forward),
        )
        self.sandbox.aws.intercept(COMPLETE, self.on_completion)

    def on_completion(self, call, forward):
        self.completions += 1
        named = {call.params.get("InstanceId"), call.params.get("LifecycleActionToken")}
        everyone = [*self.group_of, *self.held]
        instance = next(i for i in everyone if {i.id, i.event["detail"]["LifecycleActionToken"]} & named)
        if call.params["LifecycleActionResult"] != "CONTINUE" or not self.is_right(instance):
            self.violations.append((instance.id, call.params))
        return forward()

    def is_right(self, instance, node=None):
        if instance not in self.foreign or self.group_of[instance] in self.mistyped:
            return False
        node, (roles, taints) = node or instance.node, self.wanted[self.group_of[instance]]
        ours = {taint for taint in node.taints if not taint.startswith("rival")}
        stand_ins = {taint.replace("NoExecute", "NoSchedule") for taint in taints}
        return node.roles == roles and ours in (taints, stand_ins)

    def is_new(self, instance, node, slack=timedelta()):
        """Whether no pod can be serving on the Node, provided that it has never been labelled."""
        age = self.sandbox.clock() - datetime.fromisoformat(node.raw["metadata"]["creationTimestamp"])
        return instance not in self.old_instances and (node.gated or age < timedelta(minutes=2) + slack)

    def labeler_runs(self, run):
        before = {instance: instance.node for instance in self.foreign}
        frozen = [i for i in before if self.is_right(i) or self.group_of[i] in self.mistyped]
        marked = {i for i in frozen if len(before[i].markers) == sum(map(len, self.wanted[self.group_of[i]]))}
        # A correction before the hook is answered is part of the first labelling.
        first = {i for i, old in before.items() if not old.markers or i.state == "Pending:Wait"}
        may_evict = {i for i in first if self.is_new(i, before[i])}
        run()
        self.heal()
        for instance, old in before.items():
            if instance in marked or self.group_of[instance] in self.mistyped:
                assert instance.node == old
            self.check_change(instance, old, may_evict=instance in may_evict)

    def check_change(self, instance, old, *, may_evict):
        revisions = self.cluster.revisions(old)
        if EVICTING not in old.taints and not may_evict:
            assert not any(EVICTING in each.taints for each in revisions)
        if old.gated:
            assert all(each.gated or self.is_right(instance, each) for each in revisions)
        if not old.markers and self.is_new(instance, old) and self.is_right(instance):
            assert self.wanted[self.group_of[instance]][1] <= revisions[-1].taints

    def check(self):
        assert self.violations == []
        allowed = {"list nodes", "watch nodes", "get nodes", "patch nodes", "create events"}
        assert set(self.cluster.audit()) <= allowed
        assert {each.state for each in self.held} == {"Pending:Wait"}
        assert all(self.cluster.node(impostor.name) == impostor for impostor in self.impostors)
        for instance, keys in self.foreign.items():
            node = instance.node
            assert all(node.labels[key] == "1" and f"{key}:NoSchedule" in node.taints for key in keys)


MOVES = Counter(
    launch_instance=3,
    register=4,
    deliver_event=5,
    edit_tags=4,
    edit_tags_during_a_wait=1,
    webhook_drops_a_key=1,
    mistype=1,
    rival_writes=1,
    rival_erases=2,
    impostor_registers=1,
    sweep=1,
    sweep_and_launch_at_once=1,
    sweep_with_a_rival_in_between=1,
    sweep_fails_half_way=2,
)


@pytest.mark.parametrize(("seed", "held"), [(0, 110), (1, 5), (2, 5)])
def test_the_promises_hold_at_every_step_and_a_last_sweep_converges(sandbox, quick_retries, seed, held):
    world = World(sandbox, seed, held)
    world.launch_instance()
    world.register()
    for minutes in (0, 3):
        sandbox.clock.advance(minutes=minutes)
        for move in world.random.sample([*MOVES.elements()], MOVES.total()):
            getattr(world, move)()
            world.check()

    for name in sorted(world.mistyped):
        world.edit_tags(name)
    world.sweep()
    world.check()
    assert {instance for instance in world.group_of if instance.state == "InService"} == set(world.foreign)
    assert world.completions >= len(world.foreign) > 1
