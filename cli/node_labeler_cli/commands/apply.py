"""`node-labeler apply`."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, replace

from rich.console import Console

from node_labeler.decide.decision import Decision, Outcome
from node_labeler.flow.budget import SweepBudget
from node_labeler.flow.sweep.sweep import run_work
from node_labeler.flow.threads import Workers
from node_labeler.reasons import HookState, Reason
from node_labeler_cli.commands.plan import open_cluster
from node_labeler_cli.errors import CannotRun, for_operator
from node_labeler_cli.options import Format, Where
from node_labeler_cli.preview.evictions import Eviction
from node_labeler_cli.preview.losses import losses_json
from node_labeler_cli.preview.recheck import Proposal, left_out
from node_labeler_cli.preview.selection import Selection, select
from node_labeler_cli.render.findings import Findings
from node_labeler_cli.render.json_view import row_json
from node_labeler_cli.render.output import console, count, line, note, print_json
from node_labeler_cli.render.view import count_rows, show_plan, show_problems
from node_labeler_cli.session.account import NO_DEADLINE
from node_labeler_cli.session.author import kubernetes_user
from node_labeler_cli.session.inventory import Inventory, Row


def run_apply(where: Where, selection: Selection, output: Format, *, yes: bool) -> int:
    # Even where MaxRemovals is unlimited, this command takes from a Node only what it has shown.
    account, labeler, stack = open_cluster(where, always_brake=True)
    if stack and stack.parameters.get("DryRun") == "true":
        raise CannotRun(
            f"The {stack.title} has {stack.spelling('DryRun')}=true, so no Node may be written. "
            "Set it to false first."
        )
    inventory = Inventory(labeler)
    rows = select(account, inventory, selection)
    proposal = shown = Proposal.of(inventory, rows, evict=selection.evict)
    out = console(stderr=output is Format.JSON)
    show_plan(out, rows, findings=Findings(shown.losses))
    if selection.evict:
        _show_evictions(out, shown.evictions)

    changed: list[Row] = []
    if any(row.to_do for row in rows) and not yes:
        if not _agrees():
            note("Nothing was changed.")
            return 1
        # The question may have stood for hours. A kubelet can change its own Node's plan at any time, so one
        # that has changed must not stop the others.
        inventory = Inventory(labeler)
        rows = select(account, inventory, selection)
        proposal = Proposal.of(inventory, rows, evict=selection.evict)
        if changed := [left_out(row) for row in proposal.beyond(shown)]:
            keys = {row.key for row in changed}
            rows = [row for row in rows if row.key not in keys]
            if not any(row.to_do for row in rows):
                raise CannotRun(
                    "The plan changed while you were deciding, so nothing was applied. Run it again."
                )
            proposal = Proposal.of(inventory, rows, evict=selection.evict)
            show_problems(out, changed)

    rows = [*_carry_out(inventory, rows, out), *changed]
    if output is Format.JSON:
        print_json(
            {
                "results": [row_json(row) for row in rows],
                "evictions": [asdict(each) for each in proposal.evictions],
                **losses_json(proposal.losses),
            }
        )
    return int(bool(changed) or any(row.is_problem for row in rows))


def _carry_out(inventory: Inventory, rows: list[Row], out: Console) -> list[Row]:
    pending = [row for row in rows if row.to_do]
    if not pending:
        return rows
    note(f"Applying to {count_rows(pending)}...")
    inventory.labeler.nodes.user = kubernetes_user(inventory.labeler.api)
    work, budget = [row.work for row in pending], SweepBudget.until(NO_DEADLINE)
    with Workers() as workers:
        results = run_work(inventory.labeler, workers, inventory.snapshot, work, budget)
        done = {result.work.key: _reworded(result.outcome, result.work.decision) for result in results}
    rows = [replace(row, outcome=done.get(row.key, row.outcome)) for row in rows]
    show_problems(out, [row for row in rows if row.key in done and not row.outcome.reason.continues])
    written = count(sum(len(outcome.plans) for outcome in done.values()), "Node")
    released = count(sum(outcome.hook is HookState.CONTINUED for outcome in done.values()), "instance")
    out.print(line((f"Changed {written} and released {released}.", "bold")))
    return rows


def _reworded(outcome: Outcome, shown: Decision) -> Outcome:
    waits_as_shown = bool(shown.withheld) and outcome.message.startswith(shown.why)
    if outcome.reason is Reason.NEEDS_APPROVAL and not waits_as_shown:
        message = (
            "The Node or its tags changed, and it would now gain or lose more than was shown. "
            "Run apply again."
        )
        return replace(outcome, message=message)
    return replace(outcome, message=for_operator(outcome.failure)) if outcome.failure else outcome


def _show_evictions(out: Console, doomed: Sequence[Eviction]) -> None:
    out.print()
    if not doomed:
        out.print("No pod would be evicted.")
        return
    out.print(
        line(
            (f"{count(len(doomed), 'pod')} would be evicted, whatever their disruption budgets.", "bold red")
        )
    )
    for each in doomed:
        delay = f" after {each.after_seconds} s" if each.after_seconds else ""
        out.print(line(f"  {each.pod}", (f"  from {each.node}{delay}", "dim")))


def _agrees() -> bool:
    print("Apply this plan? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        raise CannotRun("There is no input to read an answer from. Pass --yes to apply without asking.")
    return answer.strip().lower() in {"y", "yes"}
