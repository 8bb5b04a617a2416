"""Choose the steps of an uninstall, what to warn of, and what to refuse. No I/O."""

from collections.abc import Sequence

from node_labeler.own_keys import GATE
from node_labeler.tags.resolver import Inherited, read_next_policy
from node_labeler_cli.install.uninstall.model import (
    Footprint,
    PoolToLeave,
    Removal,
    RemovalStep,
    TagHolder,
)
from node_labeler_cli.terminal import count

_IN_KUBERNETES = {RemovalStep.ADMISSION_POLICY, RemovalStep.RBAC, RemovalStep.GATES, RemovalStep.RECORDS}


def decide_removal(footprint: Footprint, *, purge: bool, force: bool) -> Removal:
    if footprint.others:
        return _only_the_stack(footprint, purge=purge, force=force)

    steps = _steps(footprint, purge=purge)
    warnings = [*footprint.unread, *_warnings(footprint, purge=purge)]
    refusals = _protection(footprint) + _missing_rights(footprint, steps) + _unsafe_purge(footprint, steps)
    objections = []
    if steps or footprint.is_installed:
        objections = _gate_objection(footprint) + _unknown_cluster(footprint, steps)
    if force:
        warnings += objections
    else:
        refusals += _with_way_out(objections)
    leaves_module = footprint.installations.terraform is not None
    return Removal(steps=steps, warnings=warnings, refusals=refusals, leaves_module=leaves_module)


def tag_holders(footprint: Footprint) -> list[TagHolder]:
    """List what has tags of ours, other than the groups."""
    holders = list(footprint.in_pools.tagged_node_groups)
    if footprint.tagged_cluster:
        holders.append(footprint.tagged_cluster)
    return holders


def _only_the_stack(footprint: Footprint, *, purge: bool, force: bool) -> Removal:
    """Everything else is shared with the installation that stays."""
    others = " and the ".join(footprint.others)
    warnings = [f"The cluster is also served by the {others}, so the hooks, the RBAC and the gates stay."]
    if purge:
        warnings.append("For the same reason, --purge deletes no tag and no record.")
    stack = footprint.installations.stack
    if stack is None:
        warnings.insert(0, f"There is no stack {footprint.installations.stack_name}.")
        return Removal(steps=[], warnings=warnings, refusals=[])

    refusals = _protection(footprint)
    objections = []
    if footprint.in_pools.hooked and not footprint.others_answer_hook:
        objections.append(
            f"Only this stack answers the hook {footprint.settings.hook_name}, which is on "
            f"{', '.join(footprint.in_pools.hooked)}. Their launches would wait for it in vain. For each, "
            f"first run node-labeler unenroll GROUP --stack {stack.name} --keep-tags --apply."
        )
    if force:
        warnings += objections
    else:
        refusals += _with_way_out(objections)
    return Removal(steps=[RemovalStep.STACK], warnings=warnings, refusals=refusals)


def _steps(footprint: Footprint, *, purge: bool) -> list[RemovalStep]:
    """The tags go after the RBAC, so that the functions cannot take from a Node what a deleted tag gave."""
    steps = _steps_that_stop_the_labeler(footprint)
    if purge:
        steps += _steps_that_purge(footprint)
    return steps + _steps_that_clear_the_account(footprint)


def _steps_that_stop_the_labeler(footprint: Footprint) -> list[RemovalStep]:
    kubernetes = footprint.kubernetes
    steps = []
    if kubernetes and kubernetes.admission_policy:
        steps.append(RemovalStep.ADMISSION_POLICY)
    if footprint.in_pools.hooked:
        steps.append(RemovalStep.HOOKS)
    # Launch can add a gate until the RBAC is gone. So the gates come after it, even if there is none now.
    if kubernetes and kubernetes.rbac:
        steps.append(RemovalStep.RBAC)
    if kubernetes and (kubernetes.gated_nodes or kubernetes.rbac or kubernetes.admission_policy):
        steps.append(RemovalStep.GATES)
    return steps


def _steps_that_purge(footprint: Footprint) -> list[RemovalStep]:
    kubernetes = footprint.kubernetes
    steps = []
    if footprint.in_pools.tagged_groups or tag_holders(footprint):
        steps.append(RemovalStep.TAGS)
    if kubernetes and (kubernetes.recorded_nodes or kubernetes.rbac):
        steps.append(RemovalStep.RECORDS)
    return steps


def _steps_that_clear_the_account(footprint: Footprint) -> list[RemovalStep]:
    packages = footprint.packages
    steps = []
    if footprint.installations.stack:
        steps.append(RemovalStep.STACK)
    if footprint.our_secret:
        steps.append(RemovalStep.SECRET)
    if packages and (packages.ours or not packages.others):
        steps.append(RemovalStep.PACKAGES)
    # This is last, so that an interface that never goes holds up nothing else.
    if footprint.interface_patterns:
        steps.append(RemovalStep.NETWORK_INTERFACES)
    return steps


