"""The mistakes of a cluster's later life, with MaxRemovals set, checked against a model.

A key is its kind and its name, such as ("taint", "a").
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import cycle

from hypothesis import strategies as st
from hypothesis.stateful import Bundle, consumes, initialize, multiple, rule

from spellings import LEDGER, PAUSE, ROLE, ledger
from stages import RealStage, SimulatedStage
from state_machines import Machine, explore

GROUPS = ("one", "two")
ITEMS = {
    "roles": ["w", "x", "y"],
    "taints": ["a=1", "a=2", "b=1", "born=1"],
    "labels": ["team=ml", "team=ai", "tier=1", "rack=1"],
}
KINDS = tuple(ITEMS)
BORN_WITH = {("label", "rack"): "1", ("taint", "born"): "1"}
THEIRS = {("label", ROLE + "theirs"): "", ("taint", "theirs"): "1"}
ALL_KEYS = ["w", ROLE + "x", "y", "a", "b", "born", "team", "tier", "rack"]
BLOCKED = {"NeedsApproval", "InvalidTags"}
TYPOS = ["node_labeler:", "node-labeller:", "node-labeler/"]
FORGERIES = {
    "change a label": lambda claimed: ({"team": "mine"}, {}),
    "claim keys for the group": lambda claimed: (
        {"team": "mine"},
        {"filler": None, LEDGER: ledger(*claimed)},
    ),
    "claim keys for the instance": lambda claimed: (
        {"tier": None},
        {"filler": None, LEDGER: ledger(*claimed, source="instance")},
    ),
    "garble the ledger": lambda _: ({}, {"filler": None, LEDGER: "[" * 5000}),
    "leave no room for a ledger": lambda _: (
        {"team": None},
        {LEDGER: None, "filler": "x" * (256 * 1024 - len("filler"))},
    ),
}
"""The labels and annotations that a kubelet writes."""


def some(choices, **sizes):
    return st.lists(st.sampled_from(choices), unique=True, **sizes)


def items_of(kind):
    choices = st.sampled_from(ITEMS[kind])
    return st.lists(choices, min_size=1, max_size=2, unique_by=lambda item: item.partition("=")[0])


groups = st.sampled_from(GROUPS)
one_tag = st.one_of(st.fixed_dictionaries({kind: items_of(kind)}) for kind in KINDS)
all_tags = st.fixed_dictionaries({kind: items_of(kind) for kind in KINDS})
births = some([*BORN_WITH, "gate"])


def guarded(keys):
    """The keys that a kubelet cannot change."""
    return {key: value for key, value in keys.items() if key[0] == "taint" or key[1].startswith(ROLE)}


def lost(before, after):
    return {key for key, value in before.items() if after.get(key) != value}


@dataclass
class Group:
    """What the model knows of a group."""

    items: dict = field(default_factory=dict)
    """For each kind, the items of its tag."""
    approved: set = field(default_factory=set)
    misspelled: tuple[str, str] | None = None
    """The kind whose tag has a wrong key, and that key."""
    invalid: bool = False

    def spell(self, kind):
        return " ".join(item + ":NoSchedule" * (kind == "taints") for item in self.items[kind])

    @property
    def keys(self):
        """What its well-spelled tags ask for."""
        prefixes = {"roles": ("label", ROLE), "taints": ("taint", ""), "labels": ("label", "")}
        return {
            (prefixes[kind][0], prefixes[kind][1] + name): value
            for kind, items in self.items.items()
            if not (self.misspelled and self.misspelled[0] == kind)
            for name, _, value in (item.partition("=") for item in items)
        }


@dataclass
class Member:
    """What the model knows of an instance and its Node."""

    group: Group
    own: dict
    """The keys that the Node was born with or that a rival gave it. They are not the labeler's to take."""
    paused: bool = False
    tampered: bool = False

    @property
    def expected(self):
        return self.own | self.group.keys

    @property
    def frozen(self):
        return self.paused or self.group.invalid

    def unapproved(self, keys):
        return {key for key in keys if key[1].removeprefix(ROLE) not in self.group.approved}

    def is_right(self, node):
        if self.tampered:
            # Its other ordinary labels are the kubelet's own business.
            named = self.group.keys.items() <= node.keys.items()
            return guarded(node.keys) == guarded(self.expected) and named and not node.gated
        return node.keys == self.expected and not node.gated


