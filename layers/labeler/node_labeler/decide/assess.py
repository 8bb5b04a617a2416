"""The decision about one instance, from all that has been read of it. No other instance has a say in it.

A `Subject` holds what was read. A `Host` takes its place for a Node that has no instance, and `Unread` for an
instance that could not be read. `decide` turns any of them into a `Decision`. Once that has been carried out,
an `Outcome` says how it ended.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from node_labeler.decide import explain
from node_labeler.decide.brake import Braked, apply_brake
from node_labeler.decide.consent import Consent
from node_labeler.decide.decision import Decision
from node_labeler.decide.hosts import may_be_host
from node_labeler.decide.identity import IdentityRule, Match
from node_labeler.decide.plan import Change
from node_labeler.decide.planner import keep_pods_out, make_plan, strip_labels
from node_labeler.decide.standing import Evidence, Standing, standing_of
from node_labeler.decide.subject import TAG_LAG, Host, Subject, Unread, age_when_read, missing_data
from node_labeler.decide.trust import could_be_the_nodes_doing, despite_wrong_tag, vet
from node_labeler.model import Node
from node_labeler.own_keys import PAUSE, is_gated, is_paused, markers_on
from node_labeler.reasons import Reason
from node_labeler.settings import Settings
from node_labeler.tags.facts import is_in_node_pool
from node_labeler.tags.policy import Policy
from node_labeler.tags.resolver import read_host_policy, read_policy
from node_labeler.tags.rules import may_reach_host

GONE = "The instance has been terminated."
IN_POOL = "The instance is in a warm pool. It is labelled when it leaves."
NO_TAGS = "No node-labeler: tag applies to the instance."
NO_HOST_TAGS = "The Node has no instance, and no tag of the cluster has a host condition that matches it."
NOT_SHOWN = "EC2 does not show the instance yet. The next sweep reads it again."
NOT_READY = (
    "The hook waits until the Node is Ready, as node-labeler:wait asks. If the Node never "
    "becomes Ready, check its CNI."
)


def decide(
    subject: Subject | Host | Unread,
    rule: IdentityRule,
    settings: Settings,
    now: datetime,
    *,
    consent: Consent,
    evidence: Evidence,
) -> Decision:
    """Decide what may be written to the instance's Node now, and what must wait."""
    match subject:
        case Unread():
            return decide_unread(subject)
        case Host():
            return _decide_host(subject, _Case(subject, settings, now, consent, evidence))
        case Subject():
            return _decide_instance(subject, rule, _Case(subject, settings, now, consent, evidence))


def decide_unread(subject: Unread) -> Decision:
    if subject.failure is None:
        return Decision(subject, Reason.AWS_ERROR, NOT_SHOWN)
    return Decision(subject, subject.failure.reason).failed(subject.failure)


@dataclass(frozen=True)
class _Case:
    """All that one decision depends on."""

    subject: Subject | Host
    settings: Settings
    now: datetime
    consent: Consent
    evidence: Evidence

    @cached_property
    def policy(self) -> Policy:
        return self._read_policy(self.settings, believe_pool=False)

    @cached_property
    def doubted_policy(self) -> Policy:
        """Return the policy without the instance's tags. EKS's own node roles may not set the pool's tag."""
        doubting = replace(self.settings, trust_instance_tags=False)
        return self._read_policy(doubting, believe_pool=not self.settings.off_eks)

    @property
    def instance_may_be_at_fault(self) -> bool:
        """Even the pool's tag is doubted here, since nothing that a node can set may hold up a loss."""
        if not self.reads_instance_tags:
            return False
        doubting = replace(self.settings, trust_instance_tags=False)
        return could_be_the_nodes_doing(self.policy, self._read_policy(doubting, believe_pool=False))

    @property
    def reads_instance_tags(self) -> bool:
        return isinstance(self.subject, Subject) and self.settings.trust_instance_tags

    def standing(self, node: Node) -> Standing:
        created = self.subject.instance.created if isinstance(self.subject, Subject) else None
        return standing_of(node, self.now, self.evidence, instance_created=created, evict=self.consent.evict)

    def _read_policy(self, settings: Settings, *, believe_pool: bool) -> Policy:
        subject, today = self.subject, self.now.date()
        if isinstance(subject, Host):
            return read_host_policy(subject.name, subject.cluster_tags, settings, today)
        return read_policy(subject.instance, subject.inherited, settings, today, believe_pool=believe_pool)


