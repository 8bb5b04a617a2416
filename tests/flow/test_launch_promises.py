"""Launches, lost events, edits, rivals and faults on the sandbox, checked against a model."""

from datetime import datetime, timedelta
from itertools import count

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, consumes, initialize, invariant, multiple, precondition, rule

from node_labeler_sandbox import faults
from node_labeler_sandbox.cluster import GATE_TAINT
from spellings import ROLE
from state_machines import Machine, explore

pytestmark = pytest.mark.usefixtures("quick_retries")

COMPLETE = "autoscaling:CompleteLifecycleAction"
EVICTING = "c=1:NoExecute"
TAINTS = ["a=1:NoSchedule", "b:PreferNoSchedule", EVICTING]
HOOK_CALLS = 100
"""Auto Scaling throttles a run once it has made this many completions and heartbeats."""
GROUPS = ("one", "two")
FAULTS = {
    "a patch's reply is cut": ("patch nodes", faults.cut_reply),
    "a patch is forbidden": ("patch nodes", faults.kube_status(403)),
    "a completion is denied": (COMPLETE, faults.aws_error("AccessDenied")),
}

groups = st.sampled_from(GROUPS)
tags = st.tuples(
    st.lists(st.sampled_from("wxyz"), min_size=2, max_size=2, unique=True),
    st.lists(st.sampled_from(TAINTS), max_size=2, unique=True),
)


