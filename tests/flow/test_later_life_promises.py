"""The mistakes of a cluster's later life, with the default settings, checked against a model.

A key is its kind and its name, such as ("taint", "a"). The tags of the cluster, of the groups and of the
instances, and the kubelets, use different values, so that a key's value says where it came from.
"""

from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import cycle

from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule

from node_labeler_cli.sandbox.cluster import GATE_TAINT
from spellings import LEDGER, PAUSE, ROLE, ledger
from stages import CLUSTER, EC2, LIFECYCLE, RealStage, SimulatedStage
from state_machines import Machine, explore

GROUPS = ("one", "hookless", "shared")
"""In the last, another tool's hook keeps every instance in Pending:Wait."""
GROUP_ITEMS = {
    "roles": ["w", "x", "z=1", "z=2"],
    "taints": ["a=1", "a=2", "b=1", "born=1", "born=2"],
    "labels": ["team=ml", "team=ai", "tier=1", "rack=1"],
}
CLUSTER_ITEMS = {"roles": ["c", "@pool-name"], "taints": ["a=3", "all=1"], "labels": ["team=all", "site=1"]}
INSTANCE_ITEMS = {"roles": ["i", "w", "c"], "taints": ["a=4", "own=1"], "labels": ["team=own", "desk=1"]}
INSTANCES_ROLE = ("label", ROLE + "i")
"""Only an instance's tag names this role. Its other roles copy those of another source."""
KINDS = tuple(GROUP_ITEMS)
ON_GROUP, ON_CLUSTER, ON_INSTANCE = "", ":all", ":own"
"""Each source's tags have their own suffix. An instance may also use the other two."""
SCOPES = {
    "": {*GROUPS, None},
    "if:pool=one": {"one"},
    "unless:pool=one": {"hookless", "shared", None},
}
"""The pools that each condition lets in. None is a detached instance's."""
BIRTHS = {
    "a label that a tag names": (("label", "rack"), "1"),
    "a taint that a tag names": (("taint", "born"), "1"),
    "a label of its own choice": (("label", "tier"), "mine"),
    "a taint of its own choice": (("taint", "a"), "mine"),
}
THEIRS = {("label", ROLE + "theirs"): "", ("taint", "theirs"): "1"}
ROLES = ["w", ROLE + "x", "z", "c", "i", *GROUPS]
ALL_KEYS = [*ROLES, "a", "b", "born", "all", "own", "team", "tier", "rack", "site", "desk"]
EXACT = ["a=1:NoSchedule", "a=3:NoSchedule", "all=1:NoSchedule", "team=ml", ROLE + "z=1"]
BLOCKED = {"NeedsApproval", "InvalidTags"}
NEAR_MISSES = ["node_labeler:", "node-labeller:", "node-labeler/"]
WRONG = {"labels": "team=-ml", "nonsense": "x=1", "taints": "b=1:NoShedule", "taint": "b=1:NoSchedule"}
"""For each kind of wrong tag, its value."""
MAY_HOLD_A_TAINT = {"taints", "taint"}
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
group_edits, cluster_edits, instance_edits = map(edits_of, [GROUP_ITEMS, CLUSTER_ITEMS, INSTANCE_ITEMS])
all_tags = st.fixed_dictionaries({kind: items_of(GROUP_ITEMS[kind]) for kind in KINDS})
suffixes = st.sampled_from([ON_INSTANCE, ON_GROUP, ON_CLUSTER])
wrongs = st.sampled_from(list(WRONG))
births = some([*BIRTHS, "gate"], max_size=3)
events = some([LIFECYCLE, EC2], min_size=1)
places = st.integers(0, 5)
"""A place in the list of Nodes, where those that wait for approval come first."""


def keys_of(kind, items):
    key_kind, prefix = {"roles": ("label", ROLE), "taints": ("taint", ""), "labels": ("label", "")}[kind]
    return {(key_kind, prefix + name): value for name, _, value in (item.partition("=") for item in items)}


