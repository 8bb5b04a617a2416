from node_labeler._compat.workers import P, Workers
from node_labeler.flow.threads import THREADS, Inbox
