"""Limits that 0.1.0 kept beside the code that used them."""

from node_labeler.flow.budget import CONFLICT_RETRY, HOOK_SECONDS, LAST_LOOK_SECONDS
from node_labeler.flow.reconcile import PLAIN_ATTEMPTS

__all__ = ["HOOK_SECONDS", "LAST_LOOK_SECONDS", "PLAIN_ATTEMPTS", "WRITE_ATTEMPTS"]

WRITE_ATTEMPTS = int(CONFLICT_RETRY.attempts)
