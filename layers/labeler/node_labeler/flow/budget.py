"""How each function shares out its time, and how often anything is tried again. All times are in seconds."""

from dataclasses import dataclass

from node_labeler.timing import Backoff, Deadline

REPORT_SECONDS = 5
"""Both functions stop this long before Lambda would kill them, so that they can log and reply."""


@dataclass(frozen=True, slots=True)
class LaunchBudget:
    """When each stage of a launch must end."""

    wait: Deadline
    """Launch stops waiting for Nodes at this time.

    It then lists them once more, to explain why some never came.
    """
    first_tags: Deadline
    """Until this time, a young instance on which EC2 shows no tag at all is read again."""
    writes: Deadline
    hooks: Deadline

    @classmethod
    def until(cls, end: Deadline, wait_seconds: float) -> "LaunchBudget":
        writes = end.sparing(HOOK_SECONDS)
        wait = writes.sparing(LAST_LOOK_SECONDS).within(wait_seconds)
        return cls(wait=wait, first_tags=wait.within(FIRST_TAGS_SECONDS), writes=writes, hooks=end)

    @property
    def no_deadline(self) -> Deadline:
        """Return the deadline for waiting on a task that has one of its own."""
        return self.hooks.never()


FIRST_TAGS_SECONDS = 10
HOOK_LOOKUP_SECONDS = 2
"""Launch spends at most this on asking whether a group has our hook. No answer means no."""
LAST_LOOK_SECONDS = 20
HOOK_SECONDS = 10
PROBE_SECONDS = 30


@dataclass(frozen=True, slots=True)
class WriteBudget:
    last_start: Deadline
    """No write starts after this time, so that none is cut short and mistaken for a fault."""
    writes: Deadline
    hooks: Deadline


@dataclass(frozen=True, slots=True)
class SweepBudget:
    """When each stage of a sweep must end. A stage that hangs leaves the later ones their time."""

    nodes: Deadline
    groups: Deadline
    instances: Deadline
    reads: Deadline
    """Warm pools, hooks, and the waiting instances that have no Node are read last."""
    decisions: Deadline
    urgent: WriteBudget
    """The time for releases and gated Nodes ends early, so that the heartbeats can still be sent."""
    drift: WriteBudget
    end: Deadline

    @classmethod
    def until(cls, end: Deadline) -> "SweepBudget":
        """Share out the time until `end`.

        The numbers below are for the deployed sweep, which has 50 s. A sweep with more or less time gets the
        same proportions.
        """

        def at(second: int) -> Deadline:
            return end.within(end.left * second / 50)

        return cls(
            nodes=at(20),
            groups=at(24),
            instances=at(30),
            reads=at(33),
            decisions=at(35),
            urgent=WriteBudget(last_start=at(39), writes=at(41), hooks=at(43)),
            drift=WriteBudget(last_start=at(47), writes=end, hooks=end),
            end=end,
        )


INSTANCE_SECONDS = 10
"""A sweep spends at most this on one instance's write, or on one group's warm pool and hook."""
OTHER_GROUPS_SECONDS = 2
"""A sweep spends at most this looking for our hook on groups that show no other sign of being ours."""
CONFLICT_RETRY = Backoff(first=0.01, longest=0.5, attempts=10)
RESTORE_GATE_SECONDS = 3
"""Putting a gate back may overrun its caller's deadline by this much."""
LAG_RETRY = Backoff(first=0.25, longest=8)
"""Launch reads again at this pace while AWS does not yet show all of an instance."""