class Launches(Machine):
    """Two groups launch instances, beside a third whose `held` instances wait on a typo."""

    instances = Bundle("instances")
    booting = Bundle("booting")
    registered = Bundle("registered")

    def __init__(self, sandbox, held):
        super().__init__()
        sandbox.reset()
        self.sandbox, self.cluster, self.proxy = sandbox, sandbox.cluster, sandbox.proxy()
        self.launch = sandbox.function("launch", WaitSeconds=0)
        self.sweeper = sandbox.function("sweep")
        self.held_group = sandbox.group("held", taints="oops")
        self.held = self.held_group.launch_many(held)
        self.groups = {name: sandbox.group(name) for name in GROUPS}
        self.wanted, self.mistyped = {}, set()
        self.group_of, self.old_instances = {}, set()
        self.foreign = {}
        """For each instance that has a Node, the keys that rivals wrote on it."""
        self.impostors, self.rival_keys = [], (f"rival-{number}" for number in count())
        self.violations, self.completions = [], 0
        self.waits, self.time_has_passed, self.long_after = 0, False, False
        self.heal()

    @initialize(targets=(instances, registered), one=tags, two=tags, gated=st.booleans())
    def start(self, one, two, gated):
        self.edit_tags("one", one)
        self.edit_tags("two", two)
        return multiple(*(self.register(self.launch_instance(group), gated) for group in GROUPS))

    # Instances and Nodes

    @rule(targets=(instances, booting), group=groups, old=st.booleans())
    def launch_instance(self, group, old=False):
        instance = self.groups[group].launch()
        self.group_of[instance] = group
        if old:
            instance.age(minutes=20)
            self.old_instances.add(instance)
        return instance

    @rule(target=registered, instance=consumes(booting), gated=st.booleans())
    def register(self, instance, gated):
        self.join(instance, gated)
        return instance

    def join(self, instance, gated):
        self.foreign[instance] = set()
        return instance.register(gated=gated, labels={"pool": self.group_of[instance]})

    @rule(instance=registered, gated=st.booleans())
    def register_again(self, instance, gated):
        self.cluster.delete(instance.node_name)
        self.register(instance, gated)

    @precondition(lambda self: not self.time_has_passed)
    @rule()
    def three_minutes_pass(self):
        self.time_has_passed = True
        self.sandbox.clock.advance(minutes=3)

    @precondition(lambda self: not self.long_after)
    @rule()
    def twenty_minutes_pass(self):
        self.long_after = True
        for group in (*self.groups.values(), self.held_group):
            group.hook(timeout=3600)
        self.sandbox.clock.advance(minutes=20)

    # Tags

    @rule(group=groups, tags=tags)
    def edit_tags(self, group, tags):
        roles, taints = tags
        self.groups[group].tag(roles=" ".join(roles), taints=" ".join(taints))
        self.wanted[group] = set(roles), set(taints)
        self.mistyped.discard(group)

    @rule(group=groups)
    def mistype(self, group):
        self.groups[group].tag(taints="oops")
        self.mistyped.add(group)

    # Rivals

    @rule(instance=registered)
    def rival_writes(self, instance):
        key = next(self.rival_keys)
        self.cluster.label(instance.node_name, {key: "1"})
        self.cluster.taint(instance.node_name, add=f"{key}:NoSchedule")
        self.foreign[instance].add(key)

    @rule(instance=registered, taint=st.sampled_from(TAINTS))
    def rival_erases(self, instance, taint):
        self.cluster.taint(instance.node_name, remove=taint)

    @rule(instance=registered)
    def rival_puts_the_gate_on(self, instance):
        if not instance.node.gated:
            self.cluster.taint(instance.node_name, add=GATE_TAINT)

    @rule(victim=instances)
    def impostor_registers(self, victim):
        name = f"impostor-{len(self.impostors)}"
        self.impostors.append(
            self.cluster.register(name, provider_id=victim.provider_id, address=victim.address)
        )

    # The labeler

    @rule(instance=instances)
    def deliver_event(self, instance):
        """Any instance's, so that some come early, some twice and some never."""
        self.labeler_runs(lambda: self.launch(instance.event))

    @rule()
    def sweep(self, broken=None):
        self.labeler_runs(self.sweeper)
        # One group's typo, webhook or held instances, or one instance's missing Node, delays no other.
        for instance in self.foreign:
            if self.group_of[instance] not in {*self.mistyped, broken}:
                assert (self.is_right(instance), instance.state) == (True, "InService")
                assert not instance.node.gated

    @rule(instance=instances)
    def sweep_and_launch_at_once(self, instance):
        event = instance.event
        self.labeler_runs(lambda: [run.result() for run in [self.sweeper.start(), self.launch.start(event)]])

    @rule(victim=registered)
    def sweep_with_a_rival_in_between(self, victim):
        keys_before = len(self.foreign[victim])

        def interfere(call, forward):
            if victim.node_name in call.request.target and len(self.foreign[victim]) == keys_before:
                self.rival_writes(victim)
            return forward()

        self.proxy.intercept("patch nodes", interfere)
        self.sweep()

    @rule(fault=st.sampled_from(list(FAULTS)))
    def sweep_fails_half_way(self, fault):
        call, answer = FAULTS[fault]
        (self.sandbox.aws if call == COMPLETE else self.proxy).intercept(call, answer)
        self.labeler_runs(self.sweeper)

    # Each wait moves the clock. Many would bring a Node so near the age of two minutes that the machine's
    # speed would decide whether it is new.
    @precondition(lambda self: self.waits < 2)
    @rule(
        targets=(instances, registered),
        group=groups,
        before=tags,
        after=tags,
        old=st.booleans(),
        gated=st.booleans(),
    )
    def edit_tags_during_a_wait(self, group, before, after, old, gated):
        self.waits += 1
        instance = self.launch_instance(group, old)
        self.edit_tags(group, before)
        self.cluster.clear_audit()
        run = self.sandbox.function("launch").start(instance.event)
        self.sandbox.wait_for_watch()
        self.edit_tags(group, after)
        self.sandbox.clock.advance(seconds=11)
        born = self.join(instance, gated)
        may_evict = self.is_empty(instance, born, on_hook=True)
        run.result()
        self.heal()
        self.check_change(instance, born, may_evict)
        assert (self.is_right(instance), instance.state) == (True, "InService")
        return instance

    @rule(
        targets=(instances, registered),
        group=groups,
        which=st.integers(0, 3),
        old=st.booleans(),
        gated=st.booleans(),
    )
    def webhook_drops_a_key(self, group, which, old, gated):
        instance = self.register(self.launch_instance(group, old), gated)
        roles, taints = self.wanted[group]
        keys = sorted([ROLE + role for role in roles] + [taint[0] for taint in taints])
        key = keys[which % len(keys)]
        with self.sandbox.webhook(drop_labels=[key], drop_taints=[key], selector={"pool": group}):
            self.labeler_runs(lambda: self.launch(instance.event))
            self.sweep(broken=group)
        assert instance.state == "Pending:Wait"
        return instance

    def finish(self):
        """Once the typos are mended, one sweep puts every instance that has a Node into service."""
        for group in sorted(self.mistyped):
            self.edit_tags(group, [sorted(keys) for keys in self.wanted[group]])
        self.sweep()
        self.nothing_is_released_early_or_touched_without_cause()
        assert {each for each in self.group_of if each.state == "InService"} == set(self.foreign)
        assert self.completions >= len(self.foreign) > 1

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

    def is_empty(self, instance, node, on_hook):
        """Whether no pod can be serving on the Node, so that a NoExecute taint needs no consent."""
        age = self.sandbox.clock() - datetime.fromisoformat(node.raw["metadata"]["creationTimestamp"])
        new = not node.markers and (node.gated or age < timedelta(minutes=2))
        return new and instance not in self.old_instances and (on_hook or age < timedelta(minutes=15))

    def labeler_runs(self, run):
        before = {instance: instance.node for instance in self.foreign}
        right = [i for i, old in before.items() if self.is_right(i) and not old.gated]
        marked = {i for i in right if len(before[i].markers) == sum(map(len, self.wanted[self.group_of[i]]))}
        empty = {i for i, old in before.items() if self.is_empty(i, old, i.state == "Pending:Wait")}
        run()
        self.heal()
        for instance, old in before.items():
            if instance in marked or self.group_of[instance] in self.mistyped:
                assert instance.node == old
            self.check_change(instance, old, may_evict=instance in empty)

    def check_change(self, instance, old, may_evict):
        revisions = self.cluster.revisions(old)
        if EVICTING not in old.taints and not may_evict:
            assert not any(EVICTING in each.taints for each in revisions)
        if old.gated:
            assert all(each.gated or self.is_right(instance, each) for each in revisions)
        if may_evict and self.is_right(instance):
            assert self.wanted[self.group_of[instance]][1] <= revisions[-1].taints

    @invariant()
    def nothing_is_released_early_or_touched_without_cause(self):
        assert self.violations == []
        allowed = {"list nodes", "watch nodes", "get nodes", "patch nodes", "create events"}
        assert set(self.cluster.audit()) <= allowed
        assert {each.state for each in self.held} == {"Pending:Wait"}
        assert all(self.cluster.node(impostor.name) == impostor for impostor in self.impostors)
        for instance, keys in self.foreign.items():
            node = instance.node
            assert all(node.labels[key] == "1" and f"{key}:NoSchedule" in node.taints for key in keys)


