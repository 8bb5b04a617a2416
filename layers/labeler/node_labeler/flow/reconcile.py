"""The steps that every caller shares for one instance: write its Node, then answer its hook."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from node_labeler.decide.assess import NOT_SHOWN, decide
from node_labeler.decide.brake import Consent, limit
from node_labeler.decide.decision import Decision, Outcome
from node_labeler.decide.identity import IdentityRule
from node_labeler.decide.plan import Change, Plan
from node_labeler.decide.schedule import releases
from node_labeler.decide.shortfall import shortfall
from node_labeler.decide.subject import Host, Subject, Unread, has_fresh_tags, may_undo_newer_work
from node_labeler.flow.budget import CONFLICT_RETRY, RESTORE_GATE_SECONDS
from node_labeler.flow.context import Context
from node_labeler.flow.read import read_instances
from node_labeler.kube.errors import Stale, TooLarge
from node_labeler.model import Action, Node
from node_labeler.own_keys import GATE, is_gated
from node_labeler.reasons import Cause, Failure, HookState, Reason
from node_labeler.timing import Deadline

PLAIN_ATTEMPTS = 3
"""Conflicts are normal just after registration. After this many, someone keeps writing the Node."""


@dataclass(frozen=True, slots=True)
class Job:
    """One instance whose Node is to be written, and how far that has come."""

    subject: Subject | Host
    rule: IdentityRule
    consent: Consent
    action: Action | None = None
    """The instance's wait on our hook, if it seems to have one."""
    hook_is_open: bool = False
    """Whether a heartbeat has shown that the wait is real."""
    retry: bool = True
    """Whether a busy API server is asked again."""
    written: tuple[Plan, ...] = ()
    conflicts: int = 0
    obstacle: Failure | None = None
    """Why the whole plan cannot be written, once the Node has proved to be full or ever changing."""

    def with_tags(self, fresh: Subject | Host) -> "Job":
        return replace(self, subject=replace(fresh, claims=self.subject.claims))

    def with_claims(self, claims: Iterable[Node]) -> "Job":
        return replace(self, subject=replace(self.subject, claims=tuple(claims)))

    def after_write(self, plan: Plan, result: Node) -> "Job":
        claims = (result if node is plan.node else node for node in self.subject.claims)
        return replace(self.with_claims(claims), written=(*self.written, plan))


def write_node(context: Context, job: Job, deadline: Deadline) -> Outcome | Job:
    """Bring the instance's Node in line with its tags. After a conflict, read the Node and decide again.

    If this returns the job, that can go on once the instance's tags have been read again.
    """
    waits = CONFLICT_RETRY.pauses()
    while True:
        decision = _decide(context, job)
        if _needs_open_hook(context, job, decision) and _is_hook_open(context, job, deadline):
            decision = _decide(context, job := replace(job, hook_is_open=True))
        plans = () if context.settings.dry_run else decision.plans
        if may_undo_newer_work(job.subject, plans):
            return job
        try:
            for plan in plans:
                # An ungated Node is already taking pods, so it is written at once, even from old tags.
                if plan.lifts_gate and not _may_lift_gate(context, job, plan, deadline):
                    return job
                job = job.after_write(plan, _write(context, job, plan, deadline))
        except Failure as failure:
            if isinstance(again := _try_again(context, job, failure, next(waits), deadline), Failure):
                return decision.failed(again).outcome(earlier=job.written)
            job = again
            continue
        if not has_fresh_tags(job.subject, decision.nodes, context.clock()):
            return job
        unwritten = () if plans else decision.plans
        return replace(decision, plans=unwritten).outcome(dry_run=bool(unwritten), earlier=job.written)


def write_node_alone(context: Context, job: Job, deadline: Deadline) -> Outcome:
    """Run `write_node` to its end, for a caller that has no batch to share a fresh read with."""
    while isinstance(step := write_node(context, job, deadline), Job):
        fresh = _read_again(context, step, deadline)
        if isinstance(fresh, Unread):
            failure = fresh.failure or Failure(Reason.AWS_ERROR, NOT_SHOWN)
            return _decide(context, step).failed(failure).outcome(earlier=step.written)
        job = step.with_tags(fresh)
    return step


