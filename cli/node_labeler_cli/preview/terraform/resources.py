"""The AWS provider's resources, reduced to their names and tags. Nothing else leaves this module."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from node_labeler.settings import ENVIRONMENT


class ResourceType(Enum):
    CLUSTER = auto()
    SECRET = auto()
    NODE_GROUP = auto()
    GROUP = auto()
    INSTANCE = auto()
    LAUNCH_TEMPLATE = auto()
    HOOK = auto()
    FUNCTION = auto()
    STACK = auto()


@dataclass(frozen=True)
class ResourceState:
    """A resource before or after a change. None stands for what is not known until apply."""

    name: str | None
    tags: Mapping[str, str | None] = field(default_factory=dict)
    """Its tags or, for our own functions and stack, its settings."""
    complete: bool = True
    """Whether `tags` has every key."""
    parent: str | None = None
    """The cluster of a node group, or the group of a hook."""
    arn: str = ""


@dataclass(frozen=True)
class ResourceChange:
    address: str
    kind: ResourceType
    before: ResourceState | None
    after: ResourceState | None
    actions: tuple[str, ...]
    region: str | None
    one_tag: bool
    """Whether the resource is only a tag, on something that another resource may manage."""

    @property
    def creates(self) -> bool:
        return "create" in self.actions

    @property
    def deletes(self) -> bool:
        return "delete" in self.actions


_LATER = object()
"""This takes the place of each value that is not known until apply."""

_Values = Mapping[str, Any]
_Tags = tuple[dict[str, str | None], bool]


def read_changes(raw_changes: Iterable[Any]) -> Iterator[ResourceChange]:
    for raw in raw_changes:
        if raw["mode"] == "managed" and raw["type"] in _TYPES:
            yield from _read_change(raw)


def _read_change(raw: Any) -> Iterator[ResourceChange]:
    kind, read = _TYPES[raw["type"]]
    change = raw["change"]
    # A `moved` block gives a no-op, and a `removed` block forgets a resource and leaves it as it is.
    actions = tuple(each for each in change["actions"] if each not in {"no-op", "forget"})
    if not actions:
        return

    # Each side that the actions call for must be there. If one were taken for empty, it could hide a loss.
    before, after = None, None
    regions = []
    if actions != ("create",):
        values = {**change["before"]}
        before = read(values)
        regions.append(_region(values))
    if actions != ("delete",):
        values = _marked({**change["after"]}, change.get("after_unknown"))
        after = read(values)
        regions.append(_region(values))

    address, one_tag = str(raw["address"]), raw["type"].endswith("_tag")
    # A resource that moves to another region leaves this one, so each side is a change of its own.
    if len(set(filter(None, regions))) > 1:
        yield ResourceChange(address, kind, before, None, ("delete",), regions[0], one_tag)
        yield ResourceChange(address, kind, None, after, ("create",), regions[1], one_tag)
    else:
        yield ResourceChange(address, kind, before, after, actions, regions[0], one_tag)


def _marked(value: Any, unknown: Any) -> Any:
    """Merge `after` and `after_unknown`, which has the same shape and is true wherever a value is unknown."""
    if unknown is True:
        return _LATER
    if unknown and isinstance(unknown, dict):
        return {**value, **{key: _marked(value.get(key), inner) for key, inner in unknown.items()}}
    if unknown and isinstance(unknown, list):
        return [_marked(*pair) for pair in zip(value, unknown, strict=True)]
    return value


def _text(value: Any) -> str | None:
    return None if value is _LATER else str(value or "")


def _region(values: _Values) -> str | None:
    """Before version 6, the provider gave a resource no region, and only its ARN tells."""
    arn = (_text(values.get("arn")) or "").split(":")
    return _text(values.get("region")) or (arn[3] if len(arn) > 3 else None)


def _from_map(tags: Any) -> _Tags:
    """A tag that is set to null is absent. An empty one would hide a weaker source's."""
    if tags is _LATER:
        return {}, False
    return {key: _text(value) for key, value in (tags or {}).items() if value is not None}, True


