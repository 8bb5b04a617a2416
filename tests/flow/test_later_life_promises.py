"""The mistakes of a cluster's later life, with MaxRemovals set, checked against a model.

A key is its kind and its name, such as ("taint", "a"). The cluster's tags, the groups' tags and the kubelets
use different values, so that a key's value says where it came from.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import cycle

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule

from node_labeler_sandbox.cluster import GATE_TAINT
from spellings import LEDGER, PAUSE, ROLE, ledger
from stages import CLUSTER, RealStage, SimulatedStage
from state_machines import Machine, explore

GROUPS = ("one", "two", "shared")
"""In the last, another tool's hook keeps every instance in Pending:Wait."""
GROUP_ITEMS = {
    "roles": ["w", "x", "z=1", "z=2"],
    "taints": ["a=1", "a=2", "b=1", "born=1", "born=2"],
    "labels": ["team=ml", "team=ai", "tier=1", "rack=1"],
}
CLUSTER_ITEMS = {"roles": ["c", "@pool-name"], "taints": ["a=3", "all=1"], "labels": ["team=all", "site=1"]}
KINDS = tuple(GROUP_ITEMS)
SCOPES = {
    "": {*GROUPS, None},
    "if:pool=one": {"one"},
    "unless:pool=one": {"two", "shared", None},
}
"""The pools that each condition lets in. None is a detached instance's."""
BIRTHS = {
    "a label that a tag names": (("label", "rack"), "1"),
    "a taint that a tag names": (("taint", "born"), "1"),
    "a label of its own choice": (("label", "tier"), "mine"),
    "a taint of its own choice": (("taint", "a"), "mine"),
}
THEIRS = {("label", ROLE + "theirs"): "", ("taint", "theirs"): "1"}
ROLES_AND_TAINTS = ["w", ROLE + "x", "z", "c", *GROUPS, "a", "b", "born", "all"]
ALL_KEYS = [*ROLES_AND_TAINTS, "team", "tier", "rack", "site"]
BLOCKED = {"NeedsApproval", "InvalidTags"}
TYPOS = ["node_labeler:", "node-labeller:", "node-labeler/"]
CLAIMED = ["team", "rack", ROLE + "theirs", "theirs", PAUSE, ROLE + "w", "a"]
FORGERIES = {
    "change a label": ({"team": "mine"}, {}),
    **{
        f"claim keys for the {source}": (labels, {"filler": None, LEDGER: ledger(*CLAIMED, source=source)})
        for source, labels in [
            ("group", {"team": "mine"}),
            ("instance", {"tier": None}),
            ("cluster", {"team": "mine"}),
            ("host", {}),
        ]
    },
    "erase the ledger": ({"team": "mine"}, {"filler": None, LEDGER: None}),
    "garble the ledger": ({}, {"filler": None, LEDGER: "[" * 5000}),
    "leave no room for a ledger": (
        {"team": None},
        {LEDGER: None, "filler": "x" * (256 * 1024 - len("filler"))},
    ),
}
"""The labels and annotations that a kubelet writes."""


def some(choices, **sizes):
    return st.lists(st.sampled_from(choices), unique=True, **sizes)


def items_of(choices):
    """No items at all stand for a deleted tag."""
    pairs = [[a, b] for a in choices for b in choices if a.partition("=")[0] < b.partition("=")[0]]
    return st.sampled_from([*([each] for each in choices), *pairs, [], []])


def edits_of(items):
    each = {kind: items_of(items[kind]) for kind in KINDS}
    one_tag = (st.fixed_dictionaries({kind: each[kind]}) for kind in KINDS)
    return st.one_of(*one_tag, st.fixed_dictionaries(each), st.just({kind: [] for kind in KINDS}))


groups, scopes = st.sampled_from(GROUPS), st.sampled_from(list(SCOPES))
group_edits, cluster_edits = edits_of(GROUP_ITEMS), edits_of(CLUSTER_ITEMS)
all_tags = st.fixed_dictionaries({kind: items_of(GROUP_ITEMS[kind]) for kind in KINDS})
births = some([*BIRTHS, "gate"], max_size=3)
places = st.integers(0, 5)
"""A place in the list of Nodes, where those that wait for approval come first."""