def _try_again(
    context: Context, job: Job, failure: Failure, pause: float, deadline: Deadline
) -> Job | Failure:
    """Return the job with what its failed write has taught, or the failure that ends it."""
    if not isinstance(failure, Stale | TooLarge):
        return failure
    if isinstance(failure, TooLarge) or job.conflicts + 1 >= CONFLICT_RETRY.attempts:
        changing = "The Node keeps changing; look for a controller that rewrites it."
        obstacle = Failure(Reason.CLUSTER_UNREACHABLE, changing) if isinstance(failure, Stale) else failure
        return job.obstacle or replace(job, obstacle=obstacle)
    deadline.sleep(pause)
    try:
        current = [context.nodes.get(node.name, deadline) for node in job.subject.claims]
    except Failure as unread:
        return unread
    return replace(job.with_claims(filter(None, current)), conflicts=job.conflicts + 1)


def _read_again(context: Context, job: Job, deadline: Deadline) -> Subject | Host | Unread:
    old = job.subject
    if isinstance(old, Host):
        new = read_instances(context, job.rule, {}, deadline)
        if not isinstance(new.cluster_tags, Mapping):
            return Unread(new.cluster_tags)
        return Host(old.name, new.cluster_tags, old.claims, new.read_at, old.claims)
    key, expected = old.instance_id, [old.group] if old.group else []
    fresh = read_instances(context, job.rule, {key: old.group_name}, deadline, expected).subject(key)
    if isinstance(fresh, Unread):
        return fresh
    return replace(fresh, in_pool=old.in_pool, on_hook=old.on_hook, seen_before_tags=old.claims)


def answer_hook(context: Context, outcome: Outcome, action: Action | None, deadline: Deadline) -> Outcome:
    """Complete the hook if the outcome lets the instance move on. Otherwise only note that it stays open."""
    if not (action and context.settings.hook_name and releases(outcome.reason, context.settings)):
        return leave_hook(context, outcome, action)
    outcome = replace(outcome, group=outcome.group or action.group)
    try:
        return replace(outcome, hook=HookState.CONTINUED if context.hooks.proceed(action, deadline) else None)
    except Failure as failure:
        return unanswered(outcome, failure)


def leave_hook(context: Context, outcome: Outcome, action: Action | None) -> Outcome:
    """Note what the outcome means for a hook that stays open."""
    if action is None:
        return outcome
    outcome = replace(outcome, group=outcome.group or action.group)
    if outcome.reason is Reason.INSTANCE_GONE or not context.settings.hook_name:
        return outcome
    return replace(outcome, hook=HookState.HELD if outcome.reason.holds else HookState.WAITING)


def after_heartbeat(outcome: Outcome, still_waiting: bool | Failure) -> Outcome:
    """Add to a held instance's outcome what came of its heartbeat."""
    if isinstance(still_waiting, Failure):
        # If there was no time for the heartbeat, that says nothing about this instance.
        return outcome if still_waiting.cause is Cause.OUT_OF_TIME else unanswered(outcome, still_waiting)
    return outcome if still_waiting else replace(outcome, hook=None)


def _decide(context: Context, job: Job) -> Decision:
    # Correcting a first labelling before the hook is answered is still part of that labelling.
    uids = {node.uid for node in job.subject.claims}
    own = [plan for plan in job.written if plan.node.uid in uids]
    left_pool = job.hook_is_open and job.action is not None and job.action.leaving_pool
    evict = job.consent.evict or left_pool or any(plan.may_evict for plan in own)
    settings, now = context.settings, context.clock()
    decision = decide(job.subject, job.rule, settings, now, evict=evict, trust_hook=job.hook_is_open)
    if not (job.hook_is_open or any(plan.first_labelling for plan in own)):
        added = {change.entry.slot for plan in own for change in plan.changes if not change.before}
        decision = limit(decision, job.consent.also(added), settings, now)
    if job.obstacle:
        # A kubelet can bring that about, and must not keep a role by doing so.
        removals = (plan.only_label_removals() for plan in decision.plans)
        return replace(decision.failed(job.obstacle), plans=tuple(plan for plan in removals if plan.writes))
    return decision


