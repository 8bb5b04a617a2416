"""The step that every caller shares for one instance: bring its Node in line with its tags."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from node_labeler.decide.assess import NOT_SHOWN, decide
from node_labeler.decide.consent import Consent
from node_labeler.decide.decision import Decision, Outcome
from node_labeler.decide.identity import IdentityRule
from node_labeler.decide.plan import Change, Plan
from node_labeler.decide.shortfall import shortfall
from node_labeler.decide.standing import Evidence
from node_labeler.decide.subject import (
    Host,
    Subject,
    Unread,
    has_fresh_tags,
    may_undo_newer_work,
    was_read_after,
)
from node_labeler.flow.budget import CONFLICT_RETRY, RESTORE_GATE_SECONDS
from node_labeler.flow.context import Context
from node_labeler.flow.read import read_again
from node_labeler.kube.errors import Stale, TooLarge
from node_labeler.model import Action, Node
from node_labeler.own_keys import GATE, is_gated
from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Deadline

PLAIN_ATTEMPTS = 3
"""Conflicts are normal just after registration. After this many, someone keeps writing the Node."""
CORRECTION_WINDOW = timedelta(seconds=10)
"""For this long, a run may correct its own first labelling, since that may have come from old tags."""

_TAG_FAULTS = frozenset({Reason.INVALID_TAGS, Reason.AWS_ERROR})
_NO_NODE = frozenset({Reason.NODE_NOT_FOUND, Reason.IDENTITY_MISMATCH})


@dataclass(frozen=True, slots=True)
class FirstLabelling:
    plan: Plan
    at: datetime


@dataclass(frozen=True, slots=True)
class Job:
    """One instance whose Node is to be written, and how far that has come."""

    subject: Subject | Host
    rule: IdentityRule
    consent: Consent
    action: Action | None
    """The instance's wait on our hook, if it seems to have one."""
    retry: bool = True
    """Whether a busy API server is asked again."""
    written: tuple[Plan, ...] = ()
    first_labelling: FirstLabelling | None = None
    conflicts: int = 0
    obstacle: Failure | None = None
    """Why the whole plan cannot be written, once the Node has proved to be full or ever changing."""

    def with_tags(self, fresh: Subject | Host) -> "Job":
        return replace(self, subject=replace(fresh, claims=self.subject.claims))

    def with_claims(self, claims: Iterable[Node]) -> "Job":
        return replace(self, subject=replace(self.subject, claims=tuple(claims)))

    def after_write(self, plan: Plan, result: Node, now: datetime) -> "Job":
        claims = (result if node is plan.node else node for node in self.subject.claims)
        first = self.first_labelling
        is_correction = first is not None and first.plan.node.uid == plan.node.uid
        # A write with no marker, such as the gate's, leaves the Node new.
        if plan.first_labelling and plan.markers and not is_correction:
            first = FirstLabelling(plan, now)
        return replace(self.with_claims(claims), written=(*self.written, plan), first_labelling=first)


@dataclass(frozen=True, slots=True)
class Finished:
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class NotYet:
    """The Node has not registered, or is not Ready. The outcome stands if the caller cannot wait."""

    job: Job
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class NeedsFreshTags:
    """The job can go on once the instance's tags have been read again."""

    job: Job


def write_node(context: Context, job: Job, deadline: Deadline) -> Finished | NotYet | NeedsFreshTags:
    """Decide and write. After a conflict, read the Node and decide again."""
    waits = CONFLICT_RETRY.pauses()
    while True:
        decision = _decide_with_proof(context, job, deadline)
        plans = () if context.settings.dry_run else decision.plans
        # A loss that waits counts too, since old tags must not raise a false request for approval.
        intended = () if context.settings.dry_run else (*plans, *decision.once_approved)
        if may_undo_newer_work(job.subject, intended):
            return NeedsFreshTags(job)
        try:
            for plan in plans:
                if not _may_write(context, job, plan, deadline):
                    return NeedsFreshTags(job)
                result = _write(context, job, plan, deadline)
                job = job.after_write(plan, result, context.clock())
        except Failure as failure:
            again = _try_again(context, job, failure, next(waits), deadline)
            if isinstance(again, Failure):
                return Finished(decision.failed(again).outcome(earlier=job.written))
            job = again
        else:
            return _conclude(context, job, decision)


