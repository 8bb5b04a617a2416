"""The steps that every caller shares: decide about one instance, write its Node, answer its hook."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from boto3 import Session

from node_labeler.assess import NOT_SHOWN, Outcome, Subject, assess
from node_labeler.aws.calls import CONFIG, obey_deadlines
from node_labeler.aws.eks import EksAccess
from node_labeler.aws.fleet import Fleet
from node_labeler.aws.hooks import Hooks
from node_labeler.aws.secret import SecretAccess
from node_labeler.identity import IdentityRule
from node_labeler.kube.api import AccessSource, Api
from node_labeler.kube.errors import Stale
from node_labeler.kube.nodes import Nodes
from node_labeler.markers import holdings
from node_labeler.model import Action, Node
from node_labeler.plan import Plan
from node_labeler.reasons import Failure, Reason
from node_labeler.settings import Settings
from node_labeler.timing import Clock, Deadline, pauses

WRITE_ATTEMPTS = 10
PLAIN_ATTEMPTS = 3
"""Conflicts are normal just after registration. More than this, and someone keeps writing the Node."""
HOOK_SECONDS = 10
"""Kept back from the cluster's share of the time, for answering hooks."""


def cluster_access(settings: Settings, session: Session, clock: Clock) -> AccessSource:
    if settings.kubeconfig_secret:
        return SecretAccess(session, settings.kubeconfig_secret, clock)
    return EksAccess(session, settings.cluster_name, clock)


class Labeler:
    def __init__(
        self, settings: Settings, session: Session, clock: Clock, access: AccessSource | None = None
    ) -> None:
        self.settings = settings
        self.clock = clock
        obey_deadlines(session)
        autoscaling = session.client("autoscaling", config=CONFIG)
        self.fleet = Fleet(session, autoscaling)
        self.hooks = Hooks(autoscaling, settings.hook_name)
        self.api = Api(access or cluster_access(settings, session, clock))
        self.nodes = Nodes(self.api)

    def rule(self, deadline: Deadline) -> IdentityRule:
        """Comes before any other work, so this is also where bad settings stop it."""
        self.settings.check()
        return IdentityRule(
            vpc_id=self.settings.vpc_id or self.api.vpc_id(deadline),
            short_names=self.settings.off_eks,
            trust_addresses=self.settings.node_identity == "address",
        )

    def read(
        self, groups: Mapping[str, str | None], rule: IdentityRule, deadline: Deadline
    ) -> dict[str, Subject]:
        """Those instances that EC2 shows. `groups` gives each id's group, for when its tags do not."""
        instances = self.fleet.instances(groups.keys(), rule.vpc_id, deadline)
        names = {key: each.group_name or groups[key] for key, each in instances.items() if not each.gone}
        found = self.fleet.groups({name for name in names.values() if name}, deadline)
        subjects = {}
        for key, instance in instances.items():
            name = names.get(key)
            # A group that is named but not shown yet must read as missing, never as "no group".
            subjects[key] = Subject(
                instance, found.get(name or ""), group_unread=bool(name and name not in found)
            )
        return subjects

    def preview(self, found: Subject | Outcome, rule: IdentityRule, *, evict: bool = False) -> Outcome:
        """What `reconcile` would do."""
        if isinstance(found, Outcome):
            return found
        return assess(found, rule, self.settings, self.clock(), evict=evict)

    def reconcile(
        self,
        subject: Subject,
        rule: IdentityRule,
        deadline: Deadline,
        *,
        seen_before_tags: Collection[Node] = (),
        evict: bool = False,
    ) -> Outcome:
        """Bring the instance's Node in line with its tags.

        `seen_before_tags` is the claims as they stood before the tags were read. If a labeler has written
        since, it may have had newer tags than ours, and we read them again rather than undo its work.
        """
        known = {node.name: holdings(node) for node in seen_before_tags}
        waits = pauses(first=0.01, longest=0.5)
        conflict = None
        for attempt in range(WRITE_ATTEMPTS):
            outcome = self.preview(subject, rule, evict=evict)
            if self.settings.dry_run or not outcome.plans:
                return outcome
            try:
                if any(holdings(p.node) != known.get(p.node.name, frozenset()) for p in outcome.plans):
                    known = {node.name: holdings(node) for node in subject.claims}
                    subject = self._with_fresh_tags(subject, rule, deadline)
                elif conflict := self._write(outcome.plans, deadline, contended=attempt >= PLAIN_ATTEMPTS):
                    deadline.sleep(next(waits))
                    fresh = (self.nodes.get(node.name, deadline) for node in subject.claims)
                    subject = replace(subject, claims=tuple(filter(None, fresh)))
                else:
                    return outcome
            except Failure as failure:
                return replace(outcome, reason=failure.reason, message=failure.message, plans=())
        message = f"The Node keeps changing; look for a controller that rewrites it. {conflict or ''}"
        return replace(outcome, reason=Reason.CLUSTER_UNREACHABLE, message=message.strip(), plans=())

    def answer(self, outcome: Outcome, action: Action, deadline: Deadline, *, heartbeat: bool) -> Outcome:
        """Tell the hook what the outcome means for it."""
        outcome = replace(outcome, group=outcome.group or action.group)
        reason = outcome.reason
        if reason is Reason.INSTANCE_GONE or not self.settings.hook_name:
            return outcome
        try:
            if reason.continues or self.settings.dry_run:
                return replace(outcome, hook="continued" if self.hooks.proceed(action, deadline) else None)
            if not reason.holds:
                return replace(outcome, hook="waiting")
            if heartbeat and action.abandons and not self.hooks.hold(action, deadline):
                return outcome
            return replace(outcome, hook="held")
        except Failure as failure:
            message = f"{outcome.message} The hook could not be answered: {failure.message}"
            return replace(
                outcome, reason=reason if reason.holds else failure.reason, message=message, hook="held"
            )

    def _write(self, plans: Collection[Plan], deadline: Deadline, *, contended: bool) -> Stale | None:
        """The conflict, if there was one."""
        for plan in plans:
            try:
                self.nodes.patch(plan, deadline, contended=contended)
            except Stale as conflict:
                return conflict
            if plan.changes:
                with suppress(Failure):  # The Event is a courtesy.
                    self.nodes.announce(plan, self.clock(), deadline)
        return None

    def _with_fresh_tags(self, subject: Subject, rule: IdentityRule, deadline: Deadline) -> Subject:
        key = subject.instance.id
        fresh = self.read({key: subject.group.name if subject.group else None}, rule, deadline)
        if key not in fresh:
            raise Failure(Reason.AWS_ERROR, NOT_SHOWN)
        return replace(fresh[key], claims=subject.claims, in_pool=subject.in_pool)
