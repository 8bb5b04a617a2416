"""Each tag value that a release accepted still means what it meant."""

import json
import re
from dataclasses import dataclass, replace

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import released_tags
from builders import INSTANCE, NOW, SETTINGS, policy
from node_labeler.model import Group, Instance
from node_labeler.tags.policy import read_host_policy, read_policy

# Release 0.1.0

# The pieces include those that now start a condition, a reference or a Python literal.
WORDS = st.sampled_from(
    ["a", "if", "IF", "pool", "tag", "x.io/b", "node-role.kubernetes.io/c", "1.10", "True", "@pool"]
)
EFFECTS = st.sampled_from(["NoSchedule", "NO_EXECUTE", "prefer-no-schedule"])
FORMS = {
    "roles": ["{0}", "{0}={1}", "{0}=", "{0} = {1}", "'{0}'"],
    "labels": ["{0}={1}", "{0}=", "{0} = {1}", '{0}="{1}"', "'{0}={1}'"],
    "taints": ["{0}:{2}", "{0}={1}:{2}", "{0}={2}", "{0} : {2}", "{0}=:{2}", "{0}:'{2}'"],
}


@st.composite
def tags(draw):
    kind = draw(st.sampled_from(sorted(FORMS)))
    item = st.builds(str.format, st.sampled_from(FORMS[kind]), WORDS, WORDS, EFFECTS)
    items = draw(st.lists(item, max_size=3))
    joins = [" ".join, ", ".join, ";".join, json.dumps, lambda each: f'"{" ".join(each)}"']
    joins.append(lambda each: json.dumps({k: v for k, _, v in (item.partition("=") for item in each)}))
    return kind, draw(st.sampled_from(joins))(items)


@settings(max_examples=600)
@given(tags())
@example(("taints", "if:NoSchedule"))
@example(("taints", '[{"key": "if", "value": "pool", "effect": "NO_SCHEDULE"}]'))
def test_every_value_that_0_1_0_accepted_means_what_it_meant(tag):
    kind, value = tag
    try:
        meant = released_tags.read(kind, value)
    except released_tags.BadItem:
        assume(False)
    assert {wish.entry for wish in policy({f"node-labeler:{kind}": value}).wishes.values()} == meant


# Release 0.2.0

SUFFIX = "-20260102030405060700000001"
LOOSE = ["_prod", "!prod", "\u975eprod", "vault_", "(my) team_", "long " + "x" * 70]
"""0.2.0 matched a condition to these facts by dropping characters from their ends."""
NAMES = st.sampled_from(
    ["gpu", "gpu" + SUFFIX, "GPU", "my team", "R&D / ops", "[web (eu)]", "\u975e", *LOOSE]
)
POOL_TAGS = ["eks:nodegroup-name", "alpha.eksctl.io/nodegroup-name", "kops.k8s.io/instancegroup"]
AUTO_MODE = "eks:kubernetes-node-pool-name"
OTHER_TAGS = st.dictionaries(
    st.sampled_from(["Team", "team", "Cost Center", *POOL_TAGS, "karpenter.sh/nodepool", AUTO_MODE]),
    NAMES,
    max_size=3,
)
FACTS = [
    *["pool", "pool", "POOL", "group", "capacity-type", "instance_profile", "instance-id", "instance-type"],
    *["instance-family", "image-id", "zone", "tag:Team", "TAG:team", "tag:CostCenter"],
]
# The keys include the words that have gained a meaning since.
KEYS = ["a", "if", "unless", "until", "pool-name", "x.io/b", "node-restriction.kubernetes.io/c"]
REFERENCES = st.sampled_from([f"@{fact}" for fact in FACTS])
VALUES = st.sampled_from(["a", "1.10", "unless", "2020-01-05"]) | REFERENCES
ROLES = (
    st.sampled_from([*KEYS[:5], "node-role.kubernetes.io/c", "node-role.kubernetes.io/@pool"]) | REFERENCES
)


def items_of(forms, keys, values=VALUES):
    return st.lists(
        st.builds(str.format, st.sampled_from(forms), keys, values, EFFECTS), min_size=1, max_size=2
    )


ITEMS = {
    "roles": items_of(FORMS["roles"], ROLES),
    "labels": items_of(FORMS["labels"], st.sampled_from([*KEYS, "node-role.kubernetes.io/@group"])),
    "taints": items_of(FORMS["taints"], st.sampled_from(KEYS)),
    "annotations": items_of(
        FORMS["labels"],
        st.sampled_from(KEYS),
        VALUES | st.sampled_from(["a@b.io", "unless:pool=a", "x:NoSchedule"]),
    ),
    "facts": items_of(["{0}"], st.sampled_from(["group", "Capacity_Type", "instance-profile"])),
    "approve": items_of(["{0}", "{0}={1}", *FORMS["taints"]], st.sampled_from(KEYS)),
    "wait": st.sampled_from([["ready"], ["Ready"], []]),
}
JOINS = [
    *[" ".join, ", ".join, ";".join, json.dumps, repr, lambda items: f'"{" ".join(items)}"'],
    lambda items: json.dumps({key: value for key, _, value in (item.partition("=") for item in items)}),
]