def taints(keys):
    return {key: value for key, value in keys.items() if key[0] == "taint"}


def roles(keys):
    return {key: value for key, value in keys.items() if key[1].startswith(ROLE)}


def missing(these, there):
    """The keys that are not there, or that have another value there."""
    return dict(these.items() - there.items())


def is_new(node):
    return not node.marked and (node.gated or node.age < timedelta(minutes=2))


def is_serving(node):
    return not (is_new(node) or node.on_hook)


@dataclass
class Tag:
    kind: str
    items: list
    scope: str = ""

    def __str__(self):
        effect = ":NoSchedule" if self.kind == "taints" else ""
        return " ".join([self.scope, *(item + effect for item in self.items)]).strip()

    def keys(self, pool):
        """What it asks of an instance in this pool."""
        might_be_excepted = self.kind == "roles" and self.scope and not pool
        if pool not in SCOPES[self.scope] or might_be_excepted:
            return {}
        names = [pool if item == "@pool-name" else item for item in self.items]
        return keys_of(self.kind, filter(None, names))


@dataclass
class Source:
    """What the model knows of the tags of the cluster, a group or an instance."""

    name: str
    suffix: str
    tags: dict = field(default_factory=dict)
    """The tags that are right, by their keys."""
    approved: list = field(default_factory=list)
    until: date | None = None
    wrong: Tag | None = None
    near_miss: tuple[str, Tag] | None = None
    """A key that is nearly ours, and the tag that it has replaced."""

    def key(self, kind):
        return f"node-labeler:{kind}{self.suffix}"

    def approves(self, key, value, today):
        kind, name = key
        exact = f"{name}={value}:NoSchedule" if kind == "taint" else f"{name}={value}"
        is_named = not {exact, name, name.removeprefix(ROLE)}.isdisjoint(self.approved)
        return is_named and self.until is not None and today <= self.until


def wishes_of(sources, pool):
    """The sources come from weakest to strongest."""
    tags = {}
    for source in sources:
        for key, tag in source.tags.items():
            tags.pop(key, None)
            tags[key] = tag
    wishes = {}
    for tag in tags.values():
        wishes |= tag.keys(pool)
    return wishes


@dataclass
class Member:
    """What the model knows of an instance and its Node."""

    cluster: Source
    instance: Source
    group: Source | None
    own: dict
    """The keys that no tag gave. They stay unless a tag names them with another value."""
    copied_early: set = field(default_factory=set)
    """Roles that both the instance's tags and another source may have given."""
    paused: bool = False
    tampered: bool = False
    waits: bool = False
    """Whether the last sweep said that it needs approval."""

    @property
    def pool(self):
        return self.group and self.group.name

    @property
    def outside(self):
        """The sources that a node cannot write."""
        return [self.cluster, self.group] if self.group else [self.cluster]

    @property
    def wishes(self):
        return wishes_of([self.cluster, self.instance, *self.outside[1:]], self.pool)

    @property
    def wrong_outside(self):
        tags = [source.wrong for source in self.outside if source.wrong]
        return {tag.kind for tag in tags if self.pool in SCOPES[tag.scope]}

    @property
    def wrong(self):
        """The kinds of wrong tag that reach it."""
        if self.instance.wrong:
            return {*self.wrong_outside, self.instance.wrong.kind}
        return self.wrong_outside

    @property
    def has_near_miss(self):
        return any(source.near_miss for source in [*self.outside, self.instance])

    def untrusted(self, node):
        """The roles that only the instance's tags ask for, and ask for too late."""
        if not is_serving(node):
            return {}
        asked = missing(roles(self.wishes), wishes_of(self.outside, self.pool))
        if INSTANCES_ROLE in node.keys:
            asked.pop(INSTANCES_ROLE, None)
        return asked

    def in_doubt(self, node):
        """Whether either source may be said to have given a role that only the instance still names."""
        return bool(self.copied_early & self.untrusted(node).keys() & node.keys.keys())

    def believed(self, node):
        """The wishes that count for a Node in this state."""
        return missing(self.wishes, self.untrusted(node))

    def known(self, keys):
        """Once a kubelet has tampered, the model follows only the keys that it cannot change."""
        return taints(keys) | roles(keys) if self.tampered else keys

    def due(self, node):
        """The keys that the tags would take from the Node, or give another value."""
        return missing(self.known(node.keys), self.own | self.believed(node))

    def taints_for_every_node(self, node):
        """Those that the Node would gain from a cluster tag with no condition."""
        tag = self.cluster.tags.get(self.cluster.key("taints"))
        if tag is None or tag.scope:
            return {}
        return missing(dict(tag.keys(self.pool).items() & self.wishes.items()), node.keys)

    def is_right(self, node, before):
        wishes = self.believed(before)
        has_no_more = self.known(node.keys) == self.known(self.own | wishes)
        return has_no_more and not missing(wishes, node.keys) and not node.gated