def test_the_promises_hold_at_every_step_and_a_last_sweep_converges(sandbox):
    explore(lambda: Launches(sandbox, held=5), examples=7, steps=15)


def test_the_promises_hold_through_every_move_with_more_instances_held_than_aws_allows_calls(sandbox):
    """The sandbox has time for few examples, so this one makes sure that each move is made, and bites."""
    state = Launches(sandbox, held=HOOK_CALLS + 10)
    first, second = state.start(one=("wx", [EVICTING]), two=("yz", TAINTS[:1]), gated=True)
    state.edit_tags_during_a_wait("two", ("wz", []), ("yz", TAINTS[:2]), old=False, gated=False)
    late = state.launch_instance("one", old=True)
    state.impostor_registers(late)
    state.deliver_event(late)

    state.sweep_fails_half_way("a patch is forbidden")
    assert first.node.gated
    state.sweep_fails_half_way("a completion is denied")
    assert (first.node.gated, first.state) == (False, "Pending:Wait")
    assert EVICTING in first.node.taints
    state.register(late, gated=False)
    state.sweep_and_launch_at_once(late)
    assert "c=1:NoSchedule" in late.node.taints

    state.three_minutes_pass()
    state.register_again(first, gated=False)
    state.rival_writes(first)
    state.sweep_fails_half_way("a patch's reply is cut")
    state.rival_erases(second, TAINTS[0])
    state.sweep_with_a_rival_in_between(second)
    assert state.foreign[second]

    state.edit_tags("two", ("yz", [EVICTING]))
    state.rival_puts_the_gate_on(second)
    state.register_again(first, gated=True)
    waiting = state.register(state.launch_instance("one"), gated=True)
    state.twenty_minutes_pass()
    state.sweep()
    assert [EVICTING in each.node.taints for each in (second, first, waiting)] == [False, False, True]

    state.mistype("two")
    state.webhook_drops_a_key("one", which=0, old=False, gated=True)
    state.finish()
