"""A cluster and an AWS account in memory, on a clock that moves only when something waits.

Tasks run at once in the caller's thread, so a run is the same every time, and minutes take milliseconds.
"""

import heapq
import math
from collections import defaultdict, deque
from concurrent.futures import Executor, Future
from dataclasses import replace
from datetime import timedelta
from itertools import count

from builders import NOW, SETTINGS, merged, patched
from node_labeler.aws.hooks import LAUNCHING
from node_labeler.flow.context import Context
from node_labeler.flow.launch.launch import run_launches
from node_labeler.flow.sweep.sweep import run_sweep
from node_labeler.kube.errors import Stale
from node_labeler.kube.nodes import Listing
from node_labeler.model import GROUP_TAG, Action, Entry, Group, Hook, Instance, Launch, Node, NodeGroup
from node_labeler.own_keys import GATE, MARKER_PREFIX
from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Deadline, Timer


class SimulatedTimer(Timer):
    def __init__(self):
        self.seconds, self._agenda, self._order = 0.0, [], count()

    def at(self, second, happen):
        heapq.heappush(self._agenda, (second, next(self._order), happen))

    def now(self):
        return self.seconds

    def sleep(self, seconds):
        self._pass(self.seconds + seconds, lambda: False)

    def take(self, queue, seconds):
        self._pass(self.seconds + seconds, lambda: not queue.empty())
        return None if queue.empty() else queue.get()

    def _pass(self, end, interrupted):
        while not interrupted() and self._agenda and self._agenda[0][0] <= end:
            second, _, happen = heapq.heappop(self._agenda)
            self.seconds = max(self.seconds, second)
            happen()
        if not interrupted():
            assert end < math.inf, "The flow waits for something that will never come."
            self.seconds = end


class Inline(Executor):
    def __init__(self, threads):
        pass

    def submit(self, task, *args):
        future = Future()
        future.set_result(task(*args))
        return future


class Background(Executor):
    """Every task but the first waits until a result is needed, so that the caller's own work goes on."""

    def __init__(self, threads):
        self._waiting, self._order = deque(), count()

    def submit(self, task, *args):
        future = Future()
        self._waiting.append(lambda: future.set_result(task(*args)))

        def result():
            while not future.done():
                self._waiting.popleft()()
            return Future.result(future)

        future.result = result
        if next(self._order) == 0:
            result()
        return future

    def shutdown(self, **_):
        while self._waiting:
            self._waiting.popleft()()


def _taint(text):
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return Entry(key, value, effect)


def raising(reason):
    """A fault that refuses the call at once."""

    def fault(*_):
        raise Failure(reason, "It was refused.")

    return fault


