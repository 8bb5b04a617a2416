"""The steps that every caller shares for one instance: write its Node, then answer its hook."""

from contextlib import suppress
from dataclasses import dataclass, replace

from node_labeler.assess import (
    Decision,
    Outcome,
    Subject,
    Unread,
    decide,
    decide_unread,
    has_fresh_tags,
    may_undo_newer_work,
)
from node_labeler.budget import CONFLICT_RETRY
from node_labeler.fixes import Cause
from node_labeler.flow.context import Context
from node_labeler.flow.read import read_instances
from node_labeler.identity import IdentityRule
from node_labeler.kube.errors import Stale
from node_labeler.model import Action, Node
from node_labeler.plan import Plan, restore_gate, shortfall
from node_labeler.reasons import Failure, HookState, Reason
from node_labeler.schedule import releases
from node_labeler.timing import Deadline

PLAIN_ATTEMPTS = 3
"""Conflicts are normal just after registration. After this many, someone keeps writing the Node."""


@dataclass(frozen=True, slots=True)
class Job:
    """One instance whose Node is to be written, and how far that has come."""

    subject: Subject
    rule: IdentityRule
    evict: bool = False
    """Whether the operator consents to NoExecute on a Node that may be serving."""
    pool_exit: Action | None = None
    """The instance's wait on our hook, if its event says that it is leaving a warm pool."""
    retry: bool = True
    """Whether a busy API server is asked again."""
    written: tuple[Plan, ...] = ()
    conflicts: int = 0
    rereads: int = 0

    def with_tags(self, fresh: Subject) -> "Job":
        return replace(self, subject=replace(fresh, claims=self.subject.claims), rereads=self.rereads + 1)

    def with_claims(self, *claims: Node) -> "Job":
        return replace(self, subject=replace(self.subject, claims=claims))


@dataclass(frozen=True, slots=True)
class NeedsFreshTags:
    """The job can go on once the instance's tags have been read again."""

    job: Job


def write_node(context: Context, job: Job, deadline: Deadline) -> Outcome | NeedsFreshTags:
    """Bring the instance's Node in line with its tags. A conflict means read the Node and decide again."""
    waits = CONFLICT_RETRY.pauses()
    while True:
        decision = _decide(context, job)
        try:
            if decision.reason is Reason.NEEDS_EVICTION and _is_leaving_pool(context, job, deadline):
                job = replace(job, evict=True)
                continue
            writes = () if context.settings.dry_run else decision.plans
            fresh = has_fresh_tags(job.subject, decision.nodes, context.clock())
            if max(job.conflicts, job.rereads) >= CONFLICT_RETRY.attempts and (writes or not fresh):
                problem = "The Node keeps changing; look for a controller that rewrites it."
                raise Failure(Reason.CLUSTER_UNREACHABLE, problem)
            # An ungated Node is taking pods, so old tags now are better than fresh ones later.
            if may_undo_newer_work(job.subject, writes) or (not fresh and any(p.lifts_gate for p in writes)):
                return NeedsFreshTags(job)
            try:
                for plan in writes:
                    node = _write(context, job, plan, deadline)
                    job = job.with_claims(*(node if c is plan.node else c for c in job.subject.claims))
                    job = replace(job, written=(*job.written, plan))
            except Stale:
                deadline.sleep(next(waits))
                current = (context.nodes.get(node.name, deadline) for node in job.subject.claims)
                job = replace(job.with_claims(*filter(None, current)), conflicts=job.conflicts + 1)
                continue
        except Failure as failure:
            return decision.failed(failure).outcome(earlier=job.written)
        if not has_fresh_tags(job.subject, decision.nodes, context.clock()):
            return NeedsFreshTags(job)
        if context.settings.dry_run:
            return decision.outcome(dry_run=True)
        return replace(decision, plans=()).outcome(earlier=job.written)


def write_node_alone(context: Context, job: Job, deadline: Deadline) -> Outcome:
    """Run `write_node` to its end, for a caller that has no batch to share a fresh read with."""
    while isinstance(step := write_node(context, job, deadline), NeedsFreshTags):
        old = step.job.subject
        group = old.group.name if old.group else None
        fresh = read_instances(context, job.rule, {old.instance.id: group}, deadline).subject(old.instance.id)
        if isinstance(fresh, Unread):
            return decide_unread(fresh).outcome(earlier=step.job.written)
        job = step.job.with_tags(replace(fresh, in_pool=old.in_pool, seen_before_tags=old.claims))
    return step


