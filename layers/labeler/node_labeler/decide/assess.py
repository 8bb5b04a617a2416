"""The decision about one instance, from all that has been read of it.

A `Subject` holds what was read. A `Host` takes its place for a Node that has no instance, and `Unread` for an
instance that could not be read. `decide` turns any of them into a `Decision`. Once that has been carried out,
an `Outcome` says how it ended.
"""

from dataclasses import replace
from datetime import UTC, datetime

from node_labeler.decide.brake import Consent, limit, weigh
from node_labeler.decide.decision import Decision, Outcome
from node_labeler.decide.hosts import may_be_host
from node_labeler.decide.identity import IdentityRule, Match
from node_labeler.decide.plan import Plan
from node_labeler.decide.planner import make_plan, strip_labels
from node_labeler.decide.subject import TAG_LAG, Host, Subject, Unread, age_when_read, missing_data
from node_labeler.own_keys import PAUSE, is_gated, is_paused, markers_on
from node_labeler.reasons import Failure, Reason
from node_labeler.settings import Settings
from node_labeler.tags.policy import Policy, read_host_policy, read_policy
from node_labeler.tags.resource import may_reach_host

IN_POOL = "The instance is in a warm pool. It is labelled when it leaves."
NO_TAGS = "No node-labeler: tag applies to the instance."
NO_HOST_TAGS = "The Node has no instance, and no tag of the cluster has a host condition that matches it."
NOT_SHOWN = "EC2 does not show the instance yet. The next sweep reads it again."


def decide(
    subject: Subject | Host | Unread,
    rule: IdentityRule,
    settings: Settings,
    now: datetime,
    *,
    evict: bool = False,
    trust_hook: bool = True,
) -> Decision:
    """Decide what the instance's Node needs.

    `evict` allows new NoExecute taints on a Node that may be serving. Without `trust_hook`, an instance that
    seems to wait on our hook is not taken to be starting.
    """
    if isinstance(subject, Unread):
        return decide_unread(subject)
    if isinstance(subject, Host):
        return _decide_host(subject, settings, now, evict)
    return _decide_instance(subject, rule, settings, now, evict, trust_hook)


def _decide_instance(
    subject: Subject, rule: IdentityRule, settings: Settings, now: datetime, evict: bool, trust_hook: bool
) -> Decision:
    instance = subject.instance
    match = rule.match(instance, subject.claims)
    base = Decision(subject, Reason.INSTANCE_GONE, "The instance has been terminated.", match.nodes)
    if instance.gone:
        return base

    # A Node that lies about its instance loses its labels whatever else is wrong. Otherwise it could keep
    # them by causing another fault.
    strips = [strip_labels(node) for node in match.liars if not is_paused(node)]
    base = replace(base, plans=tuple(plan for plan in strips if plan.writes))
    if subject.in_pool:
        return replace(base, reason=Reason.WARM_POOL, why=IN_POOL)
    if subject.failure:
        return replace(base.failed(subject.failure), plans=base.plans)
    if missing := missing_data(subject, now):
        why = f"AWS does not show {missing}. The next sweep reads the instance again."
        return replace(base, reason=Reason.AWS_ERROR, why=why)
    try:
        desired = read_policy(
            instance,
            subject.group,
            settings,
            cluster_tags=subject.cluster_tags,
            node_group=subject.node_group,
            today=now.date(),
        )
    except Failure as failure:
        return replace(base, reason=failure.reason, why=failure.message)

    base = replace(base, desired=desired)
    if not match.nodes:
        return _no_node(base, match, rule.names(instance))
    # Tags on the cluster do not prove that EC2 already shows the instance's own tags.
    shown = desired.tagged and bool(instance.tags or not desired.only_cluster)
    trusted = shown or age_when_read(subject, now) >= TAG_LAG
    if not trusted and not instance.tags:
        # If a new instance has no tags at all, EC2 is probably slow to show them, so nothing is removed.
        return replace(base, reason=Reason.NO_TAGS, why=NO_TAGS)
    plans = [
        make_plan(
            node,
            desired,
            now,
            lift_gate=trusted,
            evict=evict,
            launched=instance.created,
            on_hook=subject.on_hook and trust_hook,
        )
        for node in match.nodes
    ]
    decision = _guarded(base, desired, plans, settings)
    if desired.wait_ready and subject.on_hook and decision.reason.continues and not match.nodes[0].ready:
        why = (
            "The hook waits until the Node is Ready, as node-labeler:wait asks. If the Node never "
            "becomes Ready, check its CNI."
        )
        return replace(decision, reason=Reason.NODE_NOT_READY, why=why)
    return decision


