"""How each release read a tag's value. These copies are frozen: they are what the current code is held to.

Release 0.1.0 comes first. Release 0.2.0 kept all of it, and added what follows `read`.
"""

import ast
import hashlib
import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from node_labeler.model import ROLE_PREFIX, Effect, Entry, key_problem, kubelet_may_set, value_problem

_QUOTES = {'"': '"', "'": "'", "`": "`", "\u201c": "\u201d", "\u2018": "\u2019"}


class BadItem(Exception):
    """One item of a tag cannot be used. The problem says how to fix it."""

    def __init__(self, item: str, problem: str) -> None:
        super().__init__(problem)
        self.item = item
        self.problem = problem


class _Object(list[tuple[str, Any]]):
    """A JSON object as pairs, so that a repeated key is compared instead of dropped."""


def unquote(text: str) -> str:
    text = text.strip()
    while len(text) >= 2 and _QUOTES.get(text[0]) == text[-1] and text[-1] not in text[1:-1]:
        text = text[1:-1].strip()
    return text


def split_items(value: str, *, bare_keys: bool) -> list[str]:
    """`bare_keys` says that an item needs no '=', which makes `a= b` ambiguous."""
    value = unquote(value)
    if value.startswith(("[", "{", '"[\\', '"{\\')):
        return _json_items(value, bare_keys)
    return [item for part in re.split("[,;]", value) for item in _words(part, bare_keys)]


def _words(text: str, bare_keys: bool) -> list[str]:
    text = re.sub(r" ?: ?", ":", " ".join(text.split()))
    items: list[str] = []
    for word in re.findall(r"(?:[^ ]| (?==))+", text):
        if items and items[-1].endswith("=") and "=" not in word:
            if bare_keys and not items[-1].endswith(" ="):
                key = items[-1]
                raise BadItem(f"{key} {word}", f"it has two readings; write {key}{word} or {key},{word}")
            items[-1] += word
        else:
            items.append(word)
    return [item for word in items if (item := unquote(word.replace(" ", "")))]


def _json_items(text: str, bare_keys: bool) -> list[str]:
    try:
        parsed = json.loads(text, object_pairs_hook=_Object, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        raise BadItem(text, "it is not valid JSON; quote each string, or drop the brackets") from None
    items: list[str] = []
    for element in parsed if type(parsed) is list else [parsed]:
        if isinstance(element, _Object):
            items += _object_items(element, text)
        else:
            items += split_items(_scalar(element, text), bare_keys=bare_keys)
    return items


def _object_items(pairs: _Object, text: str) -> list[str]:
    fields = [(key.strip(), _scalar(value, text)) for key, value in pairs]
    named = dict(fields)
    if len(named) == len(fields) and _is_taint(named):
        return [f"{named['key']}={named.get('value', '')}:{named['effect']}"]
    return [f"{key}={value}" for key, value in fields]


def _is_taint(fields: dict[str, str]) -> bool:
    """Whether this is a taint as Terraform and Kubernetes write one, not labels that share those names."""
    shaped = {"key", "effect"} <= fields.keys() <= {"key", "value", "effect"}
    return shaped and fields["effect"].lower().startswith(("no", "prefer"))


def _scalar(value: object, text: str) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).lower()
    if value is None:
        return ""
    raise BadItem(text, "it nests too deeply; use a list of strings, or an object of strings")


# Spelled out so that kubectl's removal form, `key:NoSchedule-`, is never read as an addition.
_EFFECTS = {
    Effect.NO_SCHEDULE: "no[-_]?schedule",
    Effect.PREFER_NO_SCHEDULE: "prefer[-_]?no[-_]?schedule",
    Effect.NO_EXECUTE: "no[-_]?execute",
}
_EFFECT_NAMES = "NoSchedule, PreferNoSchedule or NoExecute"


def parse_role(item: str) -> Entry:
    name, _, value = item.partition("=")
    name = unquote(name).removeprefix(ROLE_PREFIX)
    if "/" in name:
        raise BadItem(item, "a role has no prefix of its own; move it to node-labeler:labels")
    if ":" in item and parse_effect(item.rpartition(":")[2]):
        raise BadItem(item, "it has a taint's effect; move it to node-labeler:taints")
    return _checked(item, ROLE_PREFIX + name, value)


def parse_label(item: str) -> Entry:
    key, equals, value = item.partition("=")
    if ":" in item and parse_effect(item.rpartition(":")[2]):
        raise BadItem(item, "it has a taint's effect; move it to node-labeler:taints")
    if not equals:
        raise BadItem(item, "it has no '='; write key=value, or key= for an empty value")
    return _checked(item, key, value)