def keys_of(kind, items):
    key_kind, prefix = {"roles": ("label", ROLE), "taints": ("taint", ""), "labels": ("label", "")}[kind]
    return {(key_kind, prefix + name): value for name, _, value in (item.partition("=") for item in items)}


def given_by(items):
    return {pair for kind in KINDS for item in items[kind] for pair in keys_of(kind, [item]).items()}


FROM_GROUP = given_by(GROUP_ITEMS)
FROM_CLUSTER = given_by({**CLUSTER_ITEMS, "roles": ["c", *GROUPS]})


def guarded(keys):
    """The keys that a kubelet cannot change."""
    return {key: value for key, value in keys.items() if key[0] == "taint" or key[1].startswith(ROLE)}


def lost(before, after):
    return {key for key, value in before.items() if after.get(key) != value}


def is_new(node):
    return not node.marked and (node.gated or node.age < timedelta(minutes=2))


def is_serving(node):
    return not (is_new(node) or node.on_hook)


@dataclass
class Source:
    """What the model knows of the tags of a group, or of the cluster."""

    name: str
    suffix: str = ""
    """The cluster's tags have one, so that a group's do not hide them."""
    items: dict = field(default_factory=dict)
    """For each kind, the items of its tag."""
    scopes: dict = field(default_factory=dict)
    approved: list = field(default_factory=list)
    until: date | None = None
    misspelled: tuple[str, str] | None = None
    """The kind whose tag has a wrong key, and that key."""
    invalid: str | None = None
    """The condition of a tag that has a wrong item."""

    def key(self, kind):
        return f"node-labeler:{kind}{self.suffix}"

    def spell(self, kind):
        items = [item + ":NoSchedule" * (kind == "taints") for item in self.items[kind]]
        return " ".join([self.scopes[kind], *items]).strip() if items else None

    def keys(self, pool):
        """What its well-spelled tags ask of an instance in this pool."""
        keys = {}
        for kind, items in self.items.items():
            scope = self.scopes[kind]
            might_be_excepted = kind == "roles" and scope and not pool
            if pool in SCOPES[scope] and not might_be_excepted and kind != (self.misspelled or [None])[0]:
                keys |= keys_of(kind, filter(None, (pool if each[0] == "@" else each for each in items)))
        return keys

    def approves(self, key, today):
        named = {key[1], key[1].removeprefix(ROLE)}
        return not named.isdisjoint(self.approved) and today <= (self.until or today)


@dataclass
class Member:
    """What the model knows of an instance and its Node."""

    cluster: Source
    group: Source | None
    own: dict
    """The keys that no tag gave. They stay unless a tag names them with another value."""
    kept: dict = field(default_factory=dict)
    """The roles and taints that its group had given when it was detached."""
    paused: bool = False
    tampered: bool = False
    waits: bool = False
    """Whether the last sweep said that it needs approval."""

    @property
    def pool(self):
        return self.group and self.group.name

    @property
    def sources(self):
        return [self.cluster, self.group] if self.group else [self.cluster]

    @property
    def wishes(self):
        return {
            key: value for each in self.sources for key, value in each.keys(self.pool).items()
        } | self.kept

    @property
    def expected(self):
        return self.own | self.wishes

    @property
    def invalid(self):
        return any(each.invalid is not None and self.pool in SCOPES[each.invalid] for each in self.sources)

    @property
    def frozen(self):
        return self.paused or self.invalid

    @property
    def misspelled(self):
        return self.group and self.group.misspelled

    @property
    def taints_for_every_node(self):
        items = [] if self.cluster.scopes.get("taints") else self.cluster.items.get("taints", [])
        return dict(keys_of("taints", items).items() & self.wishes.items())

    def is_right(self, node):
        if self.tampered:
            # Its other ordinary labels are the kubelet's own business.
            named = self.wishes.items() <= node.keys.items()
            return guarded(node.keys) == guarded(self.expected) and named and not node.gated
        return node.keys == self.expected and not node.gated


