"""Serve moto behind one endpoint, and add the calls that it lacks."""

import json
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple
from unittest import mock
from urllib.parse import parse_qs, parse_qsl, unquote, urlsplit

import boto3
from botocore.config import Config

# Loading them takes seconds, and the setting is read when moto is imported.
os.environ.setdefault("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")

from moto.autoscaling.models import FakeAutoScalingGroup, autoscaling_backends
from moto.core.base_backend import BackendDict
from moto.ec2.models import ec2_backends
from moto.ec2.models.instances import Instance
from moto.ec2.utils import filter_dict_attribute_mapping
from moto.eks.models import eks_backends
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.test import Client

from node_labeler_cli.sandbox.account import ACCOUNT, CLUSTER, FUNCTION_ROLE, REGION, SECRET_KEY, SETUP_KEY
from node_labeler_cli.sandbox.boundary import Boundary, BoundaryCall
from node_labeler_cli.sandbox.clock import SandboxClock
from node_labeler_cli.sandbox.control_plane import encode
from node_labeler_cli.sandbox.faults import FIRST_PAGE, aws_error_reply, edit_reply
from node_labeler_cli.sandbox.lifecycle import Lifecycle
from node_labeler_cli.sandbox.manners import compressed_if_asked
from node_labeler_cli.sandbox.server import HttpReply, HttpRequest, Server, json_reply

_REST_ACTIONS = {
    r"GET /clusters": "ListClusters",
    r"GET /clusters/[^/]+": "DescribeCluster",
    r"GET /clusters/[^/]+/access-entries/.+": "DescribeAccessEntry",
    r"POST /clusters/[^/]+/access-entries": "CreateAccessEntry",
    r"DELETE /clusters/[^/]+/access-entries/.+": "DeleteAccessEntry",
    r"GET /clusters/[^/]+/node-groups": "ListNodegroups",
    r"GET /clusters/[^/]+/node-groups/[^/]+": "DescribeNodegroup",
    r"GET /tags/.+": "ListTagsForResource",
    r"POST /tags/.+": "TagResource",
    r"DELETE /tags/.+": "UntagResource",
    r"GET /[\d-]+/account-settings/?": "GetAccountSettings",
    r"GET /[\d-]+/event-source-mappings/?": "ListEventSourceMappings",
    r"GET /[\d-]+/functions/[^/]+/policy": "GetPolicy",
    r"POST /[\d-]+/functions/[^/]+/invocations": "InvokeFunction",
}


class ReplySize(NamedTuple):
    action: str
    plain: int
    sent: int


