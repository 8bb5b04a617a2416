"""The causes of faults whose fix depends on where the code runs, and the fixes for the Lambda functions.

The command has its own table, since advice about a function's subnets is no help on a laptop.
"""

from enum import Enum, auto


class Cause(Enum):
    AWS_CREDENTIALS = auto()
    AWS_NETWORK = auto()
    AWS_THROTTLING = auto()
    CLUSTER_NETWORK = auto()
    CLUSTER_RIGHTS = auto()
    OUT_OF_TIME = auto()


FIXES = {
    Cause.AWS_CREDENTIALS: "Lambda supplies the credentials, so check that the functions' role still exists.",
    Cause.AWS_NETWORK: "A function in a VPC needs a NAT gateway or that service's VPC endpoint.",
    Cause.AWS_THROTTLING: (
        "The next sweep tries again. For large bursts, set the stack's BatchLaunches to true."
    ),
    Cause.CLUSTER_NETWORK: (
        "If the endpoint is private, give the function SubnetIds in the cluster's VPC and SecurityGroupIds "
        "that the API server admits. If it is public, check its allowed CIDRs and the subnets' NAT gateway."
    ),
    Cause.CLUSTER_RIGHTS: (
        "Apply manifests/rbac.yaml. If an admission policy refused, exempt the group node-labeler."
    ),
    Cause.OUT_OF_TIME: "The next sweep continues the work.",
}
