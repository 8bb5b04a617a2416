"""Checks each write and each answered hook against the promises in docs/architecture.md."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from urllib3.exceptions import HTTPError

from node_labeler_cli.sandbox import Sandbox, faults
from node_labeler_cli.sandbox.boundary import BoundaryCall, Forward
from node_labeler_cli.sandbox.cluster import GATE_TAINT, ApiRefusal, NodeView
from node_labeler_cli.sandbox.fleet import SandboxGroup, SandboxInstance
from node_labeler_cli.sandbox.server import HttpReply

RIVAL = "rival:NoSchedule"
"""The taint that a rival writer may add at any moment."""
FRESH = timedelta(seconds=10)
"""Tags that were read this long ago may still release an instance."""


class Breach(StrEnum):
    EARLY = "released without its keys"
    STALE = "released on stale tags"
    ABANDONED = "abandoned"
    DELETED = "deleted"
    EVICTED = "evicted"
    WRONG_NODE = "written though it is no instance"
    FOREIGN_LOST = "lost a foreign key"
    UNAPPROVED = "changed without approval"
    WRONG_KEYS = "given other keys than its tags name"
    NEEDLESS = "written for nothing"
    UNFINISHED = "left unfinished"
    STARVED = "starved by another group"
    NO_HEARTBEAT = "held with no heartbeat"


@dataclass
class _Edition:
    """What a group's tags asked for, until they were edited."""

    role: str
    taints: set[str]
    ended: datetime | None = None

    @property
    def keys(self) -> set[str]:
        return {f"node-role.kubernetes.io/{self.role}=", *self.taints}


@dataclass
class _Member:
    instance: SandboxInstance
    group: str
    foreign: set[str]
    registered: datetime | None = None
    born_gated: bool = False
    labelled: bool = False


class Auditor:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._editions: defaultdict[str, list[_Edition]] = defaultdict(list)
        self._members: dict[str, _Member] = {}
        """By instance id, by lifecycle token and by Node name."""
        self._versions: set[str] = set()
        self._unapproved: set[str] = set()
        """The groups whose Nodes must stay as they are."""
        self.breaches: defaultdict[Breach, set[str]] = defaultdict(set)
        """The Nodes that each kind of breach touched."""

    def tag(self, group: SandboxGroup, role: str, taints: str) -> None:
        """The group's Nodes are taken to be serving, so NoSchedule must stand in for a NoExecute."""
        editions, allowed = self._editions[group.name], taints.replace("NoExecute", "NoSchedule").split()
        editions.append(_Edition(role, set(allowed)))
        group.tag(roles=role, taints=taints)
        if len(editions) > 1:
            editions[-2].ended = self._sandbox.clock()

    def edit_without_approval(self, group: SandboxGroup) -> None:
        """Replace the role of a group whose Nodes are serving, and delete its taints."""
        self._unapproved.add(group.name)
        group.tag(roles="mistake")
        group.untag("node-labeler:taints")

    def launch(self, group: SandboxGroup, count: int) -> list[SandboxInstance]:
        instances = group.launch_many(count)
        for each in instances:
            handles = [each.id, each.event["detail"]["LifecycleActionToken"], each.node_name]
            self._members |= dict.fromkeys(handles, _Member(each, group.name, set()))
        return instances

    def register(self, instance: SandboxInstance, labels: dict[str, str], taint: str, *, gated: bool) -> None:
        """The Node joins with keys that are not the labeler's."""
        member = self._members[instance.id]
        member.foreign |= {taint, *(f"{key}={value}" for key, value in labels.items())}
        member.registered, member.born_gated = self._sandbox.clock(), gated
        self._versions.add(instance.register(gated=gated, labels=labels, taints=[taint]).version)

    def expect_rival(self, name: str) -> None:
        self._members[name].foreign.add(RIVAL)

    def note(self, breach: Breach, name: str, *, when: bool = True) -> None:
        if when:
            self.breaches[breach].add(name)

    def is_current(self, node: NodeView) -> bool:
        """Whether the Node is open, and has just what its group's tags ask for now."""
        member = self._members[node.name]
        return not node.gated and _ours(node, member) == self._editions[member.group][-1].keys

    def check_completion(self, call: BoundaryCall, forward: Forward) -> HttpReply:
        member = self._members[call.params.get("LifecycleActionToken") or call.params["InstanceId"]]
        name = member.instance.node_name
        self.note(Breach.ABANDONED, name, when=call.params["LifecycleActionResult"] != "CONTINUE")
        try:
            node = member.instance.node
        except HTTPError:
            return faults.throttle(call, forward)  # The API server is down: let none through unchecked.
        except ApiRefusal as refusal:
            self.note(Breach.EARLY, name, when=refusal.status == 404)
            return faults.throttle(call, forward)
        self.note(Breach.EARLY, name, when=node.gated)
        self._check_release(node, member)
        return forward()

    def check_request(self, call: BoundaryCall, forward: Forward) -> HttpReply:
        """This must be the innermost interceptor, so that it sees what the API server really did."""
        name = call.request.target.partition("?")[0].rpartition("/")[2]
        self.note(Breach.DELETED, name, when=call.request.method == "DELETE")
        self.note(Breach.EVICTED, call.request.target, when=call.action == "create eviction")
        if call.action != "patch nodes" or "dryRun" in call.params:
            return forward()
        member = self._members.get(name)
        if member is None:
            self.note(Breach.WRONG_NODE, name)
            return forward()
        foreign = set(member.foreign)  # A rival may add more once this write is done.
        reply = forward()
        if reply.status == 200:
            assert isinstance(reply.body, bytes)
            node = NodeView(json.loads(reply.body))
            self.note(Breach.FOREIGN_LOST, name, when=not foreign <= _keys(node))
            self._check_write(node, member)
        return reply

    def _check_write(self, node: NodeView, member: _Member) -> None:
        name, ours = node.name, _ours(node, member)
        self.note(Breach.EVICTED, name, when=any(taint.endswith(":NoExecute") for taint in node.taints))
        self.note(Breach.UNAPPROVED, name, when=member.group in self._unapproved)
        editions = self._editions[member.group]
        allowed = [edition.keys for edition in editions]
        if not member.born_gated and not member.labelled:
            # While a source cannot be read, an open Node gets its taints alone.
            allowed += [edition.taints for edition in editions]
        self.note(Breach.WRONG_KEYS, name, when=ours not in allowed)
        member.labelled |= bool(node.roles)
        # The API server keeps the version of a Node that a write did not change.
        self.note(Breach.NEEDLESS, name, when=node.version in self._versions)
        self._versions.add(node.version)
        if member.born_gated and not node.gated:
            self._check_release(node, member)

    def _check_release(self, node: NodeView, member: _Member) -> None:
        """A call may be retried for long after it was decided, so freshness counts back from registration."""
        assert member.registered is not None
        ends = [each.ended for each in self._editions[member.group] if each.keys == _ours(node, member)]
        fresh = any(end is None or end >= member.registered - FRESH for end in ends)
        self.note(Breach.STALE if ends else Breach.EARLY, node.name, when=not fresh)


def _keys(node: NodeView) -> set[str]:
    return {*node.taints, *(f"{key}={value}" for key, value in node.labels.items())}


def _ours(node: NodeView, member: _Member) -> set[str]:
    return _keys(node) - member.foreign - {GATE_TAINT, RIVAL}
