"""Find everything that was installed for a cluster, under any name and in any state."""

from collections.abc import Sequence
from dataclasses import dataclass

from node_labeler.settings import Settings, stack_name
from node_labeler.tags.clusters import stack_spelling
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.session.account import Account, Stack

# A stack that failed has no outputs. Every release has had these parameters.
_OUR_PARAMETERS = {"ClusterName", "HookName", "KubeconfigSecret", "NodeIdentity"}


@dataclass(frozen=True)
class Installations:
    cluster: str
    """The cluster's name, as the stack spells it."""
    stack_name: str
    """The name that the stack has, or would get."""
    stack: Stack | None
    other_stacks: Sequence[Stack]
    """Any more working stacks that serve the cluster."""
    terraform: Stack | None

    @property
    def deployed(self) -> Stack | None:
        """Return the installation whose settings hold. A stack that was never deployed has none."""
        for installation in (self.stack, self.terraform):
            if installation and installation.parameters:
                return installation
        return None

    @property
    def settings(self) -> Settings:
        """Return the settings of what is installed, or else the defaults."""
        if self.deployed:
            return self.deployed.settings
        return Settings.read({"CLUSTER_NAME": self.cluster})


def find_installations(account: Account) -> Installations:
    """--stack chooses the stack. Without it, the usual name does, or else the cluster's only stack."""
    where = account.where
    described = account.collect("cloudformation:DescribeStacks", "Stacks")
    stacks = {raw["StackName"]: Stack.of(raw) for raw in described if raw["StackStatus"] != "DELETE_COMPLETE"}
    cluster = _cluster_name(where.cluster, stacks.get(where.stack or ""))
    ours = [stack for stack in stacks.values() if _serves(stack, cluster)]

    name = where.stack or stack_name(cluster)
    if not where.stack and not (name in stacks and _may_use(stacks[name], cluster)):
        if len(ours) > 1:
            names = " and ".join(sorted(stack.name for stack in ours))
            raise CannotRun(f"The stacks {names} serve {cluster}. Name one of them with --stack.")
        if ours:
            name = ours[0].name
    stack = stacks.get(name)
    if stack and not _may_use(stack, cluster):
        raise CannotRun(f"The stack {name} is not node-labeler's for {cluster}. Name another with --stack.")

    others = [each for each in ours if each.name != name and each.works]
    terraform = account.terraform_installation(cluster)
    if terraform and terraform.parameters["ClusterName"] != cluster:
        terraform = None
    return Installations(cluster, name, stack, others, terraform)


def _cluster_name(given: str | None, named_stack: Stack | None) -> str:
    if not given and named_stack:
        given = named_stack.parameters.get("ClusterName")
    if not given:
        raise CannotRun("Name the cluster with --cluster.")
    cluster = stack_spelling(given)
    if Settings.read({"CLUSTER_NAME": cluster}).problems:
        raise CannotRun(f"{given!a} is not a cluster's name. Give the name alone, not an ARN or a context.")
    return cluster


def _serves(stack: Stack, cluster: str) -> bool:
    """Other products have a ClusterName parameter too."""
    is_ours = "LaunchFunction" in stack.outputs or stack.parameters.keys() >= _OUR_PARAMETERS
    return is_ours and stack.parameters.get("ClusterName") == cluster


def _may_use(stack: Stack, cluster: str) -> bool:
    """A stack whose first change set never ran is empty, and has no parameters to know it by."""
    is_empty = stack.status == "REVIEW_IN_PROGRESS" and not stack.parameters
    return is_empty or _serves(stack, cluster)
