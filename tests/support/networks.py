"""Give the sandbox's VPC the subnets, routes and endpoints that real clusters have."""

from itertools import count

from node_labeler_cli.sandbox.account import REGION


class SandboxNetwork:
    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._blocks = count(100)
        self.ec2, self.vpc_id = sandbox.aws.client("ec2"), sandbox.aws.vpc_id
        self.config = sandbox.aws.eks.resources_vpc_config
        self.cluster_group = self.security_group("cluster")
        self.config["clusterSecurityGroupId"] = self.cluster_group

    def security_group(self, name):
        return self.ec2.create_security_group(GroupName=name, Description=name, VpcId=self.vpc_id)["GroupId"]

    def endpoint(self, *, public, private, cidrs=("0.0.0.0/0",)):
        self.config.update(
            endpointPublicAccess=public, endpointPrivateAccess=private, publicAccessCidrs=list(cidrs)
        )

    def subnet(self, zone="a", route="nat", *, node=True):
        """A subnet with a Node in it, or else one of the control plane's."""
        made = self.ec2.create_subnet(
            VpcId=self.vpc_id, CidrBlock=f"10.0.{next(self._blocks)}.0/24", AvailabilityZone=REGION + zone
        )
        subnet_id = made["Subnet"]["SubnetId"]
        if route:
            table = self.ec2.create_route_table(VpcId=self.vpc_id)["RouteTable"]["RouteTableId"]
            self.ec2.associate_route_table(RouteTableId=table, SubnetId=subnet_id)
            self.add_default_route(table, route, subnet_id)
        if node:
            self._sandbox.instance(subnet_id=subnet_id).register()
        else:
            self.config["subnetIds"].append(subnet_id)
        return subnet_id

    def add_default_route(self, table, kind, subnet_id):
        ec2 = self.ec2
        if kind == "nat":
            target = {
                "NatGatewayId": ec2.create_nat_gateway(SubnetId=subnet_id)["NatGateway"]["NatGatewayId"]
            }
        elif kind == "transit":
            target = {"TransitGatewayId": ec2.create_transit_gateway()["TransitGateway"]["TransitGatewayId"]}
        else:
            target = {"GatewayId": ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]}
        ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", **target)

    def interface_endpoints(self, *services, private_dns=True):
        for service in services:
            self.ec2.create_vpc_endpoint(
                VpcId=self.vpc_id,
                VpcEndpointType="Interface",
                ServiceName=f"com.amazonaws.{REGION}.{service}",
                PrivateDnsEnabled=private_dns,
            )