class LaterLife(Machine):
    """The first group starts with two Nodes and the others with one, so a loss can pass a limit of one."""

    def __init__(self, stage, reached):
        """The set `reached` collects the states of interest that this life comes to."""
        super().__init__()
        self.stage, self.reached = stage, reached
        self.sources = {name: Source(name) for name in GROUPS} | {CLUSTER: Source(CLUSTER, ":all")}
        self.members = {}

    @initialize(tags=all_tags, on_cluster=cluster_edits, born=st.lists(births, min_size=1, max_size=2))
    def start(self, tags, on_cluster, born):
        for group in GROUPS:
            self.stage.group(group, other_hook=group == "shared")
            self.edit_tags(group, tags)
        self.edit_tags(CLUSTER, on_cluster)
        for group, born_with in zip(("one", *GROUPS), cycle(born)):
            self.join(group, born_with)
        self.sweep()

    def pick(self, place, move=None):
        """The instance at this place, or the one with this id."""
        order = sorted(self.members, key=lambda each: not self.members[each].waits)
        instance = place if place in self.members else order[place % len(order)]
        if move and self.members[instance].waits:
            self.reached.add(f"{move} while a loss waits")
        return instance, self.members[instance]

    # Tags

    @rule(source=groups, tags=group_edits)
    def edit_tags(self, source, tags, scope=""):
        self.mend(source)
        model = self.sources[source]
        model.items |= tags
        model.scopes |= dict.fromkeys(tags, scope)
        self.stage.tag(source, {model.key(kind): model.spell(kind) for kind in tags})

    @rule(tags=cluster_edits, scope=scopes)
    def edit_the_clusters_tags(self, tags, scope):
        self.edit_tags(CLUSTER, tags, scope)
        self.sweep()

    @rule(taint=st.sampled_from(CLUSTER_ITEMS["taints"]))
    def forget_a_condition(self, taint):
        self.edit_the_clusters_tags({"taints": [taint]}, scope="")

    @rule(tags=group_edits, order=st.permutations(GROUPS))
    def edit_in_slices(self, tags, order):
        for group in order:
            self.edit_tags(group, tags)
            self.sweep()

    @rule(group=groups, kind=st.sampled_from(KINDS), typo=st.sampled_from(TYPOS))
    def misspell_a_key(self, group, kind, typo):
        self.mend(group)
        model = self.sources[group]
        if model.items[kind]:
            model.misspelled = kind, typo + kind
            self.stage.tag(group, {typo + kind: model.spell(kind), model.key(kind): None})

    @rule(source=st.sampled_from(["one", "shared", CLUSTER]), scope=scopes)
    def mistype_a_value(self, source, scope):
        self.sources[source].invalid = scope
        self.stage.tag(source, {self.sources[source].key("taints") + ":2": f"{scope} b=1:NoShedule".strip()})

    def mend(self, source):
        model = self.sources[source]
        if model.misspelled:
            kind, key = model.misspelled
            self.stage.tag(source, {key: None, model.key(kind): model.spell(kind)})
        if model.invalid is not None:
            self.stage.tag(source, {model.key("taints") + ":2": None})
        model.misspelled = model.invalid = None

    @rule(
        source=st.sampled_from([*GROUPS, CLUSTER]),
        keys=some(ALL_KEYS) | st.just(ALL_KEYS),
        days=st.sampled_from([0, 1, -1, None]),
    )
    def approve(self, source, keys, days=None):
        model = self.sources[source]
        model.approved, model.until = keys, None if days is None else self.stage.today + timedelta(days)
        value = " ".join([*keys, f"until:{model.until}"] if model.until else keys)
        self.stage.tag(source, {model.key("approve"): value or None})

    # Time

    @rule()
    def three_minutes_pass(self):
        self.stage.age_nodes()

    @rule()
    def a_day_passes(self):
        dated = {
            name: (each.until - self.stage.today).days for name, each in self.sources.items() if each.until
        }
        self.stage.skip_a_day()
        # The sandbox cannot skip a day, so there the dates move instead.
        for name, days in dated.items():
            if self.sources[name].until != self.stage.today + timedelta(days - 1):
                self.approve(name, self.sources[name].approved, days - 1)
        self.sweep()

    # Nodes

    @rule(group=groups, born_with=births)
    def a_node_joins(self, group, born_with):
        self.join(group, born_with)

    def join(self, group, born_with):
        keys = dict(BIRTHS[each] for each in born_with if each != "gate")
        instance = self.stage.join(group, keys, gated="gate" in born_with)
        self.members[instance] = Member(self.sources[CLUSTER], self.sources[group], keys)
        return instance

    @precondition(lambda self: len(self.members) > 1)
    @rule(place=places, node_stays=st.booleans())
    def terminate(self, place, node_stays, move="terminated"):
        instance, _ = self.pick(place, move)
        del self.members[instance]
        self.stage.terminate(instance)
        if not node_stays:
            self.stage.delete_node(instance)

    @rule(place=places, born_with=births)
    def replace(self, place, born_with):
        instance, member = self.pick(place)
        self.join(member.pool or GROUPS[0], born_with)
        self.terminate(instance, node_stays=False, move="replaced")
        self.sweep()

    @rule(place=places)
    def detach(self, place):
        instance, member = self.pick(place, "detached")
        if member.group:
            given = dict((self.stage.look()[instance].keys.items() & FROM_GROUP) - member.own.items())
            member.group, member.kept = None, guarded(given)
            member.own |= given
            self.stage.detach(instance)

    @rule(place=places)
    def pause_or_resume(self, place):
        instance, member = self.pick(place, "paused")
        member.paused = not member.paused
        self.stage.label(instance, {PAUSE: "paused" if member.paused else None})

    @rule(place=places)
    def gate(self, place):
        instance, _ = self.pick(place, "gated")
        if not self.stage.look()[instance].gated:
            self.stage.taint(instance, GATE_TAINT)

    @rule(place=places)
    def rival_adds_keys(self, place):
        instance, member = self.pick(place)
        if not THEIRS.keys() <= member.own.keys():
            self.stage.label(instance, {ROLE + "theirs": ""})
            self.stage.taint(instance, "theirs=1:NoSchedule")
            member.own |= THEIRS

    @rule(first=places, second=places, how=st.sampled_from(list(FORGERIES)))
    def kubelets_tamper(self, first, second, how):
        """Two do the same, which is enough to pass a limit of one."""
        for instance, member in (self.pick(first, "forged"), self.pick(second, "forged")):
            member.tampered = True
            self.stage.kubelet_writes(instance, *FORGERIES[how])
        self.sweep()

    # The labeler

    @rule(place=places)
    def deliver_event(self, place):
        instance, member = self.pick(place)
        before, after = self.labeler_runs(lambda: self.stage.launch(instance))
        old, new = before[instance], after[instance]
        if is_serving(old):
            assert self.unapproved(member, old.keys, new.keys) == set()
        elif old.on_hook and not (member.frozen or member.misspelled):
            assert (member.is_right(new), new.on_hook) == (True, False)

    @rule()
    def sweep(self):
        before, after = self.labeler_runs(self.stage.sweep)
        self.check_what_was_lost(before, after)
        self.check_what_waits(before, after)
        self.check_nothing_waits_in_silence(before, after)

    def finish(self):
        """Whatever has happened, mending and approving settles it, and every key can still be revoked."""
        self.sweep()
        for instance, member in self.members.items():
            if member.paused:
                self.pause_or_resume(instance)
        for source in self.sources:
            self.mend(source)
        self.approve(CLUSTER, ALL_KEYS, days=0)
        self.settle()
        for source in self.sources:
            self.edit_tags(source, {kind: [] for kind in KINDS})
        self.a_day_passes()
        self.approve(CLUSTER, ROLES_AND_TAINTS)
        self.sweep()
        self.approve(CLUSTER, ALL_KEYS)
        for member, node in self.settle():
            assert not (member.group and node.marked)

    def settle(self):
        self.sweep()
        nodes = self.stage.look()
        settled = [(member, nodes[instance]) for instance, member in self.members.items()]
        assert all(member.is_right(node) for member, node in settled)
        assert self.stage.blocked == 0
        return settled

    # The promises

    def harmed(self, member, before, after):
        """The keys that count as lost if a Node goes from the one state to the other."""
        added = member.taints_for_every_node.keys() & after.keys() - before.keys()
        return lost(before, after) | (added if self.stage.limit == 0 else set())

    def unapproved(self, member, before, after):
        keys, today = self.harmed(member, before, after), self.stage.today
        return {key for key in keys if not any(each.approves(key, today) for each in member.sources)}

    def labeler_runs(self, run):
        before = self.stage.look()
        run()
        after = self.stage.look()
        for instance, old in before.items():
            member, new = self.members.get(instance), after[instance]
            if member is None or member.frozen:
                assert new.version == old.version
            else:
                self.check_one_write(member, old, new)
        return before, after

    def check_one_write(self, member, old, new):
        wishes, gained = member.wishes, dict(new.keys.items() - old.keys.items())
        assert gained.items() <= wishes.items()
        member.own = {key: value for key, value in member.own.items() if gained.get(key, value) == value}
        assert (guarded(member.own) if member.tampered else member.own).items() <= new.keys.items()
        if member.misspelled:
            self.reached.add("a misspelled key")
            its_keys = keys_of(member.misspelled[0], GROUP_ITEMS[member.misspelled[0]])
            assert old.keys.keys() & its_keys <= new.keys.keys()
        if not member.group:
            assert member.kept.items() <= new.keys.items()

        # A role must not land beside a taint that is still to change. A kubelet can set any other label.
        if any(key[0] == "taint" and key in wishes for key in lost(new.keys, wishes)):
            self.reached.add("a taint's change waits")
            assert all(kind != "label" for kind, _ in (guarded(gained) if member.tampered else gained))
        # A Node with no marker could pass for new, and so lose without approval whatever it still has.
        if gained or (old.marked and (wishes or not member.is_right(new))):
            assert new.marked
        if old.on_hook and not new.on_hook:
            assert member.is_right(new)

    def check_what_was_lost(self, before, after):
        """Promise 6: with a limit of 0, no serving Node loses anything unasked."""
        counts = Counter()
        for each, member in self.members.items():
            if is_serving(old := before[each]):
                counts.update(
                    self.counted_as(self.unapproved(member, old.keys, after[each].keys), member, old)
                )
        assert max(counts.values(), default=0) <= self.stage.limit
        if counts:
            self.reached.add("a loss within the limit")

    def counted_as(self, keys, member, node):
        """Each key is counted by itself, and those that the cluster's tags gave are also counted together."""
        believed = guarded(node.keys) if member.tampered else node.keys
        return keys | {CLUSTER for key in keys if (key, believed.get(key)) in FROM_CLUSTER}

    def check_what_waits(self, before, after):
        """A wide loss of a role or taint waits whole, and a narrow one goes ahead whatever kubelets do."""
        at_least, at_most, sure, possible = Counter(), Counter(), {}, {}
        for each, member in self.members.items():
            if not (is_new(old := before[each]) or member.invalid):
                due = self.unapproved(member, guarded(old.keys), guarded(member.expected))
                # A taint that a Node registered with is its own doing, until the labeler has found it right.
                possible[each] = self.counted_as({k for k in due if old.keys.get(k) != "mine"}, member, old)
                sure[each] = self.counted_as(
                    due - dict(old.keys.items() & BIRTHS.values()).keys(), member, old
                )
                at_most.update(possible[each])
                at_least.update(sure[each] if is_serving(old) and not member.misspelled else ())

        for each in sure:
            member, old, new = self.members[each], before[each], after[each]
            if member.paused or member.misspelled or old.on_hook:
                continue
            # Pending:Wait proves nothing, so there only an approval lets a loss through.
            limit = 0 if member.pool == "shared" else self.stage.limit
            if any(at_least[name] > limit for name in sure[each]):
                assert guarded(new.keys) == guarded(old.keys)
                self.reached.add("a forger held by the brake" if member.tampered else "a wide loss")
                if member.taints_for_every_node.keys() & sure[each] - old.keys.keys():
                    self.reached.add("a taint for every Node waits")
                if any(s.approves(k, date.min) for s in member.sources for k in sure[each] - {CLUSTER}):
                    self.reached.add("an approval has expired")
            elif all(at_most[name] <= limit for name in possible[each]):
                expected = guarded(member.expected)
                if any(new.keys.get(key) != expected.get(key) for key in member.own.keys() & expected):
                    # The change to its own taint waits, and the new roles with it. Revoked ones still go.
                    assert guarded(new.keys).items() <= expected.items() | member.own.items()
                else:
                    assert guarded(new.keys) == expected

    def check_nothing_waits_in_silence(self, before, after):
        reasons = self.stage.reasons
        self.reached.update(reasons.values())
        alarming = [
            each for each, node in after.items() if not node.on_hook and (node.marked or not node.gated)
        ]
        assert self.stage.blocked == sum(reasons.get(each) in BLOCKED for each in alarming)
        for instance, member in self.members.items():
            reason, old, new = reasons.get(instance), before[instance], after[instance]
            member.waits = reason == "NeedsApproval"
            assert member.frozen or not new.gated
            if reason in BLOCKED:
                assert reason in self.stage.warnings(instance)
                assert member.waits or member.invalid or member.misspelled
            elif reason == "Paused":
                assert member.paused
            else:
                assert (member.is_right(new), new.on_hook, member.invalid) == (True, False, False)
            if member.waits:
                assert is_serving(old), "A new Node never needs an approval."
                assert member.tampered or self.unapproved(member, new.keys, member.expected)
            elif is_new(old) and lost(old.keys, new.keys):
                self.reached.add("a new Node's own value is replaced")


