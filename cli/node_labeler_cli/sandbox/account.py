"""The made-up AWS account, and the environment that confines a process to it."""

import os
from collections.abc import Mapping

ACCOUNT = "123456789012"
REGION = "us-east-1"
CLUSTER = "sandbox"
HOOK = f"node-labeler-{CLUSTER}"

SECRET_KEY = "sandbox"
FUNCTION_KEY = "SANDBOXFUNCTION"
OPERATOR_KEY = "SANDBOXOPERATOR"
SETUP_KEY = "SANDBOXSETUP"
"""The sandbox makes its own calls with this key. They are neither counted nor interfered with."""

FUNCTION_ROLE = f"arn:aws:iam::{ACCOUNT}:role/node-labeler"


def terraform_name(name: str, serial: int = 1) -> str:
    """Return the name that Terraform's modules give a group or node group. A replacement has a new serial."""
    return f"{name}-202601020304050607{serial:08x}"


def aws_environment(endpoint: str, key: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        # A proxy stays set, since programs may have to be fetched through it, but sees none of our traffic.
        "no_proxy": ",".join(
            filter(None, ["127.0.0.1", os.environ.get("no_proxy", os.environ.get("NO_PROXY"))])
        ),
    }


def without_accounts(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment without any variable that could lead to a real account or cluster."""
    return {name: value for name, value in environment.items() if not name.startswith(("AWS_", "KUBECONFIG"))}
