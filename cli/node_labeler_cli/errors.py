"""Errors that an operator can act on. The command shows them without a traceback."""

from collections.abc import Collection
from difflib import get_close_matches

from node_labeler.reasons import Cause, Failure, Reason

_FIXES = {
    Cause.AWS_CREDENTIALS: (
        "Renew the AWS credentials, with aws sso login for example, or choose others with --profile."
    ),
    Cause.AWS_NETWORK: "Check this machine's network and proxy, and --region.",
    Cause.AWS_THROTTLING: "AWS is throttling the account. Wait a minute, and run the command again.",
    Cause.CLUSTER_NETWORK: (
        "Check that this machine can reach it. If you use a VPN or a tunnel for kubectl, "
        "pass that kubeconfig's context with --context."
    ),
    Cause.CLUSTER_RIGHTS: (
        "Your own Kubernetes user needs the rights that node-labeler manifests --reader prints, and for "
        "apply those in manifests/rbac.yaml too. To connect as another user, pass --context."
    ),
    Cause.OUT_OF_TIME: "Run the command again.",
}


class CannotRun(Exception):
    """The command cannot run. The message names the cause and the fix."""


def for_operator(failure: Failure) -> str:
    """Word the failure's fix for someone who met it on their own machine, rather than in a function."""
    return f"{failure.problem} {_FIXES[failure.cause]}" if failure.cause else failure.message


def why_unlisted(what: str, failure: Failure) -> str:
    return f"You may not list {what}." if failure.reason is Reason.FORBIDDEN else for_operator(failure)


def explain(error: Exception) -> str | None:
    """Return the message for the operator, or None if the error is a bug and should keep its traceback."""
    if isinstance(error, Failure):
        return for_operator(error)
    if isinstance(error, CannotRun):
        return str(error)
    if isinstance(error, MemoryError):
        return "The command ran out of memory. Give it more."
    if type(error).__module__ == "botocore.exceptions":
        return f"{str(error).rstrip('.')}. Check --profile, --region and your AWS configuration."
    return None


def suggest(name: str, known: Collection[str]) -> str:
    """Return a sentence of advice to put at the end of a "no such name" message."""
    if near := get_close_matches(name, known, n=3):
        return f" Did you mean {' or '.join(near)}?"
    if 0 < len(known) <= 5:
        return f" There are: {', '.join(sorted(known))}."
    return " Check --region and --profile."
