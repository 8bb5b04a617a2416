"""Whether a pod fits a Node, by its node selector, its required node affinity and its tolerations."""

from collections.abc import Callable
from dataclasses import dataclass

from node_labeler.kube.api import Json
from node_labeler.model import Effect, Entry, Node, Slot

PASSING_TAINTS = "node.kubernetes.io/"
"""Kubernetes puts these on a Node for as long as it is unwell or cordoned, so they are ignored."""


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...]
    on_name: bool = False
    """Whether it is about the Node's name, which is the only field that an affinity may match."""

    def is_met(self, node: Node) -> bool:
        value = node.name if self.on_name else node.labels.get(self.key)
        match self.operator:
            case "In" | "NotIn":
                return (value in self.values) is (self.operator == "In")
            case "Exists" | "DoesNotExist":
                return (value is not None) is (self.operator == "Exists")
        number, bound = _integer(value or ""), _integer(self.values[0])
        if number is None or bound is None:
            return False
        return number > bound if self.operator == "Gt" else number < bound


@dataclass(frozen=True, slots=True)
class Toleration:
    key: str
    value: str | None
    """None tolerates any value."""
    effect: str
    seconds: int | None

    def covers(self, taint: Entry) -> bool:
        return (
            self.key in {"", taint.key}
            and self.effect in {"", taint.effect}
            and self.value in {None, taint.value}
        )


@dataclass(frozen=True, slots=True)
class Needs:
    """What a pod asks of a Node. The pods of one template have equal needs."""

    selector: tuple[Requirement, ...]
    terms: tuple[tuple[Requirement, ...], ...] | None
    """A Node must meet one of these terms in full. This is None if the pod requires no affinity."""
    tolerations: tuple[Toleration, ...]

    @classmethod
    def of(cls, spec: Json) -> "Needs":
        affinity = spec.get("affinity", {}).get("nodeAffinity", {})
        required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
        return cls(
            tuple(Requirement(key, "In", (value,)) for key, value in spec.get("nodeSelector", {}).items()),
            None if required is None else tuple(map(_term, required["nodeSelectorTerms"])),
            tuple(map(_toleration, spec.get("tolerations", []))),
        )

    @property
    def requirements(self) -> list[Requirement]:
        requirements = list(self.selector)
        for term in self.terms or ():
            requirements += term
        return requirements

    def fits(self, node: Node) -> bool:
        """Say whether the scheduler could put the pod on this Node, given room."""
        selected = all(each.is_met(node) for each in self.selector)
        return selected and self._has_affinity(node) and not self._untolerated(node)

    def fits_if(self, node: Node, is_met: Callable[[Requirement], bool]) -> bool:
        """Say the same of a Node whose labels are not all known. `is_met` decides each requirement."""
        has_affinity = self.terms is None or any(term and all(map(is_met, term)) for term in self.terms)
        return has_affinity and all(map(is_met, self.selector)) and not self._untolerated(node)

    def broken_by(self, before: Node, after: Node) -> set[Slot]:
        """Return the labels and taints whose change adds a reason that the pod does not fit the Node."""
        binding = self.selector if self._has_affinity(after) else self.requirements
        labels = {Slot.label(each.key) for each in binding if not each.is_met(after) and each.is_met(before)}
        return labels | (self._untolerated(after) - self._untolerated(before))

    def stays_for(self, taint: Entry) -> int | None:
        """Return the seconds until this NoExecute taint evicts the pod, or None if it never does.

        The first toleration that matches decides.
        """
        for each in self.tolerations:
            if each.covers(taint):
                return each.seconds and max(0, each.seconds)
        return 0

    def _has_affinity(self, node: Node) -> bool:
        # An empty term matches nothing.
        return self.terms is None or any(
            term and all(each.is_met(node) for each in term) for term in self.terms
        )

    def _untolerated(self, node: Node) -> set[Slot]:
        return {
            taint.slot
            for taint in node.taints
            if repels(taint) and not any(each.covers(taint) for each in self.tolerations)
        }


def repels(taint: Entry) -> bool:
    return taint.effect != Effect.PREFER_NO_SCHEDULE and not taint.key.startswith(PASSING_TAINTS)


def ends_daemon(broken: set[Slot]) -> bool:
    """Say whether a DaemonSet deletes its pod for these reasons. It lets one outlive a NoSchedule taint."""
    return any(slot.effect != Effect.NO_SCHEDULE for slot in broken)


def _term(term: Json) -> tuple[Requirement, ...]:
    requirements = []
    for kind in ("matchExpressions", "matchFields"):
        for each in term.get(kind, []):
            values = tuple(each.get("values", ()))
            requirements.append(Requirement(each["key"], each["operator"], values, kind == "matchFields"))
    return tuple(requirements)


def _toleration(raw: Json) -> Toleration:
    value = None if raw.get("operator") == "Exists" else raw.get("value", "")
    return Toleration(raw.get("key", ""), value, raw.get("effect", ""), raw.get("tolerationSeconds"))


def _integer(text: str) -> int | None:
    """The scheduler compares only what is both a label's value, which has no sign, and a 64-bit integer."""
    return int(text) if text.isascii() and text.isdigit() and int(text) < 2**63 else None
