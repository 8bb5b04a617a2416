"""The parts of the sandbox whose failure would let other tests pass for the wrong reason."""

import gzip
import json
import ssl
from datetime import timedelta

import pytest
import urllib3
from boto3 import Session
from botocore.exceptions import ClientError

from node_labeler.aws.calls import CONFIG
from node_labeler_cli.sandbox import faults, manners
from node_labeler_cli.sandbox.cluster import NODES
from simulation import SimulatedTimer


def as_labeler(sandbox, proxy, method, target, body=None, **options):
    headers = {
        "Authorization": f"Bearer {sandbox.plane.labeler_token}",
        "Content-Type": "application/merge-patch+json",
        "Accept-Encoding": "gzip",
    }
    pool = urllib3.PoolManager(ssl_context=ssl.create_default_context(cadata=proxy.authority.certificate))
    return pool.request(method, proxy.url + target, json=body, headers=headers, retries=False, **options)


def test_a_webhook_touches_only_the_labelers_updates_to_the_nodes_that_it_selects(sandbox, cluster):
    proxy = sandbox.proxy()
    cluster.register("chosen", labels={"pool": "a"})
    cluster.register("other")
    taints = [{"key": key, "effect": "NoSchedule"} for key in "tuv"]
    patch = {"metadata": {"labels": {"x.example/y": "1", "z": "1"}}, "spec": {"taints": taints}}

    def write(name):
        return as_labeler(sandbox, proxy, "PATCH", f"{NODES}/{name}", patch).status

    with sandbox.webhook(drop_labels=["x.example/y"], drop_taints=["t", "v"], selector={"pool": "a"}):
        assert (write("chosen"), write("other")) == (200, 200)
        chosen, other = cluster.nodes()
        assert (set(chosen.labels), chosen.taints) == ({"pool", "z"}, {"u:NoSchedule"})
        assert (len(other.labels), len(other.taints)) == (2, 3)
        assert len(cluster.patch("chosen", patch).taints) == 3
    with sandbox.webhook(down=True, selector={"pool": "a"}):
        assert (write("chosen"), write("other")) == (500, 200)
    assert (write("chosen"), len(cluster.node("chosen").taints)) == (200, 3)


def test_the_proxy_counts_a_compressed_list_as_it_crosses_the_wire_and_can_still_edit_it(sandbox, cluster):
    proxy = sandbox.proxy()
    cluster.register("big")
    # The API server compresses only replies of over 128 KiB.
    cluster.patch("big", {"metadata": {"annotations": {"filler": "x" * 200_000}}})
    body = as_labeler(sandbox, proxy, "GET", NODES, decode_content=False).data
    assert proxy.bytes_sent == len(body) < 200_000 < len(gzip.decompress(body))

    proxy.intercept("list nodes", faults.trickle(20_000))
    proxy.intercept("list nodes", faults.edit_reply(lambda text: text.replace('"big"', '"edited"')))
    assert as_labeler(sandbox, proxy, "GET", NODES).json()["items"][0]["metadata"]["name"] == "edited"
    proxy.heal()
    proxy.intercept("list nodes", faults.cut_reply)
    with pytest.raises(urllib3.exceptions.ProtocolError):
        as_labeler(sandbox, proxy, "GET", NODES)


def test_watches_are_counted_and_told_apart_by_the_name_that_they_select(sandbox, cluster):
    proxy = sandbox.proxy()
    cluster.register("one")
    for selector in ("", "&fieldSelector=metadata.name%3Done"):
        before = proxy.bytes_sent
        watch = as_labeler(sandbox, proxy, "GET", f"{NODES}?watch=1{selector}", preload_content=False)
        line = next(iter(watch))
        watch.close()
        assert (json.loads(line)["type"], proxy.bytes_sent - before) == ("ADDED", len(line))
    assert cluster.watched_names() == [None, "one"]