def _decide_instance(subject: Subject, rule: IdentityRule, case: _Case) -> Decision:
    instance = subject.instance
    match = rule.match(instance, subject.claims)
    base = Decision(subject, Reason.INSTANCE_GONE, GONE, match.nodes)
    if instance.gone:
        return base

    # A Node that lies about its instance loses its labels whatever else is wrong. Otherwise it could keep
    # them by causing another fault.
    strips = [strip_labels(node) for node in match.liars if not is_paused(node)]
    base = replace(base, plans=tuple(plan for plan in strips if plan.writes))
    if subject.in_pool:
        return replace(base, reason=Reason.WARM_POOL, why=IN_POOL)
    if subject.failure and not subject.partly_read:
        return replace(base.failed(subject.failure), plans=base.plans)
    if missing := missing_data(subject):
        why = f"AWS does not show {missing}. The next sweep reads the instance again."
        return replace(base, reason=Reason.AWS_ERROR, why=why)

    policy = case.policy
    tags_may_lag = age_when_read(subject) < TAG_LAG
    # If a young instance has no tag at all, EC2 is probably slow to show them, so nothing is written.
    shows_nothing = tags_may_lag and not instance.tags
    if subject.failure or policy.faults:
        nodes = () if shows_nothing else match.nodes
        # Karpenter would take a gated Node for one that does not fit, and launch again and again.
        return _despite_fault(base, nodes, case, may_gate=not is_in_node_pool(instance))

    base = replace(base, desired=policy)
    if not match.nodes:
        return _no_node(base, match, rule.names(instance))
    if shows_nothing:
        return replace(base, reason=Reason.NO_TAGS, why=NO_TAGS)
    decision = _follow_tags(base, case, lift_gate=policy.tagged or not tags_may_lag)
    if policy.wait_ready and subject.on_hook and decision.reason.continues and not match.nodes[0].ready:
        return replace(decision, reason=Reason.NODE_NOT_READY, why=NOT_READY)
    return decision


def _decide_host(host: Host, case: _Case) -> Decision:
    base = Decision(host, Reason.NO_TAGS, NO_HOST_TAGS, tuple(filter(may_be_host, host.claims)))
    if case.policy.faults:
        # Most Nodes without an instance, such as Fargate's, ask nothing of us.
        is_ours = any(markers_on(node) or is_gated(node) for node in base.nodes)
        if not (is_ours or may_reach_host(host.name, host.cluster_tags)):
            return base
        # If the mended tag did not match the host, nothing would ever lift its gate.
        return _despite_fault(base, base.nodes, case, may_gate=False)
    decision = _follow_tags(replace(base, desired=case.policy), case, lift_gate=case.policy.tagged)
    return replace(decision, why=NO_HOST_TAGS) if decision.reason is Reason.NO_TAGS else decision


def _no_node(base: Decision, match: Match, names: list[str]) -> Decision:
    if match.objections:
        return replace(base, reason=Reason.IDENTITY_MISMATCH, why=" ".join(match.objections))
    why = (
        f"No Node named {' or '.join(names)} has registered. If none does, read the kubelet's log: "
        "a role label among its flags makes it exit."
    )
    return replace(base, reason=Reason.NODE_NOT_FOUND, why=why)


def _despite_fault(base: Decision, nodes: tuple[Node, ...], case: _Case, *, may_gate: bool) -> Decision:
    """Decide what cannot wait until a wrong tag is mended, or a source can be read again."""
    unread = case.subject.failure
    results = []
    for node in nodes:
        standing = case.standing(node)
        if is_paused(node):
            continue
        if unread and markers_on(node):
            continue  # Part of the tags must not overrule what an earlier read gave.
        if standing.new:
            plan = keep_pods_out(node, case.policy, standing, may_gate=may_gate)
            results.append(Braked(plan, plan))
        elif not unread and case.instance_may_be_at_fault:
            policy = vet(node, case.policy, case.doubted_policy, case.consent.instance_labels).policy
            plan = despite_wrong_tag(make_plan(node, policy, standing, lift_gate=True), policy)
            results.append(apply_brake(plan, policy, case.consent, case.settings))

    decision = _with_results(base, results)
    if unread:
        return replace(decision, reason=unread.reason, why=unread.message, failure=unread)
    return replace(decision, reason=Reason.INVALID_TAGS, why=case.policy.faults[0].failure.message)


