"""Whether the functions run in the VPC, and in which subnets."""

import re

import pytest

from node_labeler_cli.sandbox import faults

THREE = ("ec2", "autoscaling", "eks")
OFFICE = ["203.0.113.0/24"]


@pytest.fixture
def private(network):
    network.endpoint(public=False, private=True)
    return network


def subnets_of(plan):
    return set(filter(None, plan["parameters"]["SubnetIds"].split(",")))


@pytest.mark.parametrize("also_private", [False, True])
def test_a_public_endpoint_needs_no_vpc(network, dry_run, also_private):
    network.endpoint(public=True, private=also_private)
    network.subnet()
    plan = dry_run()
    assert (subnets_of(plan), plan["parameters"]["SecurityGroupIds"]) == (set(), "")
    assert (plan["found"], plan["problems"]) == ({}, [])


def test_a_default_private_cluster_is_installed_in_its_nodes_subnets(sandbox, private, install):
    subnets = {private.subnet("a"), private.subnet("b")}
    private.subnet("c", node=False)
    run = install()
    assert run.code == 0
    assert "The cluster's endpoint is private." in run.text
    deployed = sandbox.stacks.deployed.parameters
    assert set(deployed["SubnetIds"].split(",")) == subnets
    assert deployed["SecurityGroupIds"] == private.cluster_group


@pytest.mark.parametrize("also_private", [False, True])
def test_a_restricted_endpoint_is_reached_from_the_vpc(network, dry_run, also_private):
    network.endpoint(public=True, private=also_private, cidrs=OFFICE)
    subnet = network.subnet()
    plan = dry_run()
    assert subnets_of(plan) == {subnet}
    assert "admits only some addresses" in plan["found"]["SubnetIds"]
    assert any("publicAccessCidrs" in each["fix"] for each in plan["warnings"]) != also_private


def test_interface_endpoints_do_not_lead_to_an_endpoint_that_is_only_public(network, dry_run):
    network.endpoint(public=True, private=False, cidrs=OFFICE)
    network.subnet(route=None)
    network.interface_endpoints(*THREE)
    (problem,) = dry_run()["problems"]
    assert "NAT gateway whose address the cluster admits" in problem["fix"]


@pytest.mark.parametrize(
    ("route", "endpoints"), [("nat", ()), ("transit", ()), (None, THREE), ("internet", THREE)]
)
def test_a_subnet_from_which_aws_is_reached_is_chosen(private, dry_run, route, endpoints):
    subnet = private.subnet(route=route)
    private.interface_endpoints(*endpoints)
    plan = dry_run()
    assert (subnets_of(plan), plan["problems"]) == ({subnet}, [])
    assert plan["found"].keys() == {"SubnetIds", "SecurityGroupIds"}


@pytest.mark.parametrize(("route", "fault"), [("internet", "internet gateway"), (None, "no default route")])
def test_no_usable_subnet_stops_the_install_until_one_is_named(private, dry_run, route, fault):
    subnet = private.subnet(route=route)
    private.interface_endpoints("ec2")
    private.interface_endpoints("autoscaling", private_dns=False)
    (problem,) = dry_run()["problems"]
    assert fault in problem["cause"].partition(subnet)[2].split(". ")[0]
    assert "for autoscaling, eks. To name subnets yourself, pass --set SubnetIds=" in problem["fix"]

    lifted = dry_run("--set", f"SubnetIds={subnet}")
    assert (lifted["problems"], lifted["parameters"]["SecurityGroupIds"]) == ([], private.cluster_group)
    assert fault in lifted["warnings"][0]["cause"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<state>active<", "<state>blackhole<"),
        (r"<availableIpAddressCount>\d+<", "<availableIpAddressCount>0<"),
        ("us-east-1b<", "us-east-1-bos-1a<"),
    ],
)
def test_a_dead_route_a_full_subnet_and_a_local_zone_are_not_usable(sandbox, private, dry_run, old, new):
    subnet = private.subnet("b")
    assert subnets_of(dry_run()) == {subnet}
    for action in ("ec2:DescribeRouteTables", "ec2:DescribeSubnets"):
        sandbox.aws.intercept(action, faults.edit_reply(lambda text: re.sub(old, new, text)))
    assert dry_run()["problems"]


def test_a_subnet_with_no_table_uses_the_main_one(private, dry_run):
    subnet = private.subnet(route=None)
    filters = [{"Name": "vpc-id", "Values": [private.vpc_id]}]
    (main,) = private.ec2.describe_route_tables(Filters=filters)["RouteTables"]
    private.add_default_route(main["RouteTableId"], "nat", subnet)
    assert subnets_of(dry_run()) == {subnet}


def test_the_clusters_subnets_serve_when_the_nodes_are_public(private, dry_run):
    private.subnet("a", "internet")
    theirs = {private.subnet("a", node=False), private.subnet("b", node=False)}
    assert subnets_of(dry_run()) == theirs


def test_a_second_zone_is_taken_from_the_cluster_and_no_zone_twice(private, dry_run):
    in_a = {private.subnet("a"), private.subnet("a")}
    in_b = private.subnet("b", node=False)
    chosen = subnets_of(dry_run())
    assert (len(chosen & in_a), chosen - in_a) == (1, {in_b})


def test_a_stacks_empty_subnets_are_no_value_and_its_others_are_kept(sandbox, private, dry_run):
    found, other = private.subnet("a"), private.subnet("a", node=False)
    sandbox.deploy(SubnetIds="", SecurityGroupIds="")
    assert subnets_of(dry_run()) == {found}
    group = private.security_group("own")
    sandbox.deploy(SubnetIds=other, SecurityGroupIds=group)
    plan = dry_run()
    assert (subnets_of(plan), plan["parameters"]["SecurityGroupIds"], plan["found"]) == ({other}, group, {})


def test_setting_no_subnets_takes_the_functions_out_of_the_vpc(sandbox, network, dry_run):
    sandbox.deploy(SubnetIds=network.subnet(), SecurityGroupIds=network.cluster_group)
    plan = dry_run("--set", "SubnetIds=")
    assert (subnets_of(plan), plan["parameters"]["SecurityGroupIds"], plan["problems"]) == (set(), "", [])
    (problem,) = dry_run("--set", "SubnetIds=", "--set", "SecurityGroupIds=sg-0a")["problems"]
    assert "work only together" in problem["cause"]


def test_a_subnet_or_group_that_does_not_exist_is_a_problem(network, dry_run):
    (problem,) = dry_run("--set", "SubnetIds=subnet-0a", "--set", "SecurityGroupIds=sg-0b")["problems"]
    assert "no subnet-0a and no sg-0b" in problem["cause"]


def test_a_large_cluster_stays_within_ec2s_limit_on_filter_values(sandbox, cluster, dry_run):
    for number in range(200):
        spec = {"providerID": f"aws:///us-east-1a/i-{number:017x}"}
        cluster.request("POST", "/api/v1/nodes", {"metadata": {"name": f"node-{number}"}, "spec": spec})
    dry_run()
    sizes = []
    for call in sandbox.aws.calls:
        if call.action == "ec2:DescribeInstances":
            sizes.append(sum(".Value." in name for name in call.params))
    assert 100 < max(sizes) <= 200