class LaterLife(Machine):
    def __init__(self, stage, reached):
        """The set `reached` collects the states of interest that this life comes to."""
        super().__init__()
        self.stage, self.reached = stage, reached
        self.sources = {name: Source(name, ON_GROUP) for name in GROUPS}
        self.sources[CLUSTER] = Source(CLUSTER, ON_CLUSTER)
        self.members = {}

    @initialize(tags=all_tags, on_cluster=cluster_edits, born=st.lists(births, min_size=1, max_size=2))
    def start(self, tags, on_cluster, born):
        for group in GROUPS:
            self.stage.group(group, our_hook=group != "hookless", other_hook=group == "shared")
            self.edit_tags(group, tags)
        self.edit_tags(CLUSTER, on_cluster)
        for group, born_with in zip(GROUPS, cycle(born)):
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
        model, written = self.sources[source], {}
        for kind, items in tags.items():
            key = model.key(kind)
            if items:
                model.tags[key] = Tag(kind, items, scope)
                written[key] = str(model.tags[key])
            else:
                model.tags.pop(key, None)
                written[key] = None
        self.stage.tag(source, written)

    @rule(tags=cluster_edits, scope=scopes)
    def edit_the_clusters_tags(self, tags, scope):
        self.edit_tags(CLUSTER, tags, scope)
        self.sweep()

    @rule(taint=st.sampled_from(CLUSTER_ITEMS["taints"]))
    def forget_a_condition(self, taint):
        self.edit_the_clusters_tags({"taints": [taint]}, scope="")

    @rule(tags=group_edits)
    def edit_every_group(self, tags):
        for group in GROUPS:
            self.edit_tags(group, tags)
        self.sweep()

    @rule(source=groups, kind=st.sampled_from(KINDS), prefix=st.sampled_from(NEAR_MISSES))
    def nearly_miss_a_key(self, source, kind, prefix):
        self.mend(source)
        model = self.sources[source]
        if tag := model.tags.pop(model.key(kind), None):
            model.near_miss = prefix + kind, tag
            self.stage.tag(source, {prefix + kind: str(tag), model.key(kind): None})

    @rule(source=st.sampled_from([*GROUPS, CLUSTER]), kind=wrongs, scope=scopes)
    def add_a_wrong_tag(self, source, kind, scope=""):
        self.mend(source)
        model = self.sources[source]
        model.wrong = Tag(kind, [], scope)
        self.stage.tag(source, {model.key(kind) + ":2": f"{scope} {WRONG[kind]}".strip()})

    def mend(self, source):
        model = self.sources[source]
        if model.near_miss:
            key, tag = model.near_miss
            model.tags[model.key(tag.kind)] = tag
            self.stage.tag(source, {key: None, model.key(tag.kind): str(tag)})
        if model.wrong:
            self.stage.tag(source, {model.key(model.wrong.kind) + ":2": None})
        model.near_miss = model.wrong = None

    @rule(
        source=st.sampled_from([*GROUPS, CLUSTER]),
        items=some(ALL_KEYS + EXACT, max_size=8) | st.sampled_from([ROLES, EXACT, ALL_KEYS]),
        days=st.sampled_from([0, 1, -1, None]),
    )
    def approve(self, source, items, days=0):
        model = self.sources[source]
        model.approved, model.until = items, None
        if days is not None:
            model.until = self.stage.today + timedelta(days)
            items = [f"until:{model.until}", *items]
        self.stage.tag(source, {model.key("approve"): " ".join(items) or None})

    @rule(items=st.sampled_from([ROLES, EXACT]))
    def approve_a_part(self, items):
        self.approve(CLUSTER, items)
        self.sweep()

    # An instance's own tags

    @rule(place=places, tags=instance_edits, suffix=suffixes)
    def retag_an_instance(self, place, tags, suffix):
        """With the cluster's suffix, even an empty tag hides the cluster's."""
        instance, member = self.pick(place, "retagged")
        self.mend(instance)
        written = dict.fromkeys(member.instance.tags)
        member.instance.tags = {}
        for kind, items in tags.items():
            key = f"node-labeler:{kind}{suffix}"
            member.instance.tags[key] = Tag(kind, items)
            written[key] = str(Tag(kind, items))
        self.stage.tag(instance, written)

    @rule(place=places, kind=wrongs)
    def add_a_wrong_tag_to_an_instance(self, place, kind):
        instance, _ = self.pick(place, "mistagged")
        self.add_a_wrong_tag(instance, kind)
        self.sweep()

    @rule(place=places, suffix=suffixes, items=st.sampled_from([ALL_KEYS, []]))
    def approve_on_an_instance(self, place, suffix, items):
        """This neither approves anything nor hides an approval, so the model takes no note of it."""
        instance, _ = self.pick(place, "self-approved")
        value = " ".join([f"until:{self.stage.today + timedelta(30)}", *items])
        self.stage.tag(instance, {f"node-labeler:approve{suffix}": value})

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

    @rule(group=groups, born_with=births, tags=st.just({}) | instance_edits, suffix=suffixes)
    def a_node_joins(self, group, born_with, tags, suffix):
        self.retag_an_instance(self.join(group, born_with), tags, suffix)

    @rule(group=groups, born_with=births, on=st.integers(0, 2), kind=wrongs, kinds_of_event=events)
    def a_node_joins_while_a_tag_is_wrong(self, group, born_with, on, kind, kinds_of_event):
        instance = self.join(group, born_with)
        source = (group, instance, CLUSTER)[on]
        self.add_a_wrong_tag(source, kind)
        self.deliver_events(instance, kinds_of_event)
        self.mend(source)

    def join(self, group, born_with):
        keys = dict(BIRTHS[each] for each in born_with if each != "gate")
        instance = self.stage.join(group, keys, gated="gate" in born_with)
        self.sources[instance] = Source(instance, ON_INSTANCE)
        self.members[instance] = Member(
            self.sources[CLUSTER], self.sources[instance], self.sources[group], keys
        )
        return instance

    @precondition(lambda self: len(self.members) > 1)
    @rule(place=places, node_stays=st.booleans())
    def terminate(self, place, node_stays):
        instance, _ = self.pick(place, "terminated")
        del self.members[instance], self.sources[instance]
        self.stage.terminate(instance)
        if not node_stays:
            self.stage.delete_node(instance)

    @rule(place=places)
    def detach(self, place):
        instance, member = self.pick(place, "detached")
        if member.group:
            member.group = None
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

    @rule(place=places, how=st.sampled_from(list(FORGERIES)))
    def a_kubelet_tampers(self, place, how):
        instance, member = self.pick(place, "forged")
        member.tampered = True
        self.stage.kubelet_writes(instance, *FORGERIES[how])
        self.sweep()

    # The labeler

    @rule(place=places, kinds=events)
    def deliver_events(self, place, kinds):
        instance, member = self.pick(place)
        for kind in kinds:
            before, after = self.labeler_runs(self.stage.launch, instance, kind)
            old, new = before[instance], after[instance]
            if member.group is None:
                continue
            if kind == EC2 and member.pool != "hookless":
                assert new == old, "The hook's event is the only one that counts."
            elif old.on_hook or (kind == EC2 and is_new(old)):
                self.check_the_work_is_done(member, old, new)

    @rule()
    def sweep(self):
        before, after = self.labeler_runs(self.stage.sweep)
        for instance, member in self.members.items():
            self.check_the_work_is_done(member, before[instance], after[instance])
            self.check_nothing_waits_in_silence(instance, before[instance], after[instance])
        alarming = [
            each for each, node in after.items() if not node.on_hook and (node.marked or not node.gated)
        ]
        assert self.stage.blocked == sum(self.stage.reasons.get(each) in BLOCKED for each in alarming)

    def finish(self):
        """Whatever has happened, mending and approving settles it, and every key can still be revoked."""
        self.sweep()
        for instance, member in self.members.items():
            if member.paused:
                self.pause_or_resume(instance)
            self.retag_an_instance(instance, {}, ON_INSTANCE)
        for source in self.sources:
            self.mend(source)
        self.settle()
        for source in (*GROUPS, CLUSTER):
            self.edit_tags(source, {kind: [] for kind in KINDS})
        self.a_day_passes()
        self.approve_a_part(ROLES)
        assert not any(node.marked for node in self.settle())

    def settle(self):
        self.approve(CLUSTER, ALL_KEYS)
        self.sweep()
        nodes = self.stage.look()
        assert all(member.is_right(nodes[each], nodes[each]) for each, member in self.members.items())
        assert self.stage.blocked == 0
        return [nodes[each] for each in self.members]

    # What no run may do

    def labeler_runs(self, run, *arguments):
        before = self.stage.look()
        run(*arguments)
        after = self.stage.look()
        for instance, old in before.items():
            member, new = self.members.get(instance), after[instance]
            if member is None or member.paused:
                assert new.version == old.version
                continue
            self.check_only_named_keys_change(member, old, new)
            if is_serving(old):
                self.check_a_serving_node(member, old, new)
            elif member.wrong:
                self.check_a_fault_withholds_labels(member, old, new)
            else:
                member.copied_early |= self.copied_roles(member)
            if old.on_hook and not new.on_hook:
                assert member.is_right(new, old)
                assert not member.wrong
        return before, after

    def copied_roles(self, member):
        """A group's tag is the stronger, so where both name a role, the group has given it."""
        from_instance = roles(wishes_of([member.instance], member.pool))
        from_group = wishes_of(member.outside[1:], member.pool)
        return from_instance.keys() - from_group.keys()

    def unapproved(self, member, keys):
        today = self.stage.today
        return {
            key: value
            for key, value in keys.items()
            if not any(source.approves(key, value, today) for source in member.outside)
        }

    def check_only_named_keys_change(self, member, old, new):
        wishes, gained = member.believed(old), missing(new.keys, old.keys)
        assert not missing(gained, wishes)
        assert member.known(missing(old.keys, new.keys)).keys() <= member.due(old).keys()
        member.own = dict(member.own.items() & new.keys.items())
        # A Node with no marker could pass for new, and so lose without approval whatever it still has.
        if gained or (old.marked and (wishes or member.due(new))):
            assert new.marked

    def check_a_serving_node(self, member, old, new):
        lost, gained = missing(old.keys, new.keys), missing(new.keys, old.keys)
        assert not self.unapproved(member, lost), "Promise 6 is broken."
        assert old.gated or not new.gated
        if member.wrong_outside:
            assert new.version == old.version
        elif self.must_wait(member, old):
            # A kubelet may have erased an ordinary label, and that is put back.
            assert not member.known(gained)
            assert not taints(lost)
            if taints(member.due(old)) and not self.unapproved(member, taints(member.due(old))):
                self.reached.add("an approved loss of a taint waits with the rest")

    def must_wait(self, member, node):
        losses = self.unapproved(member, member.due(node))
        if member.in_doubt(node):
            losses = {key: value for key, value in losses.items() if key not in member.copied_early}
        for_every_node = self.unapproved(member, member.taints_for_every_node(node))
        if for_every_node.keys() - node.keys.keys():
            self.reached.add("a taint for every Node waits")
            return True
        return bool(losses or member.instance.wrong)

    def may_wait(self, member, node):
        """These are the cases in which the model does not say whether the Node waits."""
        for_every_node = self.unapproved(member, member.taints_for_every_node(node))
        changed_by_hand = missing(node.keys, member.known(node.keys))
        return bool(
            for_every_node
            or self.unapproved(member, changed_by_hand)
            or member.in_doubt(node)
            or member.has_near_miss
        )

    def check_a_fault_withholds_labels(self, member, old, new):
        if old.gated or not is_new(old):
            assert (new.keys, new.gated) == (old.keys, old.gated)
        elif member.wrong & MAY_HOLD_A_TAINT:
            assert (new.keys, new.marked) == (old.keys, False)
        else:
            assert missing(new.keys, taints(new.keys)) == missing(old.keys, taints(old.keys))
            assert not new.gated

    # What a run must do for a Node whose tags it has read

    def check_the_work_is_done(self, member, old, new):
        if member.paused:
            return
        if is_new(old) and member.group:
            self.check_a_new_node_is_closed(member, old, new)
        if member.wrong_outside:
            return
        if is_serving(old):
            self.check_approved_labels_are_gone(member, old, new)
            assert not new.gated
            if not self.must_wait(member, old) and not self.may_wait(member, old):
                assert member.is_right(new, old)
        elif not member.wrong and not member.has_near_miss:
            assert (member.is_right(new, old), new.on_hook) == (True, False)

    def check_a_new_node_is_closed(self, member, old, new):
        if member.wrong & MAY_HOLD_A_TAINT:
            assert new.gated
        else:
            assert new.gated or not missing(taints(member.wishes), new.keys)
        if member.wrong and new != old:
            self.reached.add("a fault gives the gate" if new.gated else "a fault gives only taints")

    def check_approved_labels_are_gone(self, member, old, new):
        """Nothing that a node can do holds up the approved loss of a label."""
        due = member.due(old)
        approved = missing(due, self.unapproved(member, due))
        for key, value in missing(approved, taints(approved)).items():
            if key in member.copied_early and key in member.untrusted(old):
                continue
            assert new.keys.get(key) != value
            for state, holds in {
                "other losses wait": self.unapproved(member, due),
                "a kubelet has tampered": member.tampered,
                "the instance has a wrong tag": member.instance.wrong,
                "the instance has a copy": key in member.untrusted(old),
                "a key is a near miss": member.has_near_miss,
            }.items():
                if holds:
                    self.reached.add(f"an approved label goes though {state}")

    def check_nothing_waits_in_silence(self, instance, old, new):
        member, reason = self.members[instance], self.stage.reasons.get(instance)
        member.waits = reason == "NeedsApproval"
        self.reached.add(reason)
        if member.paused:
            assert reason == "Paused" or member.is_right(new, old) or member.wrong or member.in_doubt(old)
        elif member.wrong:
            assert reason == "InvalidTags"
        elif reason not in BLOCKED:
            assert not new.on_hook
            assert member.in_doubt(old) or (member.is_right(new, old) and not member.untrusted(old))
        elif not member.has_near_miss:
            assert member.waits
            assert is_serving(old), "A new Node never needs an approval."
            assert member.untrusted(old) or self.must_wait(member, old) or self.may_wait(member, old)
            if member.untrusted(old) and member.is_right(new, old):
                self.reached.add("only an instance's role waits")
        if reason in BLOCKED:
            assert reason in self.stage.warnings(instance)