def write_node_alone(context: Context, job: Job, deadline: Deadline) -> Outcome:
    """Run `write_node` to its end, for a caller that has no batch to share a fresh read with."""
    while True:
        result = write_node(context, job, deadline)
        if not isinstance(result, NeedsFreshTags):
            return result.outcome
        job = result.job
        fresh = read_again(context, job.rule, job.subject, deadline)
        if isinstance(fresh, Unread):
            failure = fresh.failure or Failure(Reason.AWS_ERROR, NOT_SHOWN)
            return _decide(context, job, hook_is_open=False).failed(failure).outcome(earlier=job.written)
        job = job.with_tags(fresh)


def _conclude(context: Context, job: Job, decision: Decision) -> Finished | NotYet | NeedsFreshTags:
    """Say how the job stands, once all that the decision allows has been written."""
    if not has_fresh_tags(job.subject, decision.nodes, context.clock()):
        return NeedsFreshTags(job)
    has_tag_fault = decision.reason in _TAG_FAULTS
    if has_tag_fault and not was_read_after(job.subject, decision.nodes):
        return NeedsFreshTags(job)  # The fault may have been mended while the Node booted.

    if context.settings.dry_run:
        outcome = decision.outcome(dry_run=True)
    else:
        outcome = replace(decision, plans=()).outcome(earlier=job.written)
    lacks_node = not decision.nodes and (has_tag_fault or decision.reason in _NO_NODE)
    if lacks_node or decision.reason is Reason.NODE_NOT_READY:
        return NotYet(job, outcome)
    return Finished(outcome)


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


def _decide_with_proof(context: Context, job: Job, deadline: Deadline) -> Decision:
    """Decide as for a serving Node, unless our hook would make a difference and proves to be open."""
    cautious = _decide(context, job, hook_is_open=False)
    if job.action is None or cautious.reason in {Reason.LABELED, Reason.UP_TO_DATE}:
        return cautious
    starting = _decide(context, job, hook_is_open=True)
    same_changes = [plan.changes for plan in starting.plans] == [plan.changes for plan in cautious.plans]
    if same_changes and starting.reason is cautious.reason:
        return cautious
    return starting if _is_hook_open(context, job.action, deadline) else cautious


def _decide(context: Context, job: Job, *, hook_is_open: bool) -> Decision:
    now, first = context.clock(), job.first_labelling
    correcting = None
    evict = job.consent.evict
    if first and now - first.at <= CORRECTION_WINDOW:
        correcting = first.plan.node.uid
        evict = evict or first.plan.may_evict
    if hook_is_open and job.action and job.action.leaving_pool:
        evict = True

    consent = replace(job.consent, evict=evict)
    evidence = Evidence(hook_is_open=hook_is_open, correcting=correcting)
    decision = decide(job.subject, job.rule, context.settings, now, consent=consent, evidence=evidence)
    if job.obstacle:
        # A kubelet can bring that about, and must not keep a role by doing so.
        removals = (plan.only_label_removals() for plan in decision.plans)
        return replace(decision.failed(job.obstacle), plans=tuple(plan for plan in removals if plan.writes))
    return decision


def _is_hook_open(context: Context, action: Action, deadline: Deadline) -> bool:
    # The event may be a late duplicate, and the open hook may be another tool's, so the Node may be serving.
    # A heartbeat succeeds only while our own wait is open.
    with suppress(Failure):
        return context.settings.dry_run or context.hooks.hold(action, deadline)
    return False


def _may_write(context: Context, job: Job, plan: Plan, deadline: Deadline) -> bool:
    """Say whether the tags are fresh enough for this write."""
    if plan.lifts_gate:
        return _may_lift_gate(context, job, plan, deadline)
    # A new Node with no gate is about to take pods, so it is written at once, even from old tags. On any
    # other Node, what old tags gave could not be taken back without approval.
    return plan.first_labelling or has_fresh_tags(job.subject, [plan.node], context.clock())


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