@dataclass
class Machine:
    """An instance and its group, or with no instance, a host."""

    instance: Instance | None
    group: Group | None
    cluster_tags: dict
    host: str = "mi-0a.example"

    @property
    def facts(self):
        if self.instance is None:
            return released_tags.host_facts(self.host, self.cluster_tags)
        return released_tags.instance_facts(self.instance, self.group, self.cluster_tags)

    def tagged(self, source, tag):
        if source == "cluster":
            return replace(self, cluster_tags=self.cluster_tags | tag)
        resource = getattr(self, source)
        return replace(self, **{source: replace(resource, tags=resource.tags | tag)})


INSTANCES = st.builds(
    replace,
    st.just(replace(INSTANCE, instance_type="m5.large", image_id="ami-1", zone="us-east-1a")),
    profile=st.just("") | NAMES,
    capacity_type=st.sampled_from(["on-demand", "spot"]),
    tags=OTHER_TAGS,
)
MACHINES = st.one_of(
    st.builds(Machine, INSTANCES, st.builds(Group, NAMES, OTHER_TAGS), OTHER_TAGS),
    st.builds(Machine, INSTANCES, st.none(), OTHER_TAGS),
    st.builds(Machine, st.none(), st.none(), OTHER_TAGS),
)


@st.composite
def conditions_for(draw, machine):
    """Most name one of the machine's facts, in some spelling, so that many hold."""
    name = draw(
        st.sampled_from(FACTS if machine.instance else ["host", "host-prefix", "host-prefix", "tag:Team"])
    )
    plain = "tag:" + name[4:] if ":" in name else name.lower().replace("_", "-")
    fact = released_tags.fact_of(machine.facts, plain) or "gpu"
    spellings = [released_tags.cleaned(fact), fact.replace(" ", "-"), fact[:3], fact.upper(), "spot"]
    value = draw(st.just(spellings[0]) | st.sampled_from(spellings))
    return draw(st.sampled_from(["if:{}={}", "IF:{}={}", "if:{}='{}'"])).format(name, value)


@st.composite
def tags_on_machines(draw, kind):
    machine = draw(MACHINES)
    sources = ["cluster", *(each for each in ("instance", "group") if getattr(machine, each))]
    items = draw(st.lists(conditions_for(machine), max_size=2)) + draw(ITEMS[kind])
    value = draw(st.sampled_from(JOINS))(draw(st.permutations(items)))
    return machine, draw(st.sampled_from(sources)), value


def meaning_of(desired):
    entries = {wish.entry: wish.any_value for wish in desired.wishes.values()}
    return released_tags.Meaning(entries, set(desired.approved), desired.wait_ready)


def read_today(machine):
    if machine.instance is None:
        return read_host_policy(machine.host, machine.cluster_tags, SETTINGS, NOW.date())
    return read_policy(
        machine.instance, machine.group, SETTINGS, cluster_tags=machine.cluster_tags, today=NOW.date()
    )


def was_corrected(machine, kind, value):
    """Whether the tag depends on something that has been changed on purpose."""
    conditions, items = released_tags.split_conditions(kind, value)
    facts = {name: released_tags.fact_of(machine.facts, name) for name in conditions}
    tags = machine.instance.tags if machine.instance and not machine.group else {}
    return (
        (AUTO_MODE in tags and "karpenter.sh/nodepool" not in tags and "pool" in value.lower())
        or (facts.get("pool") == "gpu" + SUFFIX and "gpu" in conditions["pool"])
        or any(
            fact in LOOSE and released_tags.cleaned(fact) in conditions[name] for name, fact in facts.items()
        )
        # Now that nothing is dropped, these can also be written with a dash for each space.
        or any(
            fact.replace(" ", "-") in conditions[name] - {fact, released_tags.cleaned(fact)}
            for name, fact in facts.items()
        )
        # The approve tag ignored whatever followed a key, so it took the new words for keys.
        or (kind == "approve" and any(re.match(r"(unless|until):.*=|until=\d{4}-", item) for item in items))
    )


@pytest.mark.parametrize("kind", ITEMS)
def test_every_value_that_0_2_0_accepted_means_what_it_meant_but_for_the_corrections(kind):
    effective = []

    @settings(max_examples=150)
    @given(tags_on_machines(kind))
    def compare(case):
        machine, source, value = case
        try:
            meant = released_tags.read_for(machine.facts, kind, value, on_cluster=source == "cluster")
        except released_tags.BadItem:
            return
        if not was_corrected(machine, kind, value):
            assert meaning_of(read_today(machine.tagged(source, {f"node-labeler:{kind}": value}))) == meant
            if meant != released_tags.Meaning():
                effective.append(value)

    compare()
    assert any("if:" in value.lower() for value in effective), "No condition held, so little was compared."