MOVES = ("terminated", "detached", "paused", "gated", "forged", "retagged", "mistagged", "self-approved")
OBSTACLES = (
    "other losses wait",
    "a kubelet has tampered",
    "the instance has a wrong tag",
    "the instance has a copy",
    "a key is a near miss",
)
STATES = {
    *BLOCKED,
    *(f"{move} while a loss waits" for move in MOVES),
    *(f"an approved label goes though {obstacle}" for obstacle in OBSTACLES),
    "Paused",
    "a fault gives the gate",
    "a fault gives only taints",
    "a taint for every Node waits",
    "an approved loss of a taint waits with the rest",
    "only an instance's role waits",
}


def test_no_mistake_or_node_strips_a_fleet_or_keeps_a_role_in_many_simulated_lives():
    lives = []

    def live():
        lives.append(reached := set())
        return LaterLife(SimulatedStage(), reached)

    explore(live, examples=120, steps=30)

    # How often each single state comes up swings widely with the seed, so `every_move` vouches for those.
    assert sum(any(f"{move} while a loss waits" in reached for move in MOVES) for reached in lives) >= 20


def test_no_mistake_or_node_strips_a_fleet_or_keeps_a_role_on_the_real_api_server(sandbox, capsys):
    explore(lambda: LaterLife(RealStage(sandbox, capsys), set()), examples=4, steps=12)


