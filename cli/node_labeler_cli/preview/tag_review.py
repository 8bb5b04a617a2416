"""Judge each source's tags on their own, so that a fault shows even while no instance reads them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date

from node_labeler.decide.decision import Decision
from node_labeler.decide.ownership import Ownership
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.subject import Subject
from node_labeler.model import Entry, Group, Node, NodeGroup, Owner
from node_labeler.reasons import Failure
from node_labeler.settings import Settings
from node_labeler.tags.autoscaler import PREFIX, read_template_tag, template_tag
from node_labeler.tags.facts import Facts
from node_labeler.tags.protection import role_of
from node_labeler.tags.resource import (
    APPROVE_TAG,
    Resource,
    Wish,
    canonical,
    is_ours,
    kind_of,
    mistyped_as,
    near_miss,
    without_expired,
)
from node_labeler_cli.preview.pool_review import facts_of, known_pools, reference_warnings, review_tag
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.tag_limits import MAX_KEY


@dataclass(frozen=True)
class Review:
    errors: list[str]
    warnings: list[str]


def review_sources(
    snapshot: Snapshot,
    groups: Collection[str],
    rows: Sequence[Row],
    settings: Settings,
    *,
    copies: bool,
) -> Review:
    """Judge the cluster, these groups and their node groups, and the instances of these rows.

    `copies` includes the groups' node-template tags.
    """
    decisions: dict[str | None, list[Decision]] = defaultdict(list)
    for row in rows:
        decisions[row.outcome.group].append(row.decision)
    judge = _Judge(settings, known_pools(snapshot, settings), snapshot.read_at.date())
    cluster_tags = snapshot.cluster_tags if isinstance(snapshot.cluster_tags, Mapping) else {}
    cluster = judge.read(Owner.CLUSTER, settings.cluster_name, cluster_tags)
    for name in groups:
        group, inherited = snapshot.groups[name], [cluster]
        if isinstance(managed := snapshot.node_groups.get(name), NodeGroup):
            inherited.insert(0, judge.read(Owner.NODEGROUP, managed.name, managed.tags))
        own = judge.read(Owner.GROUP, name, group.tags)
        judge.try_references([own, *inherited], facts_of(name, group.tags))
        if not (own.valid and copies):
            continue
        has_more = bool(own.resource.rules) or any(is_ours(key) for each in inherited for key in each.tags)
        if faults := list(_disagreements(group, own.resource, decisions[name], has_more=has_more)):
            judge.warnings.append(
                f"Group {name}: its node-template tags no longer agree with its own tags, so "
                f"Cluster Autoscaler expects the wrong Nodes. To fix that, {'; '.join(faults)}."
            )
    # The instances of one launch template have the same tags, so the first speaks for them all.
    first: dict[frozenset[tuple[str, str]], str] = {}
    for subject in (row.subject for row in rows if row.subject):
        first.setdefault(
            frozenset(instance_tags(subject, settings, judge.today).items()), subject.instance.id
        )
    for tags, instance_id in first.items():
        judge.read(Owner.INSTANCE, instance_id, dict(tags))
    return Review(judge.errors, list(dict.fromkeys(judge.warnings)))


def review_tags(
    owner: Owner, name: str, tags: Mapping[str, str], snapshot: Snapshot, settings: Settings
) -> Review:
    """Judge the tags of a source that does not exist yet."""
    judge = _Judge(settings, known_pools(snapshot, settings), snapshot.read_at.date())
    judge.read(owner, name, tags)
    return Review(judge.errors, judge.warnings)


def instance_tags(subject: Subject, settings: Settings, today: date) -> dict[str, str]:
    """Return the tags of ours that are read from the instance itself, since no stronger source hides them."""
    if not settings.trust_instance_tags:
        return {}
    stronger = (each.tags for each in (subject.group, subject.node_group) if each)
    hidden = {canonical(key) for tags in stronger for key in without_expired(tags, today)}
    read = {k: v for k, v in subject.instance.tags.items() if is_ours(k) and kind_of(k) != APPROVE_TAG}
    return {key: value for key, value in read.items() if canonical(key) not in hidden}


@dataclass
class _Source:
    resource: Resource
    tags: Mapping[str, str]
    valid: bool = True


@dataclass
class _Judge:
    """Collects the faults of each source that it reads."""

    settings: Settings
    pools: Sequence[Facts]
    today: date
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def read(self, owner: Owner, name: str, tags: Mapping[str, str]) -> _Source:
        resource = Resource(owner, name, self.settings.allow_protected)
        source = _Source(resource, without_expired(tags, self.today))
        # Each tag is read alone, so that a wrong one does not hide the next.
        for key, value in sorted(source.tags.items()):
            with self._noting_errors(source):
                resource.check({key: value})
            if is_ours(key):
                found = review_tag(key, value, self.pools, on_cluster=owner is Owner.CLUSTER)
                self.warnings += (f"{resource.where(key)}: {warning}" for warning in found)
            elif not mistyped_as(key) and (near := near_miss(key)):
                self.warnings.append(
                    f"{resource.where(key)}: the labeler does not read it; did you mean {near}?"
                )
        if source.valid and resource.autoscaler_mode:
            with self._noting_errors(source):
                resource.read_autoscaler_tags(source.tags, resource.autoscaler_mode)
                resource.raise_fault()
        self.warnings += resource.warnings
        return source

    def try_references(self, sources: Sequence[_Source], pool: Facts) -> None:
        """Warn as an instance of the pool would, even if it has none. The strongest source comes first."""
        hidden: set[str] = set()
        for source in sources:
            self.warnings += (
                f"{source.resource.where(rule.key)}, item {item!a}: {warning}."
                for rule in source.resource.rules
                if canonical(rule.key) not in hidden
                for item, warning in reference_warnings(rule, pool)
            )
            hidden.update(map(canonical, source.tags))

    @contextmanager
    def _noting_errors(self, source: _Source) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self.errors.append(failure.message)
            source.valid = False


def _disagreements(
    group: Group, resource: Resource, decisions: Sequence[Decision], *, has_more: bool
) -> Iterator[str]:
    """Give the fix for each node-template tag that is wrong, left over or missing.

    `has_more` says that a reference, a condition or another source may give keys that `resource` lacks.
    """
    nodes = [node for each in decisions for node in each.nodes]
    policies = [each.desired for each in decisions if each.desired]
    own: dict[str, list[Wish]] = defaultdict(list)
    for wish in resource.wishes.values():
        if not (wish.from_template or wish.entry.annotation):
            own[template_tag(wish.entry)[0]].append(wish)
    copies = {
        key: entry
        for key, value in sorted(group.tags.items())
        if key.startswith(PREFIX) and (entry := read_template_tag(key, value, "all", resource.allowed)[0])
    }
    # Where node-template tags are read, one that stands alone is a source, and not a copy.
    left_over = [
        key
        for key, entry in copies.items()
        if own and key not in own and not resource.autoscaler_mode and _is_role_of_ours(entry, nodes)
        if not has_more or (policies and not any(entry.slot in each.wishes for each in policies))
    ]
    yield from (f"delete {key}" for key in left_over)
    # A group may do without copies altogether.
    keeps_copies = bool(left_over or copies.keys() & own.keys())
    for key, wishes in own.items():
        if key in copies:
            wrong = not any(wish.any_value or wish.entry == copies[key] for wish in wishes)
        else:
            wrong = keeps_copies and key not in group.tags and len(key) <= MAX_KEY
        if wrong:
            yield f"set {key} to {template_tag(wishes[0].entry)[1]!a}"


def _is_role_of_ours(entry: Entry, nodes: Sequence[Node]) -> bool:
    """Say whether the entry is a role that the labeler gives.

    Any other key may describe the kubelet's flags, and so may a role that something else gives.
    """
    from_elsewhere = any(entry.key in node.labels and not Ownership(node).owner(entry.slot) for node in nodes)
    return entry.kind == "label" and role_of(entry) is not None and not from_elsewhere