def _needs_open_hook(context: Context, job: Job, decision: Decision) -> bool:
    if not job.action or job.hook_is_open or decision.reason in {Reason.LABELED, Reason.UP_TO_DATE}:
        return False
    starting = _decide(context, replace(job, hook_is_open=True))
    return [plan.changes for plan in starting.plans] != [plan.changes for plan in decision.plans]


def _is_hook_open(context: Context, job: Job, deadline: Deadline) -> bool:
    # The event may be a late duplicate, and the open hook may be another tool's, so the Node may be serving.
    # A heartbeat succeeds only while our own wait is open.
    with suppress(Failure):
        return job.action is not None and (
            context.settings.dry_run or context.hooks.hold(job.action, deadline)
        )
    return False


def _may_lift_gate(context: Context, job: Job, plan: Plan, deadline: Deadline) -> bool:
    """Try the patch as a dry run, and say whether the tags are fresh before it and still fresh after it."""
    if not has_fresh_tags(job.subject, [plan.node], context.clock()):
        return False
    # The dry run shows whether admission would drop part of the patch. Without it, every retry would lift the
    # gate and put it back, and pods could be scheduled in between.
    if missing := shortfall(plan, _patch(context, job, plan, deadline, dry_run=True)):
        raise _rejected(missing)
    return has_fresh_tags(job.subject, [plan.node], context.clock())


def _write(context: Context, job: Job, plan: Plan, deadline: Deadline) -> Node:
    """Patch the Node and check the reply, since admission can drop part of a patch and still accept it."""
    node = _patch(context, job, plan, deadline)
    if missing := shortfall(plan, node):
        opened = plan.lifts_gate and not _put_gate_back(context, node, plan, deadline)
        raise _rejected(missing, " The gate could not be put back, so the Node takes pods." if opened else "")
    if plan.changes:
        with suppress(Failure):  # The write counts even if its Event cannot be posted.
            context.nodes.announce(plan, context.clock(), deadline)
    return node


def _patch(context: Context, job: Job, plan: Plan, deadline: Deadline, *, dry_run: bool = False) -> Node:
    contended = job.conflicts >= PLAIN_ATTEMPTS
    return context.nodes.patch(plan, deadline, contended=contended, dry_run=dry_run, retry=job.retry)


def _put_gate_back(context: Context, node: Node | None, lifted: Plan, deadline: Deadline) -> bool:
    if deadline.left < RESTORE_GATE_SECONDS:
        deadline = deadline.never().within(RESTORE_GATE_SECONDS)
    gates = tuple(Change(None, each, "the gate") for each in lifted.node.taints if each.key == GATE)
    with suppress(Failure):
        for _ in deadline.attempts(CONFLICT_RETRY):
            if node is None or node.uid != lifted.node.uid or is_gated(node):
                return True
            try:
                node = context.nodes.patch(Plan(node, gates, {}), deadline, contended=True)
            except Stale:
                node = context.nodes.get(node.name, deadline)
    return False


def _rejected(missing: list[str], more: str = "") -> Failure:
    return Failure(
        Reason.REJECTED,
        f"The API server accepted the patch, but the Node that it returned lacks {', '.join(missing)}.{more} "
        "Look for a mutating admission webhook or policy on Nodes, and exempt the group node-labeler "
        "from it.",
    )


def unanswered(outcome: Outcome, failure: Failure) -> Outcome:
    problem = f"{outcome.message} The hook could not be answered: {failure.problem}"
    both = Failure(outcome.reason if outcome.reason.holds else failure.reason, problem, failure.cause)
    return replace(outcome, reason=both.reason, message=both.message, hook=HookState.HELD, failure=both)
