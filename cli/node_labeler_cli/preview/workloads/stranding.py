"""Find the workloads that fit a Node or a next Node, and would fit none, whether or not they have pods."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from node_labeler.model import Entry
from node_labeler.reasons import Failure, Reason
from node_labeler.tags.approvals import approves
from node_labeler_cli.preview.reading import DetailReader
from node_labeler_cli.preview.workloads.find import Stranding, Workload, cause_of, in_order
from node_labeler_cli.preview.workloads.fit import Needs
from node_labeler_cli.preview.workloads.owners import TEMPLATE_KINDS, Name
from node_labeler_cli.preview.workloads.places import Offer, Places, PodPlace

GO_WITH_THEIR_NODES = frozenset({"DaemonSet", "Job", "Pod"})
"""Nothing is missing if one of these ends with its group, so that is no objection."""
_REMEMBERED = 1024


def with_strandings(
    details: DetailReader, places: Places, with_pods: Sequence[Workload]
) -> tuple[list[Workload], list[str]]:
    """Judge these workloads, and add the stranded ones that only a template shows.

    Also return the kinds that may not be listed. Raises `Failure` if a list fails for another reason.
    """
    if not any(place.may_suit_less for place in places.all):
        return list(with_pods), []
    judge = _Judge(places)
    found = {Name(each.kind, each.namespace, each.name): each for each in with_pods}
    without_template = {name for name, each in found.items() if not each.nodes_left}
    forbidden: list[str] = []
    for name, needs in _templates(details, forbidden):
        without_template.discard(name)
        if name in found and found[name].nodes_left:
            continue
        workload = judge.judged(found.get(name) or Workload(*name, pods=0, nodes_left=0), needs)
        if workload.pods or workload.stranding:
            found[name] = workload

    for name in without_template:
        # The pods of one workload may differ, and the worst off speaks for them all.
        judged = [judge.judged(found[name], needs) for needs in found[name].needs]
        found[name] = max(judged, key=lambda each: (each.is_stranded_unapproved, not each.fits_next_node))
    return in_order(found.values()), forbidden


def _templates(details: DetailReader, forbidden: list[str]) -> Iterator[tuple[Name, Needs]]:
    for kind in TEMPLATE_KINDS:
        try:
            yield from details.templates(kind)
        except Failure as failure:
            if failure.reason is not Reason.FORBIDDEN:
                raise
            forbidden.append(kind)


class _Judge:
    """Most places look alike to a pod, and most pods ask alike, so each pair is tried only once."""

    def __init__(self, places: Places) -> None:
        self._ours = places.ours
        self._harmed = [place for place in places.all if place.may_suit_less]
        self._offers = [place.after for place in places.all if place.after]
        self._taint_keys = {""}
        for place in places.all:
            for offer in filter(None, (place.before, place.after)):
                self._taint_keys.update(taint.key for taint in offer.node.taints)
        self._harmed_kinds = lru_cache(_REMEMBERED)(self._sort_harmed)
        self._offer_kinds = lru_cache(_REMEMBERED)(self._sort_offers)
        self._outcome = lru_cache(_REMEMBERED)(self._try)

    def judged(self, workload: Workload, needs: Needs) -> Workload:
        in_use = tuple(each for each in needs.tolerations if each.key in self._taint_keys)
        may_end = workload.kind in GO_WITH_THEIR_NODES
        stranding, fits_next_node = self._outcome(replace(needs, tolerations=in_use), may_end)
        return replace(workload, stranding=stranding, fits_next_node=fits_next_node)

    def _try(self, needs: Needs, may_end: bool) -> tuple[Stranding | None, bool]:
        """Return how these needs are stranded, if they are, and whether a next Node would suit them."""
        asked = needs.requirements
        view = frozenset(each.key for each in asked), any(each.on_name for each in asked)
        lost = [place for place in self._harmed_kinds(*view) if self._suits(place.before, needs)]
        if not lost:
            return None, False
        left = [offer for offer in self._offer_kinds(*view) if self._suits(offer, needs)]
        if left:
            return None, any(offer.is_next for offer in left)
        return self._stranding(needs, lost, may_end), False

    def _stranding(self, needs: Needs, lost: Sequence[PodPlace], may_end: bool) -> Stranding:
        keys = [(place, self._keys_needed(needs, place)) for place in lost]
        is_allowed = may_end and all(place.after is None for place in lost)
        for place, entries in keys:
            is_allowed |= any(approves(place.policy.approved, entry) for entry in entries)
        place, entries = max(keys, key=lambda pair: (bool(pair[1]), pair[0].approver is not None))
        return Stranding(
            keys=tuple(sorted(entries, key=str)),
            is_allowed=is_allowed,
            approver=place.approver,
            taken_keys=place.policy.approve_keys,
        )

    def _keys_needed(self, needs: Needs, place: PodPlace) -> list[Entry]:
        """List the labels that the pod needs and the place would stop offering, and the taints in its way."""
        assert place.before is not None
        before = place.before.node
        if place.after:
            after = place.after.node
            if broken := needs.broken_by(before, after):
                return [cause_of(slot, before, after) for slot in broken]

        selected = []
        for requirement in needs.requirements:
            if requirement.on_name or requirement.operator in {"NotIn", "DoesNotExist"}:
                continue
            if requirement.is_met(before):
                selected.append(Entry(requirement.key, before.labels[requirement.key]))
            elif place.before.is_next and requirement.key not in before.labels:
                selected += [Entry(requirement.key, value) for value in requirement.values]
        # An approval of a common label, such as the architecture, must not stand for that of a role.
        return [entry for entry in selected if entry.key in self._ours] or selected

    def _suits(self, offer: Offer | None, needs: Needs) -> bool:
        return offer is not None and offer.suits(needs, self._ours)

    def _sort_harmed(self, keys: frozenset[str], by_name: bool) -> list[PodPlace]:
        kinds: dict[object, PodPlace] = {}
        for place in self._harmed:
            before = place.before and place.before.look(keys, by_name=by_name)
            after = place.after and place.after.look(keys, by_name=by_name)
            kinds.setdefault((before, after, place.policy.approved), place)
        return list(kinds.values())

    def _sort_offers(self, keys: frozenset[str], by_name: bool) -> list[Offer]:
        return list({offer.look(keys, by_name=by_name): offer for offer in self._offers}.values())
