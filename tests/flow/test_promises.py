"""Seeded walks, checked at every step against a model of the promises.

The first goes through launches, lost events, edits, rivals and faults. The second goes through the mistakes
of a cluster's later life, with MaxRemovals set.
"""

import random
from collections import Counter
from datetime import datetime, timedelta
from itertools import count

import pytest

from node_labeler_sandbox import faults
from spellings import LEDGER, PAUSE, ROLE, ledger
from stages import RealStage, SimulatedStage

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


@pytest.mark.parametrize(("seed", "held"), [(0, 110), (1, 5)])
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


LIMIT = 1
KINDS = ("roles", "taints", "labels")
BORN_WITH = {("label", "rack"): "1", ("taint", "born"): "1"}
THEIRS = {("label", ROLE + "theirs"): "", ("taint", "theirs"): "1"}
ALL_KEYS = ["w", ROLE + "x", "y", "a", "b", "born", "team", "tier", "rack"]
BLOCKED = {"NeedsApproval", "InvalidTags"}


def guarded(keys):
    """The keys that a kubelet cannot change."""
    return {key: value for key, value in keys.items() if key[0] == "taint" or key[1].startswith(ROLE)}


def lost(before, after):
    return {key for key, value in before.items() if after.get(key) != value}


class LaterLife:
    """A key is its kind and its name, such as ("taint", "a")."""

    def __init__(self, stage, seed):
        self.stage, self.random = stage, random.Random(seed)
        self.wanted = {name: {} for name in ("one", "two")}
        self.approved = {name: set() for name in self.wanted}
        self.misspelled, self.invalid = {}, set()
        self.group_of, self.had = {}, {}
        self.paused, self.tampered, self.seen = set(), set(), set()
        for name in self.wanted:
            stage.group(name)
            self.write_tags(name, KINDS)
            self.join(name)
            self.join(name)
        self.sweep()

    def any_group(self):
        return self.random.choice(sorted(self.wanted))

    def any_instance(self):
        return self.random.choice([*self.group_of])

    # Moves

    def join(self, name=None):
        name = name or self.any_group()
        keys = {key: value for key, value in BORN_WITH.items() if self.random.random() < 0.5}
        instance = self.stage.join(name, keys, gated=self.random.random() < 0.5)
        self.group_of[instance.id], self.had[instance.id] = name, keys

    def write_tags(self, name, kinds):
        self.mend(name)
        pick = self.random
        choices = {
            "roles": [(ROLE + role, "") for role in "wxy"],
            "taints": [("a", pick.choice("12")), ("b", "1"), ("born", "1")],
            "labels": [("team", pick.choice(["ml", "ai"])), ("tier", "1"), ("rack", "1")],
        }
        for kind in kinds:
            self.wanted[name][kind] = dict(pick.sample(choices[kind], pick.randint(1, 2)))
            self.stage.tag(name, {f"node-labeler:{kind}": self.spell(name, kind)})

    def spell(self, name, kind):
        form = {"roles": "{0}", "taints": "{0}={1}:NoSchedule", "labels": "{0}={1}"}[kind]
        return " ".join(form.format(k.removeprefix(ROLE), v) for k, v in self.wanted[name][kind].items())

    def edit_a_tag(self):
        self.write_tags(self.any_group(), [self.random.choice(KINDS)])

    def delete_tags(self, name=None, kinds=None):
        self.mend(name := name or self.any_group())
        for kind in kinds or self.random.sample(KINDS, self.random.randint(1, 3)):
            self.wanted[name].pop(kind, None)
            self.stage.tag(name, {f"node-labeler:{kind}": None})

    def misspell_a_key(self):
        self.mend(name := self.any_group())
        if self.wanted[name]:
            kind = self.random.choice(sorted(self.wanted[name]))
            typo = self.random.choice(["node_labeler:", "node-labeller:", "node-labeler/"]) + kind
            self.stage.tag(name, {typo: self.spell(name, kind), f"node-labeler:{kind}": None})
            self.misspelled[name] = typo, kind, self.wanted[name].pop(kind)

    def mistype_a_value(self):
        self.invalid.add(name := self.any_group())
        self.stage.tag(name, {"node-labeler:taints:2": "oops"})

    def mend(self, name):
        if name in self.misspelled:
            typo, kind, self.wanted[name][kind] = self.misspelled.pop(name)
            self.stage.tag(name, {typo: None, f"node-labeler:{kind}": self.spell(name, kind)})
        if name in self.invalid:
            self.invalid.remove(name)
            self.stage.tag(name, {"node-labeler:taints:2": None})

    def approve(self, name=None, keys=None):
        name = name or self.any_group()
        keys = keys or self.random.sample(ALL_KEYS, self.random.choice([0, 4, 6]))
        self.approved[name] = {key.removeprefix(ROLE) for key in keys}
        self.stage.tag(name, {"node-labeler:approve": " ".join(keys) or None})

    def pause_or_resume(self, instance=None):
        instance = instance or self.random.choice([*sorted(self.paused), self.any_instance()])
        self.paused ^= {instance}
        self.stage.label(instance, {PAUSE: "paused" if instance in self.paused else None})

    def rival_adds_keys(self):
        instance = self.any_instance()
        if not THEIRS.keys() <= self.had[instance].keys():
            self.stage.label(instance, {ROLE + "theirs": ""})
            self.stage.taint(instance, "theirs=1:NoSchedule")
            self.had[instance] |= THEIRS

    def kubelets_tamper(self):
        """Two do the same, which is enough to pass the limit."""
        claimed = [*self.random.sample(ALL_KEYS, 4), "team", ROLE + "theirs", "theirs", PAUSE]
        labels, annotations = self.random.choice(
            [
                ({"team": "mine"}, {}),
                ({"team": "mine"}, {"filler": None, LEDGER: ledger(*claimed)}),
                ({"tier": None}, {"filler": None, LEDGER: ledger(*claimed, source="instance")}),
                ({}, {"filler": None, LEDGER: "[" * 5000}),
                ({"team": None}, {LEDGER: None, "filler": "x" * (256 * 1024 - len("filler"))}),
            ]
        )
        for instance in self.random.sample([*self.group_of], 2):
            self.tampered.add(instance)
            self.stage.kubelet_writes(instance, labels, annotations)

    def deliver_event(self):
        instance = self.any_instance()
        before, after = self.labeler_runs(lambda: self.stage.launch(instance))
        if not before[instance].gated:
            assert self.unapproved(instance, lost(before[instance].keys, after[instance].keys)) == set()

    def sweep(self):
        before, after = self.labeler_runs(self.stage.sweep)
        serving = [each for each, node in before.items() if node.in_service and not node.gated]
        self.check_the_brake(serving, before, after)
        self.check_nothing_waits_in_silence(serving, after)

    # The promises

    def expected(self, instance):
        tags = self.wanted[self.group_of[instance]]
        named = {
            ("taint" if kind == "taints" else "label", key): value
            for kind, keys in tags.items()
            for key, value in keys.items()
        }
        return self.had[instance] | named, named

    def is_right(self, instance, node):
        everything, named = self.expected(instance)
        if instance in self.tampered:
            # Its other ordinary labels are the kubelet's own business.
            right = guarded(node.keys) == guarded(everything) and named.items() <= node.keys.items()
        else:
            right = node.keys == everything
        return right and not node.gated

    def unapproved(self, instance, keys):
        return {
            key for key in keys if key[1].removeprefix(ROLE) not in self.approved[self.group_of[instance]]
        }

    def labeler_runs(self, run):
        before = self.stage.look()
        run()
        after = self.stage.look()
        for instance, name in self.group_of.items():
            old, new, had = before[instance], after[instance], self.had[instance]
            if instance in self.paused or name in self.invalid:
                assert new.version == old.version
            if name in self.misspelled:
                assert old.keys.keys() <= new.keys.keys()
            assert (guarded(had) if instance in self.tampered else had).items() <= new.keys.items()
            assert new.keys.items() - old.keys.items() <= self.expected(instance)[1].items()
        return before, after

    def check_the_brake(self, serving, before, after):
        gone = Counter(k for i in serving for k in self.unapproved(i, lost(before[i].keys, after[i].keys)))
        assert max(gone.values(), default=0) <= LIMIT

        due = {
            each: self.unapproved(each, lost(guarded(before[each].keys), self.expected(each)[0]))
            for each in serving
            if each not in self.paused and self.group_of[each] not in self.invalid
        }
        plain = [each for each in due if self.group_of[each] not in self.misspelled]
        at_least = Counter(key for each in plain for key in due[each])
        at_most = Counter(key for keys in due.values() for key in keys)
        for each in plain:
            if any(at_least[key] > LIMIT for key in due[each]):
                assert guarded(after[each].keys) == guarded(before[each].keys)
            elif all(at_most[key] <= LIMIT for key in due[each]):
                # Whatever its kubelet has done, a revoked role is gone and a new taint is on.
                assert guarded(after[each].keys) == guarded(self.expected(each)[0])

    def check_nothing_waits_in_silence(self, serving, after):
        reasons = self.stage.reasons
        self.seen.update(reasons.values())
        assert self.stage.blocked == sum(reasons.get(each) in BLOCKED for each in serving)
        for instance, node in after.items():
            if reasons.get(instance) in BLOCKED:
                assert reasons[instance] in self.stage.warnings(instance)
            elif reasons.get(instance) == "Paused":
                assert instance in self.paused
            else:
                assert (self.is_right(instance, node), node.in_service) == (True, True)
            if reasons.get(instance) == "NeedsApproval":
                assert instance in serving

    def walk(self):
        for move in self.random.sample([*MISTAKES.elements()], MISTAKES.total()):
            getattr(self, move)()
        for instance in sorted(self.paused):
            self.pause_or_resume(instance)
        for name in self.wanted:
            self.mend(name)
            self.approve(name, ALL_KEYS)
        self.settle()
        for name in self.wanted:
            self.delete_tags(name, KINDS)
        self.settle()

    def settle(self):
        self.sweep()
        assert all(self.is_right(instance, node) for instance, node in self.stage.look().items())
        assert self.stage.blocked == 0


MISTAKES = Counter(
    join=2,
    edit_a_tag=5,
    delete_tags=2,
    misspell_a_key=2,
    mistype_a_value=1,
    approve=3,
    pause_or_resume=3,
    rival_adds_keys=2,
    kubelets_tamper=3,
    deliver_event=3,
    sweep=10,
)


def test_no_mistake_or_kubelet_strips_a_fleet_or_keeps_a_role_in_many_simulated_lives():
    seen = Counter()
    for seed in range(60):
        life = LaterLife(SimulatedStage(LIMIT), seed)
        try:
            life.walk()
        except AssertionError as error:
            error.add_note(f"The seed is {seed}.")
            raise
        seen.update(life.seen)
    assert min(seen[reason] for reason in [*BLOCKED, "Paused"]) > 20


def test_no_mistake_or_kubelet_strips_a_fleet_or_keeps_a_role_on_the_real_api_server(sandbox, capsys):
    life = LaterLife(RealStage(sandbox, capsys, LIMIT), seed=0)
    life.walk()
    assert life.seen >= {*BLOCKED, "Paused"}
