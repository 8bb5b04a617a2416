"""Read all that `install` needs to know. Nothing here writes."""

from collections.abc import Mapping
from typing import Any

from node_labeler.aws.calls import AwsFailure
from node_labeler.aws.kubeconfig import BadKubeconfig, parse_kubeconfig
from node_labeler.kube.api import Api
from node_labeler.model import Access
from node_labeler.timing import system_clock
from node_labeler_cli.doctor.prerequisites import read_quota, takes_access_entries
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.install.bucket import Bucket
from node_labeler_cli.install.facts import Discovery, EksFacts, OffEksFacts, Presence, RbacFacts
from node_labeler_cli.install.installations import Installations
from node_labeler_cli.install.marks import has_our_tag
from node_labeler_cli.install.objects import may, read_object
from node_labeler_cli.install.parameters import given_values, ids_in
from node_labeler_cli.install.placement import why_in_vpc
from node_labeler_cli.install.rbac import rbac_objects, rehearse_rbac
from node_labeler_cli.install.read_network import read_network, read_nodes
from node_labeler_cli.install.request import InstallRequest
from node_labeler_cli.install.rights import denied_writes, writes_to_try
from node_labeler_cli.install.secret import secret_name
from node_labeler_cli.install.service_account import service_account
from node_labeler_cli.session.account import NO_DEADLINE, Account, is_denial


def discover(account: Account, api: Api, installations: Installations, request: InstallRequest) -> Discovery:
    given = given_values(request, installations)
    cluster = _read_cluster(account, api, given)
    keeps_token = isinstance(cluster, OffEksFacts) and cluster.keeps_token
    if request.server and not keeps_token:
        raise CannotRun(
            "--server is only for the kubeconfig that install stores for a cluster off EKS. Leave it out."
        )

    vpc_id = given.get("VpcId", "")
    if isinstance(cluster, EksFacts):
        vpc_id = cluster.vpc_id
    nodes = read_nodes(account, api, vpc_id)
    if not vpc_id and len(nodes.vpc_ids) == 1:
        (vpc_id,) = nodes.vpc_ids

    network = None
    subnet_ids, group_ids = ids_in(given.get("SubnetIds", "")), ids_in(given.get("SecurityGroupIds", ""))
    if vpc_id and (subnet_ids or group_ids or why_in_vpc(cluster, request.server)):
        network = read_network(account, vpc_id, subnet_ids, group_ids)

    rbac = RbacFacts(to_apply=[], refusal=None)
    if request.applies_rbac:
        rbac = rehearse_rbac(api, rbac_objects(for_token=keeps_token))

    bucket = Bucket.of(account)
    bucket_presence = _presence_of(bucket)
    writes = writes_to_try(
        installations,
        new_bucket=bucket if bucket_presence is Presence.MISSING else None,
        makes_secret=keeps_token and _lacks_secret(cluster),
        makes_access_entry=isinstance(cluster, EksFacts) and given.get("CreateAccessEntry") != "false",
    )
    return Discovery(
        now=system_clock(),
        installations=installations,
        cluster=cluster,
        nodes=nodes,
        network=network,
        rbac=rbac,
        bucket_name=bucket.name,
        bucket=bucket_presence,
        concurrency_quota=read_quota(account),
        denied_writes=denied_writes(account, dict(writes)),
    )


def _lacks_secret(cluster: EksFacts | OffEksFacts) -> bool:
    return isinstance(cluster, OffEksFacts) and cluster.secret is Presence.MISSING


def _read_cluster(account: Account, api: Api, given: Mapping[str, str]) -> EksFacts | OffEksFacts:
    name = given["ClusterName"]
    secret = given.get("KubeconfigSecret")
    if not secret and (eks := account.eks_cluster(name)):
        return _eks_facts(eks)
    return _read_off_eks(account, api, secret or secret_name(name), secret_name(name))


def _eks_facts(cluster: Mapping[str, Any]) -> EksFacts:
    network = cluster["resourcesVpcConfig"]
    return EksFacts(
        vpc_id=network.get("vpcId", ""),
        subnet_ids=network.get("subnetIds", []),
        security_group=network.get("clusterSecurityGroupId", ""),
        is_public=network.get("endpointPublicAccess", True),
        is_private=network.get("endpointPrivateAccess", False),
        admits_everyone="0.0.0.0/0" in (network.get("publicAccessCidrs") or ["0.0.0.0/0"]),
        takes_access_entries=takes_access_entries(cluster),
    )


def _read_off_eks(account: Account, api: Api, secret_id: str, our_name: str) -> OffEksFacts:
    described = account.find("secretsmanager:DescribeSecret", SecretId=secret_id)
    stored = None
    if described is None:
        secret = Presence.MISSING
    elif described["Name"] == our_name and has_our_tag(described.get("Tags", [])):
        secret = Presence.OURS
        if not described.get("DeletedDate"):
            stored = _stored_access(account, secret_id)
    else:
        secret = Presence.THEIRS
    keeps_token = secret is Presence.OURS or (secret is Presence.MISSING and secret_id == our_name)

    manifest = service_account()
    may_make_token = keeps_token and may(api, "get", manifest) and may(api, "create", manifest, "token")
    found = read_object(api, manifest) if may_make_token else None
    if may_make_token and found is None:
        may_make_token = may(api, "create", manifest)
    return OffEksFacts(
        own_access=api.source.get(NO_DEADLINE),
        secret=secret,
        keeps_token=keeps_token,
        stored_access=stored,
        account_uid=found["metadata"]["uid"] if found else None,
        may_make_token=may_make_token,
    )


def _stored_access(account: Account, secret_id: str) -> Access | None:
    reply = account.find("secretsmanager:GetSecretValue", SecretId=secret_id) or {}
    try:
        return parse_kubeconfig(reply.get("SecretString", ""))
    except BadKubeconfig:
        return None


def _presence_of(bucket: Bucket) -> Presence:
    try:
        tags = bucket.tags()
    except AwsFailure as failure:
        if is_denial(failure):
            return Presence.DENIED
        raise
    if tags is None:
        return Presence.MISSING
    return Presence.OURS if has_our_tag(tags) else Presence.THEIRS