def test_one_simulated_life_comes_to_every_state_of_interest():
    assert every_move(SimulatedStage()) >= STATES


def test_one_life_comes_to_every_state_of_interest_on_the_real_api_server(sandbox, capsys):
    assert every_move(RealStage(sandbox, capsys)) >= STATES


def every_move(stage):
    """Live one life in which each move is made, and bites. Return the states that it came to."""
    state = LaterLife(stage, reached := set())
    tags = {"roles": ["w", "x"], "taints": ["a=1", "born=1"], "labels": ["team=ml", "tier=1"]}
    state.start(tags, on_cluster={"roles": ["@pool-name"]}, born=[[*BIRTHS], ["gate"]])
    first, second, third = state.members
    fourth, fifth = state.join("one", born_with=[]), state.join("one", born_with=["gate"])
    state.retag_an_instance(fifth, {"roles": ["i", "w"]}, ON_GROUP)
    state.deliver_events(fifth, [EC2, LIFECYCLE])
    state.a_node_joins_while_a_tag_is_wrong("one", [], 0, "labels", [LIFECYCLE, EC2])
    state.a_node_joins_while_a_tag_is_wrong("hookless", [], 1, "taint", [EC2])
    state.rival_adds_keys(first)
    state.retag_an_instance(second, {"roles": ["i"]}, ON_INSTANCE)
    state.sweep()

    state.edit_every_group({"roles": ["x"], "taints": ["a=2", "born=1"], "labels": ["team=ai"]})
    state.approve("one", ALL_KEYS, days=None)
    state.approve_on_an_instance(first, ON_CLUSTER, ALL_KEYS)
    state.retag_an_instance(first, {"roles": ["w"]}, ON_INSTANCE)
    for how in FORGERIES:
        state.a_kubelet_tampers(first, how)
    state.add_a_wrong_tag_to_an_instance(third, "nonsense")
    state.nearly_miss_a_key("hookless", "roles", NEAR_MISSES[0])
    state.approve_a_part(["w", *EXACT])
    state.a_day_passes()

    state.deliver_events(first, [LIFECYCLE, EC2])
    state.gate(first)
    state.pause_or_resume(fifth)
    state.terminate(fourth, node_stays=True)
    state.detach(first)
    state.edit_the_clusters_tags({"taints": ["a=3", "all=1"]}, scope="")
    state.add_a_wrong_tag(CLUSTER, "taints", "unless:pool=one")
    state.deliver_events(second, [EC2])
    state.deliver_events(third, [LIFECYCLE])
    state.finish()
    return reached
