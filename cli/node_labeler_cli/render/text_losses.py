"""The part of the text that lists losses, and the workloads that they would harm."""

from collections.abc import Sequence

from rich.console import Console

from node_labeler.model import kubelet_may_set
from node_labeler_cli.preview.losses import Losses, LostKey
from node_labeler_cli.preview.workloads.find import Workload
from node_labeler_cli.render.sentences import describe, next_loss_lines
from node_labeler_cli.terminal import count, line, prose

MOST_ORDINARY = 50
"""A kubelet can claim thousands of ordinary keys for us, so a list shows no more of those than this."""
MOST_WORKLOADS = 20
MOST_NEXT_LOSSES = 20


def show_losses(out: Console, losses: Losses, *, unfold: bool = False) -> None:
    if losses.blanket_taints:
        out.print()
        out.print(line(("Taints for every Node", "bold red")))
        for each in losses.blanket_taints:
            prose(out, _sentence("get", each), indent=2)
        advice = (
            "The cluster's tag has no if: or unless:. If it is meant for one pool, add if:pool=NAME to it."
        )
        prose(out, advice, indent=2)
    if losses.keys or losses.daemon_sets:
        _show_lost(out, losses, unfold)
    if losses.of_next_nodes:
        _show_next_losses(out, list(next_loss_lines(losses)), unfold)
    if losses.workloads:
        _show_workloads(out, losses.workloads, unfold)
    unread = {"DaemonSets": losses.daemon_sets_unread, "Workloads": losses.workloads_unread}
    for what, why in unread.items():
        if why:
            out.print()
            prose(out, f"{what} were not checked. {why}", "yellow")


def _show_lost(out: Console, losses: Losses, unfold: bool) -> None:
    out.print()
    out.print(line(("Losses on serving Nodes", "bold red")))
    ordinary = [each for each in losses.keys if each.kind == "label" and kubelet_may_set(each.key)]
    folded = set() if unfold else set(sorted(ordinary, key=lambda each: -each.nodes)[MOST_ORDINARY:])
    for each in losses.keys:
        if each not in folded:
            prose(out, _sentence("lose", each), indent=2)
    if folded:
        prose(out, f"... and {count(len(folded), 'more ordinary label')} (plan --all lists them)", "dim", 2)
    for name, nodes in losses.daemon_sets.items():
        prose(out, f"DaemonSet {name} would lose its pods on {count(len(nodes), 'Node')}.", "red", indent=2)
    spared = not losses.daemon_sets and not losses.daemon_sets_unread
    if spared and any(each.kind == "label" for each in losses.keys):
        prose(out, "No DaemonSet would lose pods.", indent=2)
    if spared and losses.workloads is not None and not losses.workloads:
        prose(out, "No other workload would stop fitting its Nodes.", indent=2)


def _show_next_losses(out: Console, sentences: Sequence[str], unfold: bool) -> None:
    out.print()
    out.print(line(("Losses on next Nodes, which do not wait", "bold red")))
    shown = sentences if unfold else sentences[:MOST_NEXT_LOSSES]
    for sentence in shown:
        prose(out, sentence, indent=2)
    if folded := len(sentences) - len(shown):
        prose(out, f"... and {folded:,} more (plan --all lists them)", "dim", 2)


def _show_workloads(out: Console, workloads: Sequence[Workload], unfold: bool) -> None:
    out.print()
    out.print(line(("Workloads that would no longer fit their Nodes", "bold red")))
    shown = workloads if unfold else workloads[:MOST_WORKLOADS]
    for each in shown:
        prose(out, describe(each), "red" if each.at_once or not each.nodes_left else "", indent=2)
    if folded := len(workloads) - len(shown):
        prose(out, f"... and {count(folded, 'more workload')} (plan --all lists them)", "dim", 2)


def _sentence(verb: str, key: LostKey) -> str:
    waits = f" (waiting for approval on {key.waiting:,})" if key.waiting else ""
    return f"{count(key.nodes, 'Node')} would {verb} the {key.kind} {key.key}{waits}."
