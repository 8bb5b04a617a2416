"""Read the sources of tags that lie beyond EC2 and Auto Scaling: the cluster and its managed node groups."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any, TypeVar

from boto3 import Session

from node_labeler.aws.calls import CONFIG, call
from node_labeler.model import Entry, NodeGroup
from node_labeler.settings import Settings
from node_labeler.tags.entries import parse_effect
from node_labeler.timing import Clock, Deadline

T = TypeVar("T")

LIFETIME = timedelta(minutes=1)


class Sources:
    """Reads the cluster's tags and its managed node groups.

    With `cached`, a method may return a result that is less than a minute old. A failed read never falls back
    on an older result.
    """

    def __init__(self, session: Session, settings: Settings, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._cached: dict[str | None, tuple[datetime, Any]] = {}
        make: Any = session.client
        service = "secretsmanager" if settings.kubeconfig_secret else "eks"
        # Making a client is a noticeable part of a cold start.
        self._client = make(service, config=CONFIG) if settings.read_cluster_tags else None

    def cluster_tags(self, deadline: Deadline, *, cached: bool = False) -> Mapping[str, str]:
        """Read the EKS cluster's tags or, off EKS, those of the kubeconfig's secret."""
        client, secret, name = self._client, self._settings.kubeconfig_secret, self._settings.cluster_name
        assert client is not None

        def read() -> Mapping[str, str]:
            if not secret:
                reply = call("eks:DescribeCluster", deadline, lambda: client.describe_cluster(name=name))
                return dict(reply["cluster"].get("tags") or {})
            reply = call(
                "secretsmanager:DescribeSecret", deadline, lambda: client.describe_secret(SecretId=secret)
            )
            return {tag["Key"]: tag.get("Value", "") for tag in reply.get("Tags", [])}

        return self._through_cache(None, read, cached)

    def node_group(self, name: str, deadline: Deadline, *, cached: bool = False) -> NodeGroup:
        client, arguments = self._client, {"clusterName": self._settings.cluster_name, "nodegroupName": name}
        assert client is not None

        def read() -> NodeGroup:
            raw = call("eks:DescribeNodegroup", deadline, lambda: client.describe_nodegroup(**arguments))[
                "nodegroup"
            ]
            labels = [Entry(key, value) for key, value in (raw.get("labels") or {}).items()]
            taints = [
                Entry(taint["key"], taint.get("value", ""), effect.value)
                for taint in raw.get("taints") or []
                if (effect := parse_effect(taint.get("effect", "")))
            ]
            return NodeGroup(name, raw.get("tags") or {}, (*labels, *taints))

        return self._through_cache(name, read, cached)

    def _through_cache(self, key: str | None, read: Callable[[], T], cached: bool) -> T:
        now, entry = self._clock(), self._cached.get(key)
        if not (cached and entry and now - entry[0] < LIFETIME):
            entry = self._cached[key] = now, read()
        value: T = entry[1]
        return value
