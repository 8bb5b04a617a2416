"""Read the sources of tags that lie beyond EC2 and Auto Scaling: the cluster and its managed node groups."""

import threading
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from typing import Any

from boto3 import Session

from node_labeler.aws.calls import CONFIG, AwsFailure, call
from node_labeler.model import Entry, NodeGroup
from node_labeler.reasons import Cause
from node_labeler.settings import Settings
from node_labeler.tags.entries import parse_effect
from node_labeler.timing import Clock, Deadline

CALLS_A_SECOND = 7
"""EKS describes about 10 node groups a second, and Cluster Autoscaler and Terraform need their share."""
BURST = 4


class Sources:
    """With `since`, a method may answer from an earlier read that is no older than that.

    A failed read never falls back on an older one.
    """

    def __init__(self, session: Session, settings: Settings, clock: Clock) -> None:
        self._cluster, self._secret, self._clock = settings.cluster_name, settings.kubeconfig_secret, clock
        self._replies: dict[str | None, tuple[Any, datetime]] = {}
        self._lock, self._next_turn = threading.Lock(), 0.0
        # Making a client is a noticeable part of a cold start.
        if settings.read_cluster_tags or not self._secret:
            make: Any = session.client
            self._client = make("secretsmanager" if self._secret else "eks", config=CONFIG)

    def cluster(self, deadline: Deadline, since: datetime | None = None) -> tuple[Any, datetime]:
        """Describe the EKS cluster or, off EKS, the kubeconfig's secret. Also say when that was read."""
        if self._secret:
            send = partial(self._client.describe_secret, SecretId=self._secret)
            return self._read(None, since, lambda: call("secretsmanager:DescribeSecret", deadline, send))
        send = partial(self._client.describe_cluster, name=self._cluster)
        return self._read(None, since, lambda: call("eks:DescribeCluster", deadline, send)["cluster"])

    def cluster_tags(
        self, deadline: Deadline, since: datetime | None = None
    ) -> tuple[Mapping[str, str], datetime]:
        raw, read_at = self.cluster(deadline, since)
        return raw.get("tags") or {tag["Key"]: tag.get("Value", "") for tag in raw.get("Tags", [])}, read_at

    def node_group(self, name: str, deadline: Deadline, since: datetime | None = None) -> NodeGroup:
        def send() -> Any:
            self._wait_for_turn(name, deadline)
            return self._client.describe_nodegroup(clusterName=self._cluster, nodegroupName=name)["nodegroup"]

        try:
            raw, read_at = self._read(name, since, lambda: call("eks:DescribeNodegroup", deadline, send))
        except AwsFailure as failure:
            if failure.code != "ResourceNotFoundException":
                raise
            return NodeGroup(name, read_at=self._clock(), exists=False)
        labels = [Entry(key, value) for key, value in (raw.get("labels") or {}).items()]
        taints = [
            Entry(taint["key"], taint.get("value", ""), effect.value)
            for taint in raw.get("taints") or []
            if (effect := parse_effect(taint.get("effect", "")))
        ]
        custom_ami = raw.get("amiType", "CUSTOM") == "CUSTOM"
        return NodeGroup(name, raw.get("tags") or {}, (*labels, *taints), custom_ami, read_at)

    def _read(self, key: str | None, since: datetime | None, read: Callable[[], Any]) -> tuple[Any, datetime]:
        now, reply = self._clock(), self._replies.get(key)
        if not (since and reply and reply[1] >= since):
            reply = self._replies[key] = read(), now
        return reply

    def _wait_for_turn(self, name: str, deadline: Deadline) -> None:
        with self._lock:
            now = deadline.timer.now()
            turn = max(self._next_turn, now - (BURST - 1) / CALLS_A_SECOND)
            if turn > deadline.at - 1 / CALLS_A_SECOND:
                problem = (
                    f"The node group {name} was left unread, since EKS allows too few calls for them all."
                )
                raise AwsFailure(problem, cause=Cause.OUT_OF_TIME)
            self._next_turn = turn + 1 / CALLS_A_SECOND
        deadline.sleep(max(0, turn - now))
