"""Which of a plan's resources are this cluster's, and which of their tags can reach a Node."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Owner
from node_labeler.settings import Settings
from node_labeler.tags import autoscaler
from node_labeler.tags.clusters import clusters_named_by
from node_labeler.tags.facts import NODE_GROUP_TAG, TAG_FACT, pool_facts
from node_labeler.tags.keys import is_ours, mistyped_as
from node_labeler_cli.preview.overlay import CLUSTER, Holder
from node_labeler_cli.preview.terraform.resources import ResourceState, ResourceType


@dataclass(frozen=True)
class PlanScope:
    snapshot: Snapshot
    settings: Settings
    region: str
    groups: Collection[str]
    """The groups that are known to be this cluster's."""
    hooked: Collection[str]
    """Those of them that have our hook."""
    stack: str
    """The name that the labeler's stack has, or would have."""
    functions: Collection[str]
    """The names that the Terraform module gives the labeler's functions."""

    def source(self, kind: ResourceType, state: ResourceState) -> Holder | None:
        """Return the existing source of this cluster that the resource is, or is a tag on."""
        settings, name = self.settings, state.name or ""
        match kind:
            case ResourceType.CLUSTER if name == settings.cluster_name and not settings.off_eks:
                return CLUSTER
            # A secret may be named by its ARN, with or without the six characters that AWS adds to it.
            case ResourceType.SECRET if settings.kubeconfig_secret in {name, state.arn, state.arn[:-7]} - {
                ""
            }:
                return CLUSTER
            case ResourceType.NODE_GROUP if state.parent == settings.cluster_name and name in self._managed:
                return Holder(Owner.NODEGROUP, self._managed[name])
            case ResourceType.GROUP if name in self.groups or (
                name in self.snapshot.groups and self._enrols(state)
            ):
                return Holder(Owner.GROUP, name)
            case ResourceType.INSTANCE if name in self._instances:
                return Holder(Owner.INSTANCE, name)
        return None

    def may_join(self, kind: ResourceType, state: ResourceState) -> bool:
        """Say whether a resource that has no Node yet may get one in this cluster."""
        if kind is ResourceType.NODE_GROUP:
            return state.parent in {self.settings.cluster_name, None}
        return kind not in {ResourceType.CLUSTER, ResourceType.SECRET} and not self._names_another(state.tags)

    def live_tags(self) -> list[Mapping[str, str]]:
        """Return the tags of each of this cluster's sources."""
        holders = [CLUSTER, *(Holder(Owner.INSTANCE, key) for key in self._instances)]
        for name in self.groups:
            holders += [Holder(Owner.GROUP, name), Holder(Owner.NODEGROUP, name)]
        return [holder.tags(self.snapshot) or {} for holder in holders]

    @cached_property
    def _managed(self) -> dict[str, str]:
        tags = {name: self.snapshot.groups[name].tags for name in self.groups}
        return {each[NODE_GROUP_TAG]: name for name, each in tags.items() if NODE_GROUP_TAG in each}

    @cached_property
    def _instances(self) -> set[str]:
        return {*self.snapshot.joined, *self.snapshot.actions} & self.snapshot.instances.keys()

    def _enrols(self, state: ResourceState) -> bool:
        """Say whether the plan gives its first tag of ours to a group that no other cluster claims."""
        live = self.snapshot.groups[state.name or ""].tags
        is_first = any(map(is_ours, state.tags)) and not any(map(is_ours, live))
        return is_first and not self._names_another({**live, **state.tags})

    def _names_another(self, tags: Mapping[str, str | None]) -> bool:
        named = clusters_named_by({key: value or "" for key, value in tags.items()}) - {""}
        return bool(named) and self.settings.cluster_name not in named


class Relevance:
    """Tells the tags that can reach a Node from the rest, which may be secret and are never shown."""

    def __init__(self, everywhere: Iterable[Mapping[str, str | None]]) -> None:
        referring = set()
        for tags in everywhere:
            for key, value in tags.items():
                if value and is_ours(key) and TAG_FACT in value.lower():
                    referring.add(value)
        self._ours = "\n".join(referring)
        self._answers: dict[str, bool] = {}

    def __call__(self, key: str) -> bool:
        if key not in self._answers:
            self._answers[key] = self._can_reach_a_node(key)
        return self._answers[key]

    def known_tags(self, state: ResourceState | None) -> dict[str, str]:
        """A tag that is not known yet is left out, since what a next Node may lose counts as lost."""
        tags = state.tags if state else {}
        return {key: value for key, value in tags.items() if value is not None and self(key)}

    def _can_reach_a_node(self, key: str) -> bool:
        names_pool = pool_facts("", {key: "any"})["pool"]
        is_read = is_ours(key) or key.startswith(autoscaler.PREFIX) or mistyped_as(key) or names_pool
        return bool(is_read) or self._is_referred_to(key)

    def _is_referred_to(self, key: str) -> bool:
        """A reference or a condition may spell a key in another case, and without its spaces."""
        spelled = " *".join(map(re.escape, "".join(key.split())))
        return bool(self._ours and re.search(rf"(?i){TAG_FACT}{spelled}(?![\w./-])", self._ours))
