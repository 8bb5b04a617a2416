"""Which Node is the instance.

A kubelet chooses its own providerID and addresses; its credentials bind only its name. So any of the
three makes a claim, but only the name proves one.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from node_labeler.model import INSTANCE_ID, Instance, Node

CLOCK_SKEW = timedelta(minutes=1)

_OCTET = r"(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = re.compile(rf"({_OCTET}\.){{3}}{_OCTET}")


@dataclass(frozen=True, slots=True)
class Match:
    nodes: tuple[Node, ...] = ()
    """The Nodes that are the instance, newest first. A change of host name leaves two."""
    liars: tuple[Node, ...] = ()
    """Named for the instance and newer than it, yet with another instance's providerID."""
    objections: tuple[str, ...] = ()
    """Why each other claim failed."""


@dataclass(frozen=True, slots=True)
class IdentityRule:
    vpc_id: str
    short_names: bool = False
    trust_addresses: bool = False

    def names(self, instance: Instance) -> list[str]:
        """What the instance's Node may be called."""
        if not instance.dns_name or instance.name_taken:
            return [instance.id]
        short = [instance.dns_name.partition(".")[0]] if self.short_names else []
        return list(dict.fromkeys([instance.dns_name, *short, instance.id]))

    def match(self, instance: Instance, claims: Sequence[Node]) -> Match:
        names = self.names(instance)
        vetoes = {node.name: veto for node in claims if (veto := self._veto(instance, node))}
        eligible = [node for node in claims if node.name not in vetoes]
        nodes = [node for node in eligible if node.name in names]
        if not nodes and self.trust_addresses and len(eligible) == 1:
            nodes = [node for node in eligible if _points_only_at(node, instance)]
        return Match(
            nodes=tuple(sorted(nodes, key=lambda node: node.created, reverse=True)),
            liars=tuple(node for node in claims if node.name in names and _lies(node, instance)),
            objections=tuple(
                f"Node {node.name} {vetoes.get(node.name) or self._unproven(names)}."
                for node in claims
                if node not in nodes
            ),
        )

    def _veto(self, instance: Instance, node: Node) -> str | None:
        if node.claimed_id == instance.id:
            return None
        if node.claimed_id:
            return f"has the providerID of {node.claimed_id}; if that instance is gone, delete the Node"
        if instance.vpc_id != self.vpc_id:
            return f"has no AWS providerID, and the instance is not in {self.vpc_id}; check the stack's VpcId"
        if node.created < instance.created - CLOCK_SKEW:
            return "is older than the instance; delete the Node so that the kubelet registers it anew"
        return None

    def _unproven(self, names: Sequence[str]) -> str:
        if self.trust_addresses:
            return "is not the instance's only claimant, or also points at another; delete the wrong Nodes"
        return (
            f"claims the instance but is not named {' or '.join(names)}; "
            "if you name Nodes yourself, set the stack's NodeIdentity to address"
        )


def _lies(node: Node, instance: Instance) -> bool:
    return node.claimed_id not in {None, instance.id} and node.created > instance.created


def _points_only_at(node: Node, instance: Instance) -> bool:
    """Keeps one Node from being two instances at once, whose tags would take turns on it."""
    return (
        id_in_name(node) in {None, instance.id}
        and address_in_name(node) in {None, instance.address}
        and (node.claimed_id == instance.id or _first_ipv4(node.addresses) == instance.address)
    )


def ids_to_try(node: Node) -> set[str]:
    return {key for key in (node.claimed_id, id_in_name(node)) if key}


def addresses_to_try(node: Node) -> set[str]:
    """The name always counts, so that a kubelet cannot hide its instance by changing what it reports."""
    has_no_instance = node.name.startswith("fargate-") or node.provider_id.startswith("eks-hybrid:")
    reported = None if has_no_instance else _first_ipv4(node.addresses)
    return {address for address in (address_in_name(node), reported) if address}


def id_in_name(node: Node) -> str | None:
    first = node.name.partition(".")[0]
    return first if INSTANCE_ID.fullmatch(first) else None


def address_in_name(node: Node) -> str | None:
    first = node.name.partition(".")[0]
    return _first_ipv4([first[3:].replace("-", ".")]) if first.startswith("ip-") else None


def _first_ipv4(addresses: Iterable[str]) -> str | None:
    return next(filter(_IPV4.fullmatch, addresses), None)


class Claims:
    """Nodes, indexed by what they claim to be."""

    def __init__(self, rule: IdentityRule, nodes: Iterable[Node] = ()) -> None:
        self._rule = rule
        self._nodes: dict[str, Node] = {}
        self._claimants: defaultdict[str, set[str]] = defaultdict(set)
        for node in nodes:
            self.put(node)

    def put(self, node: Node) -> None:
        self.drop(node.name)
        self._nodes[node.name] = node
        for claim in _claims(node):
            self._claimants[claim].add(node.name)

    def drop(self, name: str) -> None:
        if node := self._nodes.pop(name, None):
            for claim in _claims(node):
                self._claimants[claim].discard(name)

    def on(self, instance: Instance) -> tuple[Node, ...]:
        names = {name for name in self._rule.names(instance) if name in self._nodes}
        for claim in (instance.id, instance.address):
            names.update(self._claimants.get(claim, ()))
        return tuple(self._nodes[name] for name in sorted(names))


def _claims(node: Node) -> list[str]:
    return [claim for claim in (node.claimed_id, *node.addresses) if claim]