MOVES = ("terminated", "replaced", "detached", "paused", "gated", "forged")
STATES = {
    *BLOCKED,
    *(f"{move} while a loss waits" for move in MOVES),
    "Paused",
    "a misspelled key",
    "a wide loss",
    "a forger held by the brake",
    "a taint's change waits",
    "an approval has expired",
    "a new Node's own value is replaced",
}
STATES_BY_LIMIT = {0: STATES | {"a taint for every Node waits"}, 1: STATES | {"a loss within the limit"}}

each_limit = pytest.mark.parametrize("limit", STATES_BY_LIMIT)


@each_limit
def test_no_mistake_or_kubelet_strips_a_fleet_or_keeps_a_role_in_many_simulated_lives(limit):
    lives = []

    def live():
        lives.append(reached := set())
        return LaterLife(SimulatedStage(limit), reached)

    explore(live, examples=80, steps=30)

    # How often each single state comes up swings widely with the seed, so `every_move` vouches for those.
    assert sum(any(state.endswith("while a loss waits") for state in reached) for reached in lives) >= 10


@each_limit
def test_no_mistake_or_kubelet_strips_a_fleet_or_keeps_a_role_on_the_real_api_server(sandbox, capsys, limit):
    explore(lambda: LaterLife(RealStage(sandbox, capsys, limit), set()), examples=2, steps=12)


