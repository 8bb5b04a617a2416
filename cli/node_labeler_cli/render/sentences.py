"""Put a preview into words. Every format says the same things."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from node_labeler.decide.plan import Change
from node_labeler.model import Entry, Kind
from node_labeler_cli.preview.losses import Losses
from node_labeler_cli.preview.model import Preview
from node_labeler_cli.preview.new_nodes import NewNodes
from node_labeler_cli.preview.objections import Objection
from node_labeler_cli.preview.workloads.find import Workload
from node_labeler_cli.terminal import count


def headline(preview: Preview) -> str:
    """Say in one line whether it is safe to merge the proposal, or with none, to sweep."""
    action = "merge" if preview.proposal else "sweep"
    verdict = preview.verdict
    if verdict.objections:
        return f"Not safe to {action}: {'; '.join(map(_clause, verdict.objections))}."
    if preview.proposal and preview.selection.instances:
        return "Safe for the selected instances. To judge the whole edit, leave out --instance."
    if preview.proposal and preview.proposal.is_empty:
        return "Safe to merge: the plan changes no tag that matters to this cluster's Nodes."
    # A reviewer must see the cost of what is allowed too.
    if verdict.homeless_workloads:
        workloads = count(verdict.homeless_workloads, "workload")
        return f"Safe to {action} as to tags, but {workloads} would fit no present Node."
    if verdict.going_nodes:
        return f"Safe to {action} as to tags, but {count(verdict.going_nodes, 'Node')} would go."
    if verdict.changing_nodes:
        nodes = count(verdict.changing_nodes, "Node")
        return f"Safe to {action}: {nodes} would change, with no unapproved loss."
    if preview.new_nodes:
        pools = count(len(preview.new_nodes), "pool")
        return f"Safe to {action}: only the next Nodes of {pools} would change, with no unapproved loss."
    return f"Safe to {action}: no Node would change."


def why_it_fails(preview: Preview) -> str:
    """Say why a proposal that is safe still fails --fail-on change."""
    cause = "a Node would change" if preview.verdict.changing_nodes else "something is pending or wrong"
    return (
        f"This exits with 1 because {cause}, and --fail-on is change. "
        "To fail only on what is not safe, use --fail-on unapproved."
    )


def _clause(objection: Objection) -> str:
    if objection.number is None:
        return f"{objection.noun} {objection.fate}"
    return f"{count(objection.number, objection.noun)} {objection.fate}"


def scope(preview: Preview) -> str:
    where = ", on the selected instances" if preview.selection.instances else ""
    if preview.proposal is None:
        return f"This covers only what node-labeler's live tags ask for{where}."
    text = f"This covers only what the change does to node-labeler's tags{where}."
    already = preview.already
    if already.errors or any(step.needs_approval for step in already.steps):
        text += " What was already wrong or waiting is shown, and does not count."
    return text


def edit_lines(preview: Preview) -> Iterator[str]:
    """List the edits as a diff, under the source and the address of each."""
    for (holder, address), diffs in groupby(preview.tag_diffs, lambda diff: (diff.holder, diff.address)):
        by = f", by {address}" if address else ""
        yield f"  {holder.title}{by}"
        for diff in diffs:
            if diff.before is not None:
                yield f"-   {diff.key}={diff.before}"
            if diff.after is not None:
                yield f"+   {diff.key}={diff.after}"


def unknown_lines(preview: Preview) -> list[str]:
    return [f"{each.address}: {each.why}" for each in preview.unknown]


def pool_lines(preview: Preview) -> Iterator[str]:
    """Say which pools go, and what the next Nodes of the others will get."""
    for each in preview.departures:
        verb = "replaces" if each.replaced else "deletes"
        nodes = count(len(each.nodes), "Node")
        yield f"{each.address} {verb} the {each.holder.title}, so its {nodes} would go."
    for new in preview.new_nodes:
        yield _next_node(new)


def _next_node(new: NewNodes) -> str:
    sentences = []
    if new.gets or not new.may_get:
        gets = ", ".join(with_kinds(new.gets)) or "no label and no taint"
        sentences.append(f"The next Node of {new.group} will get: {gets}.")
    if new.may_get:
        subject = "It" if sentences else f"The next Node of {new.group}"
        sentences.append(f"{subject} may get: {', '.join(with_kinds(new.may_get))}.")
    if new.loses:
        sentences.append(f"It loses: {', '.join(with_kinds(new.loses))}.")
    return " ".join(sentences)


def with_kinds(entries: Iterable[Entry]) -> list[str]:
    return [f"{entry.kind} {entry}" for entry in entries]


def next_loss_lines(losses: Losses) -> Iterator[str]:
    for loss in losses.of_next_nodes:
        approval = "which is approved" if loss.approved else "and no approval names it"
        yield f"The next Node of {loss.node.pool} would lose the {loss.entry.kind} {loss.entry}, {approval}."


def approval_lines(preview: Preview) -> Iterator[str]:
    for holder, approvals in groupby(preview.approvals, lambda approval: approval.holder):
        yield f"On the {holder.title}:"
        for approval in approvals:
            yield f"  {approval.key}={approval.value}"


def describe(workload: Workload) -> str:
    fates = []
    if workload.at_once:
        ended = "deleted" if workload.kind == "DaemonSet" or not workload.causes else "evicted"
        fates.append(f"{count(workload.at_once, 'pod')} would be {ended} at once")
    if lingering := workload.pods - workload.at_once:
        fates.append(f"{count(lingering, 'pod')} {_lingering_fate(workload)}")
    name = f"{workload.kind} {workload.namespace}/{workload.name}"
    fate = "; ".join(fates) or "its next pod could not start"
    return f"{name}: {fate}. {_room_left(workload)}"


def _lingering_fate(workload: Workload) -> str:
    """A kubelet that restarts checks each pod's selector and affinity again, but no NoSchedule taint."""
    if any(cause.kind is Kind.LABEL for cause in workload.causes):
        return "would keep running until the kubelet restarts"
    return "would keep running, but could not come back"


def _room_left(workload: Workload) -> str:
    if workload.nodes_left:
        return f"{count(workload.nodes_left, 'Node')} would still fit it."
    if workload.fits_next_node:
        return "It would have to wait for a pool's next Node."
    stranding = workload.stranding
    if stranding is None or stranding.is_allowed:
        return "No Node would still fit it."
    advice = "Keep a pool that fits it, or change or delete the workload first"
    if stranding.keys and stranding.approver:
        advice += f", or approve {' or '.join(map(str, stranding.keys))}"
    return f"No Node would still fit it. {advice}."


def sides_of(change: Change) -> Iterator[tuple[str, Entry]]:
    """Give the lines of the change in a diff: each one's sign, and the entry that follows it."""
    if change.verb == "adopt":
        yield "=", change.entry
        return
    if change.before:
        yield "-", change.before
    if change.after:
        yield "+", change.after
