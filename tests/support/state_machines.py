"""How the suite runs a Hypothesis state machine."""

import sys

from hypothesis import Phase, settings
from hypothesis.stateful import RuleBasedStateMachine, run_state_machine_as_test


class Machine(RuleBasedStateMachine):
    def finish(self):
        """Make the moves and checks that end every example."""
        raise NotImplementedError

    def teardown(self):
        # Hypothesis also tears down after a step has failed, and a second failure would hide that one.
        if sys.exception() is None:
            self.finish()


def explore(make_machine, *, examples, steps):
    """Run seeded examples, and shrink the first that fails. Its steps are printed as code to paste."""
    limits = settings(
        max_examples=examples,
        stateful_step_count=steps,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(make_machine, settings=limits)
