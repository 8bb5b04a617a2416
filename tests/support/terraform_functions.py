"""The functions that the Terraform module leaves in an account, by which a command finds it."""

import io
import zipfile

from node_labeler_cli.sandbox.account import CLUSTER


def add_launch_function(sandbox, tags=None, **variables):
    """Return the role and the code, for a test that adds another function."""
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        archive.writestr("app.py", "")
    role = sandbox.aws.client("iam").create_role(RoleName="labeler", AssumeRolePolicyDocument="{}")
    role_and_code = {"Role": role["Role"]["Arn"], "Code": {"ZipFile": code.getvalue()}}
    sandbox.aws.client("lambda").create_function(
        FunctionName=f"node-labeler-{CLUSTER}-launch",
        Runtime="python3.13",
        Handler="app.handler",
        Environment={"Variables": {"CLUSTER_NAME": CLUSTER, **variables}},
        Tags=tags or {},
        **role_and_code,
    )
    return role_and_code