class Cloud(Boundary):
    def __init__(self, clock: SandboxClock, stack: ExitStack) -> None:
        super().__init__()
        self.clock = clock
        self._moto_lock = threading.RLock()  # moto is not thread-safe.
        self._moto = Client(DomainDispatcherApplication(create_backend_app), use_cookies=False)
        self._session = boto3.Session(SETUP_KEY, SECRET_KEY, region_name=REGION)
        self._clients: dict[str, Any] = {}
        self.sizes: list[ReplySize] = []
        self.stand_ins: dict[str, Callable[[BoundaryCall], HttpReply]] = {
            "autoscaling:CompleteLifecycleAction": self._answer_hook,
            "autoscaling:RecordLifecycleActionHeartbeat": self._answer_hook,
            "autoscaling:DescribeWarmPool": self._describe_warm_pool,
            "eks:ListTagsForResource": self._eks_tags,
            "eks:TagResource": self._eks_tags,
            "eks:UntagResource": self._eks_tags,
        }
        # moto counts only InService instances, and would launch more in place of those that wait.
        stack.enter_context(mock.patch.object(FakeAutoScalingGroup, "active_instances", _not_standing_by))
        _add_address_filters(stack)
        server = Server(self._respond)
        stack.callback(server.stop)
        self.url = server.url

    def client(self, service: str) -> Any:
        """A boto3 client for setting the scene: its calls are not counted, and meet no faults."""
        if service not in self._clients:
            config = Config(retries={"total_max_attempts": 1}, proxies={})
            make: Any = self._session.client
            self._clients[service] = make(service, endpoint_url=self.url, config=config)
        return self._clients[service]

    @contextmanager
    def backend(self) -> Iterator[None]:
        """Hold this lock while you read or change moto's objects."""
        with self._moto_lock:
            self.lifecycle.catch_up()
            yield

    def reset(self) -> None:
        """Empty the account, except for one VPC and one EKS cluster."""
        with self._moto_lock:
            self.heal()
            self.calls.clear()
            self.sizes.clear()
            BackendDict.reset()
            self.ec2 = ec2_backends[ACCOUNT][REGION]
            self.autoscaling = autoscaling_backends[ACCOUNT][REGION]
            self.lifecycle = Lifecycle(self.autoscaling, self.clock)
            self.vpc_id, self.subnet_id = self.network()
            network = {"subnetIds": [self.subnet_id], "vpcId": self.vpc_id}
            self.eks_backend = eks_backends[ACCOUNT][REGION]
            self.eks: Any = self.eks_backend.create_cluster(CLUSTER, FUNCTION_ROLE, network)
            setattr(self.eks, "access_config", {"authenticationMode": "API"})  # noqa: B010 - moto lacks it.

    def network(self) -> tuple[str, str]:
        """A new VPC and its subnet. All have the same addresses, as VPCs often do."""
        with self._moto_lock:
            vpc = self.ec2.create_vpc("10.0.0.0/16")
            return vpc.id, self.ec2.create_subnet(vpc.id, "10.0.0.0/19", availability_zone=f"{REGION}a").id

    def point_cluster_at(self, url: str, ca: str) -> None:
        self.eks.endpoint = url
        self.eks.certificate_authority = {"data": encode(ca)}

    def move_cluster_to_outposts(self, etcd_instance_type: str | None) -> str:
        """Describe the cluster as a local one, which moto cannot. Return its id."""
        cluster_id = "0a1b2c3d-0000-4000-8000-0123456789ab"
        outpost = {"outpostArns": [], "controlPlaneInstanceType": "m5.large"}
        if etcd_instance_type:
            outpost["etcdInstanceType"] = etcd_instance_type
        local = {"id": cluster_id, "outpostConfig": outpost}
        edit = edit_reply(lambda text: json.dumps({"cluster": json.loads(text)["cluster"] | local}))
        self.intercept("eks:DescribeCluster", edit)
        return cluster_id

    def _respond(self, request: HttpRequest) -> HttpReply:
        scope = re.search(
            r"Credential=([^/]+)/[^/]+/[^/]+/([^/]+)/", request.headers.get("authorization", "")
        )
        if not scope:
            return HttpReply(403, b"Sign requests with the sandbox's credentials.")
        params = dict(parse_qsl(request.body.decode(errors="replace")))
        route = f"{request.method} {urlsplit(request.target).path}"
        action = (
            params.get("Action")
            or request.headers.get("x-amz-target", "").rpartition(".")[2]
            or next((name for pattern, name in _REST_ACTIONS.items() if re.fullmatch(pattern, route)), route)
        )
        call = BoundaryCall(f"{scope[2]}:{action}", params, request)
        serve = partial(self.stand_ins.get(call.action, self.ask_moto), call)
        if scope[1] == SETUP_KEY:
            return serve()
        plain = self.cross(call, serve)
        sent = compressed_if_asked(request, plain)
        if isinstance(plain.body, bytes) and isinstance(sent.body, bytes):
            self.sizes.append(ReplySize(call.action, len(plain.body), len(sent.body)))
        return sent

    def ask_moto(self, call: BoundaryCall) -> HttpReply:
        request = call.request
        body = request.body.replace(f"&NextToken={FIRST_PAGE}".encode(), b"")
        headers = {name: value for name, value in request.headers.items() if name != "content-length"}
        with self.backend():
            reply = self._moto.open(request.target, method=request.method, headers=headers, data=body)
            if not call.action.partition(":")[2].startswith("Describe"):
                self.lifecycle.catch_up()
        return HttpReply(reply.status_code, reply.data, dict(reply.headers))

    def _answer_hook(self, call: BoundaryCall) -> HttpReply:
        with self.backend():
            if self.lifecycle.answer(call.params, call.params.get("LifecycleActionResult")):
                return query_reply(call, "")
        token = call.params.get("LifecycleActionToken")
        which = f"token {token}" if token else f"instance ID {call.params.get('InstanceId')}"
        return aws_error_reply(call, "ValidationError", f"No active Lifecycle Action found with {which}")

    def _eks_tags(self, call: BoundaryCall) -> HttpReply:
        """Handle EKS tags, since moto cannot tag a node group and accepts characters that EKS refuses."""
        url = urlsplit(call.request.target)
        arn = unquote(url.path.removeprefix("/tags/"))
        added = json.loads(call.request.body or "{}").get("tags", {})
        if not all(re.fullmatch(r"[\w\s+=.:/@-]*", key + value) for key, value in added.items()):
            return aws_error_reply(call, "BadRequestException", "A tag has a character that is not allowed.")
        with self.backend():
            clusters = self.eks_backend.clusters.values()
            resources: list[Any] = [
                *clusters,
                *(each for one in clusters for each in one.nodegroups.values()),
            ]
            found = next((each for each in resources if each.arn == arn), None)
            if found is None:
                return aws_error_reply(call, "NotFoundException", "Resource was not found", 404)
            removed = parse_qs(url.query).get("tagKeys", [])
            found.tags = {k: v for k, v in {**(found.tags or {}), **added}.items() if k not in removed}
            return json_reply({"tags": found.tags})

    def _describe_warm_pool(self, call: BoundaryCall) -> HttpReply:
        with self.backend():
            members = "".join(
                f"<member><InstanceId>{member.instance_id}</InstanceId>"
                f"<LifecycleState>{member.lifecycle_state}</LifecycleState></member>"
                for member in self.lifecycle.pool(call.params["AutoScalingGroupName"])
            )
        return query_reply(call, f"<Instances>{members}</Instances>")


def query_reply(call: BoundaryCall, content: str) -> HttpReply:
    name = call.params["Action"]
    return HttpReply(200, f"<{name}Response><{name}Result>{content}</{name}Result></{name}Response>".encode())


def _add_address_filters(stack: ExitStack) -> None:
    """Add the other address filters, since moto can find an instance only by its primary address."""

    def ipv4(instance: Instance) -> list[str]:
        return [
            each["PrivateIpAddress"] for nic in instance.nics.values() for each in nic.private_ip_addresses
        ]

    def ipv6(instance: Instance) -> list[str]:
        return [address for nic in instance.nics.values() for address in nic.ipv6_addresses]

    for name, attribute, read in [
        ("network-interface.addresses.private-ip-address", "every_ipv4_address", ipv4),
        ("network-interface.ipv6-addresses.ipv6-address", "every_ipv6_address", ipv6),
    ]:
        stack.enter_context(mock.patch.object(Instance, attribute, property(read), create=True))
        stack.enter_context(mock.patch.dict(filter_dict_attribute_mapping, {name: attribute}))


def _not_standing_by(group: FakeAutoScalingGroup) -> list[Any]:
    return [member for member in group.instance_states if member.lifecycle_state != "Standby"]