def _decide_host(host: Host, settings: Settings, now: datetime, evict: bool) -> Decision:
    base = Decision(host, Reason.NO_TAGS, NO_HOST_TAGS, tuple(filter(may_be_host, host.claims)))
    try:
        desired = read_host_policy(host.name, host.cluster_tags, settings, now.date())
    except Failure as failure:
        # Most Nodes without an instance, such as Fargate's, ask nothing of us.
        concerned = may_reach_host(host.name, host.cluster_tags) or any(
            markers_on(node) or is_gated(node) for node in base.nodes
        )
        return replace(base, reason=failure.reason, why=failure.message) if concerned else base
    # Nothing says when a host started, so any of them may be serving.
    long_ago = datetime.min.replace(tzinfo=UTC)
    plans = [
        make_plan(node, desired, now, lift_gate=desired.tagged, evict=evict, launched=long_ago)
        for node in base.nodes
    ]
    decision = _guarded(replace(base, desired=desired), desired, plans, settings)
    return replace(decision, why=NO_HOST_TAGS) if decision.reason is Reason.NO_TAGS else decision


def _guarded(base: Decision, desired: Policy, plans: list[Plan], settings: Settings) -> Decision:
    """Accept the plans, unless the Node is paused or would lose a key because of a misspelled tag."""
    decision = weigh(_planned(base, desired, plans), desired, settings)
    paused = [plan.node.name for plan in plans if is_paused(plan.node) and (plan.writes or plan.deferred)]
    if not paused:
        return decision
    resume = f"kubectl label node {paused[0]} {PAUSE}-"
    why = f"The Node is paused, and differs from its tags. To resume, run `{resume}`."
    writes = tuple(plan for plan in decision.plans if not is_paused(plan.node))
    return replace(decision, reason=Reason.PAUSED, why=why, plans=writes)


def decide_unread(subject: Unread) -> Decision:
    if subject.failure is None:
        return Decision(subject, Reason.AWS_ERROR, NOT_SHOWN)
    return Decision(subject, subject.failure.reason).failed(subject.failure)


def assess(
    subject: Subject, rule: IdentityRule, settings: Settings, now: datetime, *, evict: bool = False
) -> Outcome:
    """Say how the work on this one instance would end, without doing it."""
    decision = decide(subject, rule, settings, now, evict=evict, trust_hook=False)
    return limit(decision, Consent.uncounted(settings), settings, now).outcome(dry_run=settings.dry_run)


def _no_node(base: Decision, match: Match, names: list[str]) -> Decision:
    if match.objections:
        return replace(base, reason=Reason.IDENTITY_MISMATCH, why=" ".join(match.objections))
    why = (
        f"No Node named {' or '.join(names)} has registered. If none does, read the kubelet's log: "
        "a role label among its flags makes it exit."
    )
    return replace(base, reason=Reason.NODE_NOT_FOUND, why=why)


def _planned(base: Decision, desired: Policy, plans: list[Plan]) -> Decision:
    writes = [plan for plan in plans if plan.writes]
    if deferred := [str(taint) for plan in plans for taint in plan.deferred]:
        reason = Reason.NEEDS_EVICTION
        why = (
            f"{', '.join(deferred)} could evict running pods, so NoSchedule is used for now. "
            "To go ahead, run node-labeler apply --evict."
        )
    elif not desired.tagged:
        reason, why = Reason.NO_TAGS, NO_TAGS
    else:
        reason, why = Reason.LABELED if writes else Reason.UP_TO_DATE, ""
    return replace(base, reason=reason, why=why, plans=(*base.plans, *writes))
