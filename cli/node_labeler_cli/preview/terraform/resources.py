"""The AWS provider's resources, reduced to their names, tags and facts. Nothing else leaves this module."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, NamedTuple

from node_labeler.settings import ENVIRONMENT
from node_labeler_cli.preview.terraform.references import References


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


class TemplateName(NamedTuple):
    """How a pool names its launch template. None stands for what is not known until apply."""

    id: str | None
    name: str | None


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
    id: str | None = None
    """The id of a launch template."""
    name_prefix: str | None = None
    template: TemplateName | None = None
    """None if it is no pool, or has no launch template."""
    overrides: tuple[TemplateName, ...] = ()
    """The launch templates that a group uses for only some of its instance types."""
    facts: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The values that a pool or a launch template allows for each fact that it sets."""
    propagated: frozenset[str] = frozenset()
    """The keys of the tags that a group is sure to give its new instances."""
    hooks: frozenset[str | None] = frozenset()
    """The names of the hooks that a group is created with."""
    is_sensitive: bool = False
    """Whether Terraform marks any of its tags as sensitive."""


@dataclass(frozen=True)
class ResourceChange:
    address: str
    kind: ResourceType
    before: ResourceState | None
    after: ResourceState | None
    actions: tuple[str, ...]
    """It is empty if the plan leaves the resource as it is."""
    region: str | None
    one_tag: bool
    """Whether the resource is only a tag, on something that another resource may manage."""
    plan: int
    """Which of the plans it is in. Two of them may have the same address."""
    refers_to: frozenset[str]
    """The addresses from which a pool takes its launch template, or a tag or a hook its group."""

    @property
    def key(self) -> tuple[int, str]:
        return self.plan, self.address

    @property
    def is_pool(self) -> bool:
        return self.kind in {ResourceType.GROUP, ResourceType.NODE_GROUP} and not self.one_tag

    def group_name(self, state: ResourceState) -> str | None:
        """Name the group that this tag or hook is on."""
        return state.parent if self.kind is ResourceType.HOOK else state.name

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


_TAG_ARGUMENTS = ("tag", "tags", "tags_all", "tag_specifications", "value")
_MIXED = ("mixed_instances_policy", "launch_template")
_TYING_ARGUMENTS = ("launch_template", "mixed_instances_policy", "autoscaling_group_name")


def read_changes(raw_changes: Sequence[Any], configuration: _Values, plan: int) -> Iterator[ResourceChange]:
    ours = [raw for raw in raw_changes if raw["mode"] == "managed" and raw["type"] in _TYPES]
    lasting = [raw["address"] for raw in ours if raw["change"]["actions"] not in (["delete"], ["forget"])]
    references = References(configuration, lasting)
    for raw in ours:
        yield from _read_change(raw, plan, references.behind(raw, _TYING_ARGUMENTS))


def _read_change(raw: Any, plan: int, refers_to: frozenset[str]) -> Iterator[ResourceChange]:
    kind, read = _TYPES[raw["type"]]
    change = raw["change"]
    # A `moved` block gives a no-op, and a `removed` block forgets a resource and leaves it as it is.
    actions = tuple(each for each in change["actions"] if each not in {"no-op", "forget"})

    # Each side that the actions call for must be there. If one were taken for empty, it could hide a loss.
    before, after = None, None
    regions = []
    if actions != ("create",):
        values = {**change["before"]}
        before = replace(read(values), is_sensitive=_marks_a_tag(change.get("before_sensitive")))
        regions.append(_region(values))
    if not actions:
        after = before
    elif actions != ("delete",):
        values = _marked({**change["after"]}, change.get("after_unknown"))
        after = replace(read(values), is_sensitive=_marks_a_tag(change.get("after_sensitive")))
        regions.append(_region(values))

    address, one_tag = str(raw["address"]), raw["type"].endswith("_tag")
    whole = ResourceChange(address, kind, before, after, actions, regions[0], one_tag, plan, refers_to)
    # A resource that moves to another region leaves this one, so each side is a change of its own.
    if len(set(filter(None, regions))) > 1:
        yield replace(whole, after=None, actions=("delete",))
        yield replace(whole, before=None, actions=("create",), region=regions[1])
    else:
        yield whole


def _marks_a_tag(marks: Any) -> bool:
    """The marks have the shape of the resource's values, and are true wherever one is sensitive."""
    if isinstance(marks, dict):
        return _has_mark([marks.get(name) for name in _TAG_ARGUMENTS])
    return marks is True


def _has_mark(marks: Any) -> bool:
    if isinstance(marks, dict):
        return any(map(_has_mark, marks.values()))
    if isinstance(marks, list):
        return any(map(_has_mark, marks))
    return marks is True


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


def _known_blocks(blocks: Any) -> list[_Values]:
    if blocks is _LATER:
        return []
    return [block for block in blocks or [] if block is not _LATER]


def _propagated(*lists: Any) -> frozenset[str]:
    keys = set()
    for pairs in lists:
        for pair in _known_blocks(pairs):
            if pair.get("propagate_at_launch") in (True, "true") and (key := _text(pair["key"])):
                keys.add(key)
    return frozenset(keys)


def _nested(values: _Values, *path: str) -> list[_Values]:
    """List the known blocks at the end of this path."""
    blocks = [values]
    for name in path:
        inner = []
        for block in blocks:
            inner += _known_blocks(block.get(name))
        blocks = inner
    return blocks


