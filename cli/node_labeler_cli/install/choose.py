"""Turn what was found into the stack's parameters, the work to do, and what stands in its way. No I/O."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from node_labeler import __version__
from node_labeler.model import Access
from node_labeler_cli.doctor.prerequisites import config_map_problem, quota_problem
from node_labeler_cli.doctor.problems import Problem
from node_labeler_cli.install import service_account
from node_labeler_cli.install.facts import Discovery, EksFacts, OffEksFacts, Presence
from node_labeler_cli.install.parameters import FoundValue, given_values, new_defaults, settings_of
from node_labeler_cli.install.placement import Choices, choose_placement, ip_address_in
from node_labeler_cli.install.request import InstallRequest
from node_labeler_cli.install.secret import secret_name
from node_labeler_cli.install.stack_state import stack_problem, to_update
from node_labeler_cli.install.template import broken_constraint, parameter_defaults
from node_labeler_cli.install.token import functions_address, why_renew
from node_labeler_cli.session.account import Stack


@dataclass(frozen=True)
class TokenRenewal:
    address: Access
    reason: str
    is_first: bool


@dataclass(frozen=True, kw_only=True)
class InstallPlan:
    request: InstallRequest
    facts: Discovery
    parameters: Mapping[str, str]
    """Every parameter of the template."""
    found: Mapping[str, FoundValue]
    renewal: TokenRenewal | None
    problems: Sequence[Problem]
    """Each of these stops the install."""
    warnings: Sequence[Problem]

    @property
    def cluster(self) -> str:
        return self.facts.installations.cluster

    @property
    def stack_name(self) -> str:
        return self.facts.installations.stack_name

    @property
    def stack_to_update(self) -> Stack | None:
        return to_update(self.facts.installations.stack)

    @property
    def keeps_token(self) -> bool:
        return isinstance(self.facts.cluster, OffEksFacts) and self.facts.cluster.keeps_token

    @property
    def changes_behaviour(self) -> bool:
        """Say whether the functions will be new, or of another version, or have other settings."""
        stack = self.stack_to_update
        return stack is None or stack.version != __version__ or stack.settings != settings_of(self.parameters)


def choose(request: InstallRequest, facts: Discovery) -> InstallPlan:
    given = given_values(request, facts.installations)
    choices = choose_placement(facts, given, request.server)
    renewal = None
    if isinstance(facts.cluster, OffEksFacts):
        _choose_off_eks(choices, facts, facts.cluster, given)
        renewal = _choose_renewal(choices, request, facts, facts.cluster)

    found = new_defaults(request, facts.installations) | choices.found
    parameters = parameter_defaults() | given
    for name, finding in found.items():
        parameters[name] = finding.value

    concerns = [
        *_of_installations(facts),
        *_of_values(parameters),
        *_of_authentication(facts, parameters),
        *choices.problems,
        *_of_rbac(request, facts),
        *_of_aws_rights(facts),
        *_of_bucket(facts),
        *_of_quota(facts, parameters),
    ]
    return InstallPlan(
        request=request,
        facts=facts,
        parameters=parameters,
        found=found,
        renewal=renewal,
        problems=[each for each in concerns if each.serious],
        warnings=[each for each in concerns if not each.serious],
    )


def _choose_off_eks(
    choices: Choices, facts: Discovery, cluster: OffEksFacts, given: Mapping[str, str]
) -> None:
    if not given.get("KubeconfigSecret"):
        name = secret_name(facts.installations.cluster)
        reason = "The cluster is not on EKS, so the functions reach it with a ServiceAccount's token."
        choices.found["KubeconfigSecret"] = FoundValue(name, reason)
        if cluster.secret is Presence.THEIRS:
            cause = f"The secret {name} exists, and install did not make it."
            fix = f"To use it as it is, pass --set KubeconfigSecret={name}. Otherwise delete it."
            choices.problems.append(Problem(cause, fix))
    elif cluster.secret is Presence.MISSING and not cluster.keeps_token:
        cause = f"There is no secret {given['KubeconfigSecret']}."
        fix = "Create it, or pass --set KubeconfigSecret= so that install makes its own."
        choices.problems.append(Problem(cause, fix))

    if given.get("VpcId"):
        return
    if len(facts.nodes.vpc_ids) == 1:
        (vpc_id,) = facts.nodes.vpc_ids
        choices.found["VpcId"] = FoundValue(vpc_id, "The Nodes' instances are found only there.")
    else:
        cause = "No Node's instance was found, so nothing shows the cluster's VPC."
        if facts.nodes.vpc_ids:
            cause = f"The Nodes' instances are found in {len(facts.nodes.vpc_ids)} VPCs."
        choices.problems.append(Problem(cause, "Name the cluster's VPC with --set VpcId=ID."))


def _choose_renewal(
    choices: Choices, request: InstallRequest, facts: Discovery, cluster: OffEksFacts
) -> TokenRenewal | None:
    if not cluster.keeps_token:
        return None
    if not cluster.may_make_token:
        cause = f"You may not make a token for the ServiceAccount {service_account.TITLE}."
        fix = "Pass an administrator's --context, or store a kubeconfig and pass --set KubeconfigSecret=NAME."
        choices.problems.append(Problem(cause, fix))
    address = functions_address(cluster, request.server)
    is_a_guess = request.server is None and cluster.stored_access is None
    if is_a_guess and not _works_elsewhere(address.server):
        cause = f"The kubeconfig's server is {address.server}, which the functions cannot use."
        fix = "Pass --server URL, with an address that other machines reach and that its certificate names."
        choices.problems.append(Problem(cause, fix))
    if not address.ca and not cluster.own_access.verify:
        cause = "The kubeconfig skips the check of the server's certificate, which the functions never do."
        choices.problems.append(Problem(cause, "Pass a kubeconfig that has the certificate authority."))
    reason = why_renew(cluster, address, facts.now)
    if reason is None:
        return None
    return TokenRenewal(address, reason, is_first=cluster.stored_access is None)


def _works_elsewhere(server: str) -> bool:
    url = urlsplit(server)
    if url.scheme != "https" or url.hostname == "localhost":
        return False
    address = ip_address_in(server)
    return address is None or not (address.is_loopback or address.is_unspecified)


def _of_installations(facts: Discovery) -> Iterator[Problem]:
    installations = facts.installations
    if installations.terraform:
        yield Problem(
            f"The {installations.terraform.title} already serves {installations.cluster}.",
            "Change it with terraform apply. To move to a stack, destroy the module first.",
        )
    if problem := stack_problem(installations.stack):
        yield problem
    for other in installations.other_stacks:
        yield Problem(
            f"The stack {other.name} also serves the cluster, and each can undo the other's work.",
            f"Keep one. To delete that one, run node-labeler uninstall --stack {other.name}",
            serious=False,
        )


def _of_values(parameters: Mapping[str, str]) -> Iterator[Problem]:
    """A stack may have a value that its own template allowed, and that this one does not."""
    is_valid = True
    for name, value in parameters.items():
        if constraint := broken_constraint(name, value):
            is_valid = False
            yield Problem(f"The stack's {name} {constraint}.", f"Change it with --set {name}=VALUE.")
    # A missing VPC has a problem of its own.
    if is_valid:
        for message in settings_of({**parameters, "KubeconfigSecret": ""}).problems:
            yield Problem(message, "Change it with --set.")


def _of_authentication(facts: Discovery, parameters: Mapping[str, str]) -> Iterator[Problem]:
    cluster = facts.cluster
    if not isinstance(cluster, EksFacts) or cluster.takes_access_entries:
        return
    if parameters["CreateAccessEntry"] == "true":
        yield config_map_problem(facts.installations.cluster, _how_to_set)


def _of_rbac(request: InstallRequest, facts: Discovery) -> Iterator[Problem]:
    if facts.rbac.refusal:
        yield Problem(
            f"You may not apply the RBAC. {facts.rbac.refusal}",
            "Pass a cluster administrator's --profile or --context. Or pass --no-rbac, and have someone "
            "apply what node-labeler manifests prints.",
        )
    if not request.applies_rbac and isinstance(facts.cluster, OffEksFacts) and facts.cluster.keeps_token:
        yield Problem(
            f"With --no-rbac, nothing gives the ServiceAccount {service_account.TITLE} its rights.",
            "Add it as a subject to both bindings that node-labeler manifests prints.",
            serious=False,
        )


def _of_aws_rights(facts: Discovery) -> Iterator[Problem]:
    if facts.denied_writes is None:
        yield Problem(
            "IAM would not say what you may do, so a missing right will show only at its step.",
            "To have your rights checked first, allow iam:GetRole and iam:SimulatePrincipalPolicy.",
            serious=False,
        )
    elif facts.denied_writes:
        yield Problem(
            f"You may not call {', '.join(facts.denied_writes)}.",
            "Allow what policies/installer.json lists, or choose other credentials with --profile.",
        )


def _of_bucket(facts: Discovery) -> Iterator[Problem]:
    if facts.bucket is Presence.DENIED:
        yield Problem(
            f"You may not read the bucket {facts.bucket_name}, or another account owns it.",
            "Allow what policies/installer.json lists. If the bucket is not yours, install with sam deploy "
            "or Terraform.",
        )
    elif facts.bucket is Presence.THEIRS:
        yield Problem(
            f"The bucket {facts.bucket_name} is this account's, but install did not make it. It will hold "
            "the package, with its settings as they are.",
            "Check that only administrators can write to it.",
            serious=False,
        )


def _of_quota(facts: Discovery, parameters: Mapping[str, str]) -> Iterator[Problem]:
    # Batching would spare the quota, but it makes taints late. So that choice is left to the operator.
    if problem := quota_problem(facts.concurrency_quota, parameters, _how_to_set):
        yield replace(problem, serious=False)


def _how_to_set(parameter: str, value: str) -> str:
    return f"pass --set {parameter}={value}"