def answer_hook(context: Context, outcome: Outcome, action: Action, deadline: Deadline) -> Outcome:
    """Complete the hook if the outcome lets the instance move on. Otherwise only note that it stays open."""
    if not (context.settings.hook_name and releases(outcome.reason, context.settings)):
        return leave_hook(context, outcome, action)
    outcome = replace(outcome, group=outcome.group or action.group)
    try:
        return replace(outcome, hook=HookState.CONTINUED if context.hooks.proceed(action, deadline) else None)
    except Failure as failure:
        return _unanswered(outcome, failure)


def leave_hook(context: Context, outcome: Outcome, action: Action) -> Outcome:
    """Note what the outcome means for a hook that stays open."""
    outcome = replace(outcome, group=outcome.group or action.group)
    if outcome.reason is Reason.INSTANCE_GONE or not context.settings.hook_name:
        return outcome
    return replace(outcome, hook=HookState.HELD if outcome.reason.holds else HookState.WAITING)


def after_heartbeat(outcome: Outcome, still_waiting: bool | Failure) -> Outcome:
    """Add to a held instance's outcome what came of its heartbeat."""
    if isinstance(still_waiting, Failure):
        # A heartbeat that there was no time for is no news about this instance.
        return outcome if still_waiting.cause is Cause.OUT_OF_TIME else _unanswered(outcome, still_waiting)
    return outcome if still_waiting else replace(outcome, hook=None)


def _decide(context: Context, job: Job) -> Decision:
    # Correcting a first labelling before the hook is answered is still part of that labelling.
    uids = {node.uid for node in job.subject.claims}
    correcting = any(plan.first_labelling and plan.node.uid in uids for plan in job.written)
    return decide(job.subject, job.rule, context.settings, context.clock(), evict=job.evict or correcting)


def _is_leaving_pool(context: Context, job: Job, deadline: Deadline) -> bool:
    # The event may be a late duplicate, for a Node that is serving by now. A heartbeat by its token works
    # only while that very wait is open.
    return job.pool_exit is not None and context.hooks.hold(job.pool_exit, deadline)


def _write(context: Context, job: Job, plan: Plan, deadline: Deadline) -> Node:
    """Patch the Node and check the reply, since admission can drop part of a patch and still accept it."""

    def patch(*, dry_run: bool = False) -> Node:
        contended = job.conflicts >= PLAIN_ATTEMPTS
        return context.nodes.patch(plan, deadline, contended=contended, dry_run=dry_run, retry=job.retry)

    # Lifting the gate and putting it back would open the Node to pods at every retry.
    if plan.lifts_gate and (missing := shortfall(plan, patch(dry_run=True))):
        raise _rejected(missing)
    node = patch()
    if missing := shortfall(plan, node):
        if plan.lifts_gate:
            _put_gate_back(context, node, plan, deadline)
        raise _rejected(missing)
    if plan.changes:
        with suppress(Failure):  # The Event is a courtesy.
            context.nodes.announce(plan, context.clock(), deadline)
    return node


def _put_gate_back(context: Context, node: Node | None, lifted: Plan, deadline: Deadline) -> None:
    for _ in deadline.attempts(CONFLICT_RETRY):
        if node is None or node.uid != lifted.node.uid or not (plan := restore_gate(node, lifted)).writes:
            return
        try:
            context.nodes.patch(plan, deadline, contended=True)
            return
        except Stale:
            node = context.nodes.get(node.name, deadline)


def _rejected(missing: list[str]) -> Failure:
    return Failure(
        Reason.REJECTED,
        f"The API server accepted the patch, but the Node that it returned lacks {', '.join(missing)}. "
        "Look for a mutating admission webhook or policy on Nodes, and exempt the group node-labeler "
        "from it.",
    )


def _unanswered(outcome: Outcome, failure: Failure) -> Outcome:
    problem = f"{outcome.message} The hook could not be answered: {failure.problem}"
    both = Failure(outcome.reason if outcome.reason.holds else failure.reason, problem, failure.cause)
    return replace(outcome, reason=both.reason, message=both.message, hook=HookState.HELD, failure=both)
