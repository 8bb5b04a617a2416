"""Launches, lost events, edits, rivals and faults on the sandbox, with the defaults, against a model."""

from datetime import datetime, timedelta
from itertools import count

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, consumes, initialize, invariant, multiple, precondition, rule

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.cluster import GATE_TAINT
from spellings import ROLE
from state_machines import Machine, explore

pytestmark = pytest.mark.usefixtures("quick_retries")

COMPLETE = "autoscaling:CompleteLifecycleAction"
EVICTING = "c=1:NoExecute"
TAINTS = ["a=1:NoSchedule", "b:PreferNoSchedule", EVICTING]
HOOK_CALLS = 100
"""Auto Scaling throttles a run once it has made this many completions and heartbeats."""
GROUPS = ("one", "two")
CLAIMED_ROLE = "payments"
"""Only an instance's own tag names this role."""
TYPOS = {"taints": "oops", "labels": "team"}
FAULTS = {
    "a patch's reply is cut": ("patch nodes", faults.cut_reply),
    "a patch is forbidden": ("patch nodes", faults.kube_status(403)),
    "a completion is denied": (COMPLETE, faults.aws_error("AccessDenied")),
}

groups, typos = st.sampled_from(GROUPS), st.sampled_from(list(TYPOS))
tags = st.tuples(
    st.lists(st.sampled_from("wxyz"), min_size=2, max_size=2, unique=True),
    st.lists(st.sampled_from(TAINTS), max_size=2, unique=True),
)


def our_taints(node):
    return {taint for taint in node.taints if not taint.startswith("rival")} - {GATE_TAINT}


