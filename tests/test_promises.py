"""A seeded walk through launches, lost events, edits, rivals and crashes, against a model of the promises."""

import random
from collections import Counter

import pytest

from node_labeler_sandbox import faults

COMPLETE = "autoscaling:CompleteLifecycleAction"
TAINTS = ["a=1:NoSchedule", "b:PreferNoSchedule", "c=1:NoExecute"]


class World:
    def __init__(self, sandbox, seed):
        self.random = random.Random(seed)
        self.sandbox, self.cluster, self.proxy = sandbox, sandbox.cluster, sandbox.proxy()
        self.launch = sandbox.function("launch", WaitSeconds=0)
        self.sweeper = sandbox.function("sweep")
        self.groups = {name: sandbox.group(name) for name in ("one", "two")}
        self.wanted, self.mistyped = {}, set()
        self.group_of, self.foreign, self.impostors = {}, {}, []
        self.aged = False
        self.violations, self.completions = [], 0
        for name in self.groups:
            self.edit_tags(name)
        self.heal()

    # Moves

    def launch_instance(self):
        name = self.random.choice(sorted(self.groups))
        self.group_of[self.groups[name].launch()] = name

    def register(self):
        """For the first time if any instance has yet to, or else again, bare."""
        instance = self.random.choice(
            [each for each in self.group_of if each not in self.foreign] or [*self.group_of]
        )
        if instance in self.foreign:
            self.cluster.delete(instance.node_name)
        instance.register(gated=self.random.random() < 0.5)
        self.foreign[instance] = set()

    def deliver_event(self):
        """Any instance's, so that some come early, some twice and some never."""
        self.labeler_runs(lambda: self.launch(self.random.choice([*self.group_of]).event))

    def edit_tags(self, name=None):
        name = name or self.random.choice(sorted(self.groups))
        roles, taints = self.random.sample("wxyz", 2), self.random.sample(TAINTS, self.random.randint(0, 2))
        self.groups[name].tag(roles=" ".join(roles), taints=" ".join(taints))
        self.wanted[name] = set(roles), set(taints)
        self.mistyped.discard(name)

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

    def sweep(self):
        self.labeler_runs(self.sweeper)
        # One group's typo, or one instance's missing Node, stops no other.
        assert all(self.is_right(each) for each in self.foreign if self.group_of[each] not in self.mistyped)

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
        self.sandbox.aws.intercept(COMPLETE, self.on_completion)

    def on_completion(self, call, forward):
        self.completions += 1
        named = {call.params.get("InstanceId"), call.params.get("LifecycleActionToken")}
        (instance,) = (i for i in self.group_of if {i.id, i.event["detail"]["LifecycleActionToken"]} & named)
        if call.params["LifecycleActionResult"] != "CONTINUE" or not self.is_right(instance):
            self.violations.append((instance.id, call.params))
        return forward()

    def is_right(self, instance):
        if instance not in self.foreign or self.group_of[instance] in self.mistyped:
            return False
        node, (roles, taints) = instance.node, self.wanted[self.group_of[instance]]
        ours = {taint for taint in node.taints if not taint.startswith("rival")}
        stand_ins = {taint.replace("NoExecute", "NoSchedule") for taint in taints} if self.aged else taints
        return node.roles == roles and ours in (taints, stand_ins)

    def labeler_runs(self, run):
        before = {instance: instance.node for instance in self.foreign}
        frozen = [i for i in before if self.is_right(i) or self.group_of[i] in self.mistyped]
        marked = {i for i in frozen if len(before[i].markers) == sum(map(len, self.wanted[self.group_of[i]]))}
        run()
        self.heal()
        for instance, old in before.items():
            if instance in marked or self.group_of[instance] in self.mistyped:
                assert instance.node == old
            if self.aged and not old.gated:
                assert "c=1:NoExecute" in old.taints or "c=1:NoExecute" not in instance.node.taints

    def check(self):
        assert self.violations == []
        assert set(self.cluster.audit()) <= {"list nodes", "get nodes", "patch nodes", "create events"}
        assert all(self.cluster.node(impostor.name) == impostor for impostor in self.impostors)
        for instance, keys in self.foreign.items():
            node = instance.node
            assert all(node.labels[key] == "1" and f"{key}:NoSchedule" in node.taints for key in keys)


MOVES = Counter(
    launch_instance=3,
    register=4,
    deliver_event=5,
    edit_tags=4,
    mistype=1,
    rival_writes=1,
    rival_erases=2,
    impostor_registers=1,
    sweep=1,
    sweep_and_launch_at_once=1,
    sweep_with_a_rival_in_between=1,
    sweep_fails_half_way=2,
)


@pytest.mark.parametrize("seed", range(3))
def test_the_promises_hold_at_every_step_and_a_last_sweep_converges(sandbox, quick_retries, seed):
    world = World(sandbox, seed)
    world.launch_instance()
    world.register()
    for world.aged in (False, True):
        sandbox.clock.advance(minutes=3 * world.aged)
        for move in world.random.sample([*MOVES.elements()], MOVES.total()):
            getattr(world, move)()
            world.check()

    for name in sorted(world.mistyped):
        world.edit_tags(name)
    world.sweep()
    world.check()
    assert {instance for instance in world.group_of if instance.state == "InService"} == set(world.foreign)
    assert world.completions >= len(world.foreign) > 1
