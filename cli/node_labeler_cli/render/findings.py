"""What a plan reports besides its rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from rich.console import Console

from node_labeler.model import Node
from node_labeler_cli.preview.losses import Losses, losses_json, show_losses
from node_labeler_cli.preview.stranded import way_out
from node_labeler_cli.render.output import count, prose
from node_labeler_cli.session.alarms import Alarm

MOST_SHOWN = 10


@dataclass(frozen=True)
class Findings:
    losses: Losses
    stranded: Sequence[Node] = ()
    alarms: Sequence[Alarm] = ()
    errors: Sequence[str] = ()
    """The errors in tags that apply to no instance yet. No row reports these."""
    warnings: Sequence[str] = ()

    @property
    def problems(self) -> list[str]:
        """Return a few words for each kind of finding that makes `plan` fail."""
        totals = {
            f"{count(len(self.stranded), 'gated Node')} with no instance": self.stranded,
            f"{count(len(self.alarms), 'alarm')} firing": self.alarms,
            count(len(self.errors), "wrong tag"): self.errors,
        }
        return [text for text, found in totals.items() if found]


def show_findings(out: Console, findings: Findings, *, unfold: bool) -> None:
    def problem(title: str, message: str) -> None:
        out.print()
        prose(out, title, "bold red")
        prose(out, message, indent=2)

    for warning in findings.warnings:
        out.print()
        prose(out, f"Warning: {warning}", "yellow")
    for error in findings.errors:
        problem("InvalidTags", error)
    shown = findings.stranded if unfold else findings.stranded[:MOST_SHOWN]
    for node in shown:
        problem(f"Node {node.name} is gated, and no running instance matches it", way_out(node))
    if folded := len(findings.stranded) - len(shown):
        prose(out, f"... and {folded:,} more such Nodes (--all lists them)", "dim")
    for alarm in findings.alarms:
        problem(f"{alarm.name} is firing", alarm.description)
    show_losses(out, findings.losses, unfold=unfold)


def findings_json(findings: Findings) -> dict[str, object]:
    return {
        **losses_json(findings.losses),
        "stranded": [{"node": node.name, "fix": way_out(node)} for node in findings.stranded],
        "alarms": [asdict(alarm) for alarm in findings.alarms],
        "errors": list(findings.errors),
        "warnings": list(findings.warnings),
    }