def parse_taint(item: str) -> Entry:
    key, _, value = item.partition("=")
    if ":" in item:
        rest, _, spelling = item.rpartition(":")
        key, _, value = rest.partition("=")
    elif parse_effect(value):
        spelling, value = value, ""
    else:
        raise BadItem(item, f"it has no effect; end it with a colon and {_EFFECT_NAMES}")
    effect = parse_effect(spelling)
    if effect is None:
        raise BadItem(item, f"{spelling!a} is not an effect; use {_EFFECT_NAMES}")
    return _checked(item, key, value, effect.value)


def parse_effect(spelling: str) -> Effect | None:
    text = unquote(spelling).lower()
    return next((effect for effect, pattern in _EFFECTS.items() if re.fullmatch(pattern, text)), None)


def _checked(item: str, key: str, value: str, effect: str = "") -> Entry:
    entry = Entry(unquote(key), unquote(value), effect)
    if problem := key_problem(entry.key) or value_problem(entry.value):
        raise BadItem(item, problem)
    return entry


def read(kind, value):
    """The entries that the tag named. Raises `BadItem` if the release refused it."""
    parse = {"roles": parse_role, "labels": parse_label, "taints": parse_taint}[kind]
    entries = {parse(item) for item in split_items(value, bare_keys=kind == "roles")}
    if len({entry.slot for entry in entries}) < len(entries):
        raise BadItem(value, "two items disagree")
    return entries


# Release 0.2.0

_LABEL_FACTS = ("instance-profile", "group", "capacity-type")
_INSTANCE_FACTS = (
    "pool",
    *_LABEL_FACTS,
    "instance-id",
    "instance-type",
    "instance-family",
    "image-id",
    "zone",
)
_HOST_FACTS = ("host", "host-prefix")
_CAPACITY_TYPES = ("on-demand", "spot", "capacity-block", "scheduled", "interruptible-capacity-reservation")
_POOL_TAGS = ("eks:nodegroup-name", "alpha.eksctl.io/nodegroup-name", "kops.k8s.io/instancegroup")


@dataclass
class Meaning:
    """What a tag asks for one machine."""

    entries: dict[Entry, bool] = field(default_factory=dict)
    """For each entry, whether any value will do."""
    approved: set[str] = field(default_factory=set)
    wait_ready: bool = False


def instance_facts(instance, group, cluster_tags):
    """The facts by name. Those of tags come strongest first."""
    name, pool_tags = (group.name, group.tags) if group else ("", instance.tags)
    pool_keys = _POOL_TAGS if group else ("karpenter.sh/nodepool", *_POOL_TAGS)
    return {
        "pool": next(filter(None, map(pool_tags.get, pool_keys)), name),
        "group": name,
        "capacity-type": instance.capacity_type,
        "instance-profile": instance.profile,
        "instance-id": instance.id,
        "instance-type": instance.instance_type,
        "instance-family": instance.instance_type.partition(".")[0],
        "image-id": instance.image_id,
        "zone": instance.zone,
        "tags": [group.tags if group else {}, instance.tags, cluster_tags],
    }


def host_facts(name, cluster_tags):
    return {"host": name, "host-prefix": name, "tags": [cluster_tags]}


def fact_of(facts, name, *, loosely=False):
    if not name.startswith("tag:"):
        return facts.get(name, "")
    key = name.removeprefix("tag:")
    for tags in facts["tags"]:
        if key in tags:
            return tags[key]
        if loosely and (alike := [each for each in tags if "".join(each.split()).lower() == key.lower()]):
            return tags[min(alike)]
    return ""


def cleaned(text):
    if not value_problem(text):
        return text
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-_.")[:63].rstrip("-_.")


def _label_value(text):
    if not value_problem(text) and not re.fullmatch(r".*--[0-9a-f]{16}", text):
        return text
    stem = re.sub(r"[^A-Za-z0-9_.]+", "-", text).strip("-_.") or "x"
    return f"{stem[:45]}--{hashlib.sha256(text.encode()).hexdigest()[:16]}"


def _fact_name(name, known):
    if name[:4].lower() == "tag:" and name[4:]:
        return "tag:" + name[4:]
    if (fact := name.lower().replace("_", "-")) not in known:
        raise BadItem(name, "it is not a fact")
    return fact


