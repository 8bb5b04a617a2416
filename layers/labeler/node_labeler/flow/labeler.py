"""Wire the flow to real AWS and Kubernetes clients."""

from boto3 import Session

from node_labeler.aws.calls import CONFIG
from node_labeler.aws.eks import EksAccess
from node_labeler.aws.fleet import Fleet
from node_labeler.aws.hooks import Hooks
from node_labeler.aws.secret import SecretAccess
from node_labeler.aws.sources import Sources
from node_labeler.flow.context import Context
from node_labeler.kube.api import AccessSource, Api
from node_labeler.kube.nodes import Nodes
from node_labeler.settings import Settings
from node_labeler.timing import Clock


def cluster_access(
    settings: Settings, session: Session, clock: Clock, sources: Sources | None = None
) -> AccessSource:
    if settings.kubeconfig_secret:
        return SecretAccess(session, settings.kubeconfig_secret, clock)
    return EksAccess(session, settings.cluster_name, clock, sources)


class Labeler(Context):
    """A `Context` with real clients."""

    def __init__(
        self, settings: Settings, session: Session, clock: Clock, access: AccessSource | None = None
    ) -> None:
        autoscaling = session.client("autoscaling", config=CONFIG)
        sources = Sources(session, settings, clock)
        self.api = Api(access or cluster_access(settings, session, clock, sources))
        fleet = Fleet(session, autoscaling, all_addresses=settings.node_identity == "address")
        super().__init__(
            settings, clock, fleet, Hooks(autoscaling, settings.hook_name, clock), Nodes(self.api), sources
        )
