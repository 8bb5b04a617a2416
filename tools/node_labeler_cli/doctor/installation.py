"""Checks of the stack, and of the cluster as its functions see it."""

import json
from collections.abc import Iterator

from botocore.config import Config

from node_labeler.aws.calls import CONFIG, call
from node_labeler.events import PROBE_EVENT
from node_labeler.reasons import Reason
from node_labeler.settings import stack_name
from node_labeler_cli.account import NO_DEADLINE
from node_labeler_cli.doctor.checks import Patient, Problem, Skip

LOW_CONCURRENCY = 100
GROUP = "node-labeler"


def stack(patient: Patient) -> Iterator[Problem]:
    found, name = patient.stack, stack_name(patient.settings.cluster_name)
    if found is None:
        yield Problem(
            f"There is no stack {name}.", f"Run sam deploy --guided --stack-name {name}, or pass --stack."
        )
        return
    if not found.works or "FAILED" in found.status or "ROLLBACK" in found.status:
        fix = "Read its events in CloudFormation, mend the first failure, and deploy again."
        yield Problem(
            f"The stack {found.name} is {found.status}.",
            fix,
            serious=not found.works or "FAILED" in found.status,
        )
    if patient.settings.dry_run:
        yield Problem("DryRun is on, so no Node is labelled.", "Deploy with DryRun=false.", serious=False)


def access_entry(patient: Patient) -> Iterator[Problem]:
    deployed, name = patient.stack, patient.settings.cluster_name
    if patient.settings.off_eks or not (cluster := patient.account.eks_cluster(name)):
        raise Skip("not on EKS")
    own_mapping = deployed is not None and deployed.parameters.get("CreateAccessEntry") == "false"
    if cluster.get("accessConfig", {}).get("authenticationMode", "CONFIG_MAP") == "CONFIG_MAP":
        if own_mapping:
            raise Skip("the role is mapped in aws-auth; the next check tries it")
        yield Problem(
            "The cluster's authentication mode is CONFIG_MAP, which takes no access entry.",
            f"Run aws eks update-cluster-config --name {name} --access-config "
            "authenticationMode=API_AND_CONFIG_MAP "
            "(it cannot be undone), or deploy with CreateAccessEntry=false and map the role in aws-auth.",
        )
        return
    role = patient.working_stack.outputs["RoleArn"]
    reply = patient.account.find("eks:DescribeAccessEntry", clusterName=name, principalArn=role)
    flags = f"--cluster-name {name} --principal-arn {role} --kubernetes-groups {GROUP}"
    if reply is None:
        fix = f"Unless it is mapped in aws-auth, run aws eks create-access-entry {flags}"
        yield Problem(f"The role {role} has no access entry.", fix, serious=not own_mapping)
    elif GROUP not in reply["accessEntry"].get("kubernetesGroups", []):
        yield Problem(
            f"The role's access entry is not in the group {GROUP}.",
            f"Run aws eks update-access-entry {flags}",
        )


def probe(patient: Patient) -> Iterator[Problem]:
    deployed = patient.working_stack
    client = patient.account.session.client("lambda", config=CONFIG.merge(Config(read_timeout=90)))
    function, payload = deployed.outputs["LaunchFunction"], json.dumps(PROBE_EVENT)
    reply = call(
        "lambda:InvokeFunction", NO_DEADLINE, lambda: client.invoke(FunctionName=function, Payload=payload)
    )
    answer = json.load(reply["Payload"])
    if reply.get("FunctionError"):
        fix = f"Read the log group {deployed.outputs['LogGroup']}, then run sam build and deploy again."
        yield Problem(f"The function crashed: {answer.get('errorMessage')}", fix)
        return
    for result in answer["results"]:
        if result["reason"] != Reason.UP_TO_DATE:
            recreated = (
                "If the entry exists but the role was made again since, delete the entry and create it anew."
            )
            on_eks = result["reason"] == Reason.UNAUTHORIZED and not patient.settings.off_eks
            yield Problem(f"{result['reason']}: {result['message']}", recreated if on_eks else "")


def concurrency(patient: Patient) -> Iterator[Problem]:
    quota = patient.account.ask("lambda:GetAccountSettings")["AccountLimit"]["UnreservedConcurrentExecutions"]
    batches = patient.stack is not None and patient.stack.parameters.get("BatchLaunches") == "true"
    if quota < LOW_CONCURRENCY and not batches:
        yield Problem(
            f"Lambda runs at most {quota} functions at once here. Each launch takes one while it waits, "
            "so a burst "
            "would crowd out the sweep.",
            "Deploy with BatchLaunches=true, or ask Service Quotas for more concurrent executions.",
        )
