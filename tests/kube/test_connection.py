import socket
import ssl
import time
from datetime import UTC, datetime, timedelta

import pytest
from boto3 import Session

from node_labeler.aws.eks import EksAccess
from node_labeler.timing import Deadline
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import CLUSTER, FUNCTION_ROLE, HOOK, OPERATOR_KEY
from node_labeler_cli.sandbox.authenticator import signer_of
from node_labeler_cli.sandbox.certificates import Authority
from node_labeler_cli.sandbox.processes import free_ports


@pytest.fixture
def instance(gpu):
    instance = gpu.launch()
    instance.register()
    return instance


def next_second():
    """Tokens signed within one second are the same token."""
    time.sleep(1.01 - time.time() % 1)


def test_a_token_for_another_cluster_is_refused(sandbox, instance, launch):
    other = sandbox.aws.eks_backend.create_cluster(
        "other", FUNCTION_ROLE, sandbox.aws.eks.resources_vpc_config
    )
    other.endpoint, other.certificate_authority = (
        sandbox.aws.eks.endpoint,
        sandbox.aws.eks.certificate_authority,
    )

    response = launch(instance.event, ClusterName="other", HookName=HOOK)

    assert (response.reason, instance.state, instance.node.labels) == ("Unauthorized", "Pending:Wait", {})
    assert "access entry" in response.message


def test_a_local_cluster_on_outposts_is_reached_with_a_token_for_its_id(sandbox, instance, launch):
    sandbox.on_outposts()
    assert (launch(instance.event).reason, instance.state) == ("Labeled", "InService")


def test_a_local_cluster_with_etcd_instances_is_reached_with_a_token_for_its_name(sandbox, instance, launch):
    sandbox.on_outposts(etcd_instance_type="m5.large")
    assert (launch(instance.event).reason, instance.state) == ("Labeled", "InService")


def test_the_next_sweep_finds_a_cluster_that_was_made_again_with_a_new_endpoint(sandbox, gpu):
    old = sandbox.proxy()
    warm = sandbox.function("sweep")
    warm()
    old.intercept("*", faults.cut)
    sandbox.proxy()
    instance = gpu.launch()
    instance.register()
    sandbox.clock.advance(minutes=1)

    assert warm().reasons == {instance.id: "Labeled"}


def test_the_sandbox_takes_a_token_for_fifteen_minutes(sandbox):
    token = EksAccess(Session(), CLUSTER, sandbox.clock).get(Deadline()).token
    now = datetime.now(UTC)
    assert signer_of(token, now + timedelta(minutes=14)) == OPERATOR_KEY
    assert signer_of(token, now + timedelta(minutes=16)) is None


def test_a_warm_function_keeps_its_token_and_cluster_until_they_age(sandbox, instance):
    proxy = sandbox.proxy()
    function = sandbox.function("launch")
    time.sleep(1)  # A read in the event's own second may predate the instance, so it would not be kept.
    function(instance.event)
    next_second()
    function(instance.event)
    assert (len(proxy.tokens()), sandbox.aws.count("eks:DescribeCluster")) == (1, 1)

    sandbox.clock.advance(minutes=16)
    function(instance.event)
    assert (len(proxy.tokens()), sandbox.aws.count("eks:DescribeCluster")) == (2, 2)


def test_a_throttled_refresh_falls_back_on_the_known_endpoint(sandbox, instance, quick_retries):
    # The cluster's tags have no such fallback.
    function = sandbox.function("launch", ReadClusterTags="false")
    function(instance.event)
    sandbox.clock.advance(minutes=16)
    sandbox.aws.intercept("eks:*", faults.throttle)
    assert function(instance.event).reason == "UpToDate"


def test_a_token_that_expires_during_the_wait_is_renewed(sandbox, gpu):
    proxy, instance = sandbox.proxy(), gpu.launch()
    run = sandbox.function("launch").start(instance.event)
    sandbox.wait_for_watch()
    proxy.expire_tokens()
    next_second()
    instance.register()
    assert (run.result().reason, proxy.count("patch nodes")) == ("Labeled", 2)


def test_a_rotated_ca_is_read_again(sandbox, instance):
    proxy = sandbox.proxy()
    function = sandbox.function("launch")
    function(instance.event)
    proxy.present(Authority())
    sandbox.aws.point_cluster_at(proxy.url, proxy.authority.certificate)
    assert function(instance.event).reason == "UpToDate"


def test_certificates_without_key_identifiers_connect_and_are_still_verified(sandbox, instance, launch):
    proxy, old = sandbox.proxy(), Authority(key_identifiers=False)
    proxy.present(old)
    sandbox.aws.point_cluster_at(proxy.url, old.certificate)
    strict = ssl.create_default_context(cadata=old.certificate)
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    with (
        socket.create_connection(("127.0.0.1", int(proxy.url.rpartition(":")[2]))) as plain,
        pytest.raises(ssl.SSLError, match="Authority Key Identifier"),
    ):
        strict.wrap_socket(plain, server_hostname="127.0.0.1")

    assert launch(instance.event).reason == "Labeled"
    proxy.present(old, address="127.0.0.2")
    assert "mismatch" in launch(instance.event).message
    proxy.present(Authority(key_identifiers=False))
    assert "certificate verify failed" in launch(instance.event).message


def test_a_closed_port_is_unreachable_and_the_message_names_it(sandbox, instance, launch, quick_retries):
    url = f"https://127.0.0.1:{free_ports(1)[0]}"
    sandbox.aws.point_cluster_at(url, sandbox.plane.authority.certificate)
    response = launch(instance.event)
    assert (response.reason, instance.state) == ("ClusterUnreachable", "Pending:Wait")
    assert url in response.message
    assert "SubnetIds" in response.message


def test_a_silent_endpoint_is_unreachable_without_using_up_the_wait(sandbox, instance):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}"
        sandbox.aws.point_cluster_at(url, sandbox.plane.authority.certificate)
        response = sandbox.function("launch", WaitSeconds=840).start(instance.event).result(timeout=120)
    assert response.reason == "ClusterUnreachable"
    assert f"{url} timed out" in response.message
