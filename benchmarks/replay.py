"""Answer AWS's reads from memory, for an account that does not change.

moto serves one call at a time, and takes longer for each instance that it has. In a burst, its queue would
be most of what was measured.
"""

from xml.etree import ElementTree

from boto3 import Session

from node_labeler_cli.sandbox.boundary import BoundaryCall, Forward
from node_labeler_cli.sandbox.cloud import Cloud
from node_labeler_cli.sandbox.server import HttpReply


class Replay:
    def __init__(self, cloud: Cloud) -> None:
        self._reservations: dict[str, str] = {}
        self._replies: dict[tuple[str, bytes], HttpReply] = {}
        cloud.intercept("ec2:DescribeInstances", self._record_instances, times=1)
        Session().client("ec2", endpoint_url=cloud.url).describe_instances(MaxResults=1000)
        cloud.intercept("ec2:DescribeInstances", self._describe_instances)
        cloud.intercept("autoscaling:Describe*", self._ask_once)
        cloud.intercept("eks:Describe*", self._ask_once)

    def _record_instances(self, _: BoundaryCall, forward: Forward) -> HttpReply:
        reply = forward()
        assert isinstance(reply.body, bytes)
        for reservation in ElementTree.fromstring(reply.body).iterfind("{*}reservationSet/{*}item"):
            (instance_id,) = reservation.findall("{*}instancesSet/{*}item/{*}instanceId")
            self._reservations[str(instance_id.text)] = ElementTree.tostring(reservation, "unicode")
        return reply

    def _describe_instances(self, call: BoundaryCall, forward: Forward) -> HttpReply:
        """Only a call for one instance by its id is answered here."""
        reservation = self._reservations.get(call.params.get("Filter.1.Value.1", ""))
        if reservation is None or "Filter.1.Value.2" in call.params or "Filter.2.Name" in call.params:
            return forward()
        body = f"<reservationSet>{reservation}</reservationSet>"
        return HttpReply(200, f"<DescribeInstancesResponse>{body}</DescribeInstancesResponse>".encode())

    def _ask_once(self, call: BoundaryCall, forward: Forward) -> HttpReply:
        question = call.request.target, call.request.body
        if question not in self._replies:
            self._replies[question] = forward()
        return self._replies[question]
