"""Read the sources of tags that lie beyond EC2 and Auto Scaling: the cluster and its managed node groups."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from boto3 import Session

from node_labeler.aws.calls import CONFIG, call
from node_labeler.model import Entry, NodeGroup
from node_labeler.settings import Settings
from node_labeler.tags.entries import parse_effect
from node_labeler.timing import Clock, Deadline

T = TypeVar("T")


class Sources:
    """Reads the cluster's tags and its managed node groups, each with the time of the read.

    With `since`, a method may return an earlier read that is no older than that. A failed read never falls
    back on an older one.
    """

    def __init__(self, session: Session, settings: Settings, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._cached: dict[str | None, tuple[Any, datetime]] = {}
        make: Any = session.client
        service = "secretsmanager" if settings.kubeconfig_secret else "eks"
        # Making a client is a noticeable part of a cold start.
        self._client = make(service, config=CONFIG) if settings.read_cluster_tags else None

    def cluster_tags(
        self, deadline: Deadline, since: datetime | None = None
    ) -> tuple[Mapping[str, str], datetime]:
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

        return self._through_cache(None, read, since)

    def node_group(self, name: str, deadline: Deadline, since: datetime | None = None) -> NodeGroup:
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
            return NodeGroup(
                name, raw.get("tags") or {}, (*labels, *taints), raw.get("amiType", "CUSTOM") == "CUSTOM"
            )

        node_group, read_at = self._through_cache(name, read, since)
        return replace(node_group, read_at=read_at)

    def _through_cache(
        self, key: str | None, read: Callable[[], T], since: datetime | None
    ) -> tuple[T, datetime]:
        now, entry = self._clock(), self._cached.get(key)
        if not (since and entry and entry[1] >= since):
            entry = self._cached[key] = read(), now
        return entry
