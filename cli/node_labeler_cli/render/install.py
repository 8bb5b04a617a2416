"""Show what `install` found and will do, and how it ended."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from node_labeler import __version__
from node_labeler.reasons import Reason
from node_labeler_cli.doctor.diagnosis import CheckStatus, Diagnosis
from node_labeler_cli.doctor.problems import Problem
from node_labeler_cli.groups.shell import command_for
from node_labeler_cli.install.choose import InstallPlan
from node_labeler_cli.install.facts import Presence
from node_labeler_cli.install.outlook import Health
from node_labeler_cli.install.stack_state import must_be_replaced
from node_labeler_cli.install.template import parameter_defaults
from node_labeler_cli.preview.model import Preview
from node_labeler_cli.render.diagnosis import note_unknown_checks, show_diagnosis
from node_labeler_cli.render.text import show_plan
from node_labeler_cli.terminal import count, line, prose

_QUIET = {CheckStatus.OK, CheckStatus.SKIP}


def install_json(plan: InstallPlan) -> dict[str, object]:
    return {
        "parameters": dict(plan.parameters),
        "found": {name: finding.reason for name, finding in plan.found.items()},
        "problems": _problems_json(plan.problems),
        "warnings": _problems_json(plan.warnings),
    }


def show_install_plan(out: Console, plan: InstallPlan, preview: Preview | None) -> None:
    _heading(out, f"Parameters of the stack {plan.stack_name}", first=True)
    _show_parameters(out, plan)
    if preview:
        _heading(out, "On the Nodes, with these settings")
        show_plan(out, preview, with_verdict=False, unfold=False)
    if not plan.problems:
        _heading(out, "Steps")
        for step in _steps(plan):
            prose(out, step, indent=2)
    for warning in plan.warnings:
        _show_problem(out, "Warning", warning, "yellow")
    for problem in plan.problems:
        _show_problem(out, "Problem", problem, "red")
    if plan.problems:
        _heading(out, f"{count(len(plan.problems), 'problem')} must be fixed first. Nothing was changed.")
    else:
        out.print()


def show_health(out: Console, health: Health) -> None:
    out.print()
    results = health.diagnosis.results
    show_diagnosis(out, Diagnosis([result for result in results if result.status not in _QUIET]))
    note_unknown_checks(health.diagnosis)
    if health.sweep_failure:
        prose(out, f"The sweep failed. {health.sweep_failure}", "red")
    _mention_instance_tags(out, health)

    passed = count(sum(result.status is CheckStatus.OK for result in results), "check")
    if health.exit_code == 0:
        _heading(out, f"node-labeler {__version__} is installed and healthy: {passed} passed.")
    else:
        _heading(out, f"node-labeler {__version__} is installed, but needs attention.")
    if health.stack and (topic := health.stack.outputs.get("AlarmTopic")):
        prose(out, f"To be paged, subscribe your pager to the alarms' topic, {topic}")
    prose(out, f"Next: {_next_step(health)}")


def _problems_json(problems: Sequence[Problem]) -> list[dict[str, str]]:
    return [{"cause": problem.cause, "fix": problem.fix} for problem in problems]


def _show_parameters(out: Console, plan: InstallPlan) -> None:
    defaults = parameter_defaults()
    before = plan.stack_to_update.parameters if plan.stack_to_update else {}
    for name, value in plan.parameters.items():
        old = before.get(name, value)
        if value == defaults[name] == old and name not in plan.found:
            continue
        change = "" if old == value else f"  (was {old or 'empty'})"
        out.print(line(f"  {name}={value}", (change, "yellow")))
        if name in plan.found:
            prose(out, plan.found[name].reason, "dim", indent=4)
    prose(out, "The others have their defaults. --set changes any.", "dim", indent=2)


def _steps(plan: InstallPlan) -> Iterator[str]:
    facts = plan.facts
    if facts.rbac.to_apply:
        yield f"Apply the RBAC: {', '.join(facts.rbac.to_apply)}."
    if plan.renewal:
        yield (
            f"Store a ServiceAccount's token for {plan.renewal.address.server} in the secret "
            f"{plan.parameters['KubeconfigSecret']}, since {plan.renewal.reason}."
        )
    which = "a new private bucket," if facts.bucket is Presence.MISSING else "the bucket"
    yield f"Build the package, and upload it to {which} {facts.bucket_name}."

    stack = facts.installations.stack
    if stack and must_be_replaced(stack):
        yield f"Delete the stack, which is {stack.status} and cannot be updated, and create it again."
    elif plan.stack_to_update is None:
        yield "Create the stack."
    elif plan.stack_to_update.version != __version__:
        yield f"Upgrade the stack from {plan.stack_to_update.version} to {__version__}."
    else:
        yield "Update the stack, if anything differs."
    yield "Run one sweep, and check the installation."
    if plan.request.addresses:
        yield f"Subscribe {', '.join(plan.request.addresses)} to the alarms."


def _mention_instance_tags(out: Console, health: Health) -> None:
    rows = health.preview.rows if health.preview else []
    if waiting := sum(bool(row.decision.withheld) for row in rows):
        command = command_for(health.where, "apply", "--trust-instance-tags")
        prose(
            out,
            "Labels that only an instance's own tags give are withheld from "
            f"{count(waiting, 'serving Node')}. If your nodes cannot tag themselves, run {command}",
            "yellow",
        )


def _next_step(health: Health) -> str:
    if health.exit_code == 0:
        trial = command_for(health.where, "plan", "--tag node-labeler:roles=@pool-name")
        rows = health.preview.rows if health.preview else []
        if any(row.outcome.reason is not Reason.NO_TAGS for row in rows):
            return f"to see what each Node gets and why, run {command_for(health.where, 'plan')}"
        return f"to preview a tag that gives each Node its pool's name as a role, run {trial}"

    doctor = command_for(health.where, "doctor")
    stack = health.stack
    if health.sweep_failure and stack and stack.parameters.get("CreateAccessEntry") == "false":
        role = stack.outputs["RoleArn"]
        return f"see that aws-auth maps {role} to the group node-labeler, and then run {doctor}"
    return f"fix what is named above, and then run {doctor}"


def _show_problem(out: Console, kind: str, problem: Problem, style: str) -> None:
    out.print()
    prose(out, f"{kind}: {problem.cause}", style)
    prose(out, f"Fix: {problem.fix}", "cyan", indent=2)


def _heading(out: Console, text: str, *, first: bool = False) -> None:
    if not first:
        out.print()
    out.print(line((text, "bold")))
