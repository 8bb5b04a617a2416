"""Wire the flow to real AWS and Kubernetes clients."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from boto3 import Session

from node_labeler._compat import names_that_left
from node_labeler.aws.calls import CONFIG
from node_labeler.aws.eks import EksAccess
from node_labeler.aws.fleet import Fleet
from node_labeler.aws.hooks import Hooks
from node_labeler.aws.secret import SecretAccess
from node_labeler.aws.sources import Sources
from node_labeler.decide.assess import assess
from node_labeler.decide.brake import Consent
from node_labeler.decide.decision import Outcome
from node_labeler.decide.identity import IdentityRule
from node_labeler.decide.subject import Subject
from node_labeler.flow.context import Context
from node_labeler.flow.read import read_instances
from node_labeler.flow.reconcile import Job, after_heartbeat, answer_hook, write_node_alone
from node_labeler.kube.api import AccessSource, Api
from node_labeler.kube.nodes import Nodes
from node_labeler.model import Action, Node
from node_labeler.reasons import Failure, HookState
from node_labeler.settings import Settings
from node_labeler.timing import Clock, Deadline

__getattr__ = names_that_left(__name__)


def cluster_access(
    settings: Settings, session: Session, clock: Clock, sources: Sources | None = None
) -> AccessSource:
    if settings.kubeconfig_secret:
        return SecretAccess(session, settings.kubeconfig_secret, clock)
    return EksAccess(session, settings.cluster_name, clock, sources)


class Labeler(Context):
    """A `Context` with real clients. Its methods run the flow's steps for one instance at a time."""

    def __init__(
        self, settings: Settings, session: Session, clock: Clock, access: AccessSource | None = None
    ) -> None:
        autoscaling = session.client("autoscaling", config=CONFIG)
        sources = Sources(session, settings, clock)
        self.api = Api(access or cluster_access(settings, session, clock, sources))
        fleet = Fleet(session, autoscaling, all_addresses=settings.node_identity == "address")
        super().__init__(
            settings, clock, fleet, Hooks(autoscaling, settings.hook_name), Nodes(self.api), sources
        )

    def read(
        self, groups: Mapping[str, str | None], rule: IdentityRule, deadline: Deadline
    ) -> dict[str, Subject]:
        """Read those instances that EC2 shows. `groups` gives each id's group, for when its tags do not."""
        snapshot = read_instances(self, rule, groups, deadline)
        subjects = {key: snapshot.subject(key) for key in groups}
        for each in subjects.values():
            if each.failure:
                raise each.failure
        return {key: each for key, each in subjects.items() if isinstance(each, Subject)}

    def preview(self, found: Subject | Outcome, rule: IdentityRule, *, evict: bool = False) -> Outcome:
        """Say what `reconcile` would do."""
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
        subject = replace(subject, seen_before_tags=tuple(seen_before_tags))
        return write_node_alone(
            self, Job(subject, rule, Consent.uncounted(self.settings, evict=evict)), deadline
        )

    def answer(self, outcome: Outcome, action: Action, deadline: Deadline, *, heartbeat: bool) -> Outcome:
        """Tell the hook what the outcome means for it."""
        answered = answer_hook(self, outcome, action, deadline)
        if not (heartbeat and action.abandons and outcome.reason.holds and answered.hook is HookState.HELD):
            return answered
        try:
            return after_heartbeat(answered, self.hooks.hold(action, deadline))
        except Failure as failure:
            return after_heartbeat(answered, failure)