class LaterLife(Machine):
    """Each group starts with one more serving Node than the stage's limit, so that a loss can pass it."""

    instances = Bundle("instances")
    paused = Bundle("paused")

    def __init__(self, stage, reached):
        """The set `reached` collects the states of interest that this life comes to."""
        super().__init__()
        self.stage, self.reached = stage, reached
        self.groups, self.members = {name: Group() for name in GROUPS}, {}

    @initialize(target=instances, one=all_tags, two=all_tags, born=st.lists(births, min_size=4, max_size=4))
    def start(self, one, two, born):
        born = cycle(born)
        for group, tags in zip(GROUPS, (one, two), strict=True):
            self.stage.group(group)
            self.edit_tags(group, tags)
            for _ in range(max(2, self.stage.limit + 1)):
                self.join(group, next(born))
        self.sweep()
        return multiple(*self.members)

    # Tags

    @rule(group=groups, tags=one_tag)
    def edit_tags(self, group, tags):
        self.mend(group)
        model = self.groups[group]
        model.items |= tags
        self.stage.tag(group, {f"node-labeler:{kind}": model.spell(kind) for kind in tags})

    @rule(group=groups, kinds=some(KINDS, min_size=1))
    def delete_tags(self, group, kinds):
        self.mend(group)
        for kind in kinds:
            self.groups[group].items.pop(kind, None)
        self.stage.tag(group, {f"node-labeler:{kind}": None for kind in kinds})

    @rule(group=groups, kind=st.sampled_from(KINDS), typo=st.sampled_from(TYPOS))
    def misspell_a_key(self, group, kind, typo):
        self.mend(group)
        model = self.groups[group]
        if kind in model.items:
            model.misspelled = kind, typo + kind
            self.stage.tag(group, {typo + kind: model.spell(kind), f"node-labeler:{kind}": None})

    @rule(group=groups)
    def mistype_a_value(self, group):
        self.groups[group].invalid = True
        self.stage.tag(group, {"node-labeler:taints:2": "oops"})

    def mend(self, group):
        model = self.groups[group]
        if model.misspelled:
            kind, key = model.misspelled
            self.stage.tag(group, {key: None, f"node-labeler:{kind}": model.spell(kind)})
        if model.invalid:
            self.stage.tag(group, {"node-labeler:taints:2": None})
        model.misspelled, model.invalid = None, False

    @rule(group=groups, keys=some(ALL_KEYS))
    def approve(self, group, keys):
        self.groups[group].approved = {key.removeprefix(ROLE) for key in keys}
        self.stage.tag(group, {"node-labeler:approve": " ".join(keys) or None})

    # Nodes

    @rule(target=instances, group=groups, born_with=births)
    def join(self, group, born_with):
        keys = {key: value for key, value in BORN_WITH.items() if key in born_with}
        instance = self.stage.join(group, keys, gated="gate" in born_with).id
        self.members[instance] = Member(self.groups[group], keys)
        return instance

    @rule(target=paused, instance=instances)
    def pause(self, instance):
        self.members[instance].paused = True
        self.stage.label(instance, {PAUSE: "paused"})
        return instance

    @rule(instance=consumes(paused))
    def resume(self, instance):
        self.members[instance].paused = False
        self.stage.label(instance, {PAUSE: None})

    @rule(instance=instances)
    def rival_adds_keys(self, instance):
        member = self.members[instance]
        if not THEIRS.keys() <= member.own.keys():
            self.stage.label(instance, {ROLE + "theirs": ""})
            self.stage.taint(instance, "theirs=1:NoSchedule")
            member.own |= THEIRS

    @rule(first=instances, second=instances, how=st.sampled_from(list(FORGERIES)), claimed=some(ALL_KEYS))
    def kubelets_tamper(self, first, second, how, claimed):
        """Two do the same, which is enough to pass a limit of one."""
        labels, annotations = FORGERIES[how]([*claimed, "team", ROLE + "theirs", "theirs", PAUSE])
        for instance in (first, second):
            self.members[instance].tampered = True
            self.stage.kubelet_writes(instance, labels, annotations)

    # The labeler

    @rule(instance=instances)
    def deliver_event(self, instance):
        before, after = self.labeler_runs(lambda: self.stage.launch(instance))
        old, new = before[instance], after[instance]
        if not old.gated:
            assert self.members[instance].unapproved(lost(old.keys, new.keys)) == set()

    @rule()
    def sweep(self):
        before, after = self.labeler_runs(self.stage.sweep)
        serving = {
            each: self.members[each] for each, node in before.items() if node.in_service and not node.gated
        }
        self.check_the_brake(serving, before, after)
        self.check_nothing_waits_in_silence(serving, after)

    def finish(self):
        """Whatever has happened, mending and approving settles it, and every key can still be revoked."""
        self.sweep()
        for instance, member in self.members.items():
            if member.paused:
                self.resume(instance)
        for group in self.groups:
            self.mend(group)
            self.approve(group, ALL_KEYS)
        self.settle()
        for group in self.groups:
            self.delete_tags(group, KINDS)
        self.settle()

    def settle(self):
        self.sweep()
        for instance, node in self.stage.look().items():
            assert self.members[instance].is_right(node)
        assert self.stage.blocked == 0

    # The promises

    def labeler_runs(self, run):
        before = self.stage.look()
        run()
        after = self.stage.look()
        for instance, member in self.members.items():
            old, new = before[instance], after[instance]
            if member.frozen:
                assert new.version == old.version
            if member.group.misspelled:
                self.reached.add("a misspelled key")
                assert old.keys.keys() <= new.keys.keys()
            assert (guarded(member.own) if member.tampered else member.own).items() <= new.keys.items()
            assert new.keys.items() - old.keys.items() <= member.group.keys.items()
        return before, after

    def check_the_brake(self, serving, before, after):
        limit = self.stage.limit
        gone = Counter(
            key
            for each, member in serving.items()
            for key in member.unapproved(lost(before[each].keys, after[each].keys))
        )
        assert max(gone.values(), default=0) <= limit
        if gone:
            self.reached.add("a loss within the limit")

        due = {
            each: member.unapproved(lost(guarded(before[each].keys), member.expected))
            for each, member in serving.items()
            if not member.frozen
        }
        plain = [each for each in due if not serving[each].group.misspelled]
        at_least = Counter(key for each in plain for key in due[each])
        at_most = Counter(key for keys in due.values() for key in keys)
        for each in plain:
            if any(at_least[key] > limit for key in due[each]):
                assert guarded(after[each].keys) == guarded(before[each].keys)
                if serving[each].tampered:
                    self.reached.add("a forger held by the brake")
            elif all(at_most[key] <= limit for key in due[each]):
                # Whatever its kubelet has done, a revoked role is gone and a new taint is on.
                assert guarded(after[each].keys) == guarded(serving[each].expected)

    def check_nothing_waits_in_silence(self, serving, after):
        reasons = self.stage.reasons
        self.reached.update(reasons.values())
        assert self.stage.blocked == sum(reasons.get(each) in BLOCKED for each in serving)
        for instance, node in after.items():
            if reasons.get(instance) in BLOCKED:
                assert reasons[instance] in self.stage.warnings(instance)
            elif reasons.get(instance) == "Paused":
                assert self.members[instance].paused
            else:
                assert (self.members[instance].is_right(node), node.in_service) == (True, True)
            if reasons.get(instance) == "NeedsApproval":
                assert instance in serving


