"""Checks that the functions can reach the cluster, and may do their work there."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from node_labeler.reasons import Reason
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.prerequisites import config_map_problem, takes_access_entries
from node_labeler_cli.doctor.problems import Problem, Skip

GROUP = "node-labeler"
"""The Kubernetes group to which the RBAC gives the functions' rights."""
EXPIRY_NOTICE = timedelta(weeks=2)


def access_entry(patient: Patient) -> Iterator[Problem]:
    deployed = patient.stack
    name = patient.settings.cluster_name
    if patient.settings.off_eks:
        raise Skip("not on EKS")
    cluster = patient.account.eks_cluster(name)
    if not cluster:
        raise Skip("not on EKS")

    maps_its_own_role = deployed is not None and deployed.parameters.get("CreateAccessEntry") == "false"
    if not takes_access_entries(cluster):
        if maps_its_own_role:
            raise Skip("the role is mapped in aws-auth; the next check tries it")
        yield config_map_problem(name, patient.how_to_set)
        return

    role = patient.working_stack.outputs["RoleArn"]
    reply = patient.account.find("eks:DescribeAccessEntry", clusterName=name, principalArn=role)
    flags = f"--cluster-name {name} --principal-arn {role} --kubernetes-groups {GROUP}"
    if reply is None:
        fix = f"Unless it is mapped in aws-auth, run aws eks create-access-entry {flags}"
        yield Problem(f"The role {role} has no access entry.", fix, serious=not maps_its_own_role)
    elif GROUP not in reply["accessEntry"].get("kubernetesGroups", []):
        yield Problem(
            f"The role's access entry is not in the group {GROUP}.",
            f"Run aws eks update-access-entry {flags}",
        )


def probe(patient: Patient) -> Iterator[Problem]:
    deployed = patient.working_stack
    reply = patient.probe_reply
    if reply.crashed:
        if deployed.by_terraform:
            deploy = "run node-labeler package and terraform apply again."
        else:
            deploy = f"run {patient.install_command()}"
        yield Problem(
            f"The function crashed: {reply.answer.get('errorMessage')}",
            f"Read the log group {deployed.outputs['LogGroup']}, then {deploy}",
        )
        return

    for result in reply.answer["results"]:
        if result["reason"] == Reason.UP_TO_DATE:
            continue
        fix = ""
        if result["reason"] == Reason.UNAUTHORIZED and not patient.settings.off_eks:
            fix = (
                "If the access entry exists but the role was made again after it, delete the entry and "
                "create a new one."
            )
        yield Problem(f"{result['reason']}: {result['message']}", fix)
    if "credentials_expire" in reply.answer:
        end = datetime.fromisoformat(reply.answer["credentials_expire"]).astimezone(UTC)
        yield from _expiry(patient, end)


def _expiry(patient: Patient, end: datetime) -> Iterator[Problem]:
    now = datetime.now(UTC)
    if end - now >= EXPIRY_NOTICE:
        return
    verb = "expire" if end > now else "expired"
    yield Problem(
        f"The credentials in the secret {patient.settings.kubeconfig_secret} "
        f"{verb} on {end:%Y-%m-%d at %H:%M} UTC. After that, no Node is labelled.",
        "Store a kubeconfig with a new token or certificate in the secret.",
        serious=False,
    )
