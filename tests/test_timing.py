import threading

import pytest

from node_labeler.flow.budget import SweepBudget
from node_labeler.timing import Backoff, Deadline, Overdue
from simulation import SimulatedTimer


def test_attempts_end_with_their_number_or_with_the_time():
    timer = SimulatedTimer()
    assert list(Deadline.after(100, timer).attempts(Backoff(1, 4, attempts=3))) == [0, 1, 2]
    deadline = Deadline.after(20, timer)
    assert 5 < len(list(deadline.attempts(Backoff(1, 4)))) < 13
    assert timer.seconds == pytest.approx(deadline.at)


def test_a_call_that_does_not_return_is_left_behind_at_its_deadline():
    released = threading.Event()
    with pytest.raises(Overdue):
        Deadline.after(0).run(released.wait)
    released.set()


def test_a_calls_own_timeout_is_not_taken_for_the_deadline():
    def call():
        raise TimeoutError

    with pytest.raises(TimeoutError):
        Deadline.after(600).run(call)


def test_a_shorter_sweep_gives_each_stage_the_same_share():
    budget = SweepBudget.until(Deadline.after(5, SimulatedTimer()))
    assert (budget.nodes.at, budget.drift.last_start.at, budget.end.at) == (2, 4.7, 5)