STATES = {*BLOCKED, "Paused", "a misspelled key", "a loss within the limit", "a forger held by the brake"}


def test_no_mistake_or_kubelet_strips_a_fleet_or_keeps_a_role_in_many_simulated_lives():
    lives = []

    def live():
        lives.append(reached := set())
        return LaterLife(SimulatedStage(limit=1), reached)

    explore(live, examples=250, steps=40)

    counts = {state: sum(state in reached for reached in lives) for state in STATES}
    assert min(counts.values()) > 20, counts


def test_no_mistake_or_kubelet_strips_a_fleet_or_keeps_a_role_on_the_real_api_server(sandbox, capsys):
    explore(lambda: LaterLife(RealStage(sandbox, capsys, limit=1), set()), examples=3, steps=20)


def test_one_life_comes_to_every_state_of_interest_on_the_real_api_server(sandbox, capsys):
    """The sandbox has time for few examples, so this one makes sure that each move is made, and bites."""
    state = LaterLife(RealStage(sandbox, capsys, limit=1), reached := set())
    tags = {"roles": ["w", "x"], "taints": ["a=1", "born=1"], "labels": ["team=ml", "tier=1"]}
    first, second, third, _ = state.start(one=tags, two=tags, born=[[], [*BORN_WITH], ["gate"], []])
    state.rival_adds_keys(first)
    state.edit_tags("one", {"roles": ["x"]})
    state.misspell_a_key("two", "taints", TYPOS[0])
    for how in FORGERIES:
        state.kubelets_tamper(first, second, how, claimed=["rack"])
        state.sweep()
    state.deliver_event(first)
    state.pause(second)
    state.mistype_a_value("two")
    state.deliver_event(state.join("one", born_with=["gate"]))
    state.deliver_event(third)
    state.finish()

    assert reached >= STATES