@each_limit
def test_one_simulated_life_comes_to_every_state_of_interest(limit):
    assert every_move(SimulatedStage(limit)) >= STATES_BY_LIMIT[limit]


@each_limit
def test_one_life_comes_to_every_state_of_interest_on_the_real_api_server(sandbox, capsys, limit):
    assert every_move(RealStage(sandbox, capsys, limit)) >= STATES_BY_LIMIT[limit]


def every_move(stage):
    """Live one life in which each move is made, and bites. Return the states that it came to."""
    state = LaterLife(stage, reached := set())
    tags = {"roles": ["w", "x"], "taints": ["a=1", "born=1"], "labels": ["team=ml", "tier=1"]}
    state.start(tags, on_cluster={"roles": ["@pool-name"]}, born=[[*BIRTHS], ["gate"]])
    first, second, third, fourth = state.members
    fifth, sixth = state.join("one", born_with=[]), state.join("one", born_with=["gate"])
    state.deliver_event(sixth)
    state.rival_adds_keys(first)
    state.edit_in_slices({"roles": ["x"]}, GROUPS[::-1])
    state.approve("one", ["w", "a"], days=0)
    state.a_day_passes()
    state.edit_tags("one", {"taints": ["a=2", "born=1"]})
    state.misspell_a_key("two", "taints", TYPOS[0])
    for how in FORGERIES:
        state.kubelets_tamper(first, second, how)
    state.deliver_event(first)
    state.gate(first)
    state.pause_or_resume(second)
    state.terminate(fifth, node_stays=True)
    state.replace(sixth, born_with=["a taint of its own choice", "gate"])
    state.detach(first)
    state.edit_the_clusters_tags({"taints": ["a=3", "all=1"]}, scope="")
    state.mistype_a_value(CLUSTER, "unless:pool=one")
    state.deliver_event(third)
    state.deliver_event(fourth)
    state.finish()
    return reached