class Simulation:
    """It is the flow's fleet, hook and Node client at once."""

    def __init__(self):
        self.timer = SimulatedTimer()
        self.tags, self.timeouts, self.default_results, self.pooled = {}, {}, {}, set()
        self.machines, self.states, self.cluster = {}, {}, {}
        self.tags_of_cluster, self.node_groups = {}, {}
        self.calls = []
        """The second, name and argument of every call."""
        self.faults = {}
        """For a call's name, a function of its argument and deadline that runs first."""
        self.admit = lambda node, dry_run: node
        self._watches, self._versions, self._reads = {}, count(1), {}

    # Setting the scene

    def clock(self):
        return NOW + timedelta(seconds=self.timer.seconds)

    def group(self, name, timeout=900, default_result="CONTINUE", **tags):
        self.tags[name] = {f"node-labeler:{kind}": value for kind, value in tags.items()}
        self.timeouts[name], self.default_results[name] = timeout, default_result

    def start(self, group, state="Pending:Wait", age=0):
        number = len(self.machines)
        address = f"10.0.{number // 250}.{number % 250}"
        instance = Instance(
            f"i-{number:017x}",
            self.clock() - timedelta(seconds=age),
            self.clock() - timedelta(seconds=age),
            dns_name=f"ip-{address.replace('.', '-')}.ec2.internal",
            address=address,
            vpc_id="vpc-1",
            tags={GROUP_TAG: group} if group else {},
        )
        self.machines[instance.id], self.states[instance.id] = instance, state
        return instance

    def register(self, instance, gated=False, taints=(), **fields):
        taints = (*map(_taint, taints), *[Entry(GATE, "", "NoSchedule")] * gated)
        uid = f"uid-{next(self._versions)}"
        self.store(Node(instance.dns_name, self.clock(), uid, "", instance.id, taints=taints, **fields))
        return instance

    def joined(self, group, number=1, state="InService", gated=False, **fields):
        return [self.register(self.start(group, state), gated, **fields) for _ in range(number)]

    def serving(self, group, number=1, **fields):
        """Instances that were labelled, and have been in service for some minutes."""
        instances = self.joined(group, number, "Pending:Wait", **fields)
        self.launch(*instances)
        self.timer.sleep(300)
        return instances

    def tag(self, group, tags=None, **ours):
        """A value of None deletes the tag."""
        ours = {f"node-labeler:{kind.replace('_', '-')}": value for kind, value in ours.items()}
        self.tags[group] = merged(self.tags[group], {**(tags or {}), **ours})

    def approve(self, group, items):
        self.tag(group, approve=f"until:{self.clock().date()} {items}")

    def tag_instance(self, instance, tags=None, **ours):
        ours = {f"node-labeler:{kind}": value for kind, value in ours.items()}
        machine = self.machines[instance.id]
        self.machines[instance.id] = replace(machine, tags=merged(machine.tags, {**(tags or {}), **ours}))

    def tag_cluster(self, **ours):
        self.tags_of_cluster = merged(self.tags_of_cluster, {f"node-labeler:{k}": v for k, v in ours.items()})

    def manage(self, group, *entries, **ours):
        """Make the group a managed node group's, with these labels, taints and tags of its own."""
        self.tag(group, {"eks:nodegroup-name": f"managed-{group}"})
        tags = {f"node-labeler:{kind}": value for kind, value in ours.items()}
        self.node_groups[f"managed-{group}"] = NodeGroup(f"managed-{group}", tags, entries, custom_ami=True)

    def edit(self, instance, labels=None, annotations=None, add_taints=(), remove_taints=()):
        """Write the Node as someone else. A value of None removes the label or annotation."""
        node = self.node(instance)
        kept = [taint for taint in node.taints if str(taint) not in remove_taints]
        self.store(
            replace(
                node,
                labels=merged(node.labels, labels or {}),
                annotations=merged(node.annotations, annotations or {}),
                taints=(*kept, *map(_taint, add_taints)),
            )
        )

    def store(self, node):
        node = self.cluster[node.name] = replace(node, version=str(next(self._versions)))
        self.tell((node, True))
        return node

    def tell(self, news):
        for names, deliver in list(self._watches.values()):
            if not names or isinstance(news, Exception) or news[0].name in names:
                deliver(news)

    def hang(self, reason=Reason.CLUSTER_UNREACHABLE):
        def fault(_, deadline):
            deadline.sleep(deadline.left)
            raise Failure(reason, "It timed out.")

        return fault

    # Running the flow

    def context(self, **settings):
        return Context(replace(SETTINGS, **settings), self.clock, self, self, self, self, Inline)

    def launch(self, *instances, seconds=895, **settings):
        events = [
            Launch(i.id, Action(i.group_name, i.id, "token") if i.group_name else None) for i in instances
        ]
        return self._deliver(events, seconds, settings)

    def watch(self, *instances, seconds=895, **settings):
        """Deliver EC2's event, even for an instance in a group."""
        return self._deliver([Launch(instance.id) for instance in instances], seconds, settings)

    def _deliver(self, events, seconds, settings):
        outcomes = []
        run_launches(self.context(**settings), events, Deadline.after(seconds, self.timer), outcomes.append)
        assert not self._watches
        return outcomes

    def sweep(self, **settings):
        self.calls, self.outcomes = [], []
        return run_sweep(self.context(**settings), Deadline.after(50, self.timer), self.outcomes.append)

    @property
    def reasons(self):
        """What the last sweep reported, by instance id."""
        return {outcome.instance: outcome.reason for outcome in self.outcomes}

    def called(self, *names):
        return [argument for _, name, argument in self.calls if name in names]

    def node(self, instance):
        return self.cluster[instance.dns_name]

    def roles(self, instance):
        return {key.partition("/")[2] for key in self.node(instance).labels if key.startswith("node-role.")}

    def labels(self, instance):
        """All but the ownership markers."""
        return {k: v for k, v in self.node(instance).labels.items() if not k.startswith(MARKER_PREFIX)}

    def taints(self, instance):
        return set(map(str, self.node(instance).taints))

    # The clients

    def _call(self, name, argument, deadline):
        if deadline.passed:
            raise Failure(Reason.AWS_ERROR, f"There was no time left for {name}.")
        self.calls.append((self.timer.seconds, name, argument))
        if fault := self.faults.get(name):
            fault(argument, deadline)

    def instances(self, ids, vpc_id, deadline):
        self._call("instances", set(ids), deadline)
        return {key: self.machines[key] for key in ids if key in self.machines}

    def at_addresses(self, addresses, vpc_id, deadline):
        self._call("at_addresses", addresses, deadline)
        return {key: each for key, each in self.machines.items() if each.address in addresses}

    def groups(self, names, deadline):
        if names:
            self._call("groups", names, deadline)
        return {name: Group(name, dict(self.tags[name]), {}, name in self.pooled) for name in names}

    def _members(self):
        members = defaultdict(dict)
        for key, state in self.states.items():
            members[self.machines[key].group_name][key] = state
        return members

    def groups_with_members(self, names, deadline):
        self._call("groups_with_members", names, deadline)
        members = self._members()
        return {
            name: Group(name, dict(self.tags[name]), members[name], name in self.pooled) for name in names
        }

    def each_group(self, deadline):
        members = self._members()
        for name, tags in self.tags.items():
            self._call("each_group", name, deadline)
            yield Group(name, dict(tags), members[name], name in self.pooled)

    def cluster_tags(self, deadline, since=None):
        return self._kept("cluster_tags", None, deadline, since, lambda: dict(self.tags_of_cluster))

    def node_group(self, name, deadline, since=None):
        node_group, at = self._kept("node_group", name, deadline, since, lambda: self.node_groups[name])
        return replace(node_group, read_at=at)

    def _kept(self, call, name, deadline, since, read):
        """As in a warm function, an earlier read may serve."""
        if not (since and name in self._reads and self._reads[name][1] >= since):
            started = self.clock()
            self._call(call, name, deadline)
            self._reads[name] = read(), started
        return self._reads[name]

    def warm_pool(self, group, deadline):
        self._call("warm_pool", group.name, deadline)
        return {key: state for key, state in group.members.items() if state.startswith("Warmed")}

    def ours(self, group, deadline):
        self._call("ours", group, deadline)
        timeout = self.timeouts[group]
        return Hook(SETTINGS.hook_name, LAUNCHING, timeout, self.default_results[group]) if timeout else None

    ours_lately = ours

    def proceed(self, action, deadline):
        self._call("proceed", action.instance_id, deadline)
        waited, self.states[action.instance_id] = self.states[action.instance_id] != "InService", "InService"
        return waited

    def hold(self, action, deadline):
        self._call("hold", action.instance_id, deadline)
        return self.states[action.instance_id] != "InService"

    def vpc_id(self, deadline):
        return "vpc-1"

    def all(self, deadline):
        self._call("all", None, deadline)
        return Listing(list(self.cluster.values()), "1")

    def named(self, names, deadline):
        self._call("named", names, deadline)
        return Listing([node for name, node in self.cluster.items() if name in names], "1")

    def get(self, name, deadline):
        self._call("get", name, deadline)
        return self.cluster.get(name)

    def follow(self, version, names, until, deliver):
        self._call("follow", list(names), until)
        self._watches[key := object()] = names, deliver
        return lambda: self._watches.pop(key)

    def patch(self, plan, deadline, *, contended=False, dry_run=False, retry=True):
        self._call("dry run" if dry_run else "patch", plan.node.name, deadline)
        if self.cluster.get(plan.node.name) != plan.node:
            raise Stale(409, "The Node has changed.")
        node = self.admit(patched(plan), dry_run)
        return node if dry_run else self.store(node)

    def announce(self, plan, now, deadline):
        self._call("announce", plan.node.name, deadline)

    def warn(self, notice, now, deadline):
        self._call("warn", notice, deadline)
