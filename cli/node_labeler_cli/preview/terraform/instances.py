"""A lone instance has no pool whose next Node could be judged, so its replacement must keep its tags."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from node_labeler_cli.preview.overlay import Unknown
from node_labeler_cli.preview.terraform.resources import ResourceChange, ResourceState, ResourceType
from node_labeler_cli.preview.terraform.scope import PlanScope, Relevance


def replaced_with_other_tags(
    changes: Sequence[ResourceChange], scope: PlanScope, matters: Relevance
) -> Iterator[Unknown]:
    # An instance's tag may be a resource of its own, which is then replaced with it.
    planned: dict[str, dict[str, str]] = defaultdict(dict)
    instances = []
    for change in changes:
        if change.kind is not ResourceType.INSTANCE or not (change.creates and change.before):
            continue
        if source := scope.source(change.kind, change.before):
            planned[source.key].update(matters.known_tags(change.after))
            if not change.one_tag:
                instances.append((change.address, source))

    for address, source in instances:
        live = matters.known_tags(ResourceState(source.key, source.tags(scope.snapshot) or {}))
        if keys := sorted({key for key, _ in live.items() ^ planned[source.key].items()}):
            why = (
                f"It replaces the instance {source.key} and changes {', '.join(keys)}, so its new Node may "
                "get other labels or taints. Change those tags in place first, and replace it afterwards."
            )
            yield Unknown(address, why)
