"""Decide which Node belongs to an instance.

A Node can claim an instance by its name, its providerID or its addresses. A kubelet can set any providerID
and any addresses, and its credentials fix only its name. So only the name proves a claim.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from ipaddress import IPv6Address

from node_labeler.model import INSTANCE_ID, Instance, Node
from node_labeler.own_keys import is_marked_as_host, markers_on

CLOCK_SKEW = timedelta(minutes=1)

_NAMES = re.compile(r"\bi-[0-9a-f]+|\bip(-\d+){4}")
_OCTET = r"(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = re.compile(rf"({_OCTET}\.){{3}}{_OCTET}")


@dataclass(frozen=True, slots=True)
class Match:
    nodes: tuple[Node, ...] = ()
    """The Nodes that belong to the instance, newest first. There are two after a change of host name."""
    liars: tuple[Node, ...] = ()
    """The Nodes that are named for the instance and newer than it, but have another instance's providerID."""
    objections: tuple[str, ...] = ()
    """Why each other claim failed."""


@dataclass(frozen=True, slots=True)
class IdentityRule:
    vpc_id: str
    short_names: bool = False
    """Whether a name matches by its first DNS label, whatever domain follows. This is True outside EKS."""
    trust_addresses: bool = False

    @property
    def knows_names(self) -> bool:
        """Say whether `names` lists every name that could match, so that no other Node needs to be read."""
        return not self.short_names and not self.trust_addresses

    def names(self, instance: Instance) -> list[str]:
        """Return what the instance's Node may be called, leaving custom domains aside."""
        if not instance.dns_name or instance.name_taken:
            return [instance.id]
        short = [_first_label(instance.dns_name)] if self.short_names else []
        return list(dict.fromkeys([instance.dns_name, *short, instance.id]))

    def match(self, instance: Instance, claims: Sequence[Node]) -> Match:
        names = self.names(instance)
        named = [node for node in claims if node.name in names] or self._in_custom_domain(names, claims)
        vetoes = {node.name: veto for node in claims if (veto := self._veto(instance, node))}
        nodes = [node for node in named if node.name not in vetoes]
        if not nodes and self.trust_addresses:
            nodes = _by_address(instance, [node for node in claims if node.name not in vetoes])
        return Match(
            nodes=tuple(sorted(nodes, key=lambda node: node.created, reverse=True)),
            liars=tuple(node for node in named if _lies(node, instance)),
            objections=tuple(
                f"Node {node.name} {vetoes.get(node.name) or self._unproven(names, node)}."
                for node in claims
                if node not in nodes and not _is_labelled_as_another(node, instance)
            ),
        )

    def _in_custom_domain(self, names: Sequence[str], claims: Sequence[Node]) -> list[Node]:
        """Find the Nodes that match by the first DNS label of their name.

        If two Nodes share that label, neither matches.
        """
        sharing = ([node for node in claims if _first_label(node.name) == name] for name in names)
        return [nodes[0] for nodes in sharing if len(nodes) == 1] if self.short_names else []

    def _veto(self, instance: Instance, node: Node) -> str | None:
        if node.claimed_id == instance.id:
            return None
        if node.claimed_id:
            return f"has the providerID of {node.claimed_id}; if that instance is gone, delete the Node"
        if instance.vpc_id != self.vpc_id:
            return f"has no AWS providerID, and the instance is not in {self.vpc_id}; check the stack's VpcId"
        if node.created < instance.created - CLOCK_SKEW:
            return "is older than the instance; delete the Node so that the kubelet registers it again"
        return None

    def _unproven(self, names: Sequence[str], node: Node) -> str:
        if self.short_names and _first_label(node.name) in names:
            return "is not the only Node that is named for the instance; delete the wrong ones"
        if self.trust_addresses:
            return "is not the instance's only claimant, or also points at another; delete the wrong Nodes"
        return (
            f"claims the instance but is not named {' or '.join(names)}; "
            "if you name Nodes yourself, set the stack's NodeIdentity to address"
        )