def split_conditions(kind, value):
    """The values that each fact may have, and the other items."""
    if value.startswith(("[", "('", "{")) and "'" in value:
        with suppress(ValueError, SyntaxError):  # It also read lists and dictionaries as Python prints them.
            value = json.dumps(ast.literal_eval(value))
    choices, others = defaultdict(set), []
    for item in split_items(value, bare_keys=kind not in {"labels", "taints", "annotations"}):
        if item[:3].lower() != "if:" or parse_effect(item[3:]):
            others.append(item)
            continue
        name, _, wanted = item[3:].partition("=")
        fact, wanted = _fact_name(name, (*_INSTANCE_FACTS, *_HOST_FACTS)), unquote(wanted)
        if fact == "capacity-type" and (wanted := wanted.lower().replace("_", "-")) not in _CAPACITY_TYPES:
            raise BadItem(item, "it is not a capacity type")
        if not re.fullmatch(r"[^=*?!]+", wanted):
            raise BadItem(item, "it is not a condition")
        choices[fact].add(wanted)
    return choices, others


def _holds(fact, value, wanted):
    return (
        value.startswith(tuple(wanted)) if fact == "host-prefix" else bool({value, cleaned(value)} & wanted)
    )


def _parse_annotation(item, verbatim):
    key, equals, value = item.partition("=")
    if not equals or key_problem(unquote(key)):
        raise BadItem(item, "it is not an annotation")
    return Entry(unquote(key), value if verbatim else unquote(value), annotation=True)


def _parse_item(kind, item, verbatim):
    """The entry, with an x for each reference, and the facts that give its name and its value."""
    pair, colon, effect = item.rpartition(":")
    if not (kind != "annotations" and colon and parse_effect(effect)):
        pair, colon, effect = item, "", ""
    key, equals, value = pair.partition("=")
    role, name_fact, value_fact = unquote(key).removeprefix(ROLE_PREFIX), "", ""
    if role.startswith("@") and kind != "annotations" and (kind == "roles" or role != unquote(key)):
        name_fact, key = _fact_name(role[1:], _INSTANCE_FACTS), ROLE_PREFIX + "x"
    if unquote(value).startswith("@"):
        value_fact, value = _fact_name(unquote(value)[1:], _INSTANCE_FACTS), "x"
    text = key + equals + value + colon + effect
    parse = {"roles": parse_role, "labels": parse_label, "taints": parse_taint}.get(kind)
    return parse(text) if parse else _parse_annotation(text, verbatim), name_fact, value_fact


def _resolve(entry, name_fact, value_fact, facts):
    sensitive = entry.kind == "taint" or (entry.kind == "label" and not kubelet_may_set(entry.key))
    name, value = fact_of(facts, name_fact), fact_of(facts, value_fact, loosely=not sensitive)
    if value and not entry.annotation:
        value = _label_value(value) if sensitive else cleaned(value)
    if (name_fact and not name) or (value_fact and not value):
        if entry.effect:
            raise BadItem(entry.key, "its reference has no value")
        return None
    key = ROLE_PREFIX + _label_value(name) if name_fact else entry.key
    return replace(entry, key=key, value=value if value_fact else entry.value)


def _parse_items(kind, items, verbatim):
    """The meaning of a tag that names no entry, and the items of one that does."""
    if kind == "wait":
        if (word := " ".join(items).lower()) not in {"", "ready"}:
            raise BadItem(word, "it is not something to wait for")
        return Meaning(wait_ready=word == "ready"), []
    if kind == "approve":
        keys = {unquote(re.split("[=:]", item)[0]) for item in items}
        if any(map(key_problem, keys)):
            raise BadItem(" ".join(items), "it approves nothing")
        return Meaning(approved=keys), []
    if kind == "facts":
        facts = [item.lower().replace("_", "-") for item in items]
        if not set(facts) <= set(_LABEL_FACTS):
            raise BadItem(" ".join(items), "it is not a fact")
        return Meaning(), [
            (Entry(f"node-restriction.kubernetes.io/{each}"), "", each, False) for each in facts
        ]
    return Meaning(), [(*_parse_item(kind, x, verbatim), kind == "roles" and "=" not in x) for x in items]


def read_for(facts, kind, value, *, on_cluster):
    """What 0.2.0 made of one tag, leaving protected keys aside. Raises `BadItem` if it refused the tag."""
    choices, items = split_conditions(kind, value)
    meaning, parsed = _parse_items(kind, items, verbatim=unquote(value).startswith("{"))
    names_hosts = not choices.keys().isdisjoint(_HOST_FACTS)
    if names_hosts and not on_cluster:
        raise BadItem(value, "a host condition works only in the cluster's tags")
    reaches = "host" not in facts or names_hosts or kind == "approve"
    if not (reaches and all(_holds(fact, fact_of(facts, fact), wanted) for fact, wanted in choices.items())):
        return Meaning()

    for *item, any_value in parsed:
        if entry := _resolve(*item, facts):
            meaning.entries[entry] = any_value and meaning.entries.get(entry, True)
    if len({entry.slot for entry in meaning.entries}) < len(meaning.entries):
        raise BadItem(value, "two items disagree")
    return meaning