def _specified(block: _Values) -> TemplateName:
    return TemplateName(_text(block.get("launch_template_id")), _text(block.get("launch_template_name")))


def _facts(
    *, types: Sequence[Any], capacity: Sequence[Any], images: Sequence[Any] = (), profiles: Sequence[Any] = ()
) -> dict[str, frozenset[str]]:
    """Spell the values as conditions do. A fact that is set, but not to known values alone, has none."""

    def known(values: Sequence[Any]) -> list[str]:
        return list(filter(None, map(_text, values)))

    spelled = {
        "capacity-type": [each.lower().replace("_", "-") for each in known(capacity)],
        # A template may name a parameter that holds the image's id.
        "image-id": [each for each in known(images) if each.startswith("ami-")],
        "instance-profile": [each.rpartition("/")[2] for each in known(profiles)],
    }
    facts = {fact: frozenset(values) for fact, values in spelled.items() if values}
    if types:
        # An override with no type has requirements instead, which any type may meet.
        are_all_known = len(known(types)) == len(types)
        facts["instance-type"] = frozenset(known(types) if are_all_known else ())
    return facts


def _mixed_capacity(values: _Values) -> list[str]:
    capacity = []
    for block in _nested(values, "mixed_instances_policy", "instances_distribution"):
        share = block.get("on_demand_percentage_above_base_capacity")
        if not isinstance(share, int):
            continue
        if share < 100:
            capacity.append("spot")
        if share > 0 or _text(block.get("on_demand_base_capacity")):
            capacity.append("on-demand")
    return capacity


def _template_name(values: _Values) -> TemplateName | None:
    for block in _known_blocks(values.get("launch_template")):
        return TemplateName(_text(block.get("id")), _text(block.get("name")))
    for block in _nested(values, *_MIXED, "launch_template_specification"):
        return _specified(block)
    if values.get("launch_template") is _LATER:
        return TemplateName(None, None)
    return None


def _node_group(values: _Values) -> ResourceState:
    state = _with_default_tags("node_group_name", "cluster_name")(values)
    prefix = _text(values.get("node_group_name_prefix"))
    types = values.get("instance_types")
    # A capacity type that the configuration leaves out is known only after apply, and is then on demand.
    capacity = _text(values.get("capacity_type")) or "on-demand"
    facts = _facts(types=types if isinstance(types, list) else [], capacity=[capacity])
    return replace(state, name_prefix=prefix or None, template=_template_name(values), facts=facts)


def _group(values: _Values) -> ResourceState:
    # Before version 5, the provider also took a group's tags as a list called `tags`.
    lists = [values["tag"], values.get("tags")]
    hooks = _known_blocks(values.get("initial_lifecycle_hook"))
    types = [block.get("instance_type") for block in _nested(values, *_MIXED, "override")]
    overrides = _nested(values, *_MIXED, "override", "launch_template_specification")
    return ResourceState(
        _text(values["name"]),
        *_from_blocks(lists, lambda pairs: _from_blocks(pairs, _from_pair)),
        name_prefix=_text(values.get("name_prefix")) or None,
        template=_template_name(values),
        overrides=tuple(map(_specified, overrides)),
        facts=_facts(types=types, capacity=_mixed_capacity(values)),
        propagated=_propagated(*lists),
        hooks=frozenset(_text(hook.get("name")) for hook in hooks),
    )


def _group_tag(values: _Values) -> ResourceState:
    return ResourceState(
        _text(values["autoscaling_group_name"]),
        *_from_blocks(values["tag"], _from_pair),
        propagated=_propagated(values["tag"]),
    )


def _ec2_tag(values: _Values) -> ResourceState:
    return ResourceState(_text(values["resource_id"]), *_from_pair(values))


def _launch_template(values: _Values) -> ResourceState:
    def for_instances(block: _Values) -> _Tags:
        return _from_map(block.get("tags") if _text(block["resource_type"]) in {"instance", None} else {})

    tags, complete = _from_blocks(values.get("tag_specifications"), for_instances)
    markets = [block.get("market_type") for block in _nested(values, "instance_market_options")]
    profiles = []
    for block in _nested(values, "iam_instance_profile"):
        profiles += [block.get("name"), block.get("arn")]
    facts = _facts(
        types=[values.get("instance_type")],
        capacity=markets or ["on-demand"],
        images=[values.get("image_id")],
        profiles=profiles,
    )
    return ResourceState(_text(values["name"]), tags, complete, id=_text(values.get("id")), facts=facts)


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
    "aws_eks_node_group": (ResourceType.NODE_GROUP, _node_group),
    "aws_instance": (ResourceType.INSTANCE, _with_default_tags("id")),
    "aws_ec2_tag": (ResourceType.INSTANCE, _ec2_tag),
    "aws_autoscaling_group": (ResourceType.GROUP, _group),
    "aws_autoscaling_group_tag": (ResourceType.GROUP, _group_tag),
    "aws_launch_template": (ResourceType.LAUNCH_TEMPLATE, _launch_template),
    "aws_autoscaling_lifecycle_hook": (ResourceType.HOOK, _hook),
    "aws_lambda_function": (ResourceType.FUNCTION, _function),
    "aws_cloudformation_stack": (ResourceType.STACK, _stack),
}
