"""What `uninstall` tells the operator: the steps that it will take, their progress, and what is left."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from node_labeler.settings import stack_name
from node_labeler_cli.install.objects import title_of
from node_labeler_cli.install.progress import long_step
from node_labeler_cli.install.uninstall.decide import tag_holders
from node_labeler_cli.install.uninstall.model import Footprint, Removal, RemovalStep
from node_labeler_cli.terminal import console, count, note, prose, warn

MOST_NAMES = 10

_TITLES = {
    RemovalStep.ADMISSION_POLICY: "Delete the admission policy",
    RemovalStep.HOOKS: "Remove the hooks",
    RemovalStep.RBAC: "Delete the RBAC",
    RemovalStep.GATES: "Lift the gates",
    RemovalStep.TAGS: "Delete the tags",
    RemovalStep.RECORDS: "Delete the labeler's records on Nodes",
    RemovalStep.STACK: "Delete the stack",
    RemovalStep.SECRET: "Delete the secret",
    RemovalStep.PACKAGES: "Delete the packages",
    RemovalStep.NETWORK_INTERFACES: "Wait for Lambda's network interfaces",
}


def show_removal(removal: Removal, footprint: Footprint) -> None:
    out = console()
    cluster = footprint.installations.cluster
    if removal.steps:
        prose(out, f"Uninstalling from {cluster} takes these steps:", "bold")
        for number, step in enumerate(removal.steps, start=1):
            prose(out, f"{number}. {_TITLES[step]}: {_details(step, footprint)}.", indent=2)
        prose(out, _what_stays(removal, footprint))
    else:
        prose(out, f"There is nothing to remove from {cluster}.")
    for warning in removal.warnings:
        warn(warning)
    for refusal in removal.refusals:
        note(f"Refused: {refusal}", "red")
    if removal.refusals:
        note("Nothing was changed.")


@contextmanager
def showing_step(step: RemovalStep, footprint: Footprint) -> Iterator[Callable[[str], None]]:
    title = _TITLES[step]
    try:
        with long_step(title) as report:
            yield report
    except BaseException:
        note(f"Stopped at: {title}. {_how_to_go_on(footprint)}", "yellow")
        raise
    prose(console(), f"Done: {title}.", "green")


def show_end(removal: Removal, footprint: Footprint) -> None:
    out = console()
    installations = footprint.installations
    if removal.leaves_module:
        prose(
            out,
            "Terraform made this installation, so now destroy the module, with any group modules. An apply "
            'would put the hooks back. In a VPC, first follow "Before you destroy it" in its README.',
            "bold",
        )
    elif removal.steps and footprint.others:
        prose(out, f"The stack {installations.stack_name} is deleted.", "bold")
    elif removal.steps:
        prose(out, f"node-labeler is uninstalled from {installations.cluster}.", "bold")


def _how_to_go_on(footprint: Footprint) -> str:
    """Once the stack is gone, a run that does not name it would find another installation, or no name."""
    installations = footprint.installations
    advice = "To go on from there, run the command again"
    if footprint.others or installations.stack_name != stack_name(installations.cluster):
        return f"{advice}, with --cluster {installations.cluster} --stack {installations.stack_name}."
    return f"{advice}."


def _what_stays(removal: Removal, footprint: Footprint) -> str:
    if RemovalStep.TAGS in removal.steps:
        return "Nodes keep their labels and taints. Tags on instances and in launch templates stay."
    if footprint.in_pools.tagged_groups or tag_holders(footprint):
        return "Nodes keep their labels and taints, and the tags stay."
    return "Nodes keep their labels and taints."


def _details(step: RemovalStep, footprint: Footprint) -> str:  # noqa: C901 - one case for each step.
    kubernetes = footprint.kubernetes
    match step:
        case RemovalStep.ADMISSION_POLICY if kubernetes:
            return _listed([title_of(each) for each in kubernetes.admission_policy])
        case RemovalStep.HOOKS:
            return _hooks(footprint)
        case RemovalStep.RBAC if kubernetes:
            return _listed([title_of(each) for each in kubernetes.rbac])
        case RemovalStep.GATES if kubernetes:
            return _listed(kubernetes.gated_nodes) or "no Node has one now"
        case RemovalStep.TAGS:
            groups = [f"the group {name}" for name in footprint.in_pools.tagged_groups]
            return "from " + ", ".join(groups + [holder.title for holder in tag_holders(footprint)])
        case RemovalStep.RECORDS if kubernetes:
            return f"from {count(len(kubernetes.recorded_nodes), 'Node')}"
        case RemovalStep.STACK:
            return f"{footprint.installations.stack_name}, with its logs"
        case RemovalStep.SECRET if footprint.our_secret:
            return f"{footprint.our_secret.title}, which install made"
        case RemovalStep.PACKAGES if footprint.packages:
            packages = footprint.packages
            objects = f"{count(packages.ours, 'object')} in the bucket {packages.bucket}"
            return objects if packages.others else f"{objects}, and then the bucket"
        case RemovalStep.NETWORK_INTERFACES:
            return "this can take 20 minutes"
    raise AssertionError(f"{step} was chosen with nothing to remove.")


def _hooks(footprint: Footprint) -> str:
    hooked = footprint.in_pools.hooked
    text = f"{footprint.settings.hook_name}, from {_listed(list(hooked))}"
    if waiting := sum(map(len, hooked.values())):
        text += f", after releasing {count(waiting, 'waiting instance')}"
    return text


def _listed(names: Sequence[str]) -> str:
    text = ", ".join(names[:MOST_NAMES])
    if len(names) > MOST_NAMES:
        text += f" and {len(names) - MOST_NAMES:,} more"
    return text
