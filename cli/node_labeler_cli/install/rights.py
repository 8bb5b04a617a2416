"""Ask IAM whether the operator may make the writes, so that a missing right does not show halfway."""

from collections.abc import Iterator, Mapping

from node_labeler.aws.calls import AwsFailure
from node_labeler_cli.install.bucket import Bucket, prefix_of
from node_labeler_cli.install.installations import Installations
from node_labeler_cli.install.secret import secret_name
from node_labeler_cli.session.account import Account, is_denial


def writes_to_try(
    installations: Installations,
    *,
    new_bucket: Bucket | None,
    makes_secret: bool,
    makes_access_entry: bool,
) -> Iterator[tuple[str, str]]:
    """Yield the first write of each kind, with the end of an ARN such as its resource will have."""
    name, cluster = installations.stack_name, installations.cluster
    yield "cloudformation:CreateChangeSet", f"stack/{name}/id"
    yield "cloudformation:ExecuteChangeSet", f"stack/{name}/id"
    # A bucket that exists may give rights by a policy of its own.
    if new_bucket:
        yield "s3:CreateBucket", new_bucket.name
        yield "s3:PutObject", f"{new_bucket.name}/{prefix_of(cluster)}layer.zip"
    if makes_secret:
        yield "secretsmanager:CreateSecret", f"secret:{secret_name(cluster)}-a1B2c3"
    # A stack that exists may have a service role, whose rights CloudFormation uses in place of ours.
    if installations.stack is None:
        yield "iam:CreateRole", f"role/{name}-Role-id"
        yield "lambda:CreateFunction", f"function:{name}-SweepFunction-id"
        yield "events:PutRule", f"rule/{name}-LaunchRule-id"
        yield "sqs:CreateQueue", f"{name}-DeadLetters-id"
        yield "logs:CreateLogGroup", f"log-group:{name}-Logs-id:*"
        yield "cloudwatch:PutMetricAlarm", f"alarm:{name}-SweepAlarm-id"
        if makes_access_entry:
            yield "eks:CreateAccessEntry", f"cluster/{cluster}"


def denied_writes(account: Account, writes: Mapping[str, str]) -> list[str] | None:
    """Return the actions that are surely denied, or None if we may not ask."""
    caller = account.ask("sts:GetCallerIdentity")["Arn"]
    try:
        principal = _principal_of(account, caller)
        if principal is None:
            return []
        return [action for action in writes if _is_denied(account, principal, action, writes[action])]
    except AwsFailure as failure:
        if is_denial(failure):
            return None
        raise


def _principal_of(account: Account, caller: str) -> str | None:
    """Only a user or a role has policies to simulate. A session's ARN lacks its role's path."""
    _, _, service, _, _, resource = caller.split(":", 5)
    if service == "iam" and resource.startswith("user/"):
        return caller
    if resource.startswith("assumed-role/"):
        return str(account.ask("iam:GetRole", RoleName=resource.split("/")[1])["Role"]["Arn"])
    return None


def _is_denied(account: Account, principal: str, action: str, resource: str) -> bool:
    _, partition, _, _, owner, _ = principal.split(":", 5)
    service = action.partition(":")[0]
    place = {"s3": ":", "iam": f":{owner}"}.get(service, f"{account.region}:{owner}")
    (result,) = account.ask(
        "iam:SimulatePrincipalPolicy",
        PolicySourceArn=principal,
        ActionNames=[action],
        ResourceArns=[f"arn:{partition}:{service}:{place}:{resource}"],
    )["EvaluationResults"]
    # The simulator misjudges an organisation's policies that have conditions, and cannot know a real
    # request's context. A denial that may come from either is left to the real call.
    by_organisation = result.get("OrganizationsDecisionDetail", {}).get("AllowedByOrganizations") is False
    is_unsure = by_organisation or bool(result.get("MissingContextValues"))
    return result["EvalDecision"] != "allowed" and not is_unsure
