"""Every way that work on an instance can end, and what each means for its lifecycle hook."""

from enum import Enum, StrEnum, auto


class Reason(StrEnum):
    LABELED = "Labeled"
    UP_TO_DATE = "UpToDate"
    NEEDS_EVICTION = "NeedsEviction"
    NO_TAGS = "NoTags"
    WARM_POOL = "WarmPool"
    NODE_NOT_FOUND = "NodeNotFound"
    INVALID_TAGS = "InvalidTags"
    IDENTITY_MISMATCH = "IdentityMismatch"
    CLUSTER_UNREACHABLE = "ClusterUnreachable"
    UNAUTHORIZED = "Unauthorized"
    FORBIDDEN = "Forbidden"
    AWS_ERROR = "AwsError"
    MISCONFIGURED = "Misconfigured"
    INSTANCE_GONE = "InstanceGone"
    IGNORED = "Ignored"
    INVALID_EVENT = "InvalidEvent"
    REJECTED = "Rejected"
    NEEDS_APPROVAL = "NeedsApproval"
    PAUSED = "Paused"
    NODE_NOT_READY = "NodeNotReady"

    @property
    def continues(self) -> bool:
        """Say whether the instance may move on."""
        return self in _CONTINUES

    @property
    def is_fault(self) -> bool:
        return not self.continues and self not in {Reason.IGNORED, Reason.INSTANCE_GONE}

    @property
    def holds(self) -> bool:
        """Say whether the fault is ours or the operator's, so that replacing the instance would not help."""
        return self in _HOLDS

    @property
    def blocks(self) -> bool:
        """Say whether the Node waits for a person who may not know it, and so gets a Warning Event."""
        return self in _BLOCKS


_CONTINUES = frozenset(
    {Reason.LABELED, Reason.UP_TO_DATE, Reason.NEEDS_EVICTION, Reason.NO_TAGS, Reason.WARM_POOL}
)
_HOLDS = frozenset(
    {
        Reason.INVALID_TAGS,
        Reason.IDENTITY_MISMATCH,
        Reason.CLUSTER_UNREACHABLE,
        Reason.UNAUTHORIZED,
        Reason.FORBIDDEN,
        Reason.AWS_ERROR,
        Reason.MISCONFIGURED,
        Reason.REJECTED,
        Reason.PAUSED,
    }
)
_BLOCKS = frozenset(
    {
        Reason.INVALID_TAGS,
        Reason.IDENTITY_MISMATCH,
        Reason.NEEDS_APPROVAL,
        Reason.NEEDS_EVICTION,
        Reason.REJECTED,
        Reason.FORBIDDEN,
    }
)


class HookState(StrEnum):
    """What became of an instance's wait on our hook."""

    CONTINUED = "continued"
    HELD = "held"
    WAITING = "waiting"
    """The labeler did not answer the hook, so its timeout and default result decide what happens."""


class Cause(Enum):
    """A fault whose fix depends on where the code runs."""

    AWS_CREDENTIALS = auto()
    AWS_NETWORK = auto()
    AWS_THROTTLING = auto()
    CLUSTER_NETWORK = auto()
    CLUSTER_RIGHTS = auto()
    OUT_OF_TIME = auto()


FIXES = {
    Cause.AWS_CREDENTIALS: "Lambda supplies the credentials, so check that the functions' role still exists.",
    Cause.AWS_NETWORK: "A function in a VPC needs a NAT gateway or that service's VPC endpoint.",
    Cause.AWS_THROTTLING: (
        "The next sweep tries again. For large bursts, set the stack's BatchLaunches to true."
    ),
    Cause.CLUSTER_NETWORK: (
        "If the endpoint is private, give the function SubnetIds in the cluster's VPC and SecurityGroupIds "
        "that the API server admits. If it is public, check its allowed CIDRs and the subnets' NAT gateway."
    ),
    Cause.CLUSTER_RIGHTS: (
        "Apply manifests/rbac.yaml. If an admission policy refused, exempt the group node-labeler."
    ),
    Cause.OUT_OF_TIME: "The next sweep continues the work.",
}
"""The fixes for the functions. The command has its own, since advice about subnets is no help on a laptop."""


class Failure(Exception):
    """An expected fault. Its message names the cause and the fix, and is safe to log.

    Where the fix depends on who met the fault, `cause` is set and `problem` is the message without the fix.
    """

    def __init__(self, reason: Reason, message: str, cause: Cause | None = None) -> None:
        self.reason = reason
        self.cause = cause
        self.problem = printable(message)
        self.message = f"{self.problem} {FIXES[cause]}" if cause else self.problem
        super().__init__(self.message)


class Bug(Failure):
    """An error in our own code. It holds an instance as a fault does, but is logged with no reason."""

    def __init__(self, error: Exception) -> None:
        problem = f"node-labeler met a bug ({type(error).__name__}). Please report it, with the traceback."
        super().__init__(Reason.MISCONFIGURED, problem)


def printable(text: str, most: int | None = None) -> str:
    """Escape and shorten text from a tag or a Node, so that it cannot forge a line or break a log."""
    if most is not None and len(text) > most:
        text = f"{text[:most]}..."
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