def _follow_tags(base: Decision, case: _Case, *, lift_gate: bool) -> Decision:
    """Decide about Nodes whose tags were all read, and are all right."""
    results: list[Braked] = []
    instance_labels: list[Change] = []
    paused: list[Node] = []
    for node in base.nodes:
        result, only_the_instances = _plan_for(node, case, lift_gate=lift_gate)
        if not is_paused(node):
            results.append(result)
            instance_labels += only_the_instances
        elif result.whole.writes or result.whole.deferred or only_the_instances:
            paused.append(node)

    withheld = [change for change in instance_labels if change.entry not in case.consent.instance_labels]
    decision = replace(
        _with_results(base, results), instance_labels=tuple(instance_labels), withheld=tuple(withheld)
    )
    if paused:
        resume = f"kubectl label node {paused[0].name} {PAUSE}-"
        why = f"The Node is paused, and differs from its tags. To resume, run `{resume}`."
        return replace(decision, reason=Reason.PAUSED, why=why)
    reason, why = _reason(decision, results, case)
    return replace(decision, reason=reason, why=why)


def _plan_for(node: Node, case: _Case, *, lift_gate: bool) -> tuple[Braked, tuple[Change, ...]]:
    """Return the Node's plan, and the labels that only its instance's tags ask for."""
    standing = case.standing(node)
    policy = case.policy
    plan = make_plan(node, policy, standing, lift_gate=lift_gate)
    if not (standing.serving and plan.writes):
        return Braked(plan, plan), ()

    instance_labels: tuple[Change, ...] = ()
    if case.reads_instance_tags:
        vetted = vet(node, policy, case.doubted_policy, case.consent.instance_labels)
        if vetted.policy.wishes != policy.wishes:
            plan = make_plan(node, vetted.policy, standing, lift_gate=lift_gate)
            # With no marker left, a young Node would pass for new, and get the withheld labels after all.
            plan = plan.keeping_a_marker()
        policy, instance_labels = vetted.policy, vetted.instance_labels
    return apply_brake(plan, policy, case.consent, case.settings), instance_labels


def _with_results(base: Decision, results: list[Braked]) -> Decision:
    allowed = [result.allowed for result in results if result.allowed.writes]
    whole = [result.whole for result in results if result.whole.writes]
    return replace(
        base,
        plans=(*base.plans, *allowed),
        once_approved=(*base.plans, *whole),
        losses=tuple(loss for result in results for loss in result.losses),
        braked=tuple(loss for result in results for loss in result.waiting),
    )


def _reason(decision: Decision, results: list[Braked], case: _Case) -> tuple[Reason, str]:
    """Return the reason that most needs a person, and its message."""
    policy, settings, group = case.policy, case.settings, case.subject.group_name
    if misspelled := [loss for result in results for loss in result.misspelled]:
        return Reason.INVALID_TAGS, explain.why_misspelled_losses_wait(misspelled, policy)

    waits = []
    if decision.braked:
        waits.append(explain.why_losses_wait(decision.braked, policy, settings, group, case.now.date()))
    if decision.withheld:
        waits.append(explain.why_instance_labels_wait(decision.withheld, settings, group))
    if waits:
        return Reason.NEEDS_APPROVAL, " ".join(waits)

    if deferred := [str(taint) for result in results for taint in result.whole.deferred]:
        return Reason.NEEDS_EVICTION, explain.why_evictions_wait(deferred)
    if not policy.tagged:
        return Reason.NO_TAGS, NO_TAGS
    if any(result.allowed.writes for result in results):
        return Reason.LABELED, ""
    return Reason.UP_TO_DATE, ""
