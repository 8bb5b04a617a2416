"""Choose whether the functions run in the VPC, and where. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from node_labeler_cli.doctor.problems import Problem
from node_labeler_cli.install.facts import (
    DefaultRoute,
    Discovery,
    EksFacts,
    NetworkFacts,
    OffEksFacts,
    SubnetFacts,
)
from node_labeler_cli.install.parameters import FoundValue, ids_in
from node_labeler_cli.install.token import functions_address

ZONES = 2


@dataclass
class Choices:
    """What one part of the decision found, and what stands in its way."""

    found: dict[str, FoundValue] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def why_in_vpc(cluster: EksFacts | OffEksFacts, server: str | None) -> str | None:
    """Say why the functions cannot reach the API server from outside the VPC, if they cannot."""
    if isinstance(cluster, EksFacts):
        if not cluster.is_public:
            return "The cluster's endpoint is private."
        if not cluster.admits_everyone:
            return "The cluster's public endpoint admits only some addresses."
        return None
    if cluster.keeps_token:
        url = functions_address(cluster, server).server
        address = ip_address_in(url)
        if address and not address.is_global and not address.is_loopback:
            return f"The API server {url} has a private address."
    return None


def ip_address_in(url: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(urlsplit(url).hostname or "")
    except ValueError:
        return None


def choose_placement(facts: Discovery, given: Mapping[str, str], server: str | None) -> Choices:
    choices = Choices()
    subnets, groups = given.get("SubnetIds"), given.get("SecurityGroupIds")
    if subnets == "" or groups == "":
        if subnets or groups:
            cause = "SubnetIds and SecurityGroupIds work only together, and --set empties one of them."
            choices.problems.append(Problem(cause, "Give both a value, or neither."))
        return choices
    network = facts.network
    if network is None:
        return choices

    if network.unknown_ids:
        cause = f"This account and region have no {' and no '.join(network.unknown_ids)}."
        fix = "Name others with --set SubnetIds=IDS or --set SecurityGroupIds=IDS."
        choices.problems.append(Problem(cause, fix))
    why = why_in_vpc(facts.cluster, server)
    if subnets is None:
        _choose_subnets(choices, facts, network, why or "SecurityGroupIds needs subnets.")
    else:
        _warn_of_given_subnets(choices, facts, network, ids_in(subnets))
    if groups is None:
        _choose_security_group(choices, facts, why or "SubnetIds needs a security group.")
    if why and _goes_through_the_internet(facts):
        choices.problems.append(
            Problem(
                f"{why} It has no private endpoint, so the functions come from their NAT gateway's address.",
                "Check that publicAccessCidrs has that address, or turn on the private endpoint.",
                serious=False,
            )
        )
    return choices


def _choose_subnets(choices: Choices, facts: Discovery, network: NetworkFacts, why: str) -> None:
    ids = sorted(facts.nodes.subnet_ids)
    if isinstance(facts.cluster, EksFacts):
        ids += sorted(facts.cluster.subnet_ids)
    candidates = [network.subnets[each] for each in dict.fromkeys(ids) if each in network.subnets]

    by_zone: dict[str, SubnetFacts] = {}
    for subnet in candidates:
        if len(by_zone) < ZONES and _is_usable(subnet, facts, network):
            by_zone.setdefault(subnet.zone, subnet)
    if not by_zone:
        choices.problems.append(_no_usable_subnet(facts, network, candidates, why))
        return

    chosen = sorted(subnet.id for subnet in by_zone.values())
    if all(subnet.route is DefaultRoute.WAY_OUT for subnet in by_zone.values()):
        way = "a default route"
    else:
        way = "the VPC's interface endpoints"
    users = "The Nodes run" if set(chosen) <= set(facts.nodes.subnet_ids) else "The cluster runs"
    reason = f"{why} {users} here, in {' and '.join(sorted(by_zone))}, and AWS is reached through {way}."
    choices.found["SubnetIds"] = FoundValue(",".join(chosen), reason)


def _is_usable(subnet: SubnetFacts, facts: Discovery, network: NetworkFacts) -> bool:
    if not subnet.takes_functions:
        return False
    if subnet.route is DefaultRoute.WAY_OUT:
        return True
    return not _missing_endpoints(facts, network) and not _goes_through_the_internet(facts)


def _goes_through_the_internet(facts: Discovery) -> bool:
    cluster = facts.cluster
    return isinstance(cluster, EksFacts) and cluster.is_public and not cluster.is_private


def _missing_endpoints(facts: Discovery, network: NetworkFacts) -> list[str]:
    finds_the_cluster = "eks" if isinstance(facts.cluster, EksFacts) else "secretsmanager"
    return [each for each in ("ec2", "autoscaling", finds_the_cluster) if each not in network.endpoints]


def _no_usable_subnet(
    facts: Discovery, network: NetworkFacts, candidates: Sequence[SubnetFacts], why: str
) -> Problem:
    cause = f"{why} So the functions must run in {network.vpc_id}, but no subnet that was found is usable."
    for subnet in candidates:
        cause += f" {_fault_of(subnet)}"
    fix = "Route a subnet through a NAT gateway"
    if _goes_through_the_internet(facts):
        fix += " whose address the cluster admits"
    elif missing := _missing_endpoints(facts, network):
        fix += f", or add interface endpoints with private DNS for {', '.join(missing)}"
    return Problem(cause, f"{fix}. To name subnets yourself, pass --set SubnetIds=IDS.")


def _fault_of(subnet: SubnetFacts) -> str:
    if not subnet.takes_functions:
        return f"{subnet.id} has no free IPv4 address, or is in a zone that has no Lambda."
    return f"{subnet.id} has {subnet.route.value}."


def _warn_of_given_subnets(
    choices: Choices, facts: Discovery, network: NetworkFacts, subnet_ids: Sequence[str]
) -> None:
    """The operator may know of a way out that we cannot see, such as endpoints in a shared VPC."""
    for subnet_id in subnet_ids:
        subnet = network.subnets.get(subnet_id)
        if subnet and not _is_usable(subnet, facts, network):
            cause = f"{_fault_of(subnet)} The functions may not reach AWS from there."
            fix = "If they do not, name other subnets with --set SubnetIds=IDS."
            choices.problems.append(Problem(cause, fix, serious=False))


def _choose_security_group(choices: Choices, facts: Discovery, why: str) -> None:
    if isinstance(facts.cluster, EksFacts) and facts.cluster.security_group:
        reason = f"{why} This is the cluster's own group, which its API server admits."
        choices.found["SecurityGroupIds"] = FoundValue(facts.cluster.security_group, reason)
        return
    fix = "Name one that the API server admits, with --set SecurityGroupIds=IDS."
    if shared := facts.nodes.shared_security_groups:
        fix += f" The Nodes have {','.join(sorted(shared))}."
    choices.problems.append(Problem(f"{why} The cluster has no security group of its own.", fix))