def _warnings(footprint: Footprint, *, purge: bool) -> list[str]:
    warnings = []
    if footprint.is_installed:
        for pool in footprint.in_pools.pools:
            if taints := _taints_from_tags(pool, footprint):
                warnings.append(
                    f"The next Nodes of {pool.name} will not get {', '.join(taints)} from the labeler. "
                    "Unless the pool registers its Nodes with a taint, any pod may run there."
                )
    if footprint.kubernetes and footprint.kubernetes.gated_nodes:
        gated = count(len(footprint.kubernetes.gated_nodes), "gated Node")
        warnings.append(f"{gated} will take pods without the labels and taints that the gate waits for.")
    secret = footprint.our_secret
    if secret and secret.tags and not purge:
        tags = "; ".join(f"{key}={value}" for key, value in sorted(secret.tags.items()))
        warnings.append(f"The cluster's tags are on {secret.title}, and go with it: {tags}")
    if purge and footprint.in_pools.unclaimed_groups:
        warnings.append(
            f"Nothing shows which cluster these groups are in, so their tags stay: "
            f"{', '.join(footprint.in_pools.unclaimed_groups)}. For each of this cluster's, run "
            f"node-labeler unenroll GROUP --cluster {footprint.settings.cluster_name} --apply."
        )
    return warnings


def _taints_from_tags(pool: PoolToLeave, footprint: Footprint) -> list[str]:
    """Return the taints that the pool's next Node gets, or may get, from the labeler alone."""
    settings = footprint.settings
    if settings.read_cluster_tags:
        inherited = Inherited(
            group=pool.group, node_group=pool.node_group, cluster_tags=footprint.cluster_tags
        )
    else:
        inherited = Inherited(group=pool.group, node_group=None, cluster_tags=None)
    policy = read_next_policy(pool.instance_tags, inherited, settings, footprint.today)
    taints = set()
    for wish in [*policy.wishes.values(), *policy.may_get]:
        if wish.entry.effect and wish.entry not in pool.own_taints:
            taints.add(str(wish.entry))
    return sorted(taints)


def _with_way_out(objections: Sequence[str]) -> list[str]:
    return [f"{objection} To go on anyway, pass --force." for objection in objections]


def _gate_objection(footprint: Footprint) -> list[str]:
    places = footprint.in_pools.gate_places
    if not places:
        return []
    message = (
        f"New Nodes still get the gate from {' and '.join(places)}. With nothing to lift it, they would take "
        f"no pods. Remove the taint {GATE} there."
    )
    return [message]


def _unknown_cluster(footprint: Footprint, steps: Sequence[RemovalStep]) -> list[str]:
    """Off EKS, a mistyped name would otherwise take the RBAC from an installation that is at work."""
    is_known = (
        footprint.is_installed or footprint.is_on_eks or footprint.our_secret or footprint.in_pools.hooked
    )
    if is_known or _IN_KUBERNETES.isdisjoint(steps):
        return []
    message = (
        f"Nothing is installed for {footprint.settings.cluster_name} in this account and region, so what is "
        "in the kubeconfig's cluster may belong to another installation. Check --cluster, --region and "
        "--context."
    )
    return [message]


def _protection(footprint: Footprint) -> list[str]:
    if not footprint.is_protected:
        return []
    message = (
        "The stack has termination protection. Turn it off with aws cloudformation "
        "update-termination-protection --no-enable-termination-protection "
        f"--stack-name {footprint.installations.stack_name}"
    )
    return [message]


def _missing_rights(footprint: Footprint, steps: Sequence[RemovalStep]) -> list[str]:
    kubernetes = footprint.kubernetes
    if kubernetes is None:
        return []
    missing = [f"delete the {title}" for title in kubernetes.may_not_delete]
    if not kubernetes.may_patch_nodes and not _IN_KUBERNETES.isdisjoint(steps):
        missing.append("patch Nodes")
    if not missing:
        return []
    fix = "Connect as a cluster administrator, with --context or --profile."
    return [f"You may not {', or '.join(missing)}. {fix}"]


def _unsafe_purge(footprint: Footprint, steps: Sequence[RemovalStep]) -> list[str]:
    """The functions may well reach a cluster that we cannot, and its RBAC then stays."""
    may_exist = footprint.is_on_eks or footprint.settings.off_eks
    may_still_write = footprint.kubernetes is None and may_exist
    deployed = footprint.installations.deployed
    lacks_brake = deployed is not None and not deployed.has_brake
    if not (RemovalStep.TAGS in steps and may_still_write and lacks_brake):
        return []
    message = (
        "The installation's MaxRemovals is not 0, and its RBAC cannot be deleted. So deleting the tags could "
        "take the labels and taints from every Node. Uninstall without --purge first, and then with it."
    )
    return [message]