def _from_blocks(blocks: Any, read: Callable[[_Values], _Tags]) -> _Tags:
    if blocks is _LATER:
        return {}, False
    tags: dict[str, str | None] = {}
    complete = True
    for block in blocks or []:
        if block is _LATER:
            complete = False
            continue
        its_tags, is_complete = read(block)
        tags.update(its_tags)
        complete = complete and is_complete
    return tags, complete


def _from_pair(pair: _Values) -> _Tags:
    key = _text(pair["key"])
    return ({}, False) if key is None else ({key: _text(pair["value"])}, True)


def _with_default_tags(name: str, parent: str | None = None) -> Callable[[_Values], ResourceState]:
    def read(values: _Values) -> ResourceState:
        # One unknown value makes all of `tags_all` unknown, but `tags` still shows the resource's own.
        own, _ = _from_map(values.get("tags"))
        every, complete = _from_map(values["tags_all"])
        arn = _text(values.get("arn")) or ""
        return ResourceState(
            _text(values[name]), own | every, complete, parent and _text(values[parent]), arn
        )

    return read


def _group(values: _Values) -> ResourceState:
    # Before version 5, the provider also took a group's tags as a list called `tags`.
    lists = [values["tag"], values.get("tags")]
    return ResourceState(
        _text(values["name"]), *_from_blocks(lists, lambda pairs: _from_blocks(pairs, _from_pair))
    )


def _group_tag(values: _Values) -> ResourceState:
    return ResourceState(_text(values["autoscaling_group_name"]), *_from_blocks(values["tag"], _from_pair))


def _ec2_tag(values: _Values) -> ResourceState:
    return ResourceState(_text(values["resource_id"]), *_from_pair(values))


def _launch_template(values: _Values) -> ResourceState:
    def for_instances(block: _Values) -> _Tags:
        return _from_map(block.get("tags") if _text(block["resource_type"]) in {"instance", None} else {})

    return ResourceState(
        _text(values["name"]), *_from_blocks(values.get("tag_specifications"), for_instances)
    )


def _hook(values: _Values) -> ResourceState:
    return ResourceState(_text(values["name"]), parent=_text(values["autoscaling_group_name"]))


def _function(values: _Values) -> ResourceState:
    variables, complete = _from_blocks(values.get("environment"), lambda x: _from_map(x.get("variables")))
    settings = {name: variables[variable] for name, variable in ENVIRONMENT.items() if variable in variables}
    return ResourceState(_text(values["function_name"]), settings, complete)


def _stack(values: _Values) -> ResourceState:
    parameters, complete = _from_map(values.get("parameters"))
    return ResourceState(
        _text(values["name"]), {k: v for k, v in parameters.items() if k in ENVIRONMENT}, complete
    )


_TYPES: dict[str, tuple[ResourceType, Callable[[_Values], ResourceState]]] = {
    "aws_eks_cluster": (ResourceType.CLUSTER, _with_default_tags("name")),
    "aws_secretsmanager_secret": (ResourceType.SECRET, _with_default_tags("name")),
    "aws_eks_node_group": (ResourceType.NODE_GROUP, _with_default_tags("node_group_name", "cluster_name")),
    "aws_instance": (ResourceType.INSTANCE, _with_default_tags("id")),
    "aws_ec2_tag": (ResourceType.INSTANCE, _ec2_tag),
    "aws_autoscaling_group": (ResourceType.GROUP, _group),
    "aws_autoscaling_group_tag": (ResourceType.GROUP, _group_tag),
    "aws_launch_template": (ResourceType.LAUNCH_TEMPLATE, _launch_template),
    "aws_autoscaling_lifecycle_hook": (ResourceType.HOOK, _hook),
    "aws_lambda_function": (ResourceType.FUNCTION, _function),
    "aws_cloudformation_stack": (ResourceType.STACK, _stack),
}