def stand_ins(taints):
    return {taint.replace("NoExecute", "NoSchedule") for taint in taints}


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
        self.wanted, self.approved = {}, set()
        self.mistyped = {}
        """For each group that has a wrong tag, the kind of that tag."""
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
        self.groups[group].tag(roles=" ".join(roles), taints=" ".join(taints), labels="")
        self.wanted[group] = set(roles), set(taints)
        self.mistyped.pop(group, None)

    @rule(group=groups, kind=typos)
    def mistype(self, group, kind):
        self.mend(group)
        self.groups[group].tag({f"node-labeler:{kind}": TYPOS[kind]})
        self.mistyped[group] = kind

    def mend(self, group):
        self.edit_tags(group, [sorted(keys) for keys in self.wanted[group]])

    @rule(group=groups, approved=st.booleans())
    def approve_every_loss(self, group, approved):
        self.groups[group].tag(approve=self.approval(days=1 if approved else -1))
        if approved:
            self.approved.add(group)
        else:
            self.approved.discard(group)

    @rule(instance=instances)
    def retag_an_instance(self, instance):
        instance.tag(
            {"node-labeler:roles:own": CLAIMED_ROLE, "node-labeler:approve:own": self.approval(days=1)}
        )

    def approval(self, days):
        return f"until:{self.sandbox.clock().date() + timedelta(days)} w x y z a b c"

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
        self.deliver(instance, lambda: self.launch(instance.event))

    @rule(instance=instances)
    def deliver_both_events_at_once(self, instance):
        other = self.sandbox.function("launch", WaitSeconds=0)

        def both():
            for run in [other.start(instance.running_event), self.launch.start(instance.event)]:
                run.result()

        self.deliver(instance, both)

    def deliver(self, instance, run):
        before = self.labeler_runs(run)
        if instance in before:
            self.check_a_new_node_is_closed(instance, before[instance])

    @rule()
    def sweep(self, broken=None):
        waiting = {instance for instance in self.foreign if self.must_wait(instance, instance.node)}
        before = self.labeler_runs(self.sweeper)
        # One group's typo, webhook or held instances, or one instance's missing Node, delays no other.
        for instance, old in before.items():
            if self.group_of[instance] != broken:
                self.check_a_new_node_is_closed(instance, old)
            if self.group_of[instance] not in {*self.mistyped, broken}:
                assert (self.is_right(instance), instance.state) == (instance not in waiting, "InService")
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
        wrong_before=st.none() | typos,
        wrong_after=st.none() | typos,
        old=st.booleans(),
        gated=st.booleans(),
    )
    def edit_tags_during_a_wait(self, group, before, after, old, gated, wrong_before=None, wrong_after=None):
        self.waits += 1
        instance = self.launch_instance(group, old)
        self.edit_tags(group, before)
        if wrong_before:
            self.mistype(group, wrong_before)
        self.sandbox.function("launch")(instance.running_event)
        self.cluster.clear_audit()
        run = self.sandbox.function("launch").start(instance.event)
        self.sandbox.wait_for_watch()
        self.edit_tags(group, after)
        if wrong_after:
            self.mistype(group, wrong_after)
        self.sandbox.clock.advance(seconds=11)
        born = self.join(instance, gated)
        may_evict = self.is_empty(instance, born, on_hook=True)
        run.result()
        self.heal()
        self.check_change(instance, born, may_evict)
        if wrong_after:
            assert instance.state == "Pending:Wait"
            # An open Node is written at once, so it may have the taints from before the edit.
            self.check_a_new_node_is_closed(instance, born, earlier=set(before[1]))
        else:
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
        """With typos mended and losses approved, one sweep puts each instance with a Node into service."""
        for group in GROUPS:
            self.mend(group)
            self.approve_every_loss(group, approved=True)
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
        has_taints = our_taints(node) in (taints, stand_ins(taints))
        return node.roles - {CLAIMED_ROLE} == roles and has_taints and not node.gated

    def age(self, node):
        return self.sandbox.clock() - datetime.fromisoformat(node.raw["metadata"]["creationTimestamp"])

    def is_new(self, node):
        return not node.markers and (node.gated or self.age(node) < timedelta(minutes=2))

    def is_serving(self, instance, node):
        return instance.state == "InService" and not self.is_new(node)

    def must_wait(self, instance, node):
        group = self.group_of[instance]
        roles, taints = self.wanted[group]
        losses = (node.roles - roles - {CLAIMED_ROLE}) | (our_taints(node) - taints - stand_ins(taints))
        return bool(losses) and self.is_serving(instance, node) and group not in self.approved

    def is_empty(self, instance, node, on_hook):
        """Whether no pod can be serving on the Node, so that a NoExecute taint needs no consent."""
        is_young = on_hook or self.age(node) < timedelta(minutes=15)
        return self.is_new(node) and instance not in self.old_instances and is_young

    def labeler_runs(self, run):
        """Check what no run may do, and return the Nodes as they were before."""
        before = {instance: instance.node for instance in self.foreign}
        serving = {i for i, old in before.items() if self.is_serving(i, old)}
        waiting = {i for i, old in before.items() if self.must_wait(i, old)}
        right = [i for i in serving if self.is_right(i, before[i])]
        marked = {i for i in right if len(before[i].markers) == len(before[i].roles | our_taints(before[i]))}
        empty = {i for i, old in before.items() if self.is_empty(i, old, i.state == "Pending:Wait")}
        run()
        self.heal()
        for instance, old in before.items():
            new = instance.node
            if instance in marked:
                assert new == old
            if self.group_of[instance] in self.mistyped:
                assert new.labels == old.labels
                assert new == old or (self.is_new(old) and not old.gated)
            if instance in serving:
                assert CLAIMED_ROLE not in new.roles - old.roles
            if instance in waiting:
                assert new.roles == old.roles, "Promise 6 is broken."
                assert our_taints(new) >= our_taints(old), "Promise 6 is broken."
            self.check_change(instance, old, may_evict=instance in empty, waits=instance in waiting)
        return before

    def check_a_new_node_is_closed(self, instance, old, earlier=None):
        """A new Node whose tags were read has its taints or the gate."""
        group, node = self.group_of[instance], instance.node
        if not self.is_new(old) or node.gated:
            return
        choices = [] if earlier is None else [earlier]
        if self.mistyped.get(group) != "taints":
            choices.append(self.wanted[group][1])
        assert any(stand_ins(taints) <= stand_ins(our_taints(node)) for taints in choices)

    def check_change(self, instance, old, may_evict, waits=False):
        revisions = self.cluster.revisions(old)
        if EVICTING not in old.taints and not may_evict:
            assert not any(EVICTING in each.taints for each in revisions)
        if old.gated and not waits:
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
    state.edit_tags_during_a_wait(
        "two", ("wz", []), ("yz", TAINTS[:2]), old=False, gated=False, wrong_before="taints"
    )
    state.mistype("two", "labels")
    tainted = state.register(state.launch_instance("two"), gated=False)
    state.deliver_both_events_at_once(tainted)
    assert (tainted.node.taints, tainted.node.roles) == (set(TAINTS[:2]), set())
    state.mend("two")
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
    state.retag_an_instance(second)
    state.rival_puts_the_gate_on(second)
    state.sweep()
    assert second.node.taints >= set(TAINTS[:2])
    state.approve_every_loss("two", approved=True)
    state.register_again(first, gated=True)
    waiting = state.register(state.launch_instance("one"), gated=True)
    state.twenty_minutes_pass()
    state.sweep()
    assert [EVICTING in each.node.taints for each in (second, first, waiting)] == [False, False, True]

    state.mistype("two", "taints")
    state.webhook_drops_a_key("one", which=0, old=False, gated=True)
    state.finish()