def test_ec2_shows_and_filters_by_every_address_of_an_instance(sandbox):
    instance = sandbox.instance(address="10.0.1.1")
    sandbox.instance(address="10.0.9.9")
    instance.add_address("10.0.1.2")
    instance.add_address("2001:db8::5", interface=instance.add_interface("10.0.2.1"))

    def find(name, value):
        reply = sandbox.aws.client("ec2").describe_instances(Filters=[{"Name": name, "Values": [value]}])
        return [each for reservation in reply["Reservations"] for each in reservation["Instances"]]

    (shown,) = find("network-interface.ipv6-addresses.ipv6-address", "2001:db8::5")
    assert [
        (
            nic["Attachment"]["DeviceIndex"],
            [each["PrivateIpAddress"] for each in nic["PrivateIpAddresses"]],
            [each["Ipv6Address"] for each in nic.get("Ipv6Addresses", [])],
        )
        for nic in shown["NetworkInterfaces"]
    ] == [(0, ["10.0.1.1", "10.0.1.2"], []), (1, ["10.0.2.1"], ["2001:db8::5"])]
    for address in ("10.0.1.1", "10.0.1.2", "10.0.2.1"):
        assert find("network-interface.addresses.private-ip-address", address) == [shown]
        assert find("private-ip-address", address) == ([shown] if address == "10.0.1.1" else [])


def test_a_rate_limit_admits_its_burst_and_then_its_rate():
    timer = SimulatedTimer()
    limit = manners.RateLimit(2, 3, timer.now)
    admitted = []
    for pause in (0, 1, 60):
        timer.sleep(pause)
        admitted.append(sum(limit.admits() for _ in range(5)))
    assert (admitted, limit.throttled, limit.calls) == ([3, 2, 3], 7, 15)


def test_aws_has_no_limit_until_it_is_given_one_and_then_throttles_as_each_api_does(sandbox, monkeypatch):
    ec2, eks = (Session().client(name, config=CONFIG) for name in ("ec2", "eks"))
    calls = {"RequestLimitExceeded": ec2.describe_instances, "TooManyRequests": eks.list_clusters}
    monkeypatch.setattr(manners, "LIKE_AWS", dict.fromkeys(["ec2:*", "eks:*"], (0, 1, 0)))
    for call in [*calls.values()] * 2:
        call()
    manners.behave_like_aws(sandbox.aws)
    for code, call in calls.items():
        call()
        with pytest.raises(ClientError, match=code):
            call()


def described(sandbox, instance):
    (reservation,) = sandbox.aws.client("ec2").describe_instances(InstanceIds=[instance.id])["Reservations"]
    return reservation["Instances"][0]


@pytest.mark.parametrize(("hook", "state"), [({}, "InService"), ({"default": "ABANDON"}, "Terminated")])
def test_a_hook_that_times_out_applies_its_default_result(sandbox, hook, state):
    group = sandbox.group("gpu", hooked=False)
    group.hook(timeout=900, **hook)
    instance = group.launch()

    sandbox.clock.advance(minutes=10)
    assert instance.state == "Pending:Wait"
    sandbox.clock.advance(minutes=6)
    assert instance.state == state


def test_an_instance_that_is_started_again_has_a_new_launch_time(sandbox):
    instance = sandbox.instance()
    instance.age(minutes=120)
    instance.stop()
    stopped = described(sandbox, instance)
    instance.start()
    started = described(sandbox, instance)

    assert (stopped["State"]["Name"], started["State"]["Name"]) == ("stopped", "running")
    assert started["LaunchTime"] - stopped["LaunchTime"] > timedelta(minutes=119)
    assert started["NetworkInterfaces"][0]["Attachment"]["AttachTime"] == stopped["LaunchTime"]


def test_ec2_shows_which_vpc_an_instance_is_in(sandbox):
    assert described(sandbox, sandbox.instance())["VpcId"] == sandbox.aws.vpc_id
    assert described(sandbox, sandbox.instance_in_another_vpc())["VpcId"] != sandbox.aws.vpc_id


def test_a_local_cluster_with_etcd_instances_says_so_and_wants_tokens_for_its_name(sandbox):
    sandbox.on_outposts(etcd_instance_type="m5.large")
    cluster = Session().client("eks").describe_cluster(name="sandbox")["cluster"]
    assert cluster["outpostConfig"]["etcdInstanceType"] == "m5.large"
    assert sandbox.plane.authenticator.cluster_id == cluster["name"] != cluster["id"]
