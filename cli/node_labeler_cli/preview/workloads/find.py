"""Find the workloads whose pods would no longer fit their Nodes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product

from node_labeler.decide.plan import Plan
from node_labeler.kube.api import Json
from node_labeler.model import Effect, Entry, Node, Slot
from node_labeler.reasons import Failure, Reason
from node_labeler_cli.preview.overlay import Holder
from node_labeler_cli.preview.reading import DetailReader
from node_labeler_cli.preview.workloads.fit import Needs, ends_daemon
from node_labeler_cli.preview.workloads.owners import Name, workload_of
from node_labeler_cli.preview.workloads.planned import Room, after, as_planned, may_unsettle

MIRROR = "kubernetes.io/config.mirror"


@dataclass(frozen=True, kw_only=True)
class Stranding:
    """How a workload that fits a Node or a next Node would fit none."""

    keys: tuple[Entry, ...]
    """The labels that it needs, or the new taints that keep it out. Approving one of them allows it."""
    is_allowed: bool
    approver: Holder | None
    """Where that approve tag belongs, if any tag can approve it."""
    taken_keys: frozenset[str]
    """The keys of the approve tags that reach there already."""


@dataclass(frozen=True)
class Workload:
    kind: str
    namespace: str
    name: str
    pods: int
    """How many of its pods would no longer fit the Node that they are on."""
    nodes_left: int
    """How many Nodes would still fit them. If its pods differ, this is for the one that fits the fewest."""
    at_once: int = 0
    """How many of those pods are deleted or evicted at once. The rest only cannot come back."""
    causes: tuple[Entry, ...] = ()
    """The labels and taints whose change makes it not fit. A Node that disappears adds none."""
    nodes: Mapping[str, bool] = field(default_factory=dict)
    """The Nodes that those pods are on, and for each whether one of them goes at once."""
    needs: frozenset[Needs] = frozenset()
    """What those pods ask of a Node. It is kept only if no Node is left for them."""
    fits_next_node: bool = False
    stranding: Stranding | None = None

    @property
    def is_stranded_unapproved(self) -> bool:
        return self.stranding is not None and not self.stranding.is_allowed

    @property
    def nodes_and_keys(self) -> set[tuple[str, str]]:
        """Pair each of its Nodes with each key whose change makes it not fit."""
        return set(product(self.nodes, [entry.key for entry in self.causes]))


def find_workloads(
    details: DetailReader, nodes: Sequence[Node], plans: Sequence[Plan], gone: Collection[str]
) -> list[Workload]:
    """List the workloads that these writes would unsettle, those with the fewest Nodes left first.

    `nodes` is the whole cluster. `gone` names Nodes that will disappear. Their pods simply move, so a
    workload is listed for that alone only if no Node is left for it.

    Raises `Failure` if the pods cannot be listed.
    """
    gone = set(gone)
    changed = {plan.node.name: (plan.node, after(plan)) for plan in plans if may_unsettle(plan)}
    templates = cache(lambda: _templates(details))
    tallies = defaultdict[Name, _Tally](_Tally)
    for pod in filter(_is_placed, details.pods_on({*changed, *gone})):
        name, node = workload_of(pod), pod["spec"]["nodeName"]
        needs = own = Needs.of(pod["spec"])
        if is_daemon := name.kind == "DaemonSet":
            # The controller decides by the template, and swaps its affinity for one that names the Node.
            needs = templates().get(name) or replace(own, terms=None)
        if node in gone:
            tallies[name].add(node, needs, [], at_once=True)
            continue
        evicting = {slot for slot in own.broken_by(*changed[node]) if slot.effect == Effect.NO_EXECUTE}
        if broken := needs.broken_by(*changed[node]) | evicting:
            causes = [cause_of(slot, *changed[node]) for slot in broken]
            at_once = ends_daemon(broken) if is_daemon else bool(evicting)
            tallies[name].add(node, needs, causes, at_once=at_once)
    if not tallies:
        return []

    staying = [node for node in as_planned(nodes, plans) if node.name not in gone]
    count_fitting = cache(Room(staying))
    workloads = []
    for name, tally in tallies.items():
        workload = tally.workload(name, nodes_left=min(map(count_fitting, tally.needs)))
        if workload.causes or not workload.nodes_left:
            workloads.append(workload)
    return in_order(workloads)


def in_order(workloads: Iterable[Workload]) -> list[Workload]:
    return sorted(workloads, key=lambda each: (each.nodes_left, each.namespace, each.name, each.kind))


@dataclass
class _Tally:
    """What is kept of a workload's pods, since there may be too many to keep whole."""

    pods: int = 0
    at_once: int = 0
    needs: set[Needs] = field(default_factory=set)
    causes: set[Entry] = field(default_factory=set)
    nodes: dict[str, bool] = field(default_factory=dict)

    def add(self, node: str, needs: Needs, causes: Sequence[Entry], *, at_once: bool) -> None:
        self.pods += 1
        self.at_once += at_once
        self.needs.add(needs)
        self.causes.update(causes)
        self.nodes[node] = at_once or self.nodes.get(node, False)

    def workload(self, name: Name, nodes_left: int) -> Workload:
        causes = tuple(sorted(self.causes, key=str))
        needs = frozenset(() if nodes_left else self.needs)
        return Workload(*name, self.pods, nodes_left, self.at_once, causes, self.nodes, needs)


def _is_placed(pod: Json) -> bool:
    """A static pod runs whatever happens to its mirror, and a deleted pod is leaving anyway."""
    metadata = pod["metadata"]
    return MIRROR not in metadata.get("annotations", {}) and "deletionTimestamp" not in metadata


def _templates(details: DetailReader) -> Mapping[Name, Needs]:
    try:
        return details.daemon_sets()
    except Failure as failure:
        if failure.reason is not Reason.FORBIDDEN:
            raise
        return {}  # A DaemonSet's pods still show its node selector and its tolerations.


def cause_of(slot: Slot, before: Node, then: Node) -> Entry:
    """Return the taint that the Node gets, the label that it loses, or else the label that it gets."""
    entry = then.entry(slot) if slot.effect else before.entry(slot) or then.entry(slot)
    assert entry is not None
    return entry
