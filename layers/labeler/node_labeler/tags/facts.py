"""What a tag may ask about an instance or a host."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from node_labeler.model import MAX_NAME, Instance, value_problem
from node_labeler.own_keys import FACTS
from node_labeler.tags.items import BadItem

TAG_FACT = "tag:"
HOST_FACTS = ("host", "host-prefix")
POOL_FACTS = ("pool", "pool-name")
INSTANCE_FACTS = (*POOL_FACTS, *FACTS, "instance-id", "instance-type", "instance-family", "image-id", "zone")
NODE_GROUP_TAG = "eks:nodegroup-name"
NODE_POOL_TAG = "karpenter.sh/nodepool"

_NODE_POOL_TAGS = (NODE_POOL_TAG, "eks:kubernetes-node-pool-name")
"""Karpenter and EKS Auto Mode put these on instances that have no group."""
_TOOL_GROUP_TAGS = ("alpha.eksctl.io/nodegroup-name", "kops.k8s.io/instancegroup")
_LOGICAL_ID_TAG = "aws:cloudformation:logical-id"
_GENERATED_PARTS = (
    # Terraform appends 26 hex digits. With no dash to mark them off, they must begin with the time.
    re.compile(r"(?<=.)-[0-9a-f]{26}\Z"),
    re.compile(r"(?<=.)[_.]?20[0-9]{16}[0-9a-f]{8}\Z"),
    # Pulumi appends seven.
    re.compile(r"(?<=.)-[0-9a-f]{7}\Z"),
    # CDK ends a logical id in a hash, and CloudFormation's part follows. A lower-case word is someone's own.
    re.compile(r"(?<=[A-Za-z0-9])[0-9A-F]{8}-(?![a-z]+\Z)[A-Za-z0-9]{12,13}\Z"),
)
_CLOUDFORMATION_PART = re.compile(r"-[A-Za-z0-9]{12,13}\Z")
_DIGEST_LENGTH = 16
_SHORTENED = re.compile(rf".*--[0-9a-f]{{{_DIGEST_LENGTH}}}")


@dataclass(frozen=True, slots=True)
class Facts:
    """What a reference or a condition may ask about one instance or host, which need not exist yet."""

    values: Mapping[str, str | None]
    """None stands for a fact that is not known. One that is left out is known to have no value."""
    tags: Sequence[Mapping[str, str]]
    """The tags of each trusted source, strongest first."""
    may_have_more_tags: bool = False
    """Whether a tag that no source shows is unknown, rather than absent."""

    @classmethod
    def of_instance(
        cls,
        instance: Instance,
        group_name: str,
        pool_tags: Mapping[str, str],
        tags: Sequence[Mapping[str, str]],
    ) -> "Facts":
        """Collect a running instance's facts.

        `pool_tags` are the group's tags. If there is no group, they are the instance's own tags, provided
        that those are trusted.
        """
        values = {
            **pool_facts(group_name, pool_tags),
            "group": group_name,
            "capacity-type": instance.capacity_type,
            "instance-profile": instance.profile,
            "instance-id": instance.id,
            "instance-type": instance.instance_type,
            "instance-family": instance.instance_type.partition(".")[0],
            "image-id": instance.image_id,
            "zone": instance.zone,
        }
        return cls(values, tags)

    @classmethod
    def of_pool(
        cls, group_name: str, pool_tags: Mapping[str, str], tags: Sequence[Mapping[str, str]] = ()
    ) -> "Facts":
        """Collect what is known of a pool's instances before there is one."""
        values = {**dict.fromkeys(INSTANCE_FACTS), **pool_facts(group_name, pool_tags), "group": group_name}
        return cls(values, tags, may_have_more_tags=True)

    @classmethod
    def of_host(cls, name: str, cluster_tags: Mapping[str, str]) -> "Facts":
        return cls(dict.fromkeys(HOST_FACTS, name), [cluster_tags])

    @classmethod
    def unknown(cls) -> "Facts":
        return cls(dict.fromkeys((*INSTANCE_FACTS, *HOST_FACTS)), (), may_have_more_tags=True)

    def in_pool(self, name: str) -> "Facts":
        return replace(self, values={**self.values, **dict.fromkeys(POOL_FACTS, name)})

    def get(self, fact: str, *, loosely: bool = False) -> str | None:
        """Return the fact's value, "" if it has none, or None if it is not known.

        `loosely` lets a tag's key differ in case and spaces.
        """
        if not fact.startswith(TAG_FACT):
            return self.values.get(fact, "")
        key = fact.removeprefix(TAG_FACT)
        for tags in self.tags:
            if key in tags:
                return tags[key]
            if loosely and (alike := [each for each in tags if _folded(each) == _folded(key)]):
                return tags[min(alike)]
        return None if self.may_have_more_tags else ""


def pool_facts(group_name: str, tags: Mapping[str, str]) -> dict[str, str]:
    """Return the pool's name as AWS has it, and as its owner typed it. Both are "" if there is no pool."""
    node_pool = "" if group_name else _first_value(tags, _NODE_POOL_TAGS)
    tools_group = _first_value(tags, _TOOL_GROUP_TAGS)
    pool = node_pool or tags.get(NODE_GROUP_TAG) or tools_group or group_name
    if node_pool or tools_group:
        return {"pool": pool, "pool-name": pool}  # These tools use a name as it was typed.
    return {"pool": pool, "pool-name": _without_generated_part(pool, tags)}


def _without_generated_part(pool: str, tags: Mapping[str, str]) -> str:
    """Drop one part at most, since what comes before it was typed, however it looks."""
    for pattern in _GENERATED_PARTS:
        if part := pattern.search(pool):
            return pool[: part.start()]

    # CloudFormation's part looks like any long word, so it counts only after the group's own logical id.
    if part := _CLOUDFORMATION_PART.search(pool):
        stem = pool[: part.start()]
        if stem and stem.rpartition("-")[2] == tags.get(_LOGICAL_ID_TAG):
            return stem
    return pool


def _first_value(tags: Mapping[str, str], keys: Sequence[str]) -> str:
    for key in keys:
        if value := tags.get(key):
            return value
    return ""


def is_in_node_pool(instance: Instance) -> bool:
    """Say whether Karpenter or EKS Auto Mode launched the instance."""
    return instance.group_name is None and any(key in instance.tags for key in _NODE_POOL_TAGS)


def parse_fact_name(item: str, name: str, known: Sequence[str]) -> str:
    if name[: len(TAG_FACT)].lower() == TAG_FACT and name[len(TAG_FACT) :]:
        return TAG_FACT + name[len(TAG_FACT) :]
    if (fact := name.lower().replace("_", "-")) not in known:
        raise BadItem(item, f"{name!a} is not a fact; use {', '.join(known)} or tag:KEY")
    return fact


def parse_fact(item: str) -> str:
    fact = item.lower().replace("_", "-")
    if fact not in FACTS:
        raise BadItem(item, f"it is not a fact; use {', '.join(FACTS)}")
    return fact


def label_value(text: str) -> str:
    """Return `text` if it is a valid label value, or else a valid substitute that no other text maps to."""
    # A name that merely looks shortened is shortened too, or it could pose as another.
    if not value_problem(text) and not _SHORTENED.fullmatch(text):
        return text
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:_DIGEST_LENGTH]
    stem = re.sub(r"[^A-Za-z0-9_.]+", "-", text).strip("-_.") or "x"
    return f"{stem[: MAX_NAME - _DIGEST_LENGTH - 2]}--{digest}"


def _folded(key: str) -> str:
    return "".join(key.split()).lower()
