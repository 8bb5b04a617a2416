from node_labeler.aws.cache import REFRESH_SECONDS
from node_labeler.aws.calls import AWS_RETRY
from node_labeler.flow.budget import *
from node_labeler.kube.api import KUBE_RETRY
from node_labeler.kube.nodes import EVENT_SECONDS, WATCH_RETRY, WATCH_SECONDS
from node_labeler.timing import CONNECT_SECONDS, READ_SECONDS
