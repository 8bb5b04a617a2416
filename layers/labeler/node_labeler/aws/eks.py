"""Reach an EKS cluster: its endpoint from DescribeCluster, and a token signed with our own credentials."""

import base64
from dataclasses import replace
from datetime import timedelta
from typing import Any

from boto3 import Session
from botocore.config import Config
from botocore.exceptions import BotoCoreError

from node_labeler.aws.cache import Cached
from node_labeler.aws.calls import CONFIG, AwsFailure
from node_labeler.aws.sources import Sources
from node_labeler.model import Access
from node_labeler.reasons import Failure, Reason
from node_labeler.settings import Settings
from node_labeler.timing import Clock, Deadline

CLUSTER_LIFETIME = timedelta(minutes=10)
TOKEN_LIFETIME = timedelta(minutes=10)
"""EKS takes a token for 15 minutes, whatever its X-Amz-Expires says."""


class EksAccess:
    unauthorized_fix = (
        "Give the caller's IAM role an EKS access entry in the Kubernetes group node-labeler, "
        "or map it in aws-auth if the cluster's authentication mode is CONFIG_MAP."
    )

    def __init__(self, session: Session, cluster: str, clock: Clock, sources: Sources | None = None) -> None:
        """The reply that gives the endpoint has the cluster's tags too, so `sources` keeps it."""
        self._cluster = self._id = cluster
        self._region = session.region_name
        self._sources = sources or Sources(session, Settings(cluster, ""), clock)
        # This client only signs, and sends nothing. EKS refuses a token for any host but STS's own.
        own_host = Config(ignore_configured_endpoint_urls=True)  # type: ignore[call-arg]
        self._sts = session.client("sts", config=CONFIG.merge(own_host))
        self._sts.meta.events.register("before-sign.sts.GetCallerIdentity", self._bind_to_cluster)
        self._endpoint = Cached(self._describe, CLUSTER_LIFETIME, clock)
        self._token = Cached(self._sign, TOKEN_LIFETIME, clock)

    def get(self, deadline: Deadline) -> Access:
        return replace(self._endpoint.get(deadline), token=self._token.get(deadline))

    def forget_credentials(self) -> None:
        self._token.forget()

    def forget_server(self) -> None:
        self._endpoint.expire()

    def _describe(self, deadline: Deadline) -> Access:
        try:
            cluster, _ = self._sources.cluster(deadline)
        except AwsFailure as failure:
            if failure.code != "ResourceNotFoundException":
                raise
            raise Failure(
                Reason.MISCONFIGURED,
                f"There is no EKS cluster {self._cluster} in {self._region}. Correct the "
                "stack's ClusterName, or set KubeconfigSecret for a cluster that is not on EKS.",
            ) from None
        # The older kind of local cluster on Outposts is known to its own API server by its id.
        outpost = cluster.get("outpostConfig")
        self._id = cluster["id"] if outpost and not outpost.get("etcdInstanceType") else self._cluster
        ca = cluster.get("certificateAuthority", {}).get("data")
        if not cluster.get("endpoint") or not ca:
            raise Failure(
                Reason.CLUSTER_UNREACHABLE,
                f"Cluster {self._cluster} has no endpoint yet. Wait until it is ACTIVE.",
            )
        return Access(
            server=cluster["endpoint"],
            ca=base64.b64decode(ca).decode("ascii", "replace"),
            vpc_id=cluster.get("resourcesVpcConfig", {}).get("vpcId", ""),
        )

    def _sign(self, _: Deadline) -> str:
        try:
            url = self._sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET")
        except BotoCoreError as error:
            raise Failure(Reason.UNAUTHORIZED, f"Could not sign a token for EKS: {error}.") from None
        return "k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")

    def _bind_to_cluster(self, request: Any, **_: object) -> None:
        request.headers["x-k8s-aws-id"] = self._id