def _lies(node: Node, instance: Instance) -> bool:
    return node.claimed_id not in {None, instance.id} and node.created > instance.created


def _is_labelled_as_another(node: Node, instance: Instance) -> bool:
    """Say whether the Node is another instance's, so that its claim is no fault of this one."""
    return bool(markers_on(node)) and not _may_be_named_for(node, instance)


def _may_be_named_for(node: Node, instance: Instance) -> bool:
    in_name = address_in_name(node)
    return id_in_name(node) in {None, instance.id} and (in_name is None or instance.has_address(in_name))


def _by_address(instance: Instance, eligible: Sequence[Node]) -> list[Node]:
    # Secondary addresses pass from pod to pod and machine to machine, so a claim on one is the weakest.
    strong = [
        node for node in eligible if node.claimed_id == instance.id or instance.address in node.addresses
    ]
    claimants = strong or eligible
    return [node for node in claimants if len(claimants) == 1 and _points_only_at(node, instance)]


def _points_only_at(node: Node, instance: Instance) -> bool:
    """Say whether the Node points at no other instance.

    If one Node matched two instances, their tags would keep overwriting each other on it.
    """
    claims_it = node.claimed_id == instance.id or instance.has_address(_main_address(node))
    return claims_it and _may_be_named_for(node, instance)


def ids_to_try(node: Node) -> set[str]:
    return {key for key in (node.claimed_id, id_in_name(node)) if key}


def addresses_to_try(node: Node) -> set[str]:
    """Return the addresses at which to look for the Node's instance.

    An address in the Node's name always counts, so that a kubelet cannot hide its instance by changing what
    it reports.
    """
    has_no_instance = node.name.startswith("fargate-") or node.provider_id.startswith("eks-hybrid:")
    reported = None if has_no_instance else _main_address(node)
    return {address for address in (address_in_name(node), reported) if address}


def id_in_name(node: Node) -> str | None:
    first = _first_label(node.name)
    return first if INSTANCE_ID.fullmatch(first) else None


def address_in_name(node: Node) -> str | None:
    first = _first_label(node.name)
    return _first_ipv4([first[3:].replace("-", ".")]) if first.startswith("ip-") else None


def plain_address(address: str) -> str:
    """Give an IPv6 address its one short spelling, so that two can be compared as text."""
    return _as_ipv6(address) or address


def without_names(message: str) -> str:
    """Take out instance ids and the Node names that hold an address, so that messages can be compared."""
    return _NAMES.sub("", message)


def _first_label(name: str) -> str:
    return name.partition(".")[0]


def _main_address(node: Node) -> str | None:
    return _first_ipv4(node.addresses) or next(filter(None, map(_as_ipv6, node.addresses)), None)


def _as_ipv6(address: str) -> str | None:
    # A zone after a % may be any text, which must not reach a filter.
    if ":" in address and "%" not in address:
        with suppress(ValueError):
            return str(IPv6Address(address))
    return None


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
        if is_marked_as_host(node):
            return  # It stays a host, whatever it claims.
        self._nodes[node.name] = node
        for claim in self._claims(node):
            self._claimants[claim].add(node.name)

    def drop(self, name: str) -> None:
        if node := self._nodes.pop(name, None):
            for claim in self._claims(node):
                self._claimants[claim].discard(name)

    def on(self, instance: Instance) -> tuple[Node, ...]:
        own_names = self._rule.names(instance)
        names = {name for name in own_names if name in self._nodes}
        for claim in (instance.id, instance.address, *instance.other_addresses, *own_names):
            names.update(self._claimants.get(claim, ()))
        return tuple(self._nodes[name] for name in sorted(names))

    def _claims(self, node: Node) -> list[str]:
        first_label = _first_label(node.name) if self._rule.short_names else None
        claims = (node.claimed_id, first_label, *map(plain_address, node.addresses))
        return [claim for claim in claims if claim]
